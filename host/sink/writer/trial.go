package writer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sink"
)

// trial is a writer's first span with rows on a new version. It keeps the rows as they arrived, since
// the version to go back to may filter and gather them differently.
type trial struct {
	back  *sink.Sink
	spool spool
	chunk bucket
	// ends holds the number of pieces at the end of each of the span's epochs.
	ends map[int]bool

	// failed and cause are set once the span has gone back.
	failed *registry.Plugin
	cause  error
}

func (w *Writer) beginTrial() {
	if back := w.versions.Fallback(w.sink); back != nil {
		w.trial = &trial{back: back, spool: newSpool(w.sink), chunk: bucket{rows: batch.NewBuilder(w.Schema())}, ends: map[int]bool{}}
		w.delivery.onTrial = true
	}
}

func (t *trial) running() bool { return t != nil && t.failed == nil }

func (t *trial) add(ctx context.Context, rows *batch.Batch, from int) {
	t.chunk.rows.AppendRows(rows, from, rows.Len())
	t.spool.add(ctx, &t.chunk)
	t.chunk.reset()
}

// orBack follows a failure of the version on trial by taking the span so far to the earlier one.
func (w *Writer) orBack(ctx context.Context, cause error) error {
	t := w.trial
	if cause == nil || !t.running() || ctx.Err() != nil {
		return cause
	}
	t.failed, t.cause = w.sink.Plugin, cause
	defer t.spool.release()
	if t.spool.lost != nil {
		if !sink.Passing(cause) { // or else the client's next try would end the same way
			w.versions.WentBack(ctx, t.failed, t.back, cause)
		}
		return fmt.Errorf("%w (the epoch cannot be written again by the earlier version, since %s)", cause, t.spool.lost.Error())
	}
	w.sink.Log.Warn("a new version has failed; writing the epoch again with the earlier one", "error", cause)
	failed := w.course
	failed.stop()
	var c *course
	open := func() (err error) {
		c, err = openCourse(ctx, t.back)
		return err
	}
	if err := w.sink.Heal(ctx, open(), open); err != nil {
		return err
	}
	if t.back.Options.Mode == abi.Local {
		w.mode = abi.Local
	}
	c.delivery.startSpan(failed.delivery.epoch.Number, w.mode, t.failed.Digest)
	w.change(ctx, c)
	if err := w.claim(ctx, true); err != nil {
		w.versions.WentBack(ctx, t.failed, t.back, cause)
		return fmt.Errorf("%w (and the epoch cannot go back to the earlier version: %s)", cause, err.Error())
	}
	var durable []numberRange
	if failed.order == nil && c.order == nil { // changes by key need the whole epoch, and converge
		durable = failed.delivery.given[:failed.delivery.durableRanges]
	}
	return t.replay(ctx, c, durable)
}

// replay gives a course the span so far, but for the rows that are durable.
func (t *trial) replay(ctx context.Context, c *course, durable []numberRange) error {
	slices.SortFunc(durable, func(a, b numberRange) int { return cmp.Compare(a.from, b.from) })
	piece := 0
	return t.spool.replay(&c.sink.Spec.Schema, 0, len(t.spool.pieces), func(rows *batch.Batch, _ numbering) error {
		for at := 0; at < rows.Len(); {
			next, count := c.received+1, int64(rows.Len()-at)
			for len(durable) > 0 && durable[0].to <= next {
				durable = durable[1:]
			}
			if len(durable) > 0 && durable[0].from <= next {
				count = min(count, durable[0].to-next)
				at, c.received = at+int(count), c.received+count
				continue
			} else if len(durable) > 0 {
				count = min(count, durable[0].from-next)
			}
			in := c.buffer.inbox().rows
			from := in.Len()
			in.AppendRows(rows, at, at+int(count))
			if err := c.take(ctx, from); err != nil {
				return err
			}
			at += int(count)
		}
		if piece++; t.ends[piece] {
			c.endEpoch()
		}
		return nil
	})
}

// endTrial follows a span that had rows and has succeeded. Only now is a version that failed it known
// to be at fault, and not the rows or the target.
func (w *Writer) endTrial(ctx context.Context, visible bool) {
	if t := w.trial; t != nil {
		if t.spool.release(); t.failed != nil {
			w.versions.Failed(ctx, t.failed, w.sink, t.cause)
		}
	}
	w.trial, w.delivery.onTrial = nil, false
	w.versions.Served(ctx, w.sink, visible)
}
