//go:build cgo

package compat

import (
	"encoding/binary"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bytecodealliance/wasmtime-go/v44"

	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sandbox/rewrite"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
)

// pinned has the SHA-256 of each file. THESE MUST NEVER CHANGE: a module that someone has built cannot be edited
// to suit the host, so neither can these. Mend the host, or add a file.
var pinned = map[string]string{
	"abi1.wat": "40ff82dfcb301b22e0cd6a8384b7b8226f72ffea3b5d020efdccd5f05bb4c453",
}

func source(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	rig.Must(t, err)
	return string(text)
}

// assemble appends the manifest as abi/README.md says, and not with the host's code, which could change along
// with the code that reads it.
func assemble(t *testing.T, text string) []byte {
	t.Helper()
	wasm, err := wasmtime.Wat2Wasm(text)
	rig.Must(t, err)
	section := "\x11sinkhost.manifest"
	for line := range strings.Lines(text) {
		if rest, ok := strings.CutPrefix(line, ";;|"); ok {
			section += rest
		}
	}
	return append(binary.AppendUvarint(append(wasm, 0), uint64(len(section))), section...)
}

func TestPinnedFilesAreUnchanged(t *testing.T) {
	names, err := filepath.Glob("*.wat")
	rig.Must(t, err)
	if len(names) != len(pinned) {
		t.Errorf("the files are %q, and %d are pinned", names, len(pinned))
	}
	for name, want := range pinned {
		if got := sandbox.Digest([]byte(source(t, name))); got != want {
			t.Errorf("%s has the SHA-256 %s. It must never change: restore it, and put what is new into another file", name, got)
		}
	}
}

func TestWholeABIIsPinned(t *testing.T) {
	used := map[string]bool{}
	for name := range pinned {
		outline, err := rewrite.Inspect(assemble(t, source(t, name)))
		rig.Must(t, err)
		for _, imp := range outline.Imports() {
			used[imp.Module+"."+imp.Name] = true
		}
		for export := range outline.Exports() {
			used[export] = true
		}
	}
	names := calledExports(t)
	for _, imp := range sandbox.Offered() {
		names[imp.Module+"."+imp.Name] = true
	}
	for name := range names {
		if !used[name] {
			t.Errorf("no pinned file uses %s; add one that does", name)
		}
	}
	for name := range used {
		if !names[name] {
			t.Errorf("the host no longer knows %s", name)
		}
	}
}

// calledExports finds every name of an export in the host's code. A list could leave out a new one.
func calledExports(t *testing.T) map[string]bool {
	names, export := map[string]bool{}, regexp.MustCompile(`^"(sink_\w+|_[a-z]\w+)"$`)
	for _, dir := range []string{"abi", "host/sandbox"} {
		paths, err := filepath.Glob(filepath.Join(built.Root(), dir, "*.go"))
		rig.Must(t, err)
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
			rig.Must(t, err)
			for node := range ast.Preorder(file) {
				if literal, ok := node.(*ast.BasicLit); ok && export.MatchString(literal.Value) {
					names[strings.Trim(literal.Value, `"`)] = true
				}
			}
		}
	}
	return names
}
