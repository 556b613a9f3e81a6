package sink

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Setback is a failure, whether or not the sink got past it.
type Setback struct {
	Error string    `json:"error"`
	At    time.Time `json:"at"`
}

// longestSetback bounds the text that is kept, much of which may be a connector's.
const longestSetback = 2000

func setbackOf(err error) *Setback {
	text := err.Error()
	return &Setback{Error: text[:min(len(text), longestSetback)], At: time.Now().UTC()}
}

// Condition is what tells a sink that is held up from one that has nothing to do. A time is zero if
// that has not happened.
type Condition struct {
	Setback *Setback
	// Healing says that a stream is trying to get past Setback.
	Healing bool
	// Failure is the last that ended a stream.
	Failure *Setback
	// Opened, Received and Committed are when a stream last opened, rows last came, and rows last became visible.
	Opened, Received, Committed time.Time
	// Calling is when the oldest call began that Stats.Call has noted and that goes on.
	Calling time.Time
}

// condition is the part of Stats that makes a Condition.
type condition struct {
	received atomic.Int64
	mu       sync.Mutex
	rest     Condition
	healers  int
	calls    []time.Time // the oldest first
}

func (c *condition) change(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// Condition returns how the sink stands on this host.
func (s *Stats) Condition() (now Condition) {
	s.condition.change(func() {
		now = s.condition.rest
		now.Healing = s.condition.healers > 0
		if calls := s.condition.calls; len(calls) > 0 {
			now.Calling = calls[0]
		}
	})
	if nanos := s.condition.received.Load(); nanos != 0 {
		now.Received = time.Unix(0, nanos).UTC()
	}
	return now
}

// Call notes a call that may wait for the target: an open, a write, a checkpoint or a commit.
func (s *Stats) Call() (done func()) {
	c := &s.condition
	var began time.Time
	c.change(func() {
		began = time.Now()
		c.calls = append(c.calls, began)
	})
	return func() {
		c.change(func() {
			i := slices.IndexFunc(c.calls, began.Equal)
			c.calls = slices.Delete(c.calls, i, i+1)
		})
	}
}

// Committed records what began then and has just made rows visible.
func (s *Stats) Committed(began time.Time) {
	s.Commits.Since(began)
	s.condition.change(func() { s.condition.rest.Committed = time.Now().UTC() })
}

// Failed records the error that has ended a stream.
func (s *Stats) Failed(err error) {
	s.condition.change(func() {
		s.condition.rest.Failure = setbackOf(err)
		s.condition.rest.Setback = s.condition.rest.Failure
	})
}

// heals records an error that a stream is about to try again after. The result ends that attempt.
func (s *Stats) heals(err error) (done func()) {
	c := &s.condition
	c.change(func() { c.healers, c.rest.Setback = c.healers+1, setbackOf(err) })
	return func() { c.change(func() { c.healers-- }) }
}

// Refuse records why a stream of the tenant ended before it had a sink.
func (h *Host) Refuse(tenant string, err error) { h.activity.refusals.Store(tenant, setbackOf(err)) }

// Refusal returns the last that Refuse recorded, or nil.
func (h *Host) Refusal(tenant string) *Setback {
	found, _ := h.activity.refusals.Load(tenant)
	refusal, _ := found.(*Setback)
	return refusal
}
