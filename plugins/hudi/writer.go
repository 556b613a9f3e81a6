package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/ledger"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/stage"
)

// writer stages in both modes. In a local epoch it then commits its own stage.
type writer struct {
	*stage.Writer
	target *target
}

// Disposable implements sdk.DisposableWriter.
func (*writer) Disposable() bool { return true }

func (w *writer) Barrier(ctx context.Context, epoch abi.Epoch) ([]byte, error) {
	s, err := w.Finish(ctx, epoch.Number)
	switch {
	case err != nil:
		return nil, err
	case epoch.Mode == abi.Coordinated:
		return json.Marshal(s)
	case s.Empty():
		return nil, nil
	}
	t := w.target
	if err := t.publish(ctx, []*stage.Stage{s}, ledger.Progress{}, func() error { return stage.Verify(ctx, t.Table, s) }); err != nil {
		return nil, err
	}
	// A failure would have the rows sent again, and so appended twice.
	if err := stage.Remove(ctx, t.Table, s); err != nil {
		slog.Warn("cannot remove the staged files of a committed epoch", "stage", s.ID, "error", err)
	}
	return nil, nil
}

func (w *writer) Close() error { return errors.Join(w.Writer.Close(), w.target.Close()) }
