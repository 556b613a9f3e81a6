package stage

import (
	"context"
	"errors"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/keys"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/schema"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/table"
	"github.com/sinkhost/sinkhost/sdk"
)

// Options are a sink's.
type Options struct {
	Decimals schema.Decimals
	// MaxFileSize ends a staged file.
	MaxFileSize int64
}

// Writer stages a sink's epochs. Every row that it stages fits the table, so a commit rejects none.
type Writer struct {
	router
	options Options
	// schema is the table's, with the columns that only the sink has so far.
	schema *schema.Schema
	sieve  *sdk.Sieve
	files  files

	upserts, deletes gathered
	// ranked is the position of a precombine column whose values vary in size, or -1.
	ranked int
	order  int64
}

// gathered is changes of one place, on their way from a batch to a file.
type gathered struct {
	fields []abi.ParquetField
	// rows has the record key and the order if the table has a key, and then so many of the sink's columns.
	rows    *batch.Builder
	columns int

	place    Place
	keyBytes int64
	// from..to are the rows of the batch whose columns are yet to be copied.
	from, to int
}

// NewWriter fails if rows of the schema cannot go into the table. It writes nothing.
func NewWriter(t *table.Table, d *table.Definition, sent *batch.Schema, options Options) (w *Writer, err error) {
	w = &Writer{options: options, files: files{table: t, maxSize: options.MaxFileSize}}
	w.layout, w.keyed, w.roams = d.Layout, len(d.Layout.Key) > 0, d.Layout.Roams()
	if w.schema, err = d.Schema.Add(sent.Columns, options.Decimals); err != nil {
		return nil, err
	}
	fields, err := w.schema.Parquet(sent.Columns)
	if err != nil {
		return nil, err
	}
	if w.speller, err = keys.NewSpeller(d.Layout, w.schema, sent.Columns); err != nil {
		return nil, err
	}
	if w.sieve, err = sdk.NewSieve(sent, abi.Parquet{Columns: fields}); abi.KindOf(err) == abi.InvalidConfig {
		return nil, t.Mismatch("does not fit the sink: %w", err)
	} else if err != nil {
		return nil, err
	}
	var own []batch.Field
	if w.keyed {
		own = []batch.Field{batch.Col(schema.RecordKey, batch.Varchar), batch.Col(Order, batch.Int64)}
		w.deletes = gathered{fields: []abi.ParquetField{{Name: schema.RecordKey}, {Name: Order}}, rows: batch.NewBuilder(&batch.Schema{Columns: own})}
	}
	w.upserts = gathered{fields: slices.Concat(w.deletes.fields, fields), rows: batch.NewBuilder(&batch.Schema{Columns: slices.Concat(own, sent.Columns)}), columns: len(sent.Columns)}
	w.ranked = slices.IndexFunc(sent.Columns, func(c batch.Field) bool { return schema.Name(c.Name) == d.Layout.Precombine && c.Kind.Width() == 0 })
	return w, nil
}

// BeginEpoch starts a stage, and stages an alteration whole.
func (w *Writer) BeginEpoch(ctx context.Context, epoch abi.Epoch) error {
	w.files.stage, w.order = &Stage{Format: format, ID: epoch.Stage, Layout: w.layout.String(), Schema: w.schema.String()}, 0
	if epoch.Alter == nil {
		return nil
	}
	wider, err := w.schema.Add(epoch.Alter.Add, w.options.Decimals)
	if err != nil {
		return err
	}
	w.files.stage.Schema, w.files.stage.Alters, w.files.stage.Truncate = wider.String(), true, epoch.Alter.Truncate
	if epoch.Alter.DefaultRow == nil {
		return nil
	}
	defaults, err := epoch.Alter.Default()
	if err != nil {
		return err
	}
	fields, err := wider.Only(epoch.Alter.Add).Parquet(epoch.Alter.Add)
	if err != nil {
		return err
	}
	return w.files.write(ctx, Place{}, fields, defaults.Batch, 0)
}

// Write stages changes, of any places.
func (w *Writer) Write(ctx context.Context, rows *batch.Batch) (err error) {
	if rows, err = w.sieve.Sift(ctx, rows); err != nil {
		return err
	} else if !w.keyed && len(w.layout.Partition) == 0 {
		return w.files.write(ctx, Place{}, w.upserts.fields, rows, 0)
	}
	for row := range rows.Rows {
		if err := w.add(ctx, row); err != nil {
			return err
		}
	}
	if err := w.flush(ctx, &w.upserts, rows); err != nil {
		return err
	}
	return w.flush(ctx, &w.deletes, rows)
}

func (w *Writer) add(ctx context.Context, row batch.Row) error {
	// As a delete, the old half would let the new one pass a stored row that has a greater precombine value.
	if w.keepsKey(row) {
		return nil
	}
	if fault := w.locate(row); fault != nil {
		return sdk.Reject(ctx, row, fault.Column, fault.Reason)
	}
	g := &w.upserts
	if w.place.Deletes {
		g = &w.deletes
	}
	if g.place != w.place {
		if err := w.flush(ctx, g, row.Batch); err != nil {
			return err
		}
		g.place = w.place
	}
	if g.to != row.Index {
		g.copy(row.Batch)
		g.from = row.Index
	}
	g.to = row.Index + 1
	if g.rows.AppendOp(batch.Insert); !w.keyed {
		return nil
	}
	w.order++
	g.rows.Column(0).AppendBytes(w.key)
	g.rows.Column(1).AppendInt64(w.order)
	if g.keyBytes += int64(len(w.key)); w.ranked >= 0 {
		g.keyBytes += int64(len(row.Bytes(w.ranked)))
	}
	return nil
}

func (g *gathered) copy(rows *batch.Batch) {
	first := len(g.rows.Batch().Schema().Columns) - g.columns
	for c := 0; c < g.columns && g.from < g.to; c++ {
		g.rows.Column(first+c).AppendSlots(rows.Column(c), g.from, g.to)
	}
	g.from, g.to = 0, 0
}

func (w *Writer) flush(ctx context.Context, g *gathered, rows *batch.Batch) error {
	if g.to == 0 {
		return nil
	}
	g.copy(rows)
	err := w.files.write(ctx, g.place, g.fields, g.rows.Batch(), g.keyBytes)
	g.rows.Truncate(0)
	g.keyBytes = 0
	return err
}

// Finish makes the stage durable.
func (w *Writer) Finish(ctx context.Context, epoch uint64) (*Stage, error) {
	w.files.stage.Epoch = epoch
	return w.files.stage, w.files.finishAll(ctx)
}

// Close leaves unfinished files to the abort that the host sends for them.
func (w *Writer) Close() error { return errors.Join(w.files.close(), w.sieve.Close()) }
