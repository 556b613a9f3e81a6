package sandbox

import (
	"context"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
)

// watchdog ends an instance whose call computes or waits too long. Both clocks start again
// whenever bytes move or a file changes, so a long call that makes progress is never cut off.
type watchdog struct {
	limits  Limits
	account *quota.Account
	// ctx ends, with the cause, when the instance is to be stopped.
	ctx  context.Context
	kill context.CancelCauseFunc

	mu           sync.Mutex
	timer        *time.Timer
	calling      bool
	progressed   time.Time
	waited       time.Duration // since progressed, not counting a wait in progress
	waitingSince time.Time
}

func newWatchdog(limits Limits, account *quota.Account) *watchdog {
	w := &watchdog{limits: limits, account: account}
	w.ctx, w.kill = context.WithCancelCause(context.Background())
	w.timer = time.AfterFunc(time.Hour, w.check)
	w.timer.Stop()
	return w
}

func (w *watchdog) begin() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calling, w.progressed, w.waited, w.waitingSince = true, time.Now(), 0, time.Time{}
	w.timer.Reset(min(w.limits.Compute, w.limits.Stall))
}

func (w *watchdog) end() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.calling = false
	w.timer.Stop()
}

// Progress implements wasi.Meter.
func (w *watchdog) Progress() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.progressed, w.waited = time.Now(), 0
}

// Wait implements wasi.Meter. If the instance was stopped meanwhile, it unwinds the import.
func (w *watchdog) Wait(block func(interrupted <-chan struct{})) {
	if w.wait(block); w.ctx.Err() != nil {
		panic(stopped{})
	}
}

func (w *watchdog) wait(block func(interrupted <-chan struct{})) {
	w.mu.Lock()
	w.waitingSince = time.Now()
	w.mu.Unlock()
	block(w.ctx.Done())
	w.mu.Lock()
	w.waited += time.Since(w.waitingSince)
	w.waitingSince = time.Time{}
	w.mu.Unlock()
}

// stopped is the panic value that unwinds an import of a stopped instance.
type stopped struct{}

func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.calling {
		return
	}
	stalled := time.Since(w.progressed)
	computed := stalled - w.waited
	if !w.waitingSince.IsZero() {
		computed -= time.Since(w.waitingSince)
	}
	switch {
	case computed >= w.limits.Compute:
		w.kill(w.account.Note(quota.CallTime, abi.Errorf(abi.Exhausted,
			"the connector computed for %s without any I/O, which is the limit (quota %s, --call-timeout)", w.limits.Compute, quota.CallTime)))
	case stalled >= w.limits.Stall:
		w.kill(abi.Errorf(abi.OutcomeUnknown, "%w for %s, which is the limit (commit.timeout)", ErrStalled, w.limits.Stall))
	default:
		w.timer.Reset(max(min(w.limits.Compute-computed, w.limits.Stall-stalled), 10*time.Millisecond))
	}
}
