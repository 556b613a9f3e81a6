package wasi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
)

const (
	// socketBuffer is how much a socket holds in each direction.
	socketBuffer = 256 << 10
	// socketMemory is about what a busy socket's buffers take.
	socketMemory = 4 * socketBuffer
	// linger is how long a closed socket goes on sending.
	linger = 10 * time.Second
)

// socket is the guest's side of a connection: two buffers, which never block. Goroutines move the
// bytes on (see pump.go), since a TLS connection cannot be read or written without blocking.
type socket struct {
	network *network
	address string
	ctx     context.Context
	cancel  context.CancelFunc

	mu sync.Mutex
	// wake tells the goroutines that a buffer or a request below has changed.
	wake *sync.Cond
	// peer is nil while connecting or shaking hands.
	peer     *abi.Connection
	in       bytes.Buffer
	out      []byte
	readErr  error // io.EOF after an orderly end
	writeErr error

	// asked says that the guest has written since it last read.
	asked       bool
	upgrade     *abi.TLS
	secure      bool
	shutDown    bool
	closed      bool
	stopReading bool
}

func newSocket(n *network, request abi.Connect) *socket {
	c := &socket{network: n, address: request.Address, secure: request.TLS != nil}
	c.ctx, c.cancel = context.WithCancel(n.ctx)
	c.wake = sync.NewCond(&c.mu)
	return c
}

// update changes the state under the lock and wakes everyone who waits on it.
func (c *socket) update(change func()) {
	c.mu.Lock()
	change()
	c.mu.Unlock()
	c.wake.Broadcast()
	c.network.notify()
}

func (*socket) describe() (byte, byte) { return typeSocket, flagNonblock }

func (c *socket) ready(toWrite bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if toWrite {
		return c.writeErr != nil || c.peer != nil && len(c.out) < socketBuffer
	}
	return c.readErr != nil || c.peer != nil && c.in.Len() > 0
}

func (c *socket) read(s *System, p []byte) (int, Errno) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.peer != nil && c.in.Len() > 0:
		if c.in.Len() >= socketBuffer {
			c.wake.Broadcast()
		}
		n, _ := c.in.Read(p)
		c.asked = false
		s.meter.Moved(n)
		return n, success
	case c.readErr == nil:
		return 0, eagain
	case c.readErr == io.EOF: //nolint:errorlint // a wrapped EOF is a failed handshake
		return 0, success
	}
	return 0, econnreset
}

func (c *socket) write(s *System, p []byte) (int, Errno) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.writeErr != nil || c.shutDown:
		return 0, epipe
	case c.peer == nil || len(c.out) >= socketBuffer:
		return 0, eagain
	}
	n := min(len(p), socketBuffer-len(c.out))
	c.out, c.asked = append(c.out, p[:n]...), true
	c.wake.Broadcast()
	s.meter.Moved(n)
	return n, success
}

func (c *socket) status() (*abi.Connection, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readErr != nil && c.readErr != io.EOF { //nolint:errorlint // as in read
		return nil, c.readErr
	}
	if c.peer == nil || c.writeErr != nil {
		return nil, c.writeErr
	}
	peer := *c.peer
	peer.Closed = c.readErr != nil
	return &peer, nil
}

func (c *socket) startTLS(options abi.TLS) (err error) {
	c.update(func() {
		switch {
		case c.writeErr != nil:
			err = c.writeErr
		case c.secure || c.peer == nil || c.shutDown:
			err = errors.New("TLS can start only once, on an open connection")
		default:
			c.upgrade, c.secure, c.peer = &options, true, nil
		}
	})
	return err
}

func (c *socket) closeWrite() { c.update(func() { c.shutDown = true }) }

func (c *socket) close() error {
	c.update(func() {
		if c.closed = true; c.peer == nil {
			c.cancel()
		} else {
			time.AfterFunc(linger, c.cancel)
		}
	})
	return nil
}
