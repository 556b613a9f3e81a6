package parquetread

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/sinkhost/sinkhost/abi/batch"
)

const (
	// These bound a decimal, at far more than the 38 digits that table formats allow.
	maxDecimalBytes, maxScale = 64, 152
	// julianEpoch is 1970-01-01, as INT96 counts days.
	julianEpoch = 2440588
)

var le = binary.LittleEndian

// leaf is a column of plain values in the file.
type leaf struct {
	stored *stored
	chunk  chunkReader
	// convert appends a value, which may take up to growth more bytes than it has.
	convert func(out *batch.ColumnBuilder, value []byte) error
	growth  int64
}

// meaning is what a leaf's annotations say, whether they are of the old kind or the new.
type meaning struct {
	// kind is Decimal, Date, Time or Timestamp, Bytea for any other that is not a signed integer, or else 0.
	kind  batch.Kind
	scale int
	unit  time.Duration
}

func unitOf(u format.TimeUnit) time.Duration {
	switch u.Value.(type) {
	case *format.MilliSeconds:
		return time.Millisecond
	case *format.MicroSeconds:
		return time.Microsecond
	}
	return time.Nanosecond
}

var oldMeanings = map[deprecated.ConvertedType]meaning{
	deprecated.Int8: {}, deprecated.Int16: {}, deprecated.Int32: {}, deprecated.Int64: {}, deprecated.Date: {kind: batch.Date},
	deprecated.TimeMillis: {kind: batch.Time, unit: time.Millisecond}, deprecated.TimeMicros: {kind: batch.Time, unit: time.Microsecond},
	deprecated.TimestampMillis: {kind: batch.Timestamp, unit: time.Millisecond},
	deprecated.TimestampMicros: {kind: batch.Timestamp, unit: time.Microsecond},
}

func (s *stored) meaning() meaning {
	switch t := s.LogicalType.Value.(type) {
	case *format.DecimalType:
		return meaning{kind: batch.Decimal, scale: int(t.Scale)}
	case *format.DateType:
		return meaning{kind: batch.Date}
	case *format.TimeType:
		return meaning{kind: batch.Time, unit: unitOf(t.Unit)}
	case *format.TimestampType:
		return meaning{kind: batch.Timestamp, unit: unitOf(t.Unit)}
	case *format.IntType:
		if !t.IsSigned {
			return meaning{kind: batch.Bytea}
		}
	}
	if s.converted(deprecated.Decimal) {
		return meaning{kind: batch.Decimal, scale: int(s.Scale.V)}
	} else if m, known := oldMeanings[s.ConvertedType.V]; s.ConvertedType.Valid && !known {
		return meaning{kind: batch.Bytea}
	} else if s.ConvertedType.Valid {
		return m
	}
	return meaning{}
}

// choose sets how the file's values become those of a kind. None is changed on the way.
func (l *leaf) choose(kind batch.Kind) error {
	physical, m := l.stored.Type.V, l.stored.meaning()
	isInteger, isArray := physical == format.Int32 || physical == format.Int64, physical == format.ByteArray || physical == format.FixedLenByteArray
	isInstant := kind == batch.Timestamp || kind == batch.Timestamptz
	switch {
	case kind == batch.Boolean && physical == format.Boolean, kind == batch.Float32 && physical == format.Float,
		kind == batch.Float64 && physical == format.Double, kind == batch.Date && physical == format.Int32 && m.kind == batch.Date:
		l.convert = func(out *batch.ColumnBuilder, value []byte) error { copy(out.Extend(1), value); return nil }
	case kind == batch.Float64 && physical == format.Float:
		l.convert = widenFloat
	case (kind == batch.Int16 || kind == batch.Int32 || kind == batch.Int64 || kind == batch.Serial) && isInteger && m.kind == 0:
		l.convert = toInteger
	case kind == batch.Decimal && m.kind == batch.Decimal && (isInteger || isArray) && m.scale >= 0 && m.scale <= maxScale:
		l.convert, l.growth = toDecimal(isInteger, m.scale), 3*maxDecimalBytes
	case (kind == batch.Varchar || kind == batch.JSONB) && physical == format.ByteArray && m.kind != batch.Decimal:
		l.convert = toText
	case (kind == batch.Bytea || kind == batch.Variant) && isArray && m.kind != batch.Decimal:
		l.convert = func(out *batch.ColumnBuilder, value []byte) error { out.AppendBytes(value); return nil }
	case kind == batch.Time && isInteger && m.kind == batch.Time:
		l.convert = toTime(m.unit)
	case isInstant && physical == format.Int64 && m.kind == batch.Timestamp:
		l.convert = toInstant(m.unit)
	case isInstant && physical == format.Int96:
		l.convert = fromInt96
	default:
		return fmt.Errorf("it is not stored as a %s, but in %s", kind, physical)
	}
	return nil
}

func integer(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(le.Uint32(value)))
	}
	return int64(le.Uint64(value))
}

func toInteger(out *batch.ColumnBuilder, value []byte) error {
	switch n, kind := integer(value), out.Field().Kind; {
	case kind == batch.Int16 && n == int64(int16(n)):
		out.AppendInt16(int16(n))
	case kind == batch.Int32 && n == int64(int32(n)):
		out.AppendInt32(int32(n))
	case kind.Width() == 8:
		out.AppendInt64(n)
	default:
		return mismatch("%d is no %s", n, kind)
	}
	return nil
}

func widenFloat(out *batch.ColumnBuilder, value []byte) error {
	out.AppendFloat64(float64(math.Float32frombits(le.Uint32(value))))
	return nil
}

func toText(out *batch.ColumnBuilder, value []byte) error {
	if !utf8.Valid(value) {
		return mismatch("a value is not UTF-8")
	}
	out.AppendBytes(value)
	return nil
}

func toDecimal(isInteger bool, scale int) func(*batch.ColumnBuilder, []byte) error {
	var digits, text []byte
	return func(out *batch.ColumnBuilder, value []byte) error {
		switch {
		case isInteger:
			digits = strconv.AppendInt(digits[:0], integer(value), 10)
		case len(value) == 0 || len(value) > maxDecimalBytes:
			return mismatch("a decimal has %d bytes, and may have from 1 to %d", len(value), maxDecimalBytes)
		default:
			digits = appendBigEndian(digits[:0], value)
		}
		unsigned := digits
		if text = text[:0]; digits[0] == '-' {
			text, unsigned = append(text, '-'), digits[1:]
		}
		for range scale + 1 - len(unsigned) {
			text = append(text, '0')
		}
		if text = append(text, unsigned...); scale > 0 {
			text = append(text, 0)
			point := len(text) - 1 - scale
			copy(text[point+1:], text[point:])
			text[point] = '.'
		}
		out.AppendBytes(text)
		return nil
	}
}

// appendBigEndian spells a number in two's complement.
func appendBigEndian(dst, value []byte) []byte {
	for len(value) > 1 && int8(value[0]) == int8(value[1])>>7 {
		value = value[1:]
	}
	if len(value) <= 8 {
		n := int64(int8(value[0]))
		for _, b := range value[1:] {
			n = n<<8 | int64(b)
		}
		return strconv.AppendInt(dst, n, 10)
	}
	n := new(big.Int).SetBytes(value)
	if value[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
	return n.Append(dst, 10)
}

func toTime(unit time.Duration) func(*batch.ColumnBuilder, []byte) error {
	return func(out *batch.ColumnBuilder, value []byte) error {
		n := integer(value)
		if n < 0 || n > int64(24*time.Hour/unit) {
			return mismatch("%d times %s is no time of day", n, unit)
		}
		out.AppendInt64(n * int64(unit))
		return nil
	}
}

func toInstant(unit time.Duration) func(*batch.ColumnBuilder, []byte) error {
	perSecond := int64(time.Second / unit)
	return func(out *batch.ColumnBuilder, value []byte) error {
		n := integer(value)
		if unit == time.Microsecond && out.Field().Kind == batch.Timestamptz {
			out.AppendInt64(n)
			return nil
		}
		return appendInstant(out, n/perSecond, n%perSecond*int64(unit))
	}
}

func fromInt96(out *batch.ColumnBuilder, value []byte) error {
	nanos, days := int64(le.Uint64(value)), int64(int32(le.Uint32(value[8:])))-julianEpoch
	return appendInstant(out, days*86400+nanos/1e9, nanos%1e9)
}

// appendInstant takes nanoseconds of either sign, within a second.
func appendInstant(out *batch.ColumnBuilder, seconds, nanos int64) error {
	if nanos < 0 {
		seconds, nanos = seconds-1, nanos+1e9
	}
	const mostSeconds = math.MaxInt64/1_000_000 - 1
	switch {
	case out.Field().Kind == batch.Timestamp:
		out.AppendTimestamp(seconds, uint32(nanos))
	case nanos%1000 != 0 || seconds > mostSeconds || seconds < -mostSeconds:
		return mismatch("a timestamp is too fine or too far for a timestamptz")
	default:
		out.AppendInt64(seconds*1e6 + nanos/1000)
	}
	return nil
}
