package chunk

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/internal/randrows"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

func payloadOf(lines ...string) *pb.JsonPayload {
	p := &pb.JsonPayload{}
	for _, line := range lines {
		p.RowOps = append(p.RowOps, &pb.JsonPayload_RowOp{OpType: pb.Op_INSERT, Line: line})
	}
	return p
}

func assertPayloadRefused(t *testing.T, schema *batch.Schema, p *pb.JsonPayload, want ...string) {
	t.Helper()
	assertRefusal(t, schema, func(d *Decoder, dst *batch.Builder) error { return d.DecodeJSON(dst, p) }, want...)
}

func TestPayloadValues(t *testing.T) {
	for _, c := range []struct {
		typ  batch.Type
		json string
		want any
	}{
		{plain(batch.Boolean), `true`, true},
		{plain(batch.Int16), `-32768`, -32768},
		{plain(batch.Int64), `9007199254740993`, 9007199254740993},
		{plain(batch.Float32), `0.10000000149011612`, 0.1},
		{plain(batch.Float64), `"-Infinity"`, math.Inf(-1)},
		{plain(batch.Decimal), `"7922816251426433759354395033.50"`, "7922816251426433759354395033.50"},
		{plain(batch.Decimal), `0.10000000000000000001`, "0.10000000000000000001"},
		{plain(batch.Varchar), `"\u00e9\ud83c\udf0a\n"`, "é🌊\n"},
		{plain(batch.Bytea), `"/w"`, []byte{0xff}},
		{plain(batch.JSONB), `"{\"a\":[1,2]}"`, `{"a": [1, 2]}`},
		{plain(batch.Date), `719164`, time.Unix(86400, 0).UTC()},
		{plain(batch.Time), `86399000`, 24*time.Hour - time.Second},
		{plain(batch.Timestamp), `"1969-12-31 23:59:59.500000"`, time.Unix(-1, 5e8).UTC()},
		{plain(batch.Timestamp), `"-0004-02-29 00:00:00"`, time.Date(-4, 2, 29, 0, 0, 0, 0, time.UTC)},
		{plain(batch.Timestamptz), `"1970-01-01 00:16:40.000001"`, time.Unix(1000, 1000)},
		{plain(batch.Interval), `"P1Y1M-2DT100H0M1.5S"`, batch.Duration{Months: 13, Days: -2, Micros: 360_001_500_000}},
		{batch.ListOf(plain(batch.Int32)), ` [ 1 , null ] `, []any{1, nil}},
		{batch.StructOf(batch.Col("y", batch.Int32), batch.Col("x", batch.Int32)), `{"\u0078":1,"y":2}`, []any{2, 1}},
		{batch.VectorOf(2), `null`, nil},
	} {
		schema := schemaOf(c.typ)
		got := batch.NewBuilder(schema)
		if err := NewDecoder(schema).DecodeJSON(got, payloadOf(`{"a":`+c.json+`}`)); err != nil {
			t.Fatalf("%s: %v", c.json, err)
		}
		assertSame(t, got.Batch(), inserts(t, schema, []any{c.want}))
	}
}

func TestBadPayloadValuesAreRefused(t *testing.T) {
	for kind, values := range map[batch.Kind][]string{
		batch.Boolean:     {`1`, `"true"`},
		batch.Int16:       {`32768`, `1.0`, `"1"`, `[1]`, `{}`},
		batch.Int64:       {`9223372036854775808`, `1e3`},
		batch.Float32:     {`1e39`, `"1.5"`, `true`},
		batch.Decimal:     {`"1e5"`, `"01"`, `""`, `"1."`, `false`},
		batch.Varchar:     {`1`, `"\ud800"`, `"\udc00\ud800"`},
		batch.Bytea:       {`"*"`},
		batch.JSONB:       {`"{"`, `{}`, `""`},
		batch.Date:        {`-2147483648`, `"2021-04-01"`},
		batch.Time:        {`86400000`, `-1`},
		batch.Timestamp:   {`""`, `"2021"`, `"2021-02-29 00:00:00"`, `"2021-04-01 24:00:00"`, `"2021-04-01 00:00:00.0000000001"`, `0`},
		batch.Timestamptz: {`"2021-04-01 00:00:00.0000001"`, `"+999999-01-01 00:00:00"`},
		batch.Interval: {`"1 day"`, `"P0Y0M0DT0H0M"`, `"P0Y0M0DT0H0M0.0000001S"`, `"P178956971Y0M0DT0H0M0S"`,
			`"P0Y0M2147483648DT0H0M0S"`, `"P0Y0M0DT2562047788H1M0S"`},
		batch.Struct: {`[]`, `{"x":1}`},
		batch.Int256: {`"1"`},
	} {
		for _, value := range values {
			assertPayloadRefused(t, flat(kind), payloadOf(`{"a":null}`, `{"a":`+value+`}`), `row 1: column "a": `)
		}
	}
}

func TestBadPayloadsAreRefused(t *testing.T) {
	schema := schemaOf(plain(batch.Int32), batch.ListOf(batch.StructOf(batch.Col("x", batch.Int16))))
	for line, want := range map[string]string{
		``:                                  "row 0: the text is not valid JSON",
		`{"a":1,"b":null} 1`:                "row 0: the text is not valid JSON",
		"{\"\xff\":1}":                      "row 0: the text is not valid UTF-8",
		`[1,null]`:                          "row 0: the line is not a JSON object",
		`{"a":1}`:                           `row 0: column "b": the key is missing`,
		`{"a":1,"a":2,"b":null}`:            `row 0: column "a": the key appears twice`,
		`{"a":1,"b":null,"c":2}`:            `row 0: the key "c" is not in the schema`,
		`{"a":1,"b":[{"x":1},{}]}`:          `row 0: column "b", field "element.x": the key is missing`,
		`{"a":1,"b":[{"x":100000}]}`:        `row 0: column "b", field "element.x": expected an integer of 16 bits and found 100000`,
		`{"b":` + strings.Repeat("[", 2000): "limit of 1000 levels",
	} {
		assertPayloadRefused(t, schema, payloadOf(line), want)
	}
	assertPayloadRefused(t, schema, &pb.JsonPayload{RowOps: []*pb.JsonPayload_RowOp{{OpType: 5}}}, "row 0 has the unknown op 5")

	var wide []batch.Field
	for i := range 1000 {
		wide = append(wide, batch.Col(fmt.Sprint(i), batch.Int256))
	}
	assertPayloadRefused(t, schemaOf(batch.ListOf(batch.StructOf(wide...))),
		payloadOf(`{"a":[null`+strings.Repeat(",null", 5000)+`]}`), `row 0: column "a"`, "limit of 128 MiB")
}

// fitsPayload reports whether a payload keeps every value of a type. It drops part of a time.
func fitsPayload(f batch.Field) bool {
	return jsonForms[f.Kind] != "" && f.Kind != batch.Time &&
		!slices.ContainsFunc(f.Fields, func(f batch.Field) bool { return !fitsPayload(f) })
}

// payloadFrom spells rows as an old engine does.
func payloadFrom(t testing.TB, rows *batch.Batch) *pb.JsonPayload {
	t.Helper()
	e, err := encode.New(rows.Schema(), encode.Options{Date: "number", Time: "milli", Timestamptz: "utc_without_suffix"})
	if err != nil {
		t.Fatal(err)
	}
	p := &pb.JsonPayload{}
	for row := range rows.Rows {
		p.RowOps = append(p.RowOps, &pb.JsonPayload_RowOp{OpType: pb.Op(row.Op()), Line: string(e.AppendRow(nil, rows, row.Index))})
	}
	return p
}

func TestRandomRowsSurviveAPayload(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 6))
		columns := slices.DeleteFunc(randrows.Schema(r).Columns, func(f batch.Field) bool { return !fitsPayload(f) })
		schema := &batch.Schema{Columns: append(columns, batch.Col("last", batch.Int64))}
		want, got, d := batch.NewBuilder(schema), batch.NewBuilder(schema), NewDecoder(schema)
		randrows.Fill(r, want, r.IntN(30))
		if err := d.DecodeJSON(got, payloadFrom(t, want.Batch())); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if size := want.Batch().Size(); d.size < size {
			t.Fatalf("seed %d: the decoder expected %d bytes and the rows take %d", seed, d.size, size)
		}
		assertSame(t, got.Batch(), want.Batch())
	}
}
