package server

import (
	"context"
	"errors"
	"io"
)

// conversation is the state machine of one stream.
type conversation[T any] interface {
	receive() (*T, error)
	handle(ctx context.Context, request *T) error
	// stop returns the channel whose closing ends the stream in its present state.
	stop() <-chan struct{}
	// busy returns a channel that closes when work in the background is over, or nil if there is none.
	busy() <-chan struct{}
	// collect waits for that work and acts on its result.
	collect(ctx context.Context) error
	// follower returns the writer or the coordinator, or nil before the start.
	follower() follower
}

// follower gets ready for a new version of its connector between requests.
type follower interface {
	Changed() <-chan struct{}
	Prepare(ctx context.Context)
}

type received[T any] struct {
	request *T
	err     error
}

// serve runs a conversation until the client half-closes, or until it fails or is stopped. Receiving
// runs one request ahead and no further, so a slow target pushes back on the client through gRPC's
// flow control.
func serve[T any](ctx context.Context, c conversation[T]) (err error) {
	requests := make(chan received[T])
	// Only the handler's return can interrupt a receive, so nobody can wait for this goroutine. It
	// holds nothing, and ctx ends as soon as the handler has returned.
	go func() {
		for {
			request, err := c.receive()
			select {
			case requests <- received[T]{request, err}:
			case <-ctx.Done():
				return
			}
			if err != nil {
				return
			}
		}
	}()
	for err == nil {
		select {
		case <-c.stop():
			return errShuttingDown
		case <-ctx.Done():
			return ctx.Err()
		default:
		}
		var changed <-chan struct{}
		if f := c.follower(); f != nil {
			changed = f.Changed()
		}
		select {
		case <-c.stop():
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
			c.follower().Prepare(ctx)
		case <-c.busy():
			err = c.collect(ctx)
		case r := <-requests:
			if errors.Is(r.err, io.EOF) {
				return c.collect(ctx)
			} else if err = r.err; err == nil {
				err = c.handle(ctx, r.request)
			}
		}
	}
	return err
}
