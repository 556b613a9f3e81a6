package sdk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/sinkhost/sinkhost/abi"
)

type conn struct {
	*net.TCPConn
	fd      int32
	address string
	remote  net.Addr
}

func dial(ctx context.Context, request abi.Connect) (net.Conn, error) {
	fd, err := callWith(request, hostNetConnect)
	if err != nil {
		return nil, err
	}
	// FileConn takes its own reference to the descriptor, so the file must be closed either way.
	file := os.NewFile(uintptr(fd), request.Address)
	wrapped, err := net.FileConn(file)
	_ = file.Close()
	if err != nil {
		return nil, err
	}
	c := &conn{TCPConn: wrapped.(*net.TCPConn), fd: fd, address: request.Address}
	if err := c.await(ctx); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

func (c *conn) startTLS(ctx context.Context, options abi.TLS) error {
	if _, err := callWith(options, func(ptr *byte, size uint32) int32 { return hostStartTLS(c.fd, ptr, size) }); err != nil {
		return err
	}
	return c.await(ctx)
}

// await parks the goroutine in Go's poller until the connect or the handshake has ended.
func (c *conn) await(ctx context.Context) error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { _ = c.SetWriteDeadline(time.Unix(1, 0)) })
	var result []byte
	waitErr := raw.Write(func(uintptr) bool {
		result, err = callForResult(func() int32 { return hostNetStatus(c.fd) })
		return err != nil || len(result) > 0
	})
	switch {
	case !stop():
		return abi.Errorf(abi.Retryable, "cannot connect to %s: %w", c.address, ctx.Err())
	case waitErr != nil:
		return abi.Errorf(abi.Retryable, "cannot connect to %s: %w", c.address, waitErr)
	case err != nil:
		return err
	}
	var connection abi.Connection
	if err := json.Unmarshal(result, &connection); err != nil {
		return err
	}
	remote, err := netip.ParseAddrPort(connection.Remote)
	c.remote = net.TCPAddrFromAddrPort(remote)
	return err
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	return n, c.explain(err)
}

func (c *conn) Write(p []byte) (int, error) {
	n, err := c.TCPConn.Write(p)
	return n, c.explain(err)
}

// explain adds what the host knows, such as a TLS alert, to an errno. It adds no abi.ErrorKind but
// that of a refused certificate: only the connector knows whether the lost bytes could have taken effect.
func (c *conn) explain(err error) error {
	if !errors.Is(err, syscall.ECONNRESET) && !errors.Is(err, syscall.EPIPE) {
		return err
	}
	if _, cause := call(func() int32 { return hostNetStatus(c.fd) }); abi.KindOf(cause) == abi.InvalidConfig {
		return fmt.Errorf("%w: %w", cause, err)
	} else if cause != nil {
		return fmt.Errorf("%s: %w", cause.Error(), err)
	}
	return err
}

// PeerClosed reports whether the peer has ended the connection. A goroutine that waits to read learns
// that only once it runs, which is never between calls.
func (c *conn) PeerClosed() bool {
	result, err := callForResult(func() int32 { return hostNetStatus(c.fd) })
	var connection abi.Connection
	return err != nil || json.Unmarshal(result, &connection) == nil && connection.Closed
}

func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) LocalAddr() net.Addr { return &net.TCPAddr{} }
