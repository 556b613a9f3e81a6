package main

import (
	"context"
	"errors"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/stage"
)

// writer keeps the schema and the partition spec that the table had when it was opened.
type writer struct {
	*stage.Plan
	*stage.Writer
	target *target
}

func newWriter(ctx context.Context, t *target) (*writer, error) {
	m, err := t.fit(ctx)
	if err != nil {
		return nil, err
	}
	w := &writer{target: t}
	if w.Plan, err = stage.NewPlan(m, t.schema, t.key); err == nil {
		w.Writer, err = stage.NewWriter(w.Plan, t.Files, t.IndexKeys)
	}
	return w, err
}

func (w *writer) BeginEpoch(_ context.Context, epoch abi.Epoch) error { return w.Begin(epoch.Stage) }

func (w *writer) Barrier(ctx context.Context, epoch abi.Epoch) ([]byte, error) {
	if epoch.Alter != nil {
		if err := w.target.alter(ctx, epoch.Alter); err != nil {
			return nil, err
		}
	}
	staged, err := w.Finish(ctx, epoch.Number)
	if err != nil {
		return nil, err
	} else if epoch.Mode == abi.Local {
		return nil, w.target.CommitLocal(ctx, staged)
	}
	return staged.Metadata(ctx)
}

func (w *writer) Close() error { return errors.Join(w.Writer.Close(), w.target.Close()) }
