package jsonstyle

import (
	"math"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestValuesThatCannotBeSpelled(t *testing.T) {
	of := func(kind batch.Kind) batch.Type { return batch.Type{Kind: kind} }
	fine, whole := time.UnixMicro(-1500).UTC(), time.UnixMilli(-1).UTC()
	never := suite.Raw(func(c *batch.ColumnBuilder) { c.AppendInt32(math.MinInt32) })
	numbers := encode.Options{Date: "unix_day", Time: "milli", Timestamp: "milli", Timestamptz: "milli", JSONB: "dynamic", NonFinite: "null"}
	for _, c := range []struct {
		batch.Type
		value            any
		inKey, elsewhere string
	}{
		{of(batch.Time), time.Microsecond, "time.handling", ""},
		{of(batch.Time), time.Millisecond, "", ""},
		{of(batch.Timestamp), fine, "timestamp.handling", ""},
		{of(batch.Timestamp), whole, "", ""},
		{of(batch.Timestamptz), fine, "timestamptz.handling", ""},
		{of(batch.Timestamptz), whole, "", ""},
		{of(batch.Timestamptz), nil, "", ""},
		{of(batch.Date), never, "infinity", "infinity"},
		{of(batch.Float32), float32(math.Inf(1)), "float.handling", ""},
		{of(batch.JSONB), "null", "jsonb.handling", ""},
		{of(batch.JSONB), `"null"`, "", ""},
		{batch.ListOf(batch.StructOf(batch.Col("n", batch.Int32), batch.Col("x", batch.Float64))), []any{[]any{1, 1.0}, []any{2, math.NaN()}}, "float.handling", ""},
		{batch.MapOf(of(batch.Timestamp), of(batch.Int32)), []any{[]any{fine, 1}}, "timestamp.handling", ""},
	} {
		reason := func(options encode.Options, key []int, change suite.Change) string {
			schema := batch.Schema{Columns: []batch.Field{{Name: "c", Type: c.Type}}, Key: key}
			if column, reason := NewCheck(&schema, options).Lossy(suite.Batch(t, schema, change).Row(0)); column == "c" {
				return reason.Error()
			}
			return ""
		}
		for i, pair := range [][2]string{
			{reason(numbers, []int{0}, suite.Delete(c.value)), c.inKey}, {reason(numbers, nil, suite.Insert(c.value)), c.elsewhere},
			{reason(numbers, nil, suite.Delete(c.value)), ""}, {reason(encode.Options{}, []int{0}, suite.Insert(c.value)), ""},
		} {
			if got, want := pair[0], pair[1]; !strings.Contains(got, want) || (got == "") != (want == "") {
				t.Errorf("%s %v, case %d: got %q, want %q", c.Type, c.value, i, got, want)
			}
		}
	}
}
