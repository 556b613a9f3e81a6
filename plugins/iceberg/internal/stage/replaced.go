package stage

import (
	"context"
	"io"
	"maps"
	"math/bits"
	"slices"
	"strconv"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/keyindex"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/manifest"
	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
)

// replaced finds the rows that a later change of the same stage has replaced, and writes their position deletes.
type replaced struct {
	files *fileSet
	index *keyindex.Index
	// rows has them by the number of their file, in a bit each.
	rows map[uint32]*rowset.Set
	runs []string
	key  []byte
}

func newReplaced(files *fileSet, indexKeys int) *replaced {
	r := &replaced{files: files, rows: map[uint32]*rowset.Set{}}
	r.index = keyindex.New(indexKeys, r, func(p keyindex.Position) {
		set := r.rows[p.File]
		if set == nil {
			set = new(rowset.Set)
			r.rows[p.File] = set
		}
		set.Add(int(p.Row))
	})
	return r
}

// follow takes changes whose new rows were written one after another from next on.
func (r *replaced) follow(ctx context.Context, changes *batch.Batch, next keyindex.Position) error {
	for i := range changes.Len() {
		at := keyindex.Nowhere
		if !changes.Op(i).Removes() {
			at = next
			next.Row++
		}
		r.key = r.files.plan.appendKey(r.key[:0], changes.Row(i))
		if err := r.index.Put(ctx, r.key, at); err != nil {
			return err
		}
	}
	return nil
}

// WriteRun implements keyindex.Spill.
func (r *replaced) WriteRun(ctx context.Context, data []byte) error {
	place := r.files.place
	r.runs = append(r.runs, place.at(runName+strconv.Itoa(len(r.runs))))
	return place.files.Put(ctx, r.runs[len(r.runs)-1], data)
}

// ReadRun implements keyindex.Spill. It keeps no file open, since there may be thousands.
func (r *replaced) ReadRun(ctx context.Context, run int, buffer []byte, offset int64) error {
	file, err := r.files.place.files.Open(ctx, r.runs[run])
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.ReadFull(io.NewSectionReader(file, offset, int64(len(buffer))), buffer)
	return err
}

func (r *replaced) finish(ctx context.Context) error {
	err := r.index.Finish(ctx)
	if err == nil && r.runs != nil {
		err = r.files.place.files.Remove(ctx, r.runs...)
	}
	for _, number := range slices.Sorted(maps.Keys(r.rows)) {
		if err == nil {
			err = r.writeDeletes(ctx, r.files.all[number], *r.rows[number])
		}
	}
	clear(r.rows)
	r.runs = nil
	return err
}

// writeDeletes makes one file for one data file, so it is sorted, and readers tie the two by its bounds.
func (r *replaced) writeDeletes(ctx context.Context, data manifest.File, rows rowset.Set) error {
	const most = 8192
	deletes, first := batch.NewBuilder(positionsSchema), len(r.files.all)
	for i, eight := range rows {
		for ; eight != 0; eight &= eight - 1 {
			deletes.AppendOp(batch.Insert)
			deletes.Column(0).AppendText(data.Path)
			deletes.Column(1).AppendInt64(int64(8*i + bits.TrailingZeros8(eight)))
		}
		if deletes.Len() >= most || i == len(rows)-1 { // the last byte is never empty
			if _, err := r.files.write(ctx, manifest.PositionDeletes, "", data.Partition, deletes.Batch()); err != nil {
				return err
			}
			deletes.Truncate(0)
		}
	}
	for i := first; i < len(r.files.all); i++ {
		bounds := []manifest.Bound{{ID: pathID, Value: []byte(data.Path)}}
		r.files.all[i].Lower, r.files.all[i].Upper = bounds, bounds
	}
	return r.files.finishAll(ctx)
}
