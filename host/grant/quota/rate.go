package quota

import (
	"context"
	"runtime"
	"time"
)

// bursts says for how long an idle tenant can save up each rate.
var bursts = [Kinds]time.Duration{CPU: 250 * time.Millisecond, Bytes: time.Second, LogBytes: 16 * time.Second}

// compileBurst is the time on all cores that an idle tenant's compilers can take without waiting.
const compileBurst = 2 * time.Minute

// rate is a token bucket that can run into debt, since a cost is known only once it is spent.
type rate struct {
	// paid is when all that was spent will have been earned.
	paid time.Time
}

func (r *rate) spend(n, perSecond int64, burst time.Duration, now time.Time) (debt time.Duration) {
	if perSecond == Unlimited {
		*r = rate{}
		return 0
	}
	if r.paid.Before(now.Add(-burst)) {
		r.paid = now.Add(-burst)
	}
	r.paid = r.paid.Add(time.Duration(float64(n) / float64(perSecond) * float64(time.Second)))
	return max(r.paid.Sub(now), 0)
}

// Spend records the use of a rate, and returns how long the spender is to wait.
func (a *Account) Spend(k Kind, n int64) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	debt := a.spend(k, n)
	if debt > 0 {
		a.reached[k]++
		a.waits[k].add(time.Now(), debt)
	}
	return debt
}

// respite is the longest gap between two waits of one stretch.
const respite = time.Second

// stretch is a time in which a tenant's spenders wait again and again.
type stretch struct{ from, until time.Time }

func (s *stretch) add(now time.Time, debt time.Duration) {
	if now.Sub(s.until) > respite {
		s.from = now
	}
	if end := now.Add(debt); end.After(s.until) {
		s.until = end
	}
}

// Throttled returns since when a rate has made the tenant wait, and until when it will. Both are zero if it does not now.
func (a *Account) Throttled(k Kind) (since, until time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.waits[k]; time.Since(s.until) <= respite {
		return s.from, s.until
	}
	return since, until
}

func (a *Account) spend(k Kind, n int64) time.Duration {
	a.add(k, n)
	now := time.Now()
	debt := a.rates[k].spend(n, a.limits[k], bursts[k], now)
	// What the tenant has to wait more than a second for is its own affair, and must not stall the others.
	if beyond := debt - time.Second; beyond > 0 {
		n = max(n-int64(beyond.Seconds()*float64(a.limits[k])), 0)
	}
	return max(debt, a.host.rates[k].spend(n, a.host.limits[k], bursts[k], now))
}

// Allow spends unless the rate is in debt, for work that is dropped rather than delayed.
func (a *Account) Allow(k Kind, n int64) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.spend(k, 0) > 0 {
		a.reached[k]++
		return false
	}
	a.spend(k, n)
	return true
}

// Wait waits for a debt, or until ctx ends.
func Wait(ctx context.Context, debt time.Duration) error {
	if debt <= 0 {
		return nil
	}
	select {
	case <-time.After(debt):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Compile waits until the tenant may run one more compiler. Call the result when that has finished.
func (a *Account) Compile(ctx context.Context) (done func(), err error) {
	// A compiler cannot be slowed and uses every core, so the next one waits for its time.
	pay := func(took time.Duration) time.Duration {
		a.mu.Lock()
		defer a.mu.Unlock()
		perSecond := a.limits[CPU]
		if perSecond != Unlimited {
			perSecond = max(perSecond/int64(runtime.NumCPU()), 1)
		}
		return a.compiling.spend(int64(took), perSecond, time.Duration(float64(compileBurst)*1e9/float64(perSecond)), time.Now())
	}
	for {
		if err := Wait(ctx, pay(0)); err != nil {
			return nil, err
		}
		a.mu.Lock()
		freed := a.host.freed
		a.mu.Unlock()
		if a.take(Compiles, 1) == nil {
			break
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	began := time.Now()
	return func() {
		pay(time.Since(began))
		a.mu.Lock()
		defer a.mu.Unlock()
		a.add(Compiles, -1)
		close(a.host.freed)
		a.host.freed = make(chan struct{})
	}, nil
}
