package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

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
		err := r.send(pending)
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

	mu sync.Mutex
	// pending are the statements that are not sent yet, and again those of requests that failed.
	pending, again []*statement
	failure        error
}

func (r *round) send(pending []*statement) error {
	var workers sync.WaitGroup
	r.pending = pending
	for range min(r.config.Concurrency, len(pending)) {
		workers.Go(func() {
			for request := r.next(); len(request) > 0; request = r.next() {
				r.execute(request)
			}
		})
	}
	workers.Wait()
	r.again = append(r.again, r.pending...)
	slices.SortFunc(r.again, func(a, b *statement) int { return cmp.Compare(a.timestamp, b.timestamp) })
	return r.failure
}

// next returns the statements of a request, or none.
func (r *round) next() []*statement {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure != nil {
		return nil
	}
	request := r.pending[:r.fitting(r.pending)]
	r.pending = r.pending[len(request):]
	return request
}

// fitting returns how many of the statements go into one request.
func (r *round) fitting(pending []*statement) int {
	room := r.batchSize
	for n, st := range pending {
		if room -= st.size; n > 0 && (room < 0 || n == r.config.MaxBatchRows) {
			return n
		}
	}
	return len(pending)
}

// execute sends a request, and halves one that the server finds invalid until the statements at fault are alone.
func (r *round) execute(request []*statement) {
	size, bound := 0, make([]*session.Bound, len(request))
	for i, st := range request {
		st.setStamp(r.listed)
		size, bound[i] = size+st.size, &st.Bound
	}
	r.clock.await(request[len(request)-1].timestamp + attempts)
	err := r.session.Execute(bound)
	switch {
	case err == nil:
	case !session.Invalid(err):
		r.fail(request, session.Explain(err))
	case len(request) == 1:
		request[0].refused = err
	default:
		if strings.Contains(err.Error(), "Batch too large") {
			r.lowerSize(size / 2)
		}
		r.execute(request[:len(request)/2])
		r.execute(request[len(request)/2:])
	}
}

func (r *round) fail(request []*statement, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, st := range request {
		st.failures++
	}
	r.again, r.failure = append(r.again, request...), cmp.Or(r.failure, err)
}

func (r *round) lowerSize(size int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batchSize = min(r.batchSize, size)
}
