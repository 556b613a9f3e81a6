package kit_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/host/kit"
	"github.com/sinkhost/sinkhost/test/built"
)

func writeCFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
}

func newCFolder(t *testing.T, files map[string]string) string {
	dir := filepath.Join(t.TempDir(), "a $folder")
	writeCFiles(t, dir, map[string]string{"connector.yaml": "{name: mine, version: 1, abi: 1, sink_types: [upsert], guarantee: at-least-once}"})
	writeCFiles(t, dir, files)
	return dir
}

// buildC returns the module, or else the error and the compiler's messages.
func buildC(t *testing.T, dir string) (wasm []byte, failure string) {
	var messages bytes.Buffer
	path, err := kit.Build(t.Context(), dir, "", &messages)
	if err == nil {
		wasm, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, err.Error() + "\n" + messages.String()
	}
	return wasm, ""
}

func TestCScaffold(t *testing.T) {
	built.NeedToolchain(t, "c")
	dir := filepath.Join(t.TempDir(), "acme")
	if err := kit.New(dir, "c"); err != nil {
		t.Fatal(err)
	}
	if printed, err := exec.CommandContext(t.Context(), "make", "-sC", dir, "test", "CFLAGS=-Werror").CombinedOutput(); err != nil || !bytes.Contains(printed, []byte("ok\n")) {
		t.Errorf("make test: %v\n%s", err, printed)
	}
	own, failure := buildC(t, dir)
	if !bytes.Contains(own, []byte("on_commit")) || !bytes.Contains(own, []byte("connector.c")) || bytes.Contains(own, []byte(dir)) {
		t.Errorf("the module should name functions and files, and no folder: %s", failure)
	}
	if err := os.RemoveAll(filepath.Join(dir, "sinkhost-sdk")); err != nil {
		t.Fatal(err)
	}
	if embedded, failure := buildC(t, dir); !bytes.Equal(embedded, own) {
		t.Errorf("the binary's header makes another module: %s", failure)
	}
}

func TestCSourcesAndFlags(t *testing.T) {
	built.NeedToolchain(t, "c")
	dir := newCFolder(t, map[string]string{
		"sinkhost-sdk/sinkhost.h": `#define OWN "the folder's header"`,
		"-one.c":                  "#include \"sinkhost.h\"\nconst char *two(void); const char *one(int i) { return i ? OWN : two(); }",
		"two.c":                   "const char *two(void) { return TEXT; }",
		"two_test.c":              "not C",
		".#two.c":                 "not C",
		"compile_flags.txt":       "\uFEFF-DTEXT=\"a flag's text\"\r\n\n-Werror\n-Wl,--export=one\n",
	})
	if wasm, failure := buildC(t, dir); !bytes.Contains(wasm, []byte("the folder's header")) || !bytes.Contains(wasm, []byte("a flag's text")) {
		t.Errorf("the module lacks a text: %s", failure)
	}
	for source, want := range map[string]string{
		"const char *two(void) { missing(); return 0; }": "compiling two.c with clang",
		"": "undefined symbol: two",
	} {
		writeCFiles(t, dir, map[string]string{"two.c": source, "compile_flags.txt": "-Wl,--export=one"})
		if _, failure := buildC(t, dir); !strings.Contains(failure, want) {
			t.Errorf("%q gives %q", source, failure)
		}
	}
	if _, failure := buildC(t, newCFolder(t, map[string]string{"only_test.c": ""})); !strings.Contains(failure, "no C source other than tests") {
		t.Errorf("tests alone give %q", failure)
	}
}

// The real clang is shown a wasi-sdk's folder, which gets its parts one after another.
func TestCNamesWhatIsMissing(t *testing.T) {
	built.NeedToolchain(t, "c")
	clang, err := exec.LookPath("clang")
	if err != nil {
		t.Fatal(err)
	}
	sdk, dir := t.TempDir(), newCFolder(t, map[string]string{"main.c": "#error compiled"})
	want := func(words ...string) (failure string) {
		t.Helper()
		_, failure = buildC(t, dir)
		for _, word := range words {
			if absent, negated := strings.CutPrefix(word, "!"); strings.Contains(failure, absent) == negated {
				t.Errorf("%q does not fit %q", failure, word)
			}
		}
		return failure
	}
	t.Setenv("WASI_SYSROOT", "")
	t.Setenv("WASI_SDK_PATH", sdk)
	want("WASI_SDK_PATH", "has no bin/clang")

	writeCFiles(t, sdk, map[string]string{"bin/clang": "#!/bin/sh\necho 'x86-64 - 64-bit X86'\n"})
	want("cannot compile to WebAssembly")

	// A dry run names the linker by its path only if clang finds it, which this script undoes until there is one.
	writeCFiles(t, sdk, map[string]string{"bin/clang": `#!/bin/sh
[ ! -e "$WASI_SDK_PATH/bin/wasm-ld" ] || exec "$REAL_CLANG" -resource-dir "$WASI_SDK_PATH/lib/clang/99" "$@"
"$REAL_CLANG" -resource-dir "$WASI_SDK_PATH/lib/clang/99" "$@" 2>&1 | sed 's|^ "[^"]*wasm-ld[^"]*"| "wasm-ld"|'
`})
	t.Setenv("REAL_CLANG", clang)
	want("the C library", "the linker wasm-ld", "builtins", "apt-get install wasi-libc lld libclang-rt-dev-wasm32`")
	writeCFiles(t, sdk, map[string]string{"share/wasi-sysroot/lib/wasm32-wasip1/libc.a": ""})
	want("!the C library", "apt-get install lld libclang-rt-dev-wasm32`")
	writeCFiles(t, sdk, map[string]string{"bin/wasm-ld": ""})
	_, builtins, _ := strings.Cut(want("!the linker", "apt-get install libclang-rt-dev-wasm32`"), "("+sdk)
	builtins, _, _ = strings.Cut(builtins, ")")
	writeCFiles(t, sdk, map[string]string{builtins: ""})
	want("#error compiled")

	t.Setenv("WASI_SYSROOT", dir)
	want("WASI_SYSROOT is", "libc.a")

	t.Setenv("WASI_SDK_PATH", "")
	t.Setenv("PATH", dir)
	if failure := want(); !strings.Contains(failure, "WASI_SYSROOT is") { // unless the machine has a clang in a usual place
		want("needs clang", "apt-get install clang lld wasi-libc libclang-rt-dev-wasm32")
	}
}
