package parquetwrite

import (
	"bytes"
	"math"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinkhost/sinkhost/abi"
)

// bounds is what is known of one column in one row group, beside what the library notes. That keeps
// whole byte arrays, of any length, until the file ends, and lets a NaN into the bounds of floats.
type bounds struct {
	// lower and upper are of byte arrays, and cut one byte after abi.MaxBound. They are nil without a value.
	lower, upper []byte
	// least and greatest are of floats other than NaN.
	least, greatest float64
	nans            int64
}

func (l *leaf) kind() parquet.Kind { return l.node.Type().Kind() }

// observe notes the slots in hand, which go to that row group, and returns the size of their byte arrays.
func (l *leaf) observe(rowGroup int) (size int) {
	if len(l.groups) == rowGroup {
		l.groups = append(l.groups, bounds{least: math.Inf(1), greatest: math.Inf(-1)})
	}
	b, values := &l.groups[rowGroup], l.values()
	switch kind := l.kind(); kind {
	case parquet.ByteArray:
		for i, s := range l.slots {
			if size += int(s.bits); s.bits > 0 || !values[i].IsNull() {
				b.addBytes(s.array()[:min(s.bits, abi.MaxBound+1)])
			}
		}
	case parquet.Float, parquet.Double:
		for i, s := range l.slots {
			f := math.Float64frombits(s.bits)
			if kind == parquet.Float {
				f = float64(math.Float32frombits(uint32(s.bits)))
			}
			if math.IsNaN(f) {
				b.nans++
			} else if s.bits != 0 || !values[i].IsNull() {
				b.least, b.greatest = min(b.least, f), max(b.greatest, f)
			}
		}
	}
	return size
}

func (b *bounds) addBytes(v []byte) {
	switch {
	case b.lower == nil:
		b.lower, b.upper = append([]byte{}, v...), append([]byte{}, v...)
	case bytes.Compare(v, b.upper) > 0:
		b.upper = append(b.upper[:0], v...)
	case bytes.Compare(v, b.lower) < 0:
		b.lower = append(b.lower[:0], v...)
	}
}

// statistics describes the whole file's column.
func (l *leaf) statistics(groups []format.RowGroup) abi.Statistics {
	s, t := abi.Statistics{ID: l.id}, l.node.Type()
	for g, group := range groups {
		chunk := &group.Columns[l.column].MetaData
		s.Size, s.Values, s.Nulls = s.Size+chunk.TotalCompressedSize, s.Values+chunk.NumValues, s.Nulls+chunk.Statistics.NullCount
		s.NaNs += l.groups[g].nans
		lower, upper := l.boundsOf(chunk, g)
		if lower == nil {
			continue
		}
		if s.Lower == nil || l.before(t, lower, s.Lower) {
			s.Lower = lower
		}
		if s.Upper == nil || l.before(t, s.Upper, upper) {
			s.Upper = upper
		}
	}
	s.Lower, s.Upper = s.Lower[:min(len(s.Lower), abi.MaxBound)], s.Upper[:min(len(s.Upper), abi.MaxBound)]
	return s
}

// before puts -0 before 0.
func (l *leaf) before(t parquet.Type, a, b []byte) bool {
	order := t.Compare(t.Kind().Value(a), t.Kind().Value(b))
	return order < 0 || order == 0 && l.isFloat() && a[len(a)-1] > b[len(b)-1]
}

func (l *leaf) isFloat() bool { return l.kind() == parquet.Float || l.kind() == parquet.Double }

func (l *leaf) boundsOf(chunk *format.ColumnMetaData, rowGroup int) (lower, upper []byte) {
	switch b := l.groups[rowGroup]; {
	case l.kind() == parquet.ByteArray:
		return b.lower, b.upper
	case chunk.Statistics.NullCount+b.nans == chunk.NumValues:
		return nil, nil
	case l.isFloat():
		return l.plainFloat(b.least), l.plainFloat(b.greatest)
	}
	return chunk.Statistics.MinValue, chunk.Statistics.MaxValue
}

func (l *leaf) plainFloat(f float64) []byte {
	if l.kind() == parquet.Float {
		return parquet.FloatValue(float32(f)).Bytes()
	}
	return parquet.DoubleValue(f).Bytes()
}

// mend leaves a chunk only bounds by which any reader may skip it. Readers disagree on where NaN sorts, so
// a chunk with one has none. Long values are left out of the footer.
func (l *leaf) mend(chunk *format.ColumnChunk, rowGroup int) {
	s, b := &chunk.MetaData.Statistics, l.groups[rowGroup]
	s.MinValue, s.MaxValue = l.boundsOf(&chunk.MetaData, rowGroup)
	if b.least == 0 {
		s.MinValue = l.plainFloat(math.Copysign(0, -1))
	}
	if b.greatest == 0 {
		s.MaxValue = l.plainFloat(0)
	}
	if s.Min, s.Max = nil, nil; b.nans > 0 || max(len(s.MinValue), len(s.MaxValue)) > abi.MaxBound {
		s.MinValue, s.MaxValue = nil, nil
	}
	if b.nans > 0 || l.kind() == parquet.ByteArray { // the pages' own bounds are wrong, or were never taken
		chunk.ColumnIndexOffset, chunk.ColumnIndexLength = 0, 0
	}
}
