package rewrite

// constant is an initializer. Without imported globals, it can only be a literal or a reference.
type constant struct {
	// encoded is the instruction, unless that is a ref.func.
	encoded []byte
	// number is the function of a ref.func, or the unsigned value of an i32.
	number int
}

func (m *module) readConstant(r *reader, want valueType) (c constant) {
	from, got := r.at, valueType(0)
	switch op := r.byte(); op {
	case opI32Const:
		got, c.number = 'i', int(uint32(r.signed(32)))
	case opI64Const:
		got, _ = 'I', r.signed(64)
	case opF32Const:
		got, _ = 'f', r.bytes(4)
	case opF64Const:
		got, _ = 'F', r.bytes(8)
	case opRefNull:
		got = r.referenceType()
	case opRefFunc:
		got, c.number = 'r', r.index("function", len(m.functions))
	case prefixVector:
		if r.unsigned() == opVectorConst {
			got, c.encoded = 'v', append([]byte{prefixVector, opVectorConst}, r.bytes(16)...)
		}
	}
	if op := r.data[from]; op != opRefFunc && op != prefixVector {
		c.encoded = r.data[from:r.at]
	}
	if got != want || r.byte() != opEnd {
		refuse("an initializer is not a single constant of type %s", typeNames[want])
	}
	return c
}

func (w *rewriter) appendConstant(out []byte, c constant) []byte {
	if c.encoded == nil {
		out = w.appendDeclared(append(out, opRefFunc), c.number)
	}
	return append(append(out, c.encoded...), opEnd)
}

func (w *rewriter) appendDeclared(out []byte, function int) []byte {
	w.declared[function] = true
	return appendUnsigned(out, w.meter.shifted(function))
}

func (w *rewriter) rewriteGlobals() (v vector) {
	for _, g := range w.globals {
		entry := []byte{encodingOf(g.holds), 0}
		if g.mutable {
			entry[1] = 1
		}
		v.add(w.appendConstant(entry, g.value))
	}
	return v
}

// The flags of a segment. With inactive, explicit means an element segment that only declares.
const (
	inactive = 1 << iota
	explicit
	expressions
)

func (w *rewriter) rewriteElements() (v vector) {
	// wazero allocates for each of these in every instance, so they must keep in proportion to the code.
	total, limit := 0, spareElements+len(w.functions)
	w.each(elementSection, "element segments", maxSegments, func(r *reader) {
		flags := r.index("kind of element segment", 8)
		out := append(v.entries, byte(flags)) //nolint:gocritic // stored back below
		var target *table
		var offset constant
		if flags&inactive == 0 {
			index := 0
			if flags&explicit != 0 {
				index = r.unsigned()
				out = appendUnsigned(out, index)
			}
			if index >= len(w.tables) {
				refuse("there is no table %d", index)
			}
			target, offset = &w.tables[index], w.readConstant(r, 'i')
			out = w.appendConstant(out, offset)
		}
		holds := valueType('r')
		if flags&(inactive|explicit) != 0 {
			if flags&expressions != 0 {
				holds = r.referenceType()
			} else if r.byte() != functionKind {
				refuse("an element segment holds something other than functions")
			}
			out = append(out, r.data[r.at-1])
		}
		n := r.unsigned()
		total += n
		within(total, "elements in its segments", limit)
		if target != nil && (target.holds != holds || offset.number+n > target.initial) {
			refuse("element segment %d does not fit its table", v.count)
		}
		out = appendUnsigned(out, n)
		for range n {
			if flags&expressions != 0 {
				out = w.appendConstant(out, w.readConstant(r, holds))
			} else {
				out = w.appendDeclared(out, r.index("function", len(w.functions)))
			}
		}
		v, w.elementTypes = vector{v.count + 1, out}, append(w.elementTypes, holds)
	})
	return v
}

func (w *rewriter) checkData() vector {
	n := 0
	w.each(dataSection, "data segments", maxSegments, func(r *reader) {
		flags, offset := r.index("kind of data segment", 3), 0
		if flags == explicit {
			r.index("memory", 1)
		}
		if flags != inactive {
			offset = w.readConstant(r, 'i').number
		}
		size := len(r.bytes(r.unsigned()))
		if flags != inactive && (w.memory == nil || offset+size > w.memory.initial*pageBytes) {
			refuse("data segment %d does not fit the memory", n)
		}
		n++
	})
	if w.sections[dataCountSection] != nil {
		r := reader{data: w.sections[dataCountSection]}
		if w.dataSegments = r.unsigned(); w.dataSegments != n {
			refuse("it announces %d data segments and has %d", w.dataSegments, n)
		}
		r.finish("the data count")
	}
	return w.vectorOf(dataSection)
}
