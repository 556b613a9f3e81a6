// Command iceberg is the connector that appends, upserts and deletes rows in an Apache Iceberg table.
package main

import (
	"context"
	"errors"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/catalog"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/columns"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(factory{}) }

func main() {}

type factory struct {
	// around, if set, wraps the store. Tests count and disturb its calls.
	around func(store.Store) store.Store
}

func (f factory) Validate(ctx context.Context, sink *sdk.Sink) error {
	t, err := f.openTarget(sink)
	if err != nil {
		return err
	}
	defer t.Close()
	return t.validate(ctx)
}

func (f factory) Describe(ctx context.Context, sink *sdk.Sink) (abi.Described, error) {
	t, err := f.openTarget(sink)
	if err != nil {
		return abi.Described{}, err
	}
	defer t.Close()
	m, err := t.Load(ctx)
	if errors.Is(err, catalog.ErrMissing) {
		return abi.Described{}, nil
	} else if err != nil {
		return abi.Described{}, err
	}
	schema, err := columns.Describe(&m.Schema)
	return abi.Described{Schema: schema, ID: "iceberg:" + m.UUID}, err
}

func (f factory) NewWriter(ctx context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	t, err := f.openTarget(sink)
	if err != nil {
		return nil, err
	}
	w, err := newWriter(ctx, t)
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return w, nil
}

func (f factory) NewCoordinator(ctx context.Context, sink *sdk.Sink) (sdk.Coordinator, error) {
	t, err := f.openTarget(sink)
	if err != nil {
		return nil, err
	}
	if sink.Generation > 0 {
		// It does not need the table to fit: what is staged can be committed whatever columns the sink has now.
		if _, err = t.Load(ctx); errors.Is(err, catalog.ErrMissing) {
			_, err = t.fit(ctx)
		}
		if err == nil {
			err = t.Fence(ctx)
		}
	}
	if err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return coordinator{t}, nil
}

type coordinator struct{ *target }

func (c coordinator) Commit(ctx context.Context, commit abi.Commit) (abi.Committed, error) {
	return abi.Committed{}, c.Table.Commit(ctx, commit)
}
