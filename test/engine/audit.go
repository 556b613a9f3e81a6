package engine

import (
	"errors"
	"fmt"
)

// ErrViolation marks a broken guarantee, as opposed to a stream that a fault ended.
var ErrViolation = errors.New("violation")

func violation(format string, values ...any) error {
	return fmt.Errorf("%w: %s", ErrViolation, fmt.Sprintf(format, values...))
}

// Row is unique by ID. Run tells a row that was committed from the same row of a run that was lost.
type Row struct {
	ID  int64
	Run int32
}

// Audit knows which rows may be visible and which must be.
type Audit struct {
	Target Target
	// Local is for a sink without a coordinator, whose rows may come early and again, but must come.
	Local bool
	// allowed holds, by id, the run of each row whose commit has been sent.
	allowed []int32
	seen    []bool
	// Rows below answered have had their commit answered, and rows below verified were then found.
	answered, verified int64
}

func (a *Audit) allow(c checkpoint) {
	for int64(len(a.allowed)) < c.end {
		a.allowed = append(a.allowed, c.run)
	}
	a.reach(c.end)
}

func (a *Audit) reach(end int64) {
	a.seen = append(a.seen, make([]bool, max(0, end-int64(len(a.seen))))...)
}

// Verified returns how many rows have been committed and found.
func (a *Audit) Verified() int64 { return a.verified }

// Check takes the target's rows, and returns a violation if one is early, doubled or lost.
func (a *Audit) Check() error {
	rows, err := a.Target.Take()
	if err != nil {
		return violation("%v", err)
	}
	for _, r := range rows {
		switch {
		case a.Local:
			a.reach(r.ID + 1)
		case r.ID >= int64(len(a.allowed)):
			return violation("row %d is visible before its commit", r.ID)
		case r.Run != a.allowed[r.ID]:
			return violation("row %d is visible from run %d, which was never committed", r.ID, r.Run)
		case a.seen[r.ID]:
			return violation("row %d is doubled", r.ID)
		}
		a.seen[r.ID] = true
	}
	for ; a.verified < a.answered; a.verified++ {
		if !a.seen[a.verified] {
			return violation("row %d is lost", a.verified)
		}
	}
	return nil
}

// CheckStaging returns a violation if anything is staged.
func (a *Audit) CheckStaging() error {
	if left, err := a.Target.Staged(); err != nil || len(left) > 0 {
		return violation("left in staging: %v (%v)", left, err)
	}
	return nil
}
