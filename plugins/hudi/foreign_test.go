package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// watched calls before ahead of making a file, whose making fails with its error.
type watched struct {
	store.Store
	before func(location string) error
}

func watching(before func(location string) error) factory {
	return factory{around: func(s store.Store) store.Store { return watched{s, before} }}
}

func (s watched) Create(ctx context.Context, location string) (store.Writer, error) {
	if err := s.before(location); err != nil {
		return nil, err
	}
	return s.Store.Create(ctx, location)
}

func (s watched) PutNew(ctx context.Context, location string, data []byte) error {
	if err := s.before(location); err != nil {
		return err
	}
	return s.Store.PutNew(ctx, location, data)
}

func TestAnotherProgramsPendingInstantIsLeftAlone(t *testing.T) {
	s := inFolder(t).sink(abi.Coordinated, "id int32 key", "hoodie.bucket.index.num.buckets=2")
	s.send(insert(1), insert(2))
	const pending = ".hoodie/29990101000000000"
	s.put(pending+".commit.requested", "")
	s.put(pending+".inflight", `{"partitionToWriteStats": {"": [{"fileId": "00000000-another"}]}}`)
	s.send(insert(4)) // of bucket 1
	staged := s.stage(insert(3))
	suite.WantError(t, s.tryCommit(staged), abi.Retryable, "29990101000000000")
	for _, file := range []string{".inflight", ".commit.requested"} {
		rig.Must(t, os.Remove(filepath.Join(s.path, pending+file)))
	}
	s.commit(staged)
	s.wantSound(row(1), row(2), row(3), row(4))
}

func TestAFileInTheWrongBucketStopsTheCommit(t *testing.T) {
	s := inFolder(t).sink(abi.Coordinated, "id int32 key", "hoodie.bucket.index.num.buckets=2")
	s.send(insert(1))
	ours := s.glob("00000000-*.parquet")[0]
	rig.Must(t, os.Rename(ours, strings.NewReplacer("/00000000-", "/00000001-", "_0-0-5150_", "_1-2-3_").Replace(ours)))
	suite.WantError(t, s.tryCommit(s.stage(insert(2))), abi.TargetMismatch, "another key generator or index")
}

// The other program's commit, which has a row of its own, completes while ours writes the same file group.
func TestACommitStartsAgainAfterAnotherPrograms(t *testing.T) {
	model := inFolder(t).sink(abi.Local, "id int32 key", oneBucket)
	model.send(insert(1), insert(2))
	theirs, err := os.ReadFile(model.glob("*.parquet")[0])
	rig.Must(t, err)

	l, armed := inFolder(t), false
	s := l.sinkOf(watching(func(location string) error {
		if armed && strings.HasSuffix(location, ".parquet") {
			const at = "29990101000000000"
			id, _, _ := strings.Cut(filepath.Base(location), "_")
			l.put(id+"_1-2-3_"+at+".parquet", string(theirs))
			l.put(".hoodie/"+at+".commit", "{}")
			armed = false
		}
		return nil
	}), abi.Coordinated, model.Sink.Schema, oneBucket)
	s.send(insert(1))
	armed = true
	s.send(insert(3))
	s.want(row(1), row(2), row(3))
}

// Hudi's own writers roll back what they find pending, even an instant that lacked only its last file.
func TestACommitIsMadeAgainAfterAnotherProgramsRollback(t *testing.T) {
	failure := errInjected
	s := inFolder(t).sinkOf(watching(func(location string) error {
		if strings.HasSuffix(location, ".commit") {
			return failure
		}
		return nil
	}), abi.Coordinated, suite.Columns("id int32"))
	staged := s.stage(insert(1))
	suite.WantError(t, s.tryCommit(staged), abi.OutcomeUnknown)
	for _, file := range append(s.glob(".hoodie/2*"), s.glob("*.parquet")...) {
		rig.Must(t, os.Remove(file))
	}
	failure = nil
	s.takeOver()
	s.commit(staged)
	s.wantSound(row(1))
}

// As after Hudi has overwritten a partition. Upkeep must not archive the instant, or the old group would be back.
func TestAReplacedFileGroupStaysGone(t *testing.T) {
	s := inFolder(t).sink(abi.Local, "id int32 key", oneBucket, "clean.retain_commits=1")
	s.send(insert(1))
	id, _, _ := strings.Cut(filepath.Base(s.glob("*.parquet")[0]), "_")
	s.put(".hoodie/29990101000000000.replacecommit", fmt.Sprintf(`{"partitionToReplaceFileIds": {"": [%q]}}`, id))
	for range 15 {
		s.send(insert(2))
	}
	s.want(row(2))
}

// Hudi's own bucket index keeps a key apart in each partition, so both rows are somebody's data.
func TestAKeyInTwoPartitionsStopsTheCommit(t *testing.T) {
	const columns = "id int32 key, part int32"
	s, model := inFolder(t).sink(abi.Coordinated, columns, "partition_by=part"), inFolder(t).sink(abi.Local, columns, "partition_by=part")
	s.send(insert(1, 1))
	model.send(insert(1, 2))
	rig.Must(t, os.CopyFS(filepath.Join(s.path, "2"), os.DirFS(filepath.Join(model.path, "2"))))
	theirs, err := os.ReadFile(model.glob(".hoodie/*.commit")[0])
	rig.Must(t, err)
	s.put(".hoodie/"+model.commits()[0].Time+".commit", string(theirs))
	s.send(insert(5, 1))
	for _, change := range []suite.Change{insert(1, 1), remove(1, 1)} {
		suite.WantError(t, s.tryCommit(s.stage(change)), abi.TargetMismatch, `the key "1"`, `partitions "1" and "2"`)
	}
	s.want(row(1, 1), row(1, 2), row(5, 1))
}

// Hudi's own writers do not escape the start of a name that readers pass over.
func TestAPartitionUnderHudisOwnSpellingStopsTheCommit(t *testing.T) {
	for value, folder := range map[string]string{"_x": "%5Fx", ".x": "%2Ex", "metadata": "%6Detadata"} {
		s := inFolder(t).sink(abi.Coordinated, "id int32 key, tag varchar key", "partition_by=id,tag")
		s.send(insert(1, value))
		rig.Must(t, os.Rename(filepath.Join(s.path, "1", folder), filepath.Join(s.path, "1", value)))
		suite.WantError(t, s.tryCommit(s.stage(insert(1, value))), abi.TargetMismatch, "1/"+value)
	}
	s := inFolder(t).sink(abi.Local, "a varchar key, b varchar key", "partition_by=a,b")
	s.send(insert(".hoodie", "hoodie.properties"), insert("..", ".."))
	s.wantSound(row(".hoodie", "hoodie.properties"), row("..", ".."))
}

// After bad_data, the host would send the rows of both epochs again, and after retryable it takes nothing for changed.
func TestAFailureAfterTheFirstInstantDoesNotDenyIt(t *testing.T) {
	const theirs = ".hoodie/29990101000000000"
	for kind, spoil := range map[abi.ErrorKind]func(*sink){
		abi.TargetMismatch: func(s *sink) {
			required := strings.Replace(s.commits()[0].Extra["schema"], `["null","string"]`, `"string"`, 1)
			s.put(theirs+".commit", fmt.Sprintf(`{"extraMetadata": {"schema": %q}}`, required))
		},
		abi.OutcomeUnknown: func(s *sink) {
			s.put(theirs+".inflight", `{"partitionToWriteStats": {"": [{"fileId": "00000000-another"}]}}`)
		},
	} {
		t.Run(string(kind), func(t *testing.T) {
			s := inFolder(t).sink(abi.Coordinated, "id int32 key, note varchar", "hoodie.bucket.index.num.buckets=2")
			s.send(insert(1, nil))
			stages := []abi.Stage{s.stage(insert(2, "of bucket 1")), s.stage(insert(3, "of bucket 0"))}
			spoil(s)
			suite.WantError(t, s.tryCommit(stages...), kind)
			if files := s.glob("*.parquet"); len(files) != 2 {
				t.Errorf("the files are %v, want one from before and one of the first epoch", files)
			}
		})
	}
}
