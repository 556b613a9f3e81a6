package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline/outlet"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/internal/faultpoint"
)

// stopGrace is how long a stop waits for the tasks to reach a mark.
const stopGrace = 15 * time.Second

// commit is a checkpoint on its way to the journal and the targets, while tasks fill the next epoch.
type commit struct {
	epoch   uint64
	sealed  []*outlet.Sealed
	changes source.Positions
	rows    int64
	// tables is empty unless their columns have changed.
	tables string

	done chan struct{}
	err  error
}

// checkpoint cuts the stream where every task is at a mark, and ends the tasks of some groups there. The
// others wait until the commit before is done, so that an epoch is never longer than the interval,
// however slow the target. After an error the run has failed.
func (r *run) checkpoint(ending []*group) (err error) {
	r.closeGate()
	defer r.gate.Unlock()
	defer func() {
		if err != nil {
			r.fail(err)
		}
	}()
	if err := context.Cause(r.ctx); err != nil {
		return err
	}
	for _, g := range ending {
		g.cancel()
	}
	c := &commit{epoch: r.epoch, sealed: make([]*outlet.Sealed, len(r.outlets)), done: make(chan struct{})}
	err = each(r.outlets, func(i int, o *outlet.Outlet) (err error) {
		c.sealed[i], err = o.Seal(r.ctx, c.epoch)
		return err
	})
	if err == nil {
		err = r.awaitCommit()
	}
	if err != nil {
		return err
	}
	r.mu.Lock()
	c.changes, c.rows, r.changes, r.rows = r.changes, r.rows, source.Positions{}, 0
	r.mu.Unlock()
	checkpoint, staged, err := r.gather(c)
	if err != nil || len(c.changes)+len(staged)+len(checkpoint.Letters) == 0 && c.rows == 0 {
		return err
	}
	r.commit = c
	r.epoch++
	go func() {
		defer close(c.done)
		if c.err = r.publish(c, checkpoint, staged); c.err != nil {
			r.fail(c.err)
		}
	}()
	return nil
}

// closeGate waits for the tasks' marks. A stop does not wait for ever: what has not been committed is
// read again.
func (r *run) closeGate() {
	closed := make(chan struct{})
	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case <-closed:
			return
		case <-r.stop.Done():
		}
		select {
		case <-closed:
		case <-time.After(stopGrace):
			r.env.Log.Warn("stopping without a last commit, since the source is in the middle of rows that must be committed together")
			r.fail(errStopped)
		}
	})
	r.gate.Lock()
	close(closed)
	watcher.Wait()
}

func (r *run) gather(c *commit) (checkpoint journal.Checkpoint, staged []*outlet.Sealed, err error) {
	checkpoint = journal.Checkpoint{Epoch: c.epoch, Changes: stored(c.changes), Letters: map[*journal.Timeline][][]byte{}}
	checkpoint.Changes[epochName] = jsonOf(c.epoch)
	var tables []source.Table
	for i, part := range c.sealed {
		hasRows, err := part.Join(r.ctx, &checkpoint)
		if err != nil {
			return checkpoint, nil, err
		} else if hasRows {
			staged = append(staged, part)
		}
		tables = append(tables, r.outlets[i].Table())
	}
	if text := jsonOf(tables); text != r.tables && len(tables) > 0 {
		checkpoint.Changes[tablesName], c.tables = text, text
	}
	return checkpoint, staged, nil
}

func (r *run) awaitCommit() error {
	c := r.commit
	if c == nil {
		return nil
	}
	if <-c.done; c.tables != "" {
		r.tables = c.tables
	}
	r.commit = nil
	return c.err
}

// publish has the journal prepare the commits together with the positions, and only once every target
// has its rows lets the positions count, and tells the source.
func (r *run) publish(c *commit, checkpoint journal.Checkpoint, staged []*outlet.Sealed) error {
	if err := r.keep(r.hard, c.changes); err != nil {
		return err
	}
	if err := r.lease.Prepare(r.hard, checkpoint); err != nil {
		return err
	}
	if len(staged) > 0 {
		faultpoint.Reach(faultpoint.AfterPrepare)
		err := each(staged, func(_ int, part *outlet.Sealed) error { return part.Commit(r.hard, c.epoch) })
		if abi.KindOf(err) == abi.BadData {
			return r.rollBack(staged[0], c.epoch, err)
		} else if err == nil {
			_, err = r.lease.Conclude(r.hard)
		}
		if err != nil {
			return err
		}
	}
	if confirmer, ok := r.source.(source.Confirmer); ok {
		confirmer.Confirm(c.changes)
	}
	r.board.change(func(s *Status) {
		if s.Committed += c.rows; c.rows > 0 {
			s.Epoch, s.LastCommit = c.epoch, time.Now().UTC()
		}
	})
	return nil
}

// rollBack follows a commit that the target has refused as a whole, such as for one of its rows. The source
// is then read again from the earlier positions, where the row may have been mended.
func (r *run) rollBack(part *outlet.Sealed, epoch uint64, refusal error) error {
	if done, _ := r.lease.RollBack(r.hard, false); !done {
		return refusal
	}
	part.Sweep(r.hard)
	if _, err := r.lease.Conclude(r.hard); err != nil {
		return err
	}
	row, _ := errors.AsType[*abi.Error](refusal)
	return fmt.Errorf("%w; epoch %d was rolled back, and is read again at the next start; if a row is at fault, first mend it or the target, or give the sink on_error = dead-letter", row, epoch)
}

// each runs work on all items at once, and returns the first failure.
func each[T any](items []T, work func(int, T) error) error {
	errs := make([]error, len(items))
	var working sync.WaitGroup
	for i, item := range items {
		working.Go(func() { errs[i] = work(i, item) })
	}
	working.Wait()
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}
