package writer

import "context"

// flight is the one batch that the connector is writing while the next is decoded and gathered.
type flight struct {
	bucket      *bucket
	cancel      context.CancelFunc
	landed      chan struct{}
	err         error
	acknowledge func() error
}

// launcher returns a flusher that waits for the flight before, and starts the next.
func (w *Writer) launcher(ctx context.Context) flusher {
	return func(b *bucket) error {
		if err := w.Collect(); err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(ctx)
		f := &flight{bucket: b, cancel: cancel, landed: make(chan struct{})}
		w.flight = f
		go func() {
			defer close(f.landed)
			f.err = w.delivery.write(ctx, b)
		}()
		return nil
	}
}

// Busy returns a channel that closes when Collect has work that it need not wait for. It may be nil.
func (w *Writer) Busy() <-chan struct{} {
	if w.flight == nil {
		return w.rest.due
	}
	return w.flight.landed
}

// Collect waits for the batch that the connector is writing, if any, and returns its failure.
func (w *Writer) Collect() error {
	f := w.flight
	if f == nil {
		w.restIfDue()
		return nil
	}
	<-f.landed
	f.cancel()
	w.flight = nil
	w.buffer.recycle(f.bucket)
	if f.err == nil && f.acknowledge != nil && w.delivery.durable() {
		return f.acknowledge()
	}
	return f.err
}
