// Package e2e tests the real binary through its ports and its command line.
package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

func TestMain(m *testing.M) { os.Exit(pgserver.Main(m)) }

var (
	must = rig.Must

	notes      = batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int32), batch.Col("note", batch.Varchar)}}
	keyedNotes = batch.Schema{Columns: notes.Columns, Key: []int{0}}
)

func ledgerHost(t *testing.T, args ...string) *rig.Host {
	t.Helper()
	return rig.Start(t, rig.Options{Connectors: []string{rig.Ledger}, Args: args})
}

// ledgerSink returns a sink named after the test, so that tests can share a host.
func ledgerSink(t *testing.T, h *rig.Host, properties ...string) (client.Sink, *rig.Book) {
	t.Helper()
	book := rig.NewBook(t, h.Dir)
	t.Cleanup(func() {
		if waiting := book.Unfired(); len(waiting) > 0 {
			t.Errorf("faults never fired: %v", waiting)
		}
	})
	return client.Sink{ID: 1, Database: "db", Name: t.Name(), Schema: notes, Properties: book.Properties(properties...)}, book
}

// change is an op and then the row's values.
type change []any

func changes(t *testing.T, schema *batch.Schema, rows ...change) *batch.Batch {
	t.Helper()
	b := batch.NewBuilder(schema)
	for _, row := range rows {
		must(t, b.Append(row[0].(batch.Op), row[1:]...))
	}
	return b.Batch()
}

// inserts returns rows of notes. A negative id gives the row with the positive one the note "bad".
func inserts(t *testing.T, ids ...int) *batch.Batch {
	t.Helper()
	var rows []change
	for _, id := range ids {
		if id < 0 {
			rows = append(rows, change{batch.Insert, -id, "bad"})
		} else {
			rows = append(rows, change{batch.Insert, id, fmt.Sprint("note ", id)})
		}
	}
	return changes(t, &notes, rows...)
}

func span(from, to int) (ids []int) {
	for id := from; id <= to; id++ {
		ids = append(ids, id)
	}
	return ids
}

// epoch writes one batch and checkpoints.
func epoch(t *testing.T, w *client.Writer, number uint64, ids ...int) client.Metadata {
	t.Helper()
	metadata, err := tryEpoch(w, number, inserts(t, ids...))
	must(t, err)
	return metadata
}

func tryEpoch(w *client.Writer, number uint64, batches ...*batch.Batch) (client.Metadata, error) {
	for _, rows := range batches {
		if err := w.Write(number, rows); err != nil {
			return nil, err
		}
	}
	return w.Checkpoint(number)
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got, wanted)
	}
}

// wantIDs checks the rows in a folder's committed files, in order.
func wantIDs(t *testing.T, dir string, wanted ...int) {
	t.Helper()
	var ids []int
	for _, line := range rig.Lines(t, dir) {
		var row struct{ ID int }
		must(t, json.Unmarshal([]byte(line), &row))
		ids = append(ids, row.ID)
	}
	want(t, "visible rows", ids, wanted)
}

func wantStaged(t *testing.T, dir string, count int) {
	t.Helper()
	if _, staging := rig.Files(t, dir); len(staging) != count {
		t.Fatalf("staging holds %v, want %d files", staging, count)
	}
}
