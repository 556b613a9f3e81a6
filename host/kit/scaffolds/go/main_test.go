package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
)

func TestRowsAppearOnceAtTheCommit(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	sink := abi.Sink{
		Schema:     batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int64), batch.Col("note", batch.Varchar)}},
		Properties: map[string]string{"path": filepath.Join(t.TempDir(), "out")},
	}
	want := func(lines string) {
		t.Helper()
		var got strings.Builder
		if must(connector{}.ReadRows(t.Context(), &sdk.Sink{Sink: sink}, &got)); got.String() != lines {
			t.Fatalf("the folder has %q and should have %q", got.String(), lines)
		}
	}
	host := sinktest.New(t, connector{}, sink)
	w, err := host.NewWriter(abi.Coordinated)
	must(err)
	rows := batch.NewBuilder(&sink.Schema)
	must(rows.Append(batch.Insert, 1, "one"))
	must(w.Write(1, rows.Batch()))
	stage, err := w.Checkpoint(1)
	must(err)
	want("")

	for range 2 { // the second is what follows a crash
		c, err := host.NewCoordinator()
		must(err)
		_, err = c.Commit(1, stage)
		must(err)
		want(`{"id":1,"note":"one"}` + "\n")
	}
}
