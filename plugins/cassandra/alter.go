package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/cql"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/session"
)

// alterTimeout outlasts the server's truncate_request_timeout. A TRUNCATE that was given up on earlier
// could still remove the rows that follow it.
const alterTimeout = 5 * time.Minute

// alter passes over what is done already, since an alteration can come again.
func (w *writer) alter(ctx context.Context, change *abi.Alteration) (err error) {
	patient := *w.config
	patient.options.Timeout = max(patient.options.Timeout, alterTimeout)
	usual := w.config
	w.config = &patient
	defer func() {
		w.config = usual
		if _ = w.Close(); err != nil {
			err = fmt.Errorf("following %s: %w", change, session.Explain(err))
		}
	}()
	if err := w.reconnect(ctx); err != nil {
		return err
	}
	t, err := w.findTable(ctx)
	if err != nil {
		return err
	}
	for _, text := range alterations(t, change) {
		if err := w.session.Query(text).ExecContext(ctx); err != nil {
			return err
		}
	}
	if len(change.Defaults) == 0 {
		return nil
	}
	defaults, err := change.Default()
	for i := 0; i < len(change.Add) && err == nil; i++ {
		if !defaults.IsNull(i) {
			err = w.fill(ctx, defaults.Batch.Column(i))
		}
	}
	return err
}

func alterations(t *table, change *abi.Alteration) (texts []string) {
	if change.Truncate {
		texts = append(texts, "TRUNCATE "+t.name)
	}
	for _, name := range change.Drop {
		if t.index(name) >= 0 {
			texts = append(texts, "ALTER TABLE "+t.name+" DROP "+cql.Quote(name))
		}
	}
	for _, field := range change.Add {
		if t.index(field.Name) < 0 || slices.Contains(change.Drop, field.Name) {
			texts = append(texts, "ALTER TABLE "+t.name+" ADD "+cql.Quote(field.Name)+" "+cql.ColumnType(field.Type))
		}
	}
	return texts
}

// fill gives a new column's default, which is its one value, to each row in which it is NULL.
func (w *writer) fill(ctx context.Context, added *batch.Column) error {
	t, err := w.findTable(ctx)
	if err != nil {
		return err
	}
	name := added.Field().Name
	if t.index(name) < 0 {
		return abi.Errorf(abi.Retryable, "not every node knows the column %q yet", name)
	}
	c := t.columns[t.index(name)]
	encode, err := cql.NewEncoder(added.Field().Type, c.Type, false)
	var value session.Value
	if err == nil {
		value, err = encode([]byte{}, added, 0)
	}
	if err != nil {
		return abi.Errorf(abi.TargetMismatch, "the default of column %q: %w", name, err)
	}
	query := "SELECT " + strings.Join(t.keyNames(), ", ") + ", " + cql.Quote(name) + " FROM " + t.name
	update := "UPDATE " + t.name + " USING TIMESTAMP ? SET " + cql.Quote(name) + " = ?" + t.whereKey("= ?")
	for page, more := []byte(nil), true; more; more = len(page) > 0 {
		var updates []statement
		if updates, page, err = w.unfilled(ctx, query, page, t.keys); err != nil {
			return err
		}
		for i := range updates {
			st := &updates[i]
			st.Text, st.stamp, st.size = update, make(session.Value, 8), st.size+len(value)
			st.Values = append([]session.Value{st.stamp, value}, st.Values...)
		}
		if err := w.clock.read(ctx, w.session, w.config.MaxClockSkew); err != nil {
			return err
		} else if err := w.deliver(ctx, updates, c.Name == "list" && !c.Frozen); err != nil {
			return err
		} else if i := slices.IndexFunc(updates, func(st statement) bool { return st.refused != nil }); i >= 0 {
			return updates[i].refused
		}
	}
	return nil
}

// unfilled reads a page of keys and one more column. It returns a statement that has the key as its
// values for each row in which that column is NULL, and the next page if there is one.
func (w *writer) unfilled(ctx context.Context, query string, page []byte, keys int) (found []statement, next []byte, err error) {
	rows := w.session.Query(query).PageState(page).IterContext(ctx)
	for {
		values, args, size := make([]session.Value, keys+1), make([]any, keys+1), rowOverhead+cellOverhead
		for i := range values {
			args[i] = &values[i]
		}
		if !rows.Scan(args...) {
			return found, rows.PageState(), rows.Close()
		}
		for _, value := range values {
			size += len(value)
		}
		if values[keys] == nil && values[keys-1] != nil { // a partition with only static values has no whole key
			found = append(found, statement{Bound: session.Bound{Values: values[:keys]}, size: size})
		}
	}
}
