package server

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/tenant"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// call is an admitted call of the connector service.
type call struct {
	*Server
	stream grpc.ServerStream
	tenant *tenant.Tenant
}

// describe returns the connector service with every method as a stream, which is the same on the wire.
// Of a unary method, gRPC would read the whole request before anyone is asked who sent it.
func (s *Server) describe(door string) *grpc.ServiceDesc {
	method := func(name string, streams bool, run func(call, context.Context) error) grpc.StreamDesc {
		return grpc.StreamDesc{StreamName: name, ClientStreams: streams, ServerStreams: streams, Handler: func(_ any, stream grpc.ServerStream) error {
			return s.admit(stream, door, run)
		}}
	}
	return &grpc.ServiceDesc{
		ServiceName: pb.ConnectorService_ServiceDesc.ServiceName, Metadata: pb.ConnectorService_ServiceDesc.Metadata,
		Streams: []grpc.StreamDesc{
			method("ValidateSink", false, call.validate),
			method("SinkWriterStream", true, call.serveWriter),
			method("SinkCoordinatorStream", true, call.serveCoordinator),
		},
	}
}

func (s *Server) admit(stream grpc.ServerStream, door string, run func(call, context.Context) error) error {
	ctx, session, err := s.host.Tenants.Admit(stream.Context(), proofOf(stream.Context(), door))
	if err != nil {
		return status.Error(codes.Unauthenticated, validText(err))
	}
	defer session.Close()
	if err := session.Tenant.Account.Take(quota.Streams, 1); err != nil {
		s.host.Refuse(session.Tenant.Name, err)
		return status.Error(codes.ResourceExhausted, err.Error())
	}
	defer session.Tenant.Account.Give(quota.Streams, 1)
	return run(call{s, stream, session.Tenant}, ctx)
}

func proofOf(ctx context.Context, door string) tenant.Proof {
	proof := tenant.Proof{Door: door}
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		proof.Authorization = values[0]
	}
	if client, ok := peer.FromContext(ctx); ok {
		proof.Remote = client.Addr.String()
		if secure, ok := client.AuthInfo.(credentials.TLSInfo); ok {
			proof.Certificates = secure.State.PeerCertificates
		}
	}
	return proof
}

// pay charges the tenant for a request that has arrived, and waits if its bytes a second are used up.
// Call the result when the request has been handled.
func (c call) pay(ctx context.Context, size int) (handled func(), err error) {
	account := c.tenant.Account
	if err := account.Take(quota.Memory, int64(size)); err != nil {
		return nil, err
	}
	handled = func() { account.Give(quota.Memory, int64(size)) }
	if err := quota.Wait(ctx, account.Spend(quota.Bytes, int64(size))); err != nil {
		handled()
		return nil, err
	}
	return handled, nil
}
