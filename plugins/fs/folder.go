package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/rolling"
	"github.com/sinkhost/sinkhost/plugins/internal/store/disk"
)

// stagingFormat numbers the staged names, the metadata and the intent marker together.
const stagingFormat = 1

// stagingPrefix starts every hidden name, and is followed by the id of a stage or a timeline.
const stagingPrefix = ".sinkhost-"

// staged is a writer's metadata: its files, in the order of their rows.
type staged struct {
	Format int            `json:"format"`
	Files  []rolling.File `json:"files"`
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

func (f folder) moves(stage abi.Stage, files []rolling.File) []move {
	moves := make([]move, len(files))
	for n, file := range files {
		moves[n] = move{from: f.stagedPath(stage.ID, n), to: filepath.Join(string(f), file.Name(stage.Epoch, stage.ID, n)), size: file.Size}
	}
	return moves
}

// publish renames the files that are still staged, and makes their new names durable. With
// repeating set, one that is no longer staged counts as published.
func (f folder) publish(moves []move, repeating bool) error {
	folders := map[string]bool{}
	for _, m := range moves {
		if dir := filepath.Dir(m.to); !folders[dir] && dir != string(f) {
			if err := disk.MakeFolder(dir); err != nil {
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
		if err := disk.Sync(dir); err != nil {
			return err
		}
	}
	return disk.Sync(string(f))
}

// discard removes the stages' files. It lists the folder, since any of a stage's files may be gone
// already: published just before a crash, or removed while their writer was still running.
func (f folder) discard(stages []string) (removed bool, err error) {
	doomed, err := disk.Names(string(f), func(name string) bool {
		rest, ok := strings.CutPrefix(name, stagingPrefix)
		return ok && slices.Contains(stages, strings.Split(rest, "-")[0])
	})
	if err != nil {
		return false, err
	}
	for _, name := range doomed {
		if err := disk.Remove(filepath.Join(string(f), name)); err != nil {
			return false, err
		}
	}
	return len(doomed) > 0, nil
}
