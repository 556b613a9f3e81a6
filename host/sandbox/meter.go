package sandbox

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/sinkhost/sinkhost/host/grant/quota"
)

// sampleEvery is the longest that imports run without their CPU being charged.
const sampleEvery = 2 * time.Millisecond

// Counters sums up what instances have done. It is safe for concurrent use.
type Counters struct {
	// CPU is in nanoseconds, and Memory the bytes held now.
	CPU, Memory    atomic.Int64
	Traps, Denials atomic.Int64
}

// meter charges one instance's use to its tenant. It slows the instance down for a rate, and ends it
// for an amount: a guest sees only an errno, and could not name the quota in its error.
type meter struct {
	*watchdog
	config *Config
	memory quota.Hold

	// cpu is the thread's clock when it was last read, at sampled.
	cpu     time.Duration
	sampled time.Time
	moved   int64
	// resume is when the instance may go on after its last call.
	resume time.Time
}

func (m *meter) begin() {
	m.watchdog.begin()
	m.pause(time.Until(m.resume))
	runtime.LockOSThread()
	m.cpu, m.sampled = quota.ThreadTime(), time.Now()
}

func (m *meter) end() {
	m.resume = time.Now().Add(m.charge())
	runtime.UnlockOSThread()
	m.watchdog.end()
}

func (m *meter) charge() (debt time.Duration) {
	now := quota.ThreadTime()
	spent, moved := int64(now-m.cpu), m.moved
	m.cpu, m.sampled, m.moved = now, time.Now(), 0
	m.config.Counters.CPU.Add(spent)
	if debt = m.config.Account.Spend(quota.CPU, spent); moved > 0 {
		debt = max(debt, m.config.Account.Spend(quota.Bytes, moved))
	}
	return debt
}

func (m *meter) pause(debt time.Duration) {
	if debt > 0 {
		m.wait(func(<-chan struct{}) { _ = quota.Wait(m.ctx, debt) })
	}
}

// tick pays for the call so far, and returns why it must end, if it must.
func (m *meter) tick() error {
	if m.moved >= 64<<10 || time.Since(m.sampled) >= sampleEvery {
		m.pause(m.charge())
	}
	return context.Cause(m.ctx)
}

// pace is tick inside an import.
func (m *meter) pace() {
	if m.tick() != nil {
		panic(stopped{})
	}
}

// Moved implements wasi.Meter.
func (m *meter) Moved(n int) {
	m.moved += int64(n)
	m.Progress()
}

// Store implements wasi.Meter.
func (m *meter) Store(n int64) {
	var err error
	m.Wait(func(<-chan struct{}) { err = m.config.Account.Store(m.ctx, n) })
	m.End(err)
}

// Denied implements wasi.Meter.
func (m *meter) Denied(denial error) {
	m.config.Counters.Denials.Add(1)
	if m.config.Denied != nil {
		m.config.Denied(m.config.Secrets.Error(denial))
	}
}

// End implements wasi.Meter.
func (m *meter) End(refusal error) {
	if refusal != nil {
		m.kill(refusal)
		panic(stopped{})
	}
}

// hold changes the instance's memory by n bytes. A refusal stops the instance.
func (m *meter) hold(n int64) error {
	err := m.memory.Set(m.ctx, m.memory.Size()+n)
	if err != nil {
		m.kill(err)
	} else {
		m.config.Counters.Memory.Add(n)
	}
	return err
}
