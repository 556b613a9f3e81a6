package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/rolling"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
)

type writer struct {
	*rolling.Roller
	bucket *bucket
	stage  string
	out    store.Writer
}

func (w *writer) BeginEpoch(_ context.Context, epoch abi.Epoch) error {
	w.stage = epoch.Stage
	return nil
}

func (w *writer) Create(ctx context.Context, n int, _ rolling.File) (_ io.Writer, err error) {
	if w.out, err = w.bucket.store.Create(ctx, w.bucket.location(stagedName(w.stage, n))); err != nil {
		return nil, err
	}
	return w.out.Output(), nil
}

func (w *writer) Finish(ctx context.Context) error { return w.out.Finish(ctx) }

func (w *writer) Barrier(ctx context.Context, epoch abi.Epoch) ([]byte, error) {
	files, err := w.EndEpoch(ctx)
	if err != nil {
		return nil, err
	}
	if epoch.Mode != abi.Local {
		return json.Marshal(staged{Format: stagingFormat, Files: files})
	}
	for _, m := range movesOf(abi.Stage{ID: w.stage, Epoch: epoch.Number}, files) {
		if err := w.bucket.publish(ctx, m); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// Close leaves an unfinished epoch's files and upload to the abort that the host sends for them.
func (w *writer) Close() error { return errors.Join(w.Roller.Close(), w.bucket.Close()) }
