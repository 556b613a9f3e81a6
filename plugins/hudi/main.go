// The hudi connector appends, upserts and deletes rows in an Apache Hudi copy-on-write table. Writers stage
// changes, and a commit merges those into new base files. docs/connectors/hudi.md is its manual.
package main

import (
	"context"
	"errors"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/table"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(factory{}) }

func main() {}

type factory struct {
	// around lets tests inject faults.
	around func(store.Store) store.Store
}

func (f factory) Validate(ctx context.Context, sink *sdk.Sink) error {
	t, err := f.open(sink)
	if err != nil {
		return err
	}
	defer t.Close()
	d, _, err := t.define(ctx)
	if err != nil {
		return err
	}
	return t.try(d)
}

// Describe implements sdk.Describer.
func (f factory) Describe(ctx context.Context, sink *sdk.Sink) (described abi.Described, err error) {
	t, err := f.open(sink)
	if err != nil {
		return described, err
	}
	defer t.Close()
	d, err := t.Table.Load(ctx)
	if errors.Is(err, table.ErrMissing) {
		return described, nil
	} else if err != nil || len(d.Schema.Fields) == 0 {
		return described, err
	}
	described.Schema = &batch.Schema{Columns: d.Schema.Described()}
	stored := batch.Schema{Columns: d.Schema.Columns()}
	for _, name := range d.Layout.Key {
		if stored.Index(name) < 0 {
			return described, t.Table.Mismatch("has the key %q, which is not one of its columns", name)
		}
		described.Schema.Key = append(described.Schema.Key, stored.Index(name))
	}
	return described, nil
}

func (f factory) NewWriter(ctx context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	t, err := f.open(sink)
	if err != nil {
		return nil, err
	}
	w := &writer{target: t}
	d, err := t.ensure(ctx)
	if err == nil {
		w.Writer, err = t.stager(d)
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return w, nil
}

func (f factory) NewCoordinator(ctx context.Context, sink *sdk.Sink) (sdk.Coordinator, error) {
	t, err := f.open(sink)
	if err != nil {
		return nil, err
	}
	if t.Timeline, t.Generation = sink.Timeline, sink.Generation; t.Generation > 0 {
		if _, err = t.ensure(ctx); err == nil {
			err = t.Fence(ctx)
		}
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return coordinator{t}, nil
}
