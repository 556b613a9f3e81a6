package pgcdc

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/host/pipeline/source/sourcetest"
	"github.com/sinkhost/sinkhost/test/pgserver"
)

func TestMain(m *testing.M) {
	os.Exit(pgserver.Main(m, "wal_level = logical", "max_replication_slots = 32"))
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, wanted)
	}
}

var errEnough = errors.New("enough")

// fixture captures table t.
type fixture struct {
	t *testing.T
	*pgserver.TestDatabase
	*sourcetest.Pipeline
}

func newFixture(t *testing.T, setUp string, more ...string) *fixture {
	db := pgserver.NewDatabase(t)
	db.Exec(setUp)
	properties := map[string]string{
		"hostname": pgserver.Host, "port": strconv.Itoa(db.Server.Port), "username": pgserver.User, "password": db.Server.Password, "database.name": db.Name, "table.name": "t",
	}
	for _, pair := range more {
		name, value, _ := strings.Cut(pair, "=")
		properties["backfill."+name] = value
	}
	f := &fixture{t, db, sourcetest.New(t, Kind, properties)}
	t.Cleanup(func() { want(t, "the error of the release", release(context.Background(), f.Env, nil), nil) })
	return f
}

// runUntil opens the source anew, and stops it at the first mark after which done holds.
func (f *fixture) runUntil(done func(at *positions) bool) *positions {
	f.t.Helper()
	var at *positions
	f.Marked = func() (err error) {
		if at, err = decode(f.Positions()); err == nil && done(at) {
			return errEnough
		}
		return err
	}
	if err := f.Run(f.t.Context()); !errors.Is(err, errEnough) {
		f.t.Fatal(err)
	}
	return at
}

func (f *fixture) oneSplit() *positions { return f.runUntil(func(*positions) bool { return true }) }

func boundsOf(at *positions) (bounds []string) {
	for _, s := range at.splits["public.t"][1:] {
		bounds = append(bounds, *s.From)
	}
	return bounds
}

func TestSplits(t *testing.T) {
	const ints = "CREATE TABLE t (id bigint PRIMARY KEY); INSERT INTO t "
	const pairs = "CREATE TABLE t (a int, b int, PRIMARY KEY (a, b)); INSERT INTO t SELECT a, b FROM generate_series(1, 3) a, generate_series(1, 20) b"
	for name, c := range map[string]struct {
		setUp, properties string
		want              []string
	}{
		"empty":             {ints + "SELECT 1 WHERE false", "", nil},
		"even":              {ints + "SELECT 2 * i FROM generate_series(-3, 9) i", "", []string{"4", "14"}},
		"walked":            {ints + "SELECT 2 * i FROM generate_series(-3, 18) i", "as_even_splits=false split_pause=1ms", []string{"14", "34"}},
		"sparse":            {ints + "SELECT i * 1000000000::bigint FROM generate_series(1, 21) i", "", []string{"11000000000", "21000000000"}},
		"the whole range":   {ints + "SELECT generate_series(1, 9) UNION VALUES (-9223372036854775808), (9223372036854775807)", "", []string{"9223372036854775807"}},
		"repeated values":   {pairs, "", []string{"2", "3"}},
		"a later column":    {pairs, "split_pk_column_index=1", []string{"11"}},
		"a key of arrays":   {"CREATE TABLE t (id int[] PRIMARY KEY); INSERT INTO t SELECT ARRAY[i] FROM generate_series(1, 30) i", "", nil},
		"no key":            {"CREATE TABLE t (id int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t SELECT generate_series(1, 30)", "", nil},
		"a padded key":      {"CREATE TABLE t (id char(4) PRIMARY KEY); INSERT INTO t SELECT generate_series(10, 25)", "", []string{"20  "}},
		"an identity index": {"CREATE TABLE t (id int PRIMARY KEY, day date NOT NULL UNIQUE); ALTER TABLE t REPLICA IDENTITY USING INDEX t_day_key; INSERT INTO t SELECT i, '2026-01-01'::date + i FROM generate_series(0, 14) i", "", []string{"2026-01-11"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, c.setUp, strings.Fields("num_rows_per_split=10 "+c.properties)...)
			want(t, "the bounds", boundsOf(f.oneSplit()), c.want)
			for range c.want {
				f.oneSplit()
			}
			events := slices.Sorted(slices.Values(f.Events()))
			want(t, "the rows, and the different ones", []string{fmt.Sprint(len(events)), fmt.Sprint(len(slices.Compact(events)))}, slices.Repeat(f.Rows("SELECT count(*) FROM t"), 2))
		})
	}
}

func TestEvenBoundsAtTheEndsOfTheRange(t *testing.T) {
	bounds, ok := evenBounds(math.MaxInt64-20, math.MaxInt64, 21, 10)
	want(t, "the highest bounds", bounds, []string{"9223372036854775797", "9223372036854775807"})
	want(t, "whether they are even", ok, true)
	_, ok = evenBounds(math.MinInt64, math.MaxInt64, math.MaxInt64, 10)
	want(t, "whether the whole range is", ok, false)
}

// In these orders Berry follows apple, and in that of bytes it comes first.
func TestChangesDuringTheSnapshotAreJudgedInTheServersOrder(t *testing.T) {
	for name, key := range map[string]string{"a collation": `text COLLATE "en-x-icu"`, "an extension": "elsewhere.citext", "an enum": "fruit", "a domain": "word"} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, `CREATE SCHEMA elsewhere; CREATE EXTENSION citext SCHEMA elsewhere; CREATE DOMAIN word AS varchar(9) COLLATE "en-x-icu";
				CREATE TYPE fruit AS ENUM ('1x', '2x', 'apple', 'Berry', 'Cedar', 'cherry', 'date', 'Elder', 'Zest');
				CREATE TABLE t (id `+key+` PRIMARY KEY, n int); INSERT INTO t VALUES ('1x', 0), ('apple', 0), ('Berry', 0), ('cherry', 0), ('date', 0), ('Zest', 0)`, "num_rows_per_split=2")
			want(t, "the bounds", boundsOf(f.oneSplit()), []string{"Berry", "date"})
			f.Exec("UPDATE t SET n = 1 WHERE id IN ('apple', 'Berry'); DELETE FROM t WHERE id = 'cherry'; UPDATE t SET id = 'Elder' WHERE id = '1x'")
			f.oneSplit()
			f.Exec("UPDATE t SET n = 2 WHERE id IN ('Berry', 'Zest'); UPDATE t SET id = 'Cedar' WHERE id = 'date'")
			f.oneSplit()
			f.Exec("INSERT INTO t VALUES ('2x', 3)")
			f.runUntil(func(at *positions) bool { return at.backfills["public.t"].Finished && len(f.Events()) >= 10 })
			got := f.Events()
			slices.Sort(got[:2])
			slices.Sort(got[3:5])
			want(t, "the changes", got, []string{
				`Insert {"id":"1x","n":0}`, `Insert {"id":"apple","n":0}`, `Insert {"id":"Berry","n":1}`, `Insert {"id":"Elder","n":0}`, `Insert {"id":"Zest","n":2}`,
				`UpdateInsert {"id":"apple","n":1}`, `Delete {"id":"1x","n":null}`, `UpdateInsert {"id":"Berry","n":2}`, `Insert {"id":"Cedar","n":0}`, `Insert {"id":"2x","n":3}`,
			})
			want(t, "the positions that are left", slices.Sorted(maps.Keys(f.Positions())), []string{"backfill/public.t", "published/public.t", "stream", "table/public.t"})
		})
	}
}

func TestTruncateDuringTheSnapshot(t *testing.T) {
	for ignoresDeletes, changes := range map[bool][]string{
		false: {`Insert {"id":1}`, `Insert {"id":5}`, "Alter TRUNCATE", `Insert {"id":5}`},
		true:  {`Insert {"id":1}`, `Insert {"id":5}`},
	} {
		f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)", "num_rows_per_split=1")
		f.Env.Sink.IgnoresDeletes = ignoresDeletes
		f.oneSplit()
		f.Exec("TRUNCATE t; INSERT INTO t VALUES (5)")
		f.runUntil(func(at *positions) bool { return at.backfills["public.t"].Finished })
		want(t, "the changes", f.Events(), changes)
	}
}

func TestDefaultsOfNewColumnsComeTyped(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
	f.runUntil(func(at *positions) bool { return at.backfills["public.t"].Finished })
	f.Exec(`ALTER TABLE t ADD ok bool DEFAULT true, ADD plain date, ADD tags int[] DEFAULT '{1,NULL}', ADD at timestamptz DEFAULT '2026-01-02 03:00+01'; INSERT INTO t VALUES (2)`)
	f.runUntil(func(*positions) bool { return len(f.Events()) >= 3 })
	_, defaults, _ := strings.Cut(f.Events()[1], " DEFAULT ")
	want(t, "the row of defaults", defaults, "[true <nil> [1 <nil>] 2026-01-02 02:00:00 +0000 UTC]")
}

// A change that one split lacks would otherwise remove the row that a later split has under the sink's key.
func TestSinkWithAnotherKeyGetsOneSplit(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY, email text); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 'a'), (2, 'b')", "num_rows_per_split=1")
	f.Env.Sink.Key = []string{"email"}
	want(t, "the bounds", boundsOf(f.oneSplit()), nil)
}

func TestUpdateOfARowThatIsGoneIsNotPassedOverWhereItWouldStay(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY, n int, body text); INSERT INTO t SELECT 1, 0, string_agg(md5(i::text), '') FROM generate_series(1, 999) i")
	f.Env.Sink.IgnoresDeletes = true
	f.oneSplit()
	f.Exec("UPDATE t SET n = 1; DELETE FROM t")
	f.Marked = nil
	want(t, "whether the row's loss is reported", errors.Is(f.Run(t.Context()), errGone), true)
}

func TestServerWhoseLogHasGoneBack(t *testing.T) {
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY)")
	at := f.oneSplit()
	at.stream.LSN += 1 << 40
	stored := f.Positions()
	stored[streamName] = encode(at.stream)
	_, err := open(t.Context(), f.Env, stored)
	want(t, fmt.Sprint("whether ", err, " names the cause"), strings.Contains(fmt.Sprint(err), "restore from a backup"), true)
}

func TestLargeTransactionHasNoMarkInside(t *testing.T) {
	const rows = 30_000
	f := newFixture(t, "CREATE TABLE t (id int PRIMARY KEY, grid int[])")
	f.oneSplit()
	f.Exec("INSERT INTO t VALUES (0, '{{1},{2}}')")
	f.Exec(fmt.Sprintf("INSERT INTO t SELECT generate_series(1, %d)", rows))
	f.DeadLetters = true
	f.runUntil(func(*positions) bool { return len(f.Events()) > 1 })
	want(t, "the changes at the first mark that has any of it", len(f.Events()), rows+1)
	want(t, "whether "+f.Events()[0]+" names the remedy", strings.Contains(f.Events()[0], `id=0, column "grid"`) && strings.Contains(f.Events()[0], "text_columns = grid"), true)
}

func TestVisibilityAcrossAWrapOfIDs(t *testing.T) {
	const wrap = 1 << 32
	s, err := parseSnapshot(fmt.Sprintf("%d:%d:%d,%d", wrap-5, wrap+10, wrap-5, wrap+4))
	want(t, "the error", err, nil)
	for xid, sees := range map[uint32]bool{wrap - 6: true, wrap - 5: false, wrap - 1: true, 4: false, 9: true, 10: false, 1000: false} {
		want(t, fmt.Sprint("whether it sees ", xid), s.sees(xid), sees)
	}
}

func TestLengthsBeyondAMessageAreRefusedBeforeRoomIsMade(t *testing.T) {
	for _, message := range []string{"T\xff\xff\xff\xff\x00\x00\x00\x00\x01", "U\x00\x00\x00\x01K\x00\x01nN\x00\x01t\xff\xff\xff\xffx"} {
		_, err := parseMessage(append(make([]byte, 24), message...))
		want(t, fmt.Sprint("whether ", err, " is about the claim"), strings.Contains(fmt.Sprint(err), "claims"), true)
	}
}

func FuzzNamesAndMessages(f *testing.F) {
	f.Add([]byte(`a, "b""c".d e`))
	f.Add(append(make([]byte, 24), "I\x00\x00\x00\x01N\x00\x01t\x00\x00\x00\x01x"...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if message, err := parseMessage(data); message == nil && err == nil {
			t.Fatal("neither a message nor an error")
		}
		names, err := parseNames(string(data), "public")
		var quoted []string
		for _, n := range names {
			quoted = append(quoted, n.sql())
		}
		if again, _ := parseNames(strings.Join(quoted, ","), "other"); err == nil && !slices.Equal(again, names) {
			t.Fatalf("%q is read as %q, and quoted as %q", data, names, again)
		}
	})
}
