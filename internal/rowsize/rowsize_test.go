package rowsize

import (
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
)

func TestHeavy(t *testing.T) {
	// Each element takes no bytes in the batch, and a little over a MiB as text.
	element := batch.StructOf(batch.Field{Name: strings.Repeat("n", 1<<20), Type: batch.StructOf()})
	rows := batch.NewBuilder(&batch.Schema{Columns: []batch.Field{{Name: "a", Type: batch.ListOf(element)}, {Name: "b", Type: batch.ListOf(element)}}})
	list := func(n int) []any {
		elements := make([]any, n)
		for i := range elements {
			elements[i] = []any{[]any{}}
		}
		return elements
	}
	for _, sizes := range [][2]int{{200, 0}, {0, 0}, {0, 255}, {200, 200}, {1, 1}, {256, 0}} {
		if err := rows.Append(batch.Insert, list(sizes[0]), list(sizes[1])); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		from, to, row int
		column        string
	}{{0, 0, 0, ""}, {0, 3, 0, ""}, {0, 6, 3, "b"}, {4, 5, 0, ""}, {4, 6, 5, "a"}} {
		if row, column, found := Heavy(rows.Batch(), c.from, c.to); row != c.row || column != c.column || found != (column != "") {
			t.Errorf("%+v: got row %d, column %q, %t", c, row, column, found)
		}
	}
}
