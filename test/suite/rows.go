package suite

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/rig"
)

// Columns reads a schema of kinds without parameters, such as "id int32 key, name varchar".
func Columns(columns string) batch.Schema {
	var schema batch.Schema
	for i, column := range strings.Split(columns, ",") {
		words := strings.Fields(column)
		var kind batch.Kind
		if err := kind.UnmarshalText([]byte(words[1])); err != nil {
			panic(err)
		}
		if schema.Columns = append(schema.Columns, batch.Col(words[0], kind)); len(words) > 2 {
			schema.Key = append(schema.Key, i)
		}
	}
	return schema
}

// Change is a row. Its values are those of batch.Builder.Append, or Raw.
type Change struct {
	Op     batch.Op
	Values []any
}

// Raw stands for a value that no Go value can be.
type Raw func(*batch.ColumnBuilder)

// Unchanged stands for a value that the source left out.
var Unchanged Raw = (*batch.ColumnBuilder).AppendUnchanged

// Insert returns that change.
func Insert(values ...any) Change { return Change{batch.Insert, values} }

// Delete returns that change.
func Delete(values ...any) Change { return Change{batch.Delete, values} }

// From returns the old half of an update.
func From(values ...any) Change { return Change{batch.UpdateDelete, values} }

// To returns the new half of an update.
func To(values ...any) Change { return Change{batch.UpdateInsert, values} }

// Batch returns the changes as one.
func Batch(t testing.TB, schema batch.Schema, changes ...Change) *batch.Batch {
	t.Helper()
	all, one := batch.NewBuilder(&schema), batch.NewBuilder(&schema)
	for _, change := range changes {
		one.Truncate(0)
		plain := slices.Clone(change.Values)
		for i, v := range plain {
			if _, raw := v.(Raw); raw {
				plain[i] = nil
			}
		}
		rig.Must(t, one.Append(change.Op, plain...))
		for i, v := range change.Values {
			if fill, raw := v.(Raw); raw {
				alone := batch.NewBuilder(&schema)
				fill(alone.Column(i))
				*one.Column(i) = *alone.Column(i)
			}
		}
		all.AppendRows(one.Batch(), 0, 1)
	}
	return all.Batch()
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
	wantLines(t, spell(got), spell(want))
}

func spell(rows [][]any) (lines []string) {
	for _, row := range rows {
		var line strings.Builder
		for _, value := range row {
			if value == nil {
				line.WriteString("NULL ")
			} else {
				fmt.Fprintf(&line, "%q ", fmt.Sprint(value))
			}
		}
		lines = append(lines, line.String())
	}
	slices.Sort(lines)
	return lines
}

func wantLines(t testing.TB, got, want []string) {
	t.Helper()
	if wrong := difference(got, want); wrong != "" {
		t.Fatal(wrong)
	}
}

// difference is empty if both have the same lines, each as often.
func difference(got, want []string) string {
	surplus := map[string]int{}
	for _, line := range got {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
	}
	var wrong []string
	for line, n := range surplus {
		if n != 0 {
			wrong = append(wrong, fmt.Sprintf("%+d times: %.500s", n, line))
		}
	}
	if slices.Sort(wrong); len(wrong) > 0 {
		return fmt.Sprintf("the target has %d rows and should have %d:\n%s", len(got), len(want), strings.Join(wrong[:min(len(wrong), 20)], "\n"))
	}
	return ""
}
