// The cassandra connector writes and deletes rows in a Cassandra table.
// docs/connectors/cassandra.md is its manual.
package main

import (
	"context"
	"runtime/debug"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/session"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() {
	// The driver allocates much and keeps little, and in the sandbox the collector has no core of its own.
	debug.SetGCPercent(400)
	sdk.Register(factory{})
}

func main() {}

type factory struct{ sdk.NoCoordinator }

func (f factory) Validate(ctx context.Context, sink *sdk.Sink) error {
	w, err := f.NewWriter(ctx, sink)
	if err != nil {
		return err
	}
	return w.Close()
}

func (factory) NewWriter(ctx context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	c, err := readConfig(sink)
	if err != nil {
		return nil, err
	}
	w := &writer{config: c, sink: &sink.Sink, batchSize: c.MaxBatchSize}
	if err = w.prepare(ctx); err == nil {
		err = w.probe(ctx)
	}
	if err != nil {
		_ = w.Close()
		return nil, err
	}
	return w, nil
}

// Describe implements sdk.Describer.
func (factory) Describe(ctx context.Context, sink *sdk.Sink) (abi.Described, error) {
	c, err := readConfig(sink)
	if err != nil {
		return abi.Described{}, err
	}
	s, err := session.Connect(ctx, c.options)
	if err != nil {
		return abi.Described{}, err
	}
	defer s.Close()
	t, err := findTable(ctx, s, c.Keyspace, c.Table)
	if t == nil {
		return abi.Described{}, err
	}
	return t.describe(), nil
}
