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
