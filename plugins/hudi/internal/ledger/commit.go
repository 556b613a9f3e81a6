package ledger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/table"
)

// Work is one instant, worked out against a view of the table.
type Work struct {
	// Plan names every file that Write may write.
	Plan *table.Commit
	// Write writes the files. It calls pulse often, and before each file, and stops at its error.
	Write func(ctx context.Context, pulse func() error) (*table.Commit, error)
}

// Request asks for one instant.
type Request struct {
	Stages []string
	// Progress is what a coordinator's marker is to say afterwards.
	Progress Progress
	// Prepare changes nothing. It is called again for each try.
	Prepare func(ctx context.Context, view *table.View, at string) (Work, error)
}

const (
	// maxFailures bounds the tries of a commit that fail for a cause which may be another writer's doing.
	maxFailures = 8
	maxPatience = 10 * time.Minute
)

var errConflict = abi.Errorf(abi.Retryable, "another program keeps changing the Hudi table's timeline")

// committer is one call of Commit.
type committer struct {
	*Ledger
	Request
	// begun is the latest try, until its outcome is known.
	begun    *turn
	patience time.Duration
	failures int
	upkept   bool
}

// Commit returns once the instant is complete, through this call or, for a coordinator, an earlier one.
func (l *Ledger) Commit(ctx context.Context, request Request) error {
	c := &committer{Ledger: l, Request: request, patience: l.Patience}
	err := l.until(ctx, func(head *record) (bool, error) { return c.step(ctx, head) })
	if abi.KindOf(err) == abi.Retryable && c.begun != nil {
		return abi.Errorf(abi.OutcomeUnknown, "%w", err)
	}
	return err
}

func (c *committer) step(ctx context.Context, head *record) (done bool, err error) {
	if c.begun != nil && (head.Turn == nil || head.Turn.Time != c.begun.Time) {
		if done, err := c.conclude(ctx, head); done || err != nil {
			return done, err
		}
	}
	if err := c.checkFence(head); err != nil {
		return false, err
	}
	if marker := head.Sinks[c.Timeline].Done; c.Timeline != "" && marker.excludes(c.Progress) {
		return false, fmt.Errorf("epoch %d cannot be committed, since the table has epoch %d of this sink", c.Progress.Epoch, marker.Epoch)
	} else if c.Timeline != "" && marker.Stages == c.Progress.Stages && marker.Instants >= c.Progress.Instants {
		return true, nil
	}
	if !head.atRest() {
		return false, c.advance(ctx, head, c.Stages)
	}
	return c.try(ctx, head)
}

// conclude looks up what others have made of the latest try. A turn that is over and was not rolled back
// has been completed.
func (c *committer) conclude(ctx context.Context, head *record) (completed bool, err error) {
	t := c.begun
	switch {
	case head.Last < t.Time: // a slow listing of a folder can miss every record
		return false, abi.Errorf(abi.OutcomeUnknown, "the ledger does not show instant %s", t.Time)
	case len(head.RolledBack) == maxRolledBack && t.Time < head.RolledBack[0]:
		return false, abi.Errorf(abi.OutcomeUnknown, "the outcome of instant %s is no longer on record", t.Time)
	case !slices.Contains(head.RolledBack, t.Time):
		return true, nil
	}
	// Files may have been written after the rollback. Others wait longer next time, so that a slow commit gets through.
	c.begun, c.patience = nil, max(c.patience, min(2*c.patience, maxPatience))
	return false, c.Table.Remove(ctx, t.Paths...)
}

// try takes a turn. The view is read first, and holds if the turn's record is then the next.
func (c *committer) try(ctx context.Context, head *record) (done bool, err error) {
	next := head.next()
	view, work, err := c.prepare(ctx, head, next)
	if err != nil && c.moved(ctx, head) { // what it missed may have been committed or cleaned meanwhile
		return false, errOvertaken
	}
	if err == nil {
		err = c.put(ctx, next)
	}
	if err != nil {
		return false, err
	} else if next.Upkeep != nil {
		return false, c.carryOut(ctx, next)
	}
	c.begun = next.Turn
	decided, err := c.write(ctx, next, view, work)
	if err != nil {
		return false, c.giveUp(ctx, next, err)
	}
	return true, c.carryOut(ctx, decided)
}

// prepare fills in the next record: upkeep if that is due, and otherwise a turn.
func (c *committer) prepare(ctx context.Context, head, next *record) (view *table.View, work Work, err error) {
	if view, err = c.Table.View(ctx, head.Past); err != nil {
		return nil, work, err
	}
	if next.Last, err = view.Timeline.Next(time.Now(), head.Last); err != nil {
		return nil, work, err
	}
	if !c.upkept {
		if next.Upkeep, err = view.PlanUpkeep(ctx, c.Retain, next.Last); err != nil {
			if next.Upkeep = nil; !c.moved(ctx, head) {
				slog.Warn("cannot clean and archive the Hudi table", "error", err)
			}
		}
		if c.upkept = true; next.Upkeep != nil {
			return view, work, nil
		}
	}
	if work, err = c.Prepare(ctx, view, next.Last); err == nil {
		next.Turn = &turn{Time: next.Last, Timeline: c.Timeline, Progress: c.Progress, Stages: c.Stages, Patience: c.patience, Paths: work.Plan.Paths()}
	}
	return view, work, err
}

// write returns the record of the decision.
func (c *committer) write(ctx context.Context, own *record, view *table.View, work Work) (*record, error) {
	at := own.Turn.Time
	if err := c.Table.Begin(ctx, at, work.Plan); err != nil {
		return nil, err
	}
	last := time.Now()
	commit, err := work.Write(ctx, func() error {
		if time.Since(last) < c.patience/8 {
			return ctx.Err()
		} else if c.moved(ctx, own) {
			return errOvertaken
		}
		last = time.Now()
		return c.Table.Store.Put(ctx, c.pulseFile(), fmt.Appendf(nil, "%d %s %d\n", format, at, last.UnixNano()))
	})
	if err != nil {
		return nil, err
	}
	timeline, err := c.Table.ListTimeline(ctx)
	if err != nil {
		return nil, err
	} else if !timeline.Commit(at).Inflight || timeline.Overtaken(view.Timeline, at) {
		return nil, errConflict
	}
	decided := own.next()
	decided.Turn = new(*own.Turn)
	decided.Turn.Paths, decided.Turn.Decided = nil, commit
	return decided, c.put(ctx, decided)
}

// giveUp rolls a failed try back. If the next record is there already, be it a decision whose answer was lost,
// that says what has become of the try, and the cause no longer matters.
func (c *committer) giveUp(ctx context.Context, own *record, cause error) error {
	c.late = true
	if errors.Is(cause, errOvertaken) {
		return cause
	}
	err := c.rollBack(ctx, own)
	if err == nil {
		c.begun = nil
	}
	if c.failures++; c.failures < maxFailures && (errors.Is(err, errOvertaken) || errors.Is(cause, errConflict)) {
		return err
	}
	return cause
}
