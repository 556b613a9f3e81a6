package main

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/session"
	"github.com/sinkhost/sinkhost/sdk"
)

// valuesAtOnce bounds the memory that converted rows take.
const valuesAtOnce = 1 << 16

// writer delivers each batch before Write returns.
type writer struct {
	sdk.Unbuffered
	config *config
	sink   *abi.Sink

	// session is nil after a failure to replace it.
	session    *session.Session
	statements statements
	clock      clock
	// batchSize starts at cassandra.max_batch_size, and falls if the server takes less.
	batchSize int
}

// prepare looks at the table and the clock again. That also finds a session that died between calls.
func (w *writer) prepare(ctx context.Context) error {
	if w.session != nil && !w.session.Broken() {
		if err := w.look(ctx); err == nil {
			return w.session.Widen(ctx)
		} else if abi.KindOf(err) != abi.OutcomeUnknown || session.Answered(err) {
			return err
		}
	}
	if err := w.reconnect(ctx); err != nil {
		return err
	}
	return w.look(ctx)
}

func (w *writer) reconnect(ctx context.Context) (err error) {
	_ = w.Close()
	w.session, err = session.Connect(ctx, w.config.options)
	return err
}

func (w *writer) look(ctx context.Context) error {
	t, err := w.findTable(ctx)
	if err != nil {
		return err
	}
	// The server would take the bytes of a bigint for a double, should the table be made anew.
	if old := w.statements.plan; old == nil || !reflect.DeepEqual(old.table, t) {
		p, err := newPlan(t, w.sink)
		if err != nil {
			return err
		}
		w.statements = statements{plan: p, maxRowSize: w.config.MaxRowSize}
	}
	return w.clock.read(ctx, w.session, w.config.MaxClockSkew)
}

func (w *writer) findTable(ctx context.Context) (*table, error) {
	t, err := findTable(ctx, w.session, w.config.Keyspace, w.config.Table)
	if t == nil && err == nil {
		err = abi.Errorf(abi.TargetMismatch, "there is no table %q in keyspace %q", w.config.Table, w.config.Keyspace)
	}
	return t, err
}

// probe deletes no rows, which fails if the table takes no writes from this role, with this consistency and a timestamp.
func (w *writer) probe(ctx context.Context) error {
	t := w.statements.table
	if err := w.session.Query("DELETE FROM "+t.name+" USING TIMESTAMP ?"+t.whereKey("IN ()"), w.clock.last).ExecContext(ctx); err != nil {
		return fmt.Errorf("table %s: %w", t.name, session.Explain(err))
	}
	return nil
}

func (w *writer) Write(ctx context.Context, rows *batch.Batch) error {
	if err := w.prepare(ctx); err != nil {
		return err
	}
	for from, to := 0, 0; from < rows.Len(); from = to {
		if to = min(from+1+valuesAtOnce/(len(w.statements.bindings)+2), rows.Len()); to < rows.Len() && rows.Op(to-1) == batch.UpdateDelete {
			to++
		}
		all, err := w.statements.convert(ctx, rows, from, to)
		if err == nil {
			err = w.deliver(ctx, all, w.statements.listed)
		}
		if err == nil {
			err = w.reject(ctx, rows, all)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reject reports the rows that the server refused, unless it would have refused any: it has one code for both.
func (w *writer) reject(ctx context.Context, rows *batch.Batch, all []statement) error {
	checked := false
	for i := range all {
		st := &all[i]
		if st.refused == nil {
			continue
		} else if !checked {
			before := w.statements.plan
			if err := w.look(ctx); err != nil {
				return err
			} else if before != w.statements.plan {
				return abi.Errorf(abi.OutcomeUnknown, "table %s changed during a write: %w", before.name, st.refused)
			} else if err := w.probe(ctx); err != nil {
				return err
			}
			checked = true
		}
		if err := sdk.Reject(ctx, rows.Row(st.row), w.blamed(st.refused), st.refused); err != nil {
			return err
		}
	}
	return nil
}

// blamed returns the column that the server's refusal names, or "".
func (w *writer) blamed(refused error) string {
	for _, b := range w.statements.bindings {
		if strings.Contains(refused.Error(), "column "+b.name+" ") {
			return b.name
		}
	}
	return ""
}

func (w *writer) BeginEpoch(ctx context.Context, epoch abi.Epoch) error {
	if epoch.Alter == nil {
		return nil
	}
	return w.alter(ctx, epoch.Alter)
}

func (w *writer) Close() error {
	if w.session != nil {
		w.session.Close()
		w.session = nil
	}
	return nil
}
