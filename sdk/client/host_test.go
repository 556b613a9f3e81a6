package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/proto/chunk"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
	"github.com/sinkhost/sinkhost/sdk/client"
)

// fakeHost speaks the protocol and keeps a log of what it was sent.
type fakeHost struct {
	pb.UnimplementedConnectorServiceServer
	lastCommitted string
	// acks is how many batch responses each batch gets.
	acks int
	// skew is added to the epoch of each commit response.
	skew uint64
	// The stream ends with failure, which may be nil, at the request that would log endAt.
	endAt   string
	failure error

	mu  sync.Mutex
	log []string
}

// serve starts the host on loopback.
func (h *fakeHost) serve() (address string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	server := grpc.NewServer(grpc.MaxRecvMsgSize(chunk.MaxMessageSize))
	pb.RegisterConnectorServiceServer(server, h)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) })
	return listener.Addr().String(), func() { server.Stop(); serving.Wait() }, nil
}

func (h *fakeHost) dial(t *testing.T, opts ...grpc.DialOption) *client.Client {
	t.Helper()
	address, stop, err := h.serve()
	check(t, err)
	t.Cleanup(stop)
	c, err := client.Dial(address, opts...)
	check(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// record reports whether the stream goes on.
func (h *fakeHost) record(format string, args ...any) bool {
	line := fmt.Sprintf(format, args...)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.log = append(h.log, line)
	return line != h.endAt
}

func (h *fakeHost) lines() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.log
}

func (h *fakeHost) setHeader(stream grpc.ServerStream) error {
	if h.lastCommitted == "" {
		return nil
	}
	return stream.SetHeader(metadata.Pairs("sinkhost-last-committed-epoch", h.lastCommitted))
}

func (h *fakeHost) ValidateSink(_ context.Context, r *pb.ValidateSinkRequest) (*pb.ValidateSinkResponse, error) {
	p := r.SinkParam
	h.record("validate %d %s.%s %s key %v", p.SinkId, p.DbName, p.SinkName, p.SinkType, p.TableSchema.PkIndices)
	if p.Properties["connector"] == "" {
		return &pb.ValidateSinkResponse{Error: &pb.ValidationError{ErrorMessage: "no connector is named"}}, nil
	}
	return &pb.ValidateSinkResponse{}, h.failure
}

func (h *fakeHost) SinkWriterStream(stream pb.ConnectorService_SinkWriterStreamServer) error {
	type response = pb.SinkWriterStreamResponse
	var schema *batch.Schema
	for err := h.setHeader(stream); ; {
		if err != nil {
			return err
		}
		var r *pb.SinkWriterStreamRequest
		if r, err = stream.Recv(); errors.Is(err, io.EOF) {
			if !h.record("close") {
				return h.failure
			}
			return nil
		}
		switch start, write, barrier := r.GetStart(), r.GetWriteBatch(), r.GetBarrier(); {
		case start != nil:
			if !h.record("start") {
				return h.failure
			}
			if schema, err = chunk.Schema(start.PayloadSchema); err == nil {
				err = stream.Send(&response{Response: &pb.SinkWriterStreamResponse_Start{Start: &pb.SinkWriterStreamResponse_StartResponse{}}})
			}
		case write != nil:
			rows := batch.NewBuilder(schema)
			err = chunk.NewDecoder(schema).Decode(rows, write.GetStreamChunkPayload().GetBinaryData())
			if !h.record("epoch %d batch %d:%s", write.Epoch, write.BatchId, summary(rows.Batch())) {
				return h.failure
			}
			for i := 0; i < h.acks && err == nil; i++ {
				err = stream.Send(&response{Response: &pb.SinkWriterStreamResponse_Batch{
					Batch: &pb.SinkWriterStreamResponse_BatchWrittenResponse{Epoch: write.Epoch, BatchId: write.BatchId},
				}})
			}
		case barrier != nil:
			if !h.record("barrier %d %v", barrier.Epoch, barrier.IsCheckpoint) {
				return h.failure
			}
			if barrier.IsCheckpoint {
				receipt := &pb.SinkMetadata_SerializedMetadata{Metadata: fmt.Append(nil, "staged ", barrier.Epoch)}
				err = stream.Send(&response{Response: &pb.SinkWriterStreamResponse_Commit{Commit: &pb.SinkWriterStreamResponse_CommitResponse{
					Epoch: barrier.Epoch + h.skew, Metadata: &pb.SinkMetadata{Metadata: &pb.SinkMetadata_Serialized{Serialized: receipt}},
				}}})
			}
		}
	}
}

func summary(rows *batch.Batch) (text string) {
	for row := range rows.Rows {
		text += fmt.Sprintf(" %s %d", row.Op(), row.Int64(0))
	}
	return text
}

func (h *fakeHost) SinkCoordinatorStream(stream pb.ConnectorService_SinkCoordinatorStreamServer) error {
	for err := h.setHeader(stream); ; {
		if err != nil {
			return err
		}
		r, recvErr := stream.Recv()
		if errors.Is(recvErr, io.EOF) {
			return nil
		} else if recvErr != nil {
			return recvErr
		}
		response := &pb.SinkCoordinatorStreamResponse{
			Response: &pb.SinkCoordinatorStreamResponse_Start{Start: &pb.SinkCoordinatorStreamResponse_StartResponse{}},
		}
		if commit := r.GetCommit(); commit != nil {
			var receipts [][]byte
			for _, m := range commit.Metadata {
				receipts = append(receipts, m.GetSerialized().Metadata)
			}
			if !h.record("commit %d %q", commit.Epoch, receipts) {
				return h.failure
			}
			response.Response = &pb.SinkCoordinatorStreamResponse_Commit{
				Commit: &pb.SinkCoordinatorStreamResponse_CommitResponse{Epoch: commit.Epoch + h.skew},
			}
		}
		err = stream.Send(response)
	}
}
