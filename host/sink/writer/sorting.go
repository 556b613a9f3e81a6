package writer

import (
	"context"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sandbox"
)

// sortAt is how much gathers before the connector is asked for its buckets. Asking waits for the flight,
// so doing it for each chunk would keep decoding and writing from overlapping.
const sortAt = 1 << 20

// sortInbox moves the inbox's rows to the buckets that the connector computes. Unless all must go, the
// old half of an update waits for the new half.
func (c *course) sortInbox(ctx context.Context, all bool) error {
	b := c.buffer
	rows := b.in.rows.Batch()
	if !all && rows.Size() < min(sortAt, b.batchSize, b.maxSize) {
		return nil
	}
	from, flush := 0, c.launcher(ctx)
	for from < rows.Len() {
		to := min(from+abi.MaxBucketRows, rows.Len())
		if (to < rows.Len() || !all) && rows.Op(to-1) == batch.UpdateDelete {
			if to--; to == from {
				break
			}
		}
		if err := c.land(); err != nil {
			return err
		}
		runs, err := c.delivery.buckets(ctx, slice(rows, from, to))
		if err != nil {
			return err
		}
		for _, run := range runs {
			if err := b.route(run.Value, from, from+run.Rows, flush); err != nil {
				return err
			}
			from += run.Rows
		}
	}
	if from == rows.Len() {
		b.in.reset()
	} else if from > 0 {
		kept, number := slice(rows, from, from+1), b.in.numbers.of(from)
		b.in.reset()
		b.in.rows.AppendRows(kept, 0, 1)
		b.in.numbers.add(0, number)
	}
	return nil
}

func slice(rows *batch.Batch, from, to int) *batch.Batch {
	if to-from == rows.Len() {
		return rows
	}
	part := batch.NewBuilder(rows.Schema())
	part.AppendRows(rows, from, to)
	return part.Batch()
}

// buckets asks the connector where rows belong.
func (d *delivery) buckets(ctx context.Context, rows *batch.Batch) (runs []sandbox.Run, err error) {
	ask := func() (err error) {
		if err = d.reconnect(ctx); err == nil {
			runs, err = d.instance.Bucket(ctx, rows)
		}
		return err
	}
	err = d.heal(ctx, ask(), len(d.spool.pieces), ask)
	return runs, err
}
