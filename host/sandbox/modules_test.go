package sandbox_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/host/sandbox/rewrite"
	"github.com/sinkhost/sinkhost/host/sandbox/wasi"
)

func TestMisshapenModules(t *testing.T) {
	const invalid = "not WebAssembly that sinkhost runs"
	replying := func(text string, status int) func(*tiny) {
		return func(m *tiny) {
			m.need("sinkhost", "reply", "ii", "")
			m.data = text
			m.on(abi.ExportValidate, constant(dataAt)+constant(len(text))+callTo(0)+constant(status))
		}
	}
	buffer := func(at int) func(*tiny) {
		return func(m *tiny) { m.exports[abi.ExportBuffer] = function{"i", "i", constant(at)} }
	}
	cases := map[string]struct {
		change func(*tiny)
		want   string
	}{
		"unknown import":  {func(m *tiny) { m.need("env", "system", "i", "i") }, `imports "system" from "env"`},
		"wrong import":    {func(m *tiny) { m.need("sinkhost", "reply", "iI", "") }, `"reply" with the wrong type`},
		"imported global": {func(m *tiny) { m.otherImports = []string{sized("env") + sized("g") + "\x03\x7b\x00"} }, "env"},
		"imported table":  {func(m *tiny) { m.otherImports = []string{sized("env") + sized("t") + "\x01\x70\x00\x01"} }, "env"},
		"imported memory": {func(m *tiny) {
			m.memories, m.otherImports = nil, []string{sized("sinkhost") + sized("log") + "\x02\x00\x01"}
		}, "wrong type"},
		"missing export": {func(m *tiny) { delete(m.exports, abi.ExportBarrier) }, "does not export sink_barrier"},
		"wrong optional": {func(m *tiny) { m.exports[abi.ExportIdle] = function{} }, "sink_idle with the wrong type"},
		"no memory":      {func(m *tiny) { m.memories, m.otherExports = nil, nil }, `"memory"`},
		"hidden memory":  {func(m *tiny) { m.otherExports = nil }, `"memory"`},
		"two memories":   {func(m *tiny) { m.memories = append(m.memories, "\x00\x01") }, invalid},
		"shared memory":  {func(m *tiny) { m.memories = []string{"\x03\x01\x01"} }, invalid},
		"64-bit memory":  {func(m *tiny) { m.memories = []string{"\x04\x01"} }, invalid},
		"exception tag": {func(m *tiny) {
			m.tags, m.otherExports = []string{"\x00\x00"}, append(m.otherExports, sized("t")+"\x04\x00")
		}, invalid},
		"invalid code":    {func(m *tiny) { m.on(abi.ExportWrite, opAdd) }, invalid},
		"trap":            {func(m *tiny) { m.on(abi.ExportValidate, opUnreachable) }, "crashed in sink_validate: "},
		"trap at start":   {func(m *tiny) { m.exports["_initialize"] = function{code: opUnreachable} }, "unreachable"},
		"endless descent": {func(m *tiny) { m.exports["a"], m.start = function{code: callTo(0)}, "a" }, "stack"},
		"exit at start": {func(m *tiny) {
			m.need(wasi.Module, "proc_exit", "i", "")
			m.exports["a"], m.start = function{code: constant(7) + callTo(0)}, "a"
		}, "status 7"},
		"null buffer":    {buffer(0), "sink_buffer returned 0x0"},
		"odd buffer":     {buffer(12), "sink_buffer returned 0xc"},
		"short buffer":   {buffer(pageSize - 8), "sink_buffer returned 0xfff8"},
		"unknown status": {replying("{}", abi.StatusDurable), "unknown status 2"},
		"mute failure":   {replying("{", abi.StatusError), "without saying why"},
		"failure":        {replying(`{"message":"no kind","new":1}`, abi.StatusError), "no kind"},
	}
	onEachEngine(t, func(t *testing.T, r *rig) {
		check(t, r.try(newTiny()))
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				m := newTiny()
				c.change(m)
				wantError(t, r.try(m), abi.Fatal, c.want)
			})
		}
		wasm := newTiny().assemble()
		for _, damaged := range [][]byte{nil, []byte("(module)"), wasm[:len(wasm)-3]} {
			_, err := r.compile(damaged, "")
			wantError(t, err, abi.Fatal, invalid)
		}
		runtime, err := sandbox.NewRuntime(r.engine, "")
		check(t, err)
		defer runtime.Close()
		_, err = runtime.Compile(wasm, abi.ExactlyOnce)
		wantError(t, err, abi.Fatal, "does not export sink_commit")
	})
}

// wasmtime's C API aborts the process when it is asked about a type that it cannot name.
func TestUnusualValueTypes(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		for _, letter := range strings.Split("fvrxae", "") {
			for _, f := range []function{{"i" + letter, "i", opUnreachable}, {"ii", letter, opUnreachable}} {
				importing, exporting, extra := newTiny(), newTiny(), newTiny()
				importing.need("sinkhost", "result", f.params, f.results)
				exporting.exports[abi.ExportOpen], extra.exports["extra"] = f, f
				if r.try(importing) == nil || r.try(exporting) == nil {
					t.Errorf("the signature %v was accepted", f)
				}
				if err := r.try(extra); err != nil && letter != "a" && letter != "e" {
					t.Errorf("an export of the module's own with the signature %v: %v", f, err)
				}
			}
		}
		m := newTiny()
		m.globals, m.tables = []string{"\x7b\x00\xfd\x0c" + strings.Repeat("\x00", 16) + opEnd}, []string{"\x6f\x00\x01"}
		m.otherExports = append(m.otherExports, sized("g")+"\x03\x00", sized("t")+"\x01\x00")
		check(t, r.try(m))
	})
}

func TestLoopAtStart(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		r.limits.Compute = 50 * time.Millisecond
		for name, start := range map[string]string{"a": "a", "_initialize": ""} {
			m := newTiny()
			m.exports[name], m.start = function{code: opSpin}, start
			wantError(t, r.try(m), abi.Exhausted, "start-up", "--call-timeout")
		}
	})
}

func TestGrowthIsCapped(t *testing.T) {
	// refused makes sink_validate succeed only if the code leaves -1.
	refused := func(code string) *tiny {
		m := newTiny()
		m.tables = []string{"\x70\x00\x01"}
		m.on(abi.ExportValidate, code+constant(1)+opAdd)
		return m
	}
	onEachEngine(t, func(t *testing.T, r *rig) {
		r.limits.Memory = 16*pageSize + 8 // with the table
		check(t, r.try(refused(constant(16)+opGrowMemory)))
		wantError(t, r.try(refused(constant(15)+opGrowMemory)), abi.Fatal, "unknown status 2")
		check(t, r.try(refused(opNullFunc+constant(1<<20)+opGrowTable)))
	})
}

// newCaller returns a module whose sink_write calls an import. A batch of one int64 column holds the
// import's index and then its arguments.
func newCaller() *tiny {
	const valuesAt = 80 // past the header, one node and ten ops
	m, code := newTiny(), ""
	m.imports = sandbox.Offered()
	load := func(letter rune, slot int) string {
		return opFirstParam + map[rune]string{'i': "\x28\x00", 'I': "\x29\x00"}[letter] + unsigned(valuesAt+8*slot)
	}
	for index, imp := range m.imports {
		code += load('i', 0) + constant(index) + opEqual + opIf
		for n, letter := range imp.Params {
			code += load(letter, n+1)
		}
		code += callTo(index) + strings.Repeat(opDrop, len(imp.Results)) + constant(abi.StatusOK) + opReturn + opEnd
	}
	m.on(abi.ExportWrite, code+opUnreachable)
	return m
}

func TestWildArguments(t *testing.T) {
	// These look at no pointer, or are not implemented.
	pointerless := strings.Fields(`net_status encoder_size encoder_close decoder_next decoder_close args_get environ_get sched_yield proc_exit
		proc_raise fd_advise fd_allocate fd_close fd_datasync fd_fdstat_set_flags fd_fdstat_set_rights
		fd_filestat_set_size fd_filestat_set_times fd_renumber fd_sync path_filestat_set_times path_readlink
		path_symlink sock_accept sock_shutdown`)
	onEachEngine(t, func(t *testing.T, r *rig) {
		dir, m := tree(t, "f"), newCaller()
		r.grants.Dirs, r.limits.Stall = []string{dir}, 5*time.Second
		var texts [][2]int64
		decoder := abi.Decoder{Format: abi.ParquetFormat, Size: 1 << 20, Schema: r.schema}
		for _, text := range []string{dir + "/f", dir, `{"address":"not granted"}`, asJSON(abi.Encoder{Schema: r.schema}), asJSON(decoder)} {
			texts = append(texts, [2]int64{int64(dataAt + len(m.data)), int64(len(text))})
			m.data += text
		}
		module, err := r.compile(m.assemble(), "")
		check(t, err)
		call := func(instance *sandbox.Instance, name string, args ...int64) error {
			index := slices.IndexFunc(sandbox.Offered(), func(imp engine.Import) bool { return imp.Name == name })
			values := make([]int64, 10)
			values[0] = int64(index)
			copy(values[1:], args)
			rows := batch.NewBuilder(&r.schema)
			for _, value := range values {
				check(t, rows.Append(batch.Insert, value))
			}
			_, err := instance.Write(t.Context(), rows.Batch())
			return err
		}
		// prepare opens a file, a folder and a socket as descriptors 4 to 6, and encoder and decoder 1.
		prepare := func() *sandbox.Instance {
			instance := r.start(module)
			check(t, errors.Join(
				call(instance, "path_open", 3, 1, texts[0][0], texts[0][1], 1, 66), call(instance, "path_open", 3, 1, texts[1][0], texts[1][1], 2),
				call(instance, "net_connect", texts[2][:]...), call(instance, "encoder_open", texts[3][:]...), call(instance, "decoder_open", texts[4][:]...),
			))
			return instance
		}
		wild := []int64{0, 1, 2, 8, 4096, pageSize - 1, pageSize, math.MaxInt32, math.MinInt32, -8, -1}
		for _, imp := range sandbox.Offered() {
			random, instance, faults := rand.New(rand.NewPCG(1, 2)), prepare(), 0
			for try := 0; try < 2000 && faults < 12 && (try < 50 || !slices.Contains(pointerless, imp.Name)); try++ {
				args := make([]int64, len(imp.Params))
				for i := range args {
					if args[i] = wild[random.IntN(len(wild))]; i == 0 && random.IntN(2) == 0 {
						args[0] = random.Int64N(7)
					} else if imp.Params[i] == 'I' && args[i] > pageSize {
						args[i] = math.MinInt64 // and no file of gigabytes
					}
				}
				if imp.Name == "reject_row" && try%2 == 0 {
					args[3], args[4] = texts[3][0], texts[3][1]
				}
				err := call(instance, imp.Name, args...)
				if err == nil {
					continue
				}
				faults++
				if !errors.Is(err, sandbox.ErrCrashed) || !strings.Contains(err.Error(), "outside the connector's memory") && imp.Name != "proc_exit" {
					t.Errorf("%s%v: %v", imp.Name, args, err)
				}
				instance.Close()
				instance = prepare()
			}
			if instance.Close(); faults == 0 && !slices.Contains(pointerless, imp.Name) {
				t.Errorf("%s never refused a pointer", imp.Name)
			}
		}
	})
}

func TestRefusedModules(t *testing.T) {
	many := func(n int, entry string) []string { return slices.Repeat([]string{entry}, n) }
	code := func(code string) func(*tiny) { return func(m *tiny) { m.hidden = []string{code} } }
	locals := func(n int) string { return "\x01" + unsigned(n) + "\x7f" }
	const (
		table, global = "\x70\x00\x01", "\x7f\x01\x41\x00\x0b"
		// With one hidden function, a tiny module has this many functions and types. What rewriting
		// adds comes right after.
		functions, types = 8, 8
	)
	cases := map[string]func(*tiny){
		"2 memories":                  func(m *tiny) { m.memories = many(2, "\x00\x01") },
		"shared memory":               func(m *tiny) { m.memories = []string{"\x03\x01\x01"} },
		"64-bit memory":               func(m *tiny) { m.memories = []string{"\x04\x01"} },
		"65536 pages":                 func(m *tiny) { m.memories = []string{"\x00" + unsigned(1<<16)} },
		"5 tables":                    func(m *tiny) { m.tables = many(5, table) },
		"1048577 elements in a table": func(m *tiny) { m.tables = []string{"\x70\x00" + unsigned(1<<20+1)} },
		"elements in its segments":    func(m *tiny) { m.elements = many(2, "\x01\x00"+sized(strings.Repeat("\x00", 40_000))) },
		"100001 element segments":     func(m *tiny) { m.elements = many(100_001, "\x01\x00\x00") },
		"100001 data segments":        func(m *tiny) { m.otherData = many(100_001, "\x01\x00") },
		"does not fit its table":      func(m *tiny) { m.tables, m.elements = []string{table}, []string{"\x00\x41\x01\x0b\x01\x00"} },
		"does not fit the memory":     func(m *tiny) { m.data = strings.Repeat("x", pageSize) },
		"types, above":                func(m *tiny) { m.otherTypes = many(10_000, "\x60\x00\x00") },
		"129 parameters":              func(m *tiny) { m.exports["a"] = function{params: strings.Repeat("i", 129)} },
		"129 results":                 func(m *tiny) { m.exports["a"] = function{"", strings.Repeat("i", 129), opUnreachable} },
		"501 imports":                 func(m *tiny) { m.imports = slices.Repeat(sandbox.Offered()[:1], 501) },
		"exports, above":              func(m *tiny) { m.otherExports = many(3000, sized("a")+"\x00\x00") },
		"4097 bytes in a name":        func(m *tiny) { m.exports[strings.Repeat("a", 4097)] = function{} },
		"functions, above":            func(m *tiny) { m.hidden = many(500_000, "") },
		"2001 globals":                func(m *tiny) { m.globals = many(2001, global) },
		"bytes, above":                code(strings.Repeat("\x01", 2<<20)),
		"nested blocks":               code(strings.Repeat(opBlock, 70_001) + strings.Repeat(opEnd, 70_001)),
		"101 nested loops":            code(strings.Repeat(opLoop, 101) + strings.Repeat(opEnd, 101)),
		"0 loops; split it":           code(strings.Repeat(opBlock+opEnd, 50_000)),
		"5000 loops; split it":        code(strings.Repeat(opLoop+opEnd, 5000)),
		"10001 operands":              code(strings.Repeat(constant(0), 10_001) + opUnreachable),
		"4000000002 locals":           func(m *tiny) { m.locals = map[string]string{abi.ExportOpen: locals(4_000_000_000)} },
		"with 50000 variables": func(m *tiny) {
			m.exports["a"], m.locals = function{code: strings.Repeat(opBlock+opEnd, 1000)}, map[string]string{"a": locals(50_000)}
		},
		"too long to compile for its size": func(m *tiny) {
			m.locals = map[string]string{}
			for i := range 1000 {
				m.exports[strconv.Itoa(i)], m.locals[strconv.Itoa(i)] = function{}, locals(50_000)
			}
		},
		"compile for its size": func(m *tiny) {
			m.globals, m.hidden = many(2000, global), []string{strings.Repeat(callTo(functions-1), 10_000)}
		},

		"tail calls":        code("\x12\x00"),
		"exceptions":        code("\x06\x40\x0b"),
		"threads":           code("\xfe\x03\x00"),
		"relaxed SIMD":      code("\xfd\x80\x02"),
		"a single constant": func(m *tiny) { m.globals = []string{"\x7f\x00" + constant(1) + constant(1) + opAdd + opEnd} },

		`imports from "sinkhost.meter"`:  func(m *tiny) { m.need(rewrite.ImportModule, rewrite.ImportGrow, "I", "i") },
		`exports "sinkhost.meter.start"`: func(m *tiny) { m.exports[rewrite.ExportStart] = function{} },
		"no global 0":                    code(constant(1<<30) + "\x24\x00"),
		"no global 1":                    func(m *tiny) { m.globals, m.otherExports = []string{global}, []string{sized("g") + "\x03\x01"} },
		"no function 8":                  code(callTo(functions)),
		"no function 9":                  code("\xd2\x09" + opDrop),
		"no function 10":                 func(m *tiny) { m.elements = []string{"\x01\x00\x01\x0a"} },
		"no function 11":                 func(m *tiny) { m.globals = []string{"\x70\x00\xd2\x0b" + opEnd} },
		"no function 12":                 func(m *tiny) { m.otherExports = []string{sized("f") + "\x00\x0c"} },
		"no function 4294967295":         code(callTo(math.MaxUint32)),
		"no type 8":                      code("\x02" + unsigned(types) + opEnd),
		"no type 9":                      func(m *tiny) { m.tables, m.hidden = []string{table}, []string{constant(0) + "\x11\x09\x00"} },
		"no table 0":                     code("\xd2\x00" + opDrop + constant(0) + "\x25\x00" + opDrop),
		"no element segment 0":           code("\xd2\x00" + opDrop + "\xfc\x0d\x00"),
		"no local 0":                     code(opFirstParam + opDrop),
		"no label 1":                     code("\x0c\x01"),
		"not declared for references":    code("\xd2\x07" + opDrop),
	}
	onEachEngine(t, func(t *testing.T, r *rig) {
		for want, change := range cases {
			m := newTiny()
			change(m)
			_, err := r.compile(m.assemble(), "")
			wantError(t, err, abi.Fatal, want)
		}
	})
}
