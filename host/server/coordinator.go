package server

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/sink/coordinator"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// coordinatorStream is the state of one SinkCoordinatorStream.
type coordinatorStream struct {
	service     *service
	stream      pb.ConnectorService_SinkCoordinatorStreamServer
	sink        *sink.Sink
	coordinator *coordinator.Coordinator
}

func (s *service) SinkCoordinatorStream(stream pb.ConnectorService_SinkCoordinatorStreamServer) error {
	ctx, c := stream.Context(), &coordinatorStream{service: s, stream: stream}
	err := serve(ctx, c)
	if c.coordinator != nil {
		c.coordinator.Close(ctx)
	}
	return s.conclude(ctx, abi.CoordinatorRole, c.sink, err)
}

func (c *coordinatorStream) receive() (*pb.SinkCoordinatorStreamRequest, error) {
	return c.stream.Recv()
}

func (c *coordinatorStream) stop() <-chan struct{} { return c.service.draining }

func (*coordinatorStream) busy() <-chan struct{} { return nil }

func (*coordinatorStream) collect() error { return nil }

func (c *coordinatorStream) handle(ctx context.Context, request *pb.SinkCoordinatorStreamRequest) error {
	switch {
	case request.GetRequest() == nil:
		return status.Error(codes.InvalidArgument, "the request is empty")
	case request.GetStart() != nil && c.coordinator != nil:
		return status.Error(codes.InvalidArgument, "the stream has already started")
	case request.GetStart() != nil:
		return c.start(ctx, request.GetStart().GetParam())
	case c.coordinator == nil:
		return status.Error(codes.InvalidArgument, "the first request must be start")
	}
	epoch := request.GetCommit().GetEpoch()
	var items [][]byte
	for _, item := range request.GetCommit().GetMetadata() {
		items = append(items, item.GetSerialized().GetMetadata())
	}
	if err := c.coordinator.Commit(ctx, epoch, items); err != nil {
		return err
	}
	return c.stream.Send(&pb.SinkCoordinatorStreamResponse{Response: &pb.SinkCoordinatorStreamResponse_Commit{
		Commit: &pb.SinkCoordinatorStreamResponse_CommitResponse{Epoch: epoch},
	}})
}

func (c *coordinatorStream) start(ctx context.Context, param *pb.SinkParam) (err error) {
	if c.sink, err = c.service.resolve(param, nil); err != nil {
		return err
	}
	if err := c.sink.Attach(ctx); err != nil {
		return err
	}
	if c.coordinator, err = coordinator.Open(ctx, c.sink); err != nil {
		return err
	}
	if err := announce(ctx, c.sink); err != nil {
		return err
	}
	c.sink.Log.Info("stream opened", "role", abi.CoordinatorRole)
	return c.stream.Send(&pb.SinkCoordinatorStreamResponse{Response: &pb.SinkCoordinatorStreamResponse_Start{
		Start: &pb.SinkCoordinatorStreamResponse_StartResponse{},
	}})
}
