package table

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/store"
	"github.com/sinkhost/sinkhost/plugins/internal/store/disk"
	"github.com/sinkhost/sinkhost/sdk"
)

// Output is a Parquet file that is being written.
type Output struct {
	file    store.Writer
	encoder *sdk.Encoder
}

// NewOutput starts a file under a name that is new.
func (t *Table) NewOutput(ctx context.Context, location string, schema *batch.Schema, layout abi.Parquet) (*Output, error) {
	file, err := t.Store.Create(ctx, location)
	if err != nil {
		return nil, err
	}
	encoder, err := sdk.NewParquetEncoder(file.Output(), schema, layout, 0)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &Output{file: file, encoder: encoder}, nil
}

// Write adds all the rows.
func (o *Output) Write(rows *batch.Batch) error {
	_, err := o.encoder.Encode(rows, 0, rows.Len())
	return disk.Classify(err)
}

// Size estimates the file's.
func (o *Output) Size() int64 { return o.encoder.Size() }

// Finish makes the file whole and durable.
func (o *Output) Finish(ctx context.Context, footer map[string]string) (abi.Written, error) {
	written, err := o.encoder.Finish(footer)
	if err != nil {
		return written, disk.Classify(err)
	}
	return written, o.file.Finish(ctx)
}

// Close releases the file, finished or not.
func (o *Output) Close() error { return errors.Join(o.encoder.Close(), o.file.Close()) }

// Scan passes the columns of a Parquet file to visit, with the position of each batch's first row. If visit
// returns io.EOF, it stops there.
func (t *Table) Scan(ctx context.Context, location string, columns []batch.Field, visit func(rows *batch.Batch, first int64) error) error {
	file, err := t.Store.Open(ctx, location)
	if err != nil {
		return err
	}
	defer file.Close()
	reader, err := sdk.NewParquetReader(file, file.Size(), &batch.Schema{Columns: columns})
	if err != nil {
		return unreadable(location, err)
	}
	defer reader.Close()
	for first := int64(0); ; {
		rows, err := reader.Next()
		if err == nil {
			err, first = visit(rows, first), first+int64(rows.Len())
		} else if err != io.EOF { //nolint:errorlint // one that is wrapped is a failure
			err = unreadable(location, err)
		}
		if err == io.EOF { //nolint:errorlint // as above
			return nil
		} else if err != nil {
			return err
		}
	}
}

// unreadable keeps a damaged file from passing for bad rows, for which the host could roll a commit back.
func unreadable(location string, err error) error {
	if abi.KindOf(err) == abi.BadData {
		return abi.Errorf(abi.Fatal, "reading %s: %w", location, err)
	}
	return fmt.Errorf("reading %s: %w", location, err)
}
