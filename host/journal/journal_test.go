package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/randomid"
	"github.com/sinkhost/sinkhost/test/pgserver"
)

func TestMain(m *testing.M) { os.Exit(pgserver.Main(m)) }

var ctx = context.Background()

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, wanted)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
}

func open(t testing.TB, config Config) (*Journal, *Timeline) {
	t.Helper()
	config.Log = slog.New(slog.DiscardHandler)
	j, err := Open(ctx, config)
	must(t, err)
	t.Cleanup(func() { _ = j.Close() })
	tl, err := j.Attach(ctx, Identity{Tenant: "t", Name: "it's a sink"}, []byte("{}"))
	must(t, err)
	return j, tl
}

func onBoth(t *testing.T, test func(*testing.T, Config)) {
	t.Run("sqlite", func(t *testing.T) { test(t, Config{Dir: filepath.Join(t.TempDir(), "odd?name#100%")}) })
	t.Run("postgres", func(t *testing.T) { test(t, Config{Dir: t.TempDir(), Postgres: pgserver.NewDatabase(t).URL()}) })
}

var first = Stager{Digest: "first", Connector: "c", Writes: 1, Reads: []int{1}}

func request(t testing.TB, tl *Timeline, epoch uint64) abi.Stage {
	t.Helper()
	stage := abi.Stage{ID: randomid.New(), Epoch: epoch, Metadata: []byte{0, 0xff, byte(epoch)}}
	must(t, tl.Request(ctx, Request{Epoch: abi.Epoch{Number: epoch, Stage: stage.ID, Mode: abi.Coordinated}, Stager: first}))
	return stage
}

func staged(t testing.TB, tl *Timeline, epoch uint64) abi.Stage {
	t.Helper()
	stage := request(t, tl, epoch)
	must(t, tl.HandOut(ctx, stage, 1, nil))
	return stage
}

func coordinate(t testing.TB, tl *Timeline) uint64 {
	t.Helper()
	generation, err := tl.Coordinate(ctx)
	must(t, err)
	return generation
}

func commit(t testing.TB, tl *Timeline, generation, epoch uint64, ids ...string) []Garbage {
	t.Helper()
	prepared, _, err := tl.Prepare(ctx, generation, epoch, ids)
	must(t, err)
	garbage, err := tl.Finish(ctx, prepared, "attempt")
	must(t, err)
	return garbage
}

func TestAPreparedCommitComesBackWhole(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		j, tl := open(t, config)
		high, low := staged(t, tl, math.MaxUint64), staged(t, tl, 0)
		old := coordinate(t, tl)
		_, _, err := tl.Prepare(ctx, old, math.MaxUint64, []string{high.ID, low.ID})
		must(t, errors.Join(err, j.Close()))

		_, reopened := open(t, config)
		want(t, "timeline", reopened.ID, tl.ID)
		pending, own, err := reopened.Prepare(ctx, coordinate(t, reopened), 5, nil)
		must(t, err)
		want(t, "own", own, false)
		want(t, "stages", pending.Stages, []abi.Stage{low, high})
		_, err = reopened.Pending(ctx, old)
		want(t, "the old generation", abi.KindOf(err), abi.Fenced)
		for range 2 {
			_, err = reopened.Finish(ctx, pending, "attempt")
			must(t, err)
		}
		status, err := reopened.Status(ctx)
		must(t, err)
		want(t, "status", status, Status{LastCommitted: new(uint64(math.MaxUint64)), Coordination: Coordination{Coordinated: true, Generation: 2}})
	})
}

func TestAWriterThatWasOvertakenCannotHandOut(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		_, tl := open(t, config)
		slow, ahead := request(t, tl, 1), staged(t, tl, 3)
		garbage := commit(t, tl, coordinate(t, tl), 2)
		want(t, "garbage", garbage, []Garbage{{Stager: first, ID: slow.ID}})
		must(t, tl.Cleaned(ctx, garbage))
		wantError(t, tl.HandOut(ctx, slow, 1, nil), "rolled back")

		// It may have written after the first removal, so there is another once it has stopped.
		must(t, tl.Abandon(ctx, slow.ID))
		garbage = commit(t, tl, coordinate(t, tl), 3, ahead.ID)
		want(t, "garbage", garbage, []Garbage{{Stager: first, ID: slow.ID, Final: true}})
		must(t, errors.Join(tl.Cleaned(ctx, garbage), tl.Abandon(ctx, ahead.ID)))
		want(t, "garbage", commit(t, tl, coordinate(t, tl), 4), nil)
	})
}

func TestARestartRollsBackOnlyWhatWasNotHandedOut(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		j, tl := open(t, config)
		lost := request(t, tl, 1)
		staged(t, tl, 1)
		j.stopLease()
		must(t, j.release()) // as a killed process leaves it
		_, tl = open(t, config)
		garbage, err := tl.Garbage(ctx)
		must(t, err)
		want(t, "garbage", garbage, []Garbage{{Stager: first, ID: lost.ID, Final: true}})
	})
}

func TestHostsSeeEachOthersWorkUntilTheLeaseEnds(t *testing.T) {
	db := pgserver.NewDatabase(t)
	var hosts [4]*Journal
	var timelines [4]*Timeline
	var opening sync.WaitGroup
	for i := range hosts { // at once, to race the migration and the sink's creation
		opening.Go(func() { hosts[i], timelines[i] = open(t, Config{Dir: t.TempDir(), Postgres: db.URL()}) })
	}
	opening.Wait()
	mine, theirs := timelines[0], timelines[3]
	want(t, "timeline", theirs.ID, mine.ID)
	coordinate(t, mine)
	writing := request(t, mine, 1)
	look := func(coordinated bool, wanted []Garbage) {
		status, err := theirs.Status(ctx)
		garbage, garbageErr := theirs.Garbage(ctx)
		must(t, errors.Join(err, garbageErr))
		want(t, "coordinated", status.Coordinated, coordinated)
		want(t, "garbage", garbage, wanted)
	}
	look(true, nil)
	wantError(t, theirs.CheckUnused(ctx), "stream open")
	hosts[0].stopLease()
	hosts[0].leasing.Wait()
	db.Exec(fmt.Sprintf(`UPDATE sinkhost_hosts SET alive_until = 0 WHERE id = '%s'`, hosts[0].host))
	look(false, []Garbage{{Stager: first, ID: writing.ID, Final: true}})
	wantError(t, mine.HandOut(ctx, writing, 1, nil), "taken for dead")
}

func count(t testing.TB, j *Journal, table string) (n int) {
	must(t, j.db.QueryRow(`SELECT count(*) FROM sinkhost_`+table).Scan(&n))
	return n
}

func TestHistoryIsPruned(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		config.History = 5
		j, tl := open(t, config)
		generation, ids := coordinate(t, tl), []string{}
		for epoch := range uint64(30) {
			ids = append(ids, staged(t, tl, epoch).ID)
			staged(t, tl, epoch) // left out
			must(t, tl.Cleaned(ctx, commit(t, tl, generation, epoch, ids[epoch])))
		}
		want(t, "commits and stages", []int{count(t, j, "commits"), count(t, j, "stages")}, []int{5, 10})
		repeat, own, err := tl.Prepare(ctx, generation, 25, ids[25:26])
		want(t, "a repeat within the history", []any{repeat == nil, own, err}, []any{true, true, nil})
		_, _, err = tl.Prepare(ctx, generation, 24, ids[24:25])
		wantError(t, err, "remembers the last 5 commits")

		for epoch := range uint64(30) { // a sink that only ever fails
			stage := request(t, tl, 100+epoch)
			must(t, errors.Join(tl.Abandon(ctx, stage.ID), tl.Cleaned(ctx, []Garbage{{ID: stage.ID, Final: true}})))
		}
		want(t, "stages", count(t, j, "stages"), 10)
	})
}

func TestLettersComeInPagesAndInOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		_, tl := open(t, config)
		var wanted, got [][]byte
		for i := range 250 {
			wanted = append(wanted, []byte{byte(i)})
		}
		must(t, errors.Join(tl.KeepLetters(ctx, 1<<63, wanted[150:]), tl.KeepLetters(ctx, 0, wanted[:150])))
		for after := (Letter{}); ; {
			page, err := tl.Letters(ctx, after)
			if must(t, err); len(page) == 0 {
				break
			}
			for _, after = range page {
				got = append(got, after.Body)
			}
		}
		want(t, "letters", got, wanted)
	})
}

func TestOnlyTheAttemptThatLandedLeavesLetters(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		j, tl := open(t, config)
		prepared, _, err := tl.Prepare(ctx, coordinate(t, tl), 1, []string{staged(t, tl, 1).ID})
		for _, attempt := range []string{"failed", "unknown", "landed"} {
			err = errors.Join(err, tl.RejectAtCommit(ctx, prepared, attempt, []byte(attempt)))
		}
		must(t, errors.Join(err, tl.Failed(ctx, prepared, errors.New("no"), "failed"), tl.Failed(ctx, prepared, errors.New("maybe"), "")))
		want(t, "held", count(t, j, "dead_letters"), 2)
		_, err = tl.Finish(ctx, prepared, "landed")
		letters, listErr := tl.Letters(ctx, Letter{})
		must(t, errors.Join(err, listErr))
		want(t, "kept", []any{count(t, j, "dead_letters"), string(letters[0].Body)}, []any{1, "landed"})

		// A feed that was overtaken cannot take the letter from its successor's stage.
		side, err := j.Attach(ctx, Identity{Feed: true}, []byte("{}"))
		must(t, err)
		old, current, stage := coordinate(t, side), coordinate(t, side), staged(t, side, 1)
		must(t, side.Feed(ctx, current, []string{letters[0].ID}, stage.ID))
		want(t, "the old feed", abi.KindOf(side.Feed(ctx, old, []string{letters[0].ID}, staged(t, side, 1).ID)), abi.Fenced)
		commit(t, side, current, 1, stage.ID)
		want(t, "left", count(t, j, "dead_letters"), 0)
	})
}

func TestMigrationsRunOnceAndANewerSchemaIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		j, tl := open(t, config)
		stage := staged(t, tl, 1)
		must(t, j.Close())
		released := migrations
		defer func() { migrations = released }()
		migrations = slices.Concat(released, []string{`ALTER TABLE sinkhost_sinks ADD COLUMN later TEXT`})
		j, _ = open(t, config)
		must(t, j.Close())
		j, tl = open(t, config)
		commit(t, tl, coordinate(t, tl), 1, stage.ID)
		must(t, j.Close())
		migrations = released
		_, err := Open(ctx, config)
		wantError(t, err, "run a newer sinkhost")
	})
}

func TestAFullJournalRefusesAndRecovers(t *testing.T) {
	j, tl := open(t, Config{Dir: t.TempDir()})
	stage := request(t, tl, 1)
	stage.Metadata = make([]byte, 1<<20)
	_, err := j.db.Exec(`PRAGMA max_page_count = 50`)
	must(t, err)
	err = tl.HandOut(ctx, stage, 1, nil)
	want(t, "kind", abi.KindOf(err), abi.Exhausted)
	wantError(t, err, "disk is full")
	_, err = j.db.Exec(`PRAGMA max_page_count = 100000`)
	must(t, errors.Join(err, tl.HandOut(ctx, stage, 1, nil)))
}

func TestADamagedJournalIsRefusedAndLeftAsItIs(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"header":    func(b []byte) []byte { return append([]byte("not a database at all"), b[21:]...) },
		"a page":    func(b []byte) []byte { return append(append(b[:8192:8192], make([]byte, 8192)...), b[16384:]...) },
		"cut short": func(b []byte) []byte { return b[:len(b)/2] },
		"emptied":   func([]byte) []byte { return []byte{} },
	} {
		t.Run(name, func(t *testing.T) {
			config := Config{Dir: t.TempDir()}
			j, tl := open(t, config)
			staged(t, tl, 1)
			must(t, j.Close())
			path := filepath.Join(config.Dir, "journal.db")
			whole, err := os.ReadFile(path)
			must(t, errors.Join(err, os.WriteFile(path, damage(whole), 0o600)))
			_, err = Open(ctx, config)
			wantError(t, err, path+" is damaged")
			after, _ := os.ReadFile(path)
			want(t, "the file", after, damage(whole))
		})
	}
}

func TestAStateURLIsNeverEchoed(t *testing.T) {
	for _, url := range []string{"postgres://u:hunter2@[bad", "mysql://u:hunter2@127.0.0.1/db"} {
		_, err := Open(ctx, Config{Dir: t.TempDir(), Postgres: url})
		if wantError(t, err, "--state is not a URL"); strings.Contains(err.Error(), "hunter2") {
			t.Fatal(err)
		}
	}
}

// BenchmarkEpochs takes one writer's epochs through the journal, and then reports its size and the
// time to open it. Compare two values of -benchtime, such as 10000x and 1000000x.
func BenchmarkEpochs(b *testing.B) {
	config := Config{Dir: b.TempDir()}
	j, tl := open(b, config)
	generation, epoch := coordinate(b, tl), uint64(0)
	for b.Loop() {
		epoch++
		commit(b, tl, generation, epoch, staged(b, tl, epoch).ID)
	}
	must(b, j.Close())
	info, err := os.Stat(filepath.Join(config.Dir, "journal.db"))
	must(b, err)
	began := time.Now()
	open(b, config)
	b.ReportMetric(float64(time.Since(began).Microseconds())/1000, "open-ms")
	b.ReportMetric(float64(info.Size())/1024, "KiB")
}

// BenchmarkBacklog commits while the writer stays a number of epochs ahead, which should cost nothing.
func BenchmarkBacklog(b *testing.B) {
	for _, ahead := range []uint64{0, 5000} {
		b.Run(fmt.Sprint(ahead), func(b *testing.B) {
			_, tl := open(b, Config{Dir: b.TempDir()})
			generation, epoch := coordinate(b, tl), uint64(0)
			var ids []string
			for i := range ahead {
				ids = append(ids, staged(b, tl, 1+i).ID)
			}
			for b.Loop() {
				epoch++
				ids = append(ids, staged(b, tl, epoch+ahead).ID)
				commit(b, tl, generation, epoch, ids[epoch-1])
			}
		})
	}
}
