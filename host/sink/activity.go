package sink

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkhost/sinkhost/abi"
)

// activity is what the host's streams are doing, for the admin API.
type activity struct {
	mu      sync.Mutex
	streams []*Stream

	rows, checkpoints, commits, retries atomic.Int64
}

// Stream is an open writer or coordinator.
type Stream struct {
	Sink   *Sink
	Role   abi.Role
	Opened time.Time
	rows   atomic.Int64
	epoch  atomic.Uint64
}

// Track lists an open stream until it is closed.
func (s *Sink) Track(role abi.Role) *Stream {
	stream, a := &Stream{Sink: s, Role: role, Opened: time.Now()}, &s.Host.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	a.streams = append(a.streams, stream)
	return stream
}

// Close takes the stream off the list.
func (s *Stream) Close() {
	a := &s.Sink.Host.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	a.streams = slices.DeleteFunc(a.streams, func(other *Stream) bool { return other == s })
}

// Received counts rows.
func (s *Stream) Received(rows int) {
	s.rows.Add(int64(rows))
	s.Sink.Host.activity.rows.Add(int64(rows))
}

// Answered notes a writer's checkpoint or a coordinator's commit.
func (s *Stream) Answered(epoch uint64) {
	s.epoch.Store(epoch)
	if a := &s.Sink.Host.activity; s.Role == abi.WriterRole {
		a.checkpoints.Add(1)
	} else {
		a.commits.Add(1)
	}
}

// Progress returns the rows received and the last epoch answered.
func (s *Stream) Progress() (rows int64, epoch uint64) { return s.rows.Load(), s.epoch.Load() }

// Streams lists the open streams, oldest first.
func (h *Host) Streams() []*Stream {
	h.activity.mu.Lock()
	defer h.activity.mu.Unlock()
	return slices.Clone(h.activity.streams)
}

// Totals counts since the host started.
type Totals struct {
	Rows, Checkpoints, Commits, Retries int64
}

// Totals returns the counts so far.
func (h *Host) Totals() Totals {
	a := &h.activity
	return Totals{a.rows.Load(), a.checkpoints.Load(), a.commits.Load(), a.retries.Load()}
}
