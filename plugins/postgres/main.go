// The postgres connector appends, upserts and deletes rows in a Postgres table.
// docs/connectors/postgres.md is its manual.
package main

import (
	"context"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(factory{}) }

func main() {}

type factory struct{}

func (factory) Validate(ctx context.Context, sink *sdk.Sink) error {
	e, err := newEndpoint(sink)
	if err != nil {
		return err
	}
	defer e.Close()
	return e.session.Transact(ctx, func(tx *session.Tx) error {
		if err := e.target.Validate(tx, &e.stream); err != nil || sink.Mode != abi.Coordinated {
			return err
		}
		return e.area.Validate(tx)
	})
}

// Describe implements sdk.Describer.
func (factory) Describe(ctx context.Context, sink *sdk.Sink) (described abi.Described, err error) {
	sink.Type = abi.AppendOnly
	e, err := newEndpoint(sink)
	if err != nil {
		return described, err
	}
	defer e.Close()
	err = e.session.Transact(ctx, func(tx *session.Tx) (err error) {
		described, err = e.target.Describe(tx)
		return err
	})
	return described, err
}

func (factory) NewWriter(ctx context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	e, err := newEndpoint(sink)
	if err != nil {
		return nil, err
	}
	w := &writer{endpoint: e}
	if err := w.open(ctx, sink.Mode); err != nil {
		_ = e.Close()
		return nil, err
	}
	return w, nil
}

func (factory) NewCoordinator(ctx context.Context, sink *sdk.Sink) (sdk.Coordinator, error) {
	e, err := newEndpoint(sink)
	if err != nil {
		return nil, err
	}
	c := &coordinator{endpoint: e, generation: sink.Generation}
	if err := c.open(ctx); err != nil {
		_ = e.Close()
		return nil, err
	}
	return c, nil
}
