//go:build cgo

package wasmtime

import (
	"sync"
	"sync/atomic"
	"time"
)

const epochLength = 5 * time.Millisecond

// The states of a clock.
const (
	parked  int32 = iota // the timer is not set
	quiet                // no guest code was entered in this epoch
	entered              // some was
)

// clock advances an engine's epoch while guest code runs, and parks soon after the last has left.
// Entering and leaving cost an atomic addition each, unless the clock was parked.
type clock struct {
	epoch   atomic.Uint64
	running atomic.Int64
	state   atomic.Int32
	timer   *time.Timer

	mu sync.Mutex
	// advance is nil once the clock is stopped.
	advance func()
}

func newClock(advance func()) *clock {
	c := &clock{advance: advance}
	c.timer = time.AfterFunc(time.Hour, c.fire)
	c.timer.Stop()
	return c
}

func (c *clock) enter() {
	c.running.Add(1)
	if c.state.Load() != entered && c.state.Swap(entered) == parked {
		c.timer.Reset(epochLength)
	}
}

func (c *clock) leave() { c.running.Add(-1) }

func (c *clock) fire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.advance == nil {
		return
	}
	c.epoch.Add(1)
	c.advance()
	// Whoever enters after running was read as 0 finds the state quiet or parked. In the first case
	// it makes the last swap fail, and in the second it sets the timer itself.
	if c.state.CompareAndSwap(entered, quiet) || c.running.Load() > 0 || !c.state.CompareAndSwap(quiet, parked) {
		c.timer.Reset(epochLength)
	}
}

// stop returns when advance is no longer called.
func (c *clock) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance = nil
	c.timer.Stop()
}
