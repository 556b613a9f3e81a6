package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/rolling"
	"github.com/sinkhost/sinkhost/plugins/internal/store/s3"
)

type writer struct {
	*rolling.Roller
	bucket *bucket

	// epoch has the number of the span's first, since a key is fixed before the checkpoint's is known.
	epoch abi.Epoch
	files []file // the last is that of out
	out   *s3.Writer
}

func (w *writer) BeginEpoch(_ context.Context, epoch abi.Epoch) error {
	w.epoch, w.files = epoch, nil
	return nil
}

func (w *writer) Create(ctx context.Context, n int, f rolling.File) (io.Writer, error) {
	name := f.Name(w.epoch.Number, w.epoch.Stage, n)
	w.files = append(w.files, file{Name: name, Begun: rolling.Now().Unix()})
	w.out = w.bucket.NewWriter(ctx, w.bucket.object(name), func(ctx context.Context) error {
		return w.bucket.Put(ctx, w.bucket.note(w.epoch.Stage, name), nil)
	})
	return w.out, nil
}

func (w *writer) Finish(ctx context.Context) (err error) {
	w.files[len(w.files)-1].Upload, err = w.out.Stage(ctx)
	return err
}

func (w *writer) Barrier(ctx context.Context, epoch abi.Epoch) ([]byte, error) {
	if _, err := w.EndEpoch(ctx); err != nil {
		return nil, err
	}
	if epoch.Mode != abi.Local {
		return json.Marshal(staged{Format: stagingFormat, Files: w.files})
	}
	return nil, w.bucket.publish(ctx, w.epoch.Stage, w.files, func(file) bool { return true }, func(f file) error {
		return abi.Errorf(abi.OutcomeUnknown, "the upload of %s is gone, and there is no such file", w.bucket.object(f.Name))
	})
}

// Close leaves an unfinished epoch's uploads to the abort that the host sends for them.
func (w *writer) Close() error { return errors.Join(w.Roller.Close(), w.bucket.Close()) }
