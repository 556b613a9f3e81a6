package pipeline

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline/outlet"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

const (
	firstBackoff, lastBackoff = 200 * time.Millisecond, 30 * time.Second
	// listedPartitions is how many of a group's partitions its status names.
	listedPartitions = 100
)

// backoff returns the pause after so many failures in a row.
func backoff(failures int) time.Duration {
	if failures == 0 {
		return 0
	}
	most := min(firstBackoff<<min(failures-1, 10), lastBackoff)
	return most/2 + rand.N(most/2)
}

// group is a task group: a share of the partitions, and the one task after another that reads them.
type group struct {
	id         int
	partitions []string
	finished   bool
	rollovers  int
	// failures counts the tasks in a row that have failed without a mark, the last with lastErr.
	failures int
	lastErr  error

	// The rest is the task's. Its err and progressed are set when done closes.
	started    time.Time
	cancel     context.CancelFunc
	done       chan struct{}
	err        error
	progressed bool
}

func (g *group) running() bool { return !g.finished }

func (g *group) exited() bool {
	select {
	case <-g.done:
		return true
	default:
		return false
	}
}

// deal cuts partitions into consecutive runs whose lengths differ by at most one.
func deal(partitions []string, groups int) (runs [][]string) {
	groups = min(groups, len(partitions))
	for i := range groups {
		runs = append(runs, partitions[i*len(partitions)/groups:(i+1)*len(partitions)/groups])
	}
	return runs
}

// replan asks the source what is left, and deals again if that has a partition that no group reads.
func (r *run) replan() (finished bool, err error) {
	idle := r.active() == 0
	if idle { // what follows may rest on what is finished, as a stream does on its snapshot
		if err := cmp.Or(r.checkpoint(nil), r.awaitCommit()); err != nil {
			return false, err
		}
	}
	ctx, cancel := r.untilStop()
	defer cancel()
	var plan source.Plan
	err = r.contained(func() (err error) {
		plan, err = r.source.Plan(ctx, r.positions())
		return err
	})
	switch {
	case err != nil && r.stop.Err() != nil:
		return false, errStopped
	case abi.KindOf(err) == abi.Retryable && !idle:
		r.env.Log.Warn("cannot look for new partitions", "error", err)
		return false, nil
	case err != nil:
		return false, err
	}
	dealt := map[string]bool{}
	for _, g := range r.groups {
		for _, partition := range g.partitions {
			dealt[partition] = g.running()
		}
	}
	if r.plan = plan; slices.ContainsFunc(plan.Partitions, func(partition string) bool { return !dealt[partition] }) {
		return false, r.redeal()
	}
	return idle && plan.Refresh == 0, nil
}

// redeal commits before any partition changes hands, so that its rows cannot overtake each other.
func (r *run) redeal() error {
	if r.active() > 0 {
		if err := r.checkpoint(r.groups); err != nil {
			return err
		}
	}
	for _, g := range r.groups {
		<-g.done
	}
	r.groups = nil
	for id, partitions := range deal(r.plan.Partitions, cmp.Or(r.plan.Tasks, r.scaler.tasks)) {
		g := &group{id: id, partitions: partitions}
		r.groups = append(r.groups, g)
		r.startTask(g)
	}
	r.showGroups()
	return nil
}

func (r *run) active() (n int) {
	for _, g := range r.groups {
		if g.running() {
			n++
		}
	}
	return n
}

func (r *run) startTask(g *group) {
	ctx, cancel := context.WithCancel(r.ctx)
	pause := backoff(g.failures)
	g.started, g.cancel, g.done = time.Now().Add(pause), cancel, make(chan struct{})
	go func() {
		out := &output{run: r, ctx: ctx, router: outlet.Router{Group: g.id}}
		if g.err = quota.Wait(ctx, pause); g.err == nil {
			g.err = r.read(g.partitions, out)
		}
		g.progressed = out.marks > 0
		cancel()
		close(g.done)
		select {
		case r.exited <- struct{}{}:
		default:
		}
	}()
}

// read is a task. If it ends between two marks, the writers hold rows that no position accounts for, and
// so the whole run starts again.
func (r *run) read(partitions []string, out *output) error {
	account := r.tenant.Account
	if err := account.Take(quota.Streams, 1); err != nil {
		return err
	}
	defer account.Give(quota.Streams, 1)
	if account.Limit(quota.CPU) != quota.Unlimited {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		out.cpu = quota.ThreadTime()
	}
	err := r.contained(func() error { return r.source.Read(out.ctx, partitions, r.positions(), out) })
	if out.inside {
		r.fail(cmp.Or(err, errors.New("the source ended between two marks")))
		out.leave()
	}
	return cmp.Or(err, out.ctx.Err())
}

// reap looks at the tasks that have ended by themselves.
func (r *run) reap() error {
	defer r.showGroups()
	for _, g := range r.groups {
		if !g.running() || !g.exited() {
			continue
		}
		if g.progressed {
			g.failures = 0
		}
		switch {
		case r.ctx.Err() != nil:
			return context.Cause(r.ctx)
		case g.err == nil:
			g.finished = true
		case errors.Is(g.err, source.ErrReopen) || abi.KindOf(g.err) != abi.Retryable:
			return g.err
		default:
			g.failures, g.lastErr = g.failures+1, g.err
			r.env.Log.Warn("a task has failed, and starts again", "group", g.id, "error", g.err)
			r.board.change(func(s *Status) { s.Restarts++ })
			r.startTask(g)
		}
	}
	return nil
}

func (r *run) expired() (groups []*group) {
	for _, g := range r.groups {
		if g.running() && time.Since(g.started) >= r.settings.TaskDuration {
			groups = append(groups, g)
		}
	}
	return groups
}

// rollOver takes a checkpoint, at which the given groups get new tasks.
func (r *run) rollOver(groups []*group) error {
	if err := r.checkpoint(groups); err != nil {
		return err
	}
	for _, g := range groups {
		<-g.done
		g.rollovers, g.failures = g.rollovers+1, 0
		r.startTask(g)
	}
	r.showGroups()
	return nil
}

func (r *run) showGroups() {
	var shown []Group
	for _, g := range r.groups {
		if !g.running() {
			continue
		}
		one := Group{
			ID: g.id, Partitions: g.partitions[:min(len(g.partitions), listedPartitions)], PartitionCount: len(g.partitions),
			Started: g.started.UTC(), Rollovers: g.rollovers,
		}
		if g.failures > 0 && time.Since(g.started) < lagEvery {
			one.Error = g.lastErr.Error()
		}
		shown = append(shown, one)
	}
	r.board.change(func(s *Status) { s.Groups, s.ActiveGroups = shown, len(shown) })
}
