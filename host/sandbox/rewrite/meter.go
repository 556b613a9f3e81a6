package rewrite

import "slices"

// A Countdown module subtracts from a global at each checkpoint: at function entries, at loop
// headers, and wherever a path would otherwise run too long without one. The count follows time
// only roughly, so the engine looks at a clock when it runs out.
const (
	// quantum is what the count starts from. The tightest loop uses it up in tens of microseconds,
	// and the slowest code in some milliseconds.
	quantum = 20_000
	// lengthPerCount makes a long function dearer to enter. Its frame can be as large as its code,
	// and the engine must get to look at the stack before that has grown by much.
	lengthPerCount = 32
	// bulkShift makes each 256 bytes or elements of a bulk instruction count as one.
	bulkShift = 8
	// chunk is the most that one fill or copy does without a checkpoint.
	chunk = 1 << 20
)

// maxStretch is how many instructions may lie between two checkpoints. Returning from a deep
// recursion passes none, so it can take this much for every frame.
var maxStretch = map[Mode]int{Countdown: 400, Epochs: 2000}

// The added functions, counted from the last of the module's own.
const (
	refill = iota
	charge
	growMemory
	fillMemory
	copyMemory
	growTable // one for each table
)

// meter makes the code and the declarations that are added to a module.
type meter struct {
	*module
	mode       Mode
	maxStretch int
	// addedImports come right after the module's own: ImportGrow, then ImportTick.
	addedImports int
	// countdown is the code that takes an i32 from the count.
	countdown []byte
	// referenced lists the functions in the added table, and slots gives each one's place.
	referenced []int
	slots      map[int]int
}

func (mode Mode) addedImports() int {
	if mode == Countdown {
		return 2
	}
	return 1
}

func newMeter(m *module, mode Mode) *meter {
	t := &meter{module: m, mode: mode, maxStretch: maxStretch[mode], addedImports: mode.addedImports(), slots: map[int]int{}}
	if mode == Countdown {
		t.countdown = slices.Concat([]byte{opI32Sub}, t.onCount(opGlobalSet), t.onCount(opGlobalGet), i32(0),
			[]byte{opI32LtS, opIf, noResult}, t.call(refill), []byte{opEnd})
	}
	return t
}

// shifted returns the new index of one of the module's functions.
func (t *meter) shifted(function int) int {
	if function < len(t.imports) {
		return function
	}
	return function + t.addedImports
}

func (t *meter) call(helper int) []byte {
	return appendUnsigned([]byte{opCall}, len(t.functions)+t.addedImports+helper)
}

func (t *meter) onCount(op byte) []byte { return appendUnsigned([]byte{op}, len(t.globals)) }

func i32(n int) []byte { return appendSigned([]byte{opI32Const}, int64(n)) }

func get(local byte) []byte { return []byte{opLocalGet, local} }

// appendEntry adds the checkpoint of a function entry.
func (t *meter) appendEntry(out []byte, count int) []byte {
	if t.mode == Epochs {
		return out
	}
	out = appendUnsigned(append(out, opGlobalGet), len(t.globals))
	return append(appendSigned(append(out, opI32Const), int64(count)), t.countdown...)
}

// appendLoopHeader adds the checkpoint of a loop. After a refill it starts the loop again where it
// can: a call that rejoins the usual path makes wazero keep less in registers there.
func (t *meter) appendLoopHeader(out []byte, loop functionType) []byte {
	if out = t.appendEntry(out, 1); t.mode == Countdown && loop.params == "" {
		return append(out[:len(out)-1], opBr, 1, opEnd)
	}
	return out
}

// appendSubtraction is appendEntry without the test, for where a checkpoint is sure to follow.
func (t *meter) appendSubtraction(out []byte, count int) []byte {
	if t.mode == Epochs {
		return out
	}
	return slices.Concat(out, t.onCount(opGlobalGet), i32(count), []byte{opI32Sub}, t.onCount(opGlobalSet))
}

// appendCheckpoint adds a checkpoint anywhere else.
func (t *meter) appendCheckpoint(out []byte) []byte {
	if t.mode == Epochs {
		return append(out, opLoop, noResult, opEnd)
	}
	return t.appendEntry(out, 1)
}

// appendReference adds a ref.func. Each one that wazero runs allocates an object for the life of
// the instance, so a Countdown module takes its references from a table that is filled once.
func (t *meter) appendReference(out []byte, function int) []byte {
	if t.mode == Epochs {
		return appendUnsigned(append(out, opRefFunc), t.shifted(function))
	}
	slot, ok := t.slots[function]
	if !ok {
		slot = len(t.referenced)
		t.slots[function], t.referenced = slot, append(t.referenced, function)
	}
	return append(append(out, i32(slot)...), opTableGet, byte(len(t.tables)))
}

// additions returns what goes at the end of each section, once the code is rewritten.
func (t *meter) additions() map[byte]vector {
	var types, imports, functions, code, tables, globals, exports, elements vector
	declare := func(f functionType) []byte {
		entry := []byte{0x60}
		for _, list := range []string{f.params, f.results} {
			entry = append(entry, byte(len(list)))
			for i := range len(list) {
				entry = append(entry, encodingOf(list[i]))
			}
		}
		types.add(entry)
		return appendUnsigned(nil, len(t.types)+types.count-1)
	}
	need := func(name string, f functionType) {
		imports.add(slices.Concat(appendName(appendName(nil, ImportModule), name), []byte{functionKind}, declare(f)))
	}
	need(ImportGrow, functionType{"I", "i"})
	for _, h := range t.helpers() {
		functions.add(declare(h.functionType))
		code.add(appendName(nil, string(slices.Concat([]byte{0}, h.code, []byte{opEnd}))))
	}
	if t.mode == Countdown {
		need(ImportTick, functionType{})
		globals.add(slices.Concat([]byte{encodingOf('i'), 1}, i32(quantum), []byte{opEnd}))
	}
	if t.start >= 0 {
		exports.add(appendUnsigned(append(appendName(nil, ExportStart), functionKind), t.shifted(t.start)))
	}
	if n := len(t.referenced); n > 0 {
		tables.add(appendUnsigned([]byte{encodingOf('r'), 0}, n))
		segment := appendUnsigned([]byte{explicit, byte(len(t.tables)), opI32Const, 0, opEnd, functionKind}, n)
		for _, function := range t.referenced {
			segment = appendUnsigned(segment, t.shifted(function))
		}
		elements.add(segment)
	}
	return map[byte]vector{
		typeSection: types, importSection: imports, functionSection: functions, codeSection: code,
		tableSection: tables, globalSection: globals, exportSection: exports, elementSection: elements,
	}
}

type helper struct {
	functionType
	code []byte
}

func (t *meter) helpers() []helper {
	helpers := []helper{
		refill:     {},
		charge:     {functionType{"i", "i"}, slices.Concat(t.charging(get(0)), get(0))},
		growMemory: {}, fillMemory: {}, copyMemory: {},
	}
	if t.mode == Countdown {
		helpers[refill].code = slices.Concat(appendUnsigned([]byte{opCall}, len(t.imports)+1), i32(quantum), t.onCount(opGlobalSet))
	}
	if t.memory != nil {
		grow := t.growing(get(0), []byte{opMemorySize, 0}, t.memory.maximum, pageBytes)
		helpers[growMemory] = helper{functionType{"i", "i"}, slices.Concat(grow, get(0), []byte{opMemoryGrow, 0})}
		helpers[fillMemory] = helper{functionType{params: "iii"}, t.filling()}
		helpers[copyMemory] = helper{functionType{params: "iii"}, t.copying()}
	}
	for index, table := range t.tables {
		grow := t.growing(get(1), []byte{prefixMisc, opTableSize, byte(index)}, table.maximum, elementBytes)
		helpers = append(helpers, helper{table.growType(), slices.Concat(grow, get(0), get(1), []byte{prefixMisc, opTableGrow, byte(index)})})
	}
	return helpers
}

// charging is the checkpoint before a bulk instruction. With Epochs the helper's entry is one.
func (t *meter) charging(length []byte) []byte {
	if t.mode == Epochs {
		return nil
	}
	return slices.Concat(t.onCount(opGlobalGet), length, i32(bulkShift), []byte{opI32ShrU}, i32(1), []byte{opI32Add}, t.countdown)
}

// growing returns -1 from the helper unless growth by delta units is possible and allowed.
func (t *meter) growing(delta, size []byte, maximum int, unitBytes int64) []byte {
	failIf := slices.Concat([]byte{opIf, noResult}, i32(-1), []byte{opReturn, opEnd})
	return slices.Concat(
		t.appendEntry(nil, 16), // growing leaves compiled code, even to grow by nothing
		delta, i32(maximum), size, []byte{opI32Sub, opI32GtU}, failIf,
		delta, []byte{opIf, noResult},
		delta, appendSigned([]byte{opI64ExtendU, opI64Const}, unitBytes), []byte{opI64Mul},
		appendUnsigned([]byte{opCall}, len(t.imports)), []byte{opI32Eqz}, failIf,
		[]byte{opEnd},
	)
}

// The parameters of the helpers that fill and copy.
const (
	to = iota
	from
	length
)

func advance(local, op byte) []byte {
	return slices.Concat(get(local), i32(chunk), []byte{op, opLocalSet, local})
}

// inChunks runs step while more than a chunk is left, with that chunk taken off the length, and
// then the instruction on the rest. A range that leaves the memory still traps, if only after
// some chunks: it cannot wrap around without touching the last page, which no memory has.
func (t *meter) inChunks(instruction, step []byte) []byte {
	long := slices.Concat(get(length), i32(chunk), []byte{opI32GtU})
	return slices.Concat(
		long, []byte{opIf, noResult, opLoop, noResult},
		t.charging(i32(chunk)), advance(length, opI32Sub), step,
		long, []byte{opBrIf, 0, opEnd, opEnd},
		t.charging(get(length)), get(to), get(from), get(length), instruction,
	)
}

func (t *meter) filling() []byte {
	instruction := []byte{prefixMisc, opMemoryFill, 0}
	return t.inChunks(instruction, slices.Concat(get(to), get(from), i32(chunk), instruction, advance(to, opI32Add)))
}

// copying goes from the end when it copies upwards, since the ranges may overlap.
func (t *meter) copying() []byte {
	instruction := []byte{prefixMisc, opMemoryCopy, 0, 0}
	return t.inChunks(instruction, slices.Concat(
		get(to), get(from), []byte{opI32GtU, opIf, noResult},
		get(to), get(length), []byte{opI32Add}, get(from), get(length), []byte{opI32Add}, i32(chunk), instruction,
		[]byte{opElse},
		get(to), get(from), i32(chunk), instruction, advance(to, opI32Add), advance(from, opI32Add),
		[]byte{opEnd},
	))
}
