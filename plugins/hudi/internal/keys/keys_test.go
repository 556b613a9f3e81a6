package keys

import (
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/schema"
)

// The buckets are those of BucketIdentifier.getBucketId in Hudi 0.15.0.
func TestBucketsAreHudis(t *testing.T) {
	for _, c := range []struct {
		columns, key string
		bucket       int
	}{
		{"id", "1", 80},
		{"id", "-9223372036854775808", 6558},
		{"id", "Größe 😀", 48351},
		{"id", "a,b", 29189},
		{"id", "12:30", 1},
		{"id", "a,b:c,d", 4068},
		{"id", "id:x,,", 151},
		{"a,b", "a:1,b:x", 2600},
		{"a,b", "a:__null__,b:x", 1081},
		{"a,b", "a:1,b:__empty__", 2480},
		{"a,b", "a:1,b:x,y", 15200},
		{"a,b", "a:1,b:12:30", 19932},
		{"a,b", "a:1,b:x,c:d", 2600},
	} {
		layout := Layout{Key: strings.Split(c.columns, ","), Buckets: 65521}
		if got := layout.Bucket([]byte(c.key)); got != c.bucket {
			t.Errorf("%q is in bucket %d, want %d", c.key, got, c.bucket)
		}
	}
}

// keyOf spells the key of a row whose columns are a and b, or only a.
func keyOf(t *testing.T, kind batch.Kind, values ...any) (string, *Fault) {
	t.Helper()
	layout, sent := Layout{Key: []string{"a", "b"}[:len(values)]}, &batch.Schema{}
	for _, name := range layout.Key {
		sent.Columns = append(sent.Columns, batch.Col(name, kind))
	}
	table, err := schema.Empty("t").Add(sent.Columns, schema.Decimals{Precision: 38, Scale: 10})
	if err != nil {
		t.Fatal(err)
	}
	speller, err := NewSpeller(layout, table, sent.Columns)
	if err != nil {
		t.Fatal(err)
	}
	rows := batch.NewBuilder(sent)
	if err := rows.Append(batch.Insert, values...); err != nil {
		t.Fatal(err)
	}
	key, fault := speller.AppendKey(nil, rows.Batch().Row(0))
	return string(key), fault
}

func TestKeysAreSpelledAsJavaDoes(t *testing.T) {
	for _, c := range []struct {
		kind   batch.Kind
		values []any
		want   string
	}{
		{batch.Decimal, []any{"0"}, "0E-10"},
		{batch.Decimal, []any{"1.500000000000"}, "1.5000000000"},
		{batch.Decimal, []any{"-0.00000001"}, "-1.00E-8"},
		{batch.Decimal, []any{"0.000001"}, "0.0000010000"},
		{batch.Decimal, []any{"0.0000001234"}, "1.234E-7"},
		{batch.Date, []any{time.Date(12345, 6, 7, 0, 0, 0, 0, time.UTC)}, "+12345-06-07"},
		{batch.Timestamp, []any{time.UnixMicro(-1).UTC()}, "-1"},
		{batch.Varchar, []any{"x", nil}, "a:x,b:__null__"},
		{batch.Varchar, []any{"", "x,a:y"}, "a:__empty__,b:x,a:y"},
	} {
		if got, fault := keyOf(t, c.kind, c.values...); got != c.want || fault != nil {
			t.Errorf("the key of %v is %q, %v, want %q", c.values, got, fault, c.want)
		}
	}
}

func TestKeysThatCouldBeAnothersAreRefused(t *testing.T) {
	for _, values := range [][]any{{"x,b:y", "z"}, {"__null__", "z"}, {"__empty__", "z"}, {nil, ""}} {
		if key, fault := keyOf(t, batch.Varchar, values...); fault == nil || fault.Column != "a" {
			t.Errorf("%q have the key %q and the fault %v", values, key, fault)
		}
	}
}
