package risingwave_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source/risingwave"
	"github.com/sinkhost/sinkhost/host/pipeline/source/sourcetest"
	"github.com/sinkhost/sinkhost/test/rwfake"
)

var (
	id       = rwfake.Column{Name: "id", Type: "bigint", Key: true}
	note     = rwfake.Column{Name: "note", Type: "character varying"}
	errCrash = errors.New("crash")
)

func row(id int, note string) rwfake.Row { return rwfake.Row{"id": strconv.Itoa(id), "note": note} }

func insert(id int) rwfake.Change { return rwfake.Change{New: row(id, "x")} }

func inserted(id int) string { return fmt.Sprintf(`Insert {"id":%d,"note":"x"}`, id) }

type fixture struct {
	*sourcetest.Pipeline
	*rwfake.Server
	t    *testing.T
	seen int
}

func start(t *testing.T, given map[string]string, columns ...rwfake.Column) *fixture {
	if columns == nil {
		columns = []rwfake.Column{id, note}
	}
	server := rwfake.Start(t, columns...)
	properties := server.Properties()
	maps.Copy(properties, given)
	return &fixture{Pipeline: sourcetest.New(t, risingwave.Kind, properties), Server: server, t: t}
}

// run reads until the source has waited for changes once for each step, which it takes then, and once more.
func (f *fixture) run(steps ...func()) error {
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	var mu sync.Mutex
	f.Before(func(statement string) error {
		mu.Lock()
		defer mu.Unlock()
		if waits := strings.Contains(statement, "timeout"); waits && len(steps) == 0 {
			cancel()
		} else if waits {
			steps[0]()
			steps = steps[1:]
		}
		return nil
	})
	defer f.Before(nil)
	if err := f.Run(ctx); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}

func (f *fixture) got(err error, want ...string) {
	f.t.Helper()
	got := f.Events()[f.seen:]
	if f.seen += len(got); err != nil || !slices.Equal(got, want) {
		f.t.Fatalf("got %v and:\n%.2000s\nwant:\n%.2000s", err, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (f *fixture) failed(err error, want ...string) {
	f.t.Helper()
	for _, part := range want {
		if err == nil || abi.KindOf(err) == abi.Retryable || !strings.Contains(err.Error(), part) {
			f.t.Fatalf("got %v, want a lasting error with %q", err, part)
		}
	}
}

func TestSnapshotThenChanges(t *testing.T) {
	f := start(t, nil)
	f.LimitFetches(1)
	f.Commit(insert(1), insert(2))
	f.got(f.run(func() {
		f.Commit(rwfake.Change{Old: row(1, "x"), New: rwfake.Row{"id": "1"}}, rwfake.Change{Old: row(2, "x")})
	}),
		inserted(1), inserted(2), `UpdateDelete {"id":1,"note":"x"}`, `UpdateInsert {"id":1,"note":null}`, `Delete {"id":2,"note":"x"}`)
	f.Commit(insert(3))
	f.got(f.run(), inserted(3))
	f.got(f.run())
}

// The source dies at a mark or a statement, while epochs are written, become durable and reach the
// frontend at any other.
func TestEveryRowArrivesOnceThroughCrashes(t *testing.T) {
	for seed := range uint64(30) {
		f, random := start(t, map[string]string{"subscription.name": "s"}), rand.New(rand.NewPCG(seed, 1))
		f.got(f.Exec("CREATE SUBSCRIPTION s FROM orders WITH (retention = '86400 seconds')"))
		var mu sync.Mutex
		var want []string
		f.LimitFetches(1 + random.IntN(4))
		f.Before(func(string) error {
			mu.Lock()
			defer mu.Unlock()
			switch n := len(want); random.IntN(24) {
			case 0, 1:
				f.Write(insert(n), insert(n+1))
				want = append(want, inserted(n), inserted(n+1))
			case 2, 3, 4, 5:
				f.Checkpoint()
			case 6:
				f.Pass(time.Second)
			case 7:
				return errors.New("the cluster is under recovering")
			}
			return nil
		})
		f.Marked = func() error { return errCrash }
		f.Env.Properties["retention"] = "0" // has a quiet table catch up at once
		for range 8 {
			if err := f.Run(t.Context()); !errors.Is(err, errCrash) && abi.KindOf(err) != abi.Retryable {
				t.Fatal(seed, err)
			}
		}
		f.Before(nil)
		f.Marked, f.Env.Properties["retention"] = nil, "1000000"
		f.Pass(0)
		f.got(f.run(), want...)
	}
}

// An epoch is durable and unknown to the frontend, another is still open, and the table stays quiet.
func TestThePositionAfterASnapshotLosesNothing(t *testing.T) {
	f := start(t, nil)
	f.Commit(insert(1))
	f.Before(func(statement string) error {
		if strings.Contains(statement, "committed_epoch") {
			f.Write(insert(2))
			f.Checkpoint()
			f.Write(insert(3))
		}
		return nil
	})
	f.Marked = func() error { return errCrash }
	if err := f.Run(t.Context()); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
	f.got(nil, inserted(1))
	f.Marked = nil
	f.Pass(0)
	f.got(f.run(), inserted(2), inserted(3))
}

func TestWithoutASnapshotTheStartIsKept(t *testing.T) {
	f := start(t, nil)
	f.Env.Sink.Snapshot = false
	f.Write(insert(1))
	if _, err := f.Open(t.Context()); err != nil {
		t.Fatal(err)
	}
	f.Commit(insert(2))
	f.got(f.run(), inserted(2))
}

func TestAQuietTableOutlastsItsRetention(t *testing.T) {
	f := start(t, map[string]string{"retention": "1s"})
	f.Commit(insert(1))
	marks := 0
	f.Marked = func() error {
		if marks++; marks == 6 {
			return errCrash
		}
		f.Pass(400 * time.Millisecond)
		return nil
	}
	if err := f.Run(t.Context()); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
	f.Marked = nil
	f.Commit(insert(2))
	f.got(f.run(), inserted(1), inserted(2))
}

func TestExpiredRetentionIsAnError(t *testing.T) {
	f := start(t, nil)
	f.got(f.run())
	f.failed(f.run(func() {
		f.Commit(insert(1))
		f.Pass(25 * time.Hour)
	}), "retention has passed", "rw_timestamp=now")
	f.failed(f.run(), "retention has passed")
	first := f.Commit(insert(2))
	second := f.Commit(insert(3))
	for _, given := range []map[string]string{{"lsn": "1"}, {"rw_timestamp": "soon"}, {"rw_timestamp": "1700000000"}, {"rw_timestamp": "2022-01-01T00:00:00Z"}, {"rw_timestamp": fmt.Sprint(2 * first)}} {
		if err := f.SetOffsets(t.Context(), given); abi.KindOf(err) != abi.InvalidConfig {
			t.Errorf("%v: got %v", given, err)
		}
	}
	f.got(f.SetOffsets(t.Context(), map[string]string{"rw_timestamp": fmt.Sprint(second)}))
	f.got(f.run(), inserted(3))
}

func TestASubscriptionThatWasReplacedIsAnError(t *testing.T) {
	f := start(t, map[string]string{"subscription.name": `it's "mine"`})
	f.got(f.run())
	f.got(f.Exec(`DROP SUBSCRIPTION IF EXISTS "it's ""mine"""`))
	f.Commit(insert(1))
	f.failed(f.run(), "is gone")
	f.got(f.Exec(`CREATE SUBSCRIPTION "it's ""mine""" FROM orders WITH (retention = '60 seconds')`))
	f.failed(f.run(), "is gone", "reset-offsets")
	f.got(f.SetOffsets(t.Context(), map[string]string{"rw_timestamp": "now"}))
	f.Commit(insert(2))
	f.got(f.run(), inserted(2))
	if f.got(f.Kind.Release(t.Context(), f.Env, f.Positions())); len(f.Subscriptions()) != 1 {
		t.Error("a named subscription was dropped")
	}
}

func TestCheckCreatesNothingAndReleaseDropsWhatOpenCreated(t *testing.T) {
	f := start(t, nil)
	f.Env.Check = true
	if s, err := f.Open(t.Context()); err != nil || f.Subscriptions() != nil || fmt.Sprint(s.Tables()[0].Schema.Key, s.Tables()[0].Changes) != "[0]retract" {
		t.Fatal(err, f.Subscriptions(), s.Tables())
	}
	f.Env.Check = false
	f.SetAppendOnly()
	want := `CREATE SUBSCRIPTION "public"."sinkhost_test_` + f.Env.ID[:12] + `" FROM "public"."orders" WITH (retention = '86400 seconds')`
	if s, err := f.Open(t.Context()); err != nil || !slices.Equal(f.Subscriptions(), []string{want}) || s.Tables()[0].Changes != abi.AppendOnly {
		t.Fatal(err, f.Subscriptions())
	}
	if f.got(f.Kind.Release(t.Context(), f.Env, nil)); f.Subscriptions() != nil {
		t.Fatal(f.Subscriptions())
	}
}

func TestWrongNames(t *testing.T) {
	f := start(t, map[string]string{"table.name": "Orders' --"})
	f.failed(f.run(), `source property "table.name"`)
	f = start(t, map[string]string{"subscription.name": "s"})
	f.got(f.Exec("CREATE SUBSCRIPTION s FROM refunds WITH (retention = '60 seconds')"))
	f.failed(f.run(), "is a subscription to refunds")
}

func TestChangedColumns(t *testing.T) {
	f := start(t, nil)
	qty := rwfake.Column{Name: "qty", Type: "integer"}
	f.got(f.run(func() {
		f.Commit(insert(1))
	}, func() {
		f.Alter(id, note, qty)
		f.Commit(rwfake.Change{New: rwfake.Row{"id": "2", "qty": "5"}})
	}, func() {}), inserted(1), "Alter "+abi.Alteration{Add: added("qty")}.String(), `Insert {"id":2,"note":null,"qty":5}`)

	f.Commit(insert(3))
	f.Alter(id, qty)
	f.got(f.run(), "Alter "+abi.Alteration{Drop: []string{"note"}}.String(), `Insert {"id":3,"qty":null}`)

	f.Alter(id, rwfake.Column{Name: "qty", Type: "bigint"})
	f.failed(f.run(), `column "qty" has changed from int32 to int64`, "--reset")
}

// The fetch that meets the change holds a row of the old columns under the names of the new.
func TestRowsAreNeverReadUnderOtherColumns(t *testing.T) {
	f := start(t, nil)
	f.got(f.run())
	f.Commit(insert(1), insert(2))
	f.Commit(insert(3))
	f.LimitFetches(1)
	fetches := 0
	f.Before(func(statement string) error {
		if strings.HasPrefix(statement, "FETCH") {
			if fetches++; fetches == 2 {
				f.LimitFetches(10)
				f.Alter(id, rwfake.Column{Name: "qty", Type: "integer"})
			}
		}
		return nil
	})
	f.Marked = func() error { return errCrash }
	if err := f.Run(t.Context()); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
	f.Marked = nil
	f.got(f.run(), "Alter "+abi.Alteration{Drop: []string{"note"}, Add: added("qty")}.String(),
		`Insert {"id":1,"qty":null}`, `Insert {"id":2,"qty":null}`, `Insert {"id":3,"qty":null}`)
}

func added(name string) []batch.Field { return []batch.Field{batch.Col(name, batch.Int32)} }

func TestRemovalsGoFirstUnderAnotherKey(t *testing.T) {
	f := start(t, nil, rwfake.Column{Name: "_row_id", Type: "serial", Key: true, Hidden: true}, id, note)
	f.Env.Sink.Key = []string{"id"}
	at := func(rowID string, id int, note string) rwfake.Row {
		r := row(id, note)
		r["_row_id"] = rowID
		return r
	}
	f.got(f.run(func() {
		f.Commit(rwfake.Change{New: at("a", 1, "new")}, rwfake.Change{Old: at("b", 1, "old")},
			rwfake.Change{Old: at("c", 2, "a"), New: at("c", 2, "b")}, rwfake.Change{Old: at("d", 3, "a"), New: at("d", 4, "a")})
	}), `Delete {"id":1,"note":"old"}`, `Delete {"id":3,"note":"a"}`,
		`Insert {"id":1,"note":"new"}`, `UpdateDelete {"id":2,"note":"a"}`, `UpdateInsert {"id":2,"note":"b"}`, `Insert {"id":4,"note":"a"}`)
	if s, err := f.Open(t.Context()); err != nil || s.Tables()[0].Schema.Key != nil {
		t.Fatal(err, s.Tables())
	}
}

func TestValues(t *testing.T) {
	for _, c := range [][3]string{
		{"boolean", "t", "true"}, {"smallint", "-3", "-3"}, {"double precision", "-Infinity", `"-Infinity"`}, {"real", "1e+20", "1e20"},
		{"numeric", "1.50", `"1.50"`}, {"rw_int256", "-12", `"-12"`}, {"character varying", "", `""`}, {"bytea", `\x00ff`, `"AP8="`}, {"jsonb", `{"a": 1}`, `{"a":1}`},
		{"date", "0044-03-15 BC", `"-0043-03-15"`}, {"time without time zone", "01:02:03.500", `"01:02:03.500000"`},
		{"timestamp without time zone", "2024-01-02 03:04:05.123456789", `"2024-01-02 03:04:05.123456789"`},
		{"timestamp with time zone", "2024-01-02 03:04:05.120+00:00", `"2024-01-02T03:04:05.120000Z"`},
		{"interval", "1 year 2 mons -3 days -04:05:06.5", `"P1Y2M-3DT-4H-5M-6.5S"`}, {"character varying[]", `{"a b",NULL,"null"}`, `["a b",null,"null"]`},
		{"integer[][]", "{{1},{2,3}}", `"{{1},{2,3}}"`}, {"struct<a integer, b integer[]>", "(1,{2})", `"(1,{2})"`},
	} {
		f := start(t, nil, rwfake.Column{Name: "v", Type: c[0], Key: true})
		f.Commit(rwfake.Change{New: rwfake.Row{"v": c[1]}})
		f.got(f.run(), `Insert {"v":`+c[2]+"}")
	}
	f := start(t, nil)
	f.Commit(rwfake.Change{New: rwfake.Row{"id": "x"}})
	f.failed(f.run(), `a row of the snapshot: column "id"`)
}
