//go:build !wasip1

package sdk

import (
	"cmp"
	"context"
	"net"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/transport"
)

type conn struct {
	net.Conn
	address string
}

func dial(ctx context.Context, request abi.Connect) (net.Conn, error) {
	tcp, err := transport.Dial(ctx, request.Address, request.KeepAlive)
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: tcp, address: request.Address}
	if request.TLS != nil {
		if err := c.startTLS(ctx, *request.TLS); err != nil {
			_ = tcp.Close()
			return nil, err
		}
	}
	return c, nil
}

func (c *conn) startTLS(ctx context.Context, options abi.TLS) error {
	secure, err := transport.Handshake(ctx, c.Conn, c.address, options)
	if err == nil {
		c.Conn = secure
	}
	return err
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, cmp.Or(transport.Refusal(c.address, err), err)
}

// CloseWrite ends the sending side, as it does in the sandbox.
func (c *conn) CloseWrite() error { return c.Conn.(interface{ CloseWrite() error }).CloseWrite() }
