package chaos

import (
	"errors"
	"fmt"
)

// errViolation marks a broken guarantee, as opposed to a stream that a fault ended.
var errViolation = errors.New("violation")

func violation(format string, values ...any) error {
	return fmt.Errorf("%w: %s", errViolation, fmt.Sprintf(format, values...))
}

// row is unique by ID. Run tells a row that was committed from the same row of a run that was lost.
type row struct {
	ID  int64
	Run int32
}

// audit knows which rows may be visible and which must be.
type audit struct {
	target target
	// allowed holds, by id, the run of each row whose commit has been sent.
	allowed []int32
	seen    []bool
	// Rows below answered have had their commit answered, and rows below verified were then found.
	answered, verified int64
}

func (a *audit) allow(c checkpoint) {
	for int64(len(a.allowed)) < c.end {
		a.allowed, a.seen = append(a.allowed, c.run), append(a.seen, false)
	}
}

func (a *audit) check() error {
	rows, err := a.target.take()
	if err != nil {
		return violation("%v", err)
	}
	for _, r := range rows {
		switch {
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

func (a *audit) checkStaging() error {
	if left, err := a.target.staged(); err != nil || len(left) > 0 {
		return violation("left in staging: %v (%v)", left, err)
	}
	return nil
}
