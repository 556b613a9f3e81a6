package sink

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sandbox"
)

// closedSinks is how many of a tenant's sinks keep their statistics after their last stream has ended.
const closedSinks = 100

// activity is what the host's streams are doing, for the admin API.
type activity struct {
	mu      sync.Mutex
	streams []*Stream
	// stats has, for each tenant, the sink that was last opened at the end.
	stats map[string][]*Stats
	// refusals has a *Setback for each tenant.
	refusals sync.Map
}

// Stats counts what a sink has done on this host.
type Stats struct {
	journal.Identity
	sandbox.Counters
	Rows, Bytes, Retries, Swaps, Fallbacks atomic.Int64
	// Checkpoints are all that writers answered. Commits are what made rows visible: a coordinator's
	// commits and local writers' checkpoints.
	Checkpoints, Commits Latency

	condition condition
	streams   int // guarded by activity.mu
}

// latencyBounds are the upper ends of a Latency's buckets, in seconds.
var latencyBounds = [...]float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10, 30, 60, 300}

// Latency is a histogram.
type Latency struct {
	buckets [len(latencyBounds) + 1]atomic.Uint64
	nanos   atomic.Int64
}

// Since records something that began then and has just ended.
func (l *Latency) Since(began time.Time) {
	took := time.Since(began)
	i, _ := slices.BinarySearch(latencyBounds[:], took.Seconds())
	l.buckets[i].Add(1)
	l.nanos.Add(int64(took))
}

// Read returns the count, the sum in seconds, and the count up to each bound.
func (l *Latency) Read() (count uint64, sum float64, upTo map[float64]uint64) {
	upTo = map[float64]uint64{}
	for i, bound := range latencyBounds {
		count += l.buckets[i].Load()
		upTo[bound] = count
	}
	return count + l.buckets[len(latencyBounds)].Load(), time.Duration(l.nanos.Load()).Seconds(), upTo
}

func (a *activity) statsOf(id journal.Identity) *Stats {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.stats == nil {
		a.stats = map[string][]*Stats{}
	}
	found, closed := &Stats{Identity: id}, 0
	var kept []*Stats
	for _, s := range slices.Backward(a.stats[id.Tenant]) {
		if s.Identity == id {
			found = s
		} else if closed += 1 - min(s.streams, 1); s.streams > 0 || closed < closedSinks {
			kept = append(kept, s)
		}
	}
	slices.Reverse(kept)
	a.stats[id.Tenant] = append(kept, found)
	return found
}

// Stats lists the statistics of a tenant's sinks.
func (h *Host) Stats(tenant string) []*Stats {
	h.activity.mu.Lock()
	defer h.activity.mu.Unlock()
	return slices.Clone(h.activity.stats[tenant])
}

// Stream is an open writer or coordinator.
type Stream struct {
	Role    abi.Role
	Opened  time.Time
	sink    atomic.Pointer[Sink]
	release func()
	rows    atomic.Int64
	epoch   atomic.Uint64
}

// Track lists an open stream until it is closed.
func (s *Sink) Track(role abi.Role) *Stream {
	stream, a := &Stream{Role: role, Opened: time.Now(), release: s.Host.Registry.Hold(s.Plugin)}, &s.Host.activity
	stream.sink.Store(s)
	s.Stats.condition.change(func() { s.Stats.condition.rest.Opened = stream.Opened })
	a.mu.Lock()
	defer a.mu.Unlock()
	a.streams = append(a.streams, stream)
	if s.Stats.streams++; !slices.ContainsFunc(a.stats[s.Tenant.Name], func(other *Stats) bool { return other.Identity == s.Identity }) {
		a.stats[s.Tenant.Name] = append(a.stats[s.Tenant.Name], s.Stats) // many others opened while this one did
	}
	return stream
}

// Sink returns the sink, with the version that the stream runs now.
func (s *Stream) Sink() *Sink { return s.sink.Load() }

// Runs notes the version that the stream runs from now on.
func (s *Stream) Runs(next *Sink) {
	if last := s.sink.Swap(next); last.Plugin.Digest != next.Plugin.Digest {
		defer s.release()
		s.release = next.Host.Registry.Hold(next.Plugin)
		next.Stats.Swaps.Add(1)
		next.Log.Info("stream changed its version", "role", s.Role, "version", next.Plugin.Manifest.Version, "sha256", next.Plugin.Digest)
	}
}

// Close takes the stream off the list.
func (s *Stream) Close() {
	s.release()
	a := &s.Sink().Host.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	s.Sink().Stats.streams--
	a.streams = slices.DeleteFunc(a.streams, func(other *Stream) bool { return other == s })
}

// Received counts rows.
func (s *Stream) Received(rows int) {
	s.rows.Add(int64(rows))
	if stats := s.Sink().Stats; rows > 0 {
		stats.Rows.Add(int64(rows))
		stats.condition.received.Store(time.Now().UnixNano())
	}
}

// Answered notes a writer's checkpoint or a coordinator's commit.
func (s *Stream) Answered(epoch uint64) { s.epoch.Store(epoch) }

// Progress returns the rows received and the last epoch answered.
func (s *Stream) Progress() (rows int64, epoch uint64) { return s.rows.Load(), s.epoch.Load() }

// Streams lists the open streams, oldest first.
func (h *Host) Streams() []*Stream {
	h.activity.mu.Lock()
	defer h.activity.mu.Unlock()
	return slices.Clone(h.activity.streams)
}
