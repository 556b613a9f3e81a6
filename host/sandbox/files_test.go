package sandbox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
)

// tree makes a folder with the named files, each of which holds its own name.
func tree(t *testing.T, names ...string) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	for _, name := range names {
		check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o644))
	}
	return dir
}

func wantFile(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func TestFilesInAGrant(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		out := tree(t) + "/not/yet"
		r.grants.Dirs = []string{out}
		r.sees(props{"do": "mkdir", "path": out + "/a/b"}, "")
		r.sees(props{"do": "edit", "path": out + "/a/b/f", "to": out + "/a/link"}, "1ab 9 true")
		r.sees(props{"do": "rename", "path": out + "/a/b/f", "to": out + "/größe 1"}, "")
		wantFile(t, out+"/größe 1", "01ab456Z+")
		r.sees(props{"do": "read", "path": out + "/a/../a/link"}, "01ab456Z+")
		r.fails(props{"do": "read", "path": out + "/a/b/f"}, abi.Fatal, "No such file")
		r.sees(props{"do": "remove", "path": out + "/a"}, "")
		r.sees(props{"do": "list", "path": out}, "größe 1")

		check(t, syscall.Mkfifo(out+"/pipe", 0o644))
		r.fails(props{"do": "read", "path": out + "/pipe"}, abi.Fatal, "Not supported")
	})
}

func TestLargeFolder(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		var names []string
		for i := range 2500 {
			names = append(names, fmt.Sprintf("big/%04d%s", i, strings.Repeat("x", i%240)))
		}
		dir := tree(t, names...)
		r.grants.Dirs = []string{dir}
		r.sees(props{"do": "list", "path": dir + "/big"}, strings.ReplaceAll(strings.Join(names, "\n"), "big/", ""))
		r.sees(props{"do": "remove", "path": dir + "/big"}, "")
		r.sees(props{"do": "list", "path": dir}, "")
	})
}

func TestNoFileIsReachableUntilGranted(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		dir := tree(t, "out/f", "output/f")
		denied := func(p props, folder string) {
			t.Helper()
			_, err := r.do(p)
			if wantError(t, err, abi.Denied); err != nil && !strings.HasSuffix(err.Error(), "--allow-dir "+folder) {
				t.Errorf("%s: %q does not propose %s", p["do"], err, folder)
			}
		}
		denied(props{"do": "read", "path": dir + "/out/f"}, dir+"/out")
		r.grants.Dirs = []string{dir + "/out"}
		r.sees(props{"do": "read", "path": dir + "/out/f"}, "out/f")
		denied(props{"do": "read", "path": dir + "/output/f"}, dir+"/output")
		denied(props{"do": "write", "path": dir + "/out/../output/f"}, dir+"/output")
		denied(props{"do": "list", "path": dir}, dir)
		denied(props{"do": "mkdir", "path": dir + "/output/a/b"}, dir+"/output/a/b")
		denied(props{"do": "rename", "path": dir + "/out/f", "to": dir + "/output/f"}, dir+"/output")
		denied(props{"do": "remove", "path": dir + "/output/f"}, dir+"/output")
		wantFile(t, dir+"/output/f", "output/f")
	})
}

func TestSymbolicLinks(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		dir := tree(t, "out/f", "out/sub/g", "other/f")
		r.grants.Dirs = []string{dir + "/out"}
		for link, target := range map[string]string{
			"inside": "f", "sub/relative": "../../other", "sub/absolute": dir + "/other", "sub/dangling": "../../other/new",
		} {
			check(t, os.Symlink(target, dir+"/out/"+link))
		}
		r.sees(props{"do": "read", "path": dir + "/out/inside"}, "out/f")
		for _, p := range []props{
			{"do": "read", "path": dir + "/out/sub/relative/f"},
			{"do": "write", "path": dir + "/out/sub/absolute/f"},
			{"do": "write", "path": dir + "/out/sub/dangling"},
			{"do": "list", "path": dir + "/out/sub/relative"},
			{"do": "rename", "path": dir + "/out/f", "to": dir + "/out/sub/relative/f"},
		} {
			r.fails(p, abi.Denied, "symbolic link", "--allow-dir")
		}
		r.sees(props{"do": "remove", "path": dir + "/out/sub"}, "")
		wantFile(t, dir+"/other/f", "other/f")
	})
}

func TestOwnFoldersAreNeverGranted(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		dir := tree(t, "home/state/data/journal", "home/f")
		for link, target := range map[string]string{"alias": "home", "home/link": "state", "home/dangling": "state/data/new"} {
			check(t, os.Symlink(target, dir+"/"+link))
		}
		r.grants.OwnDirs = []string{dir + "/home/state/data"}
		for _, home := range []string{dir + "/home", dir + "/alias"} {
			r.grants.Dirs = []string{home}
			r.sees(props{"do": "read", "path": home + "/f"}, "home/f")
			for _, p := range []props{
				{"do": "read", "path": home + "/state/data/journal"},
				{"do": "read", "path": home + "/link/data/journal"},
				{"do": "write", "path": home + "/dangling"},
				{"do": "rename", "path": home + "/state", "to": home + "/mine"},
				{"do": "remove", "path": home + "/state"},
			} {
				r.fails(p, abi.Denied, "sinkhost's own")
			}
		}
		wantFile(t, dir+"/home/state/data/journal", "home/state/data/journal")
	})
}
