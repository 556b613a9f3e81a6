package encode

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"math/bits"
	"strconv"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// dayOf1970 is the number of 1970-01-01 when 0001-01-01 is day 1.
const dayOf1970 = 719163

const hexDigits = "0123456789abcdef"

func (s *style) appendText(dst []byte, c *batch.Column, i int) []byte {
	switch c.Field().Kind {
	case batch.Boolean:
		return strconv.AppendBool(dst, c.Bool(i))
	case batch.Int16:
		return strconv.AppendInt(dst, int64(c.Int16(i)), 10)
	case batch.Int32:
		return strconv.AppendInt(dst, int64(c.Int32(i)), 10)
	case batch.Int64:
		return strconv.AppendInt(dst, c.Int64(i), 10)
	case batch.Float32:
		return AppendFloat(dst, float64(c.Float32(i)), 32)
	case batch.Float64:
		return AppendFloat(dst, c.Float64(i), 64)
	case batch.Decimal, batch.Varchar, batch.JSONB:
		return append(dst, c.Bytes(i)...)
	case batch.Bytea, batch.Variant:
		return base64.StdEncoding.AppendEncode(dst, c.Bytes(i))
	case batch.Date:
		if sign := c.Infinite(i); sign != 0 && !s.dayNumber {
			return appendInfinity(dst, sign)
		} else if s.dayNumber {
			return strconv.AppendInt(dst, int64(c.Int32(i))+s.dayOffset, 10)
		}
		return appendDate(dst, int64(c.Int32(i)))
	case batch.Time:
		if s.timeMilli {
			return strconv.AppendInt(dst, c.Int64(i)/1e6, 10)
		}
		nanos := uint64(c.Int64(i))
		if nanos == secondsPerDay*1e9 { // which Postgres has
			return append(dst, "24:00:00.000000"...)
		}
		return appendClock(dst, uint32(nanos/1e9%secondsPerDay), uint32(nanos%1e9))
	case batch.Timestamp:
		seconds, nanos := c.Timestamp(i)
		if sign := c.Infinite(i); sign != 0 && !s.timestampMilli {
			return appendInfinity(dst, sign)
		} else if s.timestampMilli {
			return appendMillis(dst, seconds, nanos%1e9/1e6)
		}
		return appendDateTime(dst, seconds, nanos%1e9, ' ')
	case batch.Timestamptz:
		if sign := c.Infinite(i); sign != 0 && s.zoned < zonedMilli {
			return appendInfinity(dst, sign)
		}
		return appendZoned(dst, c.Int64(i), s.zoned)
	case batch.Interval:
		return appendInterval(dst, c.Interval(i))
	case batch.Serial:
		return appendSerial(dst, uint64(c.Int64(i)))
	case batch.Int256:
		return appendInt256(dst, c.Int256(i))
	default:
		return s.appendJSON(dst, c, i)
	}
}

func isNonFinite(c *batch.Column, i int) bool {
	var f float64
	switch c.Field().Kind {
	case batch.Float32:
		f = float64(c.Float32(i))
	case batch.Float64:
		f = c.Float64(i)
	}
	return math.IsNaN(f) || math.IsInf(f, 0)
}

// AppendFloat appends the shortest text that reads back as f in a float of bitSize 32 or 64. A
// finite value always has a point or an exponent, so that a reader does not take it for an
// integer; the others are NaN, Infinity and -Infinity.
func AppendFloat(dst []byte, f float64, bitSize int) []byte {
	abs := math.Abs(f)
	switch {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case abs >= 1e16 || abs < 1e-5 && abs != 0:
		return shortenExponent(strconv.AppendFloat(dst, f, 'e', -1, bitSize))
	}
	dst = strconv.AppendFloat(dst, f, 'f', -1, bitSize)
	if f == math.Trunc(f) {
		dst = append(dst, '.', '0')
	}
	return dst
}

// shortenExponent turns a final e+21 into e21 and e-07 into e-7.
func shortenExponent(dst []byte) []byte {
	digits := len(dst) - 2
	if dst[digits-2] != 'e' {
		digits--
	}
	keep := digits
	if dst[digits-1] == '+' {
		keep--
	}
	if dst[digits] == '0' {
		digits++
	}
	return append(dst[:keep], dst[digits:]...)
}

func appendSerial(dst []byte, v uint64) []byte {
	dst = append(dst, '0', 'x')
	for shift := 60; shift >= 0; shift -= 4 {
		dst = append(dst, hexDigits[v>>shift&15])
	}
	return dst
}

func appendInt256(dst []byte, v [32]byte) []byte {
	var words [4]uint64
	for w := range words {
		words[w] = binary.LittleEndian.Uint64(v[8*w:])
	}
	if int64(words[3]) < 0 {
		dst = append(dst, '-')
		var borrow uint64
		for w := range words {
			words[w], borrow = bits.Sub64(0, words[w], borrow)
		}
	}
	const groupDigits = 19
	var text [5 * groupDigits]byte
	at := len(text)
	for more := true; more; more = words != [4]uint64{} {
		var group uint64
		for w := 3; w >= 0; w-- {
			words[w], group = bits.Div64(group, words[w], 1e19)
		}
		for range groupDigits {
			at--
			text[at], group = byte('0'+group%10), group/10
		}
	}
	for at < len(text)-1 && text[at] == '0' {
		at++
	}
	return append(dst, text[at:]...)
}
