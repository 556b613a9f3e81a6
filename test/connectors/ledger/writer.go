package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

type writer struct {
	*ledger
	epoch   abi.Epoch
	batches int
	modulus int64
}

func (w *writer) BucketBy() []int {
	if w.Bucket == "" {
		return nil
	}
	return []int{w.schema.Index(w.Bucket)}
}

// Bucketing is the content of the control file "modulus", which divides the first column.
func (w *writer) Bucketing() string {
	modulus, _ := os.ReadFile(filepath.Join(w.Control, "modulus"))
	w.modulus, _ = strconv.ParseInt(string(modulus), 10, 64)
	return string(modulus)
}

// AppendBucket makes values that differ only beyond what the ABI takes whole.
func (w *writer) AppendBucket(dst []byte, row batch.Row) []byte {
	if row.Index == 0 {
		_ = w.note("bucket", "%d rows", row.Batch.Len()) // only a panic can fail this call
	}
	return strconv.AppendInt(append(dst, make([]byte, abi.MaxBucketValue)...), int64(row.Int32(0))%w.modulus, 10)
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
