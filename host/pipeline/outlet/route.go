package outlet

import (
	"context"
	"hash/maphash"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// Router is one task's memory for Outlet.Write.
type Router struct {
	// Group is the task's. Rows without a key all go to one writer that it picks, and so stay in order.
	Group int
	rows  [][]int32
	key   []byte
}

// Write gives each row to the writer that has its key.
func (o *Outlet) Write(ctx context.Context, epoch uint64, r *Router, rows *batch.Batch) error {
	o.sink.Stats.Bytes.Add(int64(rows.Size()))
	key, n := o.sink.Spec.Schema.Key, len(o.lanes)
	byKey := n > 1 && len(key) > 0
	if !byKey && !o.target.dropDeletes {
		return o.lanes[r.Group%n].write(ctx, epoch, func(to *batch.Builder) { to.AppendRows(rows, 0, rows.Len()) })
	}
	for len(r.rows) < n {
		r.rows = append(r.rows, nil)
	}
	for i := range r.rows {
		r.rows[i] = r.rows[i][:0]
	}
	for i := range rows.Len() {
		if o.target.dropDeletes && rows.Op(i).Removes() {
			continue
		}
		lane := r.Group % n
		if byKey {
			r.key = r.key[:0]
			for _, column := range key {
				r.key = rows.Column(column).AppendKey(r.key, i)
			}
			lane = int(maphash.Bytes(o.seed, r.key) % uint64(n))
		}
		r.rows[lane] = append(r.rows[lane], int32(i))
	}
	for turn := range n {
		i := (r.Group + turn) % n // so that tasks do not queue at the same writer
		if len(r.rows[i]) == 0 {
			continue
		}
		if err := o.lanes[i].write(ctx, epoch, func(to *batch.Builder) { o.copyRows(to, rows, r.rows[i]) }); err != nil {
			return err
		}
	}
	return nil
}

func (o *Outlet) copyRows(to *batch.Builder, rows *batch.Batch, which []int32) {
	first := to.Len()
	for start, end := 0, 0; start < len(which); start = end {
		for end++; end < len(which) && which[end] == which[end-1]+1; {
			end++
		}
		to.AppendRows(rows, int(which[start]), int(which[end-1])+1)
	}
	for i := first; i < to.Len() && o.target.dropDeletes; i++ {
		to.SetOp(i, batch.Insert)
	}
}

// replaces reports whether a later row takes the place of an earlier one with its key.
func replaces(s *abi.Sink) bool { return s.Type != abi.AppendOnly && len(s.Schema.Key) > 0 }
