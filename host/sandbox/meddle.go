package sandbox

import (
	"errors"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox/wasi"
)

// Meddler is how the conformance kit watches an instance and injects faults. It is called on the
// goroutine of the call in progress.
type Meddler interface {
	// Step decides what happens to an import that has an effect.
	Step(function string, effect wasi.Effect) Fault
	// Message may change an export's JSON input.
	Message(text []byte) []byte
}

// Fault is what a Meddler does to a step.
type Fault int

// The faults.
const (
	NoFault Fault = iota
	// Kill ends the instance in place of the step. What it sends still leaves, as it would from a dead process.
	Kill
	// Cut breaks the step's connection ahead of it.
	Cut
)

// ErrKilled is in the chain of an error that Kill caused.
var ErrKilled = errors.New("the connector was killed")

// meddle runs ahead of an import, and its result after it.
func (i *Instance) meddle(function string, args []uint64) (after func()) {
	effect := i.system.EffectOf(function, args)
	if function == "encoder_write" || function == "encoder_finish" {
		if e, err := i.encoder(args[0]); err == nil && e.file != nil {
			effect = wasi.ChangesFiles
		}
	}
	fault := NoFault
	if effect != wasi.NoEffect {
		fault = i.config.Meddler.Step(function, effect)
	}
	switch {
	case fault == Kill && effect == wasi.Sends:
		return i.die
	case fault == Kill:
		i.die()
	case fault == Cut:
		i.system.Cut(args[0])
	}
	return func() {}
}

func (i *Instance) die() { i.meter.End(abi.Errorf(abi.OutcomeUnknown, "%w", ErrKilled)) }

// Kill closes the instance without running sink_drop.
func (i *Instance) Kill() {
	i.meter.kill(ErrKilled)
	i.Close()
}

// Usage is what an instance holds between calls.
type Usage struct {
	// Memory is in bytes. Handles are descriptors, encoders and decoders.
	Memory  int64
	Handles int
}

// Usage must not be called after Close.
func (i *Instance) Usage() Usage {
	i.turn.Lock()
	defer i.turn.Unlock()
	return Usage{Memory: i.meter.memory.Size(), Handles: i.system.Descriptors() + len(i.encoders) + len(i.decoders)}
}
