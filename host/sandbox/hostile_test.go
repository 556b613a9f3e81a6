package sandbox_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/host/sandbox/rewrite"
	"github.com/sinkhost/sinkhost/host/sandbox/wasmtime"
	"github.com/sinkhost/sinkhost/host/sandbox/wazero"
)

// meter is a host that is given to an engine directly. Its one import does what onImport says.
type meter struct {
	onTick   func() error
	onImport func()
	stingy   bool
	asked    []int64
}

func (m *meter) Import(int, engine.Memory, []uint64) (uint64, error) {
	m.onImport()
	return 0, nil
}

func (m *meter) Tick() error {
	if m.onTick == nil {
		return nil
	}
	return m.onTick()
}

func (m *meter) Grow(bytes int64) bool {
	m.asked = append(m.asked, bytes)
	return !m.stingy
}

var errEnough = errors.New("enough")

// endAfter returns a host that ends the call at the nth tick.
func endAfter(n int) *meter {
	return &meter{onTick: func() error {
		if n--; n > 0 {
			return nil
		}
		return errEnough
	}}
}

var onlyImport = []engine.Import{{Module: "test", Name: "import"}}

func (r *rig) bareEngine(cache string) engine.Engine {
	start := wazero.New
	if r.engine == "wasmtime" {
		start = wasmtime.New
	}
	e, err := start(onlyImport, cache)
	check(r.t, err)
	r.t.Cleanup(e.Close)
	return e
}

func (r *rig) bareModule(m *tiny) engine.Module {
	r.t.Helper()
	module, err := r.bareEngine("").Compile(m.assemble(), "")
	check(r.t, err)
	r.t.Cleanup(module.Close)
	return module
}

func (r *rig) bare(m *tiny, host engine.Host) engine.Instance {
	r.t.Helper()
	instance, err := r.bareModule(m).Instantiate(r.t.Context(), host, r.limits.Memory)
	check(r.t, err)
	r.t.Cleanup(instance.Close)
	return instance
}

// bigPages is 64 MiB.
const bigPages = 1024

// running returns a module that exports code as "run". That is function 1, after the import.
func running(code string, hidden ...string) *tiny {
	m := newTiny()
	m.imports, m.exports, m.hidden = onlyImport, map[string]function{"run": {code: code}}, hidden
	m.memories, m.tables = []string{"\x00" + unsigned(bigPages)}, []string{"\x70\x00" + unsigned(1<<20)}
	return m
}

// endless returns modules whose "run" takes from minutes to forever.
func endless() map[string]*tiny {
	var tree []string
	for level := range 60 {
		tree = append(tree, callTo(level+3)+callTo(level+3))
	}
	fill := constant(0) + constant(1) + constant(bigPages*pageSize) + opFill
	move := constant(1) + constant(0) + constant(bigPages*pageSize-1) + opCopy
	fillTable := constant(0) + opNullFunc + constant(1<<20) + "\xfc\x11\x00"
	copyTable := constant(1) + constant(0) + constant(1<<20-1) + "\xfc\x0e\x00\x00"
	return map[string]*tiny{
		"loop":          running(opSpin),
		"br_table loop": running(opLoop + constant(0) + "\x0e\x01\x00\x00" + opEnd),
		"long loop":     running(opLoop + strings.Repeat(constant(0)+constant(0)+"\x36\x02\x00", 5000) + opRepeat + opEnd),
		"call tree":     running(callTo(2), append(tree, "")...),
		"fill loop":     running(opLoop + fill + opRepeat + opEnd),
		"copy loop":     running(opLoop + move + opRepeat + opEnd),
		"table loop":    running(opLoop + fillTable + copyTable + opRepeat + opEnd),
		"row of fills":  running(strings.Repeat(fill, 5000)),
		"growth loop":   running(opLoop + constant(0) + opGrowMemory + opDrop + opRepeat + opEnd),
	}
}

func TestEndlessCodeIsStopped(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		for name, m := range endless() {
			if _, err := r.bare(m, endAfter(3)).Call(t.Context(), "run"); !errors.Is(err, errEnough) {
				t.Errorf("%s, ended by a tick: %v", name, err)
			}
			ctx, cancel := context.WithCancelCause(t.Context())
			host := &meter{onTick: func() error { go cancel(errEnough); return nil }}
			if _, err := r.bare(m, host).Call(ctx, "run"); !errors.Is(err, errEnough) {
				t.Errorf("%s, ended by its context: %v", name, err)
			}
			cancel(nil)
			m.start = "run"
			if _, err := r.bareModule(m).Instantiate(t.Context(), endAfter(3), r.limits.Memory); !errors.Is(err, errEnough) {
				t.Errorf("%s, at the start: %v", name, err)
			}
		}
	})
}

func TestRowOfImportsIsStopped(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		host := endAfter(2)
		host.onImport = func() { time.Sleep(10 * time.Millisecond) }
		if _, err := r.bare(running(strings.Repeat(callTo(0), 100)), host).Call(t.Context(), "run"); !errors.Is(err, errEnough) {
			t.Error(err)
		}
	})
}

// On its way back from a deep recursion, this guest enters no function and no loop.
func TestLongReturnIsStopped(t *testing.T) {
	const counter = "\x41\x00\x28\x02\x00"
	count := constant(0) + counter + constant(1) + opAdd + "\x36\x02\x00"
	roots := constant(8) + constant(8) + "\x2b\x03\x00\x44" + strings.Repeat("\x40", 8) + "\xa0" + strings.Repeat("\x9f", 30_000) + "\x39\x03\x00"
	m := running(count + counter + constant(2000) + "\x49" + opIf + callTo(1) + "\x05" + callTo(0) + opEnd + roots)
	onEachEngine(t, func(t *testing.T, r *rig) {
		host := &meter{}
		host.onImport = func() { host.onTick = endAfter(3).onTick }
		if _, err := r.bare(m, host).Call(t.Context(), "run"); !errors.Is(err, errEnough) {
			t.Error(err)
		}
	})
}

func allocated(during func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	during()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestRecursionIsBounded(t *testing.T) {
	// Each load stays on the stack across the call.
	load, store := constant(0)+"\xfd\x00\x04\x00", "\xfd\x0b\x04\x00"
	wide := strings.Repeat(constant(0)+load, 1000) + callTo(1) + strings.Repeat(store, 1000)
	onEachEngine(t, func(t *testing.T, r *rig) {
		for _, code := range []string{callTo(1), wide} {
			instance := r.bare(running(code), &meter{})
			if n := allocated(func() {
				if _, err := instance.Call(t.Context(), "run"); err == nil || !strings.Contains(err.Error(), "stack") {
					t.Errorf("got %v", err)
				}
			}); n > 48<<20 {
				t.Errorf("the stack took %d MiB", n>>20)
			}
		}
	})
}

func TestReferencesTakeNoMemory(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		instance := r.bare(running(opLoop+constant(0)+"\xd2\x01\x26\x00"+opRepeat+opEnd), endAfter(100))
		if n := allocated(func() { _, _ = instance.Call(t.Context(), "run") }); n > 1<<20 {
			t.Errorf("ref.func took %d MiB", n>>20)
		}
	})
}

func TestCollectorRunsBesideAGuest(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		for name, m := range endless() {
			spinning, begin := context.WithCancel(t.Context())
			ctx, cancel := context.WithCancel(t.Context())
			go func() {
				<-spinning.Done()
				runtime.GC()
				cancel()
			}()
			host := &meter{onTick: func() error { begin(); return nil }}
			if _, err := r.bare(m, host).Call(ctx, "run"); !errors.Is(err, context.Canceled) {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}

func TestTickPausesACall(t *testing.T) {
	const increment = "\x41\x00\x41\x00\x29\x03\x00\x42\x01\x7c\x37\x03\x00"
	onEachEngine(t, func(t *testing.T, r *rig) {
		host := &meter{}
		instance := r.bare(running(callTo(0)+opLoop+increment+opRepeat+opEnd), host)
		count, thread := instance.Memory().Bytes(0, 8), 0
		seen := map[string]bool{}
		host.onImport = func() { thread = unix.Gettid() }
		host.onTick = func() error {
			before := string(count)
			time.Sleep(20 * time.Millisecond)
			if before != string(count) || thread != 0 && thread != unix.Gettid() {
				t.Error("the guest ran on during a tick, or on another thread")
			}
			if seen[before] = true; len(seen) < 5 {
				return nil
			}
			return errEnough
		}
		if _, err := instance.Call(t.Context(), "run"); !errors.Is(err, errEnough) {
			t.Error(err)
		}
	})
}

func TestGrowthIsCharged(t *testing.T) {
	const refused = math.MaxUint32
	m := newTiny()
	m.memories, m.tables = []string{"\x01\x01\x14"}, []string{"\x70\x01\x02\x0a", "\x6f\x00\x03"}
	m.exports["pages"] = function{"i", "i", opFirstParam + opGrowMemory}
	m.exports["functions"] = function{"i", "i", opNullFunc + opFirstParam + opGrowTable}
	m.exports["externs"] = function{"i", "i", "\xd0\x6f" + opFirstParam + "\xfc\x0f\x01"}
	onEachEngine(t, func(t *testing.T, r *rig) {
		module := r.bareModule(m)
		if size, _ := module.MemorySize(); size != pageSize+5*8 {
			t.Errorf("the module starts with %d bytes", size)
		}
		if _, err := module.Instantiate(t.Context(), &meter{}, pageSize); err == nil {
			t.Error("the tables were not counted at the start")
		}
		r.limits.Memory = 10*pageSize + (10+1<<20)*8
		host := &meter{}
		instance := r.bare(m, host)
		for _, step := range []struct {
			export   string
			by, want uint32
			stingy   bool
			asked    []int64
		}{
			{"pages", 0, 1, false, nil},
			{"pages", 2, refused, true, []int64{2 * pageSize}},
			{"pages", 2, 1, false, []int64{2 * pageSize}},
			{"pages", 18, refused, false, nil}, // above the module's maximum
			{"pages", math.MaxUint32, refused, false, nil},
			{"functions", 0, 2, false, nil},
			{"functions", 8, refused, true, []int64{64}},
			{"functions", 9, refused, false, nil},
			{"functions", 8, 2, false, []int64{64}},
			{"externs", 1<<20 - 2, refused, false, nil}, // above the cap
			{"externs", math.MaxUint32, refused, false, nil},
			{"externs", 1<<20 - 3, 3, false, []int64{(1<<20 - 3) * 8}},
			{"pages", 8, refused, false, nil}, // above the limit, with the tables
			{"pages", 7, 3, false, []int64{7 * pageSize}},
		} {
			host.stingy, host.asked = step.stingy, nil
			if got, err := instance.Call(t.Context(), step.export, step.by); err != nil || got != step.want || !slices.Equal(host.asked, step.asked) {
				t.Errorf("%+v: got %d, %v, after asking for %d", step, got, err, host.asked)
			}
		}
	})
}

// Long fills and copies are cut into chunks.
func TestLongBulkInstructions(t *testing.T) {
	const size, operands = 80 * pageSize, "\x20\x00\x20\x01\x20\x02"
	m := newTiny()
	m.memories = []string{"\x00" + unsigned(size/pageSize)}
	m.exports["fill"], m.exports["copy"] = function{"iii", "", operands + opFill}, function{"iii", "", operands + opCopy}
	onEachEngine(t, func(t *testing.T, r *rig) {
		source, instance := rand.NewChaCha8([32]byte{}), r.bare(m, &meter{})
		random, want := rand.New(source), make([]byte, size)
		for _, n := range []uint32{0, 1, 1 << 20, 1<<20 + 1, 2 << 20, 3<<20 + 12345, size - 1, size} {
			for range 4 {
				_, _ = source.Read(want)
				copy(instance.Memory(), want)
				to, from := random.Uint32N(size-n+1), random.Uint32N(size-n+1)
				_, err := instance.Call(t.Context(), "copy", to, from, n)
				if copy(want[to:], want[from:from+n]); err != nil || !bytes.Equal(instance.Memory(), want) {
					t.Fatalf("copying %d bytes from %d to %d: %v", n, from, to, err)
				}
				_, err = instance.Call(t.Context(), "fill", to, 7, n)
				if copy(want[to:], bytes.Repeat([]byte{7}, int(n))); err != nil || !bytes.Equal(instance.Memory(), want) {
					t.Fatalf("filling %d bytes at %d: %v", n, to, err)
				}
			}
		}
		for _, args := range [][]uint32{{1, 0, size}, {0, 1, math.MaxUint32}, {2 << 20, 1 << 20, math.MaxUint32}, {math.MaxUint32, 0, 2 << 20}} {
			for _, export := range []string{"fill", "copy"} {
				if _, err := r.bare(m, &meter{}).Call(t.Context(), export, args...); err == nil {
					t.Errorf("%s%d did not trap", export, args)
				}
			}
		}
	})
}

// wazero reads only the first byte of a vector instruction's number, so it would take the bytes of
// this constant for code, which names the global of the countdown.
func TestCodeCannotHideInAConstant(t *testing.T) {
	hidden := constant(1<<20) + "\x24\x00"
	m := running("\xfd\x8c\x00" + hidden + strings.Repeat("\x01", 16-len(hidden)) + opDrop)
	onEachEngine(t, func(t *testing.T, r *rig) {
		_, err := r.bare(m, &meter{}).Call(t.Context(), "run")
		check(t, err)
	})
}

func TestAdditionsAreHidden(t *testing.T) {
	m := running("")
	m.start = "run"
	onEachEngine(t, func(t *testing.T, r *rig) {
		module := r.bareModule(m)
		if _, shown := module.Exports()[rewrite.ExportStart]; shown || !slices.Equal(module.Imports(), onlyImport) {
			t.Errorf("the module shows %v and %v", module.Imports(), module.Exports())
		}
	})
}

func TestModulesCloseOnTheirOwn(t *testing.T) {
	m := running("", slices.Repeat([]string{callTo(1)}, 1000)...)
	m.data = strings.Repeat("x", 1<<20)
	wasm := m.assemble()
	onEachEngine(t, func(t *testing.T, r *rig) {
		e := r.bareEngine(t.TempDir())
		compile := func() engine.Module {
			module, err := e.Compile(wasm, sandbox.Digest(wasm))
			check(t, err)
			return module
		}
		heap := func() int64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.GC() // for what finalizers let go
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		kept, before := compile(), heap()
		for range 100 {
			next := compile()
			kept.Close()
			kept = next
			instance, err := kept.Instantiate(t.Context(), &meter{}, r.limits.Memory)
			check(t, err)
			_, err = instance.Call(t.Context(), "run")
			check(t, err)
			instance.Close()
		}
		if kept.Close(); heap()-before > 20<<20 {
			t.Errorf("%d MiB are left behind", (heap()-before)>>20)
		}
	})
}
