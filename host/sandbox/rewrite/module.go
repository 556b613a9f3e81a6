package rewrite

import (
	"bytes"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

const preamble = "\x00asm\x01\x00\x00\x00"

const (
	customSection = iota
	typeSection
	importSection
	functionSection
	tableSection
	memorySection
	globalSection
	exportSection
	startSection
	elementSection
	codeSection
	dataSection
	dataCountSection
)

var sectionOrder = []byte{
	typeSection, importSection, functionSection, tableSection, memorySection, globalSection,
	exportSection, startSection, elementSection, dataCountSection, codeSection, dataSection,
}

// The kinds of imports and exports.
const (
	functionKind = iota
	tableKind
	memoryKind
	globalKind
)

// module is what a binary declares before its segments and code.
type module struct {
	// sections holds the payloads by id, and nil for one that is absent.
	sections [dataCountSection + 1][]byte
	types    []functionType
	imports  []engine.Import
	// functions has the type of each function, the imported ones first.
	functions []*functionType
	tables    []table
	memory    *extent
	globals   []global
	exports   []export
	start     int // -1 without one
	hasLines  bool
}

type functionType struct{ params, results string }

func (t *functionType) arity() int { return len(t.params) + len(t.results) }

func (t *functionType) signature() engine.Signature {
	integers := func(letter rune) rune {
		if letter == 'i' || letter == 'I' {
			return letter
		}
		return '?'
	}
	return engine.Signature{Params: strings.Map(integers, t.params), Results: strings.Map(integers, t.results)}
}

// extent is the size of a memory in pages, or of a table in elements. The maximum is the lower of
// the module's and this package's.
type extent struct{ initial, maximum int }

type table struct {
	extent
	holds valueType
}

type global struct {
	holds   valueType
	mutable bool
	value   constant
}

type export struct {
	name  string
	kind  byte
	index int
}

func parse(wasm []byte) *module {
	m := &module{start: -1}
	m.split(wasm)
	m.each(typeSection, "types", maxTypes, m.readType)
	m.each(importSection, "imports", maxImports, m.readImport)
	m.each(functionSection, "functions", maxFunctions, func(r *reader) {
		m.functions = append(m.functions, &m.types[r.index("type", len(m.types))])
	})
	m.each(tableSection, "tables", MaxTables, m.readTable)
	m.each(memorySection, "memories", 1, m.readMemory)
	m.each(globalSection, "globals", maxGlobals, m.readGlobal)
	exported := map[string]bool{}
	m.each(exportSection, "exports", maxExports, func(r *reader) { m.readExport(r, exported) })
	if m.sections[startSection] != nil {
		r := reader{data: m.sections[startSection]}
		if m.start = r.index("function", len(m.functions)); m.functions[m.start].arity() > 0 {
			refuse("the start function has parameters or results")
		}
		r.finish("the start section")
	}
	return m
}

func (m *module) split(wasm []byte) {
	if !bytes.HasPrefix(wasm, []byte(preamble)) {
		refuse("it does not start like a core WebAssembly module")
	}
	for r, next := (reader{data: wasm, at: len(preamble)}), 0; r.left() > 0; {
		id := r.byte()
		payload := r.bytes(r.unsigned())
		switch position := slices.Index(sectionOrder, id); {
		case id == customSection:
			m.hasLines = (&reader{data: payload}).name() == ".debug_line" || m.hasLines
		case position < 0:
			refuse("section %d is not part of WebAssembly 2.0", id)
		case position < next:
			refuse("section %d is repeated or out of order", id)
		default:
			m.sections[id], next = payload, position+1
		}
	}
}

// each has read take every entry of a section.
func (m *module) each(id byte, what string, limit int, read func(r *reader)) {
	if m.sections[id] == nil {
		return
	}
	r := &reader{data: m.sections[id]}
	for range r.count(what, limit) {
		read(r)
	}
	r.finish("the " + what)
}

// vectorOf returns a section as it is.
func (m *module) vectorOf(id byte) vector {
	if m.sections[id] == nil {
		return vector{}
	}
	r := reader{data: m.sections[id]}
	count := r.unsigned()
	return vector{count, r.bytes(r.left())}
}

func (m *module) readType(r *reader) {
	if form := r.byte(); form != 0x60 {
		refuse("the type %#x is not part of WebAssembly 2.0", form)
	}
	list := func(what string) string {
		types := make([]valueType, r.count(what, maxArity))
		for i := range types {
			types[i] = r.valueType()
		}
		return string(types)
	}
	m.types = append(m.types, functionType{list("parameters in a type"), list("results in a type")})
}

func (m *module) readImport(r *reader) {
	from, name := r.name(), r.name()
	if from == ImportModule {
		refuse("it imports from %q, which is reserved for the host", from)
	}
	if r.byte() != functionKind {
		refuse("it imports %.100q from %.100q with the wrong type: only functions can be imported", name, from)
	}
	t := &m.types[r.index("type", len(m.types))]
	m.functions = append(m.functions, t)
	m.imports = append(m.imports, engine.Import{Module: from, Name: name, Signature: t.signature()})
}

// readExtent takes the most that the format allows, and the most that this package does.
func readExtent(r *reader, what, units string, valid, limit int) extent {
	const hasMaximum, shared, wide = 1, 2, 4
	flags := r.byte()
	switch {
	case flags&shared != 0:
		refuse("it has a shared %s, and threads are not supported", what)
	case flags&wide != 0:
		refuse("it has a 64-bit %s, which is not supported", what)
	case flags > hasMaximum:
		refuse("the limits of a %s are not part of WebAssembly 2.0", what)
	}
	e := extent{r.unsigned(), valid}
	within(e.initial, units+" in a "+what, limit)
	if flags == hasMaximum {
		if e.maximum = r.unsigned(); e.maximum < e.initial || e.maximum > valid {
			refuse("a %s of %d %s cannot have a maximum of %d", what, e.initial, units, e.maximum)
		}
	}
	e.maximum = min(e.maximum, limit)
	return e
}

func (m *module) readTable(r *reader) {
	holds := r.referenceType()
	m.tables = append(m.tables, table{readExtent(r, "table", "elements", 1<<32-1, MaxElements), holds})
}

func (m *module) readMemory(r *reader) {
	m.memory = new(readExtent(r, "memory", "pages", 1<<16, maxPages))
}

func (m *module) readGlobal(r *reader) {
	holds, mutable := r.valueType(), r.byte()
	if mutable > 1 {
		refuse("a global has the unknown flags %#x", mutable)
	}
	m.globals = append(m.globals, global{holds, mutable == 1, m.readConstant(r, holds)})
}

func (m *module) readExport(r *reader, exported map[string]bool) {
	e := export{name: r.name(), kind: r.byte()}
	switch {
	case e.name == ExportStart:
		refuse("it exports %q, which is reserved for the host", e.name)
	case exported[e.name]:
		refuse("it exports %.100q twice", e.name)
	case e.kind == functionKind:
		e.index = r.index("function", len(m.functions))
	case e.kind == tableKind:
		e.index = r.index("table", len(m.tables))
	case e.kind == memoryKind:
		e.index = r.index("memory", m.memories())
	case e.kind == globalKind:
		e.index = r.index("global", len(m.globals))
	default:
		refuse("the kind of the export %.100q is not part of WebAssembly 2.0", e.name)
	}
	exported[e.name], m.exports = true, append(m.exports, e)
}

func (m *module) memories() int {
	if m.memory == nil {
		return 0
	}
	return 1
}
