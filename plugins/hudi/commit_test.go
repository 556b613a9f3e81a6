package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func (l lake) glob(pattern string) []string {
	found, err := filepath.Glob(filepath.Join(l.path, pattern))
	rig.Must(l.t, err)
	return found
}

func (l lake) put(name, content string) {
	file := filepath.Join(l.path, name)
	rig.Must(l.t, errors.Join(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, []byte(content), 0o666)))
}

// The writers race to make the table, and then each rewrites the one file group, cleans and archives.
func TestLocalWritersKeepEachOthersRows(t *testing.T) {
	for name, open := range map[string]func(*testing.T) lake{"folder": inFolder, "s3": onS3} {
		t.Run(name, func(t *testing.T) {
			const writers, epochs = 4, 6
			s := open(t).sink(abi.Local, "writer int32 key, epoch int32 key", oneBucket, "clean.retain_commits=1")
			var running sync.WaitGroup
			var rows [][]any
			for n := range writers {
				for epoch := range epochs {
					rows = append(rows, row(n, epoch))
				}
				running.Go(func() {
					w, err := s.NewWriter(abi.Local)
					for epoch := 0; epoch < epochs && err == nil; epoch++ {
						_, err = s.tryStage(w, uint64(epoch+1), insert(n, epoch))
					}
					if err != nil {
						t.Error(err)
					}
				})
			}
			running.Wait()
			s.wantSound(rows...)
		})
	}
}

func TestARepeatIsKnownAfterOthersHaveCommittedAndArchived(t *testing.T) {
	l := inFolder(t)
	s, other := l.sink(abi.Coordinated, "id int32"), l.sink(abi.Coordinated, "id int32", "clean.retain_commits=1")
	staged, rows := s.stage(insert(0)), [][]any{row(0)}
	s.commit(staged)
	for id := 1; id < 14; id++ {
		other.send(insert(id))
		rows = append(rows, row(id))
	}
	if slices.ContainsFunc(l.commits(), func(c commit) bool { return c.Extra["sinkhost.timeline"] == s.Sink.Timeline }) {
		t.Fatal("the instant was not archived")
	}
	s.takeOver()
	s.commit(staged)
	s.wantSound(rows...)
}

func TestAnotherCommitAtOrBelowTheLastEpochFails(t *testing.T) {
	s := inFolder(t).sink(abi.Coordinated, "id int32")
	early, last := s.stage(insert(1)), s.stage(insert(2))
	s.commit(last)
	for epoch := range uint64(2) {
		_, err := s.coordinator().Commit(epoch+1, early)
		suite.WantError(t, err, abi.Fatal, "has epoch 2")
	}
	s.want(row(2))
	if len(s.glob(".hoodie/.sinkhost/staged/"+early.ID+"*")) != 1 {
		t.Error("the staged file was removed")
	}
}

func TestADeposedCoordinatorCannotCommit(t *testing.T) {
	s := inFolder(t).sink(abi.Coordinated, "id int32")
	staged, old := s.stage(insert(1)), s.coordinator()
	s.takeOver()
	_, err := old.Commit(staged.Epoch, staged)
	suite.WantError(t, err, abi.Fenced)
	s.want()

	late := s.sink(abi.Coordinated, "id int32")
	late.Sink.Timeline = s.Sink.Timeline
	_, err = late.NewCoordinator()
	suite.WantError(t, err, abi.Fenced)
	s.commit(staged)
	s.wantSound(row(1))
}

func TestACommitFailsWholeIfStagedDataIsGone(t *testing.T) {
	for words, spoil := range map[string]func(file string) error{
		"is gone": os.Remove, "has 9 bytes": func(file string) error { return os.Truncate(file, 9) },
	} {
		t.Run(words, func(t *testing.T) {
			s := inFolder(t).sink(abi.Coordinated, "id int32 key")
			stages := []abi.Stage{s.stage(insert(1)), s.stage(insert(2))}
			file := s.glob(".hoodie/.sinkhost/staged/" + stages[1].ID + "*")[0]
			whole, err := os.ReadFile(file)
			rig.Must(t, errors.Join(err, spoil(file)))
			suite.WantError(t, s.tryCommit(stages...), abi.Fatal, file, words)
			s.want()

			rig.Must(t, os.WriteFile(file, whole, 0o666))
			s.commit(stages...)
			s.wantSound(row(1), row(2))
		})
	}
}

func TestADamagedBaseFileIsNotReplaced(t *testing.T) {
	s := inFolder(t).sink(abi.Coordinated, "id int32 key", oneBucket)
	s.send(insert(1))
	file, staged := s.glob("*.parquet")[0], s.stage(insert(2))
	whole, err := os.ReadFile(file)
	rig.Must(t, errors.Join(err, os.Truncate(file, 100)))
	suite.WantError(t, s.tryCommit(staged), abi.Fatal, file)
	rig.Must(t, os.WriteFile(file, whole, 0o666))
	s.commit(staged)
	s.wantSound(row(1), row(2))
}

func TestAbortRemovesOnlyWhatIsStagedUnderItsIDs(t *testing.T) {
	s := inFolder(t).sink(abi.Coordinated, "id int32")
	committed, aborted, waiting := s.stage(insert(1)), s.stage(insert(2)), s.stage(insert(3))
	s.commit(committed)
	unfinished := s.newWriter()
	rig.Must(t, unfinished.Write(4, suite.Batch(t, s.Sink.Schema, insert(4))))
	for range 2 {
		rig.Must(t, s.coordinator().Abort(abi.Abort{Stages: []string{committed.ID, aborted.ID, unfinished.Stage(), strings.Repeat("0", 32)}}))
	}
	s.commit(waiting)
	rig.Must(t, s.coordinator().Abort(abi.Abort{Timeline: true}))
	s.wantSound(row(1), row(3))
	records := s.glob(".hoodie/.sinkhost/ledger/*")
	if last, err := os.ReadFile(records[len(records)-1]); err != nil || strings.Contains(string(last), s.Sink.Timeline) {
		t.Errorf("the sink's marker is still there: %s, %v", last, err)
	}
}

func TestFormatsOfALaterReleaseAreRefused(t *testing.T) {
	s := inFolder(t).sink(abi.Coordinated, "id int32")
	staged := s.stage(insert(1))
	suite.WantError(t, s.tryCommit(abi.Stage{ID: staged.ID, Epoch: 1, Metadata: []byte(`{"format":2}`)}), abi.Fatal, "format 1")
	s.put(".hoodie/.sinkhost/ledger/00000000000000000099", `{"format":2}`)
	suite.WantError(t, s.tryCommit(staged), abi.TargetMismatch, "format 1")
	s.want()
}

func TestOldInstantsAreCleanedAndArchived(t *testing.T) {
	const commits, retained = 45, 3
	for _, retain := range []int{retained, 0} {
		s := inFolder(t).sink(abi.Coordinated, "id int32 key, n int32", "hoodie.bucket.index.num.buckets=2", fmt.Sprint("clean.retain_commits=", retain))
		s.send(insert(1, 0)) // no later commit writes its bucket
		for n := 1; n < commits; n++ {
			s.send(insert(2, n))
		}
		s.wantSound(row(1, 0), row(2, commits-1))
		active := s.commits()
		for back := range retained {
			at := active[len(active)-1-back].Time
			suite.WantRows(t, ask[[][]any](s.lake, "rows", []string{"id", "n"}, at), row(1, 0), row(2, commits-1-back))
		}
		archived := map[string]int{}
		for _, entry := range ask[[]struct{ ActionType string }](s.lake, "archive") {
			archived[entry.ActionType]++
		}
		files, records := len(s.glob("*.parquet")), len(s.glob(".hoodie/.sinkhost/ledger/*"))
		bounded := len(active) <= retained+10 && files <= len(active)+2 && archived["clean"] > 0
		if archived["commit"]+len(active) != commits || records > 36 || retain > 0 && !bounded || retain == 0 && files != commits {
			t.Errorf("retaining %d leaves %d commits, %d base files and %d records, and archives %v", retain, len(active), files, records, archived)
		}
	}
}
