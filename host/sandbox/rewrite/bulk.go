package rewrite

import "slices"

// smallBulk is the longest constant length at which a fill or a copy counts as ordinary code.
// Compilers emit many of those, to clear and move structs.
const smallBulk = 1024

// miscellaneous takes an instruction after prefixMisc, which lies at start in the output. Its last
// operand is the constant literal, unless that is -1.
func (b *body) miscellaneous(start, literal int) {
	op := b.unsigned()
	if op > opTableFill {
		refuseInstruction(prefixMisc)
	}
	switch b.out = append(b.out, byte(op)); op {
	case opMemoryFill, opMemoryCopy:
		helper := fillMemory
		if b.copyMemory(); op == opMemoryCopy {
			b.copyMemory()
			helper = copyMemory
		} else {
			b.fork(2) // wazero fills in a loop
		}
		if literal < 0 || literal > smallBulk {
			b.divert(start, helper, functionType{params: "iii"})
			return
		}
		b.popAll("iii")
		b.stretch += 16 + literal/16
	case opMemoryInit:
		b.copyIndex("data segment", b.dataSegments)
		b.copyMemory()
		b.chargeLength(start, "iii")
	case opDataDrop:
		b.copyIndex("data segment", b.dataSegments)
	case opTableInit:
		if holds := b.elementTypes[b.copyIndex("element segment", len(b.elementTypes))]; holds != b.copyTable() {
			refuse("an element segment does not fit its table")
		}
		b.chargeLength(start, "iii")
	case opElemDrop:
		b.copyIndex("element segment", len(b.elementTypes))
	case opTableCopy:
		if to := b.copyTable(); to != b.copyTable() {
			refuse("it copies between tables of different types")
		}
		b.chargeLength(start, "iii")
	case opTableFill:
		b.chargeLength(start, string([]valueType{'i', b.copyTable(), 'i'}))
	case opTableGrow:
		index := b.index("table", len(b.tables))
		b.divert(start, growTable+index, b.tables[index].growType())
	case opTableSize:
		b.copyTable()
		b.push('i')
	default:
		b.plain(prefixMisc, &saturatingOps[op])
	}
}

func (t table) growType() functionType { return functionType{string([]valueType{t.holds, 'i'}), "i"} }

// divert puts a call to a helper in place of the instruction at start.
func (b *body) divert(start, helper int, t functionType) {
	b.out = append(b.out[:start], b.meter.call(helper)...)
	b.call(&t)
}

// chargeLength has the last operand of the instruction at start charged as a length.
func (b *body) chargeLength(start int, params string) {
	b.out = slices.Insert(b.out, start, b.meter.call(charge)...)
	b.call(&functionType{params: params})
	b.fork(2)
}
