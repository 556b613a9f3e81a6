// Package quota counts what a tenant uses against its limits, and all tenants against the host's.
//
// An amount, such as memory, is taken and given back, and refused at its limit. A rate, such as CPU,
// is spent first and paid for by waiting.
package quota

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
)

// ErrReached is in the chain of an Account's own refusals.
var ErrReached = errors.New("reached")

// Account is one tenant's use, or the whole host's. It is safe for concurrent use.
type Account struct {
	tenant  string
	host    *Account // nil in the host's own
	refused func(error)
	disk    disk

	// mu is the host's, shared by its tenants.
	mu      *sync.Mutex
	limits  Limits
	used    [Kinds]int64
	reached [Kinds]int64
	rates   [Kinds]rate
	waits   [Kinds]stretch
	// compiling is the CPU that compilers have taken. It is paced apart from the streams' own, which
	// would otherwise stand still after every push.
	compiling rate
	freed     chan struct{} // in the host's: closed when a compiler finishes
}

// NewHost returns the account that holds the ceiling.
func NewHost(ceiling Limits) *Account {
	return &Account{mu: &sync.Mutex{}, limits: ceiling, freed: make(chan struct{})}
}

// Tenant returns a new account below the host's. It tells refused of each refusal, and asks measure
// for the bytes that the tenant has stored. Either may be nil.
func (a *Account) Tenant(name string, limits Limits, refused func(error), measure func(context.Context) (int64, error)) *Account {
	return &Account{tenant: name, host: a, mu: a.mu, limits: limits, refused: refused, disk: disk{measure: measure, turn: make(chan struct{}, 1)}}
}

// SetLimits takes effect at the next use. Nothing that is held is taken away.
func (a *Account) SetLimits(limits Limits) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.limits = limits
}

// Limit returns one limit.
func (a *Account) Limit(k Kind) int64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.limits[k]
}

// Usage is where one quota stands.
type Usage struct {
	// Used is the amount held, or of a rate all that was ever spent.
	Used, Limit int64
	// Reached counts the refusals, waits and dropped log lines.
	Reached int64
}

// Usage returns where each quota stands.
func (a *Account) Usage() (all [Kinds]Usage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for k := range Kinds {
		all[k] = Usage{a.used[k], a.limits[k], a.reached[k]}
	}
	return all
}

// Take takes an amount, or else returns an error of the kind abi.Exhausted that names the quota.
func (a *Account) Take(k Kind, n int64) error {
	if full := a.take(k, n); full != nil {
		return a.refuse(k, full)
	}
	return nil
}

// take returns the account that has no room, if any.
func (a *Account) take(k Kind, n int64) (full *Account) {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case n <= 0:
	case n > a.limits[k]-a.used[k]:
		return a
	case kinds[k].summed && n > a.host.limits[k]-a.host.used[k]:
		return a.host
	}
	a.add(k, n)
	return nil
}

func (a *Account) add(k Kind, n int64) {
	a.used[k] += n
	a.host.used[k] += n
}

// Give gives back what was taken.
func (a *Account) Give(k Kind, n int64) { a.take(k, -n) }

// Check refuses an amount that alone is above a limit.
func (a *Account) Check(k Kind, n int64) error {
	if n > a.Limit(k) {
		return a.refuse(k, a)
	}
	return nil
}

func (a *Account) refuse(k Kind, full *Account) error {
	who, what := fmt.Sprintf("tenant %q has", a.tenant), "its quota"
	if full != a {
		who, what = "all tenants together have", "the host's ceiling on the quota"
	}
	return a.Note(k, abi.Errorf(abi.Exhausted, "%s %w %s %s of %s", who, ErrReached, what, k, k.Format(full.Limit(k))))
}

// Note records a refusal that was decided elsewhere, and returns it.
func (a *Account) Note(k Kind, refusal error) error {
	a.mu.Lock()
	a.reached[k]++
	a.mu.Unlock()
	if a.refused != nil {
		a.refused(refusal)
	}
	return refusal
}

// Hold is one owner's part of an amount. It is not safe for concurrent use.
type Hold struct {
	account *Account
	kind    Kind
	n       int64
}

// Hold returns a part that is empty.
func (a *Account) Hold(k Kind) Hold { return Hold{account: a, kind: k} }

// Set makes the part n. If that is refused, the part stays as it was.
func (h *Hold) Set(ctx context.Context, n int64) (err error) {
	switch {
	case n == h.n:
	case h.kind == Disk:
		err = h.account.takeDisk(ctx, n-h.n, false)
	default:
		err = h.account.Take(h.kind, n-h.n)
	}
	if err == nil {
		h.n = n
	}
	return err
}

// Size returns the part.
func (h *Hold) Size() int64 { return h.n }

// Release empties the part.
func (h *Hold) Release() {
	h.account.Give(h.kind, h.n)
	h.n = 0
}
