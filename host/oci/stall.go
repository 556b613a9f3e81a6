package oci

import (
	"context"
	"net"
	"time"
)

// stallAfter is how long a connection may carry nothing either way.
var stallAfter = time.Minute

type dialer = func(ctx context.Context, network, address string) (net.Conn, error)

// watched bounds silence and not the whole transfer, which on a slow line may rightly take long.
func watched(dial dialer, patience time.Duration) dialer {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return watchedConn{conn, patience}, nil
	}
}

type watchedConn struct {
	net.Conn
	patience time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	c.renew()
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	c.renew()
	return c.Conn.Write(p)
}

// renew moves both deadlines, since a read waits for the answer all through an upload. It fails only on
// a closed connection, as the call that follows will.
func (c watchedConn) renew() { _ = c.SetDeadline(time.Now().Add(c.patience)) }
