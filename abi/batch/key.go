package batch

import (
	"bytes"
	"encoding/binary"
	"math"
)

// AppendKey appends bytes that are the same for two slots of one type exactly when SQL groups them
// together: 1.0 and 1.00 are one key, as are 0 and -0, all NaNs, all NULLs, and 1 day and 24 hours.
// JSONB is compared as text. The bytes are for maps and hashes; do not store or sort them.
func (c *Column) AppendKey(dst []byte, i int) []byte {
	if c.IsNull(i) {
		return append(dst, 0)
	}
	dst = append(dst, 1)
	switch kind := c.field.Kind; kind {
	case Float32:
		return appendFloatKey(dst, float64(c.Float32(i)))
	case Float64:
		return appendFloatKey(dst, c.Float64(i))
	case Interval:
		return appendIntervalKey(dst, c.Interval(i))
	case Decimal:
		return append(append(dst, trimDecimal(c.Bytes(i))...), 0)
	case Varchar, Bytea, JSONB, Variant:
		v := c.Bytes(i)
		return append(binary.AppendUvarint(dst, uint64(len(v))), v...)
	case Struct:
		for f := range c.children {
			dst = c.children[f].AppendKey(dst, i)
		}
		return dst
	case List, Map, Vector:
		from, to := c.Elements(i)
		dst = binary.AppendUvarint(dst, uint64(to-from))
		for e := from; e < to; e++ {
			dst = c.children[0].AppendKey(dst, e)
		}
		return dst
	default:
		w := kind.Width()
		return append(dst, c.data[i*w:i*w+w]...)
	}
}

func appendFloatKey(dst []byte, f float64) []byte {
	switch {
	case f == 0:
		f = 0
	case math.IsNaN(f):
		f = math.NaN()
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(f))
}

func appendIntervalKey(dst []byte, v Duration) []byte {
	const day = 86_400_000_000
	days, rest := int64(v.Months)*30+int64(v.Days)+v.Micros/day, v.Micros%day
	if rest < 0 {
		days, rest = days-1, rest+day
	}
	return binary.AppendVarint(binary.AppendVarint(dst, days), rest)
}

func trimDecimal(text []byte) []byte {
	if bytes.IndexByte(text, '.') >= 0 {
		text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	}
	if string(text) == "-0" {
		return text[1:]
	}
	return text
}
