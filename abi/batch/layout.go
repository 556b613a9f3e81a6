package batch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

const (
	layoutVersion = 1
	headerSize    = 32
	nodeSize      = 32
)

// Byte positions in the header.
const (
	atHeaderSize = 0
	atVersion    = 4
	atTotalSize  = 8
	atRows       = 12
	atBucket     = 16
	atOps        = 20
	atNodeCount  = 24
	atNodeSize   = 28
)

// Byte positions in a node.
const (
	atKind      = 0
	atLength    = 4
	atPresent   = 8
	atUnchanged = 12
	atOffsets   = 16
	atData      = 20
	atDataSize  = 24
)

var le = binary.LittleEndian

func align(n int) int { return (n + 7) &^ 7 }

func bitmapSize(slots int) int { return (slots + 7) / 8 }

// Size returns the length of the batch's laid-out form.
func (b *Batch) Size() int {
	return headerSize + b.nodes*nodeSize + align(len(b.ops)) + buffersSize(b.columns)
}

func buffersSize(columns []Column) (size int) {
	for i := range columns {
		c := &columns[i]
		if len(c.present) > 0 {
			size += align(bitmapSize(c.n))
		}
		if len(c.unchanged) > 0 {
			size += align(bitmapSize(c.n))
		}
		size += align(4*len(c.offsets)) + align(len(c.data)) + buffersSize(c.children)
	}
	return size
}

// Bytes returns the laid-out form: the bytes that the batch was loaded from, or else new ones.
func (b *Batch) Bytes() []byte {
	if b.raw != nil {
		return b.raw
	}
	return b.AppendTo(nil)
}

// AppendTo appends the laid-out form, Size bytes long, to dst.
func (b *Batch) AppendTo(dst []byte) []byte {
	start, size := len(dst), b.Size()
	dst = slices.Grow(dst, size)[:start+size]
	w := layoutWriter{out: dst[start:], node: headerSize, end: headerSize + b.nodes*nodeSize}
	clear(w.out[:w.end])
	le.PutUint32(w.out[atHeaderSize:], headerSize)
	le.PutUint32(w.out[atVersion:], layoutVersion)
	le.PutUint32(w.out[atTotalSize:], uint32(size))
	le.PutUint32(w.out[atRows:], uint32(len(b.ops)))
	le.PutUint32(w.out[atBucket:], b.bucket)
	le.PutUint32(w.out[atOps:], w.buffer(asBytes(b.ops), len(b.ops), 0))
	le.PutUint32(w.out[atNodeCount:], uint32(b.nodes))
	le.PutUint32(w.out[atNodeSize:], nodeSize)
	w.columns(b.columns)
	return dst
}

type layoutWriter struct {
	out       []byte
	node, end int
}

// buffer writes src, extended to size with fill, and returns its position, or 0 if src is empty.
func (w *layoutWriter) buffer(src []byte, size int, fill byte) uint32 {
	if len(src) == 0 {
		return 0
	}
	at := w.end
	w.end += align(size)
	for i := at + copy(w.out[at:at+size], src); i < at+size; i++ {
		w.out[i] = fill
	}
	clear(w.out[at+size : w.end])
	return uint32(at)
}

func (w *layoutWriter) columns(columns []Column) {
	for i := range columns {
		c, node := &columns[i], w.out[w.node:]
		w.node += nodeSize
		le.PutUint32(node[atKind:], uint32(c.field.Kind))
		le.PutUint32(node[atLength:], uint32(c.n))
		le.PutUint32(node[atPresent:], w.buffer(c.present, bitmapSize(c.n), 0xff))
		le.PutUint32(node[atUnchanged:], w.buffer(c.unchanged, bitmapSize(c.n), 0))
		le.PutUint32(node[atOffsets:], w.buffer(asBytes(c.offsets), 4*len(c.offsets), 0))
		le.PutUint32(node[atData:], w.buffer(c.data, len(c.data), 0))
		le.PutUint32(node[atDataSize:], uint32(len(c.data)))
		w.columns(c.children)
	}
}

// Load makes b a view of data, a laid-out batch of b's schema that starts at a multiple of 8. It
// checks that every buffer lies inside data and reads no value; call Verify as well on bytes that
// come from someone else. After an error the batch is empty.
func (b *Batch) Load(data []byte) error {
	b.ops, b.raw = nil, nil
	if len(data) < headerSize {
		return fmt.Errorf("a batch of %d bytes is shorter than its header", len(data))
	}
	field := func(at int) int { return int(le.Uint32(data[at:])) }
	switch {
	case field(atVersion) != layoutVersion:
		return fmt.Errorf("batch layout version %d is not supported", field(atVersion))
	case field(atTotalSize) != len(data):
		return fmt.Errorf("the batch claims %d bytes and has %d", field(atTotalSize), len(data))
	case field(atNodeCount) != b.nodes:
		return fmt.Errorf("the batch has %d columns and fields, the schema %d", field(atNodeCount), b.nodes)
	case field(atHeaderSize) < headerSize || field(atNodeSize) < nodeSize ||
		field(atHeaderSize)+b.nodes*field(atNodeSize) > len(data):
		return errors.New("the batch header is damaged")
	}
	r := layoutReader{in: data, node: field(atHeaderSize), nodeSize: field(atNodeSize)}
	ops := r.buffer(field(atOps), field(atRows))
	if r.damaged {
		return errors.New("the ops lie outside the batch")
	}
	for i := range b.columns {
		if err := r.column(&b.columns[i], len(ops)); err != nil {
			return fmt.Errorf("column %q: %w", b.columns[i].field.Name, err)
		}
	}
	b.ops, b.bucket, b.raw = fromBytes[Op](ops), uint32(field(atBucket)), data
	return nil
}

type layoutReader struct {
	in             []byte
	node, nodeSize int
	used           int // the sizes of the buffers so far
	damaged        bool
}

func (r *layoutReader) buffer(at, size int) []byte {
	if size == 0 {
		return nil
	}
	if at == 0 || at%8 != 0 || at+size > len(r.in) {
		r.damaged = true
		return nil
	}
	r.used += size
	return r.in[at : at+size : at+size]
}

func (r *layoutReader) bitmap(at, slots int) []byte {
	if at == 0 {
		return nil
	}
	return r.buffer(at, bitmapSize(slots))
}

func (r *layoutReader) column(c *Column, slots int) error {
	node := r.in[r.node:]
	r.node += r.nodeSize
	field := func(at int) int { return int(le.Uint32(node[at:])) }
	kind := c.field.Kind
	switch {
	case field(atKind) != int(kind):
		return fmt.Errorf("the batch holds type number %d where the schema has %s", field(atKind), kind)
	case field(atLength) != slots || slots > 8*MaxSize:
		return fmt.Errorf("it has %d slots instead of %d", field(atLength), slots)
	case !kind.hasBytes() && field(atDataSize) != slots*kind.Width():
		return fmt.Errorf("%d bytes do not make %d values of type %s", field(atDataSize), slots, kind)
	}
	c.n = slots
	c.present = r.bitmap(field(atPresent), slots)
	c.unchanged = r.bitmap(field(atUnchanged), slots)
	c.data = r.buffer(field(atData), field(atDataSize))
	if kind.hasBytes() || kind.hasElements() {
		c.offsets = fromBytes[uint32](r.buffer(field(atOffsets), 4*(slots+1)))
	}
	if r.damaged {
		return errors.New("a buffer lies outside the batch")
	}
	if r.used > len(r.in) { // or else a small batch could stand for a huge one
		return errors.New("the buffers overlap")
	}
	if kind.hasElements() {
		slots = int(c.offsets[slots])
	}
	for i := range c.children {
		if err := r.column(&c.children[i], slots); err != nil {
			return err
		}
	}
	return nil
}

// Verify checks the ops and offsets of the rows from..to of a loaded batch, after which reading
// those rows cannot panic. Its cost grows with those rows only.
func (b *Batch) Verify(from, to int) error {
	if from < 0 || from > to || to > len(b.ops) {
		return fmt.Errorf("rows %d to %d are outside the batch of %d", from, to, len(b.ops))
	}
	for i, op := range b.ops[from:to] {
		if op < Insert || op > UpdateDelete {
			return fmt.Errorf("row %d has the unknown op %d", from+i, op)
		}
	}
	for i := range b.columns {
		if !b.columns[i].verify(from, to) {
			return fmt.Errorf("column %q: its offsets are damaged", b.columns[i].field.Name)
		}
	}
	return nil
}

func (c *Column) verify(from, to int) bool {
	if c.offsets != nil {
		if !slices.IsSorted(c.offsets[from : to+1]) {
			return false
		}
		from, to = int(c.offsets[from]), int(c.offsets[to])
		if c.field.Kind.hasBytes() {
			return to <= len(c.data)
		}
	}
	for i := range c.children {
		if to > c.children[i].n || !c.children[i].verify(from, to) {
			return false
		}
	}
	return true
}
