package e2e

import (
	"testing"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/test/rig"
)

// A limit on the size of files stands in for a full disk, which only root could arrange.
func TestAJournalThatCannotGrowAcknowledgesNothing(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "commit.mode=coordinated")
	c, w := h.Coordinator(sink), h.Writer(sink)
	staged := epoch(t, w, 1, 1)
	var usual unix.Rlimit
	must(t, unix.Prlimit(h.PID(), unix.RLIMIT_FSIZE, nil, &usual))
	must(t, unix.Prlimit(h.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 8192, Max: usual.Max}, nil))
	_, err := tryEpoch(w, 2, inserts(t, 2))
	rig.WantStatus(t, err, codes.Internal, "journal.db", "disk may be full")
	rig.WantStatus(t, c.Commit(1, staged), codes.Internal, "journal.db", "disk may be full")
	wantIDs(t, book.Path)

	must(t, unix.Prlimit(h.PID(), unix.RLIMIT_FSIZE, &usual, nil))
	must(t, h.Coordinator(sink).Commit(2, staged, epoch(t, h.Writer(sink), 2, 2)))
	wantIDs(t, book.Path, 1, 2)
}
