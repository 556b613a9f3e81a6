package session

import (
	"net"
	"runtime"
	"sync"
	"time"
)

// conn spares the calls of the host that the driver would make for each request, which cost more than
// the request itself. It gathers writes, and has no deadlines: each request has a timer of its own,
// and a session whose request got no answer is closed.
type conn struct {
	net.Conn
	network *network

	mu sync.Mutex
	// unsent holds at most the requests that are under way.
	unsent, spare []byte
	sending       bool
}

func (c *conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unsent = append(c.unsent, p...); !c.sending {
		c.sending = true
		go c.send()
	}
	return len(p), nil
}

// send ends once nothing is left. A write fails only on a broken connection, where the driver's read
// fails too, and with it every request.
func (c *conn) send() {
	for {
		runtime.Gosched() // to those that have a request ready
		c.mu.Lock()
		data := c.unsent
		c.unsent, c.spare, c.sending = c.spare[:0], data, len(data) > 0
		c.mu.Unlock()
		if len(data) == 0 {
			return
		}
		_, _ = c.Conn.Write(data)
	}
}

func (*conn) SetDeadline(time.Time) error      { return nil }
func (*conn) SetReadDeadline(time.Time) error  { return nil }
func (*conn) SetWriteDeadline(time.Time) error { return nil }

func (c *conn) Close() error {
	c.network.mu.Lock()
	delete(c.network.open, c)
	c.network.mu.Unlock()
	return c.Conn.Close()
}
