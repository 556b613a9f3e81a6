//go:build cgo

package wasmtime

import (
	"testing"
	"time"
)

func TestClockRunsOnlyWithGuests(t *testing.T) {
	c := newClock(func() {})
	defer c.stop()
	for range 3 {
		c.enter()
		for until := c.epoch.Load() + 4; c.epoch.Load() < until; {
			time.Sleep(time.Millisecond)
		}
		for c.leave(); c.state.Load() != parked; {
			time.Sleep(time.Millisecond)
		}
		if c.timer.Stop() {
			t.Fatal("a parked clock has its timer set")
		}
	}
}
