package stage

import (
	"context"
	"maps"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/keyindex"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/manifest"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/partition"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
	"github.com/sinkhost/sinkhost/sdk"
)

// Writer writes one stage after another.
//
// Where rows replace each other, every change's key goes into equality deletes, which apply to earlier
// snapshots alone, and every new row into a data file. Position deletes then remove those that the same
// stage has replaced.
type Writer struct {
	plan  *Plan
	store store.Store
	sieve *sdk.Sieve
	// index is nil if rows are only appended.
	index *keyindex.Index
	key   []byte
	some  *batch.Builder

	// These belong to the open stage.
	files    *fileSet
	keyRuns  *scratch
	replaced obsolete
}

// NewWriter holds up to indexKeys keys in memory.
func NewWriter(plan *Plan, files store.Store, indexKeys int) (w *Writer, err error) {
	w = &Writer{plan: plan, store: files, some: batch.NewBuilder(plan.schema)}
	if plan.key != nil {
		w.index = keyindex.New(indexKeys)
	}
	w.sieve, err = sdk.NewSieve(plan.schema, plan.data)
	return w, err
}

// Begin starts a stage.
func (w *Writer) Begin(id string) error {
	place, err := NewPlace(w.store, w.plan.stamp.Folder, id)
	if err != nil {
		return err
	}
	w.files, w.keyRuns, w.replaced = newFileSet(w.plan, place), place.scratch(keysRunName), obsolete{}
	if w.index != nil {
		w.index.Begin(w.keyRuns, w.replaced.add)
	}
	return nil
}

// Write takes rows of one bucket.
func (w *Writer) Write(ctx context.Context, rows *batch.Batch) (err error) {
	if rows, err = w.sieve.Sift(ctx, rows); err != nil || rows.Len() == 0 {
		return err
	}
	part := string(w.plan.AppendBucket(nil, rows.Row(w.typical(rows, 0, 1))))
	if part != string(w.plan.AppendBucket(nil, rows.Row(w.typical(rows, rows.Len()-1, -1)))) {
		return abi.Errorf(abi.Fatal, "the host has put rows of different partitions into one batch")
	}
	values, unfit := w.plan.rule.Values(part)
	if unfit != nil {
		if rows, err = w.reject(ctx, rows, unfit); err != nil || rows.Len() == 0 {
			return err
		}
	}
	if w.index == nil {
		_, err := w.files.write(ctx, destination{manifest.Data, part}, values, rows)
		return err
	}
	return w.upsert(ctx, part, values, rows)
}

// typical returns the first row, from one end, that has the batch's partition. If there is none, any will do.
func (w *Writer) typical(rows *batch.Batch, from, step int) int {
	for i := from; i >= 0 && i < rows.Len(); i += step {
		if w.plan.stamp.KeysPartitioned || !rows.Op(i).Removes() {
			return i
		}
	}
	return 0
}

// reject sets aside rows that have no partition, and returns the removals that still count.
func (w *Writer) reject(ctx context.Context, rows *batch.Batch, why *partition.Unfit) (*batch.Batch, error) {
	left := batch.NewBuilder(w.plan.schema)
	for row := range rows.Rows {
		next := row.Index + 1
		switch {
		case !row.Op().Removes() || w.plan.stamp.KeysPartitioned:
			if err := sdk.Reject(ctx, row, why.Column, why.Reason); err != nil {
				return nil, err
			}
		case row.Op() == batch.UpdateDelete && next < rows.Len() && rows.Op(next) == batch.UpdateInsert &&
			string(w.plan.appendKey(nil, row)) == string(w.plan.appendKey(nil, rows.Row(next))): // the old row stays
		default:
			left.AppendRows(rows, row.Index, next)
		}
	}
	return left.Batch(), nil
}

func (w *Writer) upsert(ctx context.Context, part string, values [][]byte, rows *batch.Batch) error {
	keysPart, keysValues := "", [][]byte(nil)
	if w.plan.stamp.KeysPartitioned {
		keysPart, keysValues = part, values
	}
	first, err := w.files.write(ctx, destination{manifest.EqualityDeletes, keysPart}, keysValues, rows)
	if added := w.newRows(rows); err == nil && added.Len() > 0 {
		first, err = w.files.write(ctx, destination{manifest.Data, part}, values, added)
	}
	if err != nil {
		return err
	}
	return w.follow(ctx, rows, first)
}

// follow takes changes whose new rows were written one after another from next on.
func (w *Writer) follow(ctx context.Context, changes *batch.Batch, next keyindex.Position) error {
	for row := range changes.Rows {
		at := keyindex.Nowhere
		if !row.Op().Removes() {
			at = next
			next.Row++
		}
		w.key = w.plan.appendKey(w.key[:0], row)
		if err := w.index.Put(ctx, w.key, at); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) newRows(rows *batch.Batch) *batch.Batch {
	w.some.Truncate(0)
	for from, i := 0, 0; i <= rows.Len(); i++ {
		switch {
		case i < rows.Len() && !rows.Op(i).Removes():
			continue
		case i-from == rows.Len():
			return rows
		case i > from:
			w.some.AppendRows(rows, from, i)
		}
		from = i + 1
	}
	return w.some.Batch()
}

// Finish makes the stage's files durable.
func (w *Writer) Finish(ctx context.Context, epoch uint64) (*Staged, error) {
	err := w.files.finishAll(ctx)
	if err == nil && w.index != nil {
		if err = w.index.Finish(ctx); err == nil {
			err = w.keyRuns.remove(ctx)
		}
	}
	if err != nil {
		return nil, err
	}
	staged := w.plan.stamp
	staged.Epoch, staged.place, staged.Files, w.files = epoch, w.files.place, w.files.all, nil
	for _, number := range slices.Sorted(maps.Keys(w.replaced)) {
		if err := staged.deleteRows(ctx, int(number), *w.replaced[number], ""); err != nil {
			return nil, err
		}
	}
	return &staged, nil
}

// Close leaves unfinished files to an abort.
func (w *Writer) Close() error {
	if w.files != nil {
		w.files.close()
		w.keyRuns.close()
	}
	return w.sieve.Close()
}
