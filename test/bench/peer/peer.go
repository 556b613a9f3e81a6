// Package peer is the gRPC servers that sinkhost is measured against. They run as processes of their
// own, with sinkhost's transport settings, and log as it does when they serve.
package peer

import (
	"errors"
	"io"
	"log"
	"log/slog"
	"net"
	"os"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sinkhost/sinkhost/host/server"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

var logger = slog.New(slog.NewJSONHandler(os.Stderr, nil))

// receiver takes one writer stream's requests.
type receiver interface {
	start(*pb.SinkParam) error
	write(epoch uint64, chunk []byte) error
	checkpoint(epoch uint64) error
	close() error
}

type service struct {
	pb.UnimplementedConnectorServiceServer
	newReceiver func() receiver
	// generated says to receive with the generated code instead of sinkhost's own.
	generated bool
}

func serve(implementation service) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	s := grpc.NewServer(server.Transport()...)
	pb.RegisterConnectorServiceServer(s, implementation)
	logger.Info("serving", "listen", listener.Addr().String())
	log.Fatal(s.Serve(listener))
}

func (s service) SinkWriterStream(stream pb.ConnectorService_SinkWriterStreamServer) error {
	r := s.newReceiver()
	for {
		in, err := s.receive(stream)
		switch request := in.Request; {
		case errors.Is(err, io.EOF):
			return r.close()
		case request.GetStart() != nil:
			if err = r.start(request.GetStart().GetSinkParam()); err == nil {
				err = stream.Send(&pb.SinkWriterStreamResponse{Response: &pb.SinkWriterStreamResponse_Start{Start: &pb.SinkWriterStreamResponse_StartResponse{}}})
			}
		case request.GetWriteBatch() != nil:
			err = r.write(request.GetWriteBatch().GetEpoch(), request.GetWriteBatch().GetStreamChunkPayload().GetBinaryData())
		case request.GetBarrier() != nil:
			commit := &pb.SinkWriterStreamResponse_CommitResponse{Epoch: request.GetBarrier().GetEpoch()}
			if err = r.checkpoint(commit.Epoch); err == nil {
				err = stream.Send(&pb.SinkWriterStreamResponse{Response: &pb.SinkWriterStreamResponse_Commit{Commit: commit}})
			}
		}
		if in.Release(); err != nil {
			return err
		}
	}
}

func (s service) receive(stream pb.ConnectorService_SinkWriterStreamServer) (*server.Inbound, error) {
	if !s.generated {
		return server.Receive(stream)
	}
	request, err := stream.Recv()
	return &server.Inbound{Request: request}, err
}

// ServeDiscarding reads no more of a chunk than its row count.
func ServeDiscarding(generated bool) {
	serve(service{newReceiver: func() receiver { return new(counter) }, generated: generated})
}

type counter uint64

func (*counter) start(*pb.SinkParam) error { return nil }

func (c *counter) write(_ uint64, chunk []byte) error {
	rows, _ := protowire.ConsumeVarint(chunk[1:])
	*c += counter(rows)
	return nil
}

func (*counter) checkpoint(uint64) error { return nil }

func (c *counter) close() error {
	logger.Info("discarded", slog.Group("fields", "rows", strconv.FormatUint(uint64(*c), 10)))
	return nil
}
