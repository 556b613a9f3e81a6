package main

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"

	"github.com/sinkhost/sinkhost/test/rig"
)

// proxy stands before the server and can hold back requests, whose connections to the server it keeps.
type proxy struct {
	mu      sync.Mutex
	clients []net.Conn
	// The next times requests that hold marker are held back, and their clients cut off unless silent.
	marker []byte
	times  int
	silent bool
	held   []heldRequest
}

type heldRequest struct {
	frame    []byte
	server   net.Conn
	answered chan struct{}
}

func (f *fixture) proxy() *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(f.t, err)
	p := &proxy{}
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			serving.Go(func() { p.serve(client, f.server.Address) })
		}
	})
	f.t.Cleanup(func() {
		_ = listener.Close()
		p.cut()
		p.release()
		serving.Wait()
	})
	f.set("cassandra.url="+listener.Addr().String(), "cassandra.discover_peers=false")
	return p
}

func readFrame(r io.Reader) ([]byte, error) {
	frame := make([]byte, 9)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil, err
	}
	frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame[5:]))...)
	_, err := io.ReadFull(r, frame[9:])
	return frame, err
}

func (p *proxy) serve(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer server.Close()
	p.mu.Lock()
	p.clients = append(p.clients, client)
	p.mu.Unlock()
	// A held request gets a stream id that the driver does not reach.
	const heldStream = 0x7fff
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		for frame, err := readFrame(server); err == nil && binary.BigEndian.Uint16(frame[2:]) != heldStream; frame, err = readFrame(server) {
			_, _ = client.Write(frame)
		}
	}()
	for frame, err := readFrame(client); err == nil; frame, err = readFrame(client) {
		p.mu.Lock()
		hold := p.times > 0 && bytes.Contains(frame, p.marker)
		if hold {
			binary.BigEndian.PutUint16(frame[2:], heldStream)
			p.times, p.held = p.times-1, append(p.held, heldRequest{frame, server, answered})
		}
		if hold && !p.silent {
			_ = client.Close()
		}
		p.mu.Unlock()
		if hold {
			<-answered
			return
		}
		_, _ = server.Write(frame)
	}
}

func (p *proxy) hold(marker string, times int, silent bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.marker, p.times, p.silent = []byte(marker), times, silent
}

// release lets the server apply the held requests, and returns how many there were.
func (p *proxy) release() int {
	p.mu.Lock()
	held := p.held
	p.held = nil
	p.mu.Unlock()
	for _, request := range held {
		_, _ = request.server.Write(request.frame)
		<-request.answered
	}
	return len(held)
}

// cut ends every client's connection.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, client := range p.clients {
		_ = client.Close()
	}
}
