package batch

import (
	"math"
	"time"
	"unsafe"
)

// Duration is a value of kind Interval. The three parts are independent and each has its own sign.
type Duration struct {
	Months int32
	Days   int32
	Micros int64
}

type instant struct {
	seconds int64
	nanos   uint32
	_       uint32
}

// Column holds one value for each row of a batch, or for each element of a nested column.
//
// Each getter serves the kinds that it names; on other kinds it returns nonsense or panics.
// A null slot reads as the zero value.
type Column struct {
	field *Field
	n     int
	// A bitmap may be shorter than the column, so that appending a plain value never touches one.
	// Slots beyond its end are present and changed.
	present   []byte
	unchanged []byte
	offsets   []uint32
	data      []byte
	children  []Column
}

// Field returns the name and type of the column.
func (c *Column) Field() *Field { return c.field }

// Len returns the number of slots.
func (c *Column) Len() int { return c.n }

// IsNull reports whether slot i is NULL.
func (c *Column) IsNull(i int) bool {
	return i>>3 < len(c.present) && c.present[i>>3]&(1<<(i&7)) == 0
}

// Nullable reports whether any slot may be NULL. If not, IsNull need not be asked.
func (c *Column) Nullable() bool { return len(c.present) > 0 }

// IsUnchanged reports whether the source left slot i out because the update did not touch it.
// Such a slot is also null.
func (c *Column) IsUnchanged(i int) bool {
	return i>>3 < len(c.unchanged) && c.unchanged[i>>3]&(1<<(i&7)) != 0
}

// Bool reads a Boolean.
func (c *Column) Bool(i int) bool { return c.data[i] != 0 }

// Int16 reads an Int16.
func (c *Column) Int16(i int) int16 { return *(*int16)(c.slot(i, 2)) }

// Int32 reads an Int32, or a Date as days since 1970-01-01.
func (c *Column) Int32(i int) int32 { return *(*int32)(c.slot(i, 4)) }

// Int64 reads an Int64 or a Serial, a Time as nanoseconds after midnight, or a Timestamptz as
// microseconds since the Unix epoch.
func (c *Column) Int64(i int) int64 { return *(*int64)(c.slot(i, 8)) }

// Float32 reads a Float32.
func (c *Column) Float32(i int) float32 { return *(*float32)(c.slot(i, 4)) }

// Float64 reads a Float64.
func (c *Column) Float64(i int) float64 { return *(*float64)(c.slot(i, 8)) }

// Infinite returns 1 if a Date, Timestamp or Timestamptz has the highest number that its days, seconds or
// microseconds can have, which stands for infinity; -1 for the lowest; and otherwise 0.
func (c *Column) Infinite(i int) int {
	n, highest := int64(0), int64(math.MaxInt64)
	switch c.field.Kind {
	case Date:
		n, highest = int64(c.Int32(i)), math.MaxInt32
	case Timestamp:
		n, _ = c.Timestamp(i)
	default:
		n = c.Int64(i)
	}
	switch n {
	case highest:
		return 1
	case -highest - 1:
		return -1
	}
	return 0
}

// Interval reads an Interval.
func (c *Column) Interval(i int) Duration { return *(*Duration)(c.slot(i, 16)) }

// Timestamp reads a Timestamp as whole seconds since 1970-01-01 00:00:00, floored, and nanoseconds.
func (c *Column) Timestamp(i int) (seconds int64, nanos uint32) {
	v := (*instant)(c.slot(i, 16))
	return v.seconds, v.nanos
}

// Int256 reads an Int256 as little-endian two's complement.
func (c *Column) Int256(i int) [32]byte { return *(*[32]byte)(c.slot(i, 32)) }

// Time reads a Date, a Timestamp or a Timestamptz, in UTC.
func (c *Column) Time(i int) time.Time {
	switch c.field.Kind {
	case Date:
		return time.Unix(int64(c.Int32(i))*86400, 0).UTC()
	case Timestamptz:
		return time.UnixMicro(c.Int64(i)).UTC()
	default:
		seconds, nanos := c.Timestamp(i)
		return time.Unix(seconds, int64(nanos)).UTC()
	}
}

// Bytes reads a Bytea, a Variant, or one of the kinds that Text reads. Do not change the result.
func (c *Column) Bytes(i int) []byte {
	end := c.offsets[i+1]
	return c.data[c.offsets[i]:end:end]
}

// Span returns the bytes of the slots from..to of a column that Bytes reads, one after another. Do not
// change the result.
func (c *Column) Span(from, to int) []byte {
	end := c.offsets[to]
	return c.data[c.offsets[from]:end:end]
}

// Text reads a Varchar, a JSONB as JSON text, or a Decimal such as "-1.50", "NaN" or "Infinity".
// The string borrows the batch's memory: use strings.Clone to keep it.
func (c *Column) Text(i int) string {
	b := c.Bytes(i)
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// Elements returns which slots of Child(0) make up the List, Map or Vector in slot i.
func (c *Column) Elements(i int) (from, to int) { return int(c.offsets[i]), int(c.offsets[i+1]) }

// Child returns a field of a Struct, with the same slots as c, or the elements of a List, Map or
// Vector.
func (c *Column) Child(i int) *Column { return &c.children[i] }

// slot relies on a little-endian machine, which WebAssembly and every supported host is.
func (c *Column) slot(i, width int) unsafe.Pointer {
	_ = c.data[i*width+width-1]
	return unsafe.Pointer(&c.data[i*width])
}

func asBytes[T any](s []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(zero)))
}

func fromBytes[T any](b []byte) []T {
	var zero T
	if len(b) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), len(b)/int(unsafe.Sizeof(zero)))
}
