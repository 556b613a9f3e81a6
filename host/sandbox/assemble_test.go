package sandbox_test

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

// Instructions, with their immediates where those never vary.
const (
	opUnreachable = "\x00"
	opIf          = "\x04\x40"
	opEnd         = "\x0b"
	opReturn      = "\x0f"
	opDrop        = "\x1a"
	opFirstParam  = "\x20\x00"
	opEqual       = "\x46"
	opAdd         = "\x6a"
	opSpin        = "\x03\x40\x0c\x00\x0b"
	opGrowMemory  = "\x40\x00"
	opGrowTable   = "\xfc\x0f\x00"
	opNullFunc    = "\xd0\x70"
	opBlock       = "\x02\x40"
	opLoop        = "\x03\x40"
	opRepeat      = "\x0c\x00"
	opSub         = "\x6b"
	opFill        = "\xfc\x0b\x00"
	opCopy        = "\xfc\x0a\x00\x00"
)

func unsigned(n int) string { return string(binary.AppendUvarint(nil, uint64(n))) }

// constant pushes an i32 that is not negative.
func constant(n int) string {
	code := []byte{0x41}
	for ; n >= 0x40; n >>= 7 {
		code = append(code, byte(n)|0x80)
	}
	return string(append(code, byte(n)))
}

func callTo(function int) string { return "\x10" + unsigned(function) }

func sized(s string) string { return unsigned(len(s)) + s }

type function struct {
	params, results, code string
}

// tiny is a module that is assembled here, so that these tests need no tool and no cgo.
type tiny struct {
	imports []engine.Import
	exports map[string]function
	// start names the export that is also the start function.
	start string
	// data lies at dataAt.
	data string
	// memories, tables and the others are entries of their sections.
	memories, tables, globals, tags, otherImports, otherExports []string
	otherTypes, elements, otherData                             []string
	// locals has the declarations of the exports that have any.
	locals map[string]string
	// hidden is the code of functions without parameters or results, which follow the exported ones.
	hidden []string
}

const (
	dataAt   = 1024
	bufferAt = 8192
	pageSize = 65536
)

// newTiny returns an at-least-once connector of one page, whose calls all succeed.
func newTiny() *tiny {
	m := &tiny{
		exports:  map[string]function{abi.ExportBuffer: {"i", "i", constant(bufferAt)}},
		memories: []string{"\x00\x01"}, otherExports: []string{sized("memory") + "\x02\x00"},
	}
	for _, name := range []string{abi.ExportValidate, abi.ExportOpen, abi.ExportBeginEpoch, abi.ExportWrite, abi.ExportBarrier, abi.ExportDrop} {
		m.on(name, constant(abi.StatusOK))
	}
	return m
}

func (m *tiny) on(export, code string) { m.exports[export] = function{"ii", "i", code} }

func (m *tiny) need(module, name, params, results string) {
	m.imports = append(m.imports, engine.Import{Module: module, Name: name, Signature: engine.Signature{Params: params, Results: results}})
}

// valueTypes extends the letters of engine.Signature by f32, v128, funcref, externref, anyref and exnref.
var valueTypes = map[rune]string{'i': "\x7f", 'I': "\x7e", 'f': "\x7d", 'v': "\x7b", 'r': "\x70", 'x': "\x6f", 'a': "\x6e", 'e': "\x69"}

func (m *tiny) assemble() []byte {
	var types, imports, functions, exports, bodies []string
	declare := func(params, results string) string {
		entry := "\x60"
		for _, letters := range []string{params, results} {
			entry += unsigned(len(letters))
			for _, letter := range letters {
				entry += valueTypes[letter]
			}
		}
		types = append(types, entry)
		return unsigned(len(types) - 1)
	}
	declare("", "")
	for _, imp := range m.imports {
		imports = append(imports, sized(imp.Module)+sized(imp.Name)+"\x00"+declare(imp.Params, imp.Results))
	}
	start := ""
	for i, name := range slices.Sorted(maps.Keys(m.exports)) {
		f, index := m.exports[name], unsigned(len(imports)+i)
		functions, bodies = append(functions, declare(f.params, f.results)), append(bodies, sized(cmp.Or(m.locals[name], "\x00")+f.code+opEnd))
		if exports = append(exports, sized(name)+"\x00"+index); name == m.start {
			start = "\x08" + sized(index)
		}
	}
	for _, f := range m.hidden {
		functions, bodies = append(functions, "\x00"), append(bodies, sized("\x00"+f+opEnd))
	}
	data := m.otherData
	if m.data != "" {
		data = append(data, "\x00"+constant(dataAt)+opEnd+sized(m.data))
	}
	section := func(id string, entries ...string) string {
		if len(entries) == 0 {
			return ""
		}
		return id + sized(unsigned(len(entries))+strings.Join(entries, ""))
	}
	wasm := "\x00asm\x01\x00\x00\x00" + section("\x01", append(types, m.otherTypes...)...) + section("\x02", append(imports, m.otherImports...)...) +
		section("\x03", functions...) + section("\x04", m.tables...) + section("\x05", m.memories...) + section("\x0d", m.tags...) +
		section("\x06", m.globals...) + section("\x07", append(exports, m.otherExports...)...) + start +
		section("\x09", m.elements...) + section("\x0a", bodies...) + section("\x0b", data...)
	return []byte(wasm)
}

func (r *rig) compile(wasm []byte, cache string) (*sandbox.Module, error) {
	runtime, err := sandbox.NewRuntime(r.engine, cache)
	check(r.t, err)
	r.t.Cleanup(runtime.Close)
	module, err := runtime.Compile(wasm, abi.AtLeastOnce)
	if err == nil {
		r.t.Cleanup(module.Close)
	}
	return module, err
}

// try returns the first failure of compiling, starting and validating.
func (r *rig) try(m *tiny) error {
	module, err := r.compile(m.assemble(), "")
	if err != nil {
		return err
	}
	instance, err := module.Start(r.t.Context(), r.config())
	if err != nil {
		return err
	}
	defer instance.Close()
	return instance.Validate(r.t.Context(), abi.Sink{})
}
