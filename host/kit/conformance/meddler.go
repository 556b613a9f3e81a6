package conformance

import (
	"fmt"
	"slices"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sandbox/wasi"
)

// meddler counts the steps of the calls that it is told of, and injects one fault. The zero value only watches.
type meddler struct {
	// mu is against sink_idle, which the sandbox calls from a goroutine of its own.
	mu sync.Mutex
	// export is the call in progress.
	export string
	steps  []step
	// fault is injected at the step, among those that it applies to, that left counts down to.
	fault sandbox.Fault
	left  int
	// fired says where that was.
	fired string
	// future adds a field to every message, as a later host may.
	future bool
}

// step is an import with an effect, or with NoEffect the return of an export.
type step struct {
	export, function string
	effect           wasi.Effect
}

func (s step) takes(fault sandbox.Fault) bool {
	return fault == sandbox.Kill || s.effect == wasi.Sends || s.effect == wasi.TakesAnswer
}

func (s step) under(fault sandbox.Fault) string {
	switch {
	case fault == sandbox.Cut && s.effect == wasi.Sends:
		return "cut off before a request in " + s.export
	case fault == sandbox.Cut:
		return "cut off from an answer in " + s.export
	case s.effect == wasi.NoEffect:
		return "killed as " + s.export + " returned"
	case s.effect == wasi.Sends:
		return "killed after a request in " + s.export
	case s.effect == wasi.TakesAnswer:
		return "killed before an answer in " + s.export
	}
	return fmt.Sprintf("killed before %s in %s", s.function, s.export)
}

// arm forgets the steps so far, and aims a fault at the nth to come. With 0 it aims at none.
func (m *meddler) arm(fault sandbox.Fault, n int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.steps, m.fault, m.left, m.fired = nil, fault, n, ""
}

// disarm returns the steps since arm, and where the fault fired if it did.
func (m *meddler) disarm() (steps []step, fired string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.left = 0
	return slices.Clone(m.steps), m.fired
}

// Step implements sandbox.Meddler.
func (m *meddler) Step(function string, effect wasi.Effect) sandbox.Fault {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := step{m.export, function, effect}
	if m.export == "" || m.fault == sandbox.NoFault {
		return sandbox.NoFault
	}
	if m.steps = append(m.steps, s); m.left > 0 && s.takes(m.fault) {
		if m.left--; m.left == 0 {
			m.fired = s.under(m.fault)
			return m.fault
		}
	}
	return sandbox.NoFault
}

// Message implements sandbox.Meddler.
func (m *meddler) Message(text []byte) []byte {
	if !m.future {
		return text
	}
	return append([]byte(`{"from_a_later_host":{"stage":[1.5e3,null,true,"}\"\u00e9"],"epoch":{}},`), text[1:]...)
}

// during makes a call, whose return is a step too.
func (m *meddler) during(export string, call func() error) error {
	m.enter(export)
	defer m.enter("")
	if err := call(); err != nil {
		return in(export, err)
	}
	if m.Step("", wasi.NoEffect) == sandbox.Kill {
		return abi.Errorf(abi.OutcomeUnknown, "%w", sandbox.ErrKilled)
	}
	return nil
}

func (m *meddler) enter(export string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.export = export
}
