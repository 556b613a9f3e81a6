// Package proxy stands between two of a test's own loopback peers and loses a reply or cuts connections on demand.
package proxy

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy forwards connections to one address.
type Proxy struct {
	// Address is HOST:PORT.
	Address string

	mu       sync.Mutex
	target   string
	triggers [][]byte
	lost     atomic.Int64
	// clients has the open connections as its keys.
	clients sync.Map
}

// New returns a proxy that lasts as long as the test.
func New(t testing.TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{Address: listener.Addr().String(), target: target}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { p.serve(t, client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return p
}

// LoseReply cuts, once, the first connection whose server sends the given texts in this order. The
// client never gets the bytes that hold the last of them.
func (p *Proxy) LoseReply(texts ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, text := range texts {
		p.triggers = append(p.triggers, []byte(text))
	}
}

// Cut breaks all open connections, and returns how many there were.
func (p *Proxy) Cut() (n int) {
	for client := range p.clients.Range {
		_ = client.(net.Conn).Close()
		n++
	}
	return n
}

// Lost returns how many replies were lost.
func (p *Proxy) Lost() int { return int(p.lost.Load()) }

// cuts advances a connection's count of texts seen, and reports whether it has seen the last.
func (p *Proxy) cuts(seen *int, data []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for found := true; found && *seen < len(p.triggers); {
		if _, data, found = bytes.Cut(data, p.triggers[*seen]); found {
			*seen++
		}
	}
	if len(p.triggers) == 0 || *seen < len(p.triggers) {
		return false
	}
	p.triggers = nil
	p.lost.Add(1)
	return true
}

func (p *Proxy) serve(t testing.TB, client net.Conn) {
	defer client.Close()
	p.clients.Store(client, nil)
	defer p.clients.Delete(client)
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	hangUp := func() {
		_ = client.Close()
		_ = server.Close()
	}
	defer context.AfterFunc(t.Context(), hangUp)()
	var upstream sync.WaitGroup
	defer upstream.Wait()
	defer hangUp()
	upstream.Go(func() {
		defer hangUp()
		_, _ = io.Copy(server, client)
	})
	for buffer, seen := make([]byte, 64<<10), 0; ; {
		n, err := server.Read(buffer)
		if p.cuts(&seen, buffer[:n]) {
			return
		}
		if _, writeErr := client.Write(buffer[:n]); err != nil || writeErr != nil {
			return
		}
	}
}
