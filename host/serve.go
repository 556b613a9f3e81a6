package host

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/server"
	"github.com/sinkhost/sinkhost/host/sink"
)

// Ports says where a host serves.
type Ports struct {
	Listen, Admin string
	// MaxMessage is the largest gRPC message, in bytes.
	MaxMessage int
}

// Serve runs the gRPC server and the admin API until ctx ends, and then shuts down gracefully.
func Serve(ctx context.Context, config Config, ports Ports) error {
	var listeners [2]net.Listener
	var own []uint16
	for i, address := range []string{ports.Listen, ports.Admin} {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("%s: %w", portFlags[i], err)
		}
		defer listener.Close()
		listeners[i], own = listener, append(own, listener.Addr().(*net.TCPAddr).AddrPort().Port())
	}
	config.Tenants.Grants.OwnPort = func(port uint16) bool { return slices.Contains(own, port) }
	h, closeHost, err := open(ctx, config, false)
	if err != nil {
		return err
	}
	if err := checkExposure(h, listeners, config.Tenants.AllowUnauthenticated); err != nil {
		return errors.Join(err, closeHost())
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	failed := func(err error) { stop(listenerFailure{err}) }
	grpcServer := server.New(h, ports.MaxMessage)
	err = h.Tenants.Listen(func(listener net.Listener, door string) func() {
		return grpcServer.Serve(server.Listener{Listener: listener, Door: door, Failed: failed})
	})
	if err != nil {
		return errors.Join(err, closeHost())
	}
	grpcServer.Serve(server.Listener{Listener: listeners[0], TLS: h.Tenants.TLS(), Failed: failed})
	var watching, serving sync.WaitGroup
	watching.Go(func() { h.Tenants.Watch(ctx, h.Registry.Reconsider) })
	h.Registry.Watch()
	pipelines := pipelinesOf(h).Supervise(false)

	adminListener, adminURL := listeners[1], "http://"+listeners[1].Addr().String()
	if secure := h.Tenants.TLS(); secure != nil {
		adminListener, adminURL = tls.NewListener(adminListener, secure), "https://"+adminListener.Addr().String()
	}
	adminServer := admin.NewServer(admin.Config{
		Host: h, Pipelines: pipelines, Ready: func() bool { return ctx.Err() == nil }, Version: config.Version, Engine: config.Engine,
		Address: ports.Admin, Loopback: onLoopback(adminListener),
	})
	serving.Go(func() {
		if err := adminServer.Serve(adminListener); !errors.Is(err, http.ErrServerClosed) {
			failed(err)
		}
	})
	// Without this file, `sinkhost sink … --data` only needs --admin instead.
	_ = os.WriteFile(addressFile(config.Data), []byte(adminURL), 0o600)
	config.Log.Info("serving", "listen", listeners[0].Addr().String(), "admin", listeners[1].Addr().String(), "console", adminURL, "engine", config.Engine, "connectors", connectorNames(h))

	<-ctx.Done()
	config.Log.Info("shutting down")
	watching.Wait()
	watching.Go(pipelines.Close)
	grpcServer.Shutdown()
	watching.Wait()
	closing, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if err := adminServer.Shutdown(closing); err != nil {
		return fmt.Errorf("an admin request is still running: %w", err) // and may be using the host
	}
	serving.Wait()
	_ = os.Remove(addressFile(config.Data))
	failure, _ := errors.AsType[listenerFailure](context.Cause(ctx))
	return errors.Join(failure.error, closeHost())
}

type listenerFailure struct{ error }

var portFlags = [2]string{"--listen", "--admin"}

func checkExposure(h *sink.Host, listeners [2]net.Listener, allowed bool) error {
	var guarded [2]bool
	guarded[0], guarded[1] = h.Tenants.Guards()
	for i, listener := range listeners {
		switch address := listener.Addr().String(); {
		case onLoopback(listener):
		case !guarded[i] && !allowed:
			return fmt.Errorf("%s %s is beyond loopback, and anyone who reaches it could use it; give %s in --config, or allow that with --allow-unauthenticated",
				portFlags[i], address, [2]string{"tenants", "the operator a token"}[i])
		case !guarded[i]:
			h.Log.Warn("listening beyond loopback without authentication", "address", address)
		case h.Tenants.TLS() == nil:
			h.Log.Warn("listening beyond loopback without TLS, so tokens travel as plain text", "address", address)
		}
	}
	return nil
}

func connectorNames(h *sink.Host) (names []string) {
	versions, _ := h.Registry.List("")
	for _, v := range versions {
		if v.Active && v.Scope == "" {
			names = append(names, v.Name)
		}
	}
	return names
}

func onLoopback(listener net.Listener) bool { return listener.Addr().(*net.TCPAddr).IP.IsLoopback() }
