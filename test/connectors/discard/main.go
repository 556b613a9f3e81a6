// The discard connector counts rows, and logs the count when it is dropped. Like a real connector it
// finishes with them only at the barrier, so the host keeps each epoch for healing.
package main

import (
	"context"
	"log/slog"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(connector{}) }

func main() {}

type connector struct{}

func (connector) Validate(context.Context, *sdk.Sink) error { return nil }

func (connector) NewWriter(context.Context, *sdk.Sink) (sdk.Writer, error) { return &writer{}, nil }

func (connector) NewCoordinator(context.Context, *sdk.Sink) (sdk.Coordinator, error) {
	return coordinator{}, nil
}

// coordinator has nothing to publish, so a commit costs what the host and the journal take.
type coordinator struct{}

func (coordinator) Commit(context.Context, abi.Commit) (abi.Committed, error) {
	return abi.Committed{}, nil
}

func (coordinator) Abort(context.Context, abi.Abort) error { return nil }

func (coordinator) Close() error { return nil }

type writer struct{ rows int }

func (*writer) BeginEpoch(context.Context, abi.Epoch) error { return nil }

func (w *writer) Write(_ context.Context, rows *batch.Batch) error {
	w.rows += rows.Len()
	return nil
}

func (*writer) Barrier(context.Context, abi.Epoch) ([]byte, error) { return nil, nil }

func (w *writer) Close() error {
	slog.Info("discarded", "rows", w.rows)
	return nil
}
