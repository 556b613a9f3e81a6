package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Files returns the committed files below dir in order of name, and the names that are staging.
func Files(t testing.TB, dir string) (committed, staging []string) {
	t.Helper()
	Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist) || path == dir:
			return nil
		case err != nil:
			return err
		case strings.HasPrefix(entry.Name(), ".") || strings.HasPrefix(entry.Name(), "_"):
			staging = append(staging, entry.Name())
		case !entry.IsDir():
			committed = append(committed, path)
		}
		return nil
	}))
	return committed, staging
}

// Lines returns the lines of the committed files below dir.
func Lines(t testing.TB, dir string) (lines []string) {
	t.Helper()
	committed, _ := Files(t, dir)
	for _, path := range committed {
		lines = append(lines, readLines(t, path)...)
	}
	return lines
}

func readLines(t testing.TB, path string) (lines []string) {
	t.Helper()
	text, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		Must(t, err)
	}
	for line := range strings.Lines(string(text)) {
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// Book is the two folders of one sink of the ledger connector.
type Book struct {
	Path, Control string
	t             testing.TB
	faults        int
}

// NewBook makes the folders below a granted one.
func NewBook(t testing.TB, granted string) *Book {
	t.Helper()
	dir, err := os.MkdirTemp(granted, "ledger-")
	Must(t, err)
	b := &Book{Path: filepath.Join(dir, "out"), Control: filepath.Join(dir, "control"), t: t}
	Must(t, os.Mkdir(b.Control, 0o777))
	return b
}

// Properties returns those of the sink, with more given as NAME=VALUE.
func (b *Book) Properties(more ...string) map[string]string {
	return With(map[string]string{"connector": "ledger", "path": b.Path, "control": b.Control}, more...)
}

// With adds NAME=VALUE pairs to properties.
func With(properties map[string]string, more ...string) map[string]string {
	for _, pair := range more {
		name, value, _ := strings.Cut(pair, "=")
		properties[name] = value
	}
	return properties
}

// Fail queues faults for the next calls of a name, one each: an abi.ErrorKind, or pass, panic, hang
// or hold.
func (b *Book) Fail(call string, faults ...string) {
	b.t.Helper()
	for _, fault := range faults {
		b.faults++
		Must(b.t, os.WriteFile(filepath.Join(b.Control, fmt.Sprintf("%s.%04d", call, b.faults)), []byte(fault), 0o666))
	}
}

// Release ends every hold.
func (b *Book) Release() { Must(b.t, os.WriteFile(filepath.Join(b.Control, "release"), nil, 0o666)) }

// Unfired returns the faults that are still queued.
func (b *Book) Unfired() []string {
	waiting, _ := filepath.Glob(filepath.Join(b.Control, "*.[0-9]*"))
	return waiting
}

// Calls returns the calls so far that start with prefix.
func (b *Book) Calls(prefix string) (calls []string) {
	for _, call := range readLines(b.t, filepath.Join(b.Control, "calls")) {
		if strings.HasPrefix(call, prefix) {
			calls = append(calls, call)
		}
	}
	return calls
}
