package parquetwrite

import (
	"math"
	"unsafe"

	"github.com/parquet-go/parquet-go"
)

// value is the payload of a parquet.Value, and slot is laid out as a whole one. The library's type has too many
// fields to stay in registers, and making one for each value took as long as all the rest of writing.
// TestSlotsAreTheLibrarysValues holds the two together.
type value struct {
	bytes *byte
	bits  uint64
}

type slot struct {
	value
	// tag is the kind, the levels and the column.
	tag uint64
}

var _ = [1]struct{}{}[unsafe.Sizeof(slot{})-unsafe.Sizeof(parquet.Value{})]

func intValue(n int64) value       { return value{bits: uint64(n)} }
func floatValue(f float32) value   { return value{bits: uint64(math.Float32bits(f))} }
func doubleValue(f float64) value  { return value{bits: math.Float64bits(f)} }
func bytesValue(data []byte) value { return value{unsafe.SliceData(data), uint64(len(data))} }

func (v value) array() []byte { return unsafe.Slice(v.bytes, v.bits) }

func tagOf(v parquet.Value) uint64 { return (*slot)(unsafe.Pointer(&v)).tag }

var zeros = map[parquet.Kind]parquet.Value{
	parquet.Boolean: parquet.BooleanValue(false), parquet.Int32: parquet.Int32Value(0), parquet.Int64: parquet.Int64Value(0),
	parquet.Float: parquet.FloatValue(0), parquet.Double: parquet.DoubleValue(0),
	parquet.ByteArray: parquet.ByteArrayValue(nil), parquet.FixedLenByteArray: parquet.FixedLenByteArrayValue(nil),
}

// makeTags follows choose, with the levels of a value that is not NULL.
func (l *leaf) makeTags(repetition, definition int) {
	for level := range repetition + 1 {
		l.tags = append(l.tags, tagOf(zeros[l.kind()].Level(level, definition, l.column)))
	}
}

func (l *leaf) null(repetition, definition int) slot {
	return slot{tag: tagOf(parquet.Value{}.Level(repetition, definition, l.column))}
}

// values returns the slots in hand as the library knows them.
func (l *leaf) values() []parquet.Value {
	return unsafe.Slice((*parquet.Value)(unsafe.Pointer(unsafe.SliceData(l.slots))), len(l.slots))
}
