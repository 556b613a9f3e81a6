package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/sdk"
)

var partitionLayouts = map[string]string{"month": "2006-01", "day": "2006-01-02", "hour": "2006-01-02 15:00"}

// now is replaced in tests.
var now = time.Now

type writer struct {
	config  config
	options encode.Options
	schema  *batch.Schema
	folder  folder

	stage string
	files []file // the last is open while out is set

	out     *os.File
	encoder *sdk.Encoder
	rows    int
	begun   time.Time
}

// Changelog is true because a file records changes; it does not apply them.
func (*writer) Changelog() bool { return true }

// Disposable is true because nothing outlasts an epoch.
func (*writer) Disposable() bool { return true }

func (w *writer) BeginEpoch(_ context.Context, epoch abi.Epoch) error {
	w.stage, w.files = epoch.Stage, nil
	return nil
}

func (w *writer) Write(_ context.Context, rows *batch.Batch) error {
	for from := 0; from < rows.Len(); {
		if err := w.roll(); err != nil {
			return classify(err)
		}
		taken, err := w.encoder.Encode(rows, from, from+min(rows.Len()-from, w.config.MaxRows-w.rows))
		if err != nil {
			return classify(err)
		}
		from, w.rows = from+taken, w.rows+taken
	}
	return nil
}

// roll leaves a file open that may take another row.
func (w *writer) roll() (err error) {
	at := now()
	partition := at.UTC().Format(partitionLayouts[w.config.Partition])
	if w.out != nil && w.rows < w.config.MaxRows && w.encoder.Size() < w.config.MaxSize &&
		at.Sub(w.begun) < time.Duration(w.config.Rollover)*time.Second && partition == w.files[len(w.files)-1].Partition {
		return nil
	}
	if err := w.finishFile(); err != nil {
		return err
	}
	if len(w.files) == 0 { // someone may have cleared the folder away since the last epoch
		if err := makeFolder(string(w.folder)); err != nil {
			return err
		}
	}
	if w.out, err = os.OpenFile(w.folder.stagedPath(w.stage, len(w.files)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
		return err
	}
	w.files, w.rows, w.begun = append(w.files, file{Partition: partition, Extension: w.config.Encode}), 0, at
	w.encoder, err = sdk.NewEncoder(w.out, w.schema, w.options, w.config.MaxSize)
	return err
}

func (w *writer) finishFile() error {
	if w.out == nil {
		return nil
	}
	err := errors.Join(w.encoder.Close(), w.out.Sync(), w.out.Close())
	w.files[len(w.files)-1].Size, w.out = w.encoder.Size(), nil
	return err
}

func (w *writer) Barrier(_ context.Context, epoch abi.Epoch) ([]byte, error) {
	if err := w.finishFile(); err != nil {
		return nil, classify(err)
	}
	if epoch.Mode == abi.Local {
		return nil, classify(w.folder.publish(w.folder.moves(abi.Stage{ID: w.stage, Epoch: epoch.Number}, w.files), false))
	}
	if err := syncPath(string(w.folder)); err != nil {
		return nil, classify(err)
	}
	return json.Marshal(staged{Format: stagingFormat, Files: w.files})
}

// Close leaves an unfinished epoch's files to the abort that the host sends for them.
func (w *writer) Close() error {
	if w.out == nil {
		return nil
	}
	return w.out.Close()
}
