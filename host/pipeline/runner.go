package pipeline

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/spec"
	"github.com/sinkhost/sinkhost/host/sink"
)

// reportEvery is how often the holder of a pipeline tells the other hosts of a shared journal its status.
const reportEvery = time.Second

// runner holds one pipeline's lease.
type runner struct {
	Config
	owner
	info journal.Pipeline
	// definition returns the latest.
	definition func(context.Context) (spec.Spec, error)
	// passive says that it only carries out orders.
	passive bool
	log     *slog.Logger
	board   board
	lease   atomic.Pointer[journal.Lease]

	// orders reach the runner itself, and requests the run, while there is one.
	orders, requests chan request
	ended            chan struct{}

	// The rest belongs to the goroutine that attends.
	suspended bool
	// stopRun asks the run to commit and end, and abortRun does not wait for that.
	stopRun, abortRun context.CancelFunc
	// outcome is nil between runs.
	outcome chan error
	// again is nil unless another run is due.
	again    <-chan time.Time
	failures int
	// committed is the count of rows when the run began.
	committed int64
	began     time.Time
}

func (c Config) newRunner(o owner, info journal.Pipeline, lease *journal.Lease) *runner {
	r := &runner{
		Config: c, owner: o, info: info, log: o.log(info.Name), suspended: info.Suspended,
		orders: make(chan request), requests: make(chan request), ended: make(chan struct{}),
	}
	r.lease.Store(lease)
	r.board.current = Status{Name: info.Name, Tenant: info.Tenant, State: Starting, Generation: lease.Generation}
	return r
}

var errTerminated = errors.New("the pipeline was terminated")

// attend makes runs and carries out orders until stop ends, after which a last commit may take until
// hard ends. It returns early if the pipeline is no longer this host's; and in the foreground, once it is
// finished or has failed.
func (r *runner) attend(hard, stop context.Context) (err error) {
	defer close(r.ended)
	reporting, stopReporting := context.WithCancel(hard)
	lost := make(chan struct{})
	var reporter sync.WaitGroup
	if r.Host.Journal.Shared() {
		reporter.Go(func() { r.keepReporting(reporting, lost) })
	}
	defer func() {
		stopReporting()
		reporter.Wait()
		r.resign(hard)
	}()
	if r.suspended {
		r.show(Suspended, nil)
	} else {
		r.startSoon(0)
	}
	for {
		select {
		case <-stop.Done():
			return r.halt()
		case <-lost:
			_ = r.halt() // which cannot commit
			return journal.ErrLeaseLost
		case <-r.again:
			r.begin(hard)
		case outcome := <-r.outcome:
			if over := r.follow(outcome); over {
				return outcome
			}
		case order := <-r.orders:
			err := r.obey(hard, order.Order)
			if order.done <- err; order.Verb == Terminate && err == nil {
				return errTerminated
			}
		}
	}
}

func (r *runner) startSoon(pause time.Duration) {
	if !r.passive {
		r.again = time.After(pause)
	}
}

func (r *runner) show(state State, err error) {
	r.board.change(func(s *Status) {
		if s.State, s.Groups, s.ActiveGroups, s.Lag = state, nil, 0, nil; err != nil {
			s.Error = err.Error()
		} else if state != Starting {
			s.Error = ""
		}
	})
}

// bound binds the latest definition, under a new generation of the lease.
func (r *runner) bound(ctx context.Context) (*binding, *journal.Lease, error) {
	lease, err := r.Host.Journal.Claim(ctx, r.info.ID)
	if err != nil {
		return nil, nil, err
	}
	r.lease.Store(lease)
	r.board.change(func(s *Status) { s.Generation = lease.Generation })
	definition, err := r.definition(ctx)
	if err != nil {
		return nil, lease, err
	}
	b, err := r.bind(r.owner, r.info.ID, definition, false)
	return b, lease, err
}

func (r *runner) begin(hard context.Context) {
	hard, abortRun := context.WithCancel(hard)
	stop, stopRun := context.WithCancel(hard)
	outcome := make(chan error, 1)
	r.again, r.stopRun, r.abortRun, r.outcome = nil, stopRun, abortRun, outcome
	r.committed, r.began = r.board.status().Committed, time.Now()
	r.show(Starting, nil)
	go func() {
		defer abortRun()
		b, lease, err := r.bound(hard)
		if err == nil {
			one := &run{
				binding: b, journal: r.Host.Journal, lease: lease, board: &r.board, hard: hard, stop: stop,
				scaler: scaler{Scaling: b.settings.Scaling, tasks: b.settings.Tasks}, exited: make(chan struct{}, 1), requests: r.requests,
			}
			one.ctx, one.fail = context.WithCancelCause(hard)
			err = one.carryOut()
		}
		outcome <- err
	}()
}

// halt stops the run, if there is one, and returns why it could not commit.
func (r *runner) halt() error {
	if r.again = nil; r.outcome == nil {
		return nil
	}
	r.stopRun()
	r.board.change(func(s *Status) { s.State = Stopping })
	err := <-r.outcome
	switch r.outcome = nil; {
	case err == nil:
		r.show(Finished, nil)
	case errors.Is(err, errStopped) || errors.Is(err, source.ErrReopen):
		return nil
	case r.operator:
		r.show(Failed, err)
	}
	return err
}

// mendable are the failures that only someone's action ends.
var mendable = []abi.ErrorKind{abi.InvalidConfig, abi.TargetMismatch, abi.BadData, abi.Denied}

// follow decides what comes after a run, and reports whether the runner is to end.
func (r *runner) follow(outcome error) (over bool) {
	status := r.board.status()
	if r.outcome = nil; status.Committed > r.committed || time.Since(r.began) > 2*lastBackoff {
		r.failures = 0
	}
	kind := abi.KindOf(outcome)
	switch {
	case outcome == nil:
		r.log.Info("finished", "rows", status.Committed)
		r.show(Finished, nil)
		return r.operator
	case errors.Is(outcome, source.ErrReopen):
		r.startSoon(0)
		return false
	case errors.Is(outcome, journal.ErrLeaseLost) || r.Host.Tenants.Named(r.tenant.Name) != r.tenant:
		return true
	// Someone is watching a pipeline in the foreground, and wants to hear at once if it cannot even start.
	case r.operator && (status.Sinks == nil || !sink.Passing(outcome) && kind != abi.Fenced):
		r.show(Failed, outcome)
		return true
	case slices.Contains(mendable, kind):
		r.log.Error("the pipeline has failed, and waits to be resumed", "error", outcome)
		r.show(Failed, outcome)
		return false
	}
	r.failures++
	pause := backoff(r.failures)
	r.log.Warn("the pipeline has failed, and starts again", "in", pause.Round(time.Millisecond).String(), "error", outcome)
	r.show(Retrying, outcome)
	r.board.change(func(s *Status) { s.Restarts++ })
	r.startSoon(pause)
	return false
}

// keepReporting closes lost once another host has the pipeline.
func (r *runner) keepReporting(ctx context.Context, lost chan<- struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(reportEvery):
		}
		if err := r.report(ctx); errors.Is(err, journal.ErrLeaseLost) {
			// The generation may only have been raised by this runner itself.
			if now, err := r.Host.Journal.Pipelines(ctx, r.info.Tenant, r.info.Name); err == nil && (len(now) == 0 || !now[0].Mine) {
				close(lost)
				return
			}
		}
	}
}

func (r *runner) report(ctx context.Context) error {
	return r.lease.Load().Report(ctx, []byte(jsonOf(r.board.status())))
}

// resign lets another host go on at once. If it fails, the lease runs out.
func (r *runner) resign(hard context.Context) {
	ctx, cancel := sink.Detach(hard)
	defer cancel()
	if !r.passive {
		_ = r.report(ctx)
	}
	_ = r.lease.Load().Release(ctx)
}
