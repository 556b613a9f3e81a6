package main

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// trap springs at the nth of the moments just before and just after each change of a store.
type trap struct {
	left   int
	sprung string
	// spring returns the error of that change. If deadly, every later change fails too.
	spring func() error
	deadly bool
}

var errInjected = abi.Errorf(abi.OutcomeUnknown, "injected")

func (p *trap) factory() factory {
	return factory{around: func(s store.Store) store.Store { return trapped{s, p} }}
}

func (p *trap) moment(what string) error {
	if p.sprung != "" && p.deadly {
		return errInjected
	} else if p.left--; p.left != 0 {
		return nil
	}
	p.sprung = what
	return p.spring()
}

func (p *trap) around(what string, change func() error) error {
	if !p.deadly || p.sprung != "" { // to die before a change is to die after the last
		if err := p.moment("before " + what); err != nil {
			return err
		}
	}
	if err := change(); err != nil {
		return err
	}
	return p.moment("after " + what)
}

type trapped struct {
	store.Store
	*trap
}

func (s trapped) PutNew(ctx context.Context, location string, data []byte) error {
	return s.around("making "+location, func() error { return s.Store.PutNew(ctx, location, data) })
}

func (s trapped) Remove(ctx context.Context, locations ...string) error {
	if len(locations) == 0 {
		return nil
	}
	return s.around("removing "+locations[0], func() error { return s.Store.Remove(ctx, locations...) })
}

// Create leaves an empty file if the trap springs after it.
func (s trapped) Create(ctx context.Context, location string) (w store.Writer, err error) {
	err = s.around("starting "+location, func() (err error) {
		w, err = s.Store.Create(ctx, location)
		return err
	})
	if err != nil && w != nil {
		_ = w.Close()
	}
	return w, err
}

// scene is a table whose next commit will clean and archive, and the epochs to come.
type scene struct {
	lake
	columns    string
	properties []string
	epochs     [][]suite.Change
	// tables has the rows before those epochs, and after each.
	tables [][][]any
}

const firstEpoch = 12

func forEachScene(t *testing.T, test func(*testing.T, scene)) {
	for name, columns := range map[string]string{"append": "id int32, part int32", "upsert": "id int32 key, part int32"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := scene{lake: inFolder(t), columns: columns, properties: []string{"partition_by=part", "clean.retain_commits=1", "commit.takeover.timeout=100ms"}}
			c.epochs = [][]suite.Change{{insert(20, 0), insert(21, 1)}, {insert(22, 1)}, {insert(23, 1)}}
			if name == "upsert" {
				c.properties = append(c.properties, oneBucket)
				c.epochs[0], c.epochs[1] = append(c.epochs[0], remove(1, nil)), append(c.epochs[1], insert(20, 1))
			}
			s := c.sink(abi.Local, columns, c.properties...)
			var rows [][]any
			for id := 1; id < firstEpoch; id++ {
				s.send(insert(id, 0))
				rows = append(rows, row(id, 0))
			}
			for _, changes := range append([][]suite.Change{nil}, c.epochs...) {
				for _, change := range changes {
					if rows = slices.DeleteFunc(slices.Clone(rows), func(r []any) bool { return r[0] == change.Values[0] }); !change.Op.Removes() {
						rows = append(rows, change.Values)
					}
				}
				c.tables = append(c.tables, rows)
			}
			test(t, c)
		})
	}
}

// atEveryMoment gives play a copy of the table through a sound sink and a trapped one of the same timeline, for
// one moment after another until the trap no longer springs. Play calls arm where the moments start.
func (c scene) atEveryMoment(mode abi.CommitMode, play func(sound, victim *sink, p *trap, arm func())) {
	t := c.t
	for n := 1; ; n++ {
		l, p := inFolder(t), &trap{}
		rig.Must(t, os.CopyFS(l.path, os.DirFS(c.path)))
		sound, victim := l.sink(mode, c.columns, c.properties...), l.sinkOf(p.factory(), mode, suite.Columns(c.columns), c.properties...)
		victim.Sink.Timeline, sound.epoch, victim.epoch = sound.Sink.Timeline, firstEpoch-1, firstEpoch-1
		func() {
			defer func() {
				if t.Failed() {
					t.Logf("moment %d was %s", n, p.sprung)
				}
			}()
			play(sound, victim, p, func() { p.left = n })
		}()
		if p.sprung == "" {
			if n < 20 {
				t.Fatalf("there were only %d moments", n)
			}
			return
		}
	}
}

// wantOneOf returns which.
func (s *sink) wantOneOf(tables ...[][]any) int {
	s.t.Helper()
	got := s.rows()
	i := slices.IndexFunc(tables, func(rows [][]any) bool { return slices.Equal(lines(rows), lines(got)) })
	if i < 0 {
		s.t.Fatalf("the table has %v, want one of %v", got, tables)
	}
	return i
}

// takeOver opens a coordinator whose generation is above that of any host's first.
func (s *sink) takeOver() {
	s.coordinator()
	s.boss = nil
	s.coordinator()
}

// One commit has two epochs. A reader finds whole epochs wherever it dies, and the next coordinator finishes it.
func TestCrashAtEveryStep(t *testing.T) {
	forEachScene(t, func(t *testing.T, c scene) {
		rollbacks := 0
		c.atEveryMoment(abi.Coordinated, func(sound, victim *sink, p *trap, arm func()) {
			stages := []abi.Stage{sound.stage(c.epochs[0]...), sound.stage(c.epochs[1]...)}
			victim.coordinator()
			p.spring, p.deadly = func() error { return errInjected }, true
			arm()
			if err := victim.tryCommit(stages...); (err != nil) != (p.sprung != "") {
				t.Fatal("the commit returned", err)
			}
			sound.wantOneOf(c.tables[:3]...)
			sound.takeOver()
			sound.commit(stages...)
			sound.wantSound(c.tables[2]...)
			if n := len(sound.commits()); n != 3 {
				t.Fatalf("the timeline has %d commits, want one from before and one for each epoch", n)
			}
			if files := sound.files(); strings.HasPrefix(p.sprung, "after starting") {
				i := slices.IndexFunc(files, func(name string) bool { return strings.HasSuffix(name, ".rollback") })
				undone := ask[struct{ CommitsRollback []string }](sound.lake, "avro", files[i]).CommitsRollback
				if rollbacks++; !strings.HasSuffix(p.sprung, "_"+undone[0]+".parquet") {
					t.Fatal("the rollback is of", undone)
				}
			}
		})
		if rollbacks == 0 {
			t.Error("no instant was left inflight")
		}
	})
}

// One request fails, or loses its answer, and the same coordinator is asked again.
func TestFailureAtEveryStep(t *testing.T) {
	forEachScene(t, func(t *testing.T, c scene) {
		c.atEveryMoment(abi.Coordinated, func(sound, victim *sink, p *trap, arm func()) {
			staged := sound.stage(c.epochs[0]...)
			victim.coordinator()
			p.spring = func() error { return errInjected }
			arm()
			if err := victim.tryCommit(staged); err != nil {
				suite.WantError(t, err, abi.OutcomeUnknown)
				victim.commit(staged)
			}
			sound.wantSound(c.tables[1]...)
		})
	})
}

// A coordinator sleeps while its successor repeats the commit and makes another, and then goes on.
func TestPauseAtEveryStep(t *testing.T) {
	forEachScene(t, func(t *testing.T, c scene) {
		c.atEveryMoment(abi.Coordinated, func(sound, victim *sink, p *trap, arm func()) {
			staged := sound.stage(c.epochs[0]...)
			victim.coordinator()
			p.spring = func() error {
				sound.takeOver()
				sound.commit(staged)
				sound.send(c.epochs[1]...)
				return nil
			}
			arm()
			if err := victim.tryCommit(staged); err != nil {
				suite.WantError(t, err, abi.Fenced)
			}
			if p.sprung != "" {
				sound.wantSound(c.tables[2]...)
			}
		})
	})
}

// A local writer sleeps until another has taken the table from it, and still delivers its rows once.
func TestLocalPauseAtEveryStep(t *testing.T) {
	forEachScene(t, func(_ *testing.T, c scene) {
		c.atEveryMoment(abi.Local, func(sound, victim *sink, p *trap, arm func()) {
			want := c.tables[1]
			p.spring = func() error {
				sound.send(c.epochs[2]...)
				want = append(slices.Clone(want), c.epochs[2][0].Values)
				return nil
			}
			victim.writer()
			arm()
			victim.send(c.epochs[0]...)
			sound.wantSound(want...)
		})
	})
}

// The host aborts the stage of a local writer that died, whose epoch is then there whole or not at all.
func TestLocalCrashAtEveryStep(t *testing.T) {
	forEachScene(t, func(t *testing.T, c scene) {
		c.atEveryMoment(abi.Local, func(sound, victim *sink, p *trap, arm func()) {
			w := victim.writer()
			rig.Must(t, w.Write(firstEpoch, suite.Batch(t, victim.Sink.Schema, c.epochs[0]...)))
			id := w.Stage()
			p.spring, p.deadly = func() error { return errInjected }, true
			arm()
			_, err := w.Checkpoint(firstEpoch)
			seen := sound.wantOneOf(c.tables[:2]...)
			rig.Must(t, sound.coordinator().Abort(abi.Abort{Stages: []string{id}}))
			if kept := sound.wantOneOf(c.tables[:2]...); kept < seen || err == nil && seen == 0 {
				t.Fatalf("rows were lost, and the barrier returned %v", err)
			} else {
				sound.wantSound(c.tables[kept]...)
			}
		})
	})
}

// A process that slept through its rollback writes one more file, and dies. Its stage is then aborted, or
// committed by a file that hides the late one until upkeep removes it.
func TestALateFileDoesNotPassForCommitted(t *testing.T) {
	for _, aborted := range []bool{true, false} {
		late := ""
		s := inFolder(t).sinkOf(watching(func(location string) error {
			if late == "" && strings.HasSuffix(location, ".parquet") {
				late = location
				return errInjected
			}
			return nil
		}), abi.Coordinated, suite.Columns("id int32"), "clean.retain_commits=1")
		staged := s.stage(insert(0))
		suite.WantError(t, s.tryCommit(staged), abi.OutcomeUnknown)
		rig.Must(t, os.WriteFile(late, []byte("PAR1"), 0o666))
		var rows [][]any
		if aborted {
			rig.Must(t, s.coordinator().Abort(abi.Abort{Stages: []string{staged.ID}}))
		} else {
			s.commit(staged)
			rows = append(rows, row(0))
		}
		for id := 1; id < 14; id++ {
			s.send(insert(id))
			rows = append(rows, row(id))
			s.want(rows...)
		}
		s.wantSound(rows...)
	}
}
