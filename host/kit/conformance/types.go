package conformance

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/internal/randrows"
)

// fates has what became of samples, by their names: the value that was read back, or Refused.
type fates map[string]any

func types(t *trial) {
	columns, all := randrows.AllTypes().Columns, fates{}
	if t.exact() { // its target need not be able to make the columns that it refuses side by side
		columns = slices.DeleteFunc(columns, func(column batch.Field) bool {
			held := slices.ContainsFunc(Samples, func(s Sample) bool { return s.Kind == column.Kind && t.config.Types[s.Name] != Refused })
			if !held {
				t.tryColumns([]batch.Field{column}, all)
			}
			return !held
		})
	}
	t.tryColumns(columns, all)

	var wrong, refused []string
	for _, s := range Samples {
		got, known := all[s.Name]
		if got == Refused {
			refused = append(refused, s.Name)
		}
		if want := t.config.Types[s.Name]; t.exact() && fmt.Sprint(got) != want {
			wrong = append(wrong, fmt.Sprintf("%s: read back %q, and expected %q", s.Name, fmt.Sprint(got), want))
		} else if known && got != Refused && !t.exact() {
			if fault := t.compare(s, got); fault != "" {
				wrong = append(wrong, fault)
			}
		}
	}
	if len(wrong) > 0 {
		t.fail("a value must be stored as it is, or be refused\n%s", strings.Join(wrong, "\n"))
	} else if len(refused) > 0 {
		t.note("refuses: %s", strings.Join(refused, ", "))
	}
}

// withColumns is a schema of an id, which is the key if the connector takes one, and the columns.
func (t *trial) withColumns(columns []batch.Field) (abi.SinkType, batch.Schema) {
	sinkType, schema := cmp.Or(t.keyedType(), abi.AppendOnly), change.Columns("id int64")
	if schema.Columns = append(schema.Columns, columns...); sinkType != abi.AppendOnly {
		schema.Key = []int{0}
	}
	return sinkType, schema
}

// tryColumns halves a table that is refused, until it has found the columns to blame.
func (t *trial) tryColumns(columns []batch.Field, all fates) {
	sinkType, schema := t.withColumns(columns)
	tb, err := t.tryTable(sinkType, schema, false)
	if err == nil {
		err = tb.writer.connect()
	}
	unprepared := errors.Is(err, errNotPrepared)
	switch {
	case err == nil:
		tb.trySamples(all)
	case tb.place.Shared || !refusal(err) && !unprepared:
		t.must(err)
	case len(columns) > 1:
		t.tryColumns(columns[:len(columns)/2], all)
		t.tryColumns(columns[len(columns)/2:], all)
	case unprepared:
		t.doubt("%s: %v", columns[0].Name, err)
	default:
		t.wantNamed(columns[0].Name, err)
		for _, s := range Samples {
			if s.Kind == columns[0].Kind {
				all[s.Name] = Refused
			}
		}
	}
	tb.close()
}

func (t *trial) wantNamed(column string, err error) {
	if !strings.Contains(err.Error(), column) {
		t.fail("the refusal of the column %q does not name it: %s", column, describe(err))
	}
}

// trySamples sends a row for each sample, whose other columns are NULL. All go into one epoch in which rows may
// be set aside. Those that were, or all if the epoch failed, go again one by one, when none may be.
func (tb *table) trySamples(all fates) {
	schema := tb.sink.Schema
	rowOf := func(id int) change.Change {
		s, values := Samples[id%len(Samples)], make([]any, len(schema.Columns))
		values[0], values[schema.Index(s.Kind.String())] = id, s.Value
		return change.Insert(values...)
	}
	var ids []int
	var rows changes
	for id, s := range Samples {
		if schema.Index(s.Kind.String()) >= 0 {
			ids, rows = append(ids, id), append(rows, rowOf(id))
		}
	}
	tb.setAside = true
	err := tb.try(rows)
	if abi.KindOf(err) != abi.BadData || tb.exact() {
		tb.must(err)
	}
	tb.setAside = false
	setAside := map[string]int{}
	for _, r := range tb.rejected {
		setAside[fmt.Sprint(r.values[0])]++
	}
	// stored says of each id whose fate is known whether it should be in the target.
	stored := map[int]bool{}
	for _, id := range ids {
		name, times := Samples[id].Name, setAside[fmt.Sprint(id)]
		if err == nil {
			if stored[id] = times == 0; times == 0 {
				continue
			} else if times > 1 {
				tb.fail("the row with %s was rejected %d times", name, times)
			}
		}
		again := id + len(Samples)
		failure := tb.try(changes{rowOf(again)})
		if stored[again] = failure == nil; failure != nil {
			if abi.KindOf(failure) != abi.BadData {
				tb.must(fmt.Errorf("%s should be stored, or be refused as bad_data: %w", name, failure))
			}
			tb.wantNamed(Samples[id].Kind.String(), failure)
			all[name] = Refused
		}
	}
	tb.readSamples(stored, all)
}

func (tb *table) readSamples(stored map[int]bool, all fates) {
	rows, read := tb.rows()
	for id := 0; read && id < 2*len(Samples); id++ {
		due, known := stored[id]
		if !known {
			continue
		}
		s := Samples[id%len(Samples)]
		found := slices.DeleteFunc(slices.Clone(rows), func(row []any) bool { return fmt.Sprint(row[0]) != fmt.Sprint(id) })
		switch {
		case due && len(found) != 1:
			tb.fail("the row with %s was neither rejected nor refused, and the target has it %d times", s.Name, len(found))
		case !due && len(found) > 0:
			tb.fail("the row with %s was refused, and the target has it", s.Name)
		case due:
			for i, column := range tb.sink.Schema.Columns {
				if column.Name == s.Kind.String() {
					all[s.Name] = found[0][i]
				} else if i > 0 && found[0][i] != nil {
					tb.fail("a NULL in the column %s is read back as %.100q", column.Name, fmt.Sprint(found[0][i]))
				}
			}
		}
	}
}

// keyTypes checks that a delete converts a key as an insert does. A table has several types in its key, but
// no more than fit the limits that targets commonly put on one.
func keyTypes(t *trial) {
	columns := slices.DeleteFunc(randrows.AllTypes().Columns, func(c batch.Field) bool {
		return t.config.Types[c.Name] == Refused || slices.Contains(t.config.NotInKeys, c.Name)
	})
	var refused []string
	for some := range slices.Chunk(columns, 8) {
		refused = append(refused, t.tryKey(some)...)
	}
	if len(refused) > 0 {
		t.note("not in a key: %s", strings.Join(refused, ", "))
	}
}

func (t *trial) tryKey(columns []batch.Field) (refused []string) {
	sinkType, schema := t.withColumns(columns)
	var key []any
	for i, column := range columns {
		ordinary := Samples[slices.IndexFunc(Samples, func(s Sample) bool { return s.Kind == column.Kind })]
		schema.Key, key = append(schema.Key, i+1), append(key, ordinary.Value)
	}
	first, second := append([]any{1}, key...), append([]any{2}, key...)
	tb, err := t.tryTable(sinkType, schema, false)
	defer tb.close()
	if err == nil {
		err = tb.try(changes{change.Insert(first...), change.Insert(second...)})
	}
	switch {
	case err == nil || t.exact() || tb.place.Shared || !refusal(err) && !errors.Is(err, errNotPrepared):
		t.must(err)
	case len(columns) > 1:
		return append(t.tryKey(columns[:len(columns)/2]), t.tryKey(columns[len(columns)/2:])...)
	default:
		return []string{columns[0].Name}
	}
	tb.send(change.Insert(second...))
	tb.send(change.Delete(first...))
	if rows, read := tb.rows(); read && (len(rows) != 1 || fmt.Sprint(rows[0][0]) != "2") {
		t.fail("with a key of %v, the target should have row 2 alone after row 1 was deleted, and has %.500s", columns, fmt.Sprint(rows))
	}
	return nil
}
