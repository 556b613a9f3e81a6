package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/sinkhost/sinkhost/abi"
)

// stagingFormat numbers the staged names, the metadata and the intent marker together.
const stagingFormat = 1

// staged is a writer's metadata: its files, in the order of their rows.
type staged struct {
	Format int    `json:"format"`
	Files  []file `json:"files"`
}

type file struct {
	// Partition is the folder to publish it in, or empty.
	Partition string `json:"partition,omitempty"`
	Extension string `json:"extension"`
	Size      int64  `json:"size"`
}

// move is the publishing of one file.
type move struct {
	from, to string
	size     int64
}

// folder is the sink's folder, which knows the names of what is in it.
type folder string

// stagedPath numbers a stage's files from 0 without gaps, so that the id alone finds them all.
func (f folder) stagedPath(stage string, n int) string {
	return fmt.Sprintf("%s/.sinkhost-%s-%d", f, stage, n)
}

// moves gives files names that sort by epoch, and within a writer's epoch by row.
func (f folder) moves(stage abi.Stage, files []file) []move {
	moves := make([]move, len(files))
	for n, file := range files {
		name := fmt.Sprintf("%020d_%s_%06d.%s", stage.Epoch, stage.ID, n, file.Extension)
		moves[n] = move{from: f.stagedPath(stage.ID, n), to: filepath.Join(string(f), file.Partition, name), size: file.Size}
	}
	return moves
}

// publish renames the files that are still staged, and makes their new names durable. With
// repeating set, one that is no longer staged counts as published.
func (f folder) publish(moves []move, repeating bool) error {
	folders := map[string]bool{}
	for _, m := range moves {
		if dir := filepath.Dir(m.to); !folders[dir] && dir != string(f) {
			if err := makeFolder(dir); err != nil {
				return err
			}
			folders[dir] = true
		}
		if err := os.Rename(m.from, m.to); err != nil {
			if _, statErr := os.Stat(m.from); !repeating || !errors.Is(statErr, fs.ErrNotExist) {
				return err
			}
		}
	}
	for dir := range folders {
		if err := syncPath(dir); err != nil {
			return err
		}
	}
	return syncPath(string(f))
}

// discard removes a stage's files, the last first, so that a crash leaves no gap.
func (f folder) discard(stage string) (removed bool, err error) {
	count := 0
	for ; ; count++ {
		if _, err := os.Lstat(f.stagedPath(stage, count)); errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return false, err
		}
	}
	for n := count - 1; n >= 0; n-- {
		if err := removeIfThere(f.stagedPath(stage, n)); err != nil {
			return false, err
		}
	}
	return count > 0, nil
}

func removeIfThere(path string) error {
	if err := syscall.Unlink(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &fs.PathError{Op: "remove", Path: path, Err: err}
	}
	return nil
}

// makeFolder is os.MkdirAll that also makes each new folder's name durable.
func makeFolder(path string) error {
	info, err := os.Stat(path)
	switch {
	case err == nil && !info.IsDir():
		return &fs.PathError{Op: "mkdir", Path: path, Err: syscall.ENOTDIR}
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if err := makeFolder(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncPath(filepath.Dir(path))
}

func syncPath(path string) error {
	handle, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}

// classify tells a folder that cannot be used from a disk that is full for now.
func classify(err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC):
		return abi.Errorf(abi.Retryable, "%w", err)
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.ENOTDIR):
		return abi.Errorf(abi.TargetMismatch, "%w", err)
	}
	return err
}
