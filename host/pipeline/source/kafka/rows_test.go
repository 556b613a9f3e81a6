package kafka

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source/jsonrow"
	"github.com/sinkhost/sinkhost/host/pipeline/source/textvalue"
)

// record reads "KEY => VALUE". A side that is empty is absent.
func record(text string) *kgo.Record {
	key, value, _ := strings.Cut(text, "=>")
	r := &kgo.Record{}
	if key = strings.TrimSpace(key); key != "" {
		r.Key = []byte(key)
	}
	if value = strings.TrimSpace(value); value != "" {
		r.Value = []byte(value)
	}
	return r
}

func declare(t testing.TB, columns string, key ...int) *batch.Schema {
	t.Helper()
	fields, err := textvalue.Columns(columns)
	if err != nil {
		t.Fatal(err)
	}
	return &batch.Schema{Columns: fields, Key: key}
}

// rowsOf spells the rows and errors that records give, with "; " between them.
func rowsOf(m *rowMaker, records ...string) string {
	var results []string
	for _, text := range records {
		m.rows.Truncate(0)
		err := m.add(record(text))
		for row := range m.rows.Batch().Rows {
			values := row.Values()
			for i := range values {
				if row.Batch.Column(i).IsUnchanged(row.Index) {
					values[i] = "unchanged"
				}
			}
			results = append(results, fmt.Sprint(row.Op(), values))
		}
		if err != nil {
			results = append(results, err.Error())
		}
	}
	return strings.Join(results, "; ")
}

type rowCase struct{ records, want string }

func checkRows(t *testing.T, s settings, schema *batch.Schema, unchanged bool, cases []rowCase) {
	t.Helper()
	for _, c := range cases {
		got := rowsOf(newRowMaker(s, schema, unchanged), strings.Split(c.records, "\n")...)
		if prefix, open := strings.CutSuffix(c.want, "…"); got != c.want && (!open || !strings.HasPrefix(got, prefix)) {
			t.Errorf("%s\n got %s\nwant %s", c.records, got, c.want)
		}
	}
}

func TestUpsertRecords(t *testing.T) {
	checkRows(t, settings{format: upsert}, declare(t, "id int, v", 0), false, []rowCase{
		{`{"id":1} => {"id":1,"v":"a"}` + "\n" + `{"id":1} =>`, "Insert [1 a]; Delete [1 <nil>]"},
		{`{"ID":1} => {"v":"a"}`, "Insert [1 a]"},
		{`{"id":"1"} => {"id":1.0}`, "Insert [1 <nil>]"},
		{`=> {"id":1}`, "Insert [1 <nil>]"},
		{`7 => {"id":7,"v":"a"}` + "\n" + `"7" => {"v":"b"}` + "\n" + `7 =>`, "Insert [7 a]; Insert [7 b]; Delete [7 <nil>]"},
		{`1 => {"id":2}`, "its key and its value disagree about (id), so a tombstone would miss the row…"},
		{`user-1 => {"id":1}`, `its key: field "id": "user-1" is not a value of type int32; if the records' keys…`},
		{`{"other":1} =>`, "it deletes a row, and has no value for the key (id)…"},
		{`=>`, "it deletes a row, and has no value for the key (id)…"},
		{`=> {"v":"a"}`, "it has no value for the key (id)"},
		{"\xff =>", "its key: it is not text"},
		{`{"id": =>`, "its key: it is not valid JSON: it ends too soon"},
		{"1 => \x00\x00\x00\x00\x07{}", "it starts with a zero byte…"},
	})
	checkRows(t, settings{format: upsert}, declare(t, "id, v", 0), false, []rowCase{
		{`007 => {"v":1}` + "\n" + `say "hi" =>` + "\n" + `"a" or "b" =>`, `Insert [007 1]; Delete [say "hi" <nil>]; Delete ["a" or "b" <nil>]`},
	})
	checkRows(t, settings{format: upsert}, declare(t, "v, a int, b", 1, 2), false, []rowCase{
		{`{"b":"x","a":1} => {"v":1}` + "\n" + `{"a":1,"b":"x"} =>`, "Insert [1 1 x]; Delete [<nil> 1 x]"},
		{`1 =>`, "it deletes a row, and has no value for the key (a, b)…"},
	})
}

func TestDebeziumEnvelopes(t *testing.T) {
	const deleted = `{"id":1} => {"op":"d","before":{"id":1,"v":""},"after":null}`
	checkRows(t, settings{format: debezium}, declare(t, "id int, v", 0), false, []rowCase{
		{`{"id":1} => {"before":null,"after":{"id":1,"v":"a"},"source":{"lsn":1},"op":"r","ts_ms":1}`, "Insert [1 a]"},
		{`{"schema":null,"payload":{"id":1}} => {"schema":null,"payload":{"op":"c","after":{"v":"a"}}}`, "Insert [1 a]"},
		{`{"id":1} => {"op":"u","before":null,"after":{"id":1,"v":"b"}}`, "Insert [1 b]"},
		{`{"id":1} => {"op":"u","before":{"id":1,"v":"a"},"after":{"id":1,"v":"b"}}`, "Insert [1 b]"},
		{`=> {"op":"u","before":{"id":1,"v":""},"after":{"id":2,"v":"b"}}`, "Delete [1 <nil>]; Insert [2 b]"},
		{`=> {"op":"u","before":{"id":1},"after":{"id":2,"w":1}}`, `field "w" has no column`},
		{`{"pk":5} => {"op":"u","before":null,"after":{"id":2}}`, "it updates a row without saying what (id) was before…"},
		{deleted + "\n" + `{"id":1} =>`, "Delete [1 <nil>]"},
		{deleted + "\n" + `{"id":1} => {"schema":null,"payload":null}`, "Delete [1 <nil>]"},
		{deleted + "\n" + `{"id":2} =>`, "Delete [1 <nil>]; Delete [2 <nil>]"},
		{`{"schema":{"type":"int32"},"payload":3} => null`, "Delete [3 <nil>]"},
		{`Struct{id=1} => {"op":"d","before":{"id":1}}`, "Delete [1 <nil>]"},
		{`=> {"op":"d","before":{"id":null}}`, "it deletes a row, and has no value for the key (id)…"},
		{`=> {"op":"t"}`, errTruncate.Error()},
		{`=> {"op":"m"}`, `its op is "m", which is none of c, r, u, d and t`},
		{`=> {"op":"c","after":null}`, `its op is "c", and it has no row in "after"`},
		{`=> {"id":1}`, `it has no field "op", so it is no Debezium envelope`},
	})
}

// envelope wraps the value of a field "v" whose schema has the given members.
func envelope(op, schema, value string) string {
	return fmt.Sprintf(`{"id":1} => {"schema":{"type":"struct","fields":[{"field":"after","type":"struct","fields":[{"field":"id","type":"int32"},{"field":"v",%s}]}]},`+
		`"payload":{"op":%q,"after":{"id":1,"v":%s}}}`, schema, op, value)
}

func named(name string) string { return `"name":"io.debezium.` + name + `"` }

func scaled(scale int) string {
	return fmt.Sprintf(`"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"%d"}`, scale)
}

func TestDebeziumTypes(t *testing.T) {
	for _, c := range []struct{ schema, value, column, want string }{
		{named("time.Date"), "19782", "date", "2024-02-29 00:00:00 +0000 UTC"},
		{named("time.Date"), "-719529", "date", "-0001-12-31 00:00:00 +0000 UTC"},
		{named("time.Time"), "61001", "time", "1m1.001s"},
		{named("time.MicroTime"), "86400000000", "time", "24h0m0s"},
		{named("time.NanoTime"), "10000000001", "time", "10.000000001s"},
		{named("time.Timestamp"), "-1", "timestamp", "1969-12-31 23:59:59.999 +0000 UTC"},
		{named("time.MicroTimestamp"), "1529507596945104", "timestamp", "2018-06-20 15:13:16.945104 +0000 UTC"},
		{named("time.MicroTimestamp"), "9223372036825200000", "text", "infinity"},
		{named("time.NanoTimestamp"), "1000000001", "timestamp", "1970-01-01 00:00:01.000000001 +0000 UTC"},
		{named("time.IsoDate"), `"2024-02-29Z"`, "date", "2024-02-29 00:00:00 +0000 UTC"},
		{named("time.ZonedTimestamp"), `"2018-06-20T13:13:16.945104Z"`, "timestamptz", "2018-06-20 13:13:16.945104 +0000 UTC"},
		{named("time.MicroDuration"), "-90000000001", "interval", "{0 0 -90000000001}"},
		{named("time.Interval"), `"P1Y2M3DT4H5M6.78S"`, "interval", "{14 3 14706780000}"},
		{named("data.Json"), `"{\"a\": 1.10}"`, "jsonb", `{"a": 1.10}`},
		{named("data.Json"), `"null"`, "jsonb", "null"},
		{named("data.Json"), `null`, "jsonb", "<nil>"},
		{named("data.VariableScaleDecimal"), `{"scale":3,"value":"BQ=="}`, "numeric", "0.005"},
		{scaled(2), `"MDQ="`, "numeric", "123.40"},
		{scaled(2), `"/w=="`, "numeric", "-0.01"},
		{scaled(0), `"1234"`, "numeric", "-2658824"},
		{scaled(-2), `"AQAAAAAAAAAA"`, "numeric", "1844674407370955161600"},
		{scaled(2), `12.30`, "numeric", "12.30"},
		{`"type":"bytes"`, `"AQI="`, "bytea", "[1 2]"},
		{`"type":"array","items":{` + scaled(1) + `}`, `["Cg==",null]`, "numeric[]", "[1.0 <nil>]"},
		{`"type":"array","items":{` + named("data.Json") + `}`, `["[1]","\"a\""]`, "jsonb[]", `[[1] "a"]`},
	} {
		schema := declare(t, "id int, v "+c.column, 0)
		m := newRowMaker(settings{format: debezium}, schema, false)
		if got, want := rowsOf(m, envelope("c", c.schema, c.value)), "Insert [1 "+c.want+"]"; got != want {
			t.Errorf("%s as %s:\n got %s\nwant %s", c.value, c.schema, got, want)
		} else if inferred := m.parser.change.shape.field("v").columnType(); c.column != "text" && inferred.String() != schema.Columns[1].Type.String() {
			t.Errorf("%s makes a column of type %s, want %s", c.schema, inferred, c.column)
		}
	}
	checkRows(t, settings{format: debezium, options: jsonrow.Options{Days: true, Tick: time.Microsecond}}, declare(t, "id int, v date, w timestamp", 0), false, []rowCase{
		{`=> {"op":"c","after":{"id":1,"v":1,"w":1}}`, "Insert [1 1970-01-02 00:00:00 +0000 UTC 1970-01-01 00:00:00.000001 +0000 UTC]"},
		{envelope("c", named("time.Date"), `"x"`), `after: field "v": "x" is not a value of type io.debezium.time.Date`},
	})
}

func TestDebeziumPlaceholderIsNeverData(t *testing.T) {
	var numbers, floats, decimals []string
	for _, b := range []byte(placeholder) {
		numbers, floats = append(numbers, fmt.Sprint(b)), append(floats, fmt.Sprint(b, ".0"))
		decimals = append(decimals, fmt.Sprintf(`{"scale":0,"value":%q}`, base64.StdEncoding.EncodeToString([]byte{b})))
	}
	list := func(elements []string) string { return "[" + strings.Join(elements, ",") + "]" }
	const refusal = `column "v" has Debezium's placeholder…`
	schema := declare(t, "id int, v", 0)
	for value, of := range map[string]string{
		`"__debezium_unavailable_value"`:                                        named("data.Json"),
		`"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`:                            `"type":"bytes"`,
		`["__debezium_unavailable_value"]`:                                      `"type":"array"`,
		`["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]`:                              `"type":"array"`,
		`"{\"__debezium_unavailable_value\":\"__debezium_unavailable_value\"}"`: named("data.Json"),
		list(numbers):  `"type":"array","items":{` + named("time.Date") + `}`,
		list(floats):   `"type":"array"`,
		list(decimals): `"type":"array","items":{` + named("data.VariableScaleDecimal") + `}`,
	} {
		checkRows(t, settings{format: debezium}, schema, true, []rowCase{{envelope("u", of, value), "Insert [1 unchanged]"}, {envelope("c", of, value), refusal}})
		checkRows(t, settings{format: debezium}, schema, false, []rowCase{{envelope("u", of, value), refusal}})
	}
	checkRows(t, settings{format: debezium, options: jsonrow.Options{Declared: true}}, schema, true, []rowCase{
		{`=> {"op":"u","before":{"id":1},"after":{"id":2,"v":"__debezium_unavailable_value"}}`, refusal},
		{`=> {"op":"c","after":{"id":2,"unwanted":"__debezium_unavailable_value"}}`, "Insert [2 <nil>]"},
	})
}

// FuzzRecords checks that a record gives sound rows or none, and that the columns which were learned from
// it have a place for each of its fields.
func FuzzRecords(f *testing.F) {
	for _, text := range []string{
		`{"id":1} => {"id":1,"v":[1]}`, `7 => {"v":1}`, `{"id":1} =>`, `{"id":2} => {"op":"u","before":{"id":1},"after":{"id":2,"V":null}}`,
		envelope("c", scaled(2), `"MDQ="`), envelope("u", `"type":"array","items":{`+named("time.MicroTime")+`}`, "[1,null]"),
		envelope("r", named("data.Json"), `"[1]"`),
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, format := range []string{plain, upsert, debezium} {
			source := &topic{settings: settings{format: format}, cluster: &cluster{}}
			s := &sample{parser: newParser(format), inference: jsonrow.NewInference(nil), types: map[string]batch.Type{}, key: []string{"id"}}
			if s.add(record(text)) != nil || source.settle(s, 0, 0) != nil {
				continue
			}
			m := newRowMaker(source.settings, source.schema, true)
			err := m.add(record(text))
			if rows := batch.New(source.schema); err != nil && (m.rows.Len() > 0 || strings.HasSuffix(err.Error(), "has no column")) {
				t.Fatalf("%s left %d rows: %v", format, m.rows.Len(), err)
			} else if rows.Load(m.rows.Batch().Bytes()) != nil || rows.Verify(0, rows.Len()) != nil {
				t.Fatalf("%s gave a damaged batch", format)
			}
		}
	})
}
