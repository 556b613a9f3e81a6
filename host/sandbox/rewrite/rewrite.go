// Package rewrite validates an untrusted WebAssembly 2.0 module and changes it so that the host
// stays in charge of its time and memory. It decides which modules are accepted, for every engine.
//
// What it adds lies beyond the end of the module's own index spaces, against which every index is
// checked, so a guest cannot name it. Instructions are written anew in their shortest encoding and
// unreachable ones are left out, so an engine cannot read other code in them than was checked here.
package rewrite

import (
	"maps"
	"slices"

	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

// Version belongs in the name of whatever is cached from this package's output. It must rise with
// every change to that output or to what is accepted.
const Version = "1"

// The names through which a rewritten module and its engine reach each other.
const (
	// ImportModule holds the added imports.
	ImportModule = "sinkhost.meter"
	// ImportGrow takes an i64 number of bytes, above 0, and returns an i32: whether the memory or a
	// table may grow by them. The growth is within the limits that the module and this package set.
	ImportGrow = "grow"
	// ImportTick has no parameters or results. Only Countdown modules import it.
	ImportTick = "tick"
	// ExportStart is the start function, if there is one, for the engine to call like any export.
	ExportStart = "sinkhost.meter.start"
)

// Mode is how the host regains control from running code.
type Mode int

const (
	// Epochs is for an engine that can interrupt code at each function entry and loop header. The
	// module gets more of those where they are far apart.
	Epochs Mode = iota
	// Countdown is for an engine that cannot interrupt code. The module calls ImportTick after some
	// microseconds to milliseconds of computing.
	Countdown
)

// Rewrite returns the module to compile in place of wasm, or why wasm is refused. The answer to
// whether it is refused does not depend on the mode.
func Rewrite(wasm []byte, mode Mode) (rewritten []byte, err error) {
	defer catch(&err)
	return newRewriter(wasm, mode).rewrite(), nil
}

func newRewriter(wasm []byte, mode Mode) *rewriter {
	m := parse(wasm)
	return &rewriter{module: m, meter: newMeter(m, mode), budget: newBudget(m)}
}

type rewriter struct {
	*module
	meter  *meter
	budget budget
	// elementTypes has the type of each element segment.
	elementTypes []valueType
	// dataSegments is how many of them code may name: none without a data count section.
	dataSegments int
	// declared marks the functions that ref.func may name in code.
	declared []bool
	// marks gets those of each function that it has an entry for.
	marks map[int][]mark
}

// vector is the entries of a section.
type vector struct {
	count   int
	entries []byte
}

func (w *rewriter) rewrite() []byte {
	w.declared = make([]bool, len(w.functions))
	vectors := map[byte]vector{
		typeSection: w.vectorOf(typeSection), importSection: w.vectorOf(importSection),
		functionSection: w.vectorOf(functionSection), tableSection: w.vectorOf(tableSection),
		memorySection: w.vectorOf(memorySection), globalSection: w.rewriteGlobals(),
		exportSection: w.rewriteExports(), elementSection: w.rewriteElements(),
	}
	vectors[dataSection] = w.checkData()
	vectors[codeSection] = w.rewriteCode()
	added := w.meter.additions()

	size := len(preamble)
	for _, id := range sectionOrder {
		size += 11 + len(vectors[id].entries) + len(added[id].entries) // an id and two numbers
	}
	out := append(make([]byte, 0, size), preamble...)
	for _, id := range sectionOrder {
		own, more := vectors[id], added[id]
		if id == dataCountSection {
			own.count = w.dataSegments
		}
		if own.count+more.count > 0 {
			count := appendUnsigned(nil, own.count+more.count)
			out = appendUnsigned(append(out, id), len(count)+len(own.entries)+len(more.entries))
			out = append(append(append(out, count...), own.entries...), more.entries...)
		}
	}
	return out
}

func (w *rewriter) rewriteExports() vector {
	var v vector
	for _, e := range w.exports {
		if e.kind == functionKind {
			w.declared[e.index], e.index = true, w.meter.shifted(e.index)
		}
		v.add(appendUnsigned(append(appendName(nil, e.name), e.kind), e.index))
	}
	return v
}

func (v *vector) add(entry []byte) {
	v.count, v.entries = v.count+1, append(v.entries, entry...)
}

// Outline is what a module looks like from outside, without what Rewrite adds. It has the methods
// of engine.Module that describe a module.
type Outline struct {
	imports       []engine.Import
	exports       map[string]engine.Signature
	size          int64
	memory, start bool
	functions     int
	// withLines is the module, if it has a line table.
	withLines []byte
}

// Inspect reads a module's outline. It skips the code and the segments, so it is quick, and its
// success does not mean that the module is accepted. wasm must not change afterwards.
func Inspect(wasm []byte) (o *Outline, err error) {
	defer catch(&err)
	m := parse(wasm)
	o = &Outline{imports: m.imports, exports: map[string]engine.Signature{}, start: m.start >= 0, functions: len(m.functions)}
	if m.hasLines {
		o.withLines = wasm
	}
	for _, e := range m.exports {
		if e.kind == functionKind {
			o.exports[e.name] = m.functions[e.index].signature()
		}
		o.memory = o.memory || e.kind == memoryKind && e.name == "memory"
	}
	if m.memory != nil {
		o.size = int64(m.memory.initial) * pageBytes
	}
	for _, t := range m.tables {
		o.size += int64(t.initial) * elementBytes
	}
	return o, nil
}

// Imports lists the imported functions.
func (o *Outline) Imports() []engine.Import { return slices.Clone(o.imports) }

// Exports lists the exported functions.
func (o *Outline) Exports() map[string]engine.Signature { return maps.Clone(o.exports) }

// MemorySize returns the initial size of memory and tables, and whether "memory" is exported.
func (o *Outline) MemorySize() (bytes int64, ok bool) { return o.size, o.memory }

// HasStart reports whether the rewritten module exports ExportStart.
func (o *Outline) HasStart() bool { return o.start }
