// Package server speaks RisingWave's sink protocol: it admits each stream, checks its order of
// messages, and hands the work to package sink.
package server

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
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

// Server serves gRPC on any number of listeners.
type Server struct {
	host       *sink.Host
	maxMessage int
	health     *health.Server
	// draining closes when a shutdown begins, and overdue when checkpointGrace has passed.
	draining, overdue chan struct{}
	serving           sync.WaitGroup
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
		grpc.MaxHeaderListSize(64 << 10),
		// A client that vanished would otherwise keep its instances, and its place as coordinator.
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 30 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	}
}

// New returns a server that takes messages of up to maxMessage bytes.
func New(host *sink.Host, maxMessage int) *Server {
	s := &Server{host: host, maxMessage: maxMessage, health: health.NewServer(), draining: make(chan struct{}), overdue: make(chan struct{})}
	s.health.SetServingStatus(pb.ConnectorService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	return s
}

// Listener is where a Server serves the connector, health and reflection services.
type Listener struct {
	net.Listener
	// TLS may be nil.
	TLS *tls.Config
	// Door is as in tenant.Proof.
	Door string
	// Failed hears why the listener stopped accepting, unless it was told to.
	Failed func(error)
}

// Serve serves in the background until the result or Shutdown is called.
func (s *Server) Serve(l Listener) (stop func()) {
	options := append(Transport(), grpc.WaitForHandlers(true), grpc.MaxRecvMsgSize(s.maxMessage))
	if l.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(l.TLS)))
	}
	server, stopped := grpc.NewServer(options...), make(chan struct{})
	server.RegisterService(s.describe(l.Door), nil)
	grpc_health_v1.RegisterHealthServer(server, s.health)
	reflection.Register(server)
	s.serving.Go(func() {
		if err := server.Serve(l.Listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) && !errors.Is(err, net.ErrClosed) {
			l.Failed(err)
		}
	})
	s.serving.Go(func() {
		select {
		case <-stopped:
		case <-s.draining:
		}
		defer time.AfterFunc(callGrace, server.Stop).Stop()
		server.GracefulStop()
	})
	return func() {
		_ = l.Close() // at once, so that the address is free
		close(stopped)
	}
}

// Shutdown takes no new streams, ends each open one with UNAVAILABLE at its next checkpoint or
// commit, and returns when every connector has been dropped.
func (s *Server) Shutdown() {
	s.health.Shutdown()
	close(s.draining)
	defer time.AfterFunc(checkpointGrace, func() { close(s.overdue) }).Stop()
	s.serving.Wait()
}
