// Package apply writes changes to the target table, for local writers and for the coordinator
// alike. It works on many rows at a time, with the result of applying them one by one, and finds
// the single rows that the server refuses.
package apply

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/catalog"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/convert"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

// MaxName is the length in bytes to which Postgres cuts a name.
const MaxName = 63

// Stream describes the rows of a sink.
type Stream struct {
	Schema batch.Schema `json:"schema"`
	// Keyed is whether rows replace and remove each other by key. Otherwise they are only inserted.
	Keyed bool `json:"keyed"`
}

// Target is the table that a sink fills.
type Target struct {
	Schema, Table string
	// Create is whether a missing table is made.
	Create    bool
	ZeroBytes convert.ZeroBytes

	described catalog.Description
	table     *catalog.Table
	plans     map[string]*Plan
}

func (t *Target) sql() string { return session.Quote(t.Schema, t.Table) }

// Validate checks that the table fits the stream or can be created, and changes nothing.
func (t *Target) Validate(tx *session.Tx, stream *Stream) error {
	return t.open(tx, stream, false)
}

// Open is Validate, except that it does create the table.
func (t *Target) Open(tx *session.Tx, stream *Stream) error { return t.open(tx, stream, true) }

func (t *Target) open(tx *session.Tx, stream *Stream, create bool) error {
	if err := catalog.CheckSchema(tx, t.Schema, "USAGE"); err != nil {
		return err
	}
	found, err := catalog.Describe(tx, t.Schema, t.Table)
	if err != nil {
		return err
	}
	if found == "" {
		if !t.Create {
			return t.missing(tx)
		}
		statement, err := t.createSQL(stream)
		if err == nil {
			err = catalog.CheckSchema(tx, t.Schema, "CREATE")
		}
		if err != nil || !create {
			return err
		}
		if err := catalog.Create(tx, t.Schema, t.Table, statement); err != nil {
			return fmt.Errorf("cannot create table %s: %w", t.sql(), err)
		}
	}
	if err := t.Lock(tx); err != nil {
		return err
	}
	_, err = t.Plan(tx, stream)
	return err
}

func (t *Target) missing(tx *session.Tx) error {
	rows, err := tx.Query(`SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE lower($1) IN (lower(relname), lower(nspname || '.' || relname)) AND relkind IN ('r', 'p', 'v', 'f')
		ORDER BY 1, 2 LIMIT 1`, t.Table)
	if err != nil {
		return err
	}
	remedy := "create it, or set create_table_if_not_exists"
	if len(rows) > 0 {
		remedy = fmt.Sprintf("names are taken as written, and there is a table %s in schema %s", session.Quote(rows[0][1]), session.Quote(rows[0][0]))
	}
	return abi.Errorf(abi.TargetMismatch, "table %s does not exist; %s", t.sql(), remedy)
}

func (t *Target) createSQL(stream *Stream) (string, error) {
	var parts, key []string
	for _, f := range stream.Schema.Columns {
		column, err := columnSQL(f)
		if err != nil {
			return "", err
		}
		parts = append(parts, column)
	}
	if stream.Keyed {
		for _, k := range stream.Schema.Key {
			key = append(key, session.Quote(stream.Schema.Columns[k].Name))
		}
		parts = append(parts, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	}
	return "CREATE TABLE " + t.sql() + " (" + strings.Join(parts, ", ") + ")", nil
}

func columnSQL(f batch.Field) (string, error) {
	if len(f.Name) > MaxName || strings.ContainsRune(f.Name, 0) {
		return "", abi.Errorf(abi.TargetMismatch, "cannot create column %q: a name has at most %d bytes, none of them zero", f.Name, MaxName)
	}
	return session.Quote(f.Name) + " " + convert.ColumnType(f.Type), nil
}

// Lock keeps the table from being altered until the transaction ends, and notices if it was altered
// before. Without it, binary values could be read as another type of the same size.
func (t *Target) Lock(tx *session.Tx) error {
	// LOCK TABLE would need a privilege on the whole table.
	tx.QueueParse("INSERT INTO " + t.sql() + " DEFAULT VALUES")
	found, err := catalog.Describe(tx, t.Schema, t.Table)
	switch {
	case err != nil:
		return fmt.Errorf("cannot write to %s: %w", t.sql(), err)
	case found == "":
		return t.missing(tx)
	case found == t.described:
		return nil
	}
	// Cached plans may name a type that was dropped and made again.
	if err := tx.Exec("DISCARD PLANS"); err != nil {
		return err
	}
	table, err := found.Parse()
	if err == nil {
		t.described, t.table, t.plans = found, table, map[string]*Plan{}
	}
	return err
}

// Plan returns how to write a stream's rows. It holds for the transaction in which Lock was called.
func (t *Target) Plan(tx *session.Tx, stream *Stream) (*Plan, error) {
	id, err := json.Marshal(stream)
	if err != nil {
		return nil, err
	}
	if plan := t.plans[string(id)]; plan != nil {
		return plan, nil
	}
	plan, err := newPlan(t, stream)
	if err != nil {
		return nil, abi.Errorf(abi.TargetMismatch, "table %s: %w", t.sql(), err)
	}
	if err := plan.explain(tx); err != nil {
		return nil, fmt.Errorf("cannot write to %s: %w", t.sql(), err)
	}
	t.plans[string(id)] = plan
	return plan, nil
}
