package sandbox_test

import (
	"os"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/test/built"
)

func TestMain(m *testing.M) {
	sandbox.ActIfRehearsing()
	os.Exit(m.Run())
}

func TestARehearsalIsBoundedAndFillsTheCache(t *testing.T) {
	large, err := built.Version("test/connectors/probe", "1")
	check(t, err)
	onEachEngine(t, func(t *testing.T, r *rig) {
		dir := t.TempDir()
		runtime, err := sandbox.NewRuntime(r.engine, dir)
		check(t, err)
		defer runtime.Close()
		wantError(t, runtime.Rehearse(t.Context(), large, sandbox.Budget{Memory: 1 << 20, CPU: forever}), abi.Exhausted, "quota memory")
		wantError(t, runtime.Rehearse(t.Context(), large, sandbox.Budget{Memory: 1 << 40, CPU: 1}), abi.Exhausted, "of CPU")
		for _, wasm := range [][]byte{[]byte("not a module"), newTiny().assemble()} {
			check(t, runtime.Rehearse(t.Context(), wasm, sandbox.Budget{Memory: 1 << 40, CPU: forever}))
		}
		if files := filesIn(t, dir); len(files) != 1 {
			t.Errorf("the cache holds %q", files)
		}
	})
}
