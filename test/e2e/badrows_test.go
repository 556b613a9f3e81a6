package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/faultpoint"
	"github.com/sinkhost/sinkhost/test/rig"
)

// wantLetters checks the ids in a sink's dead letters.
func wantLetters(t *testing.T, h *rig.Host, name string, wanted ...int) {
	t.Helper()
	var ids []int
	for line := range strings.Lines(h.Sink("dead-letters", "export", name)) {
		var letter struct {
			Reason string
			Row    struct{ ID int }
		}
		if must(t, json.Unmarshal([]byte(line), &letter)); letter.Reason == "" {
			t.Fatalf("no reason in %s", line)
		}
		ids = append(ids, letter.Row.ID)
	}
	want(t, "dead letters", ids, wanted)
}

func TestABadRowFailsTheStreamByDefault(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "reject=write")
	sink.Schema = keyedNotes
	// The host drops the old half of the second update, and row numbers still count it.
	shift := changes(t, &notes,
		change{batch.UpdateDelete, 1, "a"}, change{batch.UpdateInsert, 2, "a"},
		change{batch.UpdateDelete, 2, "b"}, change{batch.UpdateInsert, 3, "b"})
	_, err := tryEpoch(h.Writer(sink), 8, shift, inserts(t, 10, -11, 12))
	rig.WantStatus(t, err, codes.InvalidArgument, `epoch 8: row 6 with key (id=11), column "note": the ledger has standards`)
	wantIDs(t, book.Path)
}

func TestDeadLettersAreKeptOnce(t *testing.T) {
	h := ledgerHost(t)
	for name, c := range map[string]struct{ mode, reject, call, fault string }{
		"local, written again":      {"local", "write", "barrier", "retryable"},
		"staged, written again":     {"coordinated", "write", "barrier", "panic"},
		"at commit, tried again":    {"coordinated", "commit", "rendered", "retryable"},
		"at commit, the reply lost": {"coordinated", "commit", "applied", "outcome_unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			sink, book := ledgerSink(t, h, "on_error=dead-letter", "commit.mode="+c.mode, "reject="+c.reject)
			book.Fail(c.call, c.fault)
			staged := epoch(t, h.Writer(sink), 1, 1, -2, 3, -4)
			if c.mode == "coordinated" {
				epoch(t, h.Writer(sink), 1, 1, -2, 3, -4) // an attempt that is never committed
				wantLetters(t, h, sink.Name)
			}
			must(t, h.Coordinator(sink).Commit(1, staged))
			must(t, h.Coordinator(sink).Commit(1, staged))
			wantIDs(t, book.Path, 1, 3)
			wantLetters(t, h, sink.Name, 2, 4)
		})
	}
}

func TestDeadLettersOfACommitThatIsAppliedAndThenFenced(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "on_error=dead-letter", "commit.mode=coordinated", "reject=commit")
	book.Fail("applied", "fenced")
	staged := epoch(t, h.Writer(sink), 1, 1, -2)
	rig.WantStatus(t, h.Coordinator(sink).Commit(1, staged), codes.Aborted)
	must(t, h.Coordinator(sink).Commit(1, staged))
	wantIDs(t, book.Path, 1)
	wantLetters(t, h, sink.Name, 2)
}

func faultyLedgerHost(t *testing.T) *rig.Host {
	return rig.Start(t, rig.Options{Connectors: []string{rig.Ledger}, Build: []string{"-tags=faults"}})
}

// dieAt restarts the host so that it dies at the point, runs what must reach it, and restarts it again.
func dieAt(t *testing.T, h *rig.Host, point faultpoint.Point, reach func()) {
	t.Helper()
	h.Kill()
	h.Launch("SINKHOST_FAULT=kill " + string(point) + " 1")
	reach()
	rig.Eventually(t, "the fault fires", func() bool { return strings.Contains(h.Log(), "fault fired") })
	h.Crash()
}

func TestDeadLettersSurviveACrashInTheirCommitAndInTheirFeed(t *testing.T) {
	for _, point := range []faultpoint.Point{faultpoint.AfterPrepare, faultpoint.AfterTargetCommit, faultpoint.AfterFinish} {
		t.Run(string(point), func(t *testing.T) {
			h := faultyLedgerHost(t)
			sink, book := ledgerSink(t, h, "on_error=dead-letter", "commit.mode=coordinated", "reject=commit")
			staged := epoch(t, h.Writer(sink), 1, 1, -2)
			dieAt(t, h, point, func() { rig.WantStatus(t, h.Coordinator(sink).Commit(1, staged), codes.Unavailable) })
			must(t, h.Coordinator(sink).Commit(1, staged))
			wantIDs(t, book.Path, 1)
			wantLetters(t, h, sink.Name, 2)

			feed := []string{"dead-letters", "feed", sink.Name, "--all", "--set", "reject="}
			dieAt(t, h, point, func() { wantRefusal(t, h, "no answer", feed...) })
			h.Sink(feed...)
			want(t, "rows", len(rig.Lines(t, book.Path)), 2)
			wantLetters(t, h, sink.Name)
		})
	}
}

func TestARowRejectedAtCommitDoesNotWedgeTheSink(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "commit.mode=coordinated", "reject=commit", "primary_key=id")
	staged := epoch(t, h.Writer(sink), 1, 1, -2)
	rig.WantStatus(t, h.Coordinator(sink).Commit(1, staged), codes.Internal, `key (id=2), column "note"`, "on_error = dead-letter", "sink skip")
	wantIDs(t, book.Path)
	sink.Properties["on_error"] = "dead-letter"
	must(t, h.Coordinator(sink).Commit(1, staged))
	wantIDs(t, book.Path, 1)
	wantLetters(t, h, sink.Name, 2)
}

func TestTooManyRejectedRowsStopTheSink(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "on_error=dead-letter", "dead_letter.max_rows=2", "reject=write")
	w := h.Writer(sink)
	epoch(t, w, 1, -1, -2, 3)
	_, err := tryEpoch(w, 2, inserts(t, -4, -5, -6, 7))
	rig.WantStatus(t, err, codes.InvalidArgument, "more than 2 rows", "dead_letter.max_rows", "id=6")
	wantIDs(t, book.Path, 3)
	wantLetters(t, h, sink.Name, 1, 2)
}

func TestExportEditAndFeed(t *testing.T) {
	h := ledgerHost(t)
	for _, reject := range []string{"write", "commit"} {
		t.Run(reject, func(t *testing.T) {
			sink, book := ledgerSink(t, h, "on_error=dead-letter", "reject="+reject)
			c := h.Coordinator(sink)
			must(t, c.Commit(5, epoch(t, h.Writer(sink), 5, -1, -2, -3)))
			exported := strings.SplitAfter(h.Sink("dead-letters", "export", sink.Name), "\n")
			rig.WantWords(t, exported[0], `"epoch":"5","column":"note","reason":"the ledger has standards","op":"Insert","row":{"id":1,"note":"bad"}`)
			file := filepath.Join(t.TempDir(), "letters.jsonl")
			save := func(text string) { must(t, os.WriteFile(file, []byte(text), 0o666)) }

			wantRefusal(t, h, "the ledger has standards", "dead-letters", "feed", sink.Name, "--all")
			save(strings.Replace(exported[0], `"id":1,`, `"id":1.5,`, 1))
			wantRefusal(t, h, `column "id": "1.5" is not`, "dead-letters", "feed", sink.Name, file)
			save(strings.Replace(exported[0], `{"id":1,"note":"bad"}`, "null", 1)) // which stands for the stored row
			wantRefusal(t, h, "the ledger has standards", "dead-letters", "feed", sink.Name, file)
			save(exported[0] + "\n{oops")
			wantRefusal(t, h, "line 3", "dead-letters", "feed", sink.Name, file)
			wantLetters(t, h, sink.Name, 1, 2, 3)

			save("\ufeff" + strings.NewReplacer(`"bad"`, `"mended"`, "\n", "\r\n").Replace(exported[0]+exported[2]))
			rig.WantWords(t, h.Sink("dead-letters", "feed", sink.Name, file), "fed 2 dead letters")
			rig.WantWords(t, h.Sink("dead-letters", "feed", sink.Name, file), "fed 0 dead letters", "passed over 2")
			want(t, "rows", rig.Lines(t, book.Path), []string{`{"op":"Insert","id":1,"note":"mended"}`, `{"op":"Insert","id":3,"note":"mended"}`})
			wantLetters(t, h, sink.Name, 2)
			must(t, c.Commit(6)) // the sink's own coordinator was not disturbed

			save("")
			rig.WantWords(t, h.Sink("dead-letters", "discard", sink.Name, file), "discarded 0")
			rig.WantWords(t, h.Sink("dead-letters", "discard", sink.Name, "--all"), "discarded 1")
			wantLetters(t, h, sink.Name)
			wantStaged(t, book.Path, 0)
		})
	}
}
