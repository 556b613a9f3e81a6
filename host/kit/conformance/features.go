package conformance

import (
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/change"
)

func unchanged(t *trial) {
	tb := t.newTable(t.keyedType(), change.Columns("id int64 key, note varchar, large varchar"))
	tb.send(change.Insert(1, "a", "kept"))
	tb.send(change.To(1, "b", change.Unchanged), change.Insert(2, "c", "kept too"), change.To(2, "d", change.Unchanged))
	tb.want("after updates that left a value out", change.Insert(1, "b", "kept"), change.Insert(2, "d", "kept too"))
}

// alterable returns a table that is the kit's own to empty or reshape.
func (t *trial) alterable() *table {
	tb := t.notesTable(t.plainType())
	if tb.place.Shared {
		panic(verdict{Unproven, sharedTarget})
	}
	return tb
}

// alter stages an alteration, after which instances are opened with the new columns.
func (tb *table) alter(alteration abi.Alteration, columns []batch.Field) abi.Stage {
	stage, err := tb.writer.run(abi.Epoch{Number: tb.nextEpoch(), Alter: &alteration}, nil)
	tb.must(err)
	tb.close()
	tb.sink.Schema.Columns = columns
	return stage
}

func truncate(t *trial) {
	tb := t.alterable()
	tb.send(change.Insert(1, "committed before"))
	before := tb.stage(changes{change.Insert(2, "staged before")})
	emptied := tb.alter(abi.Alteration{Truncate: true}, tb.sink.Schema.Columns)
	after := change.Insert(3, "after")
	stages := []abi.Stage{before, emptied, tb.stage(changes{after})}
	t.must(tb.commit(stages...))
	tb.publish(stages...)
	tb.want("after a truncation between two epochs", after)
}

func alteredColumns(t *trial) {
	tb := t.alterable()
	rows := changes{change.Insert(1, "first")}
	tb.deliver(rows)
	if slices.Contains(t.Manifest.Features, abi.AddColumn) {
		added := []batch.Field{batch.Col("extra", batch.Varchar)}
		stage := tb.alter(abi.Alteration{Add: added}, slices.Concat(tb.sink.Schema.Columns, added))
		rows = changes{change.Insert(1, "first", nil), change.Insert(2, "second", "new")}
		tb.publish(stage, tb.stage(rows[1:]))
		tb.want("after a column was added", rows...)
	}
	if slices.Contains(t.Manifest.Features, abi.DropColumn) {
		stage := tb.alter(abi.Alteration{Drop: []string{"note"}}, slices.Delete(slices.Clone(tb.sink.Schema.Columns), 1, 2))
		for i := range rows {
			rows[i].Values = slices.Delete(rows[i].Values, 1, 2)
		}
		last := change.Insert([]any{3, "newer"}[:len(tb.sink.Schema.Columns)]...)
		tb.publish(stage, tb.stage(changes{last}))
		tb.want("after a column was dropped", append(rows, last)...)
	}
}
