// Package server speaks RisingWave's sink protocol: it checks each stream's order of messages, and
// hands the work to package sink.
package server

import (
	"context"
	"errors"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/proto/chunk"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

const (
	// checkpointGrace is how long a shutdown waits for writers to reach their next checkpoint.
	checkpointGrace = 3 * time.Second
	// callGrace is how long it waits for everything else before it cancels.
	callGrace = 10 * time.Second
)

// Server is the gRPC server.
type Server struct {
	grpc    *grpc.Server
	health  *health.Server
	service *service
}

type service struct {
	pb.UnimplementedConnectorServiceServer
	host *sink.Host
	// draining closes when a shutdown begins, and overdue when checkpointGrace has passed.
	draining, overdue chan struct{}
}

// Transport returns the settings of the server's connections.
func Transport() []grpc.ServerOption {
	return []grpc.ServerOption{
		grpc.MaxRecvMsgSize(chunk.MaxMessageSize),
		grpc.ForceServerCodecV2(codec{encoding.GetCodecV2("proto")}),
		// A stream's window is what it may buffer while its target is busy. A connection's is given back
		// as bytes arrive, so it only needs to be out of the way.
		grpc.StaticStreamWindowSize(2 << 20),
		grpc.StaticConnWindowSize(16 << 20),
		grpc.ReadBufferSize(256 << 10),
		// A client that vanished would otherwise keep its instances, and its place as coordinator.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 30 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	}
}

// New returns a server with the connector, health and reflection services.
func New(host *sink.Host) *Server {
	s := &Server{
		health:  health.NewServer(),
		service: &service{host: host, draining: make(chan struct{}), overdue: make(chan struct{})},
		grpc:    grpc.NewServer(append(Transport(), grpc.WaitForHandlers(true))...),
	}
	pb.RegisterConnectorServiceServer(s.grpc, s.service)
	grpc_health_v1.RegisterHealthServer(s.grpc, s.health)
	s.health.SetServingStatus(pb.ConnectorService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	reflection.Register(s.grpc)
	return s
}

// Serve returns after Shutdown, or when the listener fails.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.grpc.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Shutdown takes no new streams, ends each open one with UNAVAILABLE at its next checkpoint or
// commit, and returns when every connector has been dropped.
func (s *Server) Shutdown() {
	s.health.Shutdown()
	close(s.service.draining)
	defer time.AfterFunc(checkpointGrace, func() { close(s.service.overdue) }).Stop()
	defer time.AfterFunc(callGrace, s.grpc.Stop).Stop()
	s.grpc.GracefulStop()
}

// ValidateSink answers OK even for a bad sink, with the reason in the response.
func (s *service) ValidateSink(ctx context.Context, request *pb.ValidateSinkRequest) (*pb.ValidateSinkResponse, error) {
	resolved, err := s.resolve(request.GetSinkParam(), nil)
	if err == nil {
		err = resolved.Validate(ctx)
	}
	if err != nil {
		return &pb.ValidateSinkResponse{Error: &pb.ValidationError{ErrorMessage: validText(err)}}, nil
	}
	return &pb.ValidateSinkResponse{}, nil
}
