package server

import (
	"math/bits"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// Inbound is a writer's request whose chunk borrows a pooled buffer.
//
// The generated code would clear a buffer of 1 MiB for every message above 32 KiB, copy the message
// into it, and copy the chunk out again. Here the network's frames are joined once.
type Inbound struct {
	Request *pb.SinkWriterStreamRequest
	size    int
	buffer  *[]byte
}

// Receive reads a writer's next request, on a server that has the options of Transport.
func Receive(stream grpc.ServerStream) (*Inbound, error) {
	in := &Inbound{Request: &pb.SinkWriterStreamRequest{}}
	return in, stream.RecvMsg(in)
}

// buffers holds, at n, buffers of 2^n bytes. Larger messages are rare, and are not worth keeping.
var buffers [23]sync.Pool

// Release ends the use of the request's chunk.
func (in *Inbound) Release() {
	if in.buffer != nil {
		buffers[bits.Len(uint(cap(*in.buffer)-1))].Put(in.buffer)
		in.buffer = nil
	}
}

func (in *Inbound) room(size int) []byte {
	class := bits.Len(uint(max(size, 1) - 1))
	if class >= len(buffers) {
		return make([]byte, size)
	}
	if in.buffer, _ = buffers[class].Get().(*[]byte); in.buffer == nil {
		in.buffer = new(make([]byte, 1<<class))
	}
	return (*in.buffer)[:size]
}

// codec is the usual one, except for an Inbound.
type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	in, ok := v.(*Inbound)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	in.size = data.Len()
	message := in.room(in.size)
	data.CopyTo(message)
	if write := plainWriteBatch(message); write != nil {
		in.Request.Request = &pb.SinkWriterStreamRequest_WriteBatch_{WriteBatch: write}
		return nil
	}
	return proto.Unmarshal(message, in.Request)
}

// plainWriteBatch parses a request that is a chunk with its numbers and nothing else, in place. For
// anything else it returns nil, and leaves the rules of protobuf to the library.
func plainWriteBatch(message []byte) *pb.SinkWriterStreamRequest_WriteBatch {
	const writeBatch, chunkPayload, batchID, epoch, binaryData = 3, 2, 3, 4, 1
	fields, ok := onlyField(message, writeBatch)
	write := &pb.SinkWriterStreamRequest_WriteBatch{}
	for ok && len(fields) > 0 {
		number, kind, size := protowire.ConsumeField(fields)
		switch {
		case size < 0:
			return nil
		case kind == protowire.VarintType && (number == batchID || number == epoch):
			_, _, tag := protowire.ConsumeTag(fields)
			if value, _ := protowire.ConsumeVarint(fields[tag:]); number == epoch {
				write.Epoch = value
			} else {
				write.BatchId = value
			}
		default:
			payload, isPayload := onlyField(fields[:size], chunkPayload)
			data, isData := onlyField(payload, binaryData)
			ok = isPayload && isData
			write.Payload = &pb.SinkWriterStreamRequest_WriteBatch_StreamChunkPayload_{
				StreamChunkPayload: &pb.SinkWriterStreamRequest_WriteBatch_StreamChunkPayload{BinaryData: data},
			}
		}
		fields = fields[size:]
	}
	if !ok {
		return nil
	}
	return write
}

// onlyField returns the contents of a message's one field, if it is that length-delimited field.
func onlyField(message []byte, want protowire.Number) ([]byte, bool) {
	number, kind, tag := protowire.ConsumeTag(message)
	if tag < 0 || number != want || kind != protowire.BytesType {
		return nil, false
	}
	contents, size := protowire.ConsumeBytes(message[tag:])
	return contents, size == len(message)-tag
}
