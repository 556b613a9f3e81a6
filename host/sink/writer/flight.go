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
func (c *course) launcher(ctx context.Context) flusher {
	return func(b *bucket) error {
		if err := c.land(); err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(ctx)
		f := &flight{bucket: b, cancel: cancel, landed: make(chan struct{})}
		c.flight = f
		go func() {
			defer close(f.landed)
			f.err = c.delivery.write(ctx, b)
		}()
		return nil
	}
}

// land waits for the flight, if there is one, and returns its failure.
func (c *course) land() error {
	f := c.flight
	if f == nil {
		return nil
	}
	<-f.landed
	f.cancel()
	c.flight = nil
	c.buffer.recycle(f.bucket)
	if f.err == nil && f.acknowledge != nil && c.delivery.durable() {
		return f.acknowledge()
	}
	return f.err
}
