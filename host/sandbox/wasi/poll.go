package wasi

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

const (
	subscriptionSize = 48
	eventSize        = 32
	maxSubscriptions = 2*maxDescriptors + 16

	eventClock = 0
	eventRead  = 1
	eventWrite = 2

	absoluteTime = 1
)

var le = binary.LittleEndian

func (s *System) pollOneoff(m engine.Memory, a []uint64) Errno {
	if a[2] == 0 || a[2] > maxSubscriptions {
		return einval
	}
	subscriptions, events := m.Bytes(a[0], a[2]*subscriptionSize), m.Bytes(a[1], a[2]*eventSize)
	began := s.now(clockMonotonic)
	for {
		count, sleep := s.collect(subscriptions, events, began)
		if count > 0 {
			m.PutUint32(a[3], uint32(count))
			return success
		}
		s.meter.Wait(func(interrupted <-chan struct{}) {
			timer := time.NewTimer(sleep)
			defer timer.Stop()
			select {
			case <-s.network.changed:
			case <-timer.C:
			case <-interrupted:
			}
		})
	}
}

// collect writes an event for each subscription that is ready, and returns their number and the
// time until the first clock will be.
func (s *System) collect(subscriptions, events []byte, began uint64) (count int, sleep time.Duration) {
	sleep = math.MaxInt64
	for ; len(subscriptions) > 0; subscriptions = subscriptions[subscriptionSize:] {
		userdata, kind, subject := le.Uint64(subscriptions), subscriptions[8], uint64(le.Uint32(subscriptions[16:]))
		errno := success
		switch kind {
		case eventClock:
			deadline, now := le.Uint64(subscriptions[24:]), s.now(clockMonotonic)-began
			if le.Uint16(subscriptions[40:])&absoluteTime != 0 {
				now = s.now(subject)
			}
			if now < deadline {
				sleep = min(sleep, time.Duration(min(deadline-now, math.MaxInt64)))
				continue
			}
		case eventRead, eventWrite:
			var d descriptor
			d, errno = lookup[descriptor](s, subject, ebadf)
			if socket, ok := d.(*socket); ok && !socket.ready(kind == eventWrite) {
				continue
			}
		default:
			errno = einval
		}
		event := events[count*eventSize:][:eventSize]
		clear(event)
		le.PutUint64(event, userdata)
		le.PutUint16(event[8:], uint16(errno))
		event[10] = kind
		count++
	}
	return count, sleep
}
