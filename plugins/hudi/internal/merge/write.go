package merge

import (
	"context"
	"fmt"
	"io"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/table"
)

func (j *job) write(ctx context.Context, commit *table.Commit) error {
	fill, err := j.defaults(ctx)
	if err != nil {
		return err
	}
	for i, u := range j.units {
		if j.alteration == nil && len(j.view.Layout.Key) > 0 {
			if err := j.resolve(ctx, u); err != nil {
				return err
			}
		}
		inputs := map[string][]*input{}
		for _, in := range u.inputs {
			if len(in.chosen) > 0 || len(j.view.Layout.Key) == 0 {
				inputs[in.Partition] = append(inputs[in.Partition], in)
			}
		}
		for _, g := range u.groups {
			if j.alteration == nil && len(g.dropped) == 0 && len(inputs[g.Partition]) == 0 {
				continue
			}
			stat, err := j.writeGroup(ctx, g, inputs[g.Partition], fill)
			if err != nil {
				return err
			}
			commit.Add(stat)
		}
		j.units[i] = nil // for the memory of its bitmaps
	}
	return nil
}

// defaults returns one row of the columns that an alteration adds, if earlier rows are to get those values.
func (j *job) defaults(ctx context.Context) (*batch.Batch, error) {
	if j.alteration == nil || j.alteration.Truncate || len(j.units) == 0 {
		return nil, nil
	}
	added := j.schema.Columns()[len(j.view.Schema.Fields):]
	row := batch.NewBuilder(&batch.Schema{Columns: added})
	err := j.scan(ctx, j.alteration.Location(j.view.Table, 0), added, func(rows *batch.Batch, _ int64) error {
		row.AppendRows(rows, 0, 1)
		return io.EOF
	})
	return row.Batch(), err
}

// writeGroup writes the stored rows that remain, and then the staged ones. A group without rows gets a file
// without rows, which hides its earlier ones.
func (j *job) writeGroup(ctx context.Context, g *group, inputs []*input, fill *batch.Batch) (stat table.WriteStat, err error) {
	if err := j.pulse(); err != nil {
		return stat, err
	}
	stat = g.Next(j.at)
	out, err := j.newBase(ctx, stat, g.Base == "", fill)
	if err != nil {
		return stat, err
	}
	defer out.Close()
	var stored int64
	if g.Base != "" {
		if err := j.scan(ctx, j.view.At(g.BasePath()), out.source, func(rows *batch.Batch, first int64) error {
			if stored += int64(rows.Len()); j.alteration != nil && j.alteration.Truncate {
				return nil
			}
			return copyRuns(out, rows, first, g.dropped, false, fill != nil)
		}); err != nil {
			return stat, err
		}
	}
	kept := out.rows
	for _, in := range inputs {
		var read int64
		if err := j.scan(ctx, in.location, out.source, func(rows *batch.Batch, first int64) error {
			read += int64(rows.Len())
			return copyRuns(out, rows, first, in.chosen, len(j.view.Layout.Key) > 0, true)
		}); err != nil {
			return stat, err
		} else if read != in.Rows {
			return stat, fmt.Errorf("the staged file %s has %d rows instead of %d", in.location, read, in.Rows)
		}
	}
	stat.Writes, stat.Updates = out.rows, g.replaced
	stat.Inserts, stat.Deletes = max(0, out.rows-kept-g.replaced), stored-kept-g.replaced
	if fill != nil {
		stat.Updates = kept
	}
	stat.Size, err = out.finish(ctx)
	stat.Bytes = stat.Size
	return stat, err
}

// copyRuns copies the rows of a batch that are in the set, or if in is false, those that are not.
func copyRuns(out *base, rows *batch.Batch, first int64, set bitmap, in, changed bool) error {
	end := first + int64(rows.Len())
	for from := set.next(first, end, in); from < end; {
		to := set.next(from, end, !in)
		if err := out.copy(rows, int(from-first), int(to-first), changed); err != nil {
			return err
		}
		from = set.next(to, end, in)
	}
	return out.flush(false)
}
