package main

import (
	"bytes"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
)

// fault is what a proxy does to the next request that has some text.
type fault struct {
	text string
	// forward is whether the server gets the request, and keepOpen whether it is left unaware that
	// the client is gone. With hang, the client is not told either.
	forward, keepOpen, hang bool
	// then, if set, runs before the client finds its connection closed.
	then  func()
	fired chan struct{}
}

// proxy passes a fixture's connections on to its server, in plain text.
type proxy struct {
	armed atomic.Pointer[fault]
	mu    sync.Mutex
	conns []net.Conn
}

func (f *fixture) throughProxy() *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	f.must(err)
	f.set("port", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), "ssl_mode", "disable")
	p := &proxy{}
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", f.Server.Address())
			if err != nil {
				_ = client.Close()
				continue
			}
			p.mu.Lock()
			p.conns = append(p.conns, client, server)
			p.mu.Unlock()
			running.Go(func() { p.serve(client, server, &running) })
		}
	})
	f.t.Cleanup(func() {
		_ = listener.Close()
		p.mu.Lock()
		for _, c := range p.conns {
			_ = c.Close()
		}
		p.mu.Unlock()
		running.Wait()
		if unused := p.armed.Load(); unused != nil {
			f.t.Errorf("the fault at %q never fired", unused.text)
		}
	})
	return p
}

func (p *proxy) arm(f fault) <-chan struct{} {
	f.fired = make(chan struct{})
	p.armed.Store(&f)
	return f.fired
}

func (p *proxy) serve(client, server net.Conn, running *sync.WaitGroup) {
	var muted atomic.Bool
	replied := make(chan struct{})
	running.Go(func() {
		defer close(replied)
		for reply := make([]byte, 1<<16); ; {
			n, err := server.Read(reply)
			if muted.Load() {
				return
			}
			if _, _ = client.Write(reply[:n]); err != nil {
				_ = client.Close()
				return
			}
		}
	})
	for request := make([]byte, 1<<16); ; {
		n, err := client.Read(request)
		if f := p.armed.Load(); f != nil && bytes.Contains(request[:n], []byte(f.text)) && p.armed.CompareAndSwap(f, nil) {
			muted.Store(!f.hang)
			if f.forward {
				_, _ = server.Write(request[:n])
				<-replied
			}
			f.strike(client, server)
			return
		}
		if _, _ = server.Write(request[:n]); err != nil {
			_ = server.Close()
			return
		}
	}
}

func (f *fault) strike(client, server io.Closer) {
	if close(f.fired); f.then != nil {
		f.then()
	}
	if !f.hang {
		_ = client.Close()
	}
	if !f.hang && !f.keepOpen {
		_ = server.Close()
	}
}
