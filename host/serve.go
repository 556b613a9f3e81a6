package host

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/server"
)

// Serve runs the gRPC server and the admin API on the two addresses until ctx ends, and then shuts
// down gracefully.
func Serve(ctx context.Context, config Config, listen, adminAddress string) error {
	var listeners [2]net.Listener
	for i, address := range []string{listen, adminAddress} {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return fmt.Errorf("%s: %w", []string{"--listen", "--admin"}[i], err)
		}
		defer listener.Close()
		listeners[i] = listener
		config.Grants.OwnPorts = append(config.Grants.OwnPorts, listener.Addr().(*net.TCPAddr).AddrPort().Port())
		if !onLoopback(listener) {
			config.Log.Warn("listening beyond loopback, without TLS or authentication", "address", listener.Addr().String())
		}
	}
	h, closeHost, err := Open(ctx, config)
	if err != nil {
		return err
	}
	// Without this file, `sinkhost sink … --data` only needs --admin instead.
	_ = os.WriteFile(addressFile(config.Data), []byte(listeners[1].Addr().String()), 0o600)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	grpcServer := server.New(h)
	adminServer := &http.Server{
		Handler:           admin.Handler(h, func() bool { return ctx.Err() == nil }, onLoopback(listeners[1])),
		ReadHeaderTimeout: 10 * time.Second,
	}
	var serving sync.WaitGroup
	var grpcErr, adminErr error
	serving.Go(func() {
		defer stop()
		grpcErr = grpcServer.Serve(listeners[0])
	})
	serving.Go(func() {
		defer stop()
		if err := adminServer.Serve(listeners[1]); !errors.Is(err, http.ErrServerClosed) {
			adminErr = err
		}
	})
	var names []string
	for _, plugin := range h.Registry.Plugins() {
		names = append(names, plugin.Manifest.Name)
	}
	config.Log.Info("serving", "listen", listeners[0].Addr().String(), "admin", listeners[1].Addr().String(), "engine", config.Engine, "connectors", names)

	<-ctx.Done()
	config.Log.Info("shutting down")
	grpcServer.Shutdown()
	closing, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if err := adminServer.Shutdown(closing); err != nil {
		return fmt.Errorf("an admin request is still running: %w", err) // and may be using the host
	}
	serving.Wait()
	_ = os.Remove(addressFile(config.Data))
	return errors.Join(grpcErr, adminErr, closeHost())
}

func onLoopback(listener net.Listener) bool { return listener.Addr().(*net.TCPAddr).IP.IsLoopback() }
