package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

func (p *probe) read(context.Context) (string, error) {
	text, err := os.ReadFile(p.Path)
	return string(text), err
}

func (p *probe) write(context.Context) (string, error) {
	return "", os.WriteFile(p.Path, []byte(p.Text), 0o644)
}

func (p *probe) mkdir(context.Context) (string, error) { return "", os.MkdirAll(p.Path, 0o755) }

func (p *probe) rename(context.Context) (string, error) { return "", os.Rename(p.Path, p.To) }

func (p *probe) remove(context.Context) (string, error) { return "", os.RemoveAll(p.Path) }

func (p *probe) list(context.Context) (string, error) {
	entries, err := os.ReadDir(p.Path)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, "\n"), err
}

// edit takes a new file at Path through every operation on a descriptor, and links it as To.
func (p *probe) edit(context.Context) (string, error) {
	file, err := os.OpenFile(p.Path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return "", err
	}
	_, again := os.OpenFile(p.Path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o644)
	piece := make([]byte, 3)
	err = errors.Join(
		errorOf(file.WriteString("0123456789")), errorOf(file.WriteAt([]byte("ab"), 2)), file.Truncate(8),
		errorOf(file.Seek(-1, io.SeekEnd)), errorOf(file.WriteString("Z")), errorOf(file.ReadAt(piece, 1)),
		file.Sync(), file.Close(), os.Link(p.Path, p.To),
	)
	if err != nil {
		return "", err
	}
	if file, err = os.OpenFile(p.Path, os.O_WRONLY|os.O_APPEND, 0); err != nil {
		return "", err
	}
	if err := errors.Join(errorOf(file.WriteString("+")), file.Close()); err != nil {
		return "", err
	}
	folder, err := os.Open(filepath.Dir(p.Path))
	if err != nil {
		return "", err
	}
	info, err := os.Stat(p.To)
	if err := errors.Join(err, folder.Sync(), folder.Close()); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s %d %t", piece, info.Size(), errors.Is(again, os.ErrExist)), nil
}

func errorOf[T any](_ T, err error) error { return err }
