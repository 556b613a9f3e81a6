// This connector writes JSON lines into a folder, exactly once. Each epoch is staged as a hidden file,
// which a rename then publishes.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(connector{}) }

func main() {}

type connector struct{}

// Validate changes nothing. The host has already checked the properties against connector.yaml.
func (connector) Validate(_ context.Context, sink *sdk.Sink) error {
	if info, err := os.Stat(sink.Properties["path"]); err == nil && !info.IsDir() {
		return abi.Errorf(abi.TargetMismatch, "%s is not a folder", sink.Properties["path"])
	}
	return nil
}

func (connector) NewWriter(_ context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	w := &writer{folder: folder(sink.Properties["path"])}
	if sink.Type != abi.AppendOnly {
		w.options.OpField = "op"
	}
	return w, w.folder.create()
}

func (connector) NewCoordinator(_ context.Context, sink *sdk.Sink) (sdk.Coordinator, error) {
	return coordinator{folder(sink.Properties["path"])}, nil
}

// ReadRows lets `sinkhost plugin test` see what has arrived.
func (connector) ReadRows(_ context.Context, sink *sdk.Sink, out io.Writer) error {
	entries, err := os.ReadDir(sink.Properties["path"])
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		var lines []byte
		if err == nil && strings.HasSuffix(entry.Name(), ".json") {
			lines, err = os.ReadFile(filepath.Join(sink.Properties["path"], entry.Name()))
		}
		if err == nil {
			_, err = out.Write(lines)
		}
	}
	return err
}

type writer struct {
	folder  folder
	options encode.Options
	file    *os.File
}

// Changelog asks for every change, since a file records changes and does not apply them.
func (w *writer) Changelog() bool { return true }

func (w *writer) BeginEpoch(_ context.Context, epoch abi.Epoch) (err error) {
	w.file, err = os.Create(w.folder.staged(epoch.Stage))
	return err
}

func (w *writer) Write(_ context.Context, rows *batch.Batch) error {
	return sdk.Encode(w.file, rows, w.options)
}

// Barrier returns only once the rows would survive a power failure.
func (w *writer) Barrier(_ context.Context, epoch abi.Epoch) ([]byte, error) {
	if err := errors.Join(w.file.Sync(), w.file.Close()); err != nil {
		return nil, err
	}
	if epoch.Mode == abi.Local {
		if err := os.Rename(w.folder.staged(epoch.Stage), w.folder.published(epoch.Number, epoch.Stage)); err != nil {
			return nil, err
		}
	}
	return nil, w.folder.sync()
}

// Close leaves what is staged: only the host may roll that back.
func (w *writer) Close() error { return nil }

type coordinator struct{ folder folder }

// Commit can be repeated after a crash at any point. A published file is its own marker.
func (c coordinator) Commit(_ context.Context, commit abi.Commit) (abi.Committed, error) {
	var waiting []abi.Stage
	for _, stage := range commit.Stages {
		if _, err := os.Stat(c.folder.staged(stage.ID)); err == nil {
			waiting = append(waiting, stage)
		} else if _, err := os.Stat(c.folder.published(stage.Epoch, stage.ID)); err != nil {
			return abi.Committed{}, fmt.Errorf("stage %s is neither staged nor published: %w", stage.ID, err)
		}
	}
	for _, stage := range waiting {
		if err := os.Rename(c.folder.staged(stage.ID), c.folder.published(stage.Epoch, stage.ID)); err != nil {
			return abi.Committed{}, err
		}
	}
	return abi.Committed{}, c.folder.sync()
}

func (c coordinator) Abort(_ context.Context, abort abi.Abort) error {
	for _, id := range abort.Stages {
		if err := os.Remove(c.folder.staged(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (coordinator) Close() error { return nil }

type folder string

func (f folder) staged(stage string) string { return filepath.Join(string(f), "."+stage+".staged") }

func (f folder) published(epoch uint64, stage string) string {
	return filepath.Join(string(f), fmt.Sprintf("%020d-%s.json", epoch, stage))
}

// create makes the folder and those above it, so that they too survive a power failure.
func (f folder) create() error {
	if _, err := os.Stat(string(f)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := folder(filepath.Dir(string(f)))
	if err := parent.create(); err != nil {
		return err
	}
	if err := os.Mkdir(string(f), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return parent.sync()
}

func (f folder) sync() error {
	dir, err := os.Open(string(f))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
