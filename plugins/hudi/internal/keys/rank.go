package keys

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/numbers"
)

// Ranking returns a function that appends bytes which sort as the values of a precombine field do, or nil if
// the kind has no order. NULL is below all values, and NaN above all numbers.
func Ranking(kind batch.Kind) func(dst []byte, c *batch.Column, i int) []byte {
	rank := valueRanking(kind)
	if rank == nil {
		return nil
	}
	return func(dst []byte, c *batch.Column, i int) []byte {
		if c.IsNull(i) {
			return dst
		}
		return rank(append(dst, 1), c, i)
	}
}

func valueRanking(kind batch.Kind) spelling {
	integer := numbers.Integer(kind)
	switch kind {
	case batch.Varchar, batch.Bytea:
		return appendText
	case batch.Boolean:
		return func(dst []byte, c *batch.Column, i int) []byte { return c.AppendKey(dst, i) }
	case batch.Decimal:
		return func(dst []byte, c *batch.Column, i int) []byte { return rankDecimal(dst, c.Bytes(i)) }
	case batch.Float32:
		return func(dst []byte, c *batch.Column, i int) []byte { return rankFloat(dst, float64(c.Float32(i))) }
	case batch.Float64:
		return func(dst []byte, c *batch.Column, i int) []byte { return rankFloat(dst, c.Float64(i)) }
	case batch.Timestamp:
		return func(dst []byte, c *batch.Column, i int) []byte {
			seconds, nanos := c.Timestamp(i)
			return binary.BigEndian.AppendUint32(rankInteger(dst, seconds), nanos)
		}
	case batch.Date:
		integer = numbers.Integer(batch.Int32)
	case batch.Time, batch.Timestamptz:
		integer = numbers.Integer(batch.Int64)
	}
	if integer == nil {
		return nil
	}
	return func(dst []byte, c *batch.Column, i int) []byte { return rankInteger(dst, integer(c, i)) }
}

func rankInteger(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n)^1<<63)
}

func rankFloat(dst []byte, f float64) []byte {
	magnitude := int64(math.Float64bits(math.Abs(f)))
	if math.IsNaN(f) {
		magnitude = math.MaxInt64
	} else if f < 0 {
		magnitude = -magnitude
	}
	return rankInteger(dst, magnitude)
}

// rankDecimal has the sign, the number of whole digits, the digits and an end that is below any digit. For a
// negative number, all but the sign are inverted.
func rankDecimal(dst, text []byte) []byte {
	text, negative := bytes.CutPrefix(numbers.Canonical(batch.Decimal, text), []byte{'-'})
	whole, fraction, _ := bytes.Cut(text, []byte{'.'})
	start := len(dst)
	dst = append(append(append(append(dst, 0xff, byte(len(whole))), whole...), fraction...), 0)
	for i := start; negative && i < len(dst); i++ {
		dst[i] = ^dst[i]
	}
	return dst
}
