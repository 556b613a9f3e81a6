package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline/outlet"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

// run is one stretch of a pipeline's life, under one generation of its lease.
type run struct {
	*binding
	journal *journal.Journal
	lease   *journal.Lease
	board   *board

	// A run that is asked to stop commits what it has. One that fails does not, but lets a commit that
	// has begun go on, until hard ends.
	hard, ctx, stop context.Context
	fail            context.CancelCauseFunc

	source  source.Source
	outlets []*outlet.Outlet
	limiter *rate.Limiter

	// gate is held, shared, by each task from its first row to its mark, and by a checkpoint alone.
	gate sync.RWMutex
	// epoch is the open one. It changes under the gate, or by the only task.
	epoch uint64

	mu sync.Mutex
	// marked are the positions that tasks have reached. Of those, changes and rows are since the last checkpoint.
	marked, changes source.Positions
	rows            int64

	// The rest belongs to the goroutine that supervises.
	tables   string
	commit   *commit
	plan     source.Plan
	groups   []*group
	scaler   scaler
	exited   chan struct{}
	requests chan request
}

// request is an order for a run.
type request struct {
	Order
	done chan error
}

var (
	errStopped = errors.New("the pipeline was stopped")
	errRevoked = abi.Errorf(abi.Retryable, "the tenant's grants or secrets have changed")
)

// carryOut returns nil when the source is finished and committed, and errStopped after a stop.
func (r *run) carryOut() (err error) {
	defer r.close()
	defer context.AfterFunc(r.revoked, func() { r.fail(errRevoked) })()
	starting, cancel := r.untilStop()
	err = r.start(starting)
	if cancel(); err == nil {
		err = r.supervise()
	} else if r.stop.Err() != nil {
		return errStopped
	}
	if cause := context.Cause(r.ctx); err != nil && cause != nil {
		return cause
	}
	return err
}

// untilStop is for work that a stop need not wait for.
func (r *run) untilStop() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(r.ctx)
	unwatch := context.AfterFunc(r.stop, cancel)
	return ctx, func() {
		unwatch()
		cancel()
	}
}

func (r *run) close() {
	r.fail(errStopped)
	for _, g := range r.groups {
		<-g.done
	}
	_ = r.awaitCommit() // whose failure the next run meets again
	for _, o := range r.outlets {
		o.Close(r.hard)
	}
	if r.source != nil {
		r.source.Close()
	}
}

// settle finishes the checkpoint that an earlier run left prepared, and returns where that leaves the pipeline.
func (b *binding) settle(ctx context.Context, j *journal.Journal, lease *journal.Lease) (state, error) {
	at, prepared, err := loadState(ctx, j, b.env.ID)
	if err != nil || prepared == nil {
		return at, err
	}
	for _, table := range prepared.tables {
		err := b.target.Finish(ctx, table, len(prepared.tables) > 1)
		if abi.KindOf(err) == abi.BadData {
			if done, _ := lease.RollBack(ctx, false); done {
				b.env.Log.Warn("the target refused a prepared epoch", "epoch", prepared.epoch, "error", err)
				break
			}
		}
		if err != nil {
			return at, err
		}
	}
	tookEffect, err := lease.Conclude(ctx)
	if tookEffect {
		at = *prepared
	} else if err == nil {
		b.env.Log.Warn("an epoch was given up, so its rows are read again", "epoch", prepared.epoch)
	}
	return at, err
}

func (r *run) start(ctx context.Context) error {
	defer r.board.expect("")
	r.board.expect("it is still finishing the commit of an earlier run")
	at, err := r.settle(ctx, r.journal, r.lease)
	if err == nil && at.head != headOf(r.kind) && at.fits(r.kind) == nil {
		at.head = headOf(r.kind)
		err = r.lease.Prepare(ctx, journal.Checkpoint{Changes: map[string]string{headName: jsonOf(at.head)}})
	}
	if err != nil {
		return err
	}
	r.marked, r.changes, r.tables, r.epoch = maps.Clone(at.source), source.Positions{}, jsonOf(at.tables), at.epoch
	if n := r.target.RowsPerSecond; n > 0 {
		r.limiter = rate.NewLimiter(rate.Limit(n), n)
	}
	r.board.expect("it is still opening its source")
	r.env.OnEmpty = func() { r.board.change(func(s *Status) { s.Error, r.board.stall = "", "" }) }
	if r.source, err = r.open(ctx, at, r); err != nil {
		return err
	}
	r.board.expect("it is still opening its sink")
	return r.openOutlets(ctx, at)
}

func (r *run) openOutlets(ctx context.Context, at state) error {
	tables := r.source.Tables()
	if err := r.target.CheckApart(ctx, tables); err != nil {
		return err
	}
	var gained []abi.Alteration
	for _, table := range tables {
		first, change := r.startOf(at, table)
		o, err := r.target.Open(ctx, first, len(tables) > 1)
		if err != nil {
			return err
		}
		r.outlets, gained = append(r.outlets, o), append(gained, change)
		last, err := o.Timeline().LastEpoch(ctx)
		if err != nil {
			return err
		}
		r.epoch = max(r.epoch, last)
	}
	r.epoch++
	for i, change := range gained {
		if len(change.Add) > 0 {
			if err := r.alter(i, tables[i].Schema, change); err != nil {
				return err
			}
		}
	}
	return nil
}

// Initialize implements source.Store.
func (r *run) Initialize(ctx context.Context, positions source.Positions) error {
	if err := r.keep(ctx, positions); err != nil {
		return err
	}
	if err := r.lease.Initialize(ctx, stored(positions)); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.marked.Apply(positions)
	return nil
}

// keep charges the tenant for positions that the journal is about to take.
func (r *run) keep(ctx context.Context, positions source.Positions) error {
	size := 0
	for name, value := range positions {
		size += len(name) + len(value)
	}
	return r.tenant.Account.Store(ctx, int64(size))
}

func (r *run) positions() source.Positions {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.marked)
}

// supervise deals the partitions, and then takes checkpoints until the run ends.
func (r *run) supervise() error {
	r.board.change(func(s *Status) { s.State, s.Error, s.Sinks = Running, "", r.timelines() })
	watching, stopWatching := r.untilStop()
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stopWatching()
	watcher.Go(func() { r.watchLag(watching) })

	interval := r.settings.Interval * time.Duration(r.target.CheckpointsPerCommit)
	due, refresh, scale := time.NewTimer(interval), time.NewTimer(0), time.NewTicker(lagEvery)
	defer scale.Stop()
	for {
		var err error
		select {
		case <-r.ctx.Done():
			return context.Cause(r.ctx)
		case <-r.stop.Done():
			return r.end(errStopped)
		case <-due.C:
			err = r.rollOver(r.expired())
			due.Reset(interval)
		case <-refresh.C:
			var finished bool
			if finished, err = r.replan(); finished {
				return r.end(nil)
			} else if r.plan.Refresh > 0 {
				refresh.Reset(r.plan.Refresh)
			}
		case <-r.exited:
			if err = r.reap(); err == nil && r.active() == 0 {
				refresh.Reset(0)
			}
		case <-scale.C:
			err = r.scale()
		case order := <-r.requests:
			err = r.obey(order)
		}
		if err != nil {
			return r.end(err)
		}
	}
}

// end commits what the tasks have marked, unless the run has failed, and returns why it is over.
func (r *run) end(why error) error {
	if err := r.checkpoint(r.groups); err != nil {
		return err
	}
	if err := r.awaitCommit(); err != nil {
		return err
	}
	return why
}

func (r *run) timelines() (ids []string) {
	for _, o := range r.outlets {
		ids = append(ids, o.Timeline().ID)
	}
	return ids
}

// obey answers once the order's commit is done. Its own error is one that ends the run.
func (r *run) obey(order request) error {
	var named []*group
	for _, g := range r.groups {
		if g.running() && (len(order.Groups) == 0 || order.names(g.id)) {
			named = append(named, g)
		}
	}
	var err error
	unknown := slices.IndexFunc(order.Groups, func(id int) bool {
		return !slices.ContainsFunc(named, func(g *group) bool { return g.id == id })
	})
	switch {
	case order.Verb == Checkpoint && unknown >= 0:
		order.done <- abi.Errorf(abi.InvalidConfig, "the pipeline has no active task group %d", order.Groups[unknown])
		return nil
	case order.Verb == Checkpoint:
		err = r.rollOver(nil)
	case len(named) > 0:
		err = r.rollOver(named)
	}
	if err == nil {
		err = r.awaitCommit()
	}
	order.done <- err
	return err
}
