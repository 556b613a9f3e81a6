package main

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/retry"
)

// bulk sends actions until each has taken effect or is refused for good.
type bulk struct {
	client   *client
	config   *config
	names    *names
	versions versions
	// sent says that some of the batch may have reached the server.
	sent atomic.Bool
	// tooLarge is the size of the smallest request that got a 413, or 0.
	tooLarge atomic.Int64
}

// begin starts a batch.
func (b *bulk) begin() { b.sent.Store(false) }

// deliver takes actions whose ids all differ, so their order does not matter.
func (b *bulk) deliver(ctx context.Context, actions []*action) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var workers sync.WaitGroup
	free := make(chan struct{}, b.config.Concurrency)
	for len(actions) > 0 {
		if free <- struct{}{}; ctx.Err() != nil {
			break
		}
		request := actions[:b.fitting(actions)]
		actions = actions[len(request):]
		workers.Go(func() {
			if err := b.settle(ctx, request); err != nil {
				fail(err)
			}
			<-free
		})
	}
	workers.Wait()
	err := context.Cause(ctx)
	if abi.KindOf(err) == abi.Retryable && b.sent.Load() {
		return abi.Errorf(abi.OutcomeUnknown, "%w", err)
	}
	return err
}

// fitting returns how many of the actions go into one request.
func (b *bulk) fitting(actions []*action) int {
	room := b.config.MaxKiB << 10
	if limit := int(b.tooLarge.Load()); limit > 0 {
		room = min(room, limit/2)
	}
	n := 0
	for ; n < min(len(actions), b.config.MaxActions); n++ {
		if room -= actions[n].size(); room < 0 {
			break
		}
	}
	return max(n, 1)
}

// settle sends one request, and then whatever of it has to be sent again.
func (b *bulk) settle(ctx context.Context, actions []*action) error {
	fresh := retry.Backoff{Left: b.config.Retries, Next: b.config.RetryInterval}
	for backoff := fresh; ; {
		again, err := b.send(ctx, actions)
		r, kind := refusalIn(err), abi.KindOf(err)
		// The server also says 429 to a request that is too large for its memory, however long it waits.
		tooHeavy := again == nil && r.status == http.StatusTooManyRequests && r.Type != "" && len(actions) > 1 && backoff.Left < fresh.Left
		switch {
		case err == nil:
			return nil
		case r.blamesContent() && len(actions) == 1:
			actions[0].refused = r
			return nil
		case r.blamesContent() || tooHeavy:
			if err := b.settle(ctx, actions[:len(actions)/2]); err != nil {
				return err
			}
			return b.settle(ctx, actions[len(actions)/2:])
		case kind != abi.Retryable && kind != abi.OutcomeUnknown:
			return err
		case r.status == 0 && !b.sent.Load(): // the host can wait for the server without repeating anything
			return err
		case again != nil && len(again) < len(actions):
			actions, backoff = again, fresh
		}
		if !backoff.Wait(ctx, r.retryAfter) {
			return err
		}
	}
}

// send makes one request. If the server answered for each action, a passing error comes with those to repeat.
func (b *bulk) send(ctx context.Context, actions []*action) (again []*action, err error) {
	size := 0
	for _, a := range actions {
		size += a.size()
	}
	// The body is not reused, since the HTTP client can still be reading it after an early reply.
	body := appendActions(make([]byte, 0, size), actions, b.versions.next(), b.config.RetryOnConflict)
	reply, err := b.client.send(ctx, http.MethodPost, bulkPath, "application/x-ndjson", body)
	if abi.KindOf(err) != abi.Retryable {
		b.sent.Store(true)
	}
	if limit := b.tooLarge.Load(); refusalIn(err).status == http.StatusRequestEntityTooLarge && (limit == 0 || int64(size) < limit) {
		b.tooLarge.Store(int64(size))
	}
	if err != nil || allSucceeded(reply, actions, b.names) {
		return nil, err
	}
	refusals, err := readItems(reply, actions, b.names)
	for i, r := range refusals {
		a := actions[i]
		switch {
		case r == nil, a.verb == remove && r.missingIndex():
		case a.verb == create && r.status == http.StatusConflict && r.Type == "version_conflict_engine_exception": // an earlier attempt stored it
		case r.blamesDocument(), b.config.IndexColumn != "" && r.Type == "invalid_index_name_exception":
			a.refused = r
		case r.kind() == abi.Retryable || r.kind() == abi.OutcomeUnknown:
			if r.status == http.StatusConflict {
				b.versions.raise(r.storedVersion())
			}
			if again = append(again, a); err == nil {
				err = abi.Errorf(r.kind(), "document %q of index %q: %w", a.id, a.index, r)
			}
		default:
			return nil, abi.Errorf(r.kind(), "index %q: %s", a.index, r.Error())
		}
	}
	return again, err
}
