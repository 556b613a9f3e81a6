package rewrite

import (
	"slices"

	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

// Place is a frame as an engine reports it, in terms of the rewritten module.
type Place struct {
	// Offset is that of the instruction in the whole binary, or 0 if unknown.
	Function, Offset int
}

// HasLines reports whether the module has a DWARF line table, which gives offsets a use.
func (o *Outline) HasLines() bool { return o.withLines != nil }

// Origins returns the frames of the original module for a stack of the rewritten one. What Rewrite added is left out.
func (o *Outline) Origins(mode Mode, stack []Place) (frames []engine.Frame) {
	var offsets []int
	for _, p := range stack {
		if function := p.Function - mode.addedImports(); function >= len(o.imports) && function < o.functions && len(frames) < engine.MaxFrames {
			frames, offsets = append(frames, engine.Frame{Function: function}), append(offsets, p.Offset)
		}
	}
	if !o.HasLines() || len(frames) == 0 {
		return frames
	}
	// Rewriting again at a crash is cheaper than keeping a map of every instruction for every module.
	defer catch(new(error))
	w := newRewriter(o.withLines, mode)
	w.marks = map[int][]mark{}
	for _, f := range frames {
		w.marks[f.Function] = []mark{}
	}
	start := CodeStart(w.rewrite()) + len(appendUnsigned(nil, o.functions-len(o.imports)+len(w.meter.helpers())))
	for n := range frames {
		marks := w.marks[frames[n].Function]
		if after, _ := slices.BinarySearchFunc(marks, offsets[n]-start+1, func(m mark, at int) int { return m.rewritten - at }); after > 0 {
			frames[n].Offset = marks[after-1].original
		}
	}
	return frames
}

// CodeStart returns where the payload of the code section begins in a result of Rewrite.
func CodeStart(rewritten []byte) int {
	for r := (reader{data: rewritten, at: len(preamble)}); r.left() > 0; {
		id, size := r.byte(), r.unsigned()
		if id == codeSection {
			return r.at
		}
		r.bytes(size)
	}
	return 0
}

// mark says where an instruction begins in the entries of the new code section, and in the payload of the old one.
// While a function is being rewritten, both count from the start of its body.
type mark struct{ rewritten, original int }

// mark notes the next instruction, and forgets those that were dropped as unreachable.
func (b *body) mark() {
	for len(b.marked) > 0 && b.marked[len(b.marked)-1].rewritten >= len(b.out) {
		b.marked = b.marked[:len(b.marked)-1]
	}
	b.marked = append(b.marked, mark{len(b.out), b.at})
}

// placeMarks returns the marks of the function that lies between two offsets of the entries, and started at original.
func (b *body) placeMarks(start, end, original int) []mark {
	marks := []mark{{start, original}} // for its entry
	for _, m := range b.marked {
		marks = append(marks, mark{end - len(b.out) + m.rewritten, original + m.original})
	}
	return marks
}
