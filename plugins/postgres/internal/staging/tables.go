// Package staging keeps a coordinated epoch's rows in the database, out of sight, and publishes
// them exactly once: in one transaction with the marker that records the commit.
package staging

import (
	"fmt"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/catalog"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

// format is the version of the two tables' rows and of a stage's metadata.
const format = 1

const (
	stagedTable  = "_sinkhost_staged"
	commitsTable = "_sinkhost_commits"
)

// Batches are stored uncompressed, so that they are cheap to write and can be read in slices. Every
// row is soon deleted, so vacuum starts early and does not pause.
const createStaged = `CREATE TABLE %[1]s (
	timeline text NOT NULL,
	stage text NOT NULL,
	seq bigint NOT NULL,
	format integer NOT NULL,
	batch bytea,
	rejected bytea,
	keys text[],
	PRIMARY KEY (timeline, stage, seq)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_cost_delay = 0,
	toast.autovacuum_vacuum_scale_factor = 0, toast.autovacuum_vacuum_cost_delay = 0);
ALTER TABLE %[1]s ALTER batch SET STORAGE EXTERNAL, ALTER keys SET STORAGE EXTERNAL`

const createCommits = `CREATE TABLE %[1]s (
	timeline text PRIMARY KEY,
	format integer NOT NULL,
	generation numeric(20) NOT NULL,
	epoch numeric(20),
	stages text,
	attempt text
)`

type table struct {
	name, create string
	// columns holds name and type in turn.
	columns []string
	updated bool
}

var tables = []table{
	{stagedTable, createStaged, []string{
		"timeline", "text", "stage", "text", "seq", "bigint", "format", "integer", "batch", "bytea", "rejected", "bytea", "keys", "text[]",
	}, false},
	{commitsTable, createCommits, []string{
		"timeline", "text", "format", "integer", "generation", "numeric(20,0)", "epoch", "numeric(20,0)", "stages", "text", "attempt", "text",
	}, true},
}

// Area is one timeline's share of the staging tables.
type Area struct {
	Schema, Timeline string
}

func (a Area) staged() string  { return session.Quote(a.Schema, stagedTable) }
func (a Area) commits() string { return session.Quote(a.Schema, commitsTable) }

// Validate checks that the tables are usable or can be created, and changes nothing.
func (a Area) Validate(tx *session.Tx) error { return a.open(tx, false) }

// Open is Validate, except that it does create the tables.
func (a Area) Open(tx *session.Tx) error { return a.open(tx, true) }

func (a Area) open(tx *session.Tx, create bool) error {
	for _, t := range tables {
		if err := a.openTable(tx, t, create); err != nil {
			return fmt.Errorf("coordinated commits need table %s (see staging.schema): %w", session.Quote(a.Schema, t.name), err)
		}
	}
	return nil
}

func (a Area) openTable(tx *session.Tx, t table, create bool) error {
	if err := catalog.CheckSchema(tx, a.Schema, "USAGE"); err != nil {
		return err
	}
	found, err := catalog.Describe(tx, a.Schema, t.name)
	if err != nil {
		return err
	}
	if found != "" {
		return t.check(found)
	}
	if err := catalog.CheckSchema(tx, a.Schema, "CREATE"); err != nil || !create {
		return err
	}
	if err := catalog.Create(tx, a.Schema, t.name, fmt.Sprintf(t.create, session.Quote(a.Schema, t.name))); err != nil {
		return err
	}
	return a.openTable(tx, t, false) // another role may have been first
}

func (t table) check(found catalog.Description) error {
	described, err := found.Parse()
	switch {
	case err != nil:
		return err
	case !described.Stored() || !described.Logged:
		return abi.Errorf(abi.TargetMismatch, "it must be a logged table, or a crash would empty it")
	case len(described.Indexes) == 0:
		return abi.Errorf(abi.TargetMismatch, "it lacks its primary key")
	case !described.CanDelete:
		return abi.Errorf(abi.TargetMismatch, "the role lacks the DELETE privilege on it")
	}
	for i := 0; i < len(t.columns); i += 2 {
		switch c := described.Column(t.columns[i]); {
		case c == nil || c.Declared != t.columns[i+1]:
			return abi.Errorf(abi.TargetMismatch, "it lacks column %s of type %s", t.columns[i], t.columns[i+1])
		case !c.CanSelect || !c.CanInsert:
			return abi.Errorf(abi.TargetMismatch, "the role lacks the SELECT or INSERT privilege on it")
		case t.updated && !c.CanUpdate:
			return abi.Errorf(abi.TargetMismatch, "the role lacks the UPDATE privilege on it")
		}
	}
	return nil
}
