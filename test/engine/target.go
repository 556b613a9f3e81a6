package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sinkhost/sinkhost/test/rig"
)

// Target is where rows go.
type Target interface {
	// Take removes and returns the visible rows, like a reader that moves on what it has read.
	Take() ([]Row, error)
	Staged() ([]string, error)
}

// Folder is a Target of files with JSON lines.
type Folder struct {
	Dir   string
	t     testing.TB
	names map[string]bool
}

// NewFolder returns the target at dir, which need not exist yet.
func NewFolder(t testing.TB, dir string) *Folder {
	return &Folder{Dir: dir, t: t, names: map[string]bool{}}
}

// Take also fails on a file that is incomplete, or has the name of an earlier one.
func (f *Folder) Take() (rows []Row, err error) {
	committed, _ := rig.Files(f.t, f.Dir)
	for _, path := range committed {
		if f.names[path] {
			return nil, fmt.Errorf("the name %s is used again", path)
		}
		f.names[path] = true
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(text) {
			var r Row
			if err := json.Unmarshal(line, &r); err != nil {
				return nil, fmt.Errorf("%s is not complete: %w", path, err)
			}
			rows = append(rows, r)
		}
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// Staged returns the names of hidden files.
func (f *Folder) Staged() ([]string, error) {
	_, staging := rig.Files(f.t, f.Dir)
	return staging, nil
}

// Table is the Target "arrivals" in a schema of Postgres that no other sink uses.
type Table struct {
	Conn   *pgx.Conn
	Schema string
}

// Take empties the table, so that a key does not hide a row that comes again later.
func (p Table) Take() ([]Row, error) {
	rows, _ := p.Conn.Query(context.Background(), `DELETE FROM `+p.Schema+`.arrivals RETURNING id, run`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[Row])
}

// Staged returns the ids of stages.
func (p Table) Staged() ([]string, error) {
	rows, _ := p.Conn.Query(context.Background(), `SELECT DISTINCT stage::text FROM `+p.Schema+`._sinkhost_staged`)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}
