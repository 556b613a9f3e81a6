package keyindex

import (
	"container/heap"
	"context"
	"unsafe"
)

// asBytes is the form of a run. Only the instance that wrote one reads it, so it has no version.
func asBytes(entries []entry) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(entries))), len(entries)*entrySize)
}

const entrySize = int(unsafe.Sizeof(entry{}))

// cursor reads one run.
type cursor struct {
	run, read     int
	buffer, ahead []entry
}

// cursors has the least key first, and of equal ones the oldest.
type cursors []*cursor

func (h cursors) Len() int      { return len(h) }
func (h cursors) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)   { *h = append(*h, c.(*cursor)) }

func (h cursors) Less(i, j int) bool {
	order := compare(&h[i].ahead[0], &h[j].ahead[0])
	return order < 0 || order == 0 && h[i].run < h[j].run
}

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// refill leaves the cursor empty at the end of its run. The newest run is all in memory.
func (x *Index) refill(ctx context.Context, c *cursor) error {
	if c.run == len(x.runs) || c.read == x.runs[c.run] {
		return nil
	}
	c.ahead = c.buffer[:min(len(c.buffer), x.runs[c.run]-c.read)]
	offset := int64(c.read * entrySize)
	c.read += len(c.ahead)
	return x.spill.ReadRun(ctx, c.run, asBytes(c.ahead), offset)
}

// merge shares as much memory among the runs as one of them has.
func (x *Index) merge(ctx context.Context) error {
	var open cursors
	if newest := x.sorted(); len(newest) > 0 {
		open = append(open, &cursor{run: len(x.runs), ahead: newest})
	}
	for run := range x.runs {
		c := &cursor{run: run, buffer: make([]entry, max(1, x.limit/len(x.runs)))}
		if err := x.refill(ctx, c); err != nil {
			return err
		}
		open = append(open, c)
	}
	heap.Init(&open)
	for last := (entry{}); len(open) > 0; {
		c := open[0]
		if compare(&last, &c.ahead[0]) == 0 {
			x.replace(last.Position)
		}
		if last, c.ahead = c.ahead[0], c.ahead[1:]; len(c.ahead) == 0 {
			if err := x.refill(ctx, c); err != nil {
				return err
			}
		}
		if len(c.ahead) == 0 {
			heap.Pop(&open)
		} else {
			heap.Fix(&open, 0)
		}
	}
	return nil
}
