package encode_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/internal/randrows"
)

func rowsOf(t testing.TB, columns []batch.Field, op batch.Op, rows ...[]any) *batch.Batch {
	t.Helper()
	b := batch.NewBuilder(&batch.Schema{Columns: columns})
	for _, row := range rows {
		if err := b.Append(op, row...); err != nil {
			t.Fatal(err)
		}
	}
	return b.Batch()
}

func newEncoder(t testing.TB, schema *batch.Schema, o encode.Options) *encode.Encoder {
	t.Helper()
	e, err := encode.New(schema, o)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func appendAll(dst []byte, e *encode.Encoder, b *batch.Batch) []byte {
	dst = e.AppendHeader(dst)
	for row := range b.Len() {
		dst = e.AppendRow(dst, b, row)
	}
	return dst
}

func encoded(t testing.TB, b *batch.Batch, o encode.Options) string {
	t.Helper()
	return string(appendAll(nil, newEncoder(t, b.Schema(), o), b))
}

func TestRecords(t *testing.T) {
	columns := []batch.Field{batch.Col("z", batch.Int32), batch.Col(`a,"b"`, batch.Varchar)}
	b := rowsOf(t, columns, batch.UpdateDelete, []any{-1, "x§y"}, []any{nil, ""})
	for _, c := range []struct {
		options encode.Options
		want    string
	}{
		{encode.Options{Header: true, Delimiter: ";"}, `{"z":-1,"a,\"b\"":"x§y"}` + "\n" + `{"z":null,"a,\"b\"":""}` + "\n"},
		{encode.Options{OpField: "op", Columns: []int{0}}, `{"op":"UpdateDelete","z":-1}` + "\n" + `{"op":"UpdateDelete","z":null}` + "\n"},
		{encode.Options{Sized: true, Columns: []int{0}}, "\x08\x00\x00\x00" + `{"z":-1}` + "\x0a\x00\x00\x00" + `{"z":null}`},
		{encode.Options{Format: "csv", Sized: true, Columns: []int{0}}, "\x02\x00\x00\x00-1\x00\x00\x00\x00"},
		{encode.Options{Format: "text"}, "\x02\x00\x00\x00-1\x04\x00\x00\x00x§y\xff\xff\xff\xff\x00\x00\x00\x00"},
		{encode.Options{Format: "csv"}, "-1,x§y\n,\"\"\n"},
		{encode.Options{Format: "csv", Columns: []int{0}}, "-1\n\n"},
		{encode.Options{Format: "csv", Delimiter: "-"}, "\"-1\"-x§y\n-\"\"\n"},
		{encode.Options{Format: "csv", Header: true, OpField: "op", Columns: []int{1, 0}, Delimiter: "§"},
			"op§\"a,\"\"b\"\"\"§z\nUpdateDelete§\"x§y\"§-1\nUpdateDelete§\"\"§\n"},
	} {
		if got := encoded(t, b, c.options); got != c.want {
			t.Errorf("%+v:\ngot  %q\nwant %q", c.options, got, c.want)
		}
	}
}

func TestCSVQuoting(t *testing.T) {
	for text, want := range map[string]string{
		"plain text": "plain text", "": `""`, `\.`: `"\."`, `\.x`: `\.x`, `"`: `""""`,
		"a,b": `"a,b"`, "a\nb": "\"a\nb\"", "a\r": "\"a\r\"", `say "hi" now`: `"say ""hi"" now"`,
	} {
		b := rowsOf(t, []batch.Field{batch.Col("a", batch.Varchar)}, batch.Insert, []any{text})
		if got := encoded(t, b, encode.Options{Format: "csv"}); got != want+"\n" {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	schema := &batch.Schema{Columns: []batch.Field{batch.Col("op", batch.Int32)}}
	for want, o := range map[string]encode.Options{
		`format is "xml" and must be one of json, csv`: {Format: "xml"},
		`date is "milli"`:             {Date: "milli"},
		`time is "x"`:                 {Time: "x"},
		`timestamp is "x"`:            {Timestamp: "x"},
		`timestamptz is "x"`:          {Timestamptz: "x"},
		`jsonb is "x"`:                {JSONB: "x"},
		`non_finite is "x"`:           {NonFinite: "x"},
		"have no header":              {Format: "csv", Sized: true, Header: true},
		`op field "op"`:               {OpField: "op"},
		"position 1 is outside":       {Columns: []int{1}},
		"position -1 is outside":      {Columns: []int{-1}},
		"selected twice":              {Columns: []int{0, 0}},
		`"ab" is not one character`:   {Format: "csv", Delimiter: "ab"},
		`"\xff" is not one character`: {Format: "csv", Delimiter: "\xff"},
		`"\"" cannot be a delimiter`:  {Format: "csv", Delimiter: `"`},
		`"\n" cannot be a delimiter`:  {Format: "csv", Delimiter: "\n"},
	} {
		if _, err := encode.New(schema, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
	if _, err := encode.New(&batch.Schema{Columns: []batch.Field{batch.Col("a", batch.List)}}, encode.Options{}); err == nil {
		t.Error("a list without an element type was accepted")
	}
}

func TestRandomRowsReadBack(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 1))
		builder := batch.NewBuilder(randrows.Schema(r))
		randrows.Fill(r, builder, 1+r.IntN(20))
		b := builder.Batch()
		lines := strings.SplitAfter(encoded(t, b, encode.Options{JSONB: "dynamic"}), "\n")
		records, err := csv.NewReader(strings.NewReader(encoded(t, b, encode.Options{Format: "csv", OpField: "op"}))).ReadAll()
		if err != nil || len(records) != b.Len() || len(lines) != b.Len()+1 {
			t.Fatalf("seed %d: %d rows gave %d lines and %d records: %v", seed, b.Len(), len(lines)-1, len(records), err)
		}
		for row := range b.Len() {
			var object map[string]json.RawMessage
			if err := json.Unmarshal([]byte(lines[row]), &object); err != nil {
				t.Fatalf("seed %d: %s: %v", seed, lines[row], err)
			}
			for i, field := range b.Schema().Columns {
				c := b.Column(i)
				if want := encode.AppendJSON(nil, c, row); !bytes.Equal(object[field.Name], want) {
					t.Fatalf("seed %d: %s is %s, want %s", seed, field, object[field.Name], want)
				}
				var want string
				if !c.IsNull(row) { // the reader turns \r\n into \n, even inside quotes
					want = strings.ReplaceAll(string(encode.AppendText(nil, c, row)), "\r\n", "\n")
				}
				if got := records[row][i+1]; got != want {
					t.Fatalf("seed %d: %s is %q, want %q", seed, field, got, want)
				}
			}
		}
	}
}

func TestEncodingDoesNotAllocate(t *testing.T) {
	b, r := batch.NewBuilder(randrows.AllTypes()), rand.New(rand.NewPCG(1, 2))
	for range 16 {
		randrows.Fill(r, b, 4)
	}
	for _, format := range []string{"json", "csv", "text"} {
		e, out := newEncoder(t, b.Batch().Schema(), encode.Options{Format: format, OpField: "op"}), make([]byte, 0, 1<<20)
		allocations := testing.AllocsPerRun(5, func() {
			appendAll(out, e, b.Batch())
			for i := range b.Batch().Schema().Columns {
				encode.AppendText(encode.AppendJSON(out, b.Batch().Column(i), 0), b.Batch().Column(i), 0)
			}
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations", format, allocations)
		}
	}
}

func BenchmarkOrders(b *testing.B) {
	rows := randrows.Orders(rand.New(rand.NewPCG(1, 1)), 256)
	for _, format := range []string{"json", "csv"} {
		b.Run(format, func(b *testing.B) {
			e := newEncoder(b, rows.Schema(), encode.Options{Format: format})
			out := appendAll(nil, e, rows)
			b.SetBytes(int64(len(out)))
			b.ReportAllocs()
			for b.Loop() {
				out = appendAll(out[:0], e, rows)
			}
			b.ReportMetric(float64(b.N*rows.Len())/b.Elapsed().Seconds()/1e6, "Mrows/s")
		})
	}
}
