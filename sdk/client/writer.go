package client

import (
	"context"
	"fmt"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/proto/chunk"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// Metadata is a writer's receipt for what it staged. It is opaque, stays valid when the writer and
// the host are gone, and is empty if the host committed the rows at the checkpoint.
type Metadata []byte

// Writer is one of a sink's parallel writers. It is for one goroutine at a time.
type Writer struct {
	stream    stream[writerRequest, writerResponse]
	epoch     uint64
	nextBatch uint64
}

type (
	writerRequest  = pb.SinkWriterStreamRequest
	writerResponse = pb.SinkWriterStreamResponse
)

// OpenWriter starts a writer and waits until the host has opened it. The context governs the
// writer's whole life: cancelling it breaks the stream and ends any wait.
func (c *Client) OpenWriter(ctx context.Context, sink Sink) (*Writer, error) {
	param, err := sink.param()
	if err != nil {
		return nil, err
	}
	w := &Writer{}
	isAnswer := func(r *writerResponse) bool { return r.GetStart() != nil || r.GetCommit() != nil }
	if err := w.stream.open(ctx, c.service.SinkWriterStream, isAnswer); err != nil {
		return nil, err
	}
	start := &pb.SinkWriterStreamRequest_StartSink{
		SinkParam: param, PayloadSchema: param.GetTableSchema(), Format: pb.SinkPayloadFormat_STREAM_CHUNK,
	}
	request := &writerRequest{Request: &pb.SinkWriterStreamRequest_Start{Start: start}}
	if err := w.stream.start(request, func(r *writerResponse) bool { return r.GetStart() != nil }); err != nil {
		return nil, err
	}
	return w, nil
}

// LastCommitted returns the sink's last committed epoch as of when the writer was opened; ok is
// false if there was none.
func (w *Writer) LastCommitted() (epoch uint64, ok bool) {
	return w.stream.lastCommitted, w.stream.anyCommitted
}

// Write sends rows as part of an epoch, in several messages if they are too large for one. It keeps
// no reference to them.
//
// It does not wait for the host, so a refusal surfaces in a later call, at the latest in Checkpoint
// or Close. If a value has no wire form, no row is sent and the writer stays usable.
func (w *Writer) Write(epoch uint64, rows *batch.Batch) error {
	chunks, err := split(nil, rows, maxChunkSize)
	if err != nil {
		return err
	}
	if epoch != w.epoch {
		w.epoch, w.nextBatch = epoch, 0
	}
	for _, data := range chunks {
		write := &pb.SinkWriterStreamRequest_WriteBatch{
			Epoch: epoch, BatchId: w.nextBatch,
			Payload: &pb.SinkWriterStreamRequest_WriteBatch_StreamChunkPayload_{
				StreamChunkPayload: &pb.SinkWriterStreamRequest_WriteBatch_StreamChunkPayload{BinaryData: data},
			},
		}
		w.nextBatch++
		if err := w.stream.send(&writerRequest{Request: &pb.SinkWriterStreamRequest_WriteBatch_{WriteBatch: write}}); err != nil {
			return err
		}
	}
	return nil
}

// maxChunkSize leaves room in a message for the fields around the chunk.
const maxChunkSize = chunk.MaxMessageSize - 64

// split appends the rows as chunks of at most limit bytes. It also splits what takes over half of
// that as a batch, because the host limits what a chunk decodes to, and respaced jsonb can grow.
func split(chunks [][]byte, rows *batch.Batch, limit int) ([][]byte, error) {
	n := rows.Len()
	if n <= 1 || rows.Size() <= limit/2 {
		data, err := chunk.Append(nil, rows)
		switch {
		case err != nil:
			return nil, err
		case len(data) <= limit:
			return append(chunks, data), nil
		case n <= 1:
			return nil, fmt.Errorf("one row takes %d bytes, and a message can hold %d", len(data), limit)
		}
	}
	middle := n / 2
	if n > 2 && rows.Op(middle-1) == batch.UpdateDelete {
		middle++ // an update stays in one chunk
	}
	half := batch.NewBuilder(rows.Schema())
	half.AppendRows(rows, 0, middle)
	chunks, err := split(chunks, half.Batch(), limit)
	if err != nil {
		return nil, err
	}
	half.Truncate(0)
	half.AppendRows(rows, middle, n)
	if chunks, err = split(chunks, half.Batch(), limit); err != nil {
		return nil, fmt.Errorf("counting from row %d: %w", middle, err)
	}
	return chunks, nil
}

func barrier(epoch uint64, checkpoint bool) *writerRequest {
	return &writerRequest{Request: &pb.SinkWriterStreamRequest_Barrier_{
		Barrier: &pb.SinkWriterStreamRequest_Barrier{Epoch: epoch, IsCheckpoint: checkpoint},
	}}
}

// Barrier ends an epoch without waiting. The next Checkpoint covers its rows.
func (w *Writer) Barrier(epoch uint64) error { return w.stream.send(barrier(epoch, false)) }

// Checkpoint ends an epoch and waits until every row so far is durable: committed, or else staged
// for a Commit with the result.
func (w *Writer) Checkpoint(epoch uint64) (Metadata, error) {
	answer, err := w.stream.call(barrier(epoch, true))
	if err != nil {
		return nil, err
	}
	commit := answer.GetCommit()
	if commit == nil || commit.GetEpoch() != epoch {
		return nil, w.stream.abort(violation(fmt.Sprintf("did not answer checkpoint %d with a commit of that epoch", epoch)))
	}
	return commit.GetMetadata().GetSerialized().GetMetadata(), nil
}

// Close ends the stream, waits until the host has dealt with all that was sent, and returns the
// stream's error, if any. It commits nothing: rows since the last Checkpoint may be dropped. It may
// be called more than once.
func (w *Writer) Close() error { return w.stream.close() }
