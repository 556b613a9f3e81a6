package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/rolling"
	"github.com/sinkhost/sinkhost/plugins/internal/store/disk"
)

type writer struct {
	*rolling.Roller
	folder folder
	stage  string
	out    *os.File
}

func (w *writer) BeginEpoch(_ context.Context, epoch abi.Epoch) error {
	w.stage = epoch.Stage
	// Someone may have cleared the folder away since the last epoch.
	return disk.Classify(disk.MakeFolder(string(w.folder)))
}

func (w *writer) Write(ctx context.Context, rows *batch.Batch) error {
	return disk.Classify(w.Roller.Write(ctx, rows))
}

func (w *writer) Create(_ context.Context, n int, _ rolling.File) (_ io.Writer, err error) {
	w.out, err = os.OpenFile(w.folder.stagedPath(w.stage, n), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	return w.out, err
}

func (w *writer) Finish(context.Context) error {
	out := w.out
	w.out = nil
	return errors.Join(out.Sync(), out.Close())
}

func (w *writer) Barrier(ctx context.Context, epoch abi.Epoch) ([]byte, error) {
	files, err := w.EndEpoch(ctx)
	if err != nil {
		return nil, disk.Classify(err)
	}
	if epoch.Mode == abi.Local {
		return nil, disk.Classify(w.folder.publish(w.folder.moves(abi.Stage{ID: w.stage, Epoch: epoch.Number}, files), false))
	}
	if err := disk.Sync(string(w.folder)); err != nil {
		return nil, disk.Classify(err)
	}
	return json.Marshal(staged{Format: stagingFormat, Files: files})
}

// Close leaves an unfinished epoch's files to the abort that the host sends for them.
func (w *writer) Close() error {
	err := w.Roller.Close()
	if w.out != nil {
		err = errors.Join(err, w.out.Close())
	}
	return err
}
