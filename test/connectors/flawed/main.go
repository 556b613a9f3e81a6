// The flawed connector is sound until the property "flaw" names a defect. Each is one that a connector's
// author could make, and the conformance kit must find them all.
package main

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(connector{}) }

func main() {}

type connector struct{}

// target is a folder of hidden staged files, and of published ones whose names are in their order.
type target struct {
	*sdk.Sink
}

func (t target) has(flaw string) bool { return t.Properties["flaw"] == flaw }

func (t target) path(name string) string { return t.Properties["path"] + "/" + name }

func (t target) check() error {
	switch tooLong := len(t.Properties["label"]) > 20; {
	case tooLong && t.has("crashes on a property"):
		panic("the label overflows")
	case tooLong && t.has("error without a kind"):
		return errors.New("the label is too long")
	case tooLong:
		return abi.Errorf(abi.InvalidConfig, `property "label" is longer than 20 bytes`)
	}
	_, err := os.Stat(t.path(""))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil && t.has("hides a denial") {
		return abi.Errorf(abi.Retryable, "the folder is away")
	}
	return err
}

func (t target) open() error {
	if err := t.check(); err != nil {
		return err
	}
	return os.MkdirAll(t.path(""), 0o777)
}

func (connector) Validate(_ context.Context, sink *sdk.Sink) error {
	t := target{sink}
	if t.has("validation writes") {
		return errors.Join(t.open(), t.put("trial.json", []byte("{\"id\":0}\n")))
	}
	return t.check()
}

func (connector) NewWriter(_ context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	return &writer{target: target{sink}}, target{sink}.open()
}

func (connector) NewCoordinator(_ context.Context, sink *sdk.Sink) (sdk.Coordinator, error) {
	return coordinator{target{sink}}, target{sink}.open()
}

// put makes a file appear whole.
func (t target) put(name string, text []byte) error {
	file, err := os.Create(t.path(".partial" + name))
	if err != nil {
		return err
	}
	if _, err = file.Write(text); err == nil && t.has("syncs only the folder") {
		err = t.syncFolder()
	} else if err == nil && !t.has("never syncs") {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), t.path(name))
}

func (t target) syncFolder() error {
	folder, err := os.Open(t.path(""))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func (t target) exists(name string) bool {
	_, err := os.Stat(t.path(name))
	return err == nil
}
