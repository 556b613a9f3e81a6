package rewrite_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/sinkhost/sinkhost/host/sandbox/rewrite"
)

func buildWorkload(b *testing.B) []byte {
	path := filepath.Join(b.TempDir(), "workload.wasm")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-buildmode=c-shared", "-o", path, "./testdata/workload")
	cmd.Env = append(cmd.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if messages, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, messages)
	}
	wasm, err := os.ReadFile(path)
	check(b, err)
	return wasm
}

func BenchmarkRewrite(b *testing.B) {
	wasm := buildWorkload(b)
	b.SetBytes(int64(len(wasm)))
	for b.Loop() {
		_, err := rewrite.Rewrite(wasm, rewrite.Countdown)
		check(b, err)
	}
}

// BenchmarkCountdown reports a Go guest's time on wazero with the countdown, over its time without.
// The two take turns, and each counts with its best run, so that other load cancels out.
func BenchmarkCountdown(b *testing.B) {
	wasm, runtime := buildWorkload(b), newRuntime(b)
	wasi_snapshot_preview1.MustInstantiate(b.Context(), runtime)
	rewritten, err := rewrite.Rewrite(wasm, rewrite.Countdown)
	check(b, err)
	var guests [2]api.Module
	for i, version := range [][]byte{wasm, rewritten} {
		guests[i], err = runtime.InstantiateWithConfig(b.Context(), version, wazero.NewModuleConfig().WithName("").WithStartFunctions("_initialize"))
		check(b, err)
	}
	for _, work := range []string{"json", "columns", "sort", "deflate"} {
		b.Run(work, func(b *testing.B) {
			best := [2]time.Duration{time.Hour, time.Hour}
			for b.Loop() {
				for i, guest := range guests {
					began := time.Now()
					_, err := guest.ExportedFunction(work).Call(b.Context())
					check(b, err)
					best[i] = min(best[i], time.Since(began))
				}
			}
			b.ReportMetric(float64(best[1])/float64(best[0]), "ratio")
		})
	}
}
