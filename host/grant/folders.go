package grant

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sinkhost/sinkhost/abi"
)

// spellings returns each folder as an absolute path, and again with its symbolic links resolved.
func spellings(dirs []string) ([]string, error) {
	var all []string
	for _, dir := range dirs {
		abs, err := filepath.Abs(dir)
		if err != nil {
			return nil, err
		}
		all = append(all, abs)
		if resolved := realPath(abs); resolved != abs {
			all = append(all, resolved)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(all))), nil
}

// realPath resolves the symbolic links of an absolute path, whose end need not exist.
func realPath(path string) string {
	const maxLinks = 40
	resolved, links := "/", 0
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil || links == maxLinks {
			resolved = next
			continue
		}
		if links++; filepath.IsAbs(target) {
			resolved = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return resolved
}

func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

// grantFor returns the innermost granted folder that holds a clean absolute path. A denial
// proposes to grant the folder wanted.
func (g *Grants) grantFor(path, wanted string) (string, error) {
	granted := ""
	for _, dir := range g.dirs {
		if within(path, dir) && len(dir) > len(granted) {
			granted = dir
		}
	}
	if granted == "" {
		return "", abi.Errorf(abi.Denied, "%s is not in a granted folder; %s", path, g.remedy("dir", wanted))
	}
	for _, spelling := range g.ownSpellings(path) {
		for _, own := range g.ownDirs {
			if within(spelling, own) {
				return "", abi.Errorf(abi.Denied, "%s is in %s, which is sinkhost's own and cannot be granted", path, own)
			}
		}
		if strings.HasSuffix(spelling, ".wasm") && slices.Contains(g.pluginDirs, filepath.Dir(spelling)) {
			return "", abi.Errorf(abi.Denied, "%s would be loaded as a connector, and cannot be granted", path)
		}
	}
	return granted, nil
}

// Covers reports whether an absolute path is in a granted folder.
func (g *Grants) Covers(path string) bool {
	_, err := g.grantFor(filepath.Clean(path), path)
	return err == nil
}

// ownSpellings returns the forms in which path is compared with sinkhost's own folders. Links are
// resolved only if a grant overlaps one of those, since otherwise no link can lead there.
func (g *Grants) ownSpellings(path string) []string {
	for _, dir := range g.dirs {
		overlaps := func(own string) bool { return within(own, dir) || within(dir, own) }
		if slices.ContainsFunc(g.ownDirs, overlaps) || slices.ContainsFunc(g.pluginDirs, overlaps) {
			return []string{path, realPath(path)}
		}
	}
	return []string{path}
}

// Folders opens the granted folders for one user, which is not safe for concurrent use. A folder
// that was replaced since an earlier user opened it is thus opened anew.
type Folders struct {
	grants *Grants
	roots  map[string]*os.Root
}

// Folders returns a user of the granted folders, to be closed.
func (g *Grants) Folders() *Folders { return &Folders{grants: g, roots: map[string]*os.Root{}} }

// Locate returns the granted folder that holds an absolute path, and the path below it. The root
// refuses symbolic links that lead out of it. A granted folder that is missing is created.
func (f *Folders) Locate(path string) (root *os.Root, name string, err error) {
	path = filepath.Clean(path)
	return f.locate(path, path)
}

// LocateFile is Locate for a file, whose denial proposes the folder that holds it.
func (f *Folders) LocateFile(path string) (root *os.Root, name string, err error) {
	path = filepath.Clean(path)
	return f.locate(path, filepath.Dir(path))
}

func (f *Folders) locate(path, wanted string) (root *os.Root, name string, err error) {
	dir, err := f.grants.grantFor(path, wanted)
	if err != nil {
		return nil, "", err
	}
	if root = f.roots[dir]; root == nil {
		if err := makeDurably(dir); err != nil {
			return nil, "", err
		}
		if root, err = os.OpenRoot(dir); err != nil {
			return nil, "", err
		}
		f.roots[dir] = root
	}
	name, err = filepath.Rel(dir, path)
	return root, name, err
}

// makeDurably is os.MkdirAll that also syncs each new entry: a connector cannot sync the folders
// above its grant, and its files would not survive a power cut without them.
func makeDurably(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if err := makeDurably(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	parent, err := os.Open(filepath.Dir(dir))
	if err != nil {
		return err
	}
	return errors.Join(parent.Sync(), parent.Close())
}

// CheckMovable refuses a path whose renaming would carry one of sinkhost's own folders with it.
func (f *Folders) CheckMovable(path string) error {
	for _, spelling := range f.grants.ownSpellings(filepath.Clean(path)) {
		for _, own := range slices.Concat(f.grants.ownDirs, f.grants.pluginDirs) {
			if within(own, spelling) {
				return abi.Errorf(abi.Denied, "%s holds %s, which is sinkhost's own", path, own)
			}
		}
	}
	return nil
}

// Escape returns a denial if err says that path left its root through a symbolic link, or else err.
func Escape(path string, err error) error {
	// Package os does not export this error.
	if err != nil && strings.HasSuffix(err.Error(), "path escapes from parent") {
		return abi.Errorf(abi.Denied, "%s leads out of its granted folder through a symbolic link; have the link's target granted (--allow-dir, or allow_dir) and name that instead", path)
	}
	return err
}

// CheckFolder reports whether a connector could use the folder, which need not exist yet.
func (f *Folders) CheckFolder(path string) error {
	root, name, err := f.Locate(path)
	if err != nil {
		return err
	}
	info, err := root.Stat(name)
	switch {
	case errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir():
		return fmt.Errorf("%s is not a folder", path)
	case errors.Is(err, os.ErrNotExist):
		return nil
	}
	return Escape(path, err)
}

// ReadFile reads a small file in a granted folder.
func (f *Folders) ReadFile(path string) ([]byte, error) {
	const limit = 1 << 20
	root, name, err := f.LocateFile(path)
	if err != nil {
		return nil, err
	}
	file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, Escape(path, fmt.Errorf("cannot read %s: %w", path, errors.Unwrap(err)))
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a regular file of at most 1 MiB", path)
	}
	return io.ReadAll(io.LimitReader(file, limit))
}

// Close closes the folders that were opened.
func (f *Folders) Close() {
	for _, root := range f.roots {
		_ = root.Close()
	}
	clear(f.roots)
}
