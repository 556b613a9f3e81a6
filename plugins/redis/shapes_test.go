package main

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

type opener = func(*testing.T, string, ...string) *sink

func TestJSONKeysAndValues(t *testing.T) {
	s := newSink(t, "name varchar key, at timestamptz", "format=upsert", "encode=json")
	s.send(ins("NULL", time.Unix(1, 0)), ins(nil, nil), ins("gone", nil), del("gone", nil))
	s.want(`{"name":"NULL"}`, `{"name":"NULL","at":"1970-01-01T00:00:01.000000Z"}`, `{"name":null}`, `{"name":null,"at":null}`)

	s = newSink(t, "at timestamp key")
	suite.WantError(t, s.try(ins(time.UnixMicro(1))), abi.BadData, `"at"`, "milliseconds")
	s = newSink(t, "at timestamp key", "key_encode=text")
	s.send(ins(time.UnixMicro(1).UTC()))
	s.want("1970-01-01 00:00:00.000001", `{"at":0}`)
}

func TestTemplatesSpellValuesAsRisingWaveDoes(t *testing.T) {
	s := newSink(t, "id int32 key, b boolean, f float64, raw bytea, t time, at timestamp, z timestamptz, d date, none varchar",
		"encode=template", `key_format=k\{{id}\}\a`, "value_format={b} {f} {raw} {t} {at} {z} {d} {none}")
	noon := time.Date(2021, 4, 1, 12, 0, 0, 0, time.UTC)
	infinite := suite.Raw(func(c *batch.ColumnBuilder) { c.AppendInt64(math.MinInt64) })
	s.send(ins(1, true, 100.0, []byte{1, 255}, time.Hour, noon.Add(time.Second/2), noon, noon, nil), ins(2, false, -0.5, []byte{}, time.Microsecond, nil, infinite, nil, ""))
	s.want(`k{1}\a`, `t 100 \x01ff 01:00:00 2021-04-01 12:00:00.500 2021-04-01 12:00:00+00:00 2021-04-01 NULL`, `k{2}\a`, `f -0.5 \x 00:00:00.000001 NULL -infinity NULL `)
}

func TestDifferentKeysNeverShareAName(t *testing.T) {
	s := newSink(t, "x varchar key, y varchar key, n int32", "key_format={x}:{y}", "value_format={n}")
	s.SetAside = true
	s.send(ins("a", "b:c", 1), ins("NULL", "y", 2))
	s.send(ins("a:b", "c", 3), del("a:b", "c", nil), ins(nil, "y", 4))
	s.want("a:b:c", "1", "NULL:y", "2")
	s.wantRejected("[a:b c 3] x", "[a:b c <nil>] x", "[<nil> y 4] x")
}

func TestAnUpdateRemovesAKeyThatIsSpelledDifferently(t *testing.T) {
	s := newSink(t, "span interval key, n int32", "key_format={span}", "value_format={n}")
	day, hours := batch.Duration{Days: 1}, batch.Duration{Micros: 24 * 3600e6}
	s.send(ins(day, 1))
	s.send(from(day, 1), to(hours, 2))
	s.want("P0Y0M0DT24H0M0S", "2")
}

func TestEqualNumbersAreOneKey(t *testing.T) {
	for format, want := range map[string][2]string{"": {`{"d":"100","s":"1.0","f":0.0}`, `{"d":"0","s":":","f":"NaN"}`}, "{d}|{s}|{f}": {"100|1.0|0", "0|:|NaN"}} {
		s := newSink(t, "d decimal key, s varchar key, f float64 key, n int32", "key_format="+format, "value_format={n}")
		s.send(ins("100", "1.0", 0.0, 1), ins("1.5", "", 1.0, 1), ins("-0.00", ":", math.NaN(), 3))
		s.send(ins("100.00", "1.0", math.Copysign(0, -1), 2), del("1.500", "", 1.0, nil))
		s.want(want[0], "2", want[1], "3")
	}
}

func TestAlterations(t *testing.T) {
	add := abi.Alteration{Add: suite.Columns("tier int32").Columns}
	filled, drop := abi.Alteration{Add: add.Add, Defaults: map[string]string{"tier": "1"}}, abi.Alteration{Drop: []string{"old"}}
	for property, refused := range map[string][3]bool{"encode=json": {false, true, false}, "redis_value_type=hash": {false, true, true}, "value_format={id}": {}} {
		for i, alteration := range []abi.Alteration{add, filled, drop} {
			w, err := newSink(t, "id int32 key, old int32", property).NewWriter(abi.Local)
			rig.Must(t, err)
			if _, err = w.Alter(1, alteration); refused[i] {
				suite.WantError(t, err, abi.TargetMismatch, "cannot follow")
			} else {
				rig.Must(t, err)
			}
		}
	}
}

func TestARejectedUpdateLeavesItsRow(t *testing.T) {
	s := newSink(t, "id int32 key, day date")
	s.SetAside = true
	s.send(ins(0, nil))
	// The update's halves lie on both sides of the end of a run.
	var changes []change
	for range runRows - 1 {
		changes = append(changes, del(1, nil))
	}
	s.send(append(changes, from(0, nil), to(0, suite.Raw(func(c *batch.ColumnBuilder) { c.AppendInt32(math.MaxInt32) })))...)
	s.want(`{"id":0}`, `{"id":0,"day":null}`)
}

func TestHashes(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		s := open(t, "id int32 key, name varchar, paid boolean", "redis_value_type=hash", `key_format=\{b\}{id}`)
		s.SetAside = true
		s.send(ins(1, "Ada", true), ins(2, "", nil), ins(3, "Cy", false), ins(4, "Di", nil))
		s.do("hset", "{b}1", "own", "x")
		s.do("hset", "{b}3", "own", "x")
		s.do("set", "{b}5", "text")
		s.do("set", "{b}6", "text")
		s.send(from(1, "Ada", true), to(1, nil, false), del(3, nil, nil), ins(3, nil, true), del(4, nil, nil), ins(5, "Ed", true), ins(6, nil, nil))
		s.want("{b}1", "map[id:1 own:x paid:false]", "{b}2", "map[id:2 name:]", "{b}3", "map[id:3 paid:true]", "{b}5", "text", "{b}6", "text")
		s.wantRejected("[5 Ed true]", "[6 <nil> <nil>]")
	})
	suite.WantError(t, newSink(t, "id int32 key", "redis_value_type=hash").try(ins(nil)), abi.BadData, "every column is NULL")
}

func TestGeospatial(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		s := open(t, "city varchar key, shop varchar key, x float64, y varchar",
			"redis_value_type=geospatial", "encode=template", `key_format=\{b\}{city}`, "member=shop", "longitude=x", "latitude=y")
		s.SetAside = true
		s.send(ins("a", "bc", 13.4, "52.5"), ins("ab", "c", -180.0, "-85.05112878"), ins("a", "gone", 0.0, "0"), ins("a", "moves", 1e-320, "1"))
		s.send(del("a", "gone", nil, nil), from("a", "moves", 0.0, "1"), to("z", "moves", 2.0, "1"),
			from("a", "bc", 13.4, "52.5"), to("a", "bc", 1.0, "86"), ins("a", "n", math.NaN(), "0"), ins("a", "o", nil, "0"), ins("a", nil, 0.0, "0"))
		s.want("{b}a", "[bc]", "{b}ab", "[c]", "{b}z", "[moves]")
		s.wantRejected("[a bc 1 86] y", "[a n NaN 0] x", "[a o <nil> 0] x", "[a <nil> 0 0] shop")
		if at := s.GeoPos(t.Context(), "{b}a", "bc").Val()[0]; math.Abs(at.Longitude-13.4) > 1e-5 || math.Abs(at.Latitude-52.5) > 1e-5 {
			t.Errorf("the place is at %+v", at)
		}
	})
}

func TestStreams(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		s := open(t, "id int32, topic varchar", "redis_value_type=stream", "stream_column=topic", "key_format=id:{id}", "value_format=in {topic}")
		s.SetAside = true
		s.do("set", "b", "text")
		s.send(ins(1, "a"), ins(2, "c"), ins(3, "b"), ins(1, "a"), ins(4, nil), ins(5, "b"), ins(0, "a"))
		s.want("a", "[id:1=in a id:1=in a id:0=in a]", "b", "text", "c", "[id:2=in c]")
		s.wantRejected("[4 <nil>] topic", "[3 b]", "[5 b]")

		s = open(t, "id int32 key", "redis_value_type=stream", "stream=b", "op_field=op")
		s.send(ins(2), from(2), to(3), del(3))
		s.want("b", `[data={"op":"Insert","id":2} data={"op":"UpdateDelete","id":2} data={"op":"UpdateInsert","id":3} data={"op":"Delete","id":3}]`)
		s.SetAside = true
		s.do("set", "b", "text")
		suite.WantError(t, s.try(ins(4)), abi.TargetMismatch, "another type")
	})
}

func TestPubSub(t *testing.T) {
	onBoth(t, func(t *testing.T, open opener) {
		s := open(t, "n int32, topic varchar", "redis_value_type=pubsub", "channel_column=topic", "value_format={n}")
		listener := s.Subscribe(t.Context(), "a")
		defer listener.Close()
		_, err := listener.Receive(t.Context())
		rig.Must(t, err)
		s.send(ins(0, "a"), ins(9, "unheard"), ins(1, "a"))
		s.send(ins(2, "a"))
		for n := range 3 {
			if message, err := listener.ReceiveMessage(t.Context()); err != nil || message.Payload != fmt.Sprint(n) {
				t.Fatalf("message %d is %v, %v", n, message, err)
			}
		}
		s.want()
	})
}

func TestPropertiesThatAreRefused(t *testing.T) {
	const keyed, unkeyed = "a varchar key, b int32 key, v varchar", "v varchar"
	for _, c := range []struct {
		columns, words string
		properties     []string
	}{
		{keyed, `lacks the key column "b"`, []string{"key_format={a}"}},
		{keyed, `"v" says where a row goes`, []string{"key_format={a}:{b}:{v}"}},
		{keyed, "put a separator", []string{"key_format={a}{b}"}},
		{keyed, `no column "c"`, []string{"value_format={c}"}},
		{keyed, "not closed", []string{"value_format={v"}},
		{keyed, "needs encode template", []string{"encode=json", "value_format={v}"}},
		{keyed, `needs property "value_format"`, []string{"encode=template"}},
		{keyed, "one column", []string{"key_encode=text"}},
		{keyed, "format upsert", []string{"format=plain"}},
		{keyed, `"stream" is not for redis_value_type string`, []string{"stream=s"}},
		{keyed, "op_field", []string{"redis_value_type=stream", "stream=s"}},
		{keyed, `"latitude" is required`, []string{"redis_value_type=geospatial", "longitude=v"}},
		{keyed, `"v" says where a row goes`, []string{"redis_value_type=geospatial", "longitude=v", "latitude=v", "member=v", "key_format={a}:{b}"}},
		{unkeyed, "primary_key", nil},
		{unkeyed, "exactly one", []string{"redis_value_type=pubsub"}},
		{unkeyed, "not for pubsub", []string{"redis_value_type=pubsub", "channel=c", "wait.replicas=1"}},
		{keyed, "rediss://", []string{"ssl.root.cert=" + shared.Get(t).CA.PEM}},
		{keyed, "another user or password", []string{"password=other"}},
		{keyed, "needs a password", []string{"redis.url=redis://app@" + shared.Get(t).Address}},
		{keyed, "DB index", []string{"redis.url=" + shared.Get(t).URL() + "99"}},
		{keyed, "not a cluster", []string{`redis.url=["` + shared.Get(t).URL() + `"]`}},
		{keyed, "JSON array", []string{"redis.url=" + sharedCluster.Get(t).Nodes[0].URL()}},
	} {
		suite.WantError(t, newSink(t, c.columns, c.properties...).Validate(), abi.InvalidConfig, c.words)
	}
}
