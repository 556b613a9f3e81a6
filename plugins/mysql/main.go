// The mysql connector appends, upserts and deletes rows in a MySQL or MariaDB table.
// docs/connectors/mysql.md is its manual.
package main

import (
	"context"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/apply"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/staging"
	"github.com/sinkhost/sinkhost/sdk"
)

func init() { sdk.Register(factory{}) }

func main() {}

type factory struct{}

// endpoint is what a writer and a coordinator both work with.
type endpoint struct {
	*session.Session
	target *apply.Target
	area   staging.Area
	stream apply.Stream
}

// open checks the properties and runs first, if it is not nil, as endpoint.repeatable does.
func open(ctx context.Context, sink *sdk.Sink, first func(*endpoint, *session.Tx) error) (*endpoint, error) {
	c, err := readConfig(sink)
	if err != nil {
		return nil, err
	}
	e := &endpoint{
		Session: session.New(c.session),
		target:  &apply.Target{Database: c.Database, Table: c.Table, Create: c.CreateTable, Round: c.ExtraDigits == "round"},
		area:    staging.Area{Database: c.StagingDatabase, Timeline: sink.Timeline},
		stream:  apply.Stream{Schema: sink.Schema, Keyed: sink.Type != abi.AppendOnly},
	}
	if e.stream.Keyed && len(sink.Schema.Key) == 0 {
		return nil, abi.Errorf(abi.InvalidConfig, "a sink of type %s needs a key; set primary_key, or set type to append-only", sink.Type)
	}
	if first != nil {
		err = e.repeatable(ctx, func(tx *session.Tx) error { return first(e, tx) })
	}
	return e, e.closeAfter(err)
}

// repeatable runs a transaction that writes no row of the target, and so can be tried again whether or not
// it committed.
func (e *endpoint) repeatable(ctx context.Context, work func(*session.Tx) error) error {
	err := e.Transact(ctx, work)
	if abi.KindOf(err) == abi.OutcomeUnknown {
		return abi.Errorf(abi.Retryable, "%w", err)
	}
	return err
}

// closeAfter is for a failure to open, after which nobody calls Close.
func (e *endpoint) closeAfter(err error) error {
	if err != nil {
		_ = e.Close()
	}
	return err
}

func (factory) Validate(ctx context.Context, sink *sdk.Sink) error {
	e, err := open(ctx, sink, func(e *endpoint, tx *session.Tx) error {
		err := e.target.Validate(tx, &e.stream)
		if err == nil && sink.Mode == abi.Coordinated {
			err = e.area.Open(tx, false)
		}
		return err
	})
	if err != nil {
		return err
	}
	return e.Close()
}

// Describe implements sdk.Describer.
func (factory) Describe(ctx context.Context, sink *sdk.Sink) (described abi.Described, err error) {
	sink.Type = abi.AppendOnly
	e, err := open(ctx, sink, func(e *endpoint, tx *session.Tx) (err error) {
		described, err = e.target.Describe(tx)
		return err
	})
	if err != nil {
		return described, err
	}
	return described, e.Close()
}

func (factory) NewWriter(ctx context.Context, sink *sdk.Sink) (sdk.Writer, error) {
	e, err := open(ctx, sink, func(e *endpoint, tx *session.Tx) error { return e.target.Open(tx, &e.stream) })
	if err != nil {
		return nil, err
	}
	return &writer{endpoint: e}, nil
}

func (factory) NewCoordinator(ctx context.Context, sink *sdk.Sink) (sdk.Coordinator, error) {
	e, err := open(ctx, sink, nil)
	if err != nil {
		return nil, err
	}
	c := &coordinator{endpoint: e, generation: sink.Generation}
	if err := e.closeAfter(c.takeOver(ctx)); err != nil {
		return nil, err
	}
	return c, nil
}
