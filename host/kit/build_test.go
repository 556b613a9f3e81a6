package kit

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/internal/manifest"
)

func TestBuild(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	var messages bytes.Buffer
	if _, err := Build(t.Context(), dir, "", &messages); err == nil || !strings.Contains(err.Error(), "has no connector.yaml") {
		t.Errorf("an empty folder gives %v", err)
	}

	write("go.mod", "module mine\ngo 1.26\n")
	write("connector.yaml", "{name: mine, version: 1.10, abi: 1, sink_types: [upsert], guarantee: at-least-once}")
	write("main.go", "package main\nfunc main() { missing() }\n")
	_, err := Build(t.Context(), dir, "", &messages)
	if left, _ := os.ReadDir(dir); err == nil || !strings.Contains(messages.String(), "undefined: missing") || len(left) != 3 {
		t.Errorf("bad code gives %v and %q, and leaves %v", err, &messages, left)
	}

	write("main.go", "package main\nfunc main() {}\n")
	for output, want := range map[string]string{"": dir + "/mine.wasm", other: other + "/mine.wasm", other + "/new/x.wasm": other + "/new/x.wasm"} {
		if got, err := Build(t.Context(), dir, output, &messages); err != nil || got != want {
			t.Fatalf("output %q: got %q, %v", output, got, err)
		}
		wasm, _ := os.ReadFile(want)
		if m, err := manifest.Extract(wasm); err != nil || m.Version != "1.10" {
			t.Errorf("the manifest is %+v, %v", m, err)
		}
	}
}

func TestBuildBelowAGoWorkspace(t *testing.T) {
	root := t.TempDir()
	const yaml = "{name: mine, version: 1, abi: 1, sink_types: [upsert], guarantee: at-least-once}"
	err := files{
		"go.work":               []byte("go 1.26\nuse ./library\nuse ./member\n"),
		"library/go.mod":        []byte("module library\ngo 1.26\n"),
		"library/library.go":    []byte("package library\n"),
		"member/go.mod":         []byte("module member\ngo 1.26\n"),
		"member/main.go":        []byte("package main\nimport _ \"library\"\nfunc main() {}\n"),
		"member/connector.yaml": []byte(yaml),
		"apart/go.mod":          []byte("module apart\ngo 1.26\n"),
		"apart/main.go":         []byte("package main\nfunc main() {}\n"),
		"apart/connector.yaml":  []byte(yaml),
	}.write(root)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"member", "apart"} {
		var messages bytes.Buffer
		if _, err := Build(t.Context(), filepath.Join(root, name), "", &messages); err != nil {
			t.Errorf("%s: %v\n%s", name, err, &messages)
		}
	}
}
