package batch_test

import (
	"math"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
)

func TestKeysGroupAsSQLDoes(t *testing.T) {
	const hour = 3_600_000_000
	type interval = batch.Duration
	pair := batch.StructOf(batch.Col("x", batch.Varchar), batch.Col("y", batch.Varchar))
	for _, c := range []struct {
		typ    batch.Type
		groups [][]any
	}{
		{plain(batch.Int32), [][]any{{nil, nil}, {0}, {1, 1}, {256}}},
		{plain(batch.Varchar), [][]any{{nil}, {""}, {"\x00"}, {"a", "a"}}},
		{plain(batch.Float64), [][]any{{0, math.Copysign(0, -1)}, {math.NaN(), -math.NaN()}, {1}, {-1}}},
		{plain(batch.Float32), [][]any{{0, math.Copysign(0, -1)}, {math.NaN(), -math.NaN()}, {1}}},
		{plain(batch.Decimal), [][]any{{"1", "1.0", "1.00"}, {"10", "10.0"}, {"0", "-0", "-0.00"}, {"0.1"}, {"-1"}, {"NaN"}}},
		{plain(batch.Interval), [][]any{
			{interval{Months: 1}, interval{Days: 30}, interval{Days: 29, Micros: 24 * hour}},
			{interval{Micros: -hour}, interval{Days: -1, Micros: 23 * hour}}, {interval{}},
		}},
		{pair, [][]any{{nil}, {[]any{nil, nil}}, {[]any{"ab", ""}}, {[]any{"a", "b"}}}},
		{batch.ListOf(plain(batch.Decimal)), [][]any{{nil}, {[]any{}}, {[]any{nil}}, {[]any{"1", "2"}, []any{"1.0", "2"}}, {[]any{"12"}}}},
	} {
		schema := &batch.Schema{Columns: []batch.Field{batch.Col("other", batch.Int32), {Name: "a", Type: c.typ}}, Key: []int{1}}
		b, groupOf := batch.NewBuilder(schema), map[string]int{}
		for group, values := range c.groups {
			for i, v := range values {
				mustAppend(t, b, batch.Insert, b.Len(), v)
				key := string(b.Batch().Row(b.Len() - 1).AppendKey(nil))
				if seen, ok := groupOf[key]; ok != (i > 0) || ok && seen != group {
					t.Errorf("%s: %v is not grouped with exactly %v", c.typ, v, values)
				}
				groupOf[key] = group
			}
		}
	}
}
