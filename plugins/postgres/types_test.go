package main

import (
	"fmt"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/pgserver"
)

const typeSetup = `CREATE EXTENSION citext; CREATE EXTENSION hstore; CREATE EXTENSION ltree;
	CREATE TYPE mood AS ENUM ('sad', 'so so'); CREATE DOMAIN feeling AS mood;
	CREATE DOMAIN short AS varchar(3); CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE DOMAIN small AS positive CHECK (VALUE < 9);
	CREATE DOMAIN cents AS numeric(6,2); CREATE DOMAIN ints AS int[];
	CREATE TYPE pair AS (b varchar(8), gone int, a int, tags text[]); ALTER TYPE pair DROP ATTRIBUTE gone;`

// refused is what a value is expected to become if the column cannot hold it.
const refused = "(refused)"

type conversion struct {
	from   batch.Type
	column string
	// cases holds in turn a value and what Postgres then shows.
	cases []any
}

func kind(k batch.Kind) batch.Type { return batch.Type{Kind: k} }

func day(year int, month time.Month, d int) time.Time {
	return time.Date(year, month, d, 0, 0, 0, 0, time.UTC)
}

func scalarConversions() []conversion {
	text, decimal, double := kind(batch.Varchar), kind(batch.Decimal), kind(batch.Float64)
	inf, top := math.Inf(1), new(big.Int).Lsh(big.NewInt(1), 255)
	moment := time.Date(1969, 12, 31, 23, 59, 58, 123456789, time.UTC)
	return []conversion{
		{kind(batch.Boolean), "bool", []any{true, "t", false, "f"}},
		{kind(batch.Boolean), "text", []any{true, "true"}},
		{kind(batch.Int16), "int2", []any{math.MinInt16, "-32768"}},
		{kind(batch.Int16), "int8", []any{-1, "-1"}},
		{kind(batch.Int32), "int4", []any{math.MinInt32, "-2147483648"}},
		{kind(batch.Int32), "int2", []any{-32768, "-32768", 32768, refused}},
		{kind(batch.Int32), "small", []any{8, "8", 0, refused, 9, refused}},
		{kind(batch.Int32), "real", []any{1 << 25, "3.3554432e+07", 1<<24 + 1, refused}},
		{kind(batch.Int64), "int8", []any{math.MinInt64, "-9223372036854775808"}},
		{kind(batch.Int64), "int4", []any{-7, "-7", 1 << 31, refused, -1<<31 - 1, refused}},
		{kind(batch.Int64), "float8", []any{1 << 53, "9.007199254740992e+15", 1<<53 + 1, refused, math.MaxInt64, refused}},
		{kind(batch.Int64), "numeric(4)", []any{-9999, "-9999", 10000, refused}},
		{kind(batch.Int64), "varchar(3)", []any{123, "123", 1234, refused}},
		{kind(batch.Serial), "int8", []any{1 << 62, "4611686018427387904"}},
		{kind(batch.Serial), "text", []any{255, "255"}},
		{kind(batch.Int256), "numeric", []any{new(big.Int).Neg(top), "-" + top.String(), 0, "0"}},
		{kind(batch.Int256), "int8", []any{-5, "-5", new(big.Int).Rsh(top, 192), refused}},
		{kind(batch.Float32), "real", []any{float32(0.1), "0.1", math.NaN(), "NaN", -inf, "-Infinity"}},
		{kind(batch.Float32), "float8", []any{float32(0.5), "0.5"}},
		{kind(batch.Float32), "numeric", []any{float32(0.1), "0.1"}},
		{double, "float8", []any{5e-324, "5e-324", math.Copysign(0, -1), "-0", inf, "Infinity"}},
		{double, "real", []any{0.1, "0.1", inf, "Infinity", math.NaN(), "NaN", 1e39, refused, 1e-50, refused}},
		{double, "int8", []any{-3.0, "-3", 1.5, refused, math.NaN(), refused, inf, refused, float64(1 << 63), refused}},
		{double, "numeric", []any{0.30000000000000004, "0.30000000000000004", 1e21, "1000000000000000000000", math.NaN(), "NaN"}},
		{decimal, "numeric", []any{"0", "0", "-1.50", "-1.50", "0.00001", "0.00001", "12345678.9", "12345678.9", "10000", "10000", "NaN", "NaN",
			"Infinity", "Infinity", "-Infinity", "-Infinity", "0." + strings.Repeat("1", 16384), refused, strings.Repeat("1", 131073), refused,
			strings.Repeat("9", 2000) + ".5", strings.Repeat("9", 2000) + ".5"}},
		{decimal, "cents", []any{"1.005", "1.01", "2", "2.00", "10000", refused, "Infinity", refused}},
		{decimal, "int4", []any{"12.000", "12", "12.001", refused, "NaN", refused, "2147483648", refused}},
		{decimal, "float8", []any{"0.1", "0.1", "NaN", "NaN", "1" + strings.Repeat("0", 400), refused, "0." + strings.Repeat("0", 400) + "1", refused}},
		{decimal, "money", []any{"12.5", "$12.50", "NaN", refused}},
		{text, "text", []any{"", "", "é'\\\n", "é'\\\n", "a\x00b", refused}},
		{text, "varchar(3)", []any{"äöü", "äöü", "äöüx", refused, "äöü ", refused}},
		{text, "short", []any{"abc", "abc", "abcd", refused}},
		{text, "char(3)", []any{"a", "a  ", "abc  ", "abc", "abcd", refused}},
		{text, "name", []any{"n", "n", strings.Repeat("n", 64), refused}},
		{text, `"char"`, []any{"x", "x", "xy", refused}},
		{text, "citext", []any{"MiXed", "MiXed"}},
		{text, "mood", []any{"so so", "so so", "SAD", refused}},
		{text, "feeling", []any{"sad", "sad", "", refused}},
		{text, "uuid", []any{"00000000-0000-4000-8000-0000000000AA", "00000000-0000-4000-8000-0000000000aa",
			"{a0eebc99-9c0b4ef8-bb6d6bb9-bd38-0a11}", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "a0eebc99", refused, "", refused}},
		{text, "inet", []any{"10.0.0.1/8", "10.0.0.1/8", "10.0.0.256", refused}},
		{text, "int4", []any{"42", "42", "1.5", refused}},
		{text, "bool", []any{"yes", "t", "perhaps", refused}},
		{text, "date", []any{"2024-02-29", "2024-02-29", "infinity", "infinity", "2023-02-29", refused}},
		{text, "timestamptz", []any{"2024-01-02 03:04:05", "2024-01-02 03:04:05+00", "2024-01-02T00:00:00+02", "2024-01-01 22:00:00+00"}},
		{text, "interval", []any{"-1 2:00:00", "-1 days +02:00:00"}},
		{text, "bit(3)", []any{"101", "101", "1011", refused}},
		{text, "int4range", []any{"[1,3]", "[1,4)", "[3,1]", refused}},
		{text, "int[]", []any{"{1,NULL}", "{1,NULL}", "{a}", refused}},
		{text, "varchar(2)[]", []any{"{ab}", "{ab}", "{abc}", refused}},
		{text, "hstore", []any{"a=>1", `"a"=>"1"`, "a=>", refused}},
		{text, "ltree", []any{"a.b", "a.b", "a..b", refused}},
		{text, "jsonb", []any{`{"b":1, "a":[]}`, `{"a": [], "b": 1}`, "{", refused}},
		{text, "json", []any{`{"b":1,  "a":"\u0000"}`, `{"b":1,  "a":"\u0000"}`, "nope", refused}},
		{text, "point", []any{"1,2", "(1,2)", "1", refused}},
		{kind(batch.JSONB), "jsonb", []any{"null", "null", `"\\u0000"`, `"\\u0000"`, `"\u0000"`, refused}},
		{kind(batch.JSONB), "text", []any{`{"a": 1}`, `{"a": 1}`}},
		{kind(batch.Int32), "jsonb", []any{5, "5"}},
		{kind(batch.Bytea), "bytea", []any{[]byte{}, `\x`, []byte{0, 255}, `\x00ff`}},
		{kind(batch.Variant), "bytea", []any{[]byte{1}, `\x01`}},
		{kind(batch.Date), "date", []any{day(1969, 12, 31), "1969-12-31", day(-4713, 11, 24), "4714-11-24 BC", day(5874897, 12, 31), "5874897-12-31",
			day(-4713, 11, 23), refused, day(5874898, 1, 1), refused, raw(func(c *batch.ColumnBuilder) { c.AppendInt32(math.MinInt32 + 1) }), refused,
			raw(func(c *batch.ColumnBuilder) { c.AppendInt32(math.MinInt32) }), "-infinity"}},
		{kind(batch.Date), "timestamp", []any{day(2020, 1, 2), "2020-01-02 00:00:00", day(300000, 1, 1), refused}},
		{kind(batch.Time), "time", []any{24*time.Hour - 1, "23:59:59.999999", time.Duration(0), "00:00:00"}},
		{kind(batch.Time), "timetz", []any{time.Hour, "01:00:00+00"}},
		{kind(batch.Timestamp), "timestamp", []any{moment, "1969-12-31 23:59:58.123456", day(-4713, 11, 24), "4714-11-24 00:00:00 BC",
			day(294276, 12, 31), "294276-12-31 00:00:00", day(294277, 1, 1), refused,
			raw(func(c *batch.ColumnBuilder) { c.AppendTimestamp(math.MaxInt64-1, 0) }), refused,
			raw(func(c *batch.ColumnBuilder) { c.AppendTimestamp(math.MaxInt64, 0) }), "infinity"}},
		{kind(batch.Timestamp), "timestamptz(1)", []any{moment, "1969-12-31 23:59:58.1+00"}},
		{kind(batch.Timestamptz), "timestamptz", []any{moment, "1969-12-31 23:59:58.123456+00", day(-4713, 11, 23), refused,
			raw(func(c *batch.ColumnBuilder) { c.AppendInt64(math.MinInt64 + 1) }), refused,
			raw(func(c *batch.ColumnBuilder) { c.AppendInt64(math.MinInt64) }), "-infinity", raw(func(c *batch.ColumnBuilder) { c.AppendInt64(math.MaxInt64) }), "infinity"}},
		{kind(batch.Timestamptz), "timestamp", []any{moment, "1969-12-31 23:59:58.123456"}},
		{kind(batch.Interval), "interval", []any{batch.Duration{Months: -14, Days: 3, Micros: -1}, "-1 years -2 mons +3 days -00:00:00.000001"}},
	}
}

func nestedConversions() []conversion {
	list := func(k batch.Kind) batch.Type { return batch.ListOf(kind(k)) }
	pair := batch.StructOf(batch.Col("a", batch.Int64), batch.Col("b", batch.Varchar), batch.Field{Name: "tags", Type: list(batch.Varchar)})
	return []conversion{
		{list(batch.Int64), "int4[]", []any{[]any{1, nil}, "{1,NULL}", []any{}, "{}", []any{1 << 40}, refused}},
		{list(batch.Int32), "positive[]", []any{[]any{1}, "{1}", []any{0}, refused}},
		{list(batch.Varchar), "text[]", []any{[]any{"", "NULL", nil, `a"b\c,{}`}, `{"","NULL",NULL,"a\"b\\c,{}"}`, []any{"\x00"}, refused}},
		{list(batch.Varchar), "varchar(2)[]", []any{[]any{"ab"}, "{ab}", []any{"abc"}, refused}},
		{list(batch.Varchar), "mood[]", []any{[]any{"so so"}, `{"so so"}`, []any{"x"}, refused}},
		{list(batch.Varchar), "box[]", []any{[]any{"1,1,0,0", "2,2,0,0"}, "{(1,1),(0,0);(2,2),(0,0)}"}},
		{list(batch.Boolean), "bool[]", []any{[]any{true}, "{t}"}},
		{list(batch.Bytea), "bytea[]", []any{[]any{[]byte{1}}, `{"\\x01"}`}},
		{list(batch.Float64), "float8[]", []any{[]any{1e-300, math.NaN(), math.Inf(-1)}, "{1e-300,NaN,-Infinity}"}},
		{list(batch.Decimal), "numeric(3,1)[]", []any{[]any{"1.25"}, "{1.3}", []any{"100"}, refused}},
		{list(batch.Date), "date[]", []any{[]any{day(0, 2, 29), day(33, 1, 2), day(12345, 1, 1)}, `{"0001-02-29 BC",0033-01-02,12345-01-01}`}},
		{list(batch.Time), "time[]", []any{[]any{time.Minute + time.Microsecond}, "{00:01:00.000001}"}},
		{list(batch.Timestamptz), "timestamptz[]", []any{[]any{day(-1, 1, 1).Add(time.Microsecond)}, `{"0002-01-01 00:00:00.000001+00 BC"}`}},
		{list(batch.Timestamp), "timestamp[]", []any{[]any{day(2020, 1, 1)}, `{"2020-01-01 00:00:00"}`}},
		{list(batch.Interval), "interval[]", []any{[]any{batch.Duration{Months: 1, Days: -2, Micros: -3723000004}}, `{"1 mon -2 days -01:02:03.000004"}`}},
		{list(batch.JSONB), "jsonb[]", []any{[]any{`{"a":"b"}`}, `{"{\"a\": \"b\"}"}`}},
		{batch.ListOf(list(batch.Int32)), "int[]", []any{[][]any{{1, nil}, {3, 4}}, "{{1,NULL},{3,4}}",
			[][]any{{1}, {2, 3}}, refused, [][]any{{}, {}}, refused, []any{nil, []any{1}}, refused}},
		{batch.ListOf(list(batch.Int32)), "ints[]", []any{[]any{[]any{1}, []any{}, nil}, `{"{1}","{}",NULL}`}},
		{batch.ListOf(list(batch.Int32)), "jsonb", []any{[][]any{{1}, {}}, "[[1], []]"}},
		{batch.VectorOf(2), "real[]", []any{[]float32{0.1, -2}, "{0.1,-2}"}},
		{pair, "pair", []any{[]any{1, `x",\)`, []any{"p q"}}, `("x"",\\)",1,"{""p q""}")`, []any{nil, "", nil}, `("",,)`, []any{1, "123456789", nil}, refused}},
		{batch.ListOf(pair), "pair[]", []any{[]any{[]any{1, "a", nil}, nil}, `{"(a,1,)",NULL}`}},
		{pair, "jsonb", []any{[]any{1, nil, []any{"x"}}, `{"a": 1, "b": null, "tags": ["x"]}`, []any{1, "\x00", nil}, refused}},
		{batch.MapOf(kind(batch.Int32), kind(batch.Varchar)), "json", []any{[][]any{{2, "b"}, {1, nil}}, `{"2":"b","1":null}`}},
	}
}

// Each value goes in by append and by upsert, and then, as a key, deletes its own row.
func TestConversions(t *testing.T) {
	t.Parallel()
	db := pgserver.NewDatabase(t)
	// The sink must not depend on the settings that it finds.
	db.Conn()
	db.Exec(typeSetup + strings.ReplaceAll(`ALTER DATABASE @ SET TimeZone = 'Asia/Tokyo'; ALTER DATABASE @ SET DateStyle = 'German, DMY';
		ALTER DATABASE @ SET IntervalStyle = sql_standard; ALTER DATABASE @ SET array_nulls = off;
		ALTER DATABASE @ SET client_encoding = LATIN1; ALTER DATABASE @ SET standard_conforming_strings = off`, "@", db.Name))
	for _, c := range append(scalarConversions(), nestedConversions()...) {
		t.Run(fmt.Sprint(c.from, " into ", c.column), func(t *testing.T) { checkConversion(t, db, c) })
	}
}

func checkConversion(t *testing.T, db *pgserver.TestDatabase, c conversion) {
	for _, path := range []string{"append", "upsert", "key"} {
		schema := batch.Schema{Columns: []batch.Field{batch.Col("n", batch.Int32), {Name: "v", Type: c.from}}}
		key := ""
		switch path {
		case "upsert":
			schema.Key, key = []int{0}, ", UNIQUE (n)"
		case "key":
			if c.column == "json" || c.column == "point" || c.column == "box[]" {
				continue // these have no equality
			}
			schema.Key, key = []int{1}, ", UNIQUE (v)"
		}
		f := fixtureIn(t, db, abi.Local, "DROP TABLE IF EXISTS t; CREATE TABLE t (n int, v "+c.column+key+")", schema)
		f.t, f.host.SetAside = t, true
		var inserts, deletes []row
		var want []string
		bad := 0
		for i := 0; i < len(c.cases); i += 2 {
			inserts = append(inserts, ins(i, c.cases[i]))
			if c.cases[i+1] == refused {
				bad++
				deletes = append([]row{del(i, c.cases[i])}, deletes...)
				continue
			}
			want, deletes = append(want, fmt.Sprint(i, "|", c.cases[i+1])), append(deletes, del(i, c.cases[i]))
		}
		if path != "key" {
			inserts, want = append(inserts, ins(-1, nil)), append(want, "-1|NULL")
		}
		f.send(inserts...)
		f.want("TABLE t", want...)
		rejected := f.host.Rejected()
		for _, r := range rejected {
			if r.Column != "v" && c.column != "bit(3)" && c.column != "varchar(2)[]" {
				t.Errorf("%s: column %q is blamed for %s", path, r.Column, r.Reason)
			}
		}
		if len(rejected) != bad {
			t.Errorf("%s: %d rows rejected, want %d: %.500v", path, len(rejected), bad, rejected)
		}
		if path == "key" {
			f.send(deletes[:bad]...)
			f.want("TABLE t", want...)
			f.send(deletes[bad:]...)
			f.want("TABLE t")
		}
		f.reopen()
	}
}

func TestVectorColumn(t *testing.T) {
	t.Parallel()
	db := pgserver.NewDatabase(t)
	if len(db.Rows("SELECT FROM pg_available_extensions WHERE name = 'vector'")) == 0 {
		t.Skip("the server does not have pgvector")
	}
	db.Exec("CREATE EXTENSION vector")
	checkConversion(t, db, conversion{batch.VectorOf(2), "vector(2)", []any{[]float32{0.1, -2}, "[0.1,-2]", []float32{1, float32(math.NaN())}, refused}})
	checkConversion(t, db, conversion{batch.ListOf(kind(batch.Float64)), "vector(2)", []any{[]any{1, 2}, "[1,2]", []any{1}, refused, []any{1, nil}, refused}})
}

func TestZeroBytes(t *testing.T) {
	schema := schemaOf("id int32 key, body varchar, doc jsonb")
	inBothModes(t, "CREATE TABLE t (id int PRIMARY KEY, body text, doc jsonb)", schema, func(t *testing.T, f *fixture) {
		rows := []row{ins(1, "x", nil), ins(2, "ab\x00cd", `["\u0000\\u0000"]`), ins(3, "y", nil)}
		wantError(t, f.try(rows...), abi.BadData, `column "body"`, "id=2", "zero_bytes")
		f.want("TABLE t")
		for setting, want := range map[string]string{"strip": `abcd|["\\u0000"]`, "replace": "ab\uFFFDcd|[\"\uFFFD\\\\u0000\"]"} {
			f.reopen()
			f.set("zero_bytes", setting)
			f.send(rows...)
			f.want("SELECT body, doc FROM t WHERE id = 2", want)
		}
	})
}

func TestCreatedTableHoldsEveryKind(t *testing.T) {
	schema := schemaOf(`k varchar key, a boolean, b int16, c int32, d int64, e float32, f float64, g decimal, h bytea, i jsonb,
		j date, l time, m timestamp, n timestamptz, o interval, p serial, q int256, r variant`)
	number := kind(batch.Int32)
	for i, nested := range []batch.Type{
		batch.ListOf(number), batch.ListOf(batch.ListOf(number)), batch.StructOf(batch.Col("x", batch.Int32)), batch.MapOf(number, number), batch.VectorOf(1),
	} {
		schema.Columns = append(schema.Columns, batch.Field{Name: fmt.Sprint("Nested ", i), Type: nested})
	}
	inBothModes(t, "", schema, func(t *testing.T, f *fixture) {
		f.set("create_table_if_not_exists", "true")
		f.must(f.host.Validate())
		f.want("SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace")
		opened := make(chan error)
		for range 4 {
			go func() {
				_, err := f.host.NewWriter(f.mode)
				opened <- err
			}()
		}
		for range 4 {
			if err := <-opened; err != nil {
				t.Error(err)
			}
		}
		when := day(2020, 1, 2)
		r := ins("k", true, 1, 2, 3, 1.5, 2.5, "1.10", []byte{1}, "{}", when, time.Hour, when, when, time.Hour, 4, 5, []byte{2},
			[]any{1}, [][]any{{1}, {}}, []any{1}, [][]any{{1, 2}}, []float32{1})
		f.send(r)
		f.send(r)
		f.want("TABLE t", `k|t|1|2|3|1.5|2.5|1.10|\x01|{}|2020-01-02|01:00:00|2020-01-02 00:00:00|2020-01-02 00:00:00+00|01:00:00|4|5|\x02|`+
			`{1}|[[1], []]|{"x": 1}|{"1": 2}|{1}`)
	})
}
