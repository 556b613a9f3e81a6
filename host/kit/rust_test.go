package kit

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// fakeRust puts a toolchain with these targets into a new home, and nothing on the PATH. Its cargo prints
// the file "report" of the folder that it runs in, and makes own.wasm of its arguments.
func fakeRust(t *testing.T, targets ...string) (home string) {
	home = t.TempDir()
	for name, value := range map[string]string{"HOME": home, "PATH": home, "CARGO_HOME": "", "RUSTC": "", "CARGO_BUILD_TARGET": ""} {
		t.Setenv(name, value)
	}
	all := files{
		".cargo/bin/rustc":                          []byte("#!/bin/sh\necho \"$HOME\"\n"),
		".cargo/bin/cargo":                          []byte("#!/bin/sh\necho \"$@\" >own.wasm && /bin/cat report\n"),
		"lib/rustlib/wasm32-wasip1/lib/left-behind": nil,
	}
	for _, target := range targets {
		all["lib/rustlib/"+target+"/lib/libstd-1.rlib"] = nil
	}
	if all.write(home) != nil || os.Chmod(home+"/.cargo/bin/rustc", 0o755) != nil || os.Chmod(home+"/.cargo/bin/cargo", 0o755) != nil {
		t.Fatal("cannot make the toolchain")
	}
	return home
}

// buildFake gives the module, or the error. An artifact is the folder of its package and its file.
func buildFake(t *testing.T, artifacts ...[2]string) string {
	dir, report := t.TempDir(), "printed by a macro\n"
	for _, a := range artifacts {
		report += fmt.Sprintf(`{"reason": "compiler-artifact", "manifest_path": %q, "target": {"kind": [%q]}, "filenames": ["x.rlib", %q]}`+"\n",
			filepath.Join(dir, a[0], "Cargo.toml"), strings.TrimPrefix(filepath.Ext(a[1]), "."), filepath.Join(dir, a[1]))
	}
	if err := (files{"Cargo.toml": nil, "report": []byte(report), "other.wasm": []byte("other")}).write(dir); err != nil {
		t.Fatal(err)
	}
	if err := compileRust(t.Context(), job{dir: dir, output: dir + "/module", messages: io.Discard}); err != nil {
		return err.Error()
	}
	module, _ := os.ReadFile(dir + "/module")
	return string(module)
}

func TestRustTargets(t *testing.T) {
	const wasi, bare = "wasm32-wasip1", "wasm32-unknown-unknown"
	for _, c := range []struct {
		installed   []string
		asked, want string
	}{
		{[]string{bare}, "", "--target " + bare},
		{[]string{bare, wasi}, "", "--target " + wasi},
		{[]string{bare, "wasm32-wasi"}, "", "--target wasm32-wasi "},
		{[]string{bare, wasi}, bare, "--target " + bare},
		{[]string{bare}, wasi, "rustup target add " + wasi},
		{[]string{bare}, "wasm32-wasip2", "a host cannot load"},
		{nil, "", "rustup target add " + bare},
	} {
		fakeRust(t, c.installed...)
		t.Setenv("CARGO_BUILD_TARGET", c.asked)
		if got := buildFake(t, [2]string{".", "own.wasm"}); !strings.Contains(got, c.want) {
			t.Errorf("with %v, asking for %q: %s", c.installed, c.asked, got)
		}
	}
}

func TestRustIsMissingOrBroken(t *testing.T) {
	home := fakeRust(t, "wasm32-wasip1")
	if err := os.WriteFile(home+"/.cargo/bin/rustc", []byte("#!/bin/sh\necho no default toolchain >&2; exit 1\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	if got := buildFake(t); !strings.Contains(got, "no default toolchain") {
		t.Errorf("a broken one gives %s", got)
	}
	t.Setenv("CARGO_HOME", t.TempDir())
	if got := buildFake(t); !strings.Contains(got, "https://rustup.rs") {
		t.Errorf("none gives %s", got)
	}
}

func TestRustArtifacts(t *testing.T) {
	fakeRust(t, "wasm32-wasip1")
	for _, c := range []struct {
		artifacts [][2]string
		want      string
	}{
		{[][2]string{{"dependency", "other.wasm"}, {".", "script.custom-build"}, {".", "own.wasm"}}, "build --release"},
		{[][2]string{{"library", "a.rlib"}, {"member", "other.wasm"}}, "other"},
		{[][2]string{{"a", "other.wasm"}, {"b", "own.wasm"}}, "the workspace makes several modules"},
		{[][2]string{{"dependency", "other.wasm"}, {".", "own.rlib"}}, "cargo made no module"},
		{nil, "cargo made no module"},
	} {
		if got := buildFake(t, c.artifacts...); !strings.HasPrefix(got, c.want) {
			t.Errorf("%v gives %s", c.artifacts, got)
		}
	}
}
