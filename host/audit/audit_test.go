package audit

import (
	"log/slog"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func all(Event) bool { return true }

func TestAFloodOfDenialsHidesNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, _ := Open(t.TempDir(), slog.Default())
		for range 1000 {
			l.Record(Event{Kind: GrantDenied, Tenant: "a"})
		}
		l.Record(Event{Kind: GrantDenied, Tenant: "b"})
		time.Sleep(time.Second)
		l.Record(Event{Kind: GrantDenied, Tenant: "a"})
		events, err := l.Last(1000, all)
		if last := events[len(events)-1]; err != nil || len(events) > burst+3 || events[len(events)-2].Tenant != "b" ||
			last.Omitted+int64(len(events)) != 1002 || l.Totals()[Key{"a", GrantDenied}] != 1001 {
			t.Errorf("%d events, the last %+v, %v", len(events), last, err)
		}
	})
}

func TestAFullFileIsSetAside(t *testing.T) {
	dir := t.TempDir()
	l, _ := Open(dir, slog.Default())
	for range 2 * files {
		l.Record(Event{Kind: Loaded})
		if err := os.Truncate(l.path(0), fileSize); err != nil {
			t.Fatal(err)
		}
	}
	if kept, _ := os.ReadDir(dir); len(kept) != files {
		t.Errorf("%d files are kept", len(kept))
	}
}
