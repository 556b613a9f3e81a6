package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func (s *sink) epochs() (epochs []string) {
	for _, summary := range s.Inspect(s.t).Snapshots {
		epochs = append(epochs, summary["sinkhost.epoch"])
	}
	return epochs
}

func TestEachEpochWithRowsIsOneSnapshot(t *testing.T) {
	t.Parallel()
	inBothCatalogs(t, func(t *testing.T, at siting) {
		s := newSink(t, at, "id int32, price decimal")
		s.SetAside = true
		first := s.stage(ins(1, nil))
		beside, err := s.through(s.newWriter(abi.Coordinated), []change{ins(2, nil)})
		rig.Must(t, err)
		rig.Must(t, s.commit(first, beside, s.stage(ins(0, "NaN")), s.stage(ins(3, nil))))
		s.send(ins(0, "NaN"))
		s.want(ins(1, nil), ins(2, nil), ins(3, nil))
		wantEqual(t, s.epochs(), []int{1, 3})
		last := s.Inspect(t).Snapshots[1]
		wantEqual(t, []string{last["sinkhost.sink"], last["sinkhost.timeline"], last["total-records"], last["total-data-files"]}, []string{"dev.out", s.Sink.Timeline, "3", "3"})
	})
}

func TestARepeatIsRecognizedAfterOthersHaveCommittedAndItsSnapshotHasExpired(t *testing.T) {
	t.Parallel()
	inBothCatalogs(t, func(t *testing.T, at siting) {
		s := newSink(t, at, "id int32")
		staged := s.stage(ins(1), ins(2))
		rig.Must(t, s.commit(staged))
		sinkAt(t, s.site, s.Sink.Schema).send(ins(3))
		s.Do(t, "append", 4)
		s.Do(t, "compact")
		s.Do(t, "expire")
		wantEqual(t, s.epochs(), []string{""})
		s.restart()
		rig.Must(t, s.commit(staged))
		s.send(ins(5))
		s.want(ins(1), ins(2), ins(3), ins(4), ins(5))
	})
}

func TestAnotherCommitOfAnOldEpochFails(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32")
	early, late := s.stage(ins(1)), s.stage(ins(2))
	rig.Must(t, s.commit(late))
	suite.WantError(t, s.commit(early), abi.Fatal, "epoch 1", "epoch 2")
	early.Epoch = 2
	suite.WantError(t, s.commit(early), abi.Fatal, "another commit")
	s.want(ins(2))
	wantEqual(t, len(s.litter(t)), 2)
}

// Field case 16, for the storage catalog.
func TestALostAnswerIsLookedUp(t *testing.T) {
	t.Parallel()
	for _, mode := range []abi.CommitMode{abi.Local, abi.Coordinated} {
		for _, fate := range []string{"made", "not made", "made late", "made and built on"} {
			t.Run(fmt.Sprint(mode, " ", fate), func(t *testing.T) {
				s, want := newSink(t, inFolder, "id int32"), []change{ins(1), ins(2)}
				s.writer, s.coordinator = s.newWriter(mode), s.newCoordinator()
				var fired *bool
				fired = s.faults.once("PutNew", "metadata.json", func(call func() error) error {
					switch fate {
					case "made":
						rig.Must(t, call())
					case "made late":
						fired = s.faults.once("PutNew", "metadata.json", func(again func() error) error { return errors.Join(call(), again()) })
					case "made and built on":
						rig.Must(t, call())
						s.Do(t, "append", 3)
						s.Do(t, "expire")
						want = append(want, ins(3))
					}
					return errLost
				})
				if staged := s.stage(ins(1), ins(2)); mode == abi.Coordinated {
					rig.Must(t, s.commit(staged))
				}
				wantEqual(t, *fired, true)
				s.want(want...)
				s.wantFromPyiceberg(want...)
				s.wantNoLitter()
			})
		}
	}
}

// TestACommitCanStopAtAnyCall fails each call of a commit in turn, before and after it takes effect, as a crash would.
func TestACommitCanStopAtAnyCall(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32")
	var want []change
	for stop, done := 0, false; !done; stop++ {
		want = append(want, ins(stop))
		staged, calls := s.stage(ins(stop)), 0
		s.coordinator = s.newCoordinator()
		s.faults.on = func(_, _ string, call func() error) error {
			if calls += 2; calls-2 < stop {
				if err := call(); calls <= stop {
					return err
				}
			}
			return errors.New("crashed")
		}
		_ = s.commit(staged)
		done, s.faults.on, s.coordinator = calls <= stop, nil, nil
		rig.Must(t, s.commit(staged))
		s.wantFromPyiceberg(want...)
	}
	s.want(want...)
	s.wantNoLitter()
}

func TestAConflictIsRetriedOnTopOfTheWinner(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32 key, note varchar")
	staged := s.stage(ins(1, "ours"))
	s.coordinator = s.newCoordinator()
	fired := s.faults.once("PutNew", "metadata.json", func(call func() error) error {
		s.Do(t, "append", 1, "theirs")
		s.Do(t, "append", 2, "theirs")
		return call()
	})
	rig.Must(t, s.commit(staged))
	wantEqual(t, *fired, true)
	s.want(ins(1, "ours"), ins(2, "theirs"))
	lists := slices.DeleteFunc(all(t, s.Name+"/metadata"), func(name string) bool { return !strings.Contains(name, "/snap-") })
	wantEqual(t, len(lists), 3)
}

func TestEndlessConflictsEndInAnErrorAndLoseNothing(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32", "commit_retry_num=2")
	staged, other := s.stage(ins(0)), sinkAt(t, s.site, s.Sink.Schema)
	s.coordinator = s.newCoordinator()
	s.faults.on = func(verb, _ string, call func() error) error {
		if verb == "PutNew" {
			other.send(ins(other.epoch + 1))
		}
		return call()
	}
	suite.WantError(t, s.commit(staged), abi.OutcomeUnknown, "after 2 retries", "another commit came first")
	s.faults.on = nil
	rig.Must(t, s.commit(staged))
	s.want(ins(0), ins(1), ins(2), ins(3))
}

// A version's number is free again once others have gone on and cleaned up, and a commit under it would be lost.
func TestASlowCommitDoesNotTakeAVersionThatWasCleanedUp(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32", "table.properties.write.metadata.previous-versions-max=1")
	staged, other := s.stage(ins(0)), sinkAt(t, s.site, s.Sink.Schema)
	s.coordinator = s.newCoordinator()
	s.faults.once("PutNew", "metadata.json", func(call func() error) error {
		for id := range 3 {
			other.send(ins(id + 1))
		}
		err := call()
		wantEqual(t, err, nil)
		return err
	})
	rig.Must(t, s.commit(staged))
	s.want(ins(0), ins(1), ins(2), ins(3))
}

func TestALateHintDoesNotLeadToAVersionBelowAGap(t *testing.T) {
	t.Parallel()
	for _, fate := range []string{"cleaned up", "left over"} {
		t.Run(fate, func(t *testing.T) {
			s := newSink(t, inFolder, "id int32", "table.properties.write.metadata.previous-versions-max=1")
			staged, other := s.stage(ins(0)), sinkAt(t, s.site, s.Sink.Schema)
			s.coordinator = s.newCoordinator()
			if fate == "left over" {
				other.faults.once("Remove", "/v3.metadata.json", func(func() error) error { return errLost })
			}
			s.faults.once("Put", "version-hint", func(call func() error) error {
				for id := range 3 {
					other.send(ins(id + 1))
				}
				if fate == "left over" {
					time.Sleep(time.Second) // only the wait tells
				}
				return call()
			})
			rig.Must(t, s.commit(staged))
			if fate == "cleaned up" {
				s.want(ins(0), ins(1), ins(2), ins(3))
			}
			s.send(ins(4))
			other.send(ins(5))
			s.want(ins(0), ins(1), ins(2), ins(3), ins(4), ins(5))
		})
	}
}

func TestLocalWritersRaceToMakeTheTableAndToCommit(t *testing.T) {
	t.Parallel()
	for name, at := range map[string]siting{"folder": inFolder, "S3": onS3, "REST": inREST} {
		t.Run(name, func(t *testing.T) {
			const writers, epochs = 4, 6
			s := newSink(t, at, "writer int32, epoch int32")
			var running sync.WaitGroup
			var want []change
			for n := range writers {
				for epoch := range epochs {
					want = append(want, ins(n, epoch))
				}
				running.Go(func() {
					w, err := s.NewWriter(abi.Local)
					for epoch := 0; epoch < epochs && err == nil; epoch++ {
						_, err = s.through(w, []change{ins(n, epoch)})
					}
					if err != nil {
						t.Error(err)
					}
				})
			}
			running.Wait()
			s.want(want...)
			s.wantFromPyiceberg(want...)
			s.wantNoLitter()
		})
	}
}

func TestAnOlderCoordinatorIsFenced(t *testing.T) {
	t.Parallel()
	inBothCatalogs(t, func(t *testing.T, at siting) {
		s := newSink(t, at, "id int32")
		s.send(ins(1))
		staged, successor := s.stage(ins(2)), s.newCoordinator()
		suite.WantError(t, s.commit(staged), abi.Fenced, "generation 2")
		s.want(ins(1))
		s.coordinator = successor
		rig.Must(t, s.commit(staged))
		s.want(ins(1), ins(2))
	})
}

func TestACoordinatorThatIsOvertakenInMidCommitDoublesNothing(t *testing.T) {
	t.Parallel()
	inBothCatalogs(t, func(t *testing.T, at siting) {
		s := newSink(t, at, "id int32")
		staged := s.stage(ins(1))
		s.coordinator = s.newCoordinator()
		s.faults.once("Put", "/snap-", func(call func() error) error {
			_, err := s.newCoordinator().Commit(1, staged)
			return errors.Join(err, call())
		})
		suite.WantError(t, s.commit(staged), abi.Fenced)
		s.want(ins(1))
	})
}

func TestAbortRemovesStagedFilesAndNoLiveOne(t *testing.T) {
	t.Parallel()
	for name, at := range map[string]siting{"folder": inFolder, "S3": onS3} {
		t.Run(name, func(t *testing.T) {
			s := newSink(t, at, "id int32 key")
			committed := s.stage(ins(1))
			rig.Must(t, s.commit(committed))
			local, err := s.through(s.newWriter(abi.Local), []change{ins(2)})
			rig.Must(t, err)
			whole := s.stage(ins(3), ins(3))
			rig.Must(t, s.writer.Write(3, suite.Batch(t, s.Sink.Schema, ins(4))))
			rig.Must(t, s.writer.Close())
			for range 2 {
				rig.Must(t, s.coordinator.Abort(abi.Abort{Stages: []string{committed.ID, local.ID, whole.ID, s.writer.Stage(), strings.Repeat("0", 32)}}))
				s.want(ins(1), ins(2))
				s.wantNoLitter()
			}
			suite.WantError(t, s.commit(whole), abi.Fatal, "is missing")
			rig.Must(t, s.coordinator.Abort(abi.Abort{Timeline: true}))
			for name := range s.Inspect(t).Properties {
				wantEqual(t, strings.HasPrefix(name, "sinkhost."), false)
			}
		})
	}
}

// TestAnAbortAtAnyMomentOfACommitLeavesTheTableWhole lets the commit fail or succeed, but never name a removed file.
func TestAnAbortAtAnyMomentOfACommitLeavesTheTableWhole(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32")
	aborter := sinkAt(t, s.site, s.Sink.Schema).newCoordinator()
	var want []change
	failures := 0
	for moment, reached := 0, true; reached; moment++ {
		staged, calls := s.stage(ins(moment)), 0
		s.coordinator = s.newCoordinator()
		s.faults.on = func(_, _ string, call func() error) error {
			if calls++; calls == moment+1 {
				rig.Must(t, aborter.Abort(abi.Abort{Stages: []string{staged.ID}}))
			}
			return call()
		}
		if err := s.commit(staged); err == nil {
			want = append(want, ins(moment))
		} else {
			failures++
			suite.WantError(t, err, abi.Fatal, "is missing")
		}
		reached, s.faults.on = calls > moment, nil
	}
	s.want(want...)
	wantEqual(t, failures > 0 && len(want) > 1, true)
}

func TestACommitFailsIfStagedDataIsGone(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32")
	whole, damaged := s.stage(ins(1)), s.stage(ins(2))
	files := s.litter(t)
	file := files[slices.IndexFunc(files, func(name string) bool { return strings.HasSuffix(name, damaged.ID+"-0.parquet") })]
	rig.Must(t, os.Truncate(file, 10))
	suite.WantError(t, s.commit(whole, damaged), abi.Fatal, file, "10 bytes")
	rig.Must(t, os.Remove(file))
	suite.WantError(t, s.commit(whole, damaged), abi.Fatal, file, "missing")
	s.want()
	wantEqual(t, len(s.litter(t)), len(files)-1)
	for _, metadata := range []string{"", "{", `{"format":2}`} {
		suite.WantError(t, s.commit(abi.Stage{ID: whole.ID, Epoch: 1, Metadata: []byte(metadata)}), abi.Fatal, "not of format 1")
	}
	rig.Must(t, s.commit(whole))
	s.want(ins(1))
}

func TestRowsDoNotGoIntoATableThatWasMadeAgain(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32")
	s.send(ins(1))
	staged := s.stage(ins(2))
	rig.Must(t, os.RemoveAll(s.Name+"/metadata"))
	suite.WantError(t, s.commit(staged), abi.TargetMismatch, "dropped")
	s.restart()
	suite.WantError(t, s.commit(staged), abi.TargetMismatch, "made again")
	s.want()
}

func TestALongListOfFilesIsStagedBesideThem(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32", "partition_by=id")
	var rows []change
	for id := range 150 {
		rows = append(rows, ins(id))
	}
	staged := s.stage(rows...)
	wantEqual(t, len(staged.Metadata) < 1000, true)
	for range 2 {
		s.restart()
		rig.Must(t, s.commit(staged))
	}
	s.want(rows...)
	s.wantNoLitter()
}
