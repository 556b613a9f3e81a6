package conformance

import (
	"cmp"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/change"
)

// AwkwardColumns are names of varchar columns that a connector must take as text, or refuse.
var AwkwardColumns = []string{"Line No", "select", `width"in`, "tick`'s", "{größe}?", `a\b;--`}

var awkwardTexts = []string{
	`'); DROP TABLE t; --`, `"}}` + "\n" + `{"delete":{"_id":"plain"}}`, "\r\nPING\r\n", "../_all?x=%2F#", `\`, `\N`, "{0}{select}", "NULL", "*", "plain",
}

// awkward puts the texts into the key too, if the connector takes one.
func awkward(t *trial) {
	sinkType := cmp.Or(t.keyedType(), abi.AppendOnly)
	schema := batch.Schema{Key: []int{0}}
	if sinkType == abi.AppendOnly {
		schema = change.Columns("id int64")
	}
	for _, name := range AwkwardColumns {
		schema.Columns = append(schema.Columns, batch.Col(name, batch.Varchar))
	}
	tb, err := t.tryTable(sinkType, schema, true)
	if refusal(err) && !t.exact() {
		t.note("the names are refused: %v", err)
		schema.Columns = append(schema.Columns[:len(schema.Columns)-len(AwkwardColumns)], batch.Col("name", batch.Varchar), batch.Col("note", batch.Varchar))
		tb, err = t.tryTable(sinkType, schema, false)
	}
	t.must(err)
	tb.setAside = !t.exact()

	var inserts, later, left changes
	for i, text := range awkwardTexts {
		row := func(value string) []any {
			values := slices.Repeat([]any{value}, len(schema.Columns))
			if values[0] = text; sinkType == abi.AppendOnly {
				values[0] = i
			}
			return values
		}
		if inserts = append(inserts, change.Insert(row(text)...)); i%2 == 0 {
			later = append(later, change.Delete(row(text)...))
		} else {
			later = append(later, change.From(row(text)...), change.To(row(text+text)...))
			left = append(left, change.Insert(row(text+text)...))
		}
	}
	tb.deliver(inserts)
	tb.want("after text that means something to SQL, JSON, URLs and line protocols", tb.taken(inserts)...)
	if len(tb.rejected) > 0 {
		t.note("%d rows are rejected, such as for: %s", len(tb.rejected), tb.rejected[0].reason)
	} else if sinkType != abi.AppendOnly {
		tb.deliver(later)
		tb.want("after updates and deletes of such keys", left...)
	}
}

// taken leaves out the rows that the connector has rejected.
func (tb *table) taken(rows changes) changes {
	return slices.DeleteFunc(slices.Clone(rows), func(row change.Change) bool {
		return slices.ContainsFunc(tb.rejected, func(r rejection) bool { return spell(r.values) == spell(row.Values) })
	})
}

// lookAlikes sends keys that are equal once their parts are joined. The target keeps both, or the connector rejects them.
func lookAlikes(t *trial) {
	tb := t.newTable(t.keyedType(), change.Columns("a varchar key, b varchar key, note varchar"))
	tb.setAside = true
	var first, second, deletes changes
	for _, joint := range []string{"", "_", ":", ",", "-", "|", `","`} {
		first, second = append(first, change.Insert("x"+joint+"y", "z", "1")), append(second, change.Insert("x", "y"+joint+"z", "2"))
	}
	if err := tb.try(first, second); abi.KindOf(err) == abi.BadData && !t.exact() {
		t.note("such keys are refused: %v", err)
		return
	} else if err != nil {
		t.must(err)
	}
	rows := tb.taken(slices.Concat(first, second))
	tb.want("after keys that are equal once their parts are joined", rows...)
	for _, row := range slices.Concat(first, second) {
		deletes = append(deletes, change.Delete(row.Values...))
	}
	tb.deliver(deletes)
	tb.want("after those keys were deleted")
}
