package jsonrow

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source/textvalue"
)

func declare(t testing.TB, list string) []batch.Field {
	t.Helper()
	if list == "" {
		return nil
	}
	columns, err := textvalue.Columns(list)
	if err != nil {
		t.Fatal(err)
	}
	return columns
}

// decode returns the row or the error, and checks that an error leaves no trace in the builder.
func decode(t *testing.T, columns []batch.Field, options Options, object string) string {
	t.Helper()
	schema := &batch.Schema{Columns: columns}
	rows, decoder := batch.NewBuilder(schema), NewDecoder(schema, options)
	if err := decoder.insert(rows, []byte("{}")); err != nil {
		t.Fatal(err)
	}
	before := rows.Batch().Bytes()
	if err := decoder.insert(rows, []byte(object)); err != nil {
		if !bytes.Equal(rows.Batch().Bytes(), before) {
			t.Errorf("%s changed the builder although it failed", object)
		}
		return err.Error()
	}
	return fmt.Sprint(rows.Batch().Row(1).Values())
}

func TestValues(t *testing.T) {
	declared, micros := Options{Declared: true}, Options{Tick: time.Microsecond, Days: true}
	for _, c := range []struct {
		columns      string
		options      Options
		object, want string
	}{
		{"a bigint, b text", Options{}, ` {"b":"x\n\ud83d\ude00", "a":9007199254740993} `, "[9007199254740993 x\n😀]"},
		{"a bigint, b text", Options{}, `{"\u0061":null}`, "[<nil> <nil>]"},
		{"a int, b int", Options{}, `{"a":3.00,"b":"-12"}`, "[3 -12]"},
		{"a int, b int", Options{}, `{"a":1,"b":3.5}`, `field "b": "3.5" is not a value of type int32`},
		{"a int", Options{}, `{"a":1.0e10}`, `field "a": "1.0e10" is not a value of type int32`},
		{"a smallint", Options{}, `{"a":40000}`, `field "a": "40000" is not a value of type int16: it is out of range`},
		{"a int", Options{}, `{"a":true}`, `field "a": true is not a value of type int32`},
		{"a int", Options{}, `{"a":"007"}`, `field "a": "007" would lose its first character as a number; declare the column's type`},
		{"a int", declared, `{"a":"007"}`, "[7]"},
		{"a numeric, b numeric", Options{}, `{"a":1.10,"b":123456789012345678901234567890e-2}`, "[1.10 1234567890123456789012345678.90]"},
		{"a double, b bool", Options{}, `{"a":"NaN","b":false}`, "[NaN false]"},
		{"a, b, c", Options{}, `{"a":1.10,"b":{"x": [1]},"c":true}`, `[1.10 {"x": [1]} true]`},
		{"a jsonb, b jsonb", Options{}, `{"a":"1","b":[1.0]}`, `["1" [1.0]]`},
		{"a bytea, b bytea", Options{}, `{"a":"AQI=","b":"\\x0102"}`, "[[1 2] [1 2]]"},
		{"a bytea", Options{}, `{"a":"AQI"}`, `field "a": "AQI" is not a value of type bytea: write base64, or \x and hex digits`},
		{"a timestamptz", Options{}, `{"a":"2024-02-29T12:00:00+01:00"}`, "[2024-02-29 11:00:00 +0000 UTC]"},
		{"a timestamp", Options{}, `{"a":5}`, `field "a": 5 is not a value of type timestamp: ` + ErrNoUnit.Error()},
		{"a date", Options{}, `{"a":5}`, `field "a": 5 is not a value of type date`},
		{"a timestamp, b timestamptz, c time, d date", micros, `{"a":-1,"b":1500000,"c":61000000,"d":-1}`,
			"[1969-12-31 23:59:59.999999 +0000 UTC 1970-01-01 00:00:01.5 +0000 UTC 1m1s 1969-12-31 00:00:00 +0000 UTC]"},
		{"a time", micros, `{"a":-1}`, `field "a": -1 times 1µs is not a value of type time`},
		{"a int[]", Options{}, `{"a":[1, null,"3"]}`, "[[1 <nil> 3]]"},
		{"a int[]", Options{}, `{"a":[1,[2]]}`, `field "a": element 2: [2] is not a value of type int32`},

		{"user_id int", Options{}, `{"User Id":1}`, "[1]"},
		{"user_id int", Options{}, `{"other":1}`, `field "other" has no column`},
		{"user_id int", declared, `{"other":1,"":2}`, "[<nil>]"},
		{"user_id int", Options{}, `{"userId":1,"user_id":2}`, `field "userId" has no column`},
		{"user_id int", declared, `{"userId":1,"UserID":3,"user_id":2}`, "[2]"},
		{"user_id int", declared, `{"userId":1,"UserID":2}`, `fields "userId" and "UserID" fit the same column; name the column exactly as one of them`},
		{"ab int, a_b int", Options{}, `{"a_b":1}`, "[<nil> 1]"},
		{"ab int, a_b int", Options{}, `{"AB":1}`, `field "AB" has no column`},

		{"a", declared, `{"a":1,"\u0061":2}`, `field "a" occurs twice in one object`},
		{"a jsonb", declared, `{"a":{"b":1,"b":2}}`, `field "b" occurs twice in one object`},
		{"a", declared, `{"a":1}{"a":2}`, `it is not valid JSON: "{\"a\":2}" follows the value`},
		{"a", declared, "{\"a\":\"\xff\"}", "it is not valid JSON at byte 7: invalid UTF-8"},
		{"a", declared, `{"a":"\ud83d and more"}`, `it is not valid JSON at byte 7: invalid surrogate pair "\\ud83d and m" in string`},
		{"a", declared, `{"a":1`, "it is not valid JSON: it ends too soon"},
		{"a", declared, ``, "it is not valid JSON: it ends too soon"},
		{"a", declared, `[1]`, `"[1]" is not a JSON object`},
	} {
		if got := decode(t, declare(t, c.columns), c.options, c.object); got != c.want {
			t.Errorf("%s as %s:\n got %s\nwant %s", c.object, c.columns, got, c.want)
		}
	}
}

func TestNestedTypes(t *testing.T) {
	columns := []batch.Field{
		{Name: "s", Type: batch.StructOf(batch.Col("x", batch.Int32), batch.Col("y", batch.Varchar))},
		{Name: "m", Type: batch.MapOf(batch.Type{Kind: batch.Varchar}, batch.Type{Kind: batch.Int32})},
		{Name: "v", Type: batch.VectorOf(2)},
	}
	for object, want := range map[string]string{
		`{"s":{"X":1},"m":{"k":2},"v":[1,2.5]}`: "[[1 <nil>] [[k 2]] [1 2.5]]",
		`{"s":{"z":1}}`:                         `field "s": the type struct<x int32, y varchar> has no field "z"`,
		`{"s":{"x":1},"m":{"k":2,"l":"x"}}`:     `field "m": key "l": "x" is not a value of type int32`,
		`{"v":[1]}`:                             `field "v": [1] is not a vector of 2 numbers`,
	} {
		if got := decode(t, columns, Options{}, object); got != want {
			t.Errorf("%s:\n got %s\nwant %s", object, got, want)
		}
	}
}

func TestInference(t *testing.T) {
	for _, c := range []struct{ known, objects, want string }{
		{"", `{"a":1,"b":1.10,"c":"007","d":true,"e":null,"f":[1]}`, "[a int64 b decimal c varchar d boolean e varchar f jsonb] [true true true true true true]"},
		{"", `{"a":1} {"a":null} {"a":9223372036854775808}`, "[a decimal] [true]"},
		{"", `{"a":1} {"b":1e999,"a":"1"}`, "[a jsonb b jsonb] [true true]"},
		{"", `{"Name":1} {"name":1.5}`, "[Name decimal] [true]"},
		{"", `{"Name":1} {"name":"x","Name":2}`, "[Name int64 name varchar] [true true]"},
		{"id int, user_id text", `{"new":1,"userId":5}`, "[id int32 user_id varchar new int64] [false true true]"},
		{"ab int", `{"Ab":1} {"ab":1,"AB":2}`, "[ab int32 Ab int64 AB int64] [true true true]"},
	} {
		inference := NewInference(declare(t, c.known))
		for object := range strings.FieldsSeq(c.objects) {
			if err := inference.Add([]byte(object)); err != nil {
				t.Fatal(err)
			}
		}
		if got := fmt.Sprint(inference.Columns()); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.objects, got, c.want)
		}
	}
}

// FuzzInferredColumnsKeepEveryValue compares with the standard library's reading of each line.
func FuzzInferredColumnsKeepEveryValue(f *testing.F) {
	f.Add(`{"a":1,"b":"x","c":null}` + "\n" + `{"a":1.50e3,"B":[1],"c":true}` + "\n" + `{"a_":-0,"A":"\u00e9"}`)
	f.Add(`{"id":18446744073709551616,"_":1}` + "\n" + `{" ":2e-400}`)
	f.Fuzz(func(t *testing.T, text string) {
		inference := NewInference(nil)
		var objects [][]byte
		for line := range bytes.Lines([]byte(text)) {
			if inference.Add(line) == nil {
				objects = append(objects, line)
			}
		}
		var schema batch.Schema
		if schema.Columns, _ = inference.Columns(); len(schema.Columns) == 0 {
			return
		}
		rows, decoder := batch.NewBuilder(&schema), NewDecoder(&schema, Options{})
		for i, object := range objects {
			var fields map[string]json.RawMessage
			if err := errors.Join(schema.Validate(), decoder.insert(rows, object), json.Unmarshal(object, &fields)); err != nil {
				t.Fatalf("%s: %v", object, err)
			}
			for name, raw := range fields {
				if column := rows.Batch().Column(decoder.matcher.find(name).column); !holds(column, i, raw) {
					t.Fatalf("%s of %s became %v", name, object, column.Value(i))
				}
			}
		}
	})
}

func holds(column *batch.Column, row int, raw []byte) bool {
	got := fmt.Sprint(column.Value(row))
	switch kind := column.Field().Kind; {
	case column.IsNull(row):
		return string(raw) == "null"
	case kind == batch.Varchar:
		var text string
		return json.Unmarshal(raw, &text) == nil && got == text
	case kind == batch.Int64 || kind == batch.Decimal:
		a, _ := new(big.Rat).SetString(got)
		b, _ := new(big.Rat).SetString(string(raw))
		return a.Cmp(b) == 0
	}
	return got == string(raw)
}

func BenchmarkAppend(b *testing.B) {
	schema := &batch.Schema{Columns: declare(b, "id bigint, customer int, name, note, price numeric, weight double, paid bool, at timestamptz")}
	object := []byte(`{"id":1234567,"customer":4711,"name":"customer 4711","note":"leave it at the back door, please",` +
		`"price":129.95,"weight":1.375,"paid":true,"at":"2024-02-29T12:00:00.123456Z"}`)
	rows, decoder := batch.NewBuilder(schema), NewDecoder(schema, Options{})
	b.SetBytes(int64(len(object)))
	b.ReportAllocs()
	for b.Loop() {
		if err := decoder.insert(rows, object); err != nil {
			b.Fatal(err)
		} else if rows.Len() == 4096 {
			rows.Truncate(0)
		}
	}
}

func (d *Decoder) insert(rows *batch.Builder, object []byte) error {
	members, err := d.splitter.Members(object)
	if err != nil {
		return err
	}
	return d.AppendMembers(rows, batch.Insert, members)
}
