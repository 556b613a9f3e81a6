package wasi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/internal/transport"
)

// run is the life of a connection: connect, perhaps TLS, then moving bytes until the guest closes it.
func (c *socket) run(grants *grant.Grants, meter Meter, request abi.Connect) {
	defer c.cancel()
	tcp, err := grants.Dial(c.ctx, c.address, request.KeepAlive)
	if abi.KindOf(err) == abi.Denied {
		meter.Denied(err)
	}
	if err != nil {
		c.fail(err)
		return
	}
	defer tcp.Close()
	defer context.AfterFunc(c.ctx, func() {
		c.fail(abi.Errorf(abi.Retryable, "the host closed the connection to %s", c.address))
		_ = tcp.Close()
	})()
	peer := abi.Connection{Remote: tcp.RemoteAddr().String()}
	options := request.TLS
	if options == nil {
		if options = c.pump(tcp, peer); options == nil {
			return
		}
	}
	secure, err := transport.Handshake(c.ctx, tcp, c.address, *options)
	if err != nil {
		c.fail(err)
		return
	}
	defer secure.Close()
	peer.Protocol = secure.ConnectionState().NegotiatedProtocol
	c.pump(secure, peer)
}

func (c *socket) fail(err error) {
	c.update(func() {
		c.writeErr = err
		if c.readErr == nil || c.peer == nil {
			c.readErr = err
		}
	})
}

// pump moves bytes both ways until the socket is closed, or until TLS is to start, whose options it
// then returns.
func (c *socket) pump(conn net.Conn, peer abi.Connection) (upgrade *abi.TLS) {
	c.update(func() { c.peer, c.stopReading = &peer, false })
	var reader sync.WaitGroup
	reader.Go(func() { c.receive(conn) })
	c.send(conn)
	c.update(func() { c.stopReading = true })
	_ = conn.SetReadDeadline(time.Unix(1, 0))
	reader.Wait()
	_ = conn.SetReadDeadline(time.Time{})

	c.mu.Lock()
	upgrade, c.upgrade = c.upgrade, nil
	unread, ended := c.in.Len() > 0, c.readErr != nil || c.writeErr != nil
	c.mu.Unlock()
	switch {
	case upgrade == nil:
	case unread: // it would pass for data that came through TLS
		c.fail(abi.Errorf(abi.Fatal, "TLS with %s: it sent unencrypted data before the handshake", c.address))
	case ended:
		c.fail(abi.Errorf(abi.Retryable, "TLS with %s: the connection ended before the handshake", c.address))
	default:
		return upgrade
	}
	return nil
}

// send returns when everything is sent and the guest has closed or upgraded the socket. After a
// failed write it still waits for that, so that the guest can read what the peer said last.
func (c *socket) send(conn net.Conn) {
	var sending []byte
	halfClosed := false
	for {
		c.mu.Lock()
		for len(c.out) == 0 && !c.closed && c.upgrade == nil && c.shutDown == halfClosed && c.ctx.Err() == nil {
			c.wake.Wait()
		}
		sending, c.out = c.out, sending[:0]
		shutDown := c.shutDown
		c.mu.Unlock()
		switch {
		case len(sending) > 0:
			if len(sending) >= socketBuffer {
				c.network.notify()
			}
			if _, err := conn.Write(sending); err != nil {
				c.update(func() { c.writeErr = c.broken(err) })
			}
		case shutDown != halfClosed:
			halfClosed = true
			_ = conn.(interface{ CloseWrite() error }).CloseWrite()
		default:
			return
		}
	}
}

func (c *socket) receive(conn net.Conn) {
	buffer := make([]byte, 4<<10)
	for {
		n, err := conn.Read(buffer)
		c.mu.Lock()
		c.in.Write(buffer[:n])
		if err != nil && !c.stopReading && c.readErr == nil {
			if c.readErr = io.EOF; !errors.Is(err, io.EOF) {
				c.readErr = c.broken(err)
			}
		}
		c.network.notify()
		for err == nil && c.in.Len() >= socketBuffer && !c.stopReading {
			c.wake.Wait()
		}
		stop := err != nil || c.stopReading
		c.mu.Unlock()
		if stop {
			return
		}
		if n == len(buffer) && n < socketBuffer { // only a busy connection gets a large buffer
			buffer = make([]byte, 4*n)
		}
	}
}

func (c *socket) broken(err error) error {
	return cmp.Or(transport.Refusal(c.address, err), abi.Errorf(abi.Retryable, "the connection to %s broke: %w", c.address, err))
}
