package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
)

// The broker takes a request, and its answer is lost. Only without idempotence does that double a batch.
func TestLostAnswers(t *testing.T) {
	changes, lines := numbered(10)
	for _, c := range []struct {
		mode       abi.CommitMode
		idempotent string
		lose       []kmsg.Key
		want       []string
	}{
		{abi.Local, "true", []kmsg.Key{kmsg.InitProducerID, kmsg.Produce}, lines},
		{abi.Local, "false", []kmsg.Key{kmsg.Produce}, slices.Concat(lines, lines)},
		{abi.Coordinated, "false", []kmsg.Key{kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.Produce, kmsg.DescribeTransactions, kmsg.EndTxn}, lines},
	} {
		p := newProxy(t, kafkaserver.Shared(t).Address, c.lose)
		f := newFixture(t, 1, unkeyed, "properties.bootstrap.server="+p.address, "properties.enable.idempotence="+c.idempotent)
		must(t, f.commit(1, f.stageIn(c.mode, changes)...))
		f.want(c.want...)
		if p.mu.Lock(); len(p.lose) > 0 {
			t.Errorf("the answers to %v were never lost", p.lose)
		}
		p.mu.Unlock()
	}
}

// proxy passes for the broker, and cuts the connection in place of one answer to each of the requests in lose.
type proxy struct {
	address, broker string
	mu              sync.Mutex
	lose            []kmsg.Key
}

func newProxy(t *testing.T, broker string, lose []kmsg.Key) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &proxy{address: listener.Addr().String(), broker: broker, lose: lose}
	var serving sync.WaitGroup
	serving.Go(func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			serving.Go(func() { p.serve(t.Context(), client) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		serving.Wait()
	})
	return p
}

func (p *proxy) serve(ctx context.Context, client net.Conn) {
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	broker, err := net.Dial("tcp", p.broker)
	if err != nil {
		return
	}
	defer broker.Close()
	onWire := func(address string) []byte {
		return binary.BigEndian.AppendUint32([]byte("127.0.0.1"), uint32(netip.MustParseAddrPort(address).Port()))
	}
	for request := readFrame(client); request != nil; request = readFrame(client) {
		_, _ = broker.Write(request)
		answer := readFrame(broker)
		if answer == nil || p.loses(kmsg.Key(binary.BigEndian.Uint16(request[4:]))) {
			return
		}
		_, _ = client.Write(bytes.ReplaceAll(answer, onWire(p.broker), onWire(p.address)))
	}
}

func (p *proxy) loses(key kmsg.Key) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.lose) == 0 || p.lose[0] != key {
		return false
	}
	p.lose = p.lose[1:]
	return true
}

func readFrame(conn net.Conn) []byte {
	frame := make([]byte, 4)
	if _, err := io.ReadFull(conn, frame); err != nil {
		return nil
	}
	frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
	if _, err := io.ReadFull(conn, frame[4:]); err != nil {
		return nil
	}
	return frame
}
