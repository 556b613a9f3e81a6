package retry

import (
	"context"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := Backoff{Left: 4, Next: 4 * time.Second}
		for i, c := range []struct {
			atLeast, from, to time.Duration
			again             bool
		}{{0, 4, 5, true}, {60, 60, 60, true}, {0, 10, 13, true}, {0, 10, 13, true}, {7, 7, 7, false}, {0, 0, 0, false}} {
			began := time.Now()
			if again, took := b.Wait(t.Context(), c.atLeast*time.Second), time.Since(began); again != c.again || took < c.from*time.Second || took > c.to*time.Second {
				t.Errorf("wait %d took %s and says %v", i, took, again)
			}
		}
		ended, cancel := context.WithCancel(t.Context())
		if cancel(); (&Backoff{Left: 1, Next: time.Hour}).Wait(ended, 0) {
			t.Error("a retry follows the end of its context")
		}
	})
}

const date = "Sun, 06 Nov 1994 08:49:00 GMT"

var afters = map[string]time.Duration{
	"": 0, " 120 ": 2 * time.Minute, "-1": 0, "1.5": 0, "soon": 0, "99999999999999999999": math.MaxUint32 * time.Second,
	"Sun, 06 Nov 1994 08:49:37 GMT": 37 * time.Second, "Sunday, 06-Nov-94 08:49:37 GMT": 37 * time.Second, "Sun Nov  6 08:49:37 1994": 37 * time.Second,
	"Sun, 06 Nov 1994 08:00:00 GMT": 0,
}

func TestAfter(t *testing.T) {
	for header, want := range afters {
		if got := After(header, date); got != want {
			t.Errorf("%q gives %s, want %s", header, got, want)
		}
	}
	if got := After("Sun, 06 Nov 2994 08:49:37 GMT", ""); got < time.Hour {
		t.Errorf("without the server's date, a day far ahead gives %s", got)
	}
}

func FuzzAfter(f *testing.F) {
	for header := range afters {
		f.Add(header, date)
	}
	f.Fuzz(func(t *testing.T, header, date string) {
		if wait := After(header, date); wait < 0 {
			t.Errorf("%q gives %s", header, wait)
		}
	})
}
