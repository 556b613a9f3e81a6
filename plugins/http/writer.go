package main

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk"
)

// writer deals a batch's rows to lanes. A lane has one request in flight, and all rows of a key.
type writer struct {
	sdk.Unbuffered
	config   config
	shape    *shape
	endpoint *endpoint

	lanes [][]change
	seed  maphash.Seed
	key   []byte
}

// change is a row, or the two halves of an update, which no request parts.
type change struct{ row, rows, size int }

func newWriter(sink *sdk.Sink) (w *writer, err error) {
	w = &writer{seed: maphash.MakeSeed()}
	if err := sink.Decode(&w.config); err != nil {
		return nil, err
	}
	if w.shape, err = newShape(sink, &w.config); err != nil {
		return nil, err
	}
	if w.endpoint, err = newEndpoint(&w.config, w.shape); err != nil {
		return nil, errors.Join(err, w.shape.close())
	}
	w.lanes = make([][]change, w.config.Concurrency)
	return w, nil
}

// Changelog implements sdk.ChangelogWriter.
func (w *writer) Changelog() bool { return w.config.Changelog }

func (w *writer) Write(ctx context.Context, rows *batch.Batch) error {
	if err := w.deal(ctx, rows); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var sending sync.WaitGroup
	for _, lane := range w.lanes {
		sending.Go(func() {
			for len(lane) > 0 && ctx.Err() == nil {
				n := w.fitting(lane)
				if err := w.deliver(ctx, rows, lane[:n]); err != nil {
					stop(err)
				}
				lane = lane[n:]
			}
		})
	}
	sending.Wait()
	return context.Cause(ctx)
}

func (w *writer) deal(ctx context.Context, rows *batch.Batch) error {
	if err := w.shape.load(rows); err != nil {
		return err
	}
	for i := range w.lanes {
		w.lanes[i] = w.lanes[i][:0]
	}
	for i := 0; i < rows.Len(); {
		c, lane := change{row: i, rows: 1}, w.laneOf(rows.Row(i))
		if rows.Op(i) == batch.UpdateDelete && i+1 < rows.Len() && rows.Op(i+1) == batch.UpdateInsert && w.laneOf(rows.Row(i+1)) == lane {
			c.rows = 2
		}
		var column string
		var reason error
		for ; i < c.row+c.rows; i++ {
			if reason == nil {
				column, reason = w.shape.unfit(rows.Row(i))
			}
			c.size += len(w.shape.record(rows, i)) + len(w.shape.between)
		}
		if reason == nil {
			w.lanes[lane] = append(w.lanes[lane], c)
		} else if err := reject(ctx, rows, c, column, reason); err != nil {
			return err
		}
	}
	return nil
}

// laneOf gives each lane a run of the rows if they have no key.
func (w *writer) laneOf(row batch.Row) int {
	switch {
	case len(w.lanes) == 1:
		return 0
	case len(row.Batch.Schema().Key) == 0:
		return row.Index * len(w.lanes) / row.Batch.Len()
	}
	w.key = row.AppendKey(w.key[:0])
	return int(maphash.Bytes(w.seed, w.key) % uint64(len(w.lanes)))
}

// fitting returns how many of the changes go into the next request.
func (w *writer) fitting(changes []change) (n int) {
	rows, size := 0, len(w.shape.start)+len(w.shape.end)-len(w.shape.between)
	for ; n < len(changes); n++ {
		rows, size = rows+changes[n].rows, size+changes[n].size
		if n > 0 && (rows > w.shape.maxRows || size > w.config.BatchBytes) {
			break
		}
	}
	return n
}

// deliver halves a request that is refused for what it holds, until the change at fault is alone.
func (w *writer) deliver(ctx context.Context, rows *batch.Batch, changes []change) error {
	err := w.endpoint.post(ctx, w.shape.request(rows, changes))
	switch {
	case abi.KindOf(err) != abi.BadData:
		return err
	case len(changes) == 1:
		return reject(ctx, rows, changes[0], "", err)
	}
	if err := w.deliver(ctx, rows, changes[:len(changes)/2]); err != nil {
		return err
	}
	return w.deliver(ctx, rows, changes[len(changes)/2:])
}

func reject(ctx context.Context, rows *batch.Batch, c change, column string, reason error) error {
	if c.rows > 1 {
		reason = fmt.Errorf("in this update: %w", reason)
	}
	for row := c.row; row < c.row+c.rows; row++ {
		if err := sdk.Reject(ctx, rows.Row(row), column, reason); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) Close() error {
	w.endpoint.client.CloseIdleConnections()
	return w.shape.close()
}
