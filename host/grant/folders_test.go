package grant

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestFoldersForProperties(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err := errors.Join(err,
		os.Mkdir(dir+"/in", 0o755), os.WriteFile(dir+"/in/f", []byte("text"), 0o644), os.WriteFile(dir+"/in/big", make([]byte, 1<<20+1), 0o644),
		os.Symlink("..", dir+"/in/up"), os.Symlink("loop", dir+"/in/loop"), os.Symlink("in", dir+"/alias"), syscall.Mkfifo(dir+"/in/pipe", 0o644),
	); err != nil {
		t.Fatal(err)
	}
	// The own folder does not exist yet, and is named through a link.
	g, err := New(Config{Dirs: []string{dir + "/in"}, OwnDirs: []string{dir + "/alias/data"}})
	if err != nil {
		t.Fatal(err)
	}
	folders := g.Folders()
	defer folders.Close()
	expect := func(path string, err error, want string) {
		t.Helper()
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
	for path, want := range map[string]string{
		"/in": "", "/in/new/er": "", "/in/f": "not a folder", "/in/f/g": "not a folder", "/in/up": "symbolic link",
		"/in/loop": "symbolic links", "/inner": "--allow-dir " + dir + "/inner", "/in/data/x": "sinkhost's own",
	} {
		expect(path, folders.CheckFolder(dir+path), want)
	}
	for path, want := range map[string]string{
		"/in/f": "", "/in/none": "no such file", "/in/big": "1 MiB", "/in/pipe": "regular file", "/in/up/f": "symbolic link",
		"/in/../f": "not in a granted folder",
	} {
		_, err := folders.ReadFile(dir + path)
		expect(path, err, want)
	}
	for path, want := range map[string]string{"": "empty", dir + "/in/f": "not a folder"} {
		_, err := New(Config{Dirs: []string{path}})
		expect(path, err, want)
	}
}
