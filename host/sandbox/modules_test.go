package sandbox_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/host/sandbox/wasi"
)

func TestMisshapenModules(t *testing.T) {
	const invalid = "not valid WebAssembly"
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
		_, err = runtime.Compile(wasm, sandbox.Digest(wasm), abi.ExactlyOnce)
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
		r.limits.Memory = 16 * pageSize
		check(t, r.try(refused(constant(16)+opGrowMemory)))
		wantError(t, r.try(refused(constant(15)+opGrowMemory)), abi.Fatal, "unknown status 2")
		t.Run("table", func(t *testing.T) {
			if r.engine == "wazero" {
				t.Skip("wazero has no limit on tables")
			}
			check(t, r.try(refused(opNullFunc+constant(1<<20)+opGrowTable)))
		})
	})
}

// newCaller returns a module whose sink_write calls an import. A batch of one int64 column holds the
// import's index and then its arguments.
func newCaller() *tiny {
	const valuesAt = 80 // past the header, one node and ten ops
	m, code := newTiny(), ""
	m.imports = sandbox.Offered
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
	pointerless := strings.Fields(`net_status encoder_size encoder_close args_get environ_get sched_yield proc_exit
		proc_raise fd_advise fd_allocate fd_close fd_datasync fd_fdstat_set_flags fd_fdstat_set_rights
		fd_filestat_set_size fd_filestat_set_times fd_renumber fd_sync path_filestat_set_times path_readlink
		path_symlink sock_accept sock_shutdown`)
	onEachEngine(t, func(t *testing.T, r *rig) {
		dir, m := tree(t, "f"), newCaller()
		r.grants.Dirs, r.limits.Stall = []string{dir}, 5*time.Second
		var texts [][2]int64
		for _, text := range []string{dir + "/f", dir, `{"address":"not granted"}`, asJSON(abi.Encoder{Schema: r.schema})} {
			texts = append(texts, [2]int64{int64(dataAt + len(m.data)), int64(len(text))})
			m.data += text
		}
		module, err := r.compile(m.assemble(), "")
		check(t, err)
		call := func(instance *sandbox.Instance, name string, args ...int64) error {
			index := slices.IndexFunc(sandbox.Offered, func(imp engine.Import) bool { return imp.Name == name })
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
		// prepare opens a file, a folder and a socket as descriptors 4 to 6, and encoder 1.
		prepare := func() *sandbox.Instance {
			instance := r.start(module)
			check(t, errors.Join(
				call(instance, "path_open", 3, 1, texts[0][0], texts[0][1], 1, 66), call(instance, "path_open", 3, 1, texts[1][0], texts[1][1], 2),
				call(instance, "net_connect", texts[2][:]...), call(instance, "encoder_open", texts[3][:]...),
			))
			return instance
		}
		wild := []int64{0, 1, 2, 8, 4096, pageSize - 1, pageSize, math.MaxInt32, math.MinInt32, -8, -1}
		for _, imp := range sandbox.Offered {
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
