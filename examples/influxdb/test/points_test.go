package test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/influxserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

var noon = time.Date(2021, 4, 1, 12, 0, 0, 123456000, time.UTC)

func TestTagsFieldsAndTime(t *testing.T) {
	for _, compression := range []string{"gzip", "none"} {
		s := newSink(t, "host varchar key, at timestamptz key, rack int16, up boolean, n int64, load float64, price decimal",
			"tags=rack , host", "time.column=at", "compression="+compression)
		rig.Must(t, s.validate())
		rows := [][]any{{"a", noon, 7, true, int64(math.MinInt64), 1e300, "1.50"}, {"b", noon, nil, nil, nil, 2.0, nil}}
		s.write(rows...)
		s.write(rows...) // as after a failure
		s.want(point{"time": noon.UnixNano(), "host": "a", "rack": "7", "up": true, "n": int64(math.MinInt64), "load": 1e300, "price": "1.50"},
			point{"time": noon.UnixNano(), "host": "b", "load": 2})
		if got, want := fmt.Sprint(s.query("SHOW FIELD KEYS FROM "+influxserver.Quote(s.properties["measurement"]))),
			"[map[fieldKey:load fieldType:float] map[fieldKey:n fieldType:integer] map[fieldKey:price fieldType:string] map[fieldKey:up fieldType:boolean]]"; got != want {
			t.Errorf("the fields are %s", got)
		}
	}
}

func TestRowsAreMergedOnlyOnRequest(t *testing.T) {
	row := []any{"a", noon, 1}
	s := newSink(t, "host varchar, at timestamptz, n int32", "tags=host")
	first, second := s.open(), s.open()
	for _, write := range []func(...[]any) error{first, second, first} {
		rig.Must(t, write(row, row))
	}
	points, writers := s.points(), map[any]bool{}
	for _, p := range points {
		writers[p["sinkhost_writer"]] = true
	}
	if len(points) != 6 || len(writers) != 2 {
		t.Errorf("six equal rows of two writers became %v", points)
	}

	for _, columns := range []string{"host varchar, at timestamptz, n int32", "host varchar key, at timestamptz, n int32 key"} {
		s = newSink(t, columns, "tags=host", "time.column=at")
		suite.WantError(t, s.validate(), abi.InvalidConfig, "merges rows", "merge = true")
	}
	s.properties["merge"] = "true"
	s.write(row, []any{"a", noon, 2})
	s.want(point{"time": noon.UnixNano(), "host": "a", "n": 2})
}

func TestValuesThatInfluxDBCannotHold(t *testing.T) {
	s := newSink(t, "tag varchar, at timestamp, f float64, text varchar", "tags=tag", "time.column=at", "merge=true")
	lowest, highest := time.Unix(0, math.MinInt64+2).UTC(), time.Unix(0, math.MaxInt64-1).UTC()
	s.write(
		[]any{"", noon, 1.0, nil}, []any{"a\nb", noon, 1.0, nil}, []any{`a\`, noon, 1.0, nil}, []any{"a#!~#b", noon, 1.0, nil},
		[]any{"a", noon, math.NaN(), nil}, []any{"a", noon, nil, "one\ntwo f=1"}, []any{"a", noon, nil, nil},
		[]any{"a", nil, 1.0, nil}, []any{"a", lowest.Add(-1), 1.0, nil}, []any{"a", highest.Add(1), 1.0, nil}, []any{"a", highest.AddDate(500, 0, 0), 1.0, nil},
		[]any{"a", highest, 1.0, nil}, []any{"a", time.Unix(0, -1).UTC(), 2.0, nil}, []any{"a", lowest, 3.0, nil})
	s.wantRejected("1 tag: InfluxDB takes no empty", "2 tag: InfluxDB takes no control", "3 tag: InfluxDB would take the backslash", "4 tag: InfluxDB cannot store",
		"5 f: InfluxDB has no NaN", "6 text: the line protocol has no line break", "7 : a point needs a field",
		"8 at: a point's time cannot be NULL", "9 at: a point's time must be", "10 at: a point's time must be", "11 at: a point's time must be")
	s.want(point{"time": highest.UnixNano(), "tag": "a", "f": 1}, point{"time": -1, "tag": "a", "f": 2}, point{"time": lowest.UnixNano(), "tag": "a", "f": 3})

	s = newSink(t, "time date key, n int32", "time.column=time")
	s.write([]any{time.Unix(-86400, 0).UTC(), 1}, []any{time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC), 2})
	s.wantRejected("2 time: a point's time must be")
	s.want(point{"time": int64(-86400e9), "n": 1})
}

// Whatever is not refused must come back as it was, as a name, a tag or a field.
func TestTextStaysText(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", "b", "é", " ", ",", "=", `"`, "'", `\`, "#", "!~", "%s", "1i", "\t", "\r", "\x00", "\n", "\x7f"}
	text := func(kinds int) (s string) {
		for range 1 + r.IntN(4) {
			s += pieces[r.IntN(kinds)]
		}
		return s
	}
	s, sinks, stored := newSink(t, "id int32"), 0, 0
	for round := range 60 {
		tag, field := strings.Trim(strings.ReplaceAll(text(13), ",", "")+"t", " "), text(13)
		s.properties["tags"], s.properties["measurement"], s.rejected = tag, text(13)+fmt.Sprint(round)+text(13), nil
		s.schema.Columns = []batch.Field{batch.Col(field, batch.Varchar), batch.Col(tag, batch.Varchar), batch.Col("id", batch.Int32)}
		if err := s.validate(); err != nil {
			suite.WantError(t, err, abi.InvalidConfig)
			continue
		}
		var rows [][]any
		for id := range 60 {
			rows = append(rows, []any{text(len(pieces)), text(len(pieces)), id})
		}
		s.write(rows...)
		var want []point
		rejected := "\n" + strings.Join(s.rejected, "\n")
		for id, row := range rows {
			if !strings.Contains(rejected, fmt.Sprintf("\n%d ", id+1)) {
				want = append(want, point{field: row[0], tag: row[1], "id": id})
			}
		}
		if s.want(want...); t.Failed() || strings.Contains(rejected, "InfluxDB refuses") {
			t.Fatalf("with the measurement %q, the tag %q and the field %q%s", s.properties["measurement"], tag, field, rejected)
		}
		sinks, stored = sinks+1, stored+len(want)
	}
	if sinks < 20 || stored < 400 {
		t.Errorf("only %d sinks and %d rows were taken", sinks, stored)
	}
}

func TestPartialWrites(t *testing.T) {
	s := newSink(t, "id int32, v int32")
	s.write([]any{0, 0})
	s.schema = suite.Columns("id int32, v varchar")
	s.write([]any{1, nil}, []any{2, "text"}, []any{3, nil}, []any{4, nil}, []any{5, "text"})
	s.wantRejected("2 v: InfluxDB refuses it: partial write: field type conflict", "5 v: InfluxDB refuses it")
	s.want(point{"id": 0, "v": 0}, point{"id": 1}, point{"id": 3}, point{"id": 4})

	const database = "brief &db=é"
	s = newSink(t, "at timestamptz key, n int32", "time.column=at", "database="+database, "retention.policy=a day")
	s.query("CREATE DATABASE " + influxserver.Quote(database) + ` WITH DURATION 1d NAME "a day"`)
	now := time.Now().Truncate(time.Second)
	s.write([]any{noon, 1}, []any{now, 2})
	s.wantRejected("1 : InfluxDB refuses it: partial write: points beyond retention policy")
	s.want(point{"time": now.UnixNano(), "n": 2})
}

func TestLargeRequestsAreHalved(t *testing.T) {
	for _, compression := range []string{"gzip", "none"} {
		s := newSink(t, "id int32, text varchar", "compression="+compression)
		third := strings.Repeat("x", influxserver.MaxBody/3)
		s.write([]any{1, third}, []any{2, third}, []any{3, third})
		s.want(point{"id": 1, "text": third}, point{"id": 2, "text": third}, point{"id": 3, "text": third})
	}
}

func TestBadProperties(t *testing.T) {
	s := newSink(t, "id int32")
	s.query("CREATE USER reader WITH PASSWORD 'reader'")
	for _, c := range []struct {
		columns    string
		properties []string
		kind       abi.ErrorKind
		words      string
	}{
		{"a int32", []string{"password=wrong"}, abi.InvalidConfig, "status 401: authorization failed"},
		{"a int32", []string{"username=reader", "password=reader"}, abi.TargetMismatch, "status 403"},
		{"a int32", []string{"database=none"}, abi.TargetMismatch, `database not found: "none"`},
		{"a int32", []string{"retention.policy=none"}, abi.TargetMismatch, "retention policy not found"},
		{"a int32", []string{"url=" + s.server.URL + "/elsewhere/"}, abi.TargetMismatch, "status 404"},
		{"a int32", []string{"url=" + s.server.Address}, abi.InvalidConfig, "must be http://"},
		{"a int32", []string{"url=" + s.server.URL + "/a b"}, abi.InvalidConfig, "must be http://"},
		{"a int32", []string{"token=t"}, abi.InvalidConfig, "give either"},
		{"a int32", []string{"token=t\r\nX: y", "username=", "password="}, abi.InvalidConfig, "line break"},
		{"a int32", []string{"username="}, abi.InvalidConfig, "needs a"},
		{"a int32", []string{"measurement=#m"}, abi.InvalidConfig, "comment"},
		{"a int32", []string{"tags=b"}, abi.InvalidConfig, `"b", which is not a column`},
		{"a int32", []string{"tags=a"}, abi.InvalidConfig, "needs a field"},
		{"a int32", []string{"time.column=a"}, abi.InvalidConfig, "is int32, and must be"},
		{"a date, b int32", []string{"time.column=a", "tags=a"}, abi.InvalidConfig, "named twice"},
		{"a int32, time date", nil, abi.InvalidConfig, `"time" must be renamed`},
	} {
		suite.WantError(t, newSink(t, c.columns, c.properties...).validate(), c.kind, c.words)
	}
}
