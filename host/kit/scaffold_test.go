package kit

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/sinkhost/sinkhost/internal/manifest"
)

func TestNamesThatAreWordsOfYAML(t *testing.T) {
	for _, name := range []string{"null", "true"} {
		dir := filepath.Join(t.TempDir(), name)
		if err := New(dir, "c"); err != nil {
			t.Fatal(err)
		}
		if m, err := manifest.Load(filepath.Join(dir, manifest.FileName)); err != nil || m.Name != name {
			t.Errorf("%s has the manifest %+v, %v", name, m, err)
		}
	}
}

func TestNewInAnEmptyRepository(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "acme")
	if err := os.MkdirAll(dir+"/.git", 0o777); err != nil {
		t.Fatal(err)
	}
	if err := New(dir, "c"); err != nil {
		t.Error(err)
	}
	if New(dir, "c") == nil {
		t.Error("a connector was overwritten")
	}
}
