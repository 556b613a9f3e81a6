package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// cacheLimit is the size to which the cache of compiled code is cut back.
const cacheLimit = 2 << 30

// PrepareCache creates the folder for compiled code and prunes it. Its files are run as machine
// code, so it refuses a folder that anyone else can write to.
func PrepareCache(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	if int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() || info.Mode().Perm()&0o022 != 0 {
		return fmt.Errorf("%s must belong to this user and be writable by no other", dir)
	}
	pruneCache(dir, cacheLimit)
	return nil
}

func pruneCache(dir string, limit int64) {
	type entry struct {
		path string
		size int64
		used time.Time
	}
	var entries []entry
	_ = filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if info, err := d.Info(); err == nil {
				entries = append(entries, entry{path, info.Size(), info.ModTime()})
			}
		}
		return nil
	})
	slices.SortFunc(entries, func(a, b entry) int { return b.used.Compare(a.used) })
	for _, e := range entries {
		if limit -= e.size; limit < 0 {
			_ = os.Remove(e.path)
		}
	}
}
