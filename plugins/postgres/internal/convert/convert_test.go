package convert

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/catalog"
)

var usual = []struct {
	kind   batch.Kind
	column string
	value  any
}{
	{batch.Boolean, "bool", true},
	{batch.Int32, "int4", 7},
	{batch.Int32, "int8", 7},
	{batch.Int64, "int8", 7},
	{batch.Float64, "float8", 0.5},
	{batch.Decimal, "numeric", "1234.56"},
	{batch.Varchar, "text", strings.Repeat("x", 64)},
	{batch.Varchar, "uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
	{batch.JSONB, "jsonb", `{"a": 1}`},
	{batch.Date, "date", time.Unix(0, 0)},
	{batch.Timestamptz, "timestamptz", time.Unix(0, 0)},
}

func oneValue(t testing.TB, kind batch.Kind, column string, value any) (*Codec, *batch.Column) {
	rows := batch.NewBuilder(&batch.Schema{Columns: []batch.Field{batch.Col("v", kind)}})
	if err := rows.Append(batch.Insert, value); err != nil {
		t.Fatal(err)
	}
	codec, err := New(batch.Type{Kind: kind}, &catalog.Type{Schema: "pg_catalog", Name: column, Modifier: -1, Receiver: column + "recv"}, "")
	if err != nil {
		t.Fatal(err)
	}
	return codec, rows.Batch().Column(0)
}

func TestUsualValuesNeedNoAllocation(t *testing.T) {
	buffer := make([]byte, 0, 256)
	for _, c := range usual {
		codec, values := oneValue(t, c.kind, c.column, c.value)
		if n := testing.AllocsPerRun(10, func() { _, _ = codec.AppendField(buffer, values, 0) }); n != 0 || !codec.Direct {
			t.Errorf("%s into %s: %v allocations, direct = %t", c.kind, c.column, n, codec.Direct)
		}
	}
}

func TestZeroByteIsFoundAnywhere(t *testing.T) {
	for length := range 40 {
		for at := -1; at < length; at++ {
			text := bytes.Repeat([]byte{1}, length)
			if at >= 0 {
				text[at] = 0
			}
			codec, values := oneValue(t, batch.Varchar, "text", text)
			if _, err := codec.Append(nil, values, 0); (err != nil) != (at >= 0) {
				t.Errorf("%q: got %v", text, err)
			}
		}
	}
}

func FuzzParseUUID(f *testing.F) {
	f.Add("{a0eebc99-9c0b4ef8-bb6d6bb9-bd38-0A11}")
	f.Add("a0eebc999c0b4ef8bb6d6bb9bd380a11-")
	const digits = `([[:xdigit:]]{4}-?){7}[[:xdigit:]]{4}`
	valid := regexp.MustCompile(`^(` + digits + `|\{` + digits + `\})$`)
	f.Fuzz(func(t *testing.T, text string) {
		id, ok := parseUUID([]byte(text))
		want := strings.ToLower(strings.NewReplacer("-", "", "{", "", "}", "").Replace(text))
		if ok != valid.MatchString(text) || ok && hex.EncodeToString(id[:]) != want {
			t.Errorf("%q: got %x, %t", text, id, ok)
		}
	})
}

func BenchmarkAppendField(b *testing.B) {
	buffer := make([]byte, 0, 256)
	for _, c := range usual {
		codec, values := oneValue(b, c.kind, c.column, c.value)
		b.Run(c.kind.String()+" into "+c.column, func(b *testing.B) {
			for range b.N {
				_, _ = codec.AppendField(buffer, values, 0)
			}
		})
	}
}
