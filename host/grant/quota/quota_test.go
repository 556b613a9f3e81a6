package quota

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sinkhost/sinkhost/abi"
)

func limited(k Kind, n int64) Limits {
	limits := Ceiling()
	limits[k] = n
	return limits
}

func wantRefusal(t *testing.T, err error, words string) {
	t.Helper()
	if abi.KindOf(err) != abi.Exhausted || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want a refusal with %q", err, words)
	}
}

func TestValuesSurviveTheirSpelling(t *testing.T) {
	for k := range Kinds {
		for _, n := range []int64{Defaults()[k], Ceiling()[k], kinds[k].min} {
			if got, err := k.Parse(k.Format(n)); got != n || err != nil || n != Unlimited && k.FromNatural(k.Natural(n)) != n {
				t.Errorf("%s: %d is spelled %q and read as %d, %v", k, n, k.Format(n), got, err)
			}
		}
	}
}

func TestAmountsAreBoundedForEachAndForAll(t *testing.T) {
	host := NewHost(limited(Streams, 3))
	a, b := host.Tenant("a", limited(Streams, 2), nil, nil), host.Tenant("b", limited(Streams, 2), nil, nil)
	if a.Take(Streams, 2) != nil || b.Take(Streams, 1) != nil {
		t.Fatal("what fits is refused")
	}
	wantRefusal(t, a.Take(Streams, 1), `tenant "a" has reached its quota streams of 2`)
	wantRefusal(t, b.Take(Streams, 1), "the host's ceiling on the quota streams of 3")
	if a.Give(Streams, 1); b.Take(Streams, 1) != nil || b.Usage()[Streams] != (Usage{Used: 2, Limit: 2, Reached: 1}) {
		t.Errorf("after one was given back: %+v", b.Usage()[Streams])
	}
}

func TestARateIsPaidByWaiting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := NewHost(Ceiling())
		a, b, began := host.Tenant("a", limited(CPU, 25e7), nil, nil), host.Tenant("b", limited(CPU, 25e7), nil, nil), time.Now()
		for range 1000 {
			time.Sleep(time.Millisecond)
			time.Sleep(a.Spend(CPU, 1e6))
		}
		if took := time.Since(began); took < 3700*time.Millisecond || took > 4*time.Second || b.Spend(CPU, 1e6) != 0 {
			t.Errorf("a second of CPU at a quarter of a core took %s on the fake clock", took)
		}
	})
}

func TestOneTenantsDebtDoesNotUseUpTheCeiling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := NewHost(limited(Bytes, 1<<20))
		a, b := host.Tenant("a", limited(Bytes, 1<<10), nil, nil), host.Tenant("b", limited(Bytes, 1<<20), nil, nil)
		if own, other := a.Spend(Bytes, 100<<20), b.Spend(Bytes, 1<<10); own < time.Hour || other != 0 {
			t.Errorf("it waits %s, and the other %s", own, other)
		}
	})
}

func TestDiskIsMeasuredAgainBeforeARefusal(t *testing.T) {
	stored := int64(60)
	a := NewHost(Ceiling()).Tenant("a", limited(Disk, 100), nil, func(context.Context) (int64, error) { return stored, nil })
	wantRefusal(t, a.Store(t.Context(), 50), "quota disk of 100")
	spool := a.Hold(Disk)
	if spool.Set(t.Context(), 30) != nil {
		t.Fatal("what fits is refused")
	}
	wantRefusal(t, a.Store(t.Context(), 20), "disk")
	if stored = 0; a.Store(t.Context(), 70) != nil || a.Usage()[Disk].Used != 100 {
		t.Errorf("after a reader took the files away: %+v", a.Usage()[Disk])
	}
}

func TestCompilersTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host := NewHost(limited(Compiles, 2))
		a, b, ran := host.Tenant("a", limited(Compiles, 1), nil, nil), host.Tenant("b", limited(Compiles, 1), nil, nil), make(chan bool, 2)
		done, _ := a.Compile(t.Context())
		for _, account := range []*Account{a, b} {
			go func() {
				_, err := account.Compile(t.Context())
				ran <- err == nil
			}()
		}
		if synctest.Wait(); len(ran) != 1 {
			t.Fatalf("%d ran beside the first", len(ran))
		}
		done()
		if first, second := <-ran, <-ran; !first || !second {
			t.Error("one never ran")
		}
	})
}
