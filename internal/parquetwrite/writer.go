// Package parquetwrite is the Parquet encoder behind the ABI's encoder handles. It takes batches apart into
// columns for parquet-go, and refuses a value that its column cannot hold exactly. The sandbox and natively
// built connectors share it.
package parquetwrite

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/badrow"
)

const (
	defaultRowGroup = 32 << 20
	// Rows are taken in steps of up to stepRows that cost up to stepCost, or else one by one.
	stepRows, stepCost = 1024, 4 << 20
	maxRowCost         = 1 << 30
	// The open pages of a file share pagesSize, within these bounds for one.
	pagesSize, smallestPage, largestPage = 2 << 20, 1 << 10, 256 << 10
	// chunkSize is the unit in which a column's finished pages are kept.
	chunkSize = 8 << 10
	// chunkWeight is about what the footer keeps of one column in one row group.
	chunkWeight = 1 << 10
)

var (
	codecs = map[string]compress.Codec{
		"zstd": zstdCodec, "snappy": &parquet.Snappy, "gzip": &parquet.Gzip, "none": &parquet.Uncompressed,
	}
	chunks = parquet.NewChunkBufferPool(chunkSize)

	errTooLarge = fmt.Errorf("its values would take more than %d MiB to write, which is the limit", maxRowCost>>20)
	errFinished = errors.New("the file is finished")
)

// Meter is told the memory that a Writer is about to hold, before each short stretch of work. It may refuse.
type Meter func(bytes int64) error

// Writer writes one file. After an error of Encode or Finish it only repeats that error.
type Writer struct {
	root     *part
	leaves   []*leaf
	op       *leaf
	opField  string
	key      []int
	codec    compress.Codec
	pageSize int
	// groupSize and maxSize are those of a row group and of the file.
	groupSize, maxSize int64
	meter              Meter
	// plan is the memory of the parts, and paths that of their names in a row group's footer.
	plan, paths int64

	out     *output
	file    *parquet.GenericWriter[any] // nil before the first rows
	scratch scratch
	// groups counts the finished row groups, and kept is what the footer holds of them, with the dictionaries' room.
	groups int
	kept   int64
	// slack is the room that the largest row took, which the buffers keep until the file ends.
	slack int64
	open  bool // the row group has rows
	err   error
}

// New returns a writer into w. The request's schema must be valid.
func New(w io.Writer, request *abi.Encoder, meter Meter) (*Writer, error) {
	layout := &request.Parquet
	writer := &Writer{
		root: &part{kind: batch.Struct, required: true}, key: request.Schema.Key, codec: codecs[cmp.Or(layout.Compression, "zstd")],
		groupSize: cmp.Or(max(layout.RowGroupBytes, 0), defaultRowGroup), maxSize: request.MaxBytes, meter: meter, out: &output{w: w},
	}
	if writer.codec == nil {
		return nil, abi.Errorf(abi.InvalidConfig, "the compression %.40q is not zstd, snappy, gzip or none", layout.Compression)
	}
	p := planner{layout: layout}
	if layout.OpField != "" {
		writer.op = &leaf{node: parquet.String(), dictionary: true}
		writer.op.makeTags(0, 0)
		p.leaves = []*leaf{writer.op}
	}
	if err := p.fields(layout.Columns, request.Schema.Columns, writer.root); err != nil {
		return nil, abi.Errorf(abi.InvalidConfig, "column %w", err)
	}
	if writer.op != nil {
		if slices.ContainsFunc(writer.root.children, func(n *part) bool { return n.name == layout.OpField }) {
			return nil, abi.Errorf(abi.InvalidConfig, "the op field has the name of column %.100q", layout.OpField)
		}
		writer.opField = layout.OpField
	}
	writer.leaves, writer.pageSize = p.leaves, min(max(pagesSize/len(p.leaves), smallestPage), largestPage)
	writer.plan, writer.paths = int64(p.parts*partWeight+p.paths), int64(p.paths)
	return writer, meter(writer.plan)
}

// start waits for the first values, which show where a dictionary will pay.
func (w *Writer) start() {
	schema := ordered{Node: parquet.Group{}}
	if w.op != nil {
		schema.fields = append(schema.fields, (&part{name: w.opField, required: true, leaf: w.op}).node())
	}
	for _, l := range w.leaves {
		l.dictionary = l.repeats()
	}
	schema.fields = append(schema.fields, w.root.group().Fields()...)
	whole := parquet.NewSchema("schema", schema)
	options := []parquet.WriterOption{
		whole, parquet.Compression(w.codec), parquet.DataPageVersion(1), parquet.DataPageStatistics(false), parquet.DefaultEncoding(&parquet.Plain),
		parquet.PageBufferSize(w.pageSize), parquet.DictionaryMaxBytes(int64(w.pageSize / 4)), parquet.ColumnPageBuffers(chunks),
	}
	for i, path := range whole.Columns() {
		if w.leaves[i].kind() == parquet.ByteArray {
			options = append(options, parquet.SkipPageBounds(path...))
		}
	}
	w.file = parquet.NewGenericWriter[any](w.out, options...)
}

// Footprint is about the memory that the writer holds between calls.
func (w *Writer) Footprint() int64 {
	if w.file == nil {
		return w.plan
	}
	return w.plan + w.buffers() + w.slack + w.kept + w.Size() - w.out.size
}

func (w *Writer) buffers() int64 {
	return stepCost/2 + int64(len(w.leaves))*int64(3*w.pageSize+2*chunkSize)
}

// Size returns the bytes written, and an estimate of those that the open row group will take.
func (w *Writer) Size() int64 {
	if w.file == nil {
		return w.out.size
	}
	return w.file.Size()
}

// step returns where the next stretch of rows ends, and what it costs.
func (w *Writer) step(rows *batch.Batch, from, to int) (end int, cost int64, err *misfit) {
	for end = min(to, from+stepRows); ; end = from + max(1, int(int64(end-from)*stepCost/cost)*3/4) {
		cost = 0
		for _, n := range w.root.children {
			if cost += n.cost(rows.Column(n.from), from, end); cost > maxRowCost && end == from+1 {
				return from, 0, &misfit{from, n.from, errTooLarge}
			}
		}
		if cost <= stepCost || end == from+1 {
			return end, cost, nil
		}
	}
}

// misfit is a row that the file cannot hold, and the batch's column that is at fault.
type misfit struct {
	row, column int
	reason      error
}

// drop lets go of the values in hand, which may point into a guest's memory.
func (w *Writer) drop(leaves []*leaf, cost int64) {
	for _, l := range leaves {
		if clear(l.slots); cost > stepCost || cap(l.slots) > 2*stepRows {
			l.slots = nil
		}
		l.slots = l.slots[:0]
	}
	if w.scratch.bytes = w.scratch.bytes[:0]; cap(w.scratch.bytes) > stepCost/4 {
		w.scratch.bytes = nil
	}
}

// Encode writes the rows from..to and returns how many it took, which is fewer only at the file's size.
func (w *Writer) Encode(rows *batch.Batch, from, to int) (int, error) {
	row := from
	for w.err == nil && row < to && (w.maxSize <= 0 || w.Size() < w.maxSize) {
		var err error
		row, err = w.encodeStep(rows, row, to)
		_ = w.spoil(err)
	}
	return row - from, w.err
}

// spoil ends the file if there is an error, and lets go of its memory.
func (w *Writer) spoil(err error) error {
	if err != nil {
		w.file, w.err = nil, err
		for _, l := range w.leaves {
			l.groups, l.slots = nil, nil
		}
	}
	return err
}

func (w *Writer) encodeStep(rows *batch.Batch, from, to int) (int, error) {
	to, cost, bad := w.step(rows, from, to)
	if bad != nil {
		return from, bad.err(rows)
	}
	if err := w.meter(max(w.Footprint()-w.slack, w.plan+w.buffers()) + max(cost, w.slack)); err != nil {
		return from, err
	}
	defer w.drop(w.leaves, cost)
	for _, n := range w.root.children {
		if row, err := n.shredRows(&w.scratch, rows.Column(n.from), from, to); err != nil {
			return from, (&misfit{row, n.from, err}).err(rows)
		}
	}
	for row := from; w.op != nil && row < to; row++ {
		w.op.slots = append(w.op.slots, slot{bytesValue(opNames[rows.Op(row)]), w.op.tags[0]})
	}
	if w.file == nil {
		w.start()
	}
	for i, column := range w.file.ColumnWriters() {
		if err := w.feed(column, w.leaves[i]); err != nil {
			return from, err
		}
	}
	w.slack, w.open = max(w.slack, cost-stepCost), true
	if w.Size()-w.out.size >= w.groupSize {
		return to, w.Flush()
	}
	return to, nil
}

// feed hands a leaf's slots over. The library weighs a dictionary only when a page of its indexes is full,
// by when it can have any size, and keeps its room until the file ends.
func (w *Writer) feed(column *parquet.ColumnWriter, l *leaf) error {
	size := l.observe(w.groups)
	if _, err := column.WriteRowValues(l.values()); err != nil || !l.dictionary {
		return err
	}
	if weight := 3 * size; weight > l.room {
		w.kept, l.room = w.kept+int64(weight-l.room), weight
	}
	if l.fed += size + 16*len(l.slots); l.fed < w.pageSize {
		return nil
	}
	l.fed = 0
	return column.Flush()
}

var opNames = func() (names [batch.UpdateDelete + 1][]byte) {
	for op := batch.Insert; op <= batch.UpdateDelete; op++ {
		names[op] = []byte(op.String())
	}
	return names
}()

func (m *misfit) rejection(rows *batch.Batch) abi.Rejection {
	return abi.Rejection{Column: rows.Schema().Columns[m.column].Name, Reason: m.reason.Error()}
}

func (m *misfit) err(rows *batch.Batch) error {
	why := m.rejection(rows)
	return badrow.Row{Row: rows.Row(m.row), Column: why.Column, Reason: why.Reason}.Err()
}

// Flush ends the row group.
func (w *Writer) Flush() error {
	if !w.open || w.err != nil {
		return w.err
	}
	for _, l := range w.leaves {
		w.kept += int64(chunkWeight + 2*len(l.groups[w.groups].upper) + 2*len(l.groups[w.groups].lower) + 4*l.node.Type().Length())
	}
	w.groups, w.open, w.kept = w.groups+1, false, w.kept+w.paths
	return w.spoil(w.file.Flush())
}
