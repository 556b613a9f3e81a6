package grant

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sinkhost/sinkhost/host/grant/quota"
)

// Stored returns the room that all in the granted folders takes. A file with two names counts twice.
func (g *Grants) Stored(ctx context.Context) (total int64, err error) {
	for _, dir := range g.dirs {
		if dir != realPath(dir) || slices.ContainsFunc(g.dirs, func(outer string) bool { return outer != dir && within(dir, outer) }) {
			continue
		}
		total += g.storedBelow(ctx, dir)
	}
	return total, ctx.Err()
}

func (g *Grants) storedBelow(ctx context.Context, dir string) (total int64) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return 0
	}
	defer root.Close()
	// Through the root, since a connector can nest folders deeper than a path can name.
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil { // files come and go
			return ctx.Err()
		}
		if entry.IsDir() && slices.Contains(g.ownDirs, filepath.Join(dir, name)) {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil {
			total += quota.Occupied(info)
		}
		return ctx.Err()
	})
	return total
}

// Overlap returns a granted folder that holds, or lies in, one of another's.
func (g *Grants) Overlap(other *Grants) (dir string, found bool) {
	for _, dir := range g.dirs {
		if slices.ContainsFunc(other.dirs, func(theirs string) bool { return within(dir, theirs) || within(theirs, dir) }) {
			return dir, true
		}
	}
	return "", false
}

// Keeps reports whether all that earlier allowed is still allowed.
func (g *Grants) Keeps(earlier *Grants) bool {
	return holdsAll(g.rules, earlier.rules) && holdsAll(g.dirs, earlier.dirs) &&
		!slices.ContainsFunc(g.ownDirs, func(own string) bool {
			_, err := earlier.grantFor(own, own)
			return err == nil
		})
}

func holdsAll[T comparable](all, some []T) bool {
	return !slices.ContainsFunc(some, func(item T) bool { return !slices.Contains(all, item) })
}
