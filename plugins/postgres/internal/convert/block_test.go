package convert

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/randrows"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/catalog"
)

func TestABlockIsItsFieldsOrNothing(t *testing.T) {
	pairs := []struct {
		kind     batch.Kind
		column   string
		modifier int
	}{
		{batch.Boolean, "bool", -1}, {batch.Int32, "int4", -1}, {batch.Int64, "int8", -1}, {batch.Int64, "int4", -1}, {batch.Float64, "float8", -1},
		{batch.Float32, "float8", -1}, {batch.Decimal, "numeric", -1}, {batch.Varchar, "text", -1}, {batch.Varchar, "varchar", 12},
		{batch.Bytea, "bytea", -1}, {batch.Timestamptz, "timestamptz", -1}, {batch.Date, "date", -1},
	}
	var block Block
	r, taken := rand.New(rand.NewPCG(1, 2)), map[bool]int{}
	for range 3000 {
		schema, sources := &batch.Schema{}, make([]Source, 1+r.IntN(4))
		for i := range sources {
			p := pairs[r.IntN(len(pairs))]
			schema.Columns = append(schema.Columns, batch.Col(string(rune('a'+i)), p.kind))
			sources[i].Codec, _ = New(batch.Type{Kind: p.kind}, &catalog.Type{Schema: "pg_catalog", Name: p.column, Modifier: p.modifier, Receiver: p.column + "recv"}, "")
		}
		rows := batch.NewBuilder(schema)
		randrows.Fill(r, rows, 1+r.IntN(20))
		from, fits, want := r.IntN(rows.Len()), true, []byte("before")
		for row := from; row < rows.Len(); row++ {
			want = be.AppendUint16(want, uint16(len(sources)))
			for i := range sources {
				var err error
				sources[i].Values = rows.Batch().Column(i)
				want, err = sources[i].AppendField(want, sources[i].Values, row)
				fits = fits && err == nil
			}
		}
		if taken[fits]++; !fits {
			want = []byte("before")
		}
		if got, ok := block.Append([]byte("before"), sources, from, rows.Len()); ok != fits || !bytes.Equal(got, want) {
			t.Fatalf("%v from row %d: %t\n got %x\nwant %x", schema.Columns, from, ok, got, want)
		}
	}
	if taken[true] < 100 || taken[false] < 100 {
		t.Errorf("the rows that fit and those that do not: %v", taken)
	}
}

func TestAZeroByteIsFoundAnywhere(t *testing.T) {
	for at := range 70 {
		text := bytes.Repeat([]byte{0x01, 0x80, 0xff}, 24)
		if hasZero(text[at:]) {
			t.Fatalf("found one in %x", text[at:])
		}
		if text[at] = 0; !hasZero(text) {
			t.Fatalf("missed the one at %d", at)
		}
	}
}

func TestAnUnchangedValueIsNotTakenForNull(t *testing.T) {
	for _, c := range usual {
		codec, _ := oneValue(t, c.kind, c.column, c.value)
		rows := batch.NewBuilder(&batch.Schema{Columns: []batch.Field{batch.Col("v", c.kind)}})
		rows.Column(0).AppendUnchanged()
		if _, ok := new(Block).Append(nil, []Source{{codec, rows.Batch().Column(0)}}, 0, 1); ok {
			t.Errorf("%s into %s", c.kind, c.column)
		}
	}
}

func TestShortDecimalsAreLikeAllOthers(t *testing.T) {
	r, rows := rand.New(rand.NewPCG(1, 2)), batch.NewBuilder(&batch.Schema{Columns: []batch.Field{batch.Col("v", batch.Decimal)}})
	for _, text := range []string{"NaN", "Infinity", "-Infinity", "", "-", ".", "1.", ".5", "1e5", "1.2.3", "--1", "1:", "/1", "1.\xb9", "\xff"} {
		rows.Column(0).AppendBytes([]byte(text))
	}
	digits := func(n int) (text string) {
		for range n {
			text += string(rune('0' + r.IntN(10)))
		}
		return text
	}
	for range 20_000 {
		rows.Column(0).AppendBytes([]byte("-"[r.IntN(2):] + digits(1+r.IntN(10)) + ("." + digits(10))[:r.IntN(12)]))
	}
	for c, i := rows.Batch().Column(0), 0; i < c.Len(); i++ {
		want, wantErr := appendNumeric([]byte("before"), c.Bytes(i))
		if got, err := appendDecimal(append(make([]byte, 0, 22), "before"...), c, i); !bytes.Equal(got, want) || (err == nil) != (wantErr == nil) {
			t.Fatalf("%q: got %x, %v; want %x, %v", c.Bytes(i), got, err, want, wantErr)
		}
	}
}
