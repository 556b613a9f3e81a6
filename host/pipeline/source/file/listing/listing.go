// Package listing finds the files that a path, a folder or a glob stands for.
package listing

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

// Stamp changes whenever a file's content does.
type Stamp struct {
	Inode uint64 `json:"inode,omitempty"`
	Size  int64  `json:"size"`
	// Modified and Changed are mtime and ctime in nanoseconds. No program can set the second back.
	Modified int64 `json:"mtime"`
	Changed  int64 `json:"ctime,omitempty"`
}

// StampOf returns a file's stamp.
func StampOf(info fs.FileInfo) Stamp {
	s := Stamp{Size: info.Size(), Modified: info.ModTime().UnixNano()}
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		s.Inode, s.Changed = stat.Ino, changed(stat)
	}
	return s
}

// File is a regular file.
type File struct {
	Path string
	Stamp
}

// Label returns the path as valid UTF-8, and never the same for two paths.
func (f File) Label() string {
	if utf8.ValidString(f.Path) {
		return f.Path
	}
	return strconv.Quote(f.Path)
}

// Lister lists one path.
type Lister struct {
	Env *source.Env
	// Path is absolute. Where it is the name of something, that comes before its meaning as a glob.
	Path string
	// Wanted is asked about each file that is met in a folder, as opposed to named by Path.
	Wanted func(path string) bool
}

type walk struct {
	Lister
	ctx   context.Context
	files []File
}

// List returns the files sorted by path. One that has several names is listed under the first.
func (l Lister) List(ctx context.Context) ([]File, error) {
	w := &walk{Lister: l, ctx: ctx}
	base, patterns := l.Path, []string(nil)
	for isPattern(base) {
		if f, err := l.Env.OpenFile(base); err == nil {
			_ = f.Close()
			break
		}
		base, patterns = filepath.Dir(base), slices.Insert(patterns, 0, filepath.Base(base))
	}
	if err := w.visit(base, patterns); err != nil {
		return nil, err
	}
	slices.SortFunc(w.files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	seen := map[Stamp]bool{}
	return slices.DeleteFunc(w.files, func(f File) bool {
		again := seen[f.Stamp]
		seen[f.Stamp] = true
		return again && f.Inode != 0
	}), nil
}

func isPattern(path string) bool { return strings.ContainsAny(path, "*?[") }

func hidden(name string) bool { return name[0] == '.' || name[0] == '_' }

// matches takes a hidden name only if the pattern starts as that does.
func matches(pattern, name string) bool {
	ok, _ := filepath.Match(pattern, name)
	return name == pattern || ok && (!hidden(name) || pattern[0] == name[0])
}

// visit adds what lies at or below path and matches the patterns, one for each level.
func (w *walk) visit(path string, patterns []string) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	info, entries, err := w.look(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return nil
	case err != nil:
		return err
	case info.Mode().IsRegular() && len(patterns) == 0:
		w.files = append(w.files, File{path, StampOf(info)})
	case !info.IsDir() && path == w.Path:
		return fmt.Errorf("%s is a pipe or a device, which cannot be read twice; give - as the path and send it to standard input", path)
	}
	for _, entry := range entries {
		name := entry.Name()
		switch below := filepath.Join(path, name); {
		case entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
		case len(patterns) > 0:
			if matches(patterns[0], name) {
				err = w.visit(below, patterns[1:])
			}
		case hidden(name):
		case entry.IsDir():
			err = w.visit(below, nil)
		case w.Wanted(below):
			err = w.visitFile(below)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// visitFile does not enter a link to a folder, which could lead in a circle.
func (w *walk) visitFile(path string) error {
	info, _, err := w.look(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err == nil && info.Mode().IsRegular() {
		w.files = append(w.files, File{path, StampOf(info)})
	}
	return err
}

func (w *walk) look(path string) (info fs.FileInfo, entries []fs.DirEntry, err error) {
	f, err := w.Env.OpenFile(path)
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	if info, err = f.Stat(); err == nil && info.IsDir() {
		entries, err = f.ReadDir(-1)
	}
	return info, entries, err
}
