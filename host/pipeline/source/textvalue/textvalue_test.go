package textvalue_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/host/pipeline/source/textvalue"
)

// respell returns a value as the encoders write it.
func respell(typeName, text string) (string, error) {
	t, _ := textvalue.TypeNamed(typeName)
	schema := &batch.Schema{Columns: []batch.Field{{Name: "v", Type: t}}}
	rows := batch.NewBuilder(schema)
	rows.AppendOp(batch.Insert)
	if err := textvalue.For(t)(rows.Column(0), []byte(text)); err != nil {
		rows.Truncate(0)
		return "", err
	}
	loaded := batch.New(schema)
	if err := errors.Join(loaded.Load(rows.Batch().Bytes()), loaded.Verify(0, 1)); err != nil {
		panic(err)
	}
	return string(encode.AppendText(nil, loaded.Column(0), 0)), nil
}

const refused = "(refused)"

var cases = map[string]map[string]string{
	"bool":     {"t": "true", "FALSE": "false", "yes": refused, "": refused},
	"smallint": {"-32768": "-32768", "+7": "7", "32768": refused, "1_0": refused, "1.0": refused, "1 1": refused},
	"int":      {"2147483647": "2147483647", "2147483648": refused, "0x1": refused},
	"bigint":   {"-9223372036854775808": "-9223372036854775808", "9223372036854775808": refused, "": refused},
	"real":     {"0.1": "0.1", "1e39": refused, "1e-46": refused, "NaN": "NaN"},
	"double":   {"-0": "-0.0", "0e9": "0.0", "-Infinity": "-Infinity", "1e400": refused, "1e-400": refused, "0x1p2": refused, "1_0": refused},
	"numeric": {
		"1.50": "1.50", "-0.00": "0.00", "+007.": "7", ".5": "0.5", "-1.5e2": "-150", "1.50E-2": "0.0150", "12e-1": "1.2", "0e3": "0", "nan": "NaN", "-inf": "-Infinity",
		"1e": refused, ".": refused, "-": refused, "1.2.3": refused, "1e999999": refused, "1,5": refused, "1x2": refused,
	},
	"text":  {"": "", "é": "é", "\xe9": refused},
	"bytea": {`\x`: "", `\x00fF`: "AP8=", `\x0`: refused, "00": refused},
	"jsonb": {`{"a": 1}`: `{"a": 1}`, "{": refused, "\"\xff\"": refused},
	"date": {
		"2024-02-29": "2024-02-29", "0001-01-01 BC": "0000-01-01", "12345-01-01": "+12345-01-01", "-0043-03-15": "-0043-03-15",
		"2023-02-29": refused, "2024-13-01": refused, "2024-1-1": refused, "9999999-01-01": refused, "2024-01-01 00:00": refused,
		"0000-01-01 BC": refused, "-0001-01-01 BC": refused,
	},
	"time": {"01:02": "01:02:00.000000", "00:00:00.1234567890": "00:00:00.123456789", "24:00:01": refused, "00:00:60": refused, "00:00:00.1234567891": refused},
	"timestamp": {
		"1969-12-31T23:59:59.5": "1969-12-31 23:59:59.500000", "2024-01-01": "2024-01-01 00:00:00.000000", "0044-03-15 12:00:00 BC": "-0043-03-15 12:00:00.000000",
		"2024-01-01 00:00:00Z": refused, "2024-01-01 ": refused,
	},
	"timestamptz": {
		"2024-01-01 00:00:00+00:00": "2024-01-01T00:00:00.000000Z", "2024-01-01 00:00:00.25-0530": "2024-01-01T05:30:00.250000Z", "2024-01-01 00:00 UTC": "2024-01-01T00:00:00.000000Z",
		"1800-01-01 00:00:00+00:53:28": "1799-12-31T23:06:32.000000Z", "0001-01-01 00:00:00+00 BC": "0000-01-01T00:00:00.000000Z",
		"2024-01-01 00:00:00.1234567Z": refused, "2024-01-01 00:00 CET": refused, "2024-01-01 00:00+24": refused, "999999-01-01 00:00Z": refused, "2024-01-01-05": refused,
	},
	"interval": {
		"1 year 2 mons -3 days +04:05:06.7": "P1Y2M-3DT4H5M6.7S", "-00:00:00.5": "P0Y0M0DT0H0M-0.5S", "1 day": "P0Y0M1DT0H0M0S", "100:00:00": "P0Y0M0DT100H0M0S",
		"P1W": "P0Y0M7DT0H0M0S", "PT-0.5S": "P0Y0M0DT0H0M-0.5S", "-2562047788:00:54.775808": "P0Y0M0DT-2562047788H0M-54.775808S",
		"P": refused, "PT": refused, "1": refused, "1 week": refused, "2147483648 days": refused, "2562047789:00:00": refused, "00:00:00.0000001": refused, "1:99:00": refused,
	},
	"int[]": {"{}": "[]", "{1,NULL, 3}": "[1,null,3]", "{1,}": refused, "{1": refused, "{x}": refused, "{{1}}": refused, "[0:0]={1}": refused, "{1}x": refused},
	"text[]": {
		`{"a \"b\\",NULL,"NULL",""}`: `["a \"b\\",null,"NULL",""]`, "{\u00a0a\u3000}": "[\"\u00a0a\u3000\"]", "{null}": "[null]",
		`{"a}`: refused, `{a"b"}`: refused, `{a\,b}`: refused, "{ ,a}": refused,
	},
}

func TestValues(t *testing.T) {
	for typeName, texts := range cases {
		for text, want := range texts {
			got, err := respell(typeName, text)
			if err != nil && strings.Contains(err.Error(), "is not a value of type") {
				got = refused
			}
			if got != want {
				t.Errorf("%q as %s: got %q, %v, want %q", text, typeName, got, err, want)
			}
		}
	}
	if _, err := respell("int[]", "{{1}}"); !errors.Is(err, textvalue.ErrDimensions) {
		t.Error(err)
	}
}

func TestTheEndOfTheDayIsNotItsStart(t *testing.T) {
	rows := batch.NewBuilder(&batch.Schema{Columns: []batch.Field{batch.Col("v", batch.Time)}})
	rows.AppendOp(batch.Insert)
	if err := textvalue.For(batch.Type{Kind: batch.Time})(rows.Column(0), []byte("24:00:00")); err != nil || rows.Batch().Row(0).Int64(0) != 86400e9 {
		t.Fatal(rows.Batch().Row(0).Values(), err)
	}
}

func TestColumns(t *testing.T) {
	for list, want := range map[string]string{
		`id BIGINT, "unit ""price"", net" numeric(12, 2), note,`: `[id int64 unit "price", net decimal note varchar]`,
		"at: timestamp(3) with time zone, tags varchar(9) []":    "[at timestamptz tags list<varchar>]",
		"unit price numeric": "unknown type", "a, a": "a", "a int[][]": "unknown type", `"a`: "cannot read", "": "no columns",
	} {
		columns, err := textvalue.Columns(list)
		if wantsError := want[0] != '['; wantsError && (err == nil || !strings.Contains(err.Error(), want)) || !wantsError && (err != nil || fmt.Sprint(columns) != want) {
			t.Errorf("%s: got %v, %v, want %s", list, columns, err, want)
		}
	}
}

// FuzzParse checks that what is taken makes a valid batch, and reads back from the encoders' text.
func FuzzParse(f *testing.F) {
	for typeName, texts := range cases {
		for text := range texts {
			f.Add(typeName, text)
		}
	}
	f.Fuzz(func(t *testing.T, typeName, text string) {
		if _, known := textvalue.TypeNamed(typeName); !known {
			return
		}
		first, err := respell(typeName, text)
		if err != nil || cases[typeName] == nil || typeName == "bytea" || strings.HasSuffix(typeName, "[]") || strings.HasSuffix(text, "infinity") {
			return
		}
		if second, err := respell(typeName, first); err != nil || second != first {
			t.Fatalf("%q as %s is %q, and that is %q, %v", text, typeName, first, second, err)
		}
	})
}
