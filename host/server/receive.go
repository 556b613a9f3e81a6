package server

import (
	"context"
	"errors"
	"io"
)

type received[T any] struct {
	request *T
	err     error
}

// serve passes a stream's requests to handle until the client half-closes, or until the channel that
// stop returns is closed. Receiving runs one request ahead and no further, so a slow target pushes
// back on the client through gRPC's flow control.
func serve[T any](ctx context.Context, recv func() (*T, error), stop func() <-chan struct{}, handle func(*T) error) error {
	requests := make(chan received[T])
	// Only the handler's return can interrupt recv, so nobody can wait for this goroutine. It holds
	// nothing, and gRPC ends ctx as soon as the handler has returned.
	go func() {
		for {
			request, err := recv()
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
	for {
		select {
		case <-stop():
			return errShuttingDown
		default:
		}
		select {
		case <-stop():
			return errShuttingDown
		case <-ctx.Done():
			return ctx.Err()
		case r := <-requests:
			if errors.Is(r.err, io.EOF) {
				return nil
			} else if r.err != nil {
				return r.err
			}
			if err := handle(r.request); err != nil {
				return err
			}
		}
	}
}
