package built

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// onPath does for this process what `make -s env` does for a shell, and has all Rust share one folder of builds.
var onPath = sync.OnceValue(func() error {
	path := os.Getenv("PATH")
	for _, language := range []string{"c", "rust"} {
		path = filepath.Join(Root(), ".cache", language, "bin") + string(os.PathListSeparator) + path
	}
	return errors.Join(os.Setenv("PATH", path), os.Setenv("CARGO_TARGET_DIR", filepath.Join(Root(), ".cache", "rust-target")))
})

// NeedToolchain puts what `make toolchains` has installed on PATH. It skips the test under -short, and when
// the language, rust or c, cannot be built for WebAssembly unless CI is "true". Go is always there.
func NeedToolchain(t testing.TB, language string) {
	t.Helper()
	if language == "go" {
		return
	} else if testing.Short() {
		t.Skip("needs a toolchain, which -short leaves out")
	}
	if err := onPath(); err != nil {
		t.Fatal(err)
	}
	if hasToolchain(language) {
		return
	}
	stop := t.Skipf
	if os.Getenv("CI") == "true" {
		stop = t.Fatalf
	}
	stop("there is no %s toolchain for WebAssembly; run `make toolchains`", language)
}

func hasToolchain(language string) bool {
	if language == "c" {
		probe := exec.Command("clang", "--target=wasm32-wasi", "-fsyntax-only", "-include", "stdio.h", "-xc", os.DevNull)
		return probe.Run() == nil
	}
	root, err := exec.Command("rustc", "--print", "sysroot").Output()
	if err != nil {
		return false
	}
	targets, _ := filepath.Glob(filepath.Join(string(root[:len(root)-1]), "lib", "rustlib", "wasm32-*"))
	return len(targets) > 0
}
