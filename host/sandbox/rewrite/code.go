package rewrite

import (
	"fmt"
	"math/bits"
	"slices"
)

// body checks and rewrites one function after another, in a single pass over each.
type body struct {
	*rewriter
	reader
	mutableGlobals int
	out            []byte

	locals       []valueType
	operands     []valueType
	mostOperands int
	blocks       []block
	block        *block // the innermost
	openLoops    int
	shape
	// calls says that there was a call, and loopsAtOnce that a loop began before any call or branch.
	calls, loopsAtOnce bool
	// length counts the function's instructions, and the values that they move.
	length int
	// stretch is the most of that which any path can have run since it passed a checkpoint.
	stretch int
	// literal is the unsigned i32 that the instruction before this one pushed as a constant, or -1.
	literal int
	// marked is nil unless the function's marks are wanted.
	marked []mark
}

func (w *rewriter) rewriteCode() vector {
	b := &body{rewriter: w}
	for _, g := range w.globals {
		if g.mutable {
			b.mutableGlobals++
		}
	}
	if bodies, declared := w.vectorOf(codeSection).count, len(w.functions)-len(w.imports); bodies != declared {
		refuse("it declares %d functions and has code for %d", declared, bodies)
	}
	size := len(w.sections[codeSection])
	v := vector{entries: make([]byte, 0, size+size/8)}
	w.each(codeSection, "functions", maxFunctions, func(r *reader) {
		index := len(w.imports) + v.count
		b.reader = reader{data: r.bytes(r.unsigned())}
		start := len(v.entries)
		b.marked = w.marks[index]
		var err error
		if v.entries, err = b.appendFunction(v.entries, w.functions[index]); err != nil {
			panic(refusal{fmt.Errorf("function %d, byte %d: %w", index, b.at, err)})
		}
		if v.count++; b.marked != nil {
			w.marks[index] = b.placeMarks(start, len(v.entries), r.at-len(b.data))
		}
	})
	return v
}

func (b *body) appendFunction(code []byte, t *functionType) (_ []byte, err error) {
	defer catch(&err)
	within(len(b.data), "bytes", maxFunctionSize)
	b.out, b.operands, b.blocks = b.out[:0], b.operands[:0], b.blocks[:0]
	b.shape, b.mostOperands, b.length, b.stretch, b.literal = shape{}, 0, 0, 0, -1
	b.calls, b.loopsAtOnce = false, false
	b.readLocals(t.params)
	declarations := len(b.out)
	b.budget.spend(workPerFunction + workPerValue*t.arity() + len(b.globals))
	for b.open(opBlock, functionType{results: t.results}); len(b.blocks) > 0; {
		if b.marked != nil {
			b.mark()
		}
		if b.stretch >= b.meter.maxStretch {
			b.out, b.stretch = b.meter.appendCheckpoint(b.out), 0
		}
		b.stretch++
		b.length++
		b.instruction()
	}
	b.finish("its code")
	within(b.mostOperands, "operands at once", maxOperands)
	b.variables = len(b.locals) + b.mostOperands
	b.budget.spendOn(b.shape)

	var room [32]byte
	appendEntry := b.meter.appendEntry
	if b.loopsAtOnce { // as most functions of Go do
		appendEntry = b.meter.appendSubtraction
	}
	entry := appendEntry(room[:0], 1+(b.length+len(b.locals))/lengthPerCount)
	code = appendUnsigned(code, len(b.out)+len(entry))
	return append(append(append(code, b.out[:declarations]...), entry...), b.out[declarations:]...), nil
}

func (b *body) readLocals(params string) {
	b.locals = append(b.locals[:0], params...)
	groups := b.count("groups of locals", maxLocals)
	b.out = appendUnsigned(b.out, groups)
	for range groups {
		n, t := b.unsigned(), b.valueType()
		within(len(b.locals)+n, "locals", maxLocals)
		b.out = append(appendUnsigned(b.out, n), b.data[b.at-1])
		for range n {
			b.locals = append(b.locals, t)
		}
	}
}

// copyIndex reads an index that stays as it is.
func (b *body) copyIndex(what string, size int) int {
	n := b.index(what, size)
	b.out = appendUnsigned(b.out, n)
	return n
}

func (b *body) copyTable() valueType { return b.tables[b.copyIndex("table", len(b.tables))].holds }

func (b *body) copyMemory() {
	if b.byte() != 0 || b.memory == nil {
		refuse("there is no such memory")
	}
	b.out = append(b.out, 0)
}

func (b *body) instruction() {
	op, start, literal := b.byte(), len(b.out), b.literal
	b.out, b.literal = append(b.out, op), -1
	switch op {
	case opNop:
	case opUnreachable:
		b.leave()
	case opBlock, opLoop, opIf:
		b.begin(op)
	case opElse:
		b.otherwise()
	case opEnd:
		b.end()
	case opBr:
		b.popAll(b.label())
		b.leave()
	case opBrIf:
		b.pop('i')
		types := b.label()
		b.apply(types, types)
		b.fork(1)
	case opBrTable:
		b.branchTable()
	case opReturn:
		b.popAll(b.blocks[0].results)
		b.move(len(b.blocks[0].results))
		b.leave()
	case opCall:
		function := b.index("function", len(b.functions))
		b.out = appendUnsigned(b.out, b.meter.shifted(function))
		b.call(b.functions[function])
	case opCallIndirect:
		t := &b.types[b.copyIndex("type", len(b.types))]
		if b.copyTable() != 'r' {
			refuse("call_indirect needs a table of functions")
		}
		b.pop('i')
		b.call(t)
		b.fork(tableForks)

	case opDrop:
		b.pop(anyType)
	case opSelect:
		b.choose()
	case opSelectTyped:
		if b.unsigned() != 1 {
			refuse("a select must have one type")
		}
		t := b.valueType()
		b.out = append(b.out, 1, b.data[b.at-1])
		b.pop('i')
		b.pop(t)
		b.pop(t)
		b.push(t)

	case opLocalGet:
		b.push(b.locals[b.copyIndex("local", len(b.locals))])
	case opLocalSet:
		b.pop(b.locals[b.copyIndex("local", len(b.locals))])
	case opLocalTee:
		t := b.locals[b.copyIndex("local", len(b.locals))]
		b.pop(t)
		b.push(t)
	case opGlobalGet:
		b.push(b.globals[b.copyIndex("global", len(b.globals))].holds)
	case opGlobalSet:
		g := &b.globals[b.copyIndex("global", len(b.globals))]
		if !g.mutable {
			refuse("it sets a global that is constant")
		}
		b.pop(g.holds)
	case opTableGet:
		b.pop('i')
		b.push(b.copyTable())
		b.fork(tableForks)
	case opTableSet:
		b.pop(b.copyTable())
		b.pop('i')
		b.fork(tableForks)

	case opMemorySize:
		b.copyMemory()
		b.push('i')
	case opMemoryGrow:
		b.copyMemory()
		b.divert(start, growMemory, functionType{"i", "i"})

	case opI32Const:
		n := b.signed(32)
		b.out, b.literal = appendSigned(b.out, n), int(uint32(n))
		b.push('i')
	case opI64Const:
		b.out = appendSigned(b.out, b.signed(64))
		b.push('I')
	case opF32Const:
		b.out = append(b.out, b.bytes(4)...)
		b.push('f')
	case opF64Const:
		b.out = append(b.out, b.bytes(8)...)
		b.push('F')

	case opRefNull:
		b.push(b.referenceType())
		b.out = append(b.out, b.data[b.at-1])
	case opRefIsNull:
		if t := b.pop(anyType); t != anyType && !isReference(t) {
			refuse("ref.is_null needs a reference")
		}
		b.push('i')
	case opRefFunc:
		function := b.index("function", len(b.functions))
		if !b.declared[function] {
			refuse("function %d is not declared for references", function)
		}
		b.out = b.meter.appendReference(b.out[:start], function)
		b.push('r')

	case prefixMisc:
		b.miscellaneous(start, literal)
	case prefixVector:
		b.vector()
	default:
		b.plain(op, &scalarOps[op])
	}
}

// tableForks is for the blocks that wasmtime makes around the use of a table's element.
const tableForks = 1

// plain takes the first byte of the instruction, for a refusal.
func (b *body) plain(first byte, p *plain) {
	if p.arity() == 0 {
		refuseInstruction(first)
	}
	if p.width > 0 {
		if b.memory == nil {
			refuse("there is no such memory")
		}
		b.copyIndex("such alignment as 2 to the power of", bits.Len8(p.width))
		b.out = appendUnsigned(b.out, b.unsigned())
	}
	if p.lanes > 0 {
		b.copyLanes(1, p.lanes)
	}
	b.apply(p.params, p.results)
}

func (b *body) copyLanes(n int, lanes uint8) {
	indices := b.bytes(n)
	if highest := slices.Max(indices); highest >= lanes {
		refuse("there is no lane %d", highest)
	}
	b.out = append(b.out, indices...)
}

func (b *body) vector() {
	op := b.unsigned()
	if op >= len(vectorOps) {
		refuseInstruction(prefixVector)
	}
	switch b.out = appendUnsigned(b.out, op); op {
	case opVectorConst:
		b.out = append(b.out, b.bytes(16)...)
	case opShuffle:
		b.copyLanes(16, 32)
	}
	b.plain(prefixVector, &vectorOps[op])
}
