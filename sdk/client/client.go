// Package client sends change streams to sinkhost, or to any other host of RisingWave's sink
// protocol.
//
// A stream is cut into epochs, whose numbers rise. Each of a sink's parallel writers sends an
// epoch's rows and then ends it. For at-least-once delivery that is all. For exactly-once delivery,
// open a Coordinator first; then store what the writers' checkpoints return together with your own
// position, and pass it to Commit, again after a crash if need be.
//
// An error from the host or the connection carries its gRPC status, for status.Code, and ends the
// stream that it occurred on.
package client

import (
	"context"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/proto/chunk"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// Client is a connection to a host. It is safe for concurrent use.
type Client struct {
	conn    *grpc.ClientConn
	service pb.ConnectorServiceClient
}

// Dial returns a client of the host at an address such as "127.0.0.1:50051". It connects on first
// use, in plaintext unless the options include grpc.WithTransportCredentials.
func Dial(address string, opts ...grpc.DialOption) (*Client, error) {
	defaults := []grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(chunk.MaxMessageSize)),
	}
	conn, err := grpc.NewClient(address, append(defaults, opts...)...)
	if err != nil {
		return nil, fmt.Errorf("dial %s: %w", address, err)
	}
	return &Client{conn: conn, service: pb.NewConnectorServiceClient(conn)}, nil
}

// Close closes the connection, which breaks the writers and coordinators that are still open.
func (c *Client) Close() error { return c.conn.Close() }

// Sink describes where rows go. ID, Name and Database together identify it to the host.
type Sink struct {
	ID       uint32
	Name     string
	Database string
	// Type defaults to abi.Upsert if the schema has a key, and otherwise to abi.AppendOnly.
	Type   abi.SinkType
	Schema batch.Schema
	// Properties holds "connector", which selects one, and that connector's settings.
	Properties map[string]string
}

func (s *Sink) param() (*pb.SinkParam, error) {
	if err := s.Schema.Validate(); err != nil {
		return nil, invalidSink(err.Error())
	}
	p := &pb.SinkParam{
		SinkId: s.ID, SinkName: s.Name, DbName: s.Database,
		TableSchema: chunk.TableSchema(&s.Schema), Properties: s.Properties,
	}
	switch {
	case s.Type == abi.Upsert, s.Type == "" && len(s.Schema.Key) > 0:
		p.SinkType = pb.SinkType_SINK_TYPE_UPSERT
	case s.Type == abi.AppendOnly, s.Type == "":
		p.SinkType = pb.SinkType_SINK_TYPE_APPEND_ONLY
	case s.Type == abi.Retract:
		p.SinkType = pb.SinkType_SINK_TYPE_RETRACT
	default:
		return nil, invalidSink(fmt.Sprintf("the sink type %q is not %s, %s or %s", s.Type, abi.AppendOnly, abi.Upsert, abi.Retract))
	}
	return p, nil
}

// invalidSink is a verdict on a sink. It reads as plain text and still has a status code.
type invalidSink string

func (e invalidSink) Error() string { return string(e) }

func (e invalidSink) GRPCStatus() *status.Status { return status.New(codes.InvalidArgument, string(e)) }

// Validate asks the host whether it could write to the sink. If not, the error is the host's reason
// and has the code InvalidArgument; any other code means that there was no verdict.
func (c *Client) Validate(ctx context.Context, sink Sink) error {
	param, err := sink.param()
	if err != nil {
		return err
	}
	response, err := c.service.ValidateSink(ctx, &pb.ValidateSinkRequest{SinkParam: param})
	if response.GetError() != nil {
		return invalidSink(response.GetError().GetErrorMessage())
	}
	return err
}
