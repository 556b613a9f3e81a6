package badrow

import (
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

func TestReport(t *testing.T) {
	schema := &batch.Schema{Columns: []batch.Field{
		batch.Col("a", batch.Int32), batch.Col("b", batch.Varchar), batch.Col("c", batch.Varchar), batch.Col("d", batch.Boolean),
	}}
	rows := batch.NewBuilder(schema)
	if err := rows.Append(batch.Insert, 7, nil, strings.Repeat("é", 100), true); err != nil {
		t.Fatal(err)
	}
	row := Row{Row: rows.Batch().Row(0), Reason: "odd"}
	expect := func(want string) {
		t.Helper()
		if err := Report(t.Context(), row); abi.KindOf(err) != abi.BadData || err.Error() != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	expect(`the row that starts (a=7, b=null, c="` + strings.Repeat("é", 39) + "…): odd")
	schema.Key, row.Number, row.Column = []int{3, 0}, 12, "c"
	expect(`row 12 with key (d=true, a=7), column "c": odd`)

	var got Row
	if err := Report(WithHandler(t.Context(), func(r Row) error { got = r; return nil }), row); err != nil || got != row {
		t.Errorf("the handler got %+v, %v", got, err)
	}
}
