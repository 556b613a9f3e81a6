package main

import (
	"context"
	"errors"
	"slices"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/session"
	"github.com/sinkhost/sinkhost/sdk"
)

// withStoredRows takes out the updates that leave a value as it is in a row that is not there. Cassandra
// would make the row, with NULL for that value.
func (w *writer) withStoredRows(ctx context.Context, rows *batch.Batch, all []statement) ([]statement, error) {
	if !slices.ContainsFunc(all, func(st statement) bool { return st.left >= 0 }) {
		return all, nil
	}
	stored, lastWhole := map[string]*bool{}, map[string]int{}
	var unknown []*statement
	for i := range all {
		key := all[i].keyText()
		if stored[key] == nil {
			if stored[key] = new(bool); all[i].left >= 0 {
				unknown = append(unknown, &all[i])
			}
		}
		if all[i].left < 0 {
			lastWhole[key] = i
		}
	}
	err := concurrently(w.config.Concurrency, func() func() error {
		if len(unknown) == 0 {
			return nil
		}
		st := unknown[0]
		unknown = unknown[1:]
		return func() (err error) {
			*stored[st.keyText()], err = w.exists(ctx, st.key)
			return err
		}
	})
	kept := all[:0]
	for i := 0; i < len(all) && err == nil; i++ {
		switch st, key := all[i], all[i].keyText(); {
		case st.left < 0 || *stored[key]:
			*stored[key], kept = !st.removes, append(kept, st)
		case lastWhole[key] <= i: // or else this is a repeat, and the later change has removed the row already
			err = sdk.Reject(ctx, rows.Row(st.row), rows.Schema().Columns[st.left].Name,
				errors.New("the source left it out because it did not change, and there is no stored row to keep it from"))
		}
	}
	return kept, err
}

func (w *writer) exists(ctx context.Context, key []session.Value) (bool, error) {
	t := w.statements.table
	args := make([]any, len(key))
	for i := range key {
		args[i] = &key[i]
	}
	err := w.session.Query("SELECT "+t.keyNames()[0]+" FROM "+t.name+t.whereKey("= ?"), args...).ScanContext(ctx, new(session.Value))
	if errors.Is(err, gocql.ErrNotFound) {
		return false, nil
	}
	return true, session.Explain(err)
}
