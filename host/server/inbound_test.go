package server

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

func chunkRequest(data []byte) []byte {
	message, _ := proto.Marshal(&pb.SinkWriterStreamRequest{Request: &pb.SinkWriterStreamRequest_WriteBatch_{
		WriteBatch: &pb.SinkWriterStreamRequest_WriteBatch{
			Epoch: 1 << 60, BatchId: 7,
			Payload: &pb.SinkWriterStreamRequest_WriteBatch_StreamChunkPayload_{
				StreamChunkPayload: &pb.SinkWriterStreamRequest_WriteBatch_StreamChunkPayload{BinaryData: data},
			},
		},
	}})
	return message
}

func TestAChunkIsNotCopied(t *testing.T) {
	message := chunkRequest([]byte("rows"))
	data := plainWriteBatch(message).GetStreamChunkPayload().GetBinaryData()
	if at := bytes.Index(message, []byte("rows")); len(data) != 4 || &data[0] != &message[at] {
		t.Fatalf("got %q, which is not in the message", data)
	}
}

func FuzzInboundAgreesWithTheLibrary(f *testing.F) {
	plain := chunkRequest([]byte("rows"))
	for _, seed := range [][]byte{
		nil, plain, plain[:len(plain)-1], chunkRequest(nil), slices.Concat(plain, plain), append(plain[:len(plain):len(plain)], 0x22, 0),
		{0x1a, 0}, {0x1a, 2, 0x28, 1}, {0x1a, 8, 0x12, 2, 0x0a, 0, 0x12, 2, 0x10, 1},
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		in, wanted := &Inbound{Request: &pb.SinkWriterStreamRequest{}}, &pb.SinkWriterStreamRequest{}
		defer in.Release()
		frames := mem.BufferSlice{mem.SliceBuffer(message[:len(message)/2]), mem.SliceBuffer(message[len(message)/2:])}
		err, wantedErr := codec{}.Unmarshal(frames, in), proto.Unmarshal(message, wanted)
		if (err == nil) != (wantedErr == nil) || err == nil && !proto.Equal(in.Request, wanted) {
			t.Fatalf("got %v (%v), want %v (%v)", in.Request, err, wanted, wantedErr)
		}
	})
}
