package sandbox_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
	"github.com/sinkhost/sinkhost/host/sandbox/rewrite"
	"github.com/sinkhost/sinkhost/internal/redact"
	"github.com/sinkhost/sinkhost/test/built"
)

const (
	crashes      = "testdata/crashes"
	stackHeading = "WebAssembly stack, innermost first:"
)

func buildGuest(t *testing.T, command string) []byte {
	t.Helper()
	output, args := filepath.Join(t.TempDir(), "guest.wasm"), strings.Fields(command)
	cmd := exec.CommandContext(t.Context(), args[0], append(args[1:], "-o", output)...)
	cmd.Dir = crashes
	if messages, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, messages)
	}
	wasm, err := os.ReadFile(output)
	check(t, err)
	return wasm
}

// lineOf returns FILE:LINE of the line that ends in a comment.
func lineOf(t *testing.T, file, comment string) string {
	text, err := os.ReadFile(filepath.Join(crashes, file))
	check(t, err)
	before, _, found := strings.Cut(string(text), "// "+comment+"\n")
	if !found {
		t.Fatalf("%s has no comment %q", file, comment)
	}
	return fmt.Sprintf("%s:%d", file, strings.Count(before, "\n")+1)
}

func frame(name, line string) string { return "\n  " + name + "\n      at " + line }

// crash calls an export that must not return on each engine, and checks that the traces are equal.
func crash(t *testing.T, wasm []byte, export string, secrets ...string) (trace string, err error) {
	t.Helper()
	var traces []string
	onEachEngine(t, func(t *testing.T, r *rig) {
		if r.secrets = redact.New(secrets...); export == abi.ExportBeginEpoch {
			r.limits.Compute = 300 * time.Millisecond
		}
		module, refusal := r.compile(wasm, built.Cache())
		check(t, refusal)
		switch instance, ctx := r.start(module), t.Context(); export {
		case abi.ExportValidate:
			err = instance.Validate(ctx, abi.Sink{})
		case abi.ExportDescribe:
			_, err = instance.Describe(ctx, abi.Sink{})
		case abi.ExportOpen:
			_, err = instance.Open(ctx, abi.Sink{})
		case abi.ExportBeginEpoch:
			err = instance.BeginEpoch(ctx, abi.Epoch{})
		case abi.ExportBarrier:
			_, err = instance.Barrier(ctx, abi.Epoch{})
		}
		trace = sandbox.Trace(fmt.Errorf("wrapped: %w", err))
		if traces = append(traces, trace); r.log.count(fmt.Sprintf("trace=%q", trace)) != 1 {
			t.Errorf("the trace of %v is not in the log once:\n%s", err, r.log)
		}
	})
	if len(slices.Compact(traces)) != 1 {
		t.Errorf("the engines differ:\n%s", strings.Join(traces, "\n---\n"))
	}
	return trace, err
}

func wantTrace(t *testing.T, trace string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(trace, part) {
			t.Errorf("%q is not in the trace:\n%s", part, trace)
		}
	}
}

const clang = "clang --target=wasm32-wasi -mexec-model=reactor -mbulk-memory -O1 -w "

func TestTracesOfC(t *testing.T) {
	built.NeedToolchain(t, "c")
	at := func(name, comment string) string { return frame(name, lineOf(t, "guest.c", comment)) }
	for _, version := range []string{"-gdwarf-4", "-gdwarf-5"} {
		t.Run(version, func(t *testing.T) {
			wasm := buildGuest(t, clang+version+" guest.c")
			trace, err := crash(t, wasm, abi.ExportValidate)
			wantError(t, err, abi.Fatal, "sink_validate: Assertion failed: size < 0")
			wantTrace(t, trace, "Assertion failed: size < 0 (guest.c: check_size", at("check_size", "asserts")+at("sink_validate", "validates"))
			for export, want := range map[string]string{
				abi.ExportOpen:       at("peek", "peeks") + at("sink_open", "opens"),
				abi.ExportDescribe:   at("wipe", "wipes") + at("sink_describe", "describes"), // traps in a function that the host added
				abi.ExportBeginEpoch: at("spin", "spins") + at("sink_begin_epoch", "begins"),
			} {
				if trace, _ := crash(t, wasm, export); trace != stackHeading+want {
					t.Errorf("the trace of %s is\n%s\nand not%s", export, trace, want)
				}
			}
		})
	}
}

func TestTracesWithoutLines(t *testing.T) {
	built.NeedToolchain(t, "c")
	wasm := buildGuest(t, clang+"guest.c")
	wasm = bytes.ReplaceAll(wasm, []byte(".debug_line"), []byte(".other_line")) // the C library may bring some
	if trace, _ := crash(t, wasm, abi.ExportOpen); trace != stackHeading+"\n  peek\n  sink_open" {
		t.Errorf("the trace is\n%s", trace)
	}
	if trace, _ := crash(t, wasm, abi.ExportBarrier); trace != stackHeading+strings.Repeat("\n  descend", engine.MaxFrames)+"\n  …" {
		t.Errorf("the trace of endless recursion is\n%s", trace)
	}
}

func TestTracesOfRust(t *testing.T) {
	built.NeedToolchain(t, "rust")
	const rustc = "rustc --edition=2021 --crate-type=cdylib -Copt-level=1 -Cdebuginfo=line-tables-only --target=wasm32-unknown-unknown guest.rs"
	picks := lineOf(t, "guest.rs", "picks")
	t.Run("without WASI", func(t *testing.T) {
		wasm := buildGuest(t, rustc)
		if outline, err := rewrite.Inspect(wasm); err != nil || len(outline.Imports()) > 0 {
			t.Fatalf("the module must import nothing: %v", err)
		}
		trace, _ := crash(t, wasm, abi.ExportValidate)
		wantTrace(t, trace, "core::panicking::panic_bounds_check\n", "::pick\n", frame("sink_validate", lineOf(t, "guest.rs", "validates")))
	})
	t.Run("with a report", func(t *testing.T) {
		trace, err := crash(t, buildGuest(t, rustc+" --cfg=hook -Csymbol-mangling-version=v0"), abi.ExportValidate)
		wantError(t, err, abi.Fatal, "sink_validate: panicked at "+picks, "the len is 3")
		wantTrace(t, trace, "panicked at "+picks, "index out of bounds: the len is 3", "<guest::Shelf>::pick\n")
		if strings.Contains(trace, "__rust_start_panic") {
			t.Errorf("the frames of panicking itself are in the trace:\n%s", trace)
		}
	})
}

func TestTracesOfGo(t *testing.T) {
	slowOnEachEngine(t, func(t *testing.T, r *rig) {
		r.secrets = redact.New("hunter2hunter2")
		_, err := r.do(props{"do": "panic", "text": "hunter2hunter2 \x1b[2J" + strings.Repeat("long ", 400)})
		wantError(t, err, abi.Fatal, `panic: [secret] \x1b[2J`)
		wantTrace(t, sandbox.Trace(err), `panic: [secret] \x1b[2J`, "main.(*probe).panic(", "probe/process.go:", stackHeading)
		if len(err.Error()) > 1200 {
			t.Errorf("the error has %d bytes", len(err.Error()))
		}

		instance := r.open(props{"do": "fail", "text": "no"})
		if _, err = r.act(instance); err == nil || sandbox.Trace(err) != "" {
			t.Errorf("%v has the trace %q", err, sandbox.Trace(err))
		}
		r.limits.Compute = 2 * time.Second
		_, err = r.do(props{"do": "spin"})
		wantError(t, err, abi.Exhausted, "--call-timeout")
		wantTrace(t, sandbox.Trace(err), stackHeading+"\n  ")
	})
}

func TestTraceHoldsOnlyTheReport(t *testing.T) {
	const report = "thread '<unnamed>' panicked at src/lib.rs:3:5:\nno cheese"
	text := "before\n\n" + report + "\nnote: run with `RUST_BACKTRACE=1` environment variable to display a backtrace\n"
	m := newTiny()
	m.need("wasi_snapshot_preview1", "fd_write", "iiii", "i")
	m.data = string(binary.LittleEndian.AppendUint64(nil, uint64(len(text))<<32|(dataAt+8))) + text
	m.on(abi.ExportValidate, constant(2)+constant(dataAt)+constant(1)+constant(0)+callTo(0)+opUnreachable)
	onEachEngine(t, func(t *testing.T, r *rig) {
		err := r.try(m)
		if !strings.HasPrefix(sandbox.Trace(err), report+"\n\n"+stackHeading) || r.log.count("msg=before") != 1 ||
			!strings.HasSuffix(err.Error(), "sink_validate: panicked at src/lib.rs:3:5: no cheese") {
			t.Errorf("got %v with the trace\n%s\nand the log\n%s", err, sandbox.Trace(err), r.log)
		}
	})
}

func TestTracesTakeAnyNames(t *testing.T) {
	m := newTiny()
	first := len(m.exports)
	m.on(abi.ExportValidate, callTo(first)+constant(0))
	m.hidden = []string{callTo(first + 1), callTo(first + 2), callTo(first + 3), opUnreachable}
	names := unsigned(3)
	for n, name := range []string{"key hunter2hunter2", "a\nb\x1b[2J\u202e\xff", strings.Repeat("x", 4000)} {
		names += unsigned(first+n) + sized(name)
	}
	custom := func(name, payload string) string { return "\x00" + sized(sized(name)+payload) }
	wasm := append(m.assemble(), custom("name", "\x01"+sized(names))+custom(".debug_line", "damaged")...)
	trace, _ := crash(t, wasm, abi.ExportValidate, "hunter2hunter2")
	wantTrace(t, trace, fmt.Sprintf(":\n  function %d\n  xxx", first+3), "x…\n  "+`a\nb\x1b[2J\u202e`+"\uFFFD\n  key [secret]\n")
	if len(trace) > 500 || strings.ContainsFunc(trace, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
		t.Errorf("the trace is %q", trace)
	}
}
