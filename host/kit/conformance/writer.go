package conformance

import (
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/internal/keyorder"
	"github.com/sinkhost/sinkhost/internal/randomid"
)

// changes are the rows of one batch, before it is sorted into buckets.
type changes = []change.Change

// writer is one of a table's. It opens an instance when it needs one.
type writer struct {
	table    *table
	meddler  *meddler
	instance *sandbox.Instance
	opened   abi.Opened
}

// newWriter returns one that is not meddled with, unless it is the table's first.
func (tb *table) newWriter() *writer {
	w := &writer{table: tb, meddler: &meddler{}}
	if len(tb.writers) == 0 {
		w.meddler = &tb.meddler
	}
	tb.writers = append(tb.writers, w)
	return w
}

func (w *writer) connect() (err error) {
	if w.instance == nil {
		w.instance, w.opened, err = w.table.open(abi.WriterRole, 0, w.meddler)
	}
	return err
}

// stage takes an epoch to its barrier, and heals as a host does.
func (w *writer) stage(epoch uint64, batches ...changes) (abi.Stage, error) {
	return w.run(abi.Epoch{Number: epoch}, batches)
}

func (w *writer) run(epoch abi.Epoch, batches []changes) (stage abi.Stage, err error) {
	tb := w.table
	var pending []*batch.Batch
	err = tb.heal(func() (err error) {
		defer func() {
			if err != nil {
				release(&w.instance, err)
			}
		}()
		if err := w.connect(); err != nil {
			return err
		}
		if batches != nil {
			if pending, err = w.layOut(batches); err != nil {
				return err
			}
			batches = nil
		}
		if len(pending) == 0 && epoch.Alter == nil { // all was reported durable
			return nil
		}
		epoch.Stage, epoch.Mode = randomid.New(), tb.sink.Mode
		stage = abi.Stage{ID: epoch.Stage, Epoch: epoch.Number}
		if stage.Metadata, err = w.attempt(epoch, &pending); err != nil && tb.stages() {
			tb.garbage = append(tb.garbage, stage.ID)
		}
		return err
	})
	return stage, err
}

// attempt takes from pending what the connector reports durable.
func (w *writer) attempt(epoch abi.Epoch, pending *[]*batch.Batch) (metadata []byte, err error) {
	ctx, judge := w.table.rejecting()
	if err := w.meddler.during(abi.ExportBeginEpoch, func() error { return w.instance.BeginEpoch(ctx, epoch) }); err != nil {
		return nil, err
	}
	all := *pending
	for i, rows := range all {
		err := w.meddler.during(abi.ExportWrite, func() error {
			durable, err := w.instance.Write(ctx, rows)
			if err = judge(err); err == nil && durable && epoch.Mode == abi.Local {
				*pending = all[i+1:]
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	err = w.meddler.during(abi.ExportBarrier, func() (err error) {
		metadata, err = w.instance.Barrier(ctx, epoch)
		return judge(err)
	})
	return metadata, err
}

// layOut does to an epoch's batches what the open instance has asked for.
func (w *writer) layOut(batches []changes) (laidOut []*batch.Batch, err error) {
	sink := &w.table.sink
	var order *keyorder.Filter
	if sink.Type != abi.AppendOnly && !w.opened.Changelog {
		order = keyorder.New(&sink.Schema, "")
		defer order.Release()
	}
	sorter := sorter{schema: &sink.Schema, ids: map[string]uint32{}}
	for _, some := range batches {
		rows, err := change.Batch(&sink.Schema, some...)
		if err == nil && order != nil {
			_, err = order.Apply(rows, 0)
		}
		if err != nil {
			return nil, err
		}
		if rows.Len() == 0 {
			continue
		}
		buckets, err := w.buckets(rows.Batch())
		if err != nil {
			return nil, err
		}
		if buckets == nil {
			laidOut = append(laidOut, rows.Batch())
		} else {
			laidOut = append(laidOut, sorter.sort(rows.Batch(), buckets)...)
		}
	}
	return laidOut, nil
}

// buckets returns each row's, or nil for a writer that has none.
func (w *writer) buckets(rows *batch.Batch) (buckets []string, err error) {
	if w.opened.Bucketing != "" {
		runs, err := w.instance.Bucket(w.table.ctx, rows)
		for _, run := range runs {
			buckets = append(buckets, slices.Repeat([]string{string(run.Value)}, run.Rows)...)
		}
		return buckets, in(abi.ExportBucket, err)
	}
	for row := 0; row < rows.Len() && len(w.opened.BucketBy) > 0; row++ {
		var value []byte
		for _, column := range w.opened.BucketBy {
			if column < 0 || column >= len(rows.Schema().Columns) {
				return nil, abi.Errorf(abi.Fatal, "%s: bucket_by names column %d, which the sink does not have", abi.ExportOpen, column)
			}
			value = rows.Column(column).AppendKey(value, row)
		}
		buckets = append(buckets, string(value))
	}
	return buckets, nil
}

// sorter gathers the rows of an epoch by bucket.
type sorter struct {
	schema *batch.Schema
	ids    map[string]uint32
}

// sort ends all its batches where a key changes its bucket, so that the key's changes stay in order.
func (s sorter) sort(rows *batch.Batch, buckets []string) (sorted []*batch.Batch) {
	var builders []*batch.Builder
	open, keys := map[string]*batch.Builder{}, map[string]string{}
	for row := range rows.Rows {
		bucket := buckets[row.Index]
		if len(s.schema.Key) > 0 {
			key := string(row.AppendKey(nil))
			if before, seen := keys[key]; seen && before != bucket {
				clear(open)
				clear(keys)
			}
			keys[key] = bucket
		}
		if s.ids[bucket] == 0 {
			s.ids[bucket] = uint32(len(s.ids) + 1)
		}
		if open[bucket] == nil {
			open[bucket] = batch.NewBuilder(s.schema)
			open[bucket].SetBucket(s.ids[bucket])
			builders = append(builders, open[bucket])
		}
		open[bucket].AppendRows(rows, row.Index, row.Index+1)
	}
	for _, builder := range builders {
		sorted = append(sorted, builder.Batch())
	}
	return sorted
}
