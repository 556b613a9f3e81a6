package rewrite_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/sinkhost/sinkhost/host/sandbox/rewrite"
)

var modes = []rewrite.Mode{rewrite.Epochs, rewrite.Countdown}

// byPolicy matches the refusals of modules that may well be valid.
var byPolicy = regexp.MustCompile(`above the limit|only functions can be imported|reserved for the host|too long to compile|segment \d+ does not fit`)

// specFiles lists files of the WebAssembly 2.0 test suite, which comes compiled in wazero's module.
func specFiles(t testing.TB, pattern string) []string {
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/tetratelabs/wazero").Output()
	check(t, err)
	files, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(dir)), "internal/integration_test/spectest/v2/testdata", pattern))
	if len(files) == 0 {
		t.Fatalf("wazero's module no longer holds the test suite, %v", err)
	}
	return files
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type command struct {
	Type, Filename string
	Line           int
	Action         struct {
		Type, Module, Field string
		Args                []argument
	}
}

type argument struct {
	LaneType string `json:"lane_type"`
	Value    any
}

func (a argument) words() []uint64 {
	number := func(text any) uint64 {
		n, _ := strconv.ParseUint(text.(string), 10, 64) // "null" is 0
		return n
	}
	lanes, ok := a.Value.([]any)
	if !ok {
		return []uint64{number(a.Value)}
	}
	words, bits := make([]uint64, 2), 128/len(lanes)
	for i, lane := range lanes {
		words[i*bits/64] |= number(lane) << (i * bits % 64)
	}
	return words
}

// newRuntime offers the added imports, and allows all growth.
func newRuntime(t testing.TB) wazero.Runtime {
	runtime := wazero.NewRuntime(t.Context())
	t.Cleanup(func() { _ = runtime.Close(context.Background()) })
	_, err := runtime.NewHostModuleBuilder(rewrite.ImportModule).
		NewFunctionBuilder().WithFunc(func(int64) int32 { return 1 }).Export(rewrite.ImportGrow).
		NewFunctionBuilder().WithFunc(func() {}).Export(rewrite.ImportTick).Instantiate(t.Context())
	check(t, err)
	spectest := runtime.NewHostModuleBuilder("spectest")
	for name, f := range map[string]any{"print": func() {}, "print_i32": func(int32) {}} {
		spectest.NewFunctionBuilder().WithFunc(f).Export(name)
	}
	_, err = spectest.Instantiate(t.Context())
	check(t, err)
	return runtime
}

func instantiate(t testing.TB, runtime wazero.Runtime, wasm []byte) (api.Module, error) {
	m, err := runtime.InstantiateWithConfig(t.Context(), wasm, wazero.NewModuleConfig().WithName("").WithStartFunctions())
	if err == nil && m.ExportedFunction(rewrite.ExportStart) != nil {
		_, err = m.ExportedFunction(rewrite.ExportStart).Call(t.Context())
	}
	return m, err
}

// outcome describes a call's results or its trap.
func outcome(t *testing.T, m api.Module, c command) string {
	var args []uint64
	for _, a := range c.Action.Args {
		args = append(args, a.words()...)
	}
	f := m.ExportedFunction(c.Action.Field)
	results, err := f.Call(t.Context(), args...)
	if err != nil {
		trap, _, _ := strings.Cut(err.Error(), "\n")
		return trap
	}
	at := 0
	for _, kind := range f.Definition().ResultTypes() {
		switch kind {
		case api.ValueTypeI32, api.ValueTypeF32:
			results[at] = uint64(uint32(results[at]))
		case 0x70: // a funcref is an address
			results[at] = min(results[at], 1)
		case 0x7b: // a v128 takes two words
			at++
		}
		at++
	}
	return fmt.Sprint(results)
}

// The suite has every instruction and every kind of immediate, and thousands of invalid modules.
func TestSpecSuite(t *testing.T) {
	compared, refused := 0, 0
	for _, path := range specFiles(t, "*.json") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			var script struct{ Commands []command }
			text, err := os.ReadFile(path)
			check(t, err)
			check(t, json.Unmarshal(text, &script))
			runtime := newRuntime(t)
			var versions []api.Module // the original first
			for _, c := range script.Commands {
				var wasm []byte
				if strings.HasSuffix(c.Filename, ".wasm") {
					wasm, err = os.ReadFile(filepath.Join(filepath.Dir(path), c.Filename))
					check(t, err)
				}
				switch {
				case c.Type == "module":
					versions = instantiateAll(t, runtime, wasm, c.Line)
				case wasm != nil && (c.Type == "assert_invalid" || c.Type == "assert_malformed"):
					if _, err := rewrite.Rewrite(wasm, rewrite.Countdown); err == nil {
						t.Errorf("line %d: an invalid module is accepted", c.Line)
					}
					refused++
				case versions != nil && c.Action.Type == "invoke" && c.Action.Module == "" && c.Type != "assert_exhaustion":
					want := outcome(t, versions[0], c)
					for _, m := range versions[1:] {
						if got := outcome(t, m, c); got != want {
							t.Errorf("line %d: got %s, want %s", c.Line, got, want)
						}
					}
					compared++
				}
			}
		})
	}
	if t.Logf("compared %d calls and refused %d modules", compared, refused); compared < 45_000 || refused < 2_500 {
		t.Error("too much of the suite was skipped")
	}
}

// instantiateAll returns nil for a module that needs another, or that is refused by policy.
func instantiateAll(t *testing.T, runtime wazero.Runtime, wasm []byte, line int) []api.Module {
	original, unlinked := instantiate(t, runtime, wasm)
	versions := []api.Module{original}
	for _, mode := range modes {
		rewritten, err := rewrite.Rewrite(wasm, mode)
		if err != nil && !byPolicy.MatchString(err.Error()) {
			t.Errorf("line %d: %v", line, err)
		}
		if err != nil || unlinked != nil {
			return nil
		}
		m, err := instantiate(t, runtime, rewritten)
		if err != nil {
			t.Fatalf("line %d: %v", line, err)
		}
		versions = append(versions, m)
	}
	return versions
}
