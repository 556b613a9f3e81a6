package chunk

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/internal/randrows"
)

// fuzzSchemas returns a schema of one column for each kind, and some random ones.
func fuzzSchemas() (schemas []*batch.Schema) {
	for _, column := range randrows.AllTypes().Columns {
		schemas = append(schemas, schemaOf(column.Type))
	}
	for seed := range uint64(20) {
		schemas = append(schemas, randrows.Schema(rand.New(rand.NewPCG(seed, 7))))
	}
	return schemas
}

func seedRows(schema *batch.Schema, seed int) *batch.Batch {
	b, r := batch.NewBuilder(schema), rand.New(rand.NewPCG(uint64(seed), 8))
	randrows.Fill(r, b, 2)
	randrows.Fill(r, b, 2)
	return b.Batch()
}

// assertOutcome checks what holds after any decoding into an empty builder: no rows after an error,
// or else a sound batch of the size foreseen, whose values a builder accepts and which is valid JSON.
func assertOutcome(t *testing.T, d *Decoder, got *batch.Batch, err error) {
	t.Helper()
	schema := got.Schema()
	if err != nil {
		assertSame(t, got, batch.NewBuilder(schema).Batch())
		return
	}
	if got.Size() > d.size {
		t.Fatalf("the decoder expected %d bytes and the rows take %d", d.size, got.Size())
	}
	loaded := batch.New(schema)
	if err := loaded.Load(got.Bytes()); err != nil {
		t.Fatal(err)
	}
	if err := loaded.Verify(0, loaded.Len()); err != nil {
		t.Fatal(err)
	}
	e, err := encode.New(schema, encode.Options{JSONB: "dynamic"})
	if err != nil {
		t.Fatal(err)
	}
	checked := batch.NewBuilder(schema)
	for row := range loaded.Rows {
		if line := e.AppendRow(nil, loaded, row.Index); !json.Valid(line) || !utf8.Valid(line) {
			t.Fatalf("row %d is %q", row.Index, line)
		}
		if err := checked.Append(row.Op(), row.Values()...); err != nil {
			t.Fatal(err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	schemas := fuzzSchemas()
	for i, schema := range schemas {
		f.Add(uint8(i), serialize(f, seedRows(schema, i)))
	}
	jsonb := uint8(slices.IndexFunc(schemas, func(s *batch.Schema) bool { return s.Columns[0].Kind == batch.JSONB }))
	f.Add(jsonb, marshal(f, fullColumn(batch.JSONB, 2, itemBuffers([]byte("\x01[1,{\"a\":2}]"), []byte{0, 0, 0, 0, 0x40}))))
	f.Add(jsonb, serialize(f, inserts(f, schemas[jsonb], []any{`{"a": [1, 300, 1.5, "x", {}], "b": null}`})))
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		schema := schemas[int(which)%len(schemas)]
		d, got := NewDecoder(schema), batch.NewBuilder(schema)
		assertOutcome(t, d, got.Batch(), d.Decode(got, data))
	})
}

func FuzzDecodeJSON(f *testing.F) {
	schemas := fuzzSchemas()
	for i, schema := range schemas {
		var lines string
		for _, row := range payloadFrom(f, seedRows(schema, i)).RowOps {
			lines += row.Line
		}
		f.Add(uint8(i), strings.TrimSpace(lines))
	}
	f.Fuzz(func(t *testing.T, which uint8, lines string) {
		schema := schemas[int(which)%len(schemas)]
		d, got := NewDecoder(schema), batch.NewBuilder(schema)
		assertOutcome(t, d, got.Batch(), d.DecodeJSON(got, payloadOf(strings.Split(lines, "\n")...)))
	})
}

// FuzzJSONB checks the jsonbb writer and reader together against encoding/json.
func FuzzJSONB(f *testing.F) {
	f.Add(`{"b": [1, -129, 1e3, "\u00e9\n"], "a": {"k": true, "k": null}, "b": 18446744073709551615}`)
	schema := flat(batch.JSONB)
	canonical := func(text string) string {
		var v any
		if json.Unmarshal([]byte(text), &v) != nil {
			return "not JSON"
		}
		out, _ := json.Marshal(v)
		return string(out)
	}
	f.Fuzz(func(t *testing.T, text string) {
		b := batch.NewBuilder(schema)
		b.AppendOp(batch.Insert)
		b.Column(0).AppendText(text)
		data, err := Append(nil, b.Batch())
		if err != nil {
			return
		}
		if got := decode(t, schema, data).Column(0).Text(0); canonical(got) != canonical(text) {
			t.Fatalf("%q became %q", text, got)
		}
	})
}
