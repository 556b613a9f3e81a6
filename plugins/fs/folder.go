package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sinkhost/sinkhost/abi"
)

// stagingFormat numbers the staged names, the metadata and the intent marker together.
const stagingFormat = 1

// stagingPrefix starts every hidden name, and is followed by the id of a stage or a timeline.
const stagingPrefix = ".sinkhost-"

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

func (f folder) stagedPath(stage string, n int) string {
	return fmt.Sprintf("%s/%s%s-%d", f, stagingPrefix, stage, n)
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

// discard removes the stages' files. It lists the folder, since any of a stage's files may be gone
// already: published just before a crash, or removed while their writer was still running.
func (f folder) discard(stages []string) (removed bool, err error) {
	listing, err := os.Open(string(f))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer listing.Close()
	var doomed []string
	for names, err := listing.Readdirnames(1024); !errors.Is(err, io.EOF); names, err = listing.Readdirnames(1024) {
		if err != nil {
			return false, err
		}
		for _, name := range names {
			if rest, ok := strings.CutPrefix(name, stagingPrefix); ok && slices.Contains(stages, strings.Split(rest, "-")[0]) {
				doomed = append(doomed, name)
			}
		}
	}
	for _, name := range doomed {
		if err := removeIfThere(filepath.Join(string(f), name)); err != nil {
			return false, err
		}
	}
	return len(doomed) > 0, nil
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
