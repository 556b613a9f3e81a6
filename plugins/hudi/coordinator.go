package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/ledger"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/stage"
)

type coordinator struct{ *target }

// Commit makes an instant of each epoch in turn. The ledger counts those that are done, so a repeat goes on
// after them, and staged files stay until all are.
func (c coordinator) Commit(ctx context.Context, commit abi.Commit) (abi.Committed, error) {
	epochs, err := byEpoch(commit.Stages)
	if err != nil {
		return abi.Committed{}, err
	}
	progress := ledger.Progress{Epoch: commit.Epoch, Stages: digest(commit.Stages)}
	// The first instant that is not done yet checks the files of all the rest.
	verify := sync.OnceValue(func() error { return stage.Verify(ctx, c.Table, slices.Concat(epochs[progress.Instants-1:]...)...) })
	for _, stages := range epochs {
		progress.Instants++
		if err := c.publish(ctx, stages, progress, verify); abi.KindOf(err) == abi.Retryable && progress.Instants > 1 {
			return abi.Committed{}, abi.Errorf(abi.OutcomeUnknown, "%w", err)
		} else if err != nil {
			return abi.Committed{}, err
		}
	}
	return abi.Committed{}, stage.Remove(ctx, c.Table, slices.Concat(epochs...)...)
}

// byEpoch leaves out the stages that change nothing. It sorts an epoch's by id, so that of two writers' rows
// for one key, every try takes the same.
func byEpoch(staged []abi.Stage) (epochs [][]*stage.Stage, err error) {
	for _, one := range staged {
		s, err := stage.Parse(one)
		switch last := len(epochs) - 1; {
		case err != nil:
			return nil, err
		case s.Empty():
		case last < 0 || epochs[last][0].Epoch != s.Epoch:
			epochs = append(epochs, []*stage.Stage{s})
		default:
			epochs[last] = append(epochs[last], s)
		}
	}
	for _, stages := range epochs {
		slices.SortFunc(stages, func(a, b *stage.Stage) int { return strings.Compare(a.ID, b.ID) })
	}
	return epochs, nil
}

func digest(stages []abi.Stage) string {
	ids := make([]string, len(stages))
	for i, s := range stages {
		ids[i] = s.ID
	}
	slices.Sort(ids)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(ids, " "))))
}

// Abort removes only staged files, of which no table's file is one, and those of an instant that it has rolled back.
func (c coordinator) Abort(ctx context.Context, abort abi.Abort) error {
	if err := c.Ledger.Abort(ctx, abort.Stages, abort.Timeline); err != nil {
		return err
	}
	for _, id := range abort.Stages {
		if err := stage.Purge(ctx, c.Table, id); err != nil {
			return err
		}
	}
	return nil
}
