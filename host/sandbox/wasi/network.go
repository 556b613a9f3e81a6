package wasi

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

// closeGrace is how long a closing instance waits for its sockets to send their last bytes.
const closeGrace = time.Second

// network owns the goroutines of an instance's sockets.
type network struct {
	ctx    context.Context
	cancel context.CancelFunc
	// changed wakes poll_oneoff, which then looks at every socket again.
	changed chan struct{}
	running sync.WaitGroup
	// live also counts sockets that the guest has closed and that are still sending.
	live atomic.Int32
}

func (n *network) notify() {
	select {
	case n.changed <- struct{}{}:
	default:
	}
}

func (n *network) close() {
	timer := time.AfterFunc(closeGrace, n.cancel)
	n.running.Wait()
	timer.Stop()
	n.cancel()
}

// Disconnect breaks every connection, now and later, so that a guest that waits on one returns
// from its call. Any goroutine may call it.
func (s *System) Disconnect() { s.network.cancel() }

// Connect returns a socket whose connect goes on in the background.
func (s *System) Connect(request abi.Connect) (fd int, err error) {
	fd, ok := s.freeDescriptor()
	if !ok || s.network.live.Load() >= maxDescriptors {
		return 0, abi.Errorf(abi.Exhausted, "cannot connect to %s: the connector has %d descriptors open, which is the limit", request.Address, maxDescriptors)
	}
	s.meter.End(s.account.Take(quota.Connections, 1))
	if err := s.account.Take(quota.Memory, socketMemory); err != nil {
		s.account.Give(quota.Connections, 1)
		s.meter.End(err)
	}
	c := newSocket(&s.network, request)
	s.descriptors[fd] = c
	s.network.live.Add(1)
	s.network.running.Go(func() {
		defer s.network.live.Add(-1)
		defer s.account.Give(quota.Connections, 1)
		defer s.account.Give(quota.Memory, socketMemory)
		c.run(s.grants, s.meter, request)
	})
	return fd, nil
}

func (s *System) socket(fd int) (*socket, error) {
	c, errno := lookup[*socket](s, uint64(fd), enotsock)
	if errno != success {
		return nil, abi.Errorf(abi.Fatal, "descriptor %d is not an open socket", fd)
	}
	return c, nil
}

// StartTLS begins a handshake, which goes on in the background once everything written has been sent.
func (s *System) StartTLS(fd int, options abi.TLS) error {
	c, err := s.socket(fd)
	if err != nil {
		return err
	}
	return c.startTLS(options)
}

// Status returns nil while a socket connects or shakes hands, and otherwise its peer or its failure.
func (s *System) Status(fd int) (*abi.Connection, error) {
	c, err := s.socket(fd)
	if err != nil {
		return nil, err
	}
	return c.status()
}

func (s *System) sockRecv(m engine.Memory, a []uint64) Errno {
	if _, errno := lookup[*socket](s, a[0], enotsock); errno != success {
		return errno
	}
	if a[3] != 0 {
		return enotsup
	}
	clear(m.Bytes(a[5], 2))
	return s.fdRead(m, []uint64{a[0], a[1], a[2], a[4]})
}

func (s *System) sockSend(m engine.Memory, a []uint64) Errno {
	if _, errno := lookup[*socket](s, a[0], enotsock); errno != success {
		return errno
	}
	return s.fdWrite(m, []uint64{a[0], a[1], a[2], a[4]})
}

func (s *System) sockShutdown(_ engine.Memory, a []uint64) Errno {
	const writeSide = 2
	c, errno := lookup[*socket](s, a[0], enotsock)
	if errno == success && a[1]&writeSide != 0 {
		c.closeWrite()
	}
	return errno
}
