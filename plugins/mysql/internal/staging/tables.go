// Package staging keeps a coordinated epoch's batches in a table of the same server, and publishes them
// in one transaction with the marker that records the commit.
package staging

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/catalog"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
)

// format is the version of the staged bytes, of a stage's metadata and of the marker.
const format = 1

type table struct {
	name string
	// columns are a name and a type each, and perhaps more.
	columns, key []string
}

var (
	stagedTable = table{"_sinkhost_staged", []string{
		"timeline binary(32) NOT NULL", "stage binary(32) NOT NULL", "piece int NOT NULL", "part int NOT NULL", "bytes mediumblob NOT NULL",
	}, []string{"timeline", "stage", "piece", "part"}}
	commitsTable = table{"_sinkhost_commits", []string{
		"timeline binary(32) NOT NULL", "format int NOT NULL", "generation bigint unsigned NOT NULL", "epoch bigint unsigned", "stages binary(64)", "attempt binary(32)",
	}, []string{"timeline"}}
)

// Area is what one timeline has in the two tables.
type Area struct {
	Database, Timeline string
}

func (a Area) staged() string  { return session.Quote(a.Database, stagedTable.name) }
func (a Area) commits() string { return session.Quote(a.Database, commitsTable.name) }

// Open checks the tables. If create is set it makes missing ones, which commits the transaction;
// otherwise it only checks that it could.
func (a Area) Open(tx *session.Tx, create bool) error {
	for _, t := range []table{stagedTable, commitsTable} {
		if err := t.open(tx, a.Database, create); err != nil {
			return fmt.Errorf("coordinated commits need table %s (see staging.database): %w", session.Quote(a.Database, t.name), err)
		}
	}
	return nil
}

func (t table) open(tx *session.Tx, database string, create bool) error {
	name := session.Quote(database, t.name)
	found, err := catalog.Describe(tx, database, t.name)
	if err != nil {
		return err
	}
	if found == nil {
		sql := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s, PRIMARY KEY (%s)) ENGINE = InnoDB", name, strings.Join(t.columns, ", "), strings.Join(t.key, ", "))
		if create {
			_, err = tx.Exec(sql)
		} else {
			_, err = tx.Prepare(sql)
		}
		return err
	}
	if err := t.check(found); err != nil {
		return err
	}
	for _, sql := range []string{"SELECT * FROM " + name, "DELETE FROM " + name, "INSERT INTO " + name + " (timeline) VALUES (?)"} {
		if _, err := tx.Prepare(sql); err != nil {
			return err
		}
	}
	return nil
}

func (t table) check(found *catalog.Table) error {
	for _, column := range t.columns {
		words := strings.Fields(column)
		if c := found.Column(words[0]); c == nil || c.Type != words[1] && c.Declared != words[1] {
			return abi.Errorf(abi.TargetMismatch, "it lacks the column %s", column)
		}
	}
	if len(found.Unique) != 1 || !slices.Equal(found.Unique[0].Columns, t.key) {
		return abi.Errorf(abi.TargetMismatch, "its one unique index must be the primary key (%s)", strings.Join(t.key, ", "))
	}
	return found.CheckEngine()
}

// Abort removes stages. A generation of 0 neither fences nor is fenced.
func (a Area) Abort(tx *session.Tx, generation uint64, abort abi.Abort) error {
	if generation > 0 {
		if _, err := a.claim(tx, generation); err != nil {
			return err
		}
	}
	err := a.remove(tx, abort.Stages...)
	for _, name := range []string{a.staged(), a.commits()} {
		if err == nil && abort.Timeline {
			_, err = tx.Exec("DELETE FROM "+name+" WHERE timeline = ?", a.Timeline)
		}
	}
	if code := session.Code(err); code == session.CodeNoTable || code == session.CodeNoDatabase { // so nothing was ever staged
		return nil
	}
	return err
}

func (a Area) remove(tx *session.Tx, stages ...string) error {
	for _, id := range stages {
		if _, err := tx.Exec("DELETE FROM "+a.staged()+" WHERE timeline = ? AND stage = ?", a.Timeline, id); err != nil {
			return err
		}
	}
	return nil
}
