package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/rig"
)

func TestAnEpochsModeFollowsTheCoordinator(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h)
	w := h.Writer(sink)
	local := epoch(t, w, 1, 1)
	wantIDs(t, book.Path, 1)
	want(t, "local metadata", len(local), 0)

	c := h.Coordinator(sink)
	must(t, c.Commit(1, local))
	staged := epoch(t, w, 2, 2)
	wantIDs(t, book.Path, 1)
	must(t, c.Commit(2, staged))
	wantIDs(t, book.Path, 1, 2)
	if empty := epoch(t, w, 3); len(empty) == 0 {
		t.Fatal("a coordinated writer must answer with metadata even without rows")
	}

	must(t, c.Close())
	epoch(t, w, 4, 4)
	wantIDs(t, book.Path, 1, 2, 4)
	rig.Eventually(t, "the host warns", func() bool { return strings.Contains(h.Log(), "coordinator is away") })
}

func TestAKilledCoordinatorDoesNotKeepWritersStaging(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h)
	h.Coordinator(sink)
	h.Crash()
	epoch(t, h.Writer(sink), 1, 1)
	wantIDs(t, book.Path, 1)
}

func TestMetadataOutlivesTheProcessAndCommitsRepeat(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "commit.mode=coordinated")
	w := h.Writer(sink)
	first, second, third := epoch(t, w, 1, 1), epoch(t, w, 2, 2), epoch(t, w, 3, 3)
	h.Crash()

	c := h.Coordinator(sink)
	if _, ok := c.LastCommitted(); ok {
		t.Fatal("nothing is committed yet")
	}
	wantStaged(t, book.Path, 3)
	must(t, c.Commit(2, second, first, second))
	wantIDs(t, book.Path, 1, 2)
	h.Crash()

	c = h.Coordinator(sink)
	last, _ := c.LastCommitted()
	alsoLast, _ := h.Writer(sink).LastCommitted()
	want(t, "last committed", []uint64{last, alsoLast}, []uint64{2, 2})
	must(t, c.Commit(2, first, second))
	must(t, c.Commit(1, first))
	must(t, c.Commit(3, second, third))
	wantIDs(t, book.Path, 1, 2, 3)
	want(t, "commits at the target", book.Calls("commit"), []string{"commit 2 of 2 stages", "commit 3 of 1 stages"})
}

func TestCommitsThatBreakTheRulesChangeNothing(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "commit.mode=coordinated")
	committed, leftOut := epoch(t, h.Writer(sink), 5, 1), epoch(t, h.Writer(sink), 5, 1)
	later := epoch(t, h.Writer(sink), 9, 9)
	must(t, h.Coordinator(sink).Commit(5, committed))
	wantStaged(t, book.Path, 1)
	replayed := epoch(t, h.Writer(sink), 5, 1)
	otherSink := sink
	otherSink.ID++
	foreign := epoch(t, h.Writer(otherSink), 6, 6)

	for name, c := range map[string]struct {
		epoch    uint64
		metadata client.Metadata
		code     codes.Code
		words    string
	}{
		"the same epoch again": {5, replayed, codes.FailedPrecondition, "epoch 5 is already committed"},
		"a passed epoch later": {6, replayed, codes.FailedPrecondition, "already committed without it"},
		"rolled back":          {6, leftOut, codes.FailedPrecondition, "was rolled back"},
		"from a later epoch":   {6, later, codes.FailedPrecondition, "later epoch 9"},
		"from another sink":    {6, foreign, codes.FailedPrecondition, "another sink"},
		"not metadata":         {6, []byte("hello"), codes.InvalidArgument, "item 0"},
	} {
		t.Log(name)
		rig.WantStatus(t, h.Coordinator(sink).Commit(c.epoch, c.metadata), c.code, c.words)
		wantIDs(t, book.Path, 1)
		wantStaged(t, book.Path, 3)
	}
	must(t, h.Coordinator(sink).Commit(9, later))
	wantIDs(t, book.Path, 1, 9)
	wantStaged(t, book.Path, 1) // the other sink's
}

func TestANewCoordinatorFencesTheOld(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h)
	old := h.Coordinator(sink)
	w := h.Writer(sink)
	staged := epoch(t, w, 1, 1)
	successor := h.Coordinator(sink)
	rig.WantStatus(t, old.Commit(1, staged), codes.Aborted, "newer coordinator")
	next := epoch(t, w, 2, 2)
	wantIDs(t, book.Path)
	must(t, successor.Commit(2, staged, next))
	wantIDs(t, book.Path, 1, 2)
}

func TestAFailedCommitIsFinishedBeforeAnythingNewer(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h)
	c := h.Coordinator(sink)
	staged := epoch(t, h.Writer(sink), 1, 1)
	book.Fail("commit", "target_mismatch")
	rig.WantStatus(t, c.Commit(1, staged), codes.Internal, "committing epoch 1", "fails in commit")
	wantIDs(t, book.Path)
	last, _ := h.Coordinator(sink).LastCommitted()
	want(t, "last committed", last, 1)
	wantIDs(t, book.Path, 1)
}

func TestFreshStateIgnoresOldMetadata(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "commit.mode=coordinated")
	old := epoch(t, h.Writer(sink), 7, 7)
	must(t, h.Coordinator(sink).Commit(7, old))
	must(t, h.Stop())
	must(t, os.RemoveAll(filepath.Join(h.Data, "journal")))
	h.Launch()
	rig.WantStatus(t, h.Coordinator(sink).Commit(7, old), codes.FailedPrecondition, "a journal that this host does not share")

	h.Sink("skip", sink.Name, "7", "--force")
	c := h.Coordinator(sink)
	must(t, c.Commit(7, old))
	must(t, c.Commit(1, epoch(t, h.Writer(sink), 1, 1)))
	wantIDs(t, book.Path, 1, 7)
}

func TestWhatAKilledLocalWriterStagedIsRemoved(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "write.batch.size=1")
	must(t, h.Writer(sink).Write(1, inserts(t, 1)))
	rig.Eventually(t, "the row is staged", func() bool { _, staging := rig.Files(t, book.Path); return len(staging) == 1 })
	h.Crash()
	h.Writer(sink)
	wantStaged(t, book.Path, 0)
	wantIDs(t, book.Path)
}
