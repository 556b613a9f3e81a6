package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

type writer struct {
	*ledger
	epoch   abi.Epoch
	batches int
}

func (w *writer) BucketBy() []int {
	if w.Bucket == "" {
		return nil
	}
	return []int{w.schema.Index(w.Bucket)}
}

func (w *writer) Disposable() bool { return w.Drops }

func (w *writer) Changelog() bool { return w.Changes }

func (w *writer) Durable() bool { return w.WriteThrough }

func (w *writer) BeginEpoch(_ context.Context, epoch abi.Epoch) error {
	w.epoch = epoch
	return w.note("begin", "%d %s", epoch.Number, epoch.Mode)
}

func (w *writer) Write(ctx context.Context, rows *batch.Batch) error {
	if err := w.note("write", "%d rows in bucket %d", rows.Len(), rows.Bucket()); err != nil || w.Discard {
		return err
	}
	rows, err := w.withoutBadRows(ctx, "write", rows)
	if err != nil {
		return err
	}
	if !w.WriteThrough || w.epoch.Mode != abi.Local {
		return appendTo(w.stagedPath(w.epoch.Stage), rows.Bytes())
	}
	w.batches++
	lines, err := w.render(ctx, rows.Bytes())
	return errors.Join(err, w.publish(fmt.Sprintf("%020d_%s_%06d", w.epoch.Number, w.epoch.Stage, w.batches), lines))
}

func (w *writer) Barrier(ctx context.Context, epoch abi.Epoch) ([]byte, error) {
	if err := w.note("barrier", "%d", epoch.Number); err != nil || w.Discard || w.WriteThrough && epoch.Mode == abi.Local {
		return nil, err
	}
	batches, err := os.ReadFile(w.stagedPath(epoch.Stage))
	if err != nil || epoch.Mode == abi.Coordinated {
		return batches, err // as metadata they serve the defect applies-repeats
	}
	lines, err := w.render(ctx, batches)
	return nil, errors.Join(err, w.publish(fmt.Sprintf("%020d_%s", epoch.Number, epoch.Stage), lines), os.Remove(w.stagedPath(epoch.Stage)))
}

func (w *writer) Close() error { return w.note("drop", "writer") }
