package stage

import (
	"context"
	"errors"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/table"
)

const (
	// maxOpen keeps the host's encoders, and the parts that uploads gather, well within their memory.
	maxOpen       = 16
	rowGroupBytes = 8 << 20
)

// files writes those of one stage, and ends each once it has reached maxSize.
type files struct {
	table   *table.Table
	stage   *Stage
	maxSize int64
	// open has the most recently used file last.
	open []openFile
}

type openFile struct {
	*table.Output
	number int
}

// write adds rows, which must fit the fields, to a file for the place. All calls for one place must have the
// same fields and the same schema.
func (f *files) write(ctx context.Context, place Place, fields []abi.ParquetField, rows *batch.Batch, keyBytes int64) error {
	if rows.Len() == 0 {
		return nil
	}
	if i := slices.IndexFunc(f.open, func(o openFile) bool { return f.stage.Files[o.number].Place == place }); i >= 0 {
		used := f.open[i]
		f.open = append(slices.Delete(f.open, i, i+1), used)
	} else if err := f.create(ctx, place, fields, rows.Schema()); err != nil {
		return err
	}
	last := len(f.open) - 1
	f.stage.Files[f.open[last].number].KeyBytes += keyBytes
	if err := f.open[last].Write(rows); err != nil || f.open[last].Size() < f.maxSize {
		return err
	}
	return f.finish(ctx, last)
}

func (f *files) create(ctx context.Context, place Place, fields []abi.ParquetField, schema *batch.Schema) error {
	if len(f.open) == maxOpen {
		if err := f.finish(ctx, 0); err != nil {
			return err
		}
	}
	number := len(f.stage.Files)
	out, err := f.table.NewOutput(ctx, f.stage.Location(f.table, number), schema, abi.Parquet{Columns: fields, Compression: "snappy", RowGroupBytes: rowGroupBytes})
	if err == nil {
		f.stage.Files, f.open = append(f.stage.Files, File{Place: place}), append(f.open, openFile{out, number})
	}
	return err
}

func (f *files) finish(ctx context.Context, i int) error {
	o := f.open[i]
	f.open = slices.Delete(f.open, i, i+1)
	written, err := o.Finish(ctx, nil)
	f.stage.Files[o.number].Size, f.stage.Files[o.number].Rows = written.Size, written.Rows
	return errors.Join(err, o.Close())
}

func (f *files) finishAll(ctx context.Context) error {
	for len(f.open) > 0 {
		if err := f.finish(ctx, 0); err != nil {
			return err
		}
	}
	return nil
}

func (f *files) close() (err error) {
	for _, o := range f.open {
		err = errors.Join(err, o.Close())
	}
	f.open = nil
	return err
}
