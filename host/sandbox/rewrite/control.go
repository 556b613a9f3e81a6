package rewrite

import "math"

// block is an open block, loop or if, or the function itself.
type block struct {
	functionType
	op byte
	// floor is how many operands lie below its own.
	floor int
	// deadFrom is where in the output its unreachable rest begins, or 0.
	deadFrom int
	// stretchIn and stretchOut are the longest stretch that leads into it, and by a branch to its end.
	stretchIn, stretchOut int
	// depthIn and depthOut are the depth at which it begins, and the least from which its end is reached.
	depthIn, depthOut int
}

// carries returns the types that a branch to the block takes along.
func (k *block) carries() string {
	if k.op == opLoop {
		return k.params
	}
	return k.results
}

func (b *body) open(op byte, t functionType) {
	b.blocks = append(b.blocks, block{functionType: t, op: op, floor: len(b.operands), stretchIn: b.stretch, depthIn: b.depth, depthOut: math.MaxInt})
	b.block = &b.blocks[len(b.blocks)-1]
	within(len(b.blocks)-1, "nested blocks", maxNesting)
}

func (b *body) begin(op byte) {
	t := b.blockType()
	if op == opIf {
		b.pop('i')
		b.fork(1)
	}
	b.popAll(t.params)
	b.open(op, t)
	b.pushAll(t.params)
	b.move(t.arity())
	if op == opLoop {
		b.loopsAtOnce = b.loopsAtOnce || b.branches == 0 && !b.calls
		b.loops, b.openLoops = b.loops+1, b.openLoops+1
		within(b.openLoops, "nested loops", maxLoopNesting)
		b.fork(3) // with its checkpoint
		b.out, b.stretch = b.meter.appendLoopHeader(b.out, t), 0
	}
}

func (b *body) blockType() functionType {
	first := b.byte()
	if t := valueTypes[first]; t != 0 || first == noResult {
		if b.out = append(b.out, first); t == 0 {
			return functionType{}
		}
		return functionType{results: string(rune(t))}
	}
	b.at--
	index := b.signed(33)
	if index < 0 || index >= int64(len(b.types)) {
		refuse("there is no type %d", index)
	}
	b.out = appendSigned(b.out, index)
	return b.types[index]
}

// closeArm ends the code of a block, or of one arm of an if, with op.
func (b *body) closeArm(op byte) {
	k := b.block
	if b.popAll(k.results); len(b.operands) > k.floor {
		refuse("a block leaves too many operands")
	}
	if k.deadFrom > 0 {
		b.out, b.stretch, k.deadFrom = append(b.out[:k.deadFrom], op), 0, 0
	} else {
		k.depthOut = min(k.depthOut, b.depth)
		b.edge()
	}
	k.stretchOut = max(k.stretchOut, b.stretch)
}

func (b *body) otherwise() {
	if b.block.op != opIf {
		refuse("an else has no if")
	}
	b.closeArm(opElse)
	b.block.op, b.stretch, b.depth = opElse, b.block.stretchIn, b.block.depthIn
	b.pushAll(b.block.params)
}

func (b *body) end() {
	b.closeArm(opEnd)
	k := b.block
	if k.op == opLoop {
		b.openLoops--
	}
	if b.stretch = k.stretchOut; k.op == opIf {
		if k.params != k.results {
			refuse("an if with results has no else")
		}
		b.stretch, k.depthOut = max(b.stretch, k.stretchIn), min(k.depthOut, k.depthIn)
	}
	if k.depthOut != math.MaxInt {
		b.depth = k.depthOut + 1
	}
	if b.blocks = b.blocks[:len(b.blocks)-1]; len(b.blocks) > 0 {
		b.block = &b.blocks[len(b.blocks)-1]
		b.pushAll(k.results)
	}
}

// label reads the target of a branch, and returns the types that the branch carries.
func (b *body) label() string {
	k := &b.blocks[len(b.blocks)-1-b.copyIndex("label", len(b.blocks))]
	if k.op != opLoop {
		k.stretchOut, k.depthOut = max(k.stretchOut, b.stretch), min(k.depthOut, b.depth)
	}
	b.edge()
	b.move(len(k.carries()))
	return k.carries()
}

func (b *body) branchTable() {
	b.pop('i')
	n := b.count("labels in a br_table", maxFunctionSize)
	b.out = appendUnsigned(b.out, n)
	stretch, arity := b.stretch, -1
	for range n + 1 {
		types := b.label()
		if arity >= 0 && len(types) != arity {
			refuse("the labels of a br_table differ in type")
		}
		b.peekAll(types)
		b.stretch, arity = stretch, len(types)
	}
	b.leave()
}

// leave follows an instruction after which the rest of the block cannot run.
func (b *body) leave() {
	b.edge()
	if b.operands = b.operands[:b.block.floor]; b.block.deadFrom == 0 {
		b.block.deadFrom = len(b.out)
	}
}

func (b *body) call(t *functionType) {
	b.calls = true
	b.apply(t.params, t.results)
	b.move(t.arity())
	b.budget.spend(workPerValue * b.mutableGlobals) // wazero loads each again after a call
}

// move accounts for values that one instruction passes on.
func (b *body) move(values int) {
	if values > 0 {
		b.stretch, b.length = b.stretch+values, b.length+values
		b.budget.spend(workPerValue * values)
		within(b.mostOperands, "operands at once", maxOperands)
	}
}
