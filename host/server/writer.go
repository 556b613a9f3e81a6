package server

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/sink/writer"
	"github.com/sinkhost/sinkhost/proto/chunk"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// writerStream is the state of one SinkWriterStream.
type writerStream struct {
	call
	sink    *sink.Sink
	writer  *writer.Writer
	decoder *chunk.Decoder

	// epoch is the open epoch, or else the previous one.
	epoch             uint64
	hadEpoch, inEpoch bool
	batchID           uint64
	hadBatch          bool // in this epoch
	// legacy clients send begin_epoch, and fail on a batch response.
	legacy bool
}

func (c call) serveWriter(ctx context.Context) error {
	w := &writerStream{call: c}
	err := serve(ctx, w)
	if w.writer != nil {
		w.writer.Close(ctx)
	}
	return c.conclude(ctx, abi.WriterRole, w.sink, err)
}

func (w *writerStream) stop() <-chan struct{} {
	if w.writer != nil && w.writer.InSpan() {
		return w.overdue
	}
	return w.draining
}

func (w *writerStream) receive() (*Inbound, error) { return Receive(w.stream) }

func (w *writerStream) busy() <-chan struct{} {
	if w.writer == nil {
		return nil
	}
	return w.writer.Busy()
}

func (w *writerStream) collect(ctx context.Context) error {
	if w.writer == nil {
		return nil
	}
	return w.inContext(w.writer.Collect(ctx))
}

func (w *writerStream) follower() follower {
	if w.writer == nil {
		return nil
	}
	return w.writer
}

// inContext names the epoch in an error of the writer.
func (w *writerStream) inContext(err error) error {
	if err != nil {
		return fmt.Errorf("epoch %d: %w", w.epoch, err)
	}
	return nil
}

func (w *writerStream) handle(ctx context.Context, in *Inbound) error {
	defer in.Release()
	handled, err := w.pay(ctx, in.size)
	if err != nil {
		return err
	}
	defer handled()
	if w.writer != nil {
		w.sink.Stats.Bytes.Add(int64(in.size))
	}
	request := in.Request
	switch {
	case request.GetRequest() == nil:
		return status.Error(codes.InvalidArgument, "the request is empty")
	case request.GetStart() != nil:
		return w.start(ctx, request.GetStart())
	case w.writer == nil:
		return status.Error(codes.FailedPrecondition, "the first request must be start")
	case request.GetWriteBatch() != nil:
		return w.write(ctx, request.GetWriteBatch())
	case request.GetBarrier() != nil:
		return w.barrier(ctx, request.GetBarrier())
	}
	w.legacy = true
	epoch := request.GetBeginEpoch().GetEpoch()
	if w.inEpoch && epoch == w.epoch {
		return status.Errorf(codes.FailedPrecondition, "epoch %d has already begun", epoch)
	}
	return w.enter(ctx, epoch)
}

func (w *writerStream) start(ctx context.Context, start *pb.SinkWriterStreamRequest_StartSink) (err error) {
	if w.writer != nil {
		return status.Error(codes.AlreadyExists, "the stream has already started")
	}
	if w.sink, err = w.resolve(ctx, start.GetSinkParam(), start.GetPayloadSchema()); err != nil {
		return err
	}
	if err := w.sink.Attach(ctx); err != nil {
		return err
	}
	if w.writer, err = writer.Open(ctx, w.sink); err != nil {
		return err
	}
	w.decoder = chunk.NewDecoder(w.writer.Schema())
	if err := announce(ctx, w.sink); err != nil {
		return err
	}
	w.sink.Log.Info("stream opened", "role", abi.WriterRole)
	return w.stream.SendMsg(&pb.SinkWriterStreamResponse{Response: &pb.SinkWriterStreamResponse_Start{
		Start: &pb.SinkWriterStreamResponse_StartResponse{},
	}})
}

// enter checks that a message belongs to the open epoch, or opens its epoch.
func (w *writerStream) enter(ctx context.Context, epoch uint64) error {
	switch {
	case w.inEpoch && epoch == w.epoch:
		return nil
	case w.inEpoch:
		return status.Errorf(codes.InvalidArgument, "epoch %d arrived while epoch %d is open; close that with a barrier first", epoch, w.epoch)
	case w.hadEpoch && epoch <= w.epoch:
		return status.Errorf(codes.FailedPrecondition, "epoch %d is not above the previous epoch %d", epoch, w.epoch)
	}
	w.epoch, w.hadEpoch, w.inEpoch, w.hadBatch = epoch, true, true, false
	return w.writer.BeginEpoch(ctx, epoch)
}

func (w *writerStream) write(ctx context.Context, request *pb.SinkWriterStreamRequest_WriteBatch) error {
	if err := w.enter(ctx, request.GetEpoch()); err != nil {
		return err
	}
	id := request.GetBatchId()
	if w.hadBatch && id <= w.batchID {
		return status.Errorf(codes.InvalidArgument, "batch id %d is not above the previous id %d of epoch %d", id, w.batchID, w.epoch)
	}
	w.batchID, w.hadBatch = id, true
	var acknowledge func() error
	if response := (&pb.SinkWriterStreamResponse_BatchWrittenResponse{Epoch: w.epoch, BatchId: id}); !w.legacy {
		acknowledge = func() error {
			return w.stream.SendMsg(&pb.SinkWriterStreamResponse{Response: &pb.SinkWriterStreamResponse_Batch{Batch: response}})
		}
	}
	return w.inContext(w.writer.Write(ctx, func(rows *batch.Builder) error {
		if err := w.decode(rows, request); err != nil {
			return fmt.Errorf("batch %d: %w", id, err)
		}
		return nil
	}, acknowledge))
}

func (w *writerStream) decode(rows *batch.Builder, request *pb.SinkWriterStreamRequest_WriteBatch) error {
	switch payload := request.GetPayload().(type) {
	case *pb.SinkWriterStreamRequest_WriteBatch_StreamChunkPayload_:
		return w.decoder.Decode(rows, payload.StreamChunkPayload.GetBinaryData())
	case *pb.SinkWriterStreamRequest_WriteBatch_JsonPayload:
		return w.decoder.DecodeJSON(rows, payload.JsonPayload)
	case nil:
		return abi.Errorf(abi.BadData, "it has no payload")
	}
	return abi.Errorf(abi.BadData, "stream_chunk_ref_pointer is an address inside the sender's process; send stream_chunk_payload")
}

func (w *writerStream) barrier(ctx context.Context, barrier *pb.SinkWriterStreamRequest_Barrier) error {
	if err := w.enter(ctx, barrier.GetEpoch()); err != nil {
		return err
	}
	w.inEpoch = false
	if !barrier.GetIsCheckpoint() {
		w.writer.EndEpoch()
		return nil
	}
	metadata, err := w.writer.Checkpoint(ctx, w.epoch)
	if err != nil {
		return w.inContext(err)
	}
	commit := &pb.SinkWriterStreamResponse_CommitResponse{Epoch: w.epoch}
	if metadata != nil {
		commit.Metadata = &pb.SinkMetadata{Metadata: &pb.SinkMetadata_Serialized{
			Serialized: &pb.SinkMetadata_SerializedMetadata{Metadata: metadata},
		}}
	}
	return w.stream.SendMsg(&pb.SinkWriterStreamResponse{Response: &pb.SinkWriterStreamResponse_Commit{Commit: commit}})
}
