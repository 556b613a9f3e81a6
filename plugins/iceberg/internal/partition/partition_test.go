package partition

import (
	"encoding/hex"
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

func apply(t *testing.T, transform string, kind batch.Kind, stored table.Type, value any) []byte {
	t.Helper()
	schema := table.Schema{Fields: []table.Field{{ID: 1, Name: "v", Type: stored}}}
	rule, err := NewRule(table.Spec{Fields: []table.SpecField{{Source: 1, Transform: transform}}}, schema.Paths(), map[int]Source{1: {Path: []int{0}, Kind: kind}})
	if err != nil {
		t.Fatal(err)
	}
	rows := batch.NewBuilder(&batch.Schema{Columns: []batch.Field{batch.Col("v", kind)}})
	if err := rows.Append(batch.Insert, value); err != nil {
		t.Fatal(err)
	}
	values, unfit := rule.Values(string(rule.AppendKey(nil, rows.Batch().Row(0))))
	if unfit != nil {
		t.Fatal(unfit.Reason)
	}
	return values[0]
}

var cents = table.Type{Kind: table.Decimal, Precision: 9, Scale: 2}

// The hashes are those of the specification's appendix B.
func TestBucketsHaveTheSpecificationsHashes(t *testing.T) {
	moment := time.Date(2017, 11, 16, 22, 31, 8, 0, time.UTC)
	for _, c := range []struct {
		kind   batch.Kind
		stored table.Type
		value  any
		hash   int32
	}{
		{batch.Int32, table.Type{Kind: table.Int}, 34, 2017239379},
		{batch.Int64, table.Type{Kind: table.Long}, 34, 2017239379},
		{batch.Decimal, cents, "14.20", -500754589},
		{batch.Decimal, cents, "14.2", -500754589},
		{batch.Date, table.Type{Kind: table.Date}, moment.Truncate(24 * time.Hour), -653330422},
		{batch.Time, table.Type{Kind: table.Time}, moment.Sub(moment.Truncate(24 * time.Hour)), -662762989},
		{batch.Timestamp, table.Type{Kind: table.Timestamp}, moment, -2047944441},
		{batch.Timestamp, table.Type{Kind: table.Timestamp}, moment.Add(time.Microsecond), -1207196810},
		{batch.Timestamptz, table.Type{Kind: table.Timestamptz}, moment, -2047944441},
		{batch.Varchar, table.Type{Kind: table.String}, "iceberg", 1210000089},
		{batch.Varchar, table.Type{Kind: table.UUID}, "f79c3e09-677c-4bbd-a479-3f349cb785e7", 1488055340},
		{batch.Bytea, table.Type{Kind: table.Fixed, Length: 4}, []byte{0, 1, 2, 3}, -188683207},
		{batch.Bytea, table.Type{Kind: table.Binary}, []byte{0, 1, 2, 3}, -188683207},
	} {
		if got := table.Integer(apply(t, fmt.Sprintf("bucket[%d]", math.MaxInt32), c.kind, c.stored, c.value)); got != int64(c.hash&math.MaxInt32) {
			t.Errorf("%s %v is in bucket %d, not %d", c.stored, c.value, got, c.hash&math.MaxInt32)
		}
	}
}

func TestTruncateHasTheSpecificationsResults(t *testing.T) {
	for _, c := range []struct {
		width  int
		kind   batch.Kind
		stored table.Type
		value  any
		want   string
	}{
		{10, batch.Int32, table.Type{Kind: table.Int}, 1, "00000000"},
		{10, batch.Int32, table.Type{Kind: table.Int}, -1, "f6ffffff"},
		{10, batch.Int64, table.Type{Kind: table.Long}, -1, "f6ffffffffffffff"},
		{50, batch.Decimal, cents, "10.65", "041a"}, // 1050
		{50, batch.Int32, cents, 10, "03e8"},
		{3, batch.Varchar, table.Type{Kind: table.String}, "iceberg", hex.EncodeToString([]byte("ice"))},
		{3, batch.Bytea, table.Type{Kind: table.Binary}, []byte{1, 2, 3, 4, 5}, "010203"},
	} {
		if got := hex.EncodeToString(apply(t, fmt.Sprintf("truncate[%d]", c.width), c.kind, c.stored, c.value)); got != c.want {
			t.Errorf("%s %v becomes %s, not %s", c.stored, c.value, got, c.want)
		}
	}
}

var parsed = table.Schema{Fields: []table.Field{
	{ID: 1, Name: "id", Type: table.Type{Kind: table.Long}}, {ID: 2, Name: `a, "b"`, Type: table.Type{Kind: table.Timestamp}}, {ID: 3, Name: "id_bucket", Type: table.Type{Kind: table.Int}},
	{ID: 4, Name: "place", Type: table.Type{Kind: table.Struct, Fields: []table.Field{{ID: 5, Name: "zip code", Type: table.Type{Kind: table.String}}}}},
}}

const example = ` id , BUCKET( 16,id), day("a, ""b"""),truncate(2, place.zip code)`

func TestParse(t *testing.T) {
	spec, err := Parse(example, &parsed)
	const want = `[{id identity 1 1000} {id_bucket_ bucket[16] 1 1001} {a, "b"_day day 2 1002} {place.zip code_trunc truncate[2] 5 1003}]`
	if got := fmt.Sprint(spec.Fields); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(example)
	f.Add(`bucket(99999999999, id), "`)
	f.Fuzz(func(t *testing.T, text string) {
		if spec, err := Parse(text, &parsed); err == nil {
			if _, err := Types(spec, parsed.Paths()); err != nil {
				t.Fatal(err)
			}
		}
	})
}
