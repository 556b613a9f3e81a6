package pgconnect

import (
	"context"
	"encoding/binary"
	"net"
	"sync"

	"github.com/sinkhost/sinkhost/host/grant/quota"
)

const (
	// freeMessage is the size up to which a message is within what a connection may take unasked.
	freeMessage = 256 << 10
	// copies is how often a message's bytes are in memory on their way to a writer.
	copies = 4
)

// charged has the tenant pay for a large message before room is made for it. The largest is held until
// the connection closes, since buffers keep their size.
type charged struct {
	net.Conn
	// header has the first filled bytes of a message's type and length; left is the rest of the one before.
	header       [5]byte
	filled, left int

	mu     sync.Mutex
	held   quota.Hold
	closed bool
}

func (c *charged) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	for at := c.left; ; at += c.left {
		if at >= n {
			c.left = at - n
			return n, err
		}
		taken := copy(c.header[c.filled:], p[at:n])
		if at, c.filled, c.left = at+taken, c.filled+taken, 0; c.filled < len(c.header) {
			continue
		}
		c.filled, c.left = 0, max(int(binary.BigEndian.Uint32(c.header[1:]))-4, 0)
		if c.left > freeMessage && c.left <= maxMessage { // the library refuses a larger one
			if err := c.hold(copies * int64(c.left)); err != nil {
				return 0, err
			}
		}
	}
}

func (c *charged) hold(size int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	return c.held.Set(context.Background(), max(size, c.held.Size()))
}

func (c *charged) Close() error {
	c.mu.Lock()
	c.closed = true
	c.held.Release()
	c.mu.Unlock()
	return c.Conn.Close()
}
