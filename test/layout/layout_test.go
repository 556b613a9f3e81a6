// Package layout_test holds the tree to the rules under "Imports" in docs/design.md.
package layout_test

import (
	"errors"
	"go/build"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	root   = "../.."
	module = "github.com/sinkhost/sinkhost"
)

// layers are the folders of host. Each imports only those of later layers.
var layers = [][]string{
	{"host/admin"},
	{"host/health"},
	{"host/server", "host/pipeline", "host/kit"},
	{"host/sink"},
	{"host/registry", "host/tenant"},
	{"host/journal", "host/sandbox"},
	{"host/grant", "host/trust", "host/audit", "host/oci"},
}

// exceptions has the one further import of some packages. "." is the package at the top.
var exceptions = map[string]string{"host/pipeline/outlet": "sdk", "host/kit": "."}

func under(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(f string) bool { return path == f || strings.HasPrefix(path, f+"/") })
}

// part returns the folder of a connector or of a part of the host.
func part(path string) string {
	names := strings.Split(path, "/")
	return strings.Join(names[:min(2, len(names))], "/")
}

func layer(path string) int {
	return slices.IndexFunc(layers, func(folders []string) bool { return slices.Contains(folders, part(path)) })
}

// mayImport is for two packages of this module. A guest is built for the sandbox.
func mayImport(from, to string, guest bool) bool {
	forAuthors := under(to, "abi") || to == "sdk" || to == "sdk/httpclient"
	switch {
	case under(to, "abi"), exceptions[from] == to:
		return true
	case under(from, "plugins"):
		return forAuthors || under(to, "plugins/internal", part(from))
	case under(from, "host/kit/scaffolds", "examples/webhook"):
		return forAuthors
	case under(from, "examples/orders"):
		return to == "sdk/client"
	case under(from, "test", "examples"):
		return true
	case under(from, "cmd", "internal/propertydocs"):
		return under(to, "host", "internal", "proto", part(from))
	case from == "host":
		return under(to, "host", "internal")
	case under(from, "host"):
		return under(to, "internal", part(from)) || under(from, "host/server") && under(to, "proto") || layer(from) >= 0 && layer(to) > layer(from)
	case under(from, "sdk/client", "proto"):
		return under(to, "proto")
	case from == "sdk/sinktest":
		return forAuthors || under(to, "internal")
	case under(from, "sdk"):
		return forAuthors || !guest && under(to, "internal")
	case under(from, "internal"):
		return under(to, "internal")
	}
	return false
}

func mayImportLibraries(from string) bool {
	return !under(from, "abi") && from != "sdk" && from != "sdk/httpclient"
}

// imports leaves out those of tests.
func imports(t *testing.T, dir string, guest bool) []string {
	context := build.Default
	context.CgoEnabled, context.BuildTags = !guest, []string{"faults", "profile"}
	if guest {
		context.GOOS, context.GOARCH = "wasip1", "wasm"
	}
	p, err := context.ImportDir(filepath.Join(root, dir), 0)
	if _, empty := errors.AsType[*build.NoGoError](err); err != nil && !empty {
		t.Error(err)
	}
	return p.Imports
}

func TestImportsPointOneWay(t *testing.T) {
	seen := 0
	err := fs.WalkDir(os.DirFS(root), ".", func(from string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		} else if name := entry.Name(); from != "." && name[0] == '.' || name == "testdata" || from == "dist" {
			return fs.SkipDir
		}
		for target, guest := range map[string]bool{"natively": false, "in the sandbox": true} {
			for _, path := range imports(t, from, guest) {
				domain, _, _ := strings.Cut(path, "/")
				allowed := !strings.Contains(domain, ".") || mayImportLibraries(from)
				if under(path, module) {
					seen++
					allowed = mayImport(from, filepath.Join(".", strings.TrimPrefix(path, module)), guest)
				}
				if !allowed {
					t.Errorf("%s imports %s %s, which docs/design.md does not allow", from, path, target)
				}
			}
		}
		return nil
	})
	if err != nil || seen == 0 {
		t.Fatalf("saw %d imports of %s: %v", seen, module, err)
	}
}

func TestWrongImportsAreRefused(t *testing.T) {
	for _, wrong := range [][2]string{
		{"abi", "internal/manifest"}, {"sdk", "internal/badrow"}, {"sdk/client", "host/server"}, {"internal/manifest", "host/grant"},
		{"plugins/fs", "internal/randomid"}, {"plugins/fs", "plugins/s3"}, {"plugins/internal/store", "plugins/fs"},
		{"host/sandbox", "host/sink"}, {"host/pipeline", "host/server"}, {"host/sink", "proto/chunk"}, {"host/sink", "sdk"},
		{"host/new", "host/grant"}, {"host", "test/built"}, {"cmd/sinkhost", "plugins/fs"},
	} {
		if mayImport(wrong[0], wrong[1], true) {
			t.Errorf("%s may import %s", wrong[0], wrong[1])
		}
	}
}
