package server

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/sink/coordinator"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// coordinatorStream is the state of one SinkCoordinatorStream.
type coordinatorStream struct {
	call
	sink        *sink.Sink
	coordinator *coordinator.Coordinator
}

func (c call) serveCoordinator(ctx context.Context) error {
	s := &coordinatorStream{call: c}
	err := serve(ctx, s)
	if s.coordinator != nil {
		s.coordinator.Close(ctx)
	}
	return c.conclude(ctx, abi.CoordinatorRole, s.sink, err)
}

func (c *coordinatorStream) receive() (*pb.SinkCoordinatorStreamRequest, error) {
	request := &pb.SinkCoordinatorStreamRequest{}
	return request, c.stream.RecvMsg(request)
}

func (c *coordinatorStream) stop() <-chan struct{} { return c.draining }

func (*coordinatorStream) busy() <-chan struct{} { return nil }

func (*coordinatorStream) collect(context.Context) error { return nil }

func (c *coordinatorStream) follower() follower {
	if c.coordinator == nil {
		return nil
	}
	return c.coordinator
}

func (c *coordinatorStream) handle(ctx context.Context, request *pb.SinkCoordinatorStreamRequest) error {
	handled, err := c.pay(ctx, proto.Size(request))
	if err != nil {
		return err
	}
	defer handled()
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
	return c.stream.SendMsg(&pb.SinkCoordinatorStreamResponse{Response: &pb.SinkCoordinatorStreamResponse_Commit{
		Commit: &pb.SinkCoordinatorStreamResponse_CommitResponse{Epoch: epoch},
	}})
}

func (c *coordinatorStream) start(ctx context.Context, param *pb.SinkParam) (err error) {
	if c.sink, err = c.resolve(ctx, param, nil); err != nil {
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
	return c.stream.SendMsg(&pb.SinkCoordinatorStreamResponse{Response: &pb.SinkCoordinatorStreamResponse_Start{
		Start: &pb.SinkCoordinatorStreamResponse_StartResponse{},
	}})
}
