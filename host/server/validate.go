package server

import (
	"context"
	"errors"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/sinkhost/sinkhost/host/tenant"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// guaranteeHeader tells a client whether it can ask for coordinated commits.
const guaranteeHeader = "sinkhost-guarantee"

// validate answers OK even for a bad sink, with the reason in the response.
func (c call) validate(ctx context.Context) error {
	request, response := &pb.ValidateSinkRequest{}, &pb.ValidateSinkResponse{}
	if err := c.stream.RecvMsg(request); err != nil {
		return err
	}
	err := c.check(ctx, request)
	if cause := context.Cause(ctx); errors.Is(cause, tenant.ErrUnauthenticated) {
		return status.Error(codes.Unauthenticated, validText(cause))
	} else if err != nil {
		response.Error = &pb.ValidationError{ErrorMessage: validText(err)}
	}
	return c.stream.SendMsg(response)
}

func (c call) check(ctx context.Context, request *pb.ValidateSinkRequest) error {
	handled, err := c.pay(ctx, proto.Size(request))
	if err != nil {
		return err
	}
	defer handled()
	resolved, err := c.resolve(ctx, request.GetSinkParam(), nil)
	if err != nil {
		return err
	}
	if err := grpc.SetHeader(ctx, metadata.Pairs(guaranteeHeader, string(resolved.Plugin.Manifest.Guarantee))); err != nil {
		return err
	}
	return resolved.Validate(ctx)
}
