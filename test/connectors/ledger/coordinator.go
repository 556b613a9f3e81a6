package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
)

type coordinator struct{ *ledger }

// Commit is decided by its marker, and a repeat finishes it, so it may be interrupted anywhere.
func (c coordinator) Commit(ctx context.Context, commit abi.Commit) (abi.Committed, error) {
	if err := c.note("commit", "%d of %d stages", commit.Epoch, len(commit.Stages)); err != nil || c.Discard {
		return abi.Committed{}, err
	}
	marker := filepath.Join(c.Control, "applied-"+commit.Stages[0].ID)
	if attempt, err := os.ReadFile(marker); err == nil && c.Defect != "applies-repeats" {
		return abi.Committed{Attempt: string(attempt)}, c.finish(commit, string(attempt))
	}
	var batches []byte
	for _, stage := range c.stagesOf(commit) {
		staged, err := os.ReadFile(c.stagedPath(stage.ID))
		if c.Defect == "applies-repeats" {
			staged, err = stage.Metadata, nil
		} else if c.Defect == "commits-all" && errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		if err != nil {
			return abi.Committed{}, fmt.Errorf("staged data is gone: %w", err)
		}
		batches = append(batches, staged...)
	}
	lines, err := c.render(ctx, batches)
	if err == nil {
		err = c.note("rendered", "")
	}
	if err != nil {
		return abi.Committed{}, err
	}
	decided := c.decidedPath(commit.Attempt)
	if err := errors.Join(os.WriteFile(decided, lines, 0o666), os.WriteFile(decided+"-marker", []byte(commit.Attempt), 0o666)); err != nil {
		return abi.Committed{}, err
	}
	if err := os.Rename(decided+"-marker", marker); err != nil {
		return abi.Committed{}, err
	}
	if err := c.finish(commit, commit.Attempt); err != nil {
		return abi.Committed{}, err
	}
	return abi.Committed{}, c.note("applied", "")
}

func (c coordinator) decidedPath(attempt string) string {
	return filepath.Join(c.Control, "decided-"+attempt)
}

func (c coordinator) finish(commit abi.Commit, attempt string) error {
	err := os.Rename(c.decidedPath(attempt), filepath.Join(c.Path, fmt.Sprintf("%020d_%s.json", commit.Epoch, attempt)))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var ids []string
	for _, stage := range c.stagesOf(commit) {
		ids = append(ids, stage.ID)
	}
	return c.remove(ids)
}

func (c coordinator) stagesOf(commit abi.Commit) []abi.Stage {
	switch c.Defect {
	case "last-epoch-only":
		return slices.DeleteFunc(slices.Clone(commit.Stages), func(s abi.Stage) bool { return s.Epoch != commit.Epoch })
	case "commits-all":
		var all []abi.Stage
		for _, id := range c.staged() {
			all = append(all, abi.Stage{ID: id})
		}
		return all
	}
	return commit.Stages
}

func (c coordinator) remove(stages []string) error {
	for _, stage := range stages {
		if err := os.Remove(c.stagedPath(stage)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (c coordinator) Abort(_ context.Context, abort abi.Abort) error {
	if err := c.note("abort", "%d stages, timeline %t", len(abort.Stages), abort.Timeline); err != nil || c.Defect == "never-aborts" {
		return err
	}
	return c.remove(abort.Stages)
}

func (c coordinator) Close() error { return c.note("drop", "coordinator") }
