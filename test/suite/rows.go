package suite

import (
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/test/rig"
)

// Change is that of package change.
type Change = change.Change

// Raw is that of package change.
type Raw = change.Raw

// These are those of package change, so that a connector's tests need only this one.
var (
	Columns   = change.Columns
	Insert    = change.Insert
	Delete    = change.Delete
	From      = change.From
	To        = change.To
	Unchanged = change.Unchanged
)

// Batch returns the changes as one.
func Batch(t testing.TB, schema batch.Schema, changes ...Change) *batch.Batch {
	t.Helper()
	rows, err := change.Batch(&schema, changes...)
	rig.Must(t, err)
	return rows.Batch()
}

// WantError checks an error's kind, and that its message holds each of the words.
func WantError(t testing.TB, err error, kind abi.ErrorKind, words ...string) {
	t.Helper()
	if err == nil || abi.KindOf(err) != kind {
		t.Fatalf("got the %s error %v, want one of kind %s", abi.KindOf(err), err, kind)
	}
	rig.WantWords(t, err.Error(), words...)
}

// WantRows compares rows in any order, as Place.Rows says.
func WantRows(t testing.TB, got [][]any, want ...[]any) {
	t.Helper()
	wantLines(t, change.Spell(got), change.Spell(want))
}

func wantLines(t testing.TB, got, want []string) {
	t.Helper()
	if wrong := change.Difference(got, want); wrong != "" {
		t.Fatal(wrong)
	}
}
