// Package ledger lets any number of processes commit to one Hudi table, which has no compare-and-set of its
// own. They agree through numbered records, each of which only one of them can create:
//
//	at rest ─► turn ─► turn, decided ─► at rest
//	             └───► rollback ──────► at rest
//	at rest ─► upkeep ────────────────► at rest
//
// A turn's files are written by its owner alone. The record after it is either the owner's decision or
// anybody's rollback, so an instant is never both completed and rolled back. Every other step is spelled out
// in its record, and whoever finds it there carries it out. Nothing is therefore held by a process that has
// died or sleeps. Clocks only say how long to wait before a rollback, which is safe at any moment.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/table"
)

// Ledger is one process's access to a table's records.
type Ledger struct {
	Table *table.Table
	// Timeline and Generation are those of a coordinator. A writer has neither.
	Timeline   string
	Generation uint64
	// Patience is how long others wait for this process, and Retain the commits that upkeep leaves, or 0.
	Patience time.Duration
	Retain   int

	// watched is what the turn that is being waited for last showed, at the time since.
	watched string
	since   time.Time
	// late is set when this process may have put files on the timeline after the ledger had gone on.
	late bool
}

// look returns the last record, after taking back what this process wrote too late.
func (l *Ledger) look(ctx context.Context) (*record, error) {
	head, err := l.head(ctx)
	if err != nil || !l.late {
		return head, err
	}
	timeline, err := l.Table.ListTimeline(ctx)
	if err == nil {
		_, err = l.Table.Sweep(ctx, timeline, head.Past)
	}
	l.late = err != nil
	return head, err
}

func (l *Ledger) checkFence(head *record) error {
	if newer := head.Sinks[l.Timeline].Generation; l.Generation > 0 && newer > l.Generation {
		return abi.Errorf(abi.Fenced, "coordinator %d has taken over the Hudi table at %s from this one, %d", newer, l.Table.Path, l.Generation)
	}
	return nil
}

// Fence records the coordinator's generation, after which no earlier one can complete another instant.
func (l *Ledger) Fence(ctx context.Context) error {
	return l.until(ctx, func(head *record) (bool, error) {
		own := head.Sinks[l.Timeline]
		if own.Generation >= l.Generation {
			return true, l.checkFence(head)
		} else if !head.atRest() {
			return false, l.advance(ctx, head, nil)
		}
		next := head.next()
		own.Generation = l.Generation
		next.Sinks[l.Timeline] = own
		return true, l.put(ctx, next)
	})
}

// Abort makes sure that no commit of the stages is under way, and that none which was rolled back has left a
// file. With forget, it drops a timeline's marker.
func (l *Ledger) Abort(ctx context.Context, stages []string, forget bool) error {
	return l.until(ctx, func(head *record) (bool, error) {
		_, known := head.Sinks[l.Timeline]
		switch {
		case head.Rollback != nil || head.Turn.hasAny(stages) || forget && known && !head.atRest():
			return false, l.advance(ctx, head, stages)
		case forget && known:
			next := head.next()
			delete(next.Sinks, l.Timeline)
			return false, l.put(ctx, next)
		}
		return true, l.Table.RemoveLate(ctx, head.Past)
	})
}

func (t *turn) hasAny(stages []string) bool {
	return t != nil && slices.ContainsFunc(t.Stages, func(id string) bool { return slices.Contains(stages, id) })
}

// until shows step the last record, again and again, until it is done or fails.
func (l *Ledger) until(ctx context.Context, step func(head *record) (done bool, err error)) error {
	for {
		head, err := l.look(ctx)
		if err != nil {
			return err
		}
		if done, err := step(head); !errors.Is(err, errOvertaken) && (done || err != nil) {
			return err
		}
	}
}

// advance takes a table that is not at rest a step further, or waits a moment for a turn's owner. It does
// not wait for a turn of the stages, or for one of this coordinator or a predecessor.
func (l *Ledger) advance(ctx context.Context, head *record, stages []string) error {
	switch t := head.Turn; {
	case t == nil:
		return l.carryOut(ctx, head)
	case t.Decided != nil:
		return l.resume(ctx, head)
	case !t.hasAny(stages) && (l.Generation == 0 || t.Timeline != l.Timeline):
		if alive, err := l.watch(ctx, head); alive || err != nil {
			return err
		}
	}
	return l.rollBack(ctx, head)
}

func (l *Ledger) pulseFile() string { return l.Table.Own("pulse") }

// watch pauses, unless the turn has shown no sign of life for as long as it asked others to wait.
func (l *Ledger) watch(ctx context.Context, head *record) (alive bool, err error) {
	pulse, err := l.Table.Store.Get(ctx, l.pulseFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	if sign := fmt.Sprint(head.number, " ", string(pulse)); sign != l.watched {
		l.watched, l.since = sign, time.Now()
	}
	waited := time.Since(l.since)
	if waited > head.Turn.Patience {
		return false, nil
	}
	select {
	case <-time.After(min(10*time.Millisecond+waited/4, 500*time.Millisecond)):
		return true, nil
	case <-ctx.Done():
		return false, abi.Errorf(abi.Retryable, "waiting for instant %s of another writer: %w", head.Turn.Time, ctx.Err())
	}
}

// rollBack decides against the turn in the record, and undoes it.
func (l *Ledger) rollBack(ctx context.Context, head *record) error {
	timeline, err := l.Table.ListTimeline(ctx)
	if err != nil {
		return err
	}
	next, t := head.next(), head.Turn
	if next.Last, err = timeline.Next(time.Now(), head.Last); err != nil {
		return err
	}
	next.Rollback = &table.Rollback{Time: next.Last, Commit: t.Time, Paths: t.Paths}
	if t.Decided != nil {
		next.Rollback.Paths = t.Decided.Paths()
	}
	next.RolledBack = append(next.RolledBack[max(0, len(next.RolledBack)+1-maxRolledBack):], t.Time)
	if err := l.put(ctx, next); err != nil {
		return err
	}
	return l.carryOut(ctx, next)
}

// resume completes a turn that another process decided, unless one of Hudi's own writers, which roll back
// whatever they find pending, has been there first.
func (l *Ledger) resume(ctx context.Context, head *record) error {
	timeline, err := l.Table.ListTimeline(ctx)
	if err != nil {
		return err
	}
	instant := timeline.Commit(head.Turn.Time)
	if instant.Inflight && !instant.Completed {
		return l.carryOut(ctx, head)
	}
	if !instant.Completed {
		if archived, err := l.Table.WasArchived(ctx, timeline, instant.Time); err != nil {
			return err
		} else if !archived {
			return l.rollBack(ctx, head)
		}
	}
	return l.put(ctx, head.outcome())
}

// carryOut does what the record has decided, and brings the table to rest.
func (l *Ledger) carryOut(ctx context.Context, r *record) (err error) {
	switch {
	case r.Rollback != nil:
		err = l.Table.Roll(ctx, r.Rollback)
	case r.Upkeep != nil:
		err = l.Table.Keep(ctx, r.Upkeep)
	default:
		err = l.Table.Complete(ctx, r.Turn.Time, r.Turn.Decided)
	}
	if err == nil {
		err = l.put(ctx, r.outcome())
	}
	l.late = l.late || err != nil
	return err
}

// outcome returns the record that follows once this one has been carried out.
func (r *record) outcome() *record {
	next := r.next()
	if r.Upkeep != nil {
		next.Archived, next.Archive = r.Upkeep.Earliest, r.Upkeep.Archive
	} else if r.Turn != nil && r.Turn.Timeline != "" {
		next.Sinks[r.Turn.Timeline] = sink{Generation: r.Sinks[r.Turn.Timeline].Generation, Done: r.Turn.Progress}
	}
	return next
}
