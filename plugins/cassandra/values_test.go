package main

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/cql"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func of(kind batch.Kind) batch.Type { return batch.Type{Kind: kind} }

func TestConversions(t *testing.T) {
	const v4, v1 = "00000000-0000-4000-8000-0000000000aa", "00000000-0000-1000-8000-0000000000aa"
	text, instant := of(batch.Varchar), time.Unix(1, 1000).UTC()
	point := batch.StructOf(batch.Col("Label", batch.Varchar), batch.Col("x", batch.Int32))
	cases := []struct {
		from  batch.Type
		to    string
		value any
		// want is the server's JSON, or after ! words of the refusal.
		want string
	}{
		{of(batch.Int64), "tinyint", -128, "-128"},
		{of(batch.Int64), "tinyint", 128, "!out of range"},
		{of(batch.Int64), "int", int64(math.MinInt32 - 1), "!out of range"},
		{of(batch.Int16), "varint", 128, "128"},
		{of(batch.Int64), "double", int64(1<<53 + 1), "!exactly"},
		{of(batch.Int64), "double", int64(math.MaxInt64), "!exactly"},
		{of(batch.Int32), "float", 1 << 24, "1.6777216E7"},
		{of(batch.Int256), "bigint", new(big.Int).Lsh(big.NewInt(1), 63), "!out of range"},
		{of(batch.Decimal), "bigint", "-12.00", "-12"},
		{of(batch.Decimal), "bigint", "1.5", "!fraction"},
		{of(batch.Decimal), "varint", "1.5", "!fraction"},
		{of(batch.Decimal), "decimal", "-Infinity", "!Infinity"},
		{of(batch.Decimal), "decimal", "-0.05", "-0.05"},
		{of(batch.Decimal), "text", "NaN", `"NaN"`},
		{of(batch.Float64), "float", 0.1, "!exactly"},
		{of(batch.Float64), "float", 0.5, "0.5"},
		{of(batch.Float32), "decimal", float32(0.1), "0.1"},
		{of(batch.Float64), "decimal", math.Inf(1), "!Inf"},
		{text, "ascii", "é", "!ASCII"},
		{text, "ascii", "e", `"e"`},
		{text, "uuid", strings.ToUpper(v4), `"` + v4 + `"`},
		{text, "uuid", "", "!UUID"},
		{text, "timeuuid", v4, "!version 1"},
		{text, "timeuuid", strings.ReplaceAll(v1, "-", ""), `"` + v1 + `"`},
		{text, "inet", "192.0.2.1", `"192.0.2.1"`},
		{text, "inet", "2001:db8::1", `"2001:db8:0:0:0:0:0:1"`},
		{text, "inet", "localhost", "!IP address"},
		{of(batch.Date), "timestamp", time.Unix(-86400, 0).UTC(), `"1969-12-31 00:00:00.000Z"`},
		{of(batch.Date), "date", time.Unix(-86400, 0).UTC(), `"1969-12-31"`},
		{of(batch.Timestamptz), "timestamp", time.UnixMicro(-1), `"1969-12-31 23:59:59.999Z"`},
		{of(batch.Interval), "duration", batch.Duration{Days: -200, Micros: -2_000_000 * 3600e6}, `"-200d2000000h"`},
		{of(batch.Interval), "duration", batch.Duration{Micros: math.MaxInt64}, "!out of range"},
		{listOfInts, "list<bigint>", []any{}, "null"},
		{listOfInts, "set<int>", []any{2, -1}, "[-1, 2]"},
		{listOfInts, "set<int>", []any{2, 1, 2}, "!twice"},
		{listOfInts, "frozen<set<varint>>", []any{300, -1, 2}, "[-1, 2, 300]"},
		{listOfInts, "vector<bigint, 2>", []any{1, 2}, "[1, 2]"},
		{listOfInts, "vector<bigint, 2>", []any{1}, "!1 elements"},
		{listOfInts, "vector<bigint, 2>", []any{1, nil}, "!NULL"},
		{listOfInts, "text", []any{1, nil}, `"[1,null]"`},
		{batch.ListOf(listOfInts), "list<frozen<set<int>>>", []any{[]any{2, -1}, []any{}}, "[[-1, 2], []]"},
		{batch.ListOf(of(batch.Timestamp)), "set<timestamp>", []any{instant}, "!fraction of a millisecond"},
		{batch.MapOf(text, of(batch.Int32)), "map<text, int>", []any{[]any{"b", 1}, []any{"", 2}}, `{"": 2, "b": 1}`},
		{batch.MapOf(text, of(batch.Int32)), "map<text, int>", []any{[]any{"b", nil}}, "!NULL"},
		{point, `"a <Point>"`, []any{"p", 1}, `{"x": 1, "y": null, "\"Label\"": "p", "z": null}`},
		{batch.ListOf(point), `list<frozen<"a <Point>">>`, []any{[]any{nil, 1}}, `[{"x": 1, "y": null, "\"Label\"": null, "z": null}]`},
		{batch.StructOf(batch.Field{Name: "p", Type: point}, batch.Col("n", batch.Int16)), "tuple<tuple<text, int>, int>", []any{[]any{"p", 1}, 2}, `[["p", 1], 2]`},
	}
	rig.Must(t, shared.Get(t).Session.Query(`CREATE TYPE IF NOT EXISTS shop."a <Point>" (x int, y int, "Label" text, z int)`).Exec())
	definition := "id int PRIMARY KEY"
	for i, c := range cases {
		definition += fmt.Sprintf(", c%d %s", i, c.to)
	}
	f := newFixture(t, definition, "id int32 key")
	for i, c := range cases {
		f.add(fmt.Sprint("c", i), c.from)
	}
	f.SetAside = true
	for i, c := range cases {
		row, before := make([]any, len(cases)+1), len(f.Rejected())
		row[0], row[i+1] = 0, c.value
		f.send(ins(row...))
		rejected := f.Rejected()[before:]
		if words, refused := strings.CutPrefix(c.want, "!"); !refused && len(rejected) == 0 {
			f.want(fmt.Sprintf("c%d AS v", i), `{"v": `+c.want+"}")
		} else if !refused || len(rejected) != 1 || rejected[0].Column != fmt.Sprint("c", i) || !strings.Contains(rejected[0].Reason, words) {
			t.Errorf("%v into %s should give %s; refused were %v", c.value, c.to, c.want, rejected)
		}
	}
}

func TestNumbersOfEverySize(t *testing.T) {
	f := newFixture(t, "id int PRIMARY KEY, n varint, d duration", "id int32 key, n decimal, d interval", "cassandra.max_batch_size=40KiB")
	random := rand.New(rand.NewPCG(5, 1))
	var changes []suite.Change
	for id := range 600 {
		n := new(big.Int).Lsh(big.NewInt(int64(1-id%2*2)), uint(id/6))
		n.Add(n, big.NewInt(int64(id/2%3-1)))
		changes = append(changes, ins(id, n.String(), batch.Duration{Micros: random.Int64N(1<<(id%53)) * int64(1-id%2*2)}))
	}
	f.send(changes...)
	f.wantCount(len(changes))
	rows := f.server.Session.Query(f.spell("SELECT id, n, d FROM @")).Iter()
	var n big.Int
	var d gocql.Duration
	for id := 0; rows.Scan(&id, &n, &d); {
		if want := changes[id].Values; n.String() != want[1] || d.Nanoseconds != want[2].(batch.Duration).Micros*1000 {
			t.Errorf("%v is read as %v and %v", want, &n, d)
		}
	}
	rig.Must(t, rows.Close())
}

func TestKeys(t *testing.T) {
	f := newFixture(t, "d decimal, f double, u uuid, at timestamp, PRIMARY KEY ((d, f, u), at)", "d decimal key, f float64 key, u varchar key, at timestamptz key")
	const id = "00000000-0000-4000-8000-0000000000aa"
	at := time.Unix(1, 0)
	f.send(ins("1.50", 0.0, id, at), ins("0", math.NaN(), id, at), ins("100", 1.0, id, at))
	f.send(del("1.5", math.Copysign(0, -1), strings.ToUpper(id), at), del("-0.00", -math.NaN(), id, at))
	f.want("d", `{"d": 100}`)
	for _, change := range []func(...any) suite.Change{ins, del} {
		suite.WantError(t, f.try(change("100", 1.0, id, at.Add(time.Microsecond))), abi.BadData, `"at"`, "fraction of a millisecond")
		suite.WantError(t, f.try(change("100", nil, id, at)), abi.BadData, `"f"`, "NULL")
	}
	f.wantCount(1)
}

func TestLimits(t *testing.T) {
	f := newFixture(t, "p text, c text, v text, indexed text, PRIMARY KEY (p, c)", "p varchar key, c varchar key, v varchar, indexed varchar",
		"cassandra.max_batch_size=8MiB", "cassandra.max_row_size=3MiB")
	f.do("CREATE INDEX ON @ (indexed)")
	f.SetAside = true
	long := func(n int) string { return strings.Repeat("x", n) }
	changes := []suite.Change{
		ins("", "c", nil, nil), ins(long(1<<16), "c", nil, nil), ins("p", long(1<<16), nil, nil), ins("p", "c", long(4<<20), nil),
		ins("p", "c", "stands", nil), ins("p", "c", long(2<<20), nil), ins("p", "c", nil, long(1<<16)),
		ins(long(1<<16-1), "c", nil, nil), ins("p", long(1<<16-1), nil, nil), ins("p", "", long(500_000), nil),
	}
	for i := range 100 { // together above batch_size_fail_threshold
		changes = append(changes, ins(fmt.Sprint(i), "c", long(2000), nil))
	}
	f.send(changes...)
	f.wantCount(104)
	rejected := f.Rejected()
	for i, words := range []string{"p: it is empty", "p: it makes", "c: it makes", "max_row_size", "mutation", "index"} {
		if len(rejected) != 6 || !strings.Contains(rejected[i].Column+": "+rejected[i].Reason, words) {
			t.Fatalf("row %d of those set aside should be for %q: %.100v", i, words, rejected)
		}
	}
	if v := texts(t, f.server, f.spell("SELECT v FROM @ WHERE p = 'p' AND c = 'c'")); len(v) != 1 || v[0] != "stands" {
		t.Errorf("the change before the refused ones has become %.100q", v)
	}
}

func TestDescribe(t *testing.T) {
	f := newFixture(t, "z uuid, y int, a timestamp, l set<tinyint>, m map<text, frozen<list<varint>>>, s int STATIC, t tuple<int, blob>, v vector<float, 3>, "+
		"PRIMARY KEY ((z, y), a)", "z varchar")
	described, err := f.Describe()
	rig.Must(t, err)
	const want = "[z varchar y int32 a timestamptz l list<int16> m map<varchar, list<decimal>> t struct<f1 int32, f2 bytea> v vector(3)] [0 1 2]"
	if got := fmt.Sprint(described.Schema.Columns, described.Schema.Key); got != want || !strings.HasPrefix(described.ID, "cassandra:") {
		t.Errorf("table %s has %s", described.ID, got)
	}
	f.Sink.Schema, f.Sink.Type = *described.Schema, abi.Upsert
	rig.Must(t, f.Validate())
	if spelled := cql.ColumnType(described.Schema.Columns[4].Type); spelled != "frozen<map<text, frozen<list<decimal>>>>" {
		t.Errorf("a new column like m would be %s", spelled)
	}
}
