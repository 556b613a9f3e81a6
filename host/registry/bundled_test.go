package registry

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"
)

func TestBundledModulesAreNeitherKeptNorReadAgain(t *testing.T) {
	f := start(t, "", map[string][]byte{"a.wasm": module(t, "a", "1")}, map[string][]byte{"b.wasm": module(t, "b", "1")})
	a, b := filepath.Join(f.dirs[0], "a.wasm"), filepath.Join(f.dirs[1], "b.wasm")
	read := *f.files[a].plugin
	f.bundled, f.cache = 1, t.TempDir()
	for range 2 {
		if f.restart(); f.files[a].wasm != nil || f.files[b].wasm == nil || !reflect.DeepEqual(*f.files[a].plugin, read) {
			t.Fatalf("the files are %+v and %+v", f.files[a], f.files[b])
		}
	}
	memos, _ := filepath.Glob(filepath.Join(f.cache, "*"))
	if len(memos) != 1 {
		t.Fatalf("the cache has %q", memos)
	}
	memo, err := os.ReadFile(memos[0])
	must(t, err)
	for text, version := range map[string]string{string(bytes.Replace(memo, []byte(`"version":"1"`), []byte(`"version":"memo"`), 1)): "memo", string(memo[:len(memo)/2]): "1"} {
		must(t, os.WriteFile(memos[0], []byte(text), 0o600))
		f.restart()
		if got := f.files[a].plugin.Manifest.Version; got != version {
			t.Errorf("the version is %s, want %s", got, version)
		}
	}

	f.stop()
	must(t, os.Remove(a))
	must(t, os.WriteFile(a+".new", module(t, "a", "2"), 0o644)) // of the same size and time
	must(t, os.Chtimes(a+".new", time.Time{}, time.Unix(1, 0)))
	must(t, os.Rename(a+".new", a))
	for range 2 {
		f.open()
		f.want("", "a", "a 2")
		f.stop()
	}
	f.open()
	p, err := f.Find("", map[string]string{"connector": "a"})
	must(t, err)
	defer f.Hold(p)()
	_, err = f.Module(t.Context(), p)
	must(t, err)
}
