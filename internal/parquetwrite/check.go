package parquetwrite

import (
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// Check returns the first of the rows from..to that Encode would refuse, and why, or else to. Without an op
// field, it looks only at the key of a row that is removed.
func (w *Writer) Check(rows *batch.Batch, from, to int) (int, abi.Rejection, error) {
	for from < to {
		end, cost, bad := w.step(rows, from, to)
		if bad == nil {
			if err := w.meter(w.Footprint() + cost); err != nil {
				return 0, abi.Rejection{}, err
			}
			bad = w.checkStep(rows, from, end, cost)
		}
		if bad != nil {
			return bad.row, bad.rejection(rows), nil
		}
		from = end
	}
	return to, abi.Rejection{}, nil
}

func (w *Writer) checkStep(rows *batch.Batch, from, to int, cost int64) (first *misfit) {
	for _, n := range w.root.children {
		for next := from; n.fallible && next < to; {
			row, err := n.shredRows(&w.scratch, rows.Column(n.from), next, to)
			w.drop(n.leaves, cost)
			if next = row + 1; err != nil && (w.op != nil || !rows.Op(row).Removes() || slices.Contains(w.key, n.from)) {
				first, to = &misfit{row, n.from, err}, row
			}
		}
	}
	return first
}
