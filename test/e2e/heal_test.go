package e2e

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/rig"
)

func threeBatches(t *testing.T) []*batch.Batch {
	return []*batch.Batch{inserts(t, 1, 2), inserts(t, 3), inserts(t, 4, 5)}
}

func TestPassingFailuresHeal(t *testing.T) {
	h := ledgerHost(t)
	for name, faults := range map[string]map[string][]string{
		"trap in a write":       {"write": {"pass", "pass", "panic"}},
		"trap in begin_epoch":   {"begin": {"panic"}},
		"trap in the barrier":   {"barrier": {"panic", "panic"}},
		"target away":           {"write": {"pass", "retryable"}, "open": {"retryable", "retryable", "retryable"}},
		"failure in the replay": {"barrier": {"outcome_unknown"}, "write": {"pass", "pass", "pass", "pass", "retryable"}},
		"trap in the commit":    {"commit": {"panic", "retryable"}},
		"commit's reply lost":   {"applied": {"outcome_unknown"}},
	} {
		for _, mode := range []string{"local", "coordinated"} {
			if mode == "local" && strings.Contains(name, "commit") {
				continue
			}
			t.Run(name+" "+mode, func(t *testing.T) {
				sink, book := ledgerSink(t, h, "write.batch.size=1", "commit.mode="+mode)
				c, w := h.Coordinator(sink), h.Writer(sink)
				for call, queue := range faults {
					book.Fail(call, queue...)
				}
				staged, err := tryEpoch(w, 1, threeBatches(t)...)
				must(t, err)
				must(t, c.Commit(1, staged))
				must(t, c.Commit(2, epoch(t, w, 2, 6)))
				wantIDs(t, book.Path, span(1, 6)...)
				wantStaged(t, book.Path, 0)
			})
		}
	}
}

func TestDurableBatchesAreNotWrittenAgain(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "write.batch.size=1", "write_through=true")
	book.Fail("write", "pass", "pass", "retryable")
	book.Fail("barrier", "panic")
	_, err := tryEpoch(h.Writer(sink), 1, threeBatches(t)...)
	must(t, err)
	lines := rig.Lines(t, book.Path)
	slices.Sort(lines)
	want(t, "rows and distinct rows", []int{len(lines), len(slices.Compact(lines))}, []int{5, 5})
}

func TestAnEpochIsReplayedFromDisk(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "discard=true", "write.batch.size=1")
	var batches []*batch.Batch
	for rows := 1; rows <= 9; rows++ { // 45 MiB, of which the spool holds 16 in memory
		batches = append(batches, changes(t, &notes, slices.Repeat([]change{{batch.Insert, 1, strings.Repeat("x", 1<<20)}}, rows)...))
	}
	book.Fail("barrier", "retryable")
	_, err := tryEpoch(h.Writer(sink), 1, batches...)
	must(t, err)
	writes := book.Calls("write")
	want(t, "writes", len(writes), 18)
	want(t, "the replay", writes[9:], writes[:9])
}

func TestFailuresThatDoNotHeal(t *testing.T) {
	h := ledgerHost(t)
	for name, c := range map[string]struct {
		property string
		faults   []string
		code     codes.Code
		words    string
		opens    int
	}{
		"bad data":        {"", []string{"bad_data"}, codes.InvalidArgument, "fails in barrier", 1},
		"target mismatch": {"", []string{"target_mismatch"}, codes.FailedPrecondition, "fails in barrier", 1},
		"fatal":           {"", []string{"fatal"}, codes.Internal, "fails in barrier", 1},
		"always a trap":   {"", []string{"panic", "panic", "panic", "panic"}, codes.Internal, "panic: the ledger is on fire in barrier", 4},
		"healing is off":  {"retry.timeout=0", []string{"retryable"}, codes.Unavailable, "fails in barrier", 1},
		"a full spool":    {"write.spool.size=200", []string{"retryable"}, codes.Unavailable, "larger than the write.spool.size", 1},
		"no progress":     {"commit.timeout=2s", []string{"hang"}, codes.Unavailable, "no progress for 2s", 1},
	} {
		t.Run(name, func(t *testing.T) {
			sink, book := ledgerSink(t, h, "write.batch.size=1")
			if c.property != "" {
				rig.With(sink.Properties, c.property)
			}
			book.Fail("barrier", c.faults...)
			_, err := tryEpoch(h.Writer(sink), 1, threeBatches(t)...)
			rig.WantStatus(t, err, c.code, c.words)
			want(t, "instances", len(book.Calls("open writer")), c.opens)
			wantIDs(t, book.Path)
			wantStaged(t, book.Path, 0)

			// Only that stream has ended, and a full spool stops nothing by itself.
			_, err = tryEpoch(h.Writer(sink), 1, threeBatches(t)...)
			must(t, err)
			wantIDs(t, book.Path, span(1, 5)...)
		})
	}
}

func TestHealingGivesUpWithTheCause(t *testing.T) {
	h := ledgerHost(t)
	book := rig.NewBook(t, h.Dir)
	sink, _ := ledgerSink(t, h)
	sink.Properties = book.Properties("retry.timeout=300ms")
	w := h.Writer(sink)
	book.Fail("write", slices.Repeat([]string{"retryable"}, 50)...)
	_, err := tryEpoch(w, 1, inserts(t, 1))
	rig.WantStatus(t, err, codes.Unavailable, "fails in write", "still failing after 300ms, which is the retry.timeout")
}

func TestACommitWithoutProgressFails(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "commit.timeout=2s")
	c := h.Coordinator(sink)
	staged := epoch(t, h.Writer(sink), 1, 1)
	book.Fail("commit", "hang")
	rig.WantStatus(t, c.Commit(1, staged), codes.Internal, "no progress for 2s", "commit.timeout")
	must(t, h.Coordinator(sink).Commit(1, staged))
	wantIDs(t, book.Path, 1)
}
