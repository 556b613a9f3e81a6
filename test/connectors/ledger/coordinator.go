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

// Commit publishes one file and then leaves a marker. Unlike a real connector's, the two are not
// one step, so tests stop the host only between calls.
func (c coordinator) Commit(ctx context.Context, commit abi.Commit) (abi.Committed, error) {
	if err := c.note("commit", "%d of %d stages", commit.Epoch, len(commit.Stages)); err != nil || c.Discard {
		return abi.Committed{}, err
	}
	marker := filepath.Join(c.Control, "applied-"+commit.Stages[0].ID)
	if attempt, err := os.ReadFile(marker); err == nil && c.Defect != "applies-repeats" {
		var left []string // by an attempt that was interrupted after its marker
		for _, stage := range commit.Stages {
			left = append(left, stage.ID)
		}
		return abi.Committed{Attempt: string(attempt)}, c.remove(left)
	}
	var batches []byte
	var ids []string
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
		batches, ids = append(batches, staged...), append(ids, stage.ID)
	}
	lines, err := c.render(ctx, batches)
	if err == nil {
		err = c.note("rendered", "")
	}
	if err != nil {
		return abi.Committed{}, err
	}
	err = errors.Join(c.publish(fmt.Sprintf("%020d_%s", commit.Epoch, commit.Attempt), lines), os.WriteFile(marker, []byte(commit.Attempt), 0o666), c.remove(ids))
	if err != nil {
		return abi.Committed{}, err
	}
	return abi.Committed{}, c.note("applied", "")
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
