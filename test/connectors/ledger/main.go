// The ledger connector is what the host's tests drive. It stages batches in a file and publishes
// them as JSON lines. It notes each call in the file "calls", fails where a test has asked it to,
// and can be given a defect that only a particular fault brings out.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(connector{}) }

func main() {}

type ledger struct {
	Path         string `prop:"path"`
	Control      string `prop:"control"`
	Defect       string `prop:"defect"`
	Bucket       string `prop:"bucket_by"`
	WriteThrough bool   `prop:"write_through"`
	Reject       string `prop:"reject"`
	Drops        bool   `prop:"disposable"`
	Discard      bool   `prop:"discard"`
	Label        string `prop:"label"`
	Fails        string `prop:"fails"`
	Changes      bool   `prop:"changelog"`

	schema *batch.Schema
}

func open(sink *sdk.Sink) (*ledger, error) {
	l := &ledger{schema: &sink.Schema}
	if err := errors.Join(sink.Decode(l), os.MkdirAll(l.Path, 0o777), os.MkdirAll(l.Control, 0o777)); err != nil {
		return nil, err
	}
	return l, l.note("open", "%s %s", sink.Role, sink.Type)
}

func appendTo(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// note records a call, and fires the first fault that waits in a file named CALL.*.
func (l *ledger) note(call, format string, values ...any) error {
	if l.Label != "" {
		format, values = "by %s: "+format, append([]any{l.Label}, values...)
	}
	if err := appendTo(filepath.Join(l.Control, "calls"), fmt.Appendf(nil, call+" "+format+"\n", values...)); err != nil {
		return err
	}
	if fault, always := strings.CutPrefix(l.Fails, call+":"); always {
		return l.fire(call, fault)
	}
	waiting, _ := filepath.Glob(filepath.Join(l.Control, call+".*"))
	if len(waiting) == 0 {
		return nil
	}
	fault, err := os.ReadFile(waiting[0])
	if err := errors.Join(err, os.Remove(waiting[0])); err != nil {
		return err
	}
	return l.fire(call, string(fault))
}

func (l *ledger) fire(call, fault string) error {
	switch fault {
	case "pass":
		return nil
	case "panic":
		panic("the ledger is on fire in " + call)
	case "hang":
		time.Sleep(time.Hour)
	case "hold": // until the test creates the file "release"
		for _, err := os.Stat(l.Control + "/release"); err != nil; _, err = os.Stat(l.Control + "/release") {
			time.Sleep(10 * time.Millisecond)
		}
		return nil
	}
	return abi.Errorf(abi.ErrorKind(fault), "the ledger fails in %s as asked", call)
}

type connector struct{}

func (connector) Validate(_ context.Context, sink *sdk.Sink) error {
	_, err := open(sink)
	return err
}

func (connector) NewWriter(_ context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	l, err := open(sink)
	return &writer{ledger: l}, err
}

func (connector) NewCoordinator(_ context.Context, sink *sdk.Sink) (sdk.Coordinator, error) {
	l, err := open(sink)
	if err == nil && l.Fails == "coordinator" {
		return nil, errors.New("the ledger has no coordinator")
	}
	if err == nil && l.Defect == "wipes-staging" {
		for _, stage := range l.staged() {
			err = errors.Join(err, os.Remove(l.stagedPath(stage)))
		}
	}
	return coordinator{l}, err
}
