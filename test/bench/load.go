package main

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/randrows"
	"github.com/sinkhost/sinkhost/proto/chunk"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
	"github.com/sinkhost/sinkhost/sdk/client"
)

func orders(n int) *batch.Batch { return randrows.Orders(rand.New(rand.NewPCG(1, 1)), n) }

// load is what a sink's writers send. Its chunks are serialized beforehand, so that the client, which shares
// the machine, takes as little of it as can be.
type load struct {
	schema *batch.Schema
	chunks [][]byte
	// count is how many chunks are sent, going round them as often as that takes.
	count int
	// interval is the time between checkpoints; every is their distance in chunks, if set.
	interval time.Duration
	every    int
	// writers, if above 1, take the chunks in turn. That needs every, so that their epochs agree.
	writers int
}

// newLoad cuts rows into chunks, and repeats them up to a total. Like RisingWave it checkpoints every
// second.
func newLoad(rows *batch.Batch, chunkRows, total int) load {
	l := load{schema: rows.Schema(), count: total / chunkRows, interval: time.Second}
	for piece, from := batch.NewBuilder(l.schema), 0; from < rows.Len(); from += chunkRows {
		piece.Truncate(0)
		piece.AppendRows(rows, from, from+chunkRows)
		l.chunks = append(l.chunks, must(chunk.Append(nil, piece.Batch())))
	}
	return l
}

// presentCodec sends a message that is serialized already.
type presentCodec struct{ encoding.CodecV2 }

func (c presentCodec) Marshal(v any) (mem.BufferSlice, error) {
	if present, ok := v.(mem.BufferSlice); ok {
		return present, nil
	}
	return c.CodecV2.Marshal(v)
}

func writeBatch(epoch, id uint64, data []byte) mem.BufferSlice {
	sized := func(field protowire.Number, head []byte) []byte {
		return append(protowire.AppendVarint(protowire.AppendTag(nil, field, protowire.BytesType), uint64(len(head)+len(data))), head...)
	}
	numbers := protowire.AppendVarint(protowire.AppendTag(nil, 3, protowire.VarintType), id)
	numbers = protowire.AppendVarint(protowire.AppendTag(numbers, 4, protowire.VarintType), epoch)
	return mem.BufferSlice{mem.SliceBuffer(sized(3, append(numbers, sized(2, sized(1, nil))...))), mem.SliceBuffer(data)}
}

var sinkIDs uint32

// send streams the load into a new sink, and returns the time from the first row until the last is
// visible. Like an engine, it sends ahead of the answers. A coordinated sink gets a coordinator.
func (l load) send(ctx context.Context, address string, properties map[string]string) time.Duration {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sinkIDs++
	commit := func(uint64, ...client.Metadata) error { return nil }
	if properties["commit.mode"] == "coordinated" {
		host := must(client.Dial(address))
		defer host.Close()
		commit = must(host.OpenCoordinator(ctx, client.Sink{ID: sinkIDs, Schema: *l.schema, Properties: properties})).Commit
	}
	streams := make([]pb.ConnectorService_SinkWriterStreamClient, max(l.writers, 1))
	for i := range streams {
		conn := must(grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithWriteBufferSize(256<<10)))
		defer conn.Close()
		streams[i] = must(pb.NewConnectorServiceClient(conn).SinkWriterStream(ctx, grpc.ForceCodecV2(presentCodec{encoding.GetCodecV2("proto")})))
		check(streams[i].Send(&pb.SinkWriterStreamRequest{Request: &pb.SinkWriterStreamRequest_Start{Start: &pb.SinkWriterStreamRequest_StartSink{
			SinkParam: &pb.SinkParam{SinkId: sinkIDs, Properties: properties, TableSchema: chunk.TableSchema(l.schema)},
		}}}))
		must(streams[i].Recv())
	}

	var senders sync.WaitGroup
	var took time.Duration
	began := time.Now()
	for i, stream := range streams {
		senders.Go(func() { l.stream(stream, i, len(streams)) })
	}
	for {
		var answer *pb.SinkWriterStreamResponse_CommitResponse
		var staged []client.Metadata
		for _, stream := range streams {
			if answer = nextCheckpoint(stream); answer == nil {
				senders.Wait()
				return took
			}
			staged = append(staged, answer.GetMetadata().GetSerialized().GetMetadata())
		}
		check(commit(answer.GetEpoch(), staged...))
		took = time.Since(began)
	}
}

// nextCheckpoint returns nil at the end of the stream.
func nextCheckpoint(stream pb.ConnectorService_SinkWriterStreamClient) *pb.SinkWriterStreamResponse_CommitResponse {
	for {
		response, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if check(err); response.GetCommit() != nil {
			return response.GetCommit()
		}
	}
}

// stream leaves errors to the receiving side, which gets the stream's status.
func (l load) stream(stream pb.ConnectorService_SinkWriterStreamClient, writer, writers int) {
	epoch, due := uint64(1), time.Now().Add(l.interval)
	for i := writers; i <= l.count; i += writers {
		if stream.SendMsg(writeBatch(epoch, uint64(i), l.chunks[(i-1-writer)%len(l.chunks)])) != nil {
			return
		}
		if i == l.count || l.every > 0 && i%l.every == 0 || l.every == 0 && time.Now().After(due) {
			_ = stream.Send(&pb.SinkWriterStreamRequest{Request: &pb.SinkWriterStreamRequest_Barrier_{
				Barrier: &pb.SinkWriterStreamRequest_Barrier{Epoch: epoch, IsCheckpoint: true},
			}})
			epoch, due = epoch+1, time.Now().Add(l.interval)
		}
	}
	_ = stream.CloseSend()
}

// withoutKey makes a sink append-only.
func withoutKey(schema *batch.Schema) *batch.Schema { return &batch.Schema{Columns: schema.Columns} }
