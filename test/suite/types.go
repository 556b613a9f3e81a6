package suite

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/randrows"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/rig"
)

func (r *run) holds(kind batch.Kind) bool {
	return slices.ContainsFunc(Samples, func(s Sample) bool { return s.Kind == kind && r.Types[s.Name] != Refused })
}

// rowOf returns a row with an id and one sample, whose other columns are NULL.
func rowOf(schema batch.Schema, id int, sample Sample) Change {
	row := make([]any, len(schema.Columns))
	row[0], row[schema.Index(sample.Kind.String())] = id, sample.Value
	return Insert(row...)
}

func (r *run) types(t *testing.T) {
	schema := Columns("id int32 key")
	for _, column := range randrows.AllTypes().Columns {
		if r.holds(column.Kind) {
			schema.Columns = append(schema.Columns, column)
		} else {
			r.refusesKind(t, column)
		}
	}
	s := r.open(t, r.anyMode(), schema, r.create(t, "t", schema))
	var stored []Change
	refused := -1
	for id, sample := range Samples {
		if !r.holds(sample.Kind) {
			continue
		}
		fate, row := r.Types[sample.Name], rowOf(schema, id, sample)
		switch {
		case sample.offWire && fate == Refused:
			WantError(t, r.natively(s, row), abi.BadData, fmt.Sprintf("%q", sample.Kind))
		case sample.offWire:
			rig.Must(t, r.natively(s, row))
		case fate == Refused:
			t.Log("to be refused:", sample.Name)
			rig.WantStatus(t, s.try([]Change{row}), codes.InvalidArgument, fmt.Sprintf("%q", sample.Kind))
			refused = id
		default:
			stored = append(stored, row)
		}
	}
	if refused >= 0 {
		s.sink.Properties["on_error"] = "dead-letter"
		s.disconnect()
		stored = slices.Insert(stored, len(stored)/2, rowOf(schema, refused, Samples[refused]))
	}
	s.send(stored...)
	if letters := r.host.Sink("dead-letters", "export", fmt.Sprint("suite#", s.sink.ID)); refused >= 0 && strings.Count(letters, "\n") != 1 {
		t.Errorf("%s should be the one dead letter: %s", Samples[refused].Name, letters)
	}
	r.compareSamples(t, schema, s.Rows())
}

func (r *run) compareSamples(t *testing.T, schema batch.Schema, rows [][]any) {
	found := map[string][]any{}
	for _, row := range rows {
		found[fmt.Sprint(row[0])] = row
	}
	for id, sample := range Samples {
		got, row := Refused, found[fmt.Sprint(id)]
		for i, value := range row {
			if name := schema.Columns[i].Name; name == sample.Kind.String() {
				got = fmt.Sprint(value)
			} else if i > 0 && value != nil {
				t.Errorf("%s: the column %s is %v and should be NULL", sample.Name, name, value)
			}
		}
		if want, listed := r.Types[sample.Name]; !listed || got != want {
			t.Errorf("%q: %q, // and Types has %q", sample.Name, got, want)
		}
	}
}

func (r *run) natively(s *stream, row Change) error {
	host := sinktest.New(s.t, r.Factory, abi.Sink{Schema: s.sink.Schema, Properties: s.Properties})
	w, err := host.NewWriter(r.anyMode())
	rig.Must(s.t, err)
	defer w.Close()
	if err := w.Write(1, Batch(s.t, s.sink.Schema, row)); err != nil {
		return err
	}
	stage, err := w.Checkpoint(1)
	if err != nil || !s.coordinated() {
		return err
	}
	c, err := host.NewCoordinator()
	rig.Must(s.t, err)
	defer c.Close()
	_, err = c.Commit(1, stage)
	return err
}

func ordinary(kind batch.Kind) Sample {
	return Samples[slices.IndexFunc(Samples, func(s Sample) bool { return s.Kind == kind })]
}

func (r *run) refusesKind(t *testing.T, column batch.Field) {
	schema := Columns("id int32 key")
	schema.Columns = append(schema.Columns, column)
	s := r.open(t, r.anyMode(), schema, r.create(t, "t", schema))
	err := s.try([]Change{rowOf(schema, 1, ordinary(column.Kind))})
	if code := status.Code(err); code != codes.InvalidArgument && code != codes.FailedPrecondition {
		t.Fatalf("a column of type %s gives %v, and should be refused", column.Kind, err)
	}
	rig.WantWords(t, err.Error(), fmt.Sprintf("%q", column.Name))
	s.want()
}

// keyTypes checks that a delete converts a key as an insert does. A table has several kinds in its key,
// but no more than fit a Redis key, a document's id or an index of MySQL.
func (r *run) keyTypes(t *testing.T) {
	columns := slices.DeleteFunc(randrows.AllTypes().Columns, func(c batch.Field) bool {
		return r.Types[c.Kind.String()] == Refused || slices.Contains(r.NotInKeys, c.Kind)
	})
	for some := range slices.Chunk(columns, 8) {
		schema, key := Columns("id int32 key"), []any{}
		for i, column := range some {
			schema.Columns, schema.Key, key = append(schema.Columns, column), append(schema.Key, i+1), append(key, ordinary(column.Kind).Value)
		}
		s := r.open(t, r.anyMode(), schema, r.create(t, "t", schema))
		first, second := append([]any{1}, key...), append([]any{2}, key...)
		s.send(Insert(first...), Insert(second...))
		s.send(Insert(second...))
		s.send(Delete(first...))
		if rows := s.Rows(); len(rows) != 1 || fmt.Sprint(rows[0][0]) != "2" {
			t.Errorf("with a key of %v, the target should have row 2 alone: %v", some, rows)
		}
	}
}
