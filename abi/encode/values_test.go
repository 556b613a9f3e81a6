package encode_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/internal/randrows"
)

func plain(kind batch.Kind) batch.Type { return batch.Type{Kind: kind} }

func oneValue(t *testing.T, typ batch.Type, value any) *batch.Batch {
	t.Helper()
	return rowsOf(t, []batch.Field{{Name: "a", Type: typ}}, batch.Insert, []any{value})
}

func TestJSONValues(t *testing.T) {
	type options = encode.Options
	noon, early := time.Date(2021, 4, 1, 12, 0, 0, 0, time.UTC), time.Unix(-1, 999_999_000).UTC()
	year := func(y int) time.Time { return time.Date(y, 1, 1, 0, 0, 0, 0, time.UTC) }
	for _, c := range []struct {
		typ     batch.Type
		value   any
		options options
		want    string
	}{
		{plain(batch.Boolean), true, options{}, `true`},
		{plain(batch.Int16), -32768, options{}, `-32768`},
		{plain(batch.Int64), math.MinInt64, options{}, `-9223372036854775808`},
		{plain(batch.Float32), 0.1, options{}, `0.1`},
		{plain(batch.Float64), 3, options{}, `3.0`},
		{plain(batch.Float64), math.Copysign(0, -1), options{}, `-0.0`},
		{plain(batch.Float64), 1e15, options{}, `1000000000000000.0`},
		{plain(batch.Float64), 1e16, options{}, `1e16`},
		{plain(batch.Float64), 1e100, options{}, `1e100`},
		{plain(batch.Float64), 1e-5, options{}, `0.00001`},
		{plain(batch.Float64), -1.5e-7, options{}, `-1.5e-7`},
		{plain(batch.Float64), 5e-324, options{}, `5e-324`},
		{plain(batch.Float64), math.NaN(), options{}, `"NaN"`},
		{plain(batch.Float32), math.Inf(-1), options{}, `"-Infinity"`},
		{plain(batch.Float64), math.Inf(1), options{NonFinite: "null"}, `null`},
		{plain(batch.Decimal), "-1.50", options{}, `"-1.50"`},
		{plain(batch.Decimal), "NaN", options{NonFinite: "null"}, `"NaN"`},
		{plain(batch.Varchar), "é<\"\\\n\x01\x7f", options{}, "\"é<\\\"\\\\\\n\\u0001\x7f\""},
		{plain(batch.Bytea), []byte{0xff}, options{}, `"/w=="`},
		{plain(batch.Variant), []byte("ab"), options{}, `"YWI="`},
		{plain(batch.Serial), 255, options{}, `"0x00000000000000ff"`},
		{plain(batch.Serial), -1, options{}, `"0xffffffffffffffff"`},
		{plain(batch.Int256), -12, options{}, `"-12"`},
		{plain(batch.JSONB), "{\"a\":\n1}", options{}, `"{\"a\":\n1}"`},
		{plain(batch.JSONB), "{\"a \\\" \\\\\":\r\n [1, \" \"]}", options{JSONB: "dynamic"}, `{"a \" \\":[1," "]}`},
		{plain(batch.Date), noon, options{}, `"2021-04-01"`},
		{plain(batch.Date), year(0), options{}, `"0000-01-01"`},
		{plain(batch.Date), year(-1), options{}, `"-0001-01-01"`},
		{plain(batch.Date), year(10000), options{}, `"+10000-01-01"`},
		{plain(batch.Date), year(1), options{Date: "number"}, `1`},
		{plain(batch.Time), 12 * time.Hour, options{}, `"12:00:00.000000"`},
		{plain(batch.Time), 24*time.Hour - 1, options{}, `"23:59:59.999999999"`},
		{plain(batch.Time), 1500 * time.Millisecond, options{Time: "milli"}, `1500`},
		{plain(batch.Timestamp), noon, options{}, `"2021-04-01 12:00:00.000000"`},
		{plain(batch.Timestamp), noon.Add(10), options{}, `"2021-04-01 12:00:00.000000010"`},
		{plain(batch.Timestamp), early, options{Timestamp: "milli"}, `-1`},
		{plain(batch.Timestamp), time.Unix(1e17, 5e6).UTC(), options{Timestamp: "milli"}, `100000000000000000005`},
		{plain(batch.Timestamp), time.Unix(-1e17, 5e6).UTC(), options{Timestamp: "milli"}, `-99999999999999999995`},
		{plain(batch.Timestamptz), early, options{}, `"1969-12-31T23:59:59.999999Z"`},
		{plain(batch.Timestamptz), noon, options{Timestamptz: "utc_without_suffix"}, `"2021-04-01 12:00:00.000000"`},
		{plain(batch.Timestamptz), early, options{Timestamptz: "milli"}, `-1`},
		{plain(batch.Timestamptz), noon, options{Timestamptz: "micro"}, `1617278400000000`},
		{plain(batch.Interval), batch.Duration{Months: 13, Days: 2, Micros: 1e6}, options{}, `"P1Y1M2DT0H0M1S"`},
		{plain(batch.Interval), -90 * time.Minute, options{}, `"P0Y0M0DT-1H-30M0S"`},
		{plain(batch.Interval), batch.Duration{Months: -14, Days: 3, Micros: -500}, options{}, `"P-1Y-2M3DT0H0M-0.0005S"`},
		{plain(batch.Interval), batch.Duration{Micros: math.MinInt64}, options{}, `"P0Y0M0DT-2562047788H0M-54.775808S"`},
		{batch.ListOf(plain(batch.Date)), []any{year(1), nil}, options{Date: "number"}, `[1,null]`},
		{batch.VectorOf(2), []float32{1, 0.1}, options{}, `[1.0,0.1]`},
		{batch.StructOf(), []any{}, options{}, `{}`},
		{batch.StructOf(batch.Col("y", batch.Int32), batch.Col(`"`, batch.JSONB)), []any{nil, "1"}, options{}, `{"y":null,"\"":"1"}`},
		{batch.MapOf(plain(batch.Int32), plain(batch.Boolean)), [][]any{{1, true}, {2, nil}}, options{}, `{"1":true,"2":null}`},
		{batch.MapOf(plain(batch.Varchar), plain(batch.Int32)), [][]any{{"\n", 1}}, options{}, `{"\n":1}`},
		{batch.MapOf(batch.ListOf(plain(batch.Varchar)), plain(batch.Int32)), [][]any{{[]string{"k"}, 1}}, options{}, `{"[\u0022k\u0022]":1}`},
	} {
		if got, want := encoded(t, oneValue(t, c.typ, c.value), c.options), `{"a":`+c.want+"}\n"; got != want {
			t.Errorf("%s %v: got %q, want %q", c.typ, c.value, got, want)
		}
	}
}

func TestSingleSlots(t *testing.T) {
	for _, c := range []struct {
		typ        batch.Type
		value      any
		text, json string
	}{
		{plain(batch.Varchar), `"x"`, `"x"`, `"\"x\""`},
		{plain(batch.JSONB), `[1, 2]`, `[1, 2]`, `[1,2]`},
		{plain(batch.Float64), math.Inf(1), `Infinity`, `"Infinity"`},
		{batch.ListOf(plain(batch.JSONB)), []any{"{}", nil}, `["{}",null]`, `[{},null]`},
	} {
		column := oneValue(t, c.typ, c.value).Column(0)
		text, json := encode.AppendText([]byte(">"), column, 0), encode.AppendJSON([]byte(">"), column, 0)
		if string(text) != ">"+c.text || string(json) != ">"+c.json {
			t.Errorf("%s: got %s and %s, want %s and %s", c.typ, text, json, c.text, c.json)
		}
	}
	if got := encoded(t, oneValue(t, plain(batch.Float32), math.NaN()), encode.Options{Format: "csv", NonFinite: "null"}); got != "\n" {
		t.Errorf("NaN as null in CSV is %q", got)
	}
}

func TestMapsInKeysStaySmall(t *testing.T) {
	typ, value := plain(batch.Varchar), any("k")
	for range batch.MaxDepth {
		typ, value = batch.MapOf(typ, plain(batch.Int32)), [][]any{{value, 1}}
	}
	if got := encode.AppendJSON(nil, oneValue(t, typ, value).Column(0), 0); !json.Valid(got) || len(got) > 1<<16 {
		t.Errorf("got %d bytes: %.100s", len(got), got)
	}
}

func TestValuesAgreeWithTheStandardLibrary(t *testing.T) {
	b := batch.NewBuilder(&batch.Schema{Columns: []batch.Field{
		batch.Col("timestamp", batch.Timestamp), batch.Col("int256", batch.Int256),
		batch.Col("float64", batch.Float64), batch.Col("float32", batch.Float32), batch.Col("varchar", batch.Varchar),
	}})
	for seed := range uint64(100) {
		randrows.Fill(rand.New(rand.NewPCG(seed, 3)), b, 100)
	}
	for row := range b.Batch().Rows {
		for i, value := range row.Values() {
			if value == nil {
				continue
			}
			column := b.Batch().Column(i)
			got, ok := string(encode.AppendText(nil, column, row.Index)), false
			switch v := value.(type) {
			case time.Time:
				want := strings.TrimSuffix(fmt.Sprintf("%+05d", v.Year())+v.Format("-01-02 15:04:05.000000000"), "000")
				ok = strings.TrimPrefix(got, "+") == strings.TrimPrefix(want, "+") && (got[0] == '+') == (v.Year() > 9999)
			case *big.Int:
				ok = got == v.String()
			case float64:
				f, err := strconv.ParseFloat(got, 64)
				ok = err == nil && math.Float64bits(f) == math.Float64bits(v)
			case float32:
				f, err := strconv.ParseFloat(got, 32)
				ok = err == nil && math.Float32bits(float32(f)) == math.Float32bits(v)
			case string:
				ok = json.Unmarshal(encode.AppendJSON(nil, column, row.Index), &got) == nil && got == v
			}
			if !ok {
				t.Fatalf("%s: %v became %q", column.Field(), value, got)
			}
		}
	}
}

func TestEveryDayOfACalendarCycle(t *testing.T) {
	b := batch.NewBuilder(&batch.Schema{Columns: []batch.Field{batch.Col("a", batch.Date)}})
	for day := range 146097 {
		b.Column(0).AppendInt32(int32(day - 70000))
		c := b.Batch().Column(0)
		if got, want := string(encode.AppendText(nil, c, day)), c.Time(day).Format(time.DateOnly); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestEveryByteIsEscapedAtEveryPosition(t *testing.T) {
	for r := range rune(0x100) {
		for at := range 18 {
			want := strings.Repeat("a", at) + string(r) + strings.Repeat("é", 4) + string(r)
			var got string
			if err := json.Unmarshal(encode.AppendJSONString(nil, want), &got); err != nil || got != want {
				t.Fatalf("%q became %q: %v", want, got, err)
			}
		}
	}
}

func TestEndsOfTime(t *testing.T) {
	b := batch.NewBuilder(&batch.Schema{Columns: []batch.Field{
		batch.Col("d", batch.Date), batch.Col("ts", batch.Timestamp), batch.Col("tz", batch.Timestamptz), batch.Col("t", batch.Time),
	}})
	for _, end := range []int64{math.MaxInt64, math.MinInt64} {
		b.AppendOp(batch.Insert)
		b.Column(0).AppendInt32(int32(end >> 32))
		b.Column(1).AppendTimestamp(end, 0)
		b.Column(2).AppendInt64(end)
		b.Column(3).AppendInt64(int64(24 * time.Hour))
	}
	const want = `{"d":"infinity","ts":"infinity","tz":"infinity","t":"24:00:00.000000"}
{"d":"-infinity","ts":"-infinity","tz":"-infinity","t":"24:00:00.000000"}
`
	if got := encoded(t, b.Batch(), encode.Options{}); got != want {
		t.Errorf("got %s", got)
	}
}
