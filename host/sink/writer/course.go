package writer

import (
	"context"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/internal/keyorder"
)

// course is the way of rows to one version of the connector, which says how they are filtered and
// gathered. A writer that changes its version changes its course.
type course struct {
	sink *sink.Sink
	// delivery belongs to the flight while there is one.
	delivery   *delivery
	flight     *flight
	buffer     *buffer
	order      *keyorder.Filter // nil unless the connector applies changes by key, and keys may shift
	disposable bool
	received   int64 // rows in this span

	// peak is the most that the buffer has held since it last gave its memory back.
	peak         int64
	memory, disk quota.Hold
}

func openCourse(ctx context.Context, s *sink.Sink) (*course, error) {
	d := newDelivery(s)
	opened, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	account := s.Tenant.Account
	c := &course{sink: s, delivery: d, disposable: opened.Disposable, memory: account.Hold(quota.Memory), disk: account.Hold(quota.Disk)}
	if c.buffer, err = newBuffer(s, opened); err != nil {
		d.close(ctx)
		return nil, err
	}
	if s.Spec.Type != abi.AppendOnly && len(s.Spec.Schema.Key) > 0 && !opened.Changelog && !s.InOrder() {
		c.order = keyorder.New(&s.Spec.Schema, s.Host.SpoolDir)
	}
	return c, nil
}

// take sends the inbox's rows from a position on their way.
func (c *course) take(ctx context.Context, from int) (err error) {
	in := c.buffer.inbox()
	count := in.rows.Len() - from
	var dropped []int
	if c.order != nil {
		if dropped, err = c.order.Apply(in.rows, from); err != nil {
			return err
		}
	}
	in.number(from, count, c.received+1, dropped)
	c.received += int64(count)
	if err := c.charge(ctx); err != nil {
		return err
	}
	if c.buffer.computed {
		return c.sortInbox(ctx, false)
	}
	return c.buffer.settle(c.launcher(ctx))
}

// charge counts the buffer twice, since one batch is written while the next is gathered.
func (c *course) charge(ctx context.Context) error {
	c.peak = max(c.peak, int64(c.buffer.size()))
	var memory, disk int64
	if c.order != nil {
		memory, disk = c.order.Footprint()
	}
	if err := c.memory.Set(ctx, memory+2*c.peak); err != nil {
		return err
	}
	return c.disk.Set(ctx, disk)
}

func (c *course) endEpoch() {
	if c.order != nil {
		c.order.Reset()
	}
}

// seal ends the span, and returns its stage if it had rows.
func (c *course) seal(ctx context.Context, epoch uint64) (stage string, err error) {
	if c.buffer.computed {
		if err := c.sortInbox(ctx, true); err != nil {
			return "", err
		}
	}
	if err := c.buffer.drain(c.launcher(ctx)); err != nil {
		return "", err
	}
	if err := c.land(); err != nil {
		return "", err
	}
	return c.delivery.barrier(ctx, epoch)
}

// release gives back the memory of a course that holds no rows.
func (c *course) release() {
	c.buffer.release()
	c.delivery.spool.release()
	if c.order != nil {
		c.order.Release()
	}
	c.peak = 0
	c.memory.Release()
	c.disk.Release()
}

// stop drops the connector's writer, and with it the open span.
func (c *course) stop() {
	if c.flight != nil {
		c.flight.cancel()
		<-c.flight.landed
		c.flight = nil
	}
	c.release()
	c.delivery.disconnect()
}

// close also rolls that span back, or leaves that to a successor.
func (c *course) close(ctx context.Context, successor *course) {
	if c.stop(); successor != nil {
		c.delivery.bequeath(successor.delivery)
	} else {
		c.delivery.close(ctx)
	}
}
