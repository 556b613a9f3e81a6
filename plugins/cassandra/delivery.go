package main

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/session"
	"github.com/sinkhost/sinkhost/plugins/internal/retry"
)

// attempts is how often a statement is sent before the host takes over.
const attempts = 4

// deliver stamps statements and sends them until each is applied or refused.
func (w *writer) deliver(ctx context.Context, all []statement, listed bool) error {
	span := int64(1)
	if listed {
		span = attempts
	}
	pending := make([]*statement, len(all))
	for i := range all {
		all[i].timestamp, pending[i] = w.clock.take(span), &all[i]
	}
	for backoff := (retry.Backoff{Left: 2 * attempts, Next: 100 * time.Millisecond}); ; {
		r := &round{writer: w, listed: listed}
		err := r.send(ctx, pending)
		if kind := abi.KindOf(err); err == nil || kind != abi.Retryable && kind != abi.OutcomeUnknown {
			return err
		}
		pending = r.again
		if slices.ContainsFunc(pending, func(st *statement) bool { return st.failures >= attempts }) || !backoff.Wait(ctx, 0) {
			return abi.Errorf(abi.OutcomeUnknown, "%w", err)
		} else if session.Answered(err) {
			continue
		}
		if err := w.reconnect(ctx); abi.KindOf(err) == abi.Retryable {
			return abi.Errorf(abi.OutcomeUnknown, "%w", err)
		} else if err != nil {
			return err
		}
	}
}

// round is one attempt at some statements. It sends no more after a failure.
type round struct {
	*writer
	listed bool

	mu    sync.Mutex
	again []*statement
}

func (r *round) send(ctx context.Context, pending []*statement) error {
	next := func() func() error {
		request := pending[:r.fitting(pending)]
		if pending = pending[len(request):]; len(request) == 0 {
			return nil
		}
		return func() error { return r.execute(ctx, request) }
	}
	err := concurrently(r.config.Concurrency, next)
	r.again = append(r.again, pending...)
	slices.SortFunc(r.again, func(a, b *statement) int { return int(a.timestamp - b.timestamp) })
	return err
}

// fitting returns how many of the statements go into one request.
func (r *round) fitting(pending []*statement) int {
	room := r.config.MaxBatchSize
	if limit := r.tooLarge.Load(); limit > 0 {
		room = min(room, int(limit/2))
	}
	for n, st := range pending {
		if room -= st.size; n > 0 && (room < 0 || n == r.config.MaxBatchRows) {
			return n
		}
	}
	return len(pending)
}

// execute sends a request, and halves one that the server finds invalid until the statements at fault are alone.
func (r *round) execute(ctx context.Context, request []*statement) error {
	size := 0
	for _, st := range request {
		st.setStamp(r.listed)
		size += st.size
	}
	r.clock.await(request[len(request)-1].timestamp + attempts)
	var err error
	if len(request) == 1 {
		err = r.session.Query(request[0].text, request[0].args...).ExecContext(ctx)
	} else {
		b := r.session.Batch(gocql.UnloggedBatch)
		b.Entries = make([]gocql.BatchEntry, len(request))
		for i, st := range request {
			b.Entries[i] = gocql.BatchEntry{Stmt: st.text, Args: st.args}
		}
		err = b.ExecContext(ctx)
	}
	switch {
	case err == nil:
		return nil
	case !session.Invalid(err):
		return r.later(request, session.Explain(err))
	case len(request) == 1:
		request[0].refused = err
		return nil
	case strings.Contains(err.Error(), "Batch too large"):
		lower(&r.tooLarge, int64(size))
	}
	first, second := request[:len(request)/2], request[len(request)/2:]
	if err := r.execute(ctx, first); err != nil {
		return r.later(second, err)
	}
	return r.execute(ctx, second)
}

func (r *round) later(failed []*statement, err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, st := range failed {
		st.failures++
	}
	r.again = append(r.again, failed...)
	return err
}

// lower makes a limit, of which 0 means none, at most n.
func lower(limit *atomic.Int64, n int64) {
	if old := limit.Load(); old == 0 || n < old {
		limit.Store(n)
	}
}

// concurrently runs the tasks that next returns, n at a time, until it returns nil or one fails.
// Calls of next do not overlap.
func concurrently(n int, next func() func() error) (failure error) {
	var mu sync.Mutex
	var workers sync.WaitGroup
	take := func(err error) func() error {
		mu.Lock()
		defer mu.Unlock()
		if failure == nil {
			failure = err
		}
		if failure != nil {
			return nil
		}
		return next()
	}
	for range n {
		task := take(nil)
		if task == nil {
			break
		}
		workers.Go(func() {
			for task != nil {
				task = take(task())
			}
		})
	}
	workers.Wait()
	return failure
}
