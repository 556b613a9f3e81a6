package main

import (
	"cmp"
	"context"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/apply"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/convert"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/staging"
	"github.com/sinkhost/sinkhost/sdk"
)

// endpoint is what a writer and a coordinator both work with.
type endpoint struct {
	session *session.Session
	target  *apply.Target
	area    staging.Area
	stream  apply.Stream
}

// newEndpoint checks the properties and does not connect.
func newEndpoint(sink *sdk.Sink) (*endpoint, error) {
	c, err := readConfig(sink)
	if err != nil {
		return nil, err
	}
	stream := apply.Stream{Schema: sink.Schema, Keyed: sink.Type != abi.AppendOnly}
	if stream.Keyed && len(sink.Schema.Key) == 0 {
		return nil, abi.Errorf(abi.InvalidConfig, "a sink of type %s needs a key; set primary_key, or set type to append-only", sink.Type)
	}
	stagingSchema := cmp.Or(c.StagingSchema, c.Schema)
	for _, name := range []string{c.Schema, c.Table, stagingSchema} {
		if len(name) > apply.MaxName || strings.ContainsRune(name, 0) {
			return nil, abi.Errorf(abi.InvalidConfig, "%.100q cannot be a name in Postgres, which has at most %d bytes, none of them zero", name, apply.MaxName)
		}
	}
	return &endpoint{
		session: session.New(c.sessionOptions()),
		target:  &apply.Target{Schema: c.Schema, Table: c.Table, Create: c.CreateTable, ZeroBytes: convert.ZeroBytes(c.ZeroBytes)},
		area:    staging.Area{Schema: stagingSchema, Timeline: sink.Timeline},
		stream:  stream,
	}, nil
}

func (e *endpoint) openTarget(ctx context.Context) error {
	return invisible(e.session.Transact(ctx, func(tx *session.Tx) error { return e.target.Open(tx, &e.stream) }))
}

func (e *endpoint) Close() error { return e.session.Close() }

// invisible is for a transaction that changes no row of the target, so that it is safe to try again
// whether or not it committed.
func invisible(err error) error {
	if abi.KindOf(err) == abi.OutcomeUnknown {
		return abi.Errorf(abi.Retryable, "%w", err)
	}
	return err
}
