package batch

import (
	"math"
	"slices"
	"unsafe"
)

// Builder makes a batch. Add whole rows with Append or AppendRows, or fill it by column: AppendOp
// for each row, and as many slots in every column.
type Builder struct {
	batch Batch
}

// NewBuilder returns an empty builder for a valid schema.
func NewBuilder(schema *Schema) *Builder { return &Builder{batch: *New(schema)} }

// Batch returns a view of the rows so far, which follows later changes to the builder.
func (b *Builder) Batch() *Batch { return &b.batch }

// Len returns the number of rows so far.
func (b *Builder) Len() int { return len(b.batch.ops) }

// SetBucket sets what Batch.Bucket returns.
func (b *Builder) SetBucket(bucket uint32) { b.batch.bucket = bucket }

// Truncate keeps the first n rows, and the memory of the rest for reuse.
func (b *Builder) Truncate(n int) {
	b.batch.ops = b.batch.ops[:n]
	for i := range b.batch.columns {
		b.Column(i).truncate(n)
	}
}

// AppendOp starts a row.
func (b *Builder) AppendOp(op Op) { b.batch.ops = append(b.batch.ops, op) }

// SetOp changes what a row does.
func (b *Builder) SetOp(row int, op Op) { b.batch.ops[row] = op }

// Column returns the builder of the column at a position of the schema.
func (b *Builder) Column(i int) *ColumnBuilder { return (*ColumnBuilder)(&b.batch.columns[i]) }

// AppendRows copies the rows from..to of src, which has the same column types.
func (b *Builder) AppendRows(src *Batch, from, to int) {
	b.batch.ops = append(b.batch.ops, src.ops[from:to]...)
	for i := range src.columns {
		b.Column(i).AppendSlots(&src.columns[i], from, to)
	}
}

// ColumnBuilder adds slots to one column. Each method serves the kinds that the Column getter of
// the same name reads, and checks neither the kind nor the value.
type ColumnBuilder Column

// Field returns the name and type of the column.
func (c *ColumnBuilder) Field() *Field { return c.field }

// Len returns the number of slots so far.
func (c *ColumnBuilder) Len() int { return c.n }

// Child returns the builder of a Struct's field or of the elements of a List, Map or Vector.
func (c *ColumnBuilder) Child(i int) *ColumnBuilder { return (*ColumnBuilder)(&c.children[i]) }

// Grow makes room for n more slots, which in a variable-length column hold size bytes in all. It
// does not grow the children.
func (c *ColumnBuilder) Grow(n, size int) {
	c.data = slices.Grow(c.data, size+n*c.field.Kind.Width())
	if c.offsets != nil {
		c.offsets = slices.Grow(c.offsets, n)
	}
}

// AppendNull adds a NULL, and for a Struct one to each field.
func (c *ColumnBuilder) AppendNull() {
	if c.offsets != nil {
		c.offsets = append(c.offsets, c.offsets[c.n])
		c.n++
	} else {
		c.Extend(1)
		for i := range c.children {
			c.Child(i).AppendNull()
		}
	}
	c.setNull(c.n - 1)
}

// AppendUnchanged adds a slot for which Column.IsUnchanged is true.
func (c *ColumnBuilder) AppendUnchanged() {
	c.AppendNull()
	c.setUnchanged(c.n - 1)
}

// setNull marks slot i, which must hold the zero value, as NULL.
func (c *ColumnBuilder) setNull(i int) {
	for len(c.present) <= i>>3 {
		c.present = append(c.present, 0xff)
	}
	c.present[i>>3] &^= 1 << (i & 7)
}

func (c *ColumnBuilder) setUnchanged(i int) {
	for len(c.unchanged) <= i>>3 {
		c.unchanged = append(c.unchanged, 0)
	}
	c.unchanged[i>>3] |= 1 << (i & 7)
}

// Extend adds n slots to a fixed-width column and returns their zeroed bytes, to be filled as the
// layout prescribes. On a Struct it adds n slots whose fields the caller fills through Child.
func (c *ColumnBuilder) Extend(n int) []byte {
	start, size := len(c.data), n*c.field.Kind.Width()
	c.data = slices.Grow(c.data, size)[:start+size]
	clear(c.data[start:])
	c.n += n
	return c.data[start:]
}

// AppendBool adds a Boolean.
func (c *ColumnBuilder) AppendBool(v bool) {
	if slot := c.Extend(1); v {
		slot[0] = 1
	}
}

// AppendInt16 adds an Int16.
func (c *ColumnBuilder) AppendInt16(v int16) { le.PutUint16(c.Extend(1), uint16(v)) }

// AppendInt32 adds an Int32 or a Date.
func (c *ColumnBuilder) AppendInt32(v int32) { le.PutUint32(c.Extend(1), uint32(v)) }

// AppendInt64 adds an Int64, a Serial, a Time or a Timestamptz.
func (c *ColumnBuilder) AppendInt64(v int64) { le.PutUint64(c.Extend(1), uint64(v)) }

// AppendFloat32 adds a Float32.
func (c *ColumnBuilder) AppendFloat32(v float32) { le.PutUint32(c.Extend(1), math.Float32bits(v)) }

// AppendFloat64 adds a Float64.
func (c *ColumnBuilder) AppendFloat64(v float64) { le.PutUint64(c.Extend(1), math.Float64bits(v)) }

// AppendInterval adds an Interval.
func (c *ColumnBuilder) AppendInterval(v Duration) { *(*Duration)(unsafe.Pointer(&c.Extend(1)[0])) = v }

// AppendTimestamp adds a Timestamp.
func (c *ColumnBuilder) AppendTimestamp(seconds int64, nanos uint32) {
	*(*instant)(unsafe.Pointer(&c.Extend(1)[0])) = instant{seconds: seconds, nanos: nanos}
}

// AppendBytes adds a value of a variable-length kind.
func (c *ColumnBuilder) AppendBytes(v []byte) {
	c.data = append(c.data, v...)
	c.offsets = append(c.offsets, uint32(len(c.data)))
	c.n++
}

// AppendText is AppendBytes for a string.
func (c *ColumnBuilder) AppendText(v string) {
	c.AppendBytes(unsafe.Slice(unsafe.StringData(v), len(v)))
}

// AppendElements adds a List, Map or Vector made of the next n slots of Child(0), which the caller
// adds before or after.
func (c *ColumnBuilder) AppendElements(n int) {
	c.offsets = append(c.offsets, c.offsets[c.n]+uint32(n))
	c.n++
}

// AppendSlots copies the slots from..to of src, which has the same type.
func (c *ColumnBuilder) AppendSlots(src *Column, from, to int) {
	if len(src.present) > 0 {
		for i := from; i < to; i++ {
			if src.IsNull(i) {
				c.setNull(c.n + i - from)
			}
			if src.IsUnchanged(i) {
				c.setUnchanged(c.n + i - from)
			}
		}
	}
	width, base := c.field.Kind.Width(), c.n
	c.n += to - from
	if c.offsets != nil {
		shift := c.offsets[base] - src.offsets[from]
		for _, end := range src.offsets[from+1 : to+1] {
			c.offsets = append(c.offsets, end+shift)
		}
		from, to = int(src.offsets[from]), int(src.offsets[to])
		if c.field.Kind.hasBytes() {
			width = 1
		}
	}
	c.data = append(c.data, src.data[from*width:to*width]...)
	for i := range c.children {
		c.Child(i).AppendSlots(&src.children[i], from, to)
	}
}

func (c *ColumnBuilder) truncate(n int) {
	c.n = n
	c.present = truncateBitmap(c.present, n, 0xff)
	c.unchanged = truncateBitmap(c.unchanged, n, 0)
	width := c.field.Kind.Width()
	if c.offsets != nil {
		c.offsets = c.offsets[:n+1]
		n = int(c.offsets[n])
		if c.field.Kind.hasBytes() {
			width = 1
		}
	}
	c.data = c.data[:n*width]
	for i := range c.children {
		c.Child(i).truncate(n)
	}
}

// truncateBitmap keeps n bits and gives the later bits of the last byte those of fill.
func truncateBitmap(bits []byte, n int, fill byte) []byte {
	if len(bits) < bitmapSize(n) {
		return bits
	}
	bits = bits[:bitmapSize(n)]
	if n&7 != 0 {
		keep := byte(1)<<(n&7) - 1
		bits[n>>3] = bits[n>>3]&keep | fill&^keep
	}
	return bits
}
