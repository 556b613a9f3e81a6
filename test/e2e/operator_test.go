package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/test/rig"
)

// timeline returns "EPOCH STATE STAGES ROWS" for each line of `sink timeline`.
func timeline(t *testing.T, h *rig.Host, name string) (lines []string) {
	t.Helper()
	var answer struct {
		Epochs []struct {
			Epoch, State string
			Stages, Rows int
		}
	}
	must(t, json.Unmarshal([]byte(h.Sink("timeline", name, "--json")), &answer))
	for _, e := range answer.Epochs {
		lines = append(lines, fmt.Sprint(e.Epoch, " ", e.State, " ", e.Stages, e.Rows))
	}
	return lines
}

func wantRefusal(t *testing.T, h *rig.Host, words string, args ...string) {
	t.Helper()
	_, stderr, exit := h.Command(slices.Concat([]string{"sink"}, args, []string{"--admin", h.Admin})...)
	want(t, "exit status", exit, 1)
	rig.WantWords(t, stderr, words)
}

func TestTimelineAndSkip(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "commit.mode=coordinated")
	sink.Name = "orders"
	c, a, b := h.Coordinator(sink), h.Writer(sink), h.Writer(sink)
	must(t, c.Commit(1, epoch(t, a, 1, 1), epoch(t, b, 1)))
	stuck, stuckToo, next := epoch(t, a, 2, 2, 3), epoch(t, b, 2, 4), epoch(t, a, 3, 5)
	book.Fail("commit", "fatal", "fatal")
	rig.WantStatus(t, c.Commit(2, stuck, stuckToo), codes.Internal)
	_, err := h.Client().OpenCoordinator(t.Context(), sink)
	rig.WantStatus(t, err, codes.Internal, "committing epoch 2")

	want(t, "timeline", timeline(t, h, "db.orders#1"), []string{"1 committed 1 1", "2 prepared 2 3", "3 inflight 1 1"})
	rig.WantWords(t, h.Sink("timeline", "orders"), "last committed epoch 1", "fails in commit")
	wantRefusal(t, h, "stuck on is 2, not 3", "skip", "orders", "3")
	wantRefusal(t, h, `no sink "order"`, "skip", "order", "2")

	rig.WantWords(t, h.Sink("skip", "orders", "2"), "giving up 3 staged rows")
	rig.WantWords(t, h.Sink("skip", "orders", "2"), "giving up 0 staged rows")
	wantRefusal(t, h, "none is stuck", "skip", "orders", "3")
	wantStaged(t, book.Path, 1)
	// Rows that are written again under the skipped epoch were not given up.
	rig.WantStatus(t, h.Coordinator(sink).Commit(2, stuck, epoch(t, h.Writer(sink), 2, 2)), codes.FailedPrecondition, "already committed")
	c = h.Coordinator(sink)
	must(t, c.Commit(2, stuck, stuckToo))
	must(t, c.Commit(3, stuck, next))
	wantIDs(t, book.Path, 1, 5)
	want(t, "timeline", timeline(t, h, "1"), []string{"1 committed 1 1", "2 skipped 2 3", "2 rolled_back 1 1", "3 committed 1 1"})
}

func TestForget(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "commit.mode=coordinated", "token=hunter2-hunter2")
	c, w := h.Coordinator(sink), h.Writer(sink)
	decided := epoch(t, w, 1, 1)
	epoch(t, w, 2, 2)
	book.Fail("commit", "fatal")
	rig.WantStatus(t, c.Commit(1, decided), codes.Internal)
	wantRefusal(t, h, "has a stream open", "forget", sink.Name)
	must(t, w.Close())
	wantRefusal(t, h, "--set token=", "forget", sink.Name)
	wantStaged(t, book.Path, 2)

	files, _ := rig.Files(t, h.Data)
	for _, path := range files {
		if content, _ := os.ReadFile(path); strings.Contains(string(content)+h.Log(), "hunter2") {
			t.Fatalf("the secret is in %s or the log", path)
		}
	}

	h.Sink("forget", sink.Name, "--set", "token=hunter2-hunter2")
	wantIDs(t, book.Path, 1)
	wantStaged(t, book.Path, 0)
	want(t, "aborts", book.Calls("abort"), []string{"abort 1 stages, timeline true"})
	want(t, "sinks listed", strings.Count(h.Sink("list"), "\n"), 1)
}

func TestCommandsWorkOnAJournalWithOrWithoutItsHost(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "commit.mode=coordinated")
	epoch(t, h.Writer(sink), 4, 1)
	stdout, _, _ := h.Command("sink", "timeline", sink.Name, "--data", h.Data)
	rig.WantWords(t, stdout, "inflight")
	t.Setenv("SINKHOST_ADMIN", h.Admin)
	_, stderr, _ := h.Command("sink", "list", "--data", filepath.Join(h.Dir, "nowhere"))
	rig.WantWords(t, stderr, "holds no journal")
	h.Kill()

	_, stderr, exit := h.Command("sink", "list", "--admin", h.Admin)
	want(t, "exit status", exit, 1)
	rig.WantWords(t, stderr, "no answer from sinkhost", "--data")
	stdout, stderr, _ = h.Command(append([]string{"sink", "forget", sink.Name}, h.Flags...)...)
	rig.WantWords(t, stdout+stderr, "forgot")
	wantStaged(t, book.Path, 0)
}

func TestForgetKeepsTheLettersOfTheCommitThatItFinishes(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "commit.mode=coordinated", "on_error=dead-letter", "reject=write")
	w := h.Writer(sink)
	book.Fail("commit", "fatal")
	rig.WantStatus(t, h.Coordinator(sink).Commit(1, epoch(t, w, 1, 1, -2)), codes.Internal)
	must(t, w.Close())
	wantRefusal(t, h, "1 dead letters", "forget", sink.Name)
	wantLetters(t, h, sink.Name, 2)
	h.Sink("forget", sink.Name, "--force")
	wantIDs(t, book.Path, 1)
}
