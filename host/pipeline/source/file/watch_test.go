package file_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

// counter is an output that keeps only the number of rows, and the positions.
type counter struct {
	source.Output
	rows int
	at   source.Positions
}

func (c *counter) Emit(_ int, rows *batch.Batch) error {
	c.rows += rows.Len()
	return nil
}

func (c *counter) Mark(changes source.Positions) error {
	if c.at != nil {
		c.at.Apply(changes)
	}
	return nil
}

// watcher keeps one source open.
type watcher struct {
	*fixture
	counter
	source source.Source
}

func watch(t *testing.T, given properties, files ...string) *watcher {
	given["watch"] = "10ms"
	w := &watcher{fixture: newFixture(t, given, files...), counter: counter{at: source.Positions{}}}
	w.reopen()
	return w
}

func (w *watcher) reopen() {
	var err error
	if w.source != nil {
		w.Env.Earlier = &w.source.Tables()[0].Schema
		w.at.Apply(w.Positions())
	}
	w.source, err = w.Kind.Open(w.t.Context(), w.Env, w.at)
	w.must(err)
}

// look waits for the next listing and reads what that has, which must leave nothing.
func (w *watcher) look(rows int, want error) {
	w.t.Helper()
	time.Sleep(10 * time.Millisecond)
	plan, err := w.source.Plan(w.t.Context(), w.at)
	w.must(err)
	w.rows = 0
	if err = w.source.Read(w.t.Context(), plan.Partitions, w.at, &w.counter); !errors.Is(err, want) || w.rows != rows || plan.Refresh == 0 {
		w.t.Fatalf("got %d rows and %v of %+v, want %d and %v", w.rows, err, plan, rows, want)
	}
	if plan, _ = w.source.Plan(w.t.Context(), w.at); err == nil && len(plan.Partitions) > 0 {
		w.t.Fatalf("%q is still planned", plan.Partitions)
	}
}

func TestWatchWaitsForTheRestOfALine(t *testing.T) {
	w := watch(t, properties{}, "a.csv", "id,note\n1,a\n2,b")
	w.look(1, nil)
	if progress, _ := w.source.Progress(t.Context(), w.at); progress.Ends {
		t.Error("a watch ends")
	}
	w.append("a.csv", "c\n3,\"d\n")
	w.append("b.csv", "id,no")
	w.look(1, nil)
	w.append("a.csv", "e\"")
	w.append("b.csv", "te\n")
	w.append("c.csv.gz", zipped("id,note\n4,x\n")[:20])
	w.look(0, nil)
	w.append("c.csv.gz", zipped("id,note\n4,x\n")[20:])
	w.must(os.Chtimes(w.path("a.csv"), time.Unix(1e9, 0), time.Unix(1e9, 0)))
	w.look(2, nil)
}

func TestWatchTakesALastLineOnceItHasSettled(t *testing.T) {
	f := newFixture(t, properties{"watch": "10ms", "watch.settle": "1h", "columns": "id int"}, "a.csv", "id\n1\n2")
	f.loads(`{"id":1}`)
	f.Env.Properties["watch.settle"] = "0"
	f.loads(`{"id":2}`)
}

func TestWatchReopensForOtherColumns(t *testing.T) {
	w := watch(t, properties{}, "a.csv", "id\n1\n")
	w.look(1, nil)
	w.append("a.csv", "2\n007\n")
	w.look(1, source.ErrReopen)
	w.reopen()
	w.look(1, nil)
	w.append("b.csv", "id,new\n3,true\n")
	w.look(0, source.ErrReopen)
	w.reopen()
	w.look(1, nil)
	w.Env.Earlier = &w.source.Tables()[0].Schema
	w.hasColumns("id varchar new boolean")
}

func TestWatchWaitsForTheFirstFile(t *testing.T) {
	f := newFixture(t, properties{"watch": "10ms", "path": "later/*.csv"})
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	if _, err := f.Open(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
	f.Env.Check = true
	if s, err := f.Open(t.Context()); err != nil || s.Tables() != nil {
		t.Fatal(err)
	}
}

func TestWatchDoesNotReadALargeFileAgainForEachNewRow(t *testing.T) {
	const rows = 17 << 10
	w := watch(t, properties{"columns": "pad"}, "a.csv", "pad\n"+strings.Repeat(strings.Repeat("x", 1023)+"\n", rows))
	w.look(rows, nil)
	spent := func() int64 { return w.Env.Account.Usage()[quota.Bytes].Used }
	before := spent()
	w.append("a.csv", "y\n")
	w.look(1, nil)
	w.look(0, nil)
	if read := spent() - before; read == 0 || read > 1<<20 {
		t.Errorf("%d bytes were read", read)
	}
	w.append("a.csv", "z\n")
	w.reopen() // which checks the hash that the bookmark led to
	w.look(1, nil)
}

func TestPlanAndProgress(t *testing.T) {
	f := newFixture(t, nil, "b.csv", "id\n1\n", "a.csv", "id\n2\n3\n")
	f.Env.Sink.Keyed = true
	s, err := f.Open(t.Context())
	f.must(err)
	f.append("a.csv", "4\n") // is for the next run
	out := &counter{at: source.Positions{}}
	plan, err := s.Plan(t.Context(), out.at)
	if f.must(err); plan.Tasks != 1 || plan.Refresh != 0 || strings.Join(plan.Partitions, " ") != f.path("a.csv")+" "+f.path("b.csv") {
		t.Fatalf("%+v", plan)
	}
	f.must(s.Read(t.Context(), plan.Partitions[:1], nil, out))
	progress, err := s.Progress(t.Context(), out.at)
	if f.must(err); out.rows != 2 || !progress.Ends || progress.Lag[f.path("a.csv")] != 0 || progress.Lag[f.path("b.csv")] != 5 {
		t.Fatalf("%d rows, %+v", out.rows, progress)
	}
}

func TestWatchLeavesOutTheTargetColumnsThatANewFileLacks(t *testing.T) {
	w := &watcher{fixture: newFixture(t, properties{"watch": "10ms"}, "a.csv", "id,note\n1,x\n"), counter: counter{at: source.Positions{}}}
	w.target("id int, note")
	w.reopen()
	w.look(1, nil)
	w.append("b.csv", "id\n1\n")
	w.look(0, source.ErrReopen)
	w.reopen()
	w.look(1, nil)
	w.Env.Earlier = &w.source.Tables()[0].Schema
	w.hasColumns("id int32")
}
