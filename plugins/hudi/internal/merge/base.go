package merge

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/schema"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/table"
)

// The positions of Hudi's own columns in a base file. The files that rows come from are read without the
// last two, which are the same in all rows of a file.
const (
	timeColumn = iota
	seqnoColumn
	keyColumn
	partitionColumn
	nameColumn
	metaColumns
	sourceMetaColumns = keyColumn + 1
)

const (
	// flushBytes is how much is gathered for one call of the encoder.
	flushBytes = 1 << 20
	// maxRun bounds the rows that are copied at once, and so what the columns that are added to them take.
	maxRun = 4096
)

// base is a base file that is being written.
type base struct {
	*table.Output
	// source has the columns to read of a stored or a staged file.
	source []batch.Field
	rows   int64

	gathered *batch.Builder
	// constants has as many rows as the longest run so far, of the values in same and then those of fill.
	constants *batch.Builder
	same      [3]string
	fill      *batch.Batch
	// seqno is INSTANT_FILE_ and room for a row's number. In a keyless table, it is the record key too.
	seqno   []byte
	keyless bool
	avro    string
}

func (j *job) newBase(ctx context.Context, stat table.WriteStat, first bool, fill *batch.Batch) (*base, error) {
	own := j.schema.Columns()
	fields, err := j.schema.Parquet(own)
	if err != nil {
		return nil, err
	}
	layout, meta := abi.Parquet{Compression: j.Compression}, []batch.Field(nil)
	for _, name := range schema.Meta {
		meta, layout.Columns = append(meta, batch.Col(name, batch.Varchar)), append(layout.Columns, abi.ParquetField{Name: name})
	}
	layout.Columns = append(layout.Columns, fields...)
	whole, constant := &batch.Schema{Columns: slices.Concat(meta, own)}, []batch.Field{meta[timeColumn], meta[partitionColumn], meta[nameColumn]}
	if fill != nil {
		constant, own = append(constant, fill.Schema().Columns...), own[:len(own)-len(fill.Schema().Columns)]
	}
	b := &base{
		source: slices.Concat(meta[:sourceMetaColumns], own), gathered: batch.NewBuilder(whole), constants: batch.NewBuilder(&batch.Schema{Columns: constant}),
		same: [...]string{j.at, stat.Partition, path.Base(stat.Path)}, fill: fill,
		seqno: fmt.Appendf(make([]byte, 0, 64), "%s_%d_", j.at, j.numbered), keyless: len(j.view.Layout.Key) == 0 && fill == nil, avro: j.schema.WithMeta(),
	}
	j.numbered++
	if first {
		if err := j.view.EnsurePartition(ctx, stat.Partition, j.at); err != nil {
			return nil, err
		}
	}
	b.Output, err = j.view.NewOutput(ctx, j.view.At(stat.Path), whole, layout)
	return b, err
}

// copy adds the rows from..to of a batch of the source's columns. Unless they are changed, they keep the
// instant that last changed them, which is how incremental readers tell.
func (b *base) copy(rows *batch.Batch, from, to int, changed bool) error {
	for ; to-from > maxRun; from += maxRun {
		if err := b.copy(rows, from, from+maxRun, changed); err != nil {
			return err
		}
		if err := b.flush(false); err != nil {
			return err
		}
	}
	n, out := to-from, b.gathered
	constants := b.repeat(n)
	if changed {
		out.Column(timeColumn).AppendSlots(constants.Column(0), 0, n)
		for row := b.rows; row < b.rows+int64(n); row++ {
			out.Column(seqnoColumn).AppendBytes(strconv.AppendInt(b.seqno, row, 10))
		}
	} else {
		out.Column(timeColumn).AppendSlots(rows.Column(timeColumn), from, to)
		out.Column(seqnoColumn).AppendSlots(rows.Column(seqnoColumn), from, to)
	}
	if b.keyless {
		out.Column(keyColumn).AppendSlots(out.Batch().Column(seqnoColumn), out.Len(), out.Len()+n)
	} else {
		out.Column(keyColumn).AppendSlots(rows.Column(keyColumn), from, to)
	}
	out.Column(partitionColumn).AppendSlots(constants.Column(1), 0, n)
	out.Column(nameColumn).AppendSlots(constants.Column(2), 0, n)
	column := metaColumns
	for c := sourceMetaColumns; c < len(b.source); c, column = c+1, column+1 {
		out.Column(column).AppendSlots(rows.Column(c), from, to)
	}
	for c := len(b.same); c < len(constants.Schema().Columns); c, column = c+1, column+1 {
		out.Column(column).AppendSlots(constants.Column(c), 0, n)
	}
	for range n {
		out.AppendOp(batch.Insert)
	}
	b.rows += int64(n)
	return nil
}

// repeat returns the constants with at least n rows.
func (b *base) repeat(n int) *batch.Batch {
	for b.constants.Len() < n {
		for c := range b.constants.Batch().Schema().Columns {
			if c < len(b.same) {
				b.constants.Column(c).AppendText(b.same[c])
			} else {
				b.constants.Column(c).AppendSlots(b.fill.Column(c-len(b.same)), 0, 1)
			}
		}
		b.constants.AppendOp(batch.Insert)
	}
	return b.constants.Batch()
}

func (b *base) flush(all bool) error {
	if b.gathered.Len() == 0 || !all && b.gathered.Batch().Size() < flushBytes {
		return nil
	}
	defer b.gathered.Truncate(0)
	return b.Write(b.gathered.Batch())
}

// finish returns the file's size. The footer has no bloom filter and no range of keys, which only Hudi's
// bloom index reads, and which its own writers leave out under any other.
func (b *base) finish(ctx context.Context) (int64, error) {
	if err := b.flush(true); err != nil {
		return 0, err
	}
	written, err := b.Finish(ctx, map[string]string{"parquet.avro.schema": b.avro, "writer.model.name": "avro"})
	return written.Size, err
}
