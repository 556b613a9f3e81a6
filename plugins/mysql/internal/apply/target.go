// Package apply writes a stream's changes to a table, so that it ends as if they were applied one by one,
// and finds the rows that it cannot hold.
package apply

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/catalog"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/convert"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
)

// Stream is the shape of the rows. Staging stores it as JSON.
type Stream struct {
	Schema batch.Schema `json:"schema"`
	// Keyed is false for an append-only sink, even if its schema has a key.
	Keyed bool `json:"keyed"`
}

// Target is a sink's table.
type Target struct {
	Database, Table string
	// Create makes a missing table. Round is convert.Options.Round for the columns outside the key.
	Create, Round bool

	// plan is the last one made, which serves until the table or the stream changes. lockedIn is the
	// transaction that has last made sure of that.
	plan     *Plan
	lockedIn *session.Tx
}

func (t *Target) sql() string { return session.Quote(t.Database, t.Table) }

// Validate checks that the table fits or is to be created, and changes nothing.
func (t *Target) Validate(tx *session.Tx, stream *Stream) error {
	if missing, err := t.toBeCreated(tx); err != nil {
		return err
	} else if missing {
		// Preparing checks the privilege and the database, and runs nothing.
		return t.create(tx, stream, func(sql string) error { _, err := tx.Prepare(sql); return err })
	}
	return t.check(tx, stream)
}

// Open is Validate, except that it does create the table. That commits the transaction.
func (t *Target) Open(tx *session.Tx, stream *Stream) error {
	missing, err := t.toBeCreated(tx)
	if missing {
		err = t.create(tx, stream, func(sql string) error { _, err := tx.Exec(sql); return err })
	}
	if err != nil {
		return err
	}
	return t.check(tx, stream)
}

func (t *Target) toBeCreated(tx *session.Tx) (bool, error) {
	if !t.Create {
		return false, nil
	}
	table, err := catalog.Describe(tx, t.Database, t.Table)
	return table == nil && err == nil, err
}

func (t *Target) create(tx *session.Tx, stream *Stream, run func(sql string) error) error {
	var parts, key []string
	for at, f := range stream.Schema.Columns {
		if err := catalog.CheckName(f.Name); err != nil {
			return err
		}
		declared := convert.Declare(f.Kind)
		if stream.Keyed && slices.Contains(stream.Schema.Key, at) {
			declared = convert.DeclareKey(&stream.Schema, at, tx.MariaDB) + " NOT NULL"
		}
		parts = append(parts, session.Quote(f.Name)+" "+declared)
	}
	if stream.Keyed {
		for _, at := range stream.Schema.Key {
			key = append(key, session.Quote(stream.Schema.Columns[at].Name))
		}
		parts = append(parts, "PRIMARY KEY ("+strings.Join(key, ", ")+")")
	}
	if err := run("CREATE TABLE IF NOT EXISTS " + t.sql() + " (" + strings.Join(parts, ", ") + ") ENGINE = InnoDB ROW_FORMAT = DYNAMIC"); err != nil {
		return fmt.Errorf("cannot create table %s: %w", t.sql(), err)
	}
	return nil
}

// check has the server look at each kind of statement, which finds a missing privilege before any row does.
func (t *Target) check(tx *session.Tx, stream *Stream) error {
	plan, err := t.Plan(tx, stream)
	if err != nil || !stream.Keyed {
		return err
	}
	for _, s := range []*statement{plan.write, plan.remove} {
		if _, err := tx.Prepare(s.sql(1)); err != nil {
			return fmt.Errorf("cannot write to %s: %w", t.sql(), err)
		}
	}
	return nil
}

// Plan keeps the table from being altered until the transaction ends, and returns how to write to it as
// it is now.
func (t *Target) Plan(tx *session.Tx, stream *Stream) (*Plan, error) {
	if t.lockedIn == tx && reflect.DeepEqual(&t.plan.stream, stream) {
		return t.plan, nil
	}
	t.lockedIn = nil
	var names []string
	for _, f := range stream.Schema.Columns {
		names = append(names, session.Quote(f.Name))
	}
	// Unlike a SELECT, this needs no more privileges than an append does.
	_, lockErr := tx.Exec("INSERT INTO " + t.sql() + " (" + strings.Join(names, ", ") + ") SELECT NULL" + strings.Repeat(", NULL", len(names)-1) + " FROM DUAL WHERE FALSE")
	if abi.KindOf(lockErr) == abi.Retryable {
		return nil, lockErr
	}
	table, err := catalog.Describe(tx, t.Database, t.Table)
	if err != nil {
		return nil, err
	} else if table == nil {
		return nil, abi.Errorf(abi.TargetMismatch, "table %s does not exist, or the user has no privilege on it; create it, or set create_table_if_not_exists", t.sql())
	}
	options := convert.Options{Round: t.Round, MaxValue: tx.MaxPacket}
	if !t.plan.serves(table, stream, options) {
		t.plan, err = newPlan(t.sql(), table, stream, options)
	}
	// The plan's refusal says more than the server's.
	if err == nil {
		err = lockErr
	}
	if err != nil {
		return nil, abi.Errorf(abi.TargetMismatch, "cannot write to %s: %w", t.sql(), err)
	}
	t.lockedIn = tx
	return t.plan, nil
}

// Describe returns nothing if there is no such table.
func (t *Target) Describe(tx *session.Tx) (abi.Described, error) {
	table, err := catalog.Describe(tx, t.Database, t.Table)
	if table == nil {
		return abi.Described{}, err
	}
	schema := &batch.Schema{}
	for _, c := range table.Columns {
		if !c.Generated {
			schema.Columns = append(schema.Columns, batch.Col(c.Name, convert.StreamKind(&c)))
		}
	}
	for _, index := range table.Unique {
		var key []int
		for _, name := range index.Columns {
			key = append(key, schema.Index(name))
		}
		if !index.Hashed && !slices.Contains(key, -1) {
			schema.Key = key
			break
		}
	}
	id, refersTo, err := catalog.Identify(tx, t.Database, t.Table)
	return abi.Described{Schema: schema, ID: id, RefersTo: refersTo}, err
}
