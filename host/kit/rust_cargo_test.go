package kit_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/host/kit"
	"github.com/sinkhost/sinkhost/test/built"
)

func TestRustWorkspaceMember(t *testing.T) {
	built.NeedToolchain(t, "rust")
	root := t.TempDir()
	member := filepath.Join(root, "my member")
	write := func(path, text string) {
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text), 0o644) != nil {
			t.Fatal("cannot write", path)
		}
	}
	write(root+"/Cargo.toml", "[workspace]\nmembers = ['my member']\n")
	write(member+"/Cargo.toml", "[package]\nname = 'my-member'\nversion = '1.0.0'\n[lib]\ncrate-type = ['rlib', 'cdylib']\n")
	write(member+"/connector.yaml", "{name: mine, version: 1, abi: 1, sink_types: [upsert], guarantee: at-least-once}")
	write(member+"/src/lib.rs", "fn f() { missing() }")
	var messages strings.Builder
	if _, err := kit.Build(t.Context(), member, "", &messages); err == nil || !strings.Contains(messages.String(), "cannot find function `missing`") {
		t.Errorf("bad code gives %v and %q", err, &messages)
	}

	write(member+"/src/lib.rs", `#[no_mangle] pub extern "C" fn the_export() {}`)
	path, err := kit.Build(t.Context(), member, "", &messages)
	if wasm, _ := os.ReadFile(path); err != nil || !strings.Contains(string(wasm), "the_export") {
		t.Errorf("%v\n%s", err, &messages)
	}
}
