package sandbox_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
)

func filesIn(t *testing.T, dir string) (paths []string) {
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestCache(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		dir, m := t.TempDir(), newTiny()
		m.on(abi.ExportValidate, constant(0x12345678))
		run := func() {
			t.Helper()
			module, err := r.compile(m.assemble(), dir)
			check(t, err)
			wantError(t, r.start(module).Validate(t.Context(), abi.Sink{}), abi.Fatal, "unknown status 305419896")
		}
		run()
		files := filesIn(t, dir)
		if len(files) != 1 {
			t.Fatalf("the cache holds %q", files)
		}
		before, err := os.Stat(files[0])
		check(t, err)
		run()
		if after, err := os.Stat(files[0]); err != nil || !os.SameFile(before, after) {
			t.Errorf("the file was not reused, %v", err)
		}

		good, err := os.ReadFile(files[0])
		check(t, err)
		for name, damaged := range map[string][]byte{
			"empty": nil, "cut short": good[:len(good)/2], "zeroed": make([]byte, len(good)),
			"changed code": bytes.ReplaceAll(good, []byte{0x78, 0x56}, []byte{0x79, 0x56}),
		} {
			check(t, os.Remove(files[0])) // the old one may be mapped
			check(t, os.WriteFile(files[0], damaged, 0o600))
			run()
			run()
			if now, err := os.ReadFile(files[0]); err != nil || len(now) != len(good) {
				t.Errorf("%s: the file was not replaced, %v", name, err)
			}
		}
	})
}

func TestPrepareCache(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	check(t, sandbox.PrepareCache(dir))
	for _, mode := range []os.FileMode{0o770, 0o707} {
		check(t, os.Chmod(dir, mode))
		wantError(t, sandbox.PrepareCache(dir), abi.Fatal, dir, "writable by no other")
	}
}

func TestPruningKeepsTheNewest(t *testing.T) {
	dir := tree(t, "c/new", "b/mid", "a/old")
	for age, name := range []string{"c/new", "b/mid", "a/old"} {
		check(t, os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-time.Duration(age)*time.Hour)))
	}
	sandbox.PruneCache(dir, 14)
	if got := filesIn(t, dir); !slices.Equal(got, []string{dir + "/b/mid", dir + "/c/new"}) {
		t.Errorf("kept %q", got)
	}
}
