package chunk

import (
	"fmt"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Decoder reads the payloads of one schema. It is not safe for concurrent use.
//
// It reads every payload twice. The first pass checks each byte and adds up the size of the rows,
// without touching the builder; the second cannot fail. So a refused payload leaves the builder as
// it was, and no claim in a payload causes an allocation until all of it has proved true.
type Decoder struct {
	row node // a struct of the columns
	// overhead is what a batch needs whatever its rows: the header, the nodes and padding.
	overhead int
	size     int // of the rows that the first pass has seen
	objects  int // how many JSON objects have been read, which gives each a number
	// Working memory: the value being converted, a line of a JSON payload, and one of its strings.
	value, line, unquoted []byte
}

// node is a column or a nested field.
type node struct {
	field    *batch.Field
	children []node
	array

	// For JSON payloads.
	byName   map[string]int // the positions of a struct's fields
	nullSize int            // what a NULL adds to the batch
	seenIn   int            // the number of the last object that had this key
}

// NewDecoder returns a decoder for a valid schema.
func NewDecoder(schema *batch.Schema) *Decoder {
	d := &Decoder{}
	d.row = d.newNode(&batch.Field{Type: batch.StructOf(schema.Columns...)})
	return d
}

func (d *Decoder) newNode(f *batch.Field) node {
	d.overhead += 72
	n := node{field: f, children: make([]node, len(f.Fields)), nullSize: slotSize(f.Kind) + 1}
	for i := range f.Fields {
		n.children[i] = d.newNode(&f.Fields[i])
		if f.Kind == batch.Struct {
			n.nullSize += n.children[i].nullSize
		}
	}
	return n
}

// slotSize returns what any slot of a kind adds to a batch. A struct's slot adds nothing, but is
// counted, so that the size limit bounds the work too.
func slotSize(kind batch.Kind) int {
	switch {
	case kind == batch.Struct:
		return 1
	case kind.Width() == 0:
		return 4
	}
	return kind.Width()
}

// charge adds to the size of the rows.
func (d *Decoder) charge(size int) error {
	if size > maxDecodedSize-d.size {
		return errTooLarge
	}
	d.size += size
	return nil
}

// Decode appends the rows of one serialized StreamChunk to dst, a builder of the decoder's schema.
// It adds at most batch.MaxSize/2 bytes and keeps no reference to data. After an error dst is as it
// was.
func (d *Decoder) Decode(dst *batch.Builder, data []byte) error {
	defer d.release()
	rows, err := d.checkChunk(data)
	if err != nil {
		return err
	}
	ops := newVarints(data, chunkOps)
	for range rows {
		op, _ := ops.read()
		dst.AppendOp(batch.Op(op))
	}
	for i := range d.row.children {
		d.row.children[i].grow(dst.Column(i))
		d.fill(dst.Column(i), &d.row.children[i], rows)
	}
	return nil
}

func (d *Decoder) checkChunk(data []byte) (rows int, err error) {
	if len(data) > MaxMessageSize {
		return 0, fmt.Errorf("the chunk has %d bytes, more than the limit of %d MiB", len(data), MaxMessageSize>>20)
	}
	columns := d.row.children
	f, cardinality, count := fields{rest: data}, uint64(0), 0
	for f.next() {
		switch f.number {
		case chunkCardinality:
			cardinality = f.uint()
		case chunkColumns:
			if message := f.bytes(); f.err == nil {
				if count < len(columns) {
					columns[count].message = message
				}
				count++
			}
		}
	}
	switch {
	case f.err != nil && f.number == chunkColumns && count < len(columns):
		return 0, inField(columns[count].field.Name, f.err)
	case f.err != nil:
		return 0, f.err
	case count < len(columns):
		return 0, fmt.Errorf("column %q is missing: the chunk has %d columns and the schema %d",
			columns[count].field.Name, count, len(columns))
	case count > len(columns):
		return 0, fmt.Errorf("the chunk has %d columns and the schema %d, which ends with column %q",
			count, len(columns), columns[len(columns)-1].field.Name)
	}
	if rows, err = checkOps(data, cardinality); err != nil {
		return 0, err
	}
	d.size = d.overhead + rows
	for i := range columns {
		if err := d.checkArray(&columns[i], rows); err != nil {
			return 0, err
		}
	}
	return rows, nil
}

func checkOps(data []byte, cardinality uint64) (rows int, err error) {
	ops := newVarints(data, chunkOps)
	for op, ok := ops.read(); ok; op, ok = ops.read() {
		if op < uint64(batch.Insert) || op > uint64(batch.UpdateDelete) {
			return 0, fmt.Errorf("row %d has the unknown op %d", rows, op)
		}
		rows++
	}
	if ops.err == nil && uint64(rows) != cardinality {
		return 0, fmt.Errorf("the chunk claims %d rows and has %d ops", cardinality, rows)
	}
	return rows, ops.err
}

// release lets go of the payload, and of working memory that one large value has stretched.
func (d *Decoder) release() {
	d.row.release()
	if cap(d.value)+cap(d.line)+cap(d.unquoted) > 4<<20 {
		d.value, d.line, d.unquoted = nil, nil, nil
	}
}

func (n *node) release() {
	n.array = array{}
	for i := range n.children {
		n.children[i].release()
	}
}
