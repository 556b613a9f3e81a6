package partition

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"math/big"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
	"github.com/sinkhost/sinkhost/plugins/internal/numbers"
)

// Reader appends a slot that is not NULL as a value of a table's type. What it makes of one that the
// type cannot hold does not matter, since the encoder refuses that row, but it may fail.
type Reader func(dst []byte, c *batch.Column, i int) ([]byte, bool)

// NewReader takes a kind that the encoder stores as the type. It returns nil where only the encoder knows the value.
func NewReader(from batch.Kind, to table.Type) Reader {
	integer := numbers.Integer(from)
	switch {
	case from == batch.Boolean:
		return func(dst []byte, c *batch.Column, i int) ([]byte, bool) {
			if c.Bool(i) {
				return append(dst, 1), true
			}
			return append(dst, 0), true
		}
	case integer != nil && to.Kind == table.Int:
		return func(dst []byte, c *batch.Column, i int) ([]byte, bool) {
			return le.AppendUint32(dst, uint32(integer(c, i))), true
		}
	case integer != nil && to.Kind == table.Long:
		return long(integer)
	case integer != nil && to.Kind == table.Decimal:
		factor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(to.Scale)), nil)
		return func(dst []byte, c *batch.Column, i int) ([]byte, bool) {
			if n := new(big.Int).Mul(big.NewInt(integer(c, i)), factor); n.BitLen() < 128 {
				return appendUnscaled(dst, n), true
			}
			return dst, false
		}
	case from == batch.Float32 || from == batch.Float64:
		return floating(from, to.Kind)
	case from == batch.Decimal && to.Kind == table.Decimal:
		return func(dst []byte, c *batch.Column, i int) ([]byte, bool) {
			return appendDecimal(dst, c.Text(i), to.Scale)
		}
	case from == batch.Date:
		return func(dst []byte, c *batch.Column, i int) ([]byte, bool) {
			return le.AppendUint32(dst, uint32(c.Int32(i))), true
		}
	case from == batch.Time:
		return long(func(c *batch.Column, i int) int64 { return c.Int64(i) / 1000 })
	case from == batch.Timestamptz:
		return long((*batch.Column).Int64)
	case from == batch.Timestamp:
		return long(func(c *batch.Column, i int) int64 {
			seconds, nanos := c.Timestamp(i)
			return seconds*1e6 + int64(nanos/1000)
		})
	case from == batch.Varchar && to.Kind == table.UUID:
		return func(dst []byte, c *batch.Column, i int) ([]byte, bool) {
			dst, err := hex.AppendDecode(dst, []byte(strings.ReplaceAll(c.Text(i), "-", "")))
			return dst, err == nil
		}
	case from == batch.Varchar || from == batch.Bytea || from == batch.JSONB || from == batch.Variant:
		return func(dst []byte, c *batch.Column, i int) ([]byte, bool) { return append(dst, c.Bytes(i)...), true }
	}
	return nil
}

func long(get func(*batch.Column, int) int64) Reader {
	return func(dst []byte, c *batch.Column, i int) ([]byte, bool) {
		return le.AppendUint64(dst, uint64(get(c, i))), true
	}
}

// floating gives all NaNs one partition.
func floating(from batch.Kind, to table.Kind) Reader {
	return func(dst []byte, c *batch.Column, i int) ([]byte, bool) {
		var f float64
		if from == batch.Float32 {
			f = float64(c.Float32(i))
		} else {
			f = c.Float64(i)
		}
		if math.IsNaN(f) {
			f = math.Float64frombits(0x7ff8 << 48)
		}
		if to == table.Float {
			return le.AppendUint32(dst, math.Float32bits(float32(f))), true
		}
		return le.AppendUint64(dst, math.Float64bits(f)), true
	}
}

func appendDecimal(dst []byte, text string, scale int) ([]byte, bool) {
	text, negative := strings.CutPrefix(text, "-")
	whole, fraction, _ := strings.Cut(text, ".")
	whole, fraction = strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
	size := len(whole) + scale
	if len(fraction) > scale || size > 38 {
		return dst, false
	}
	var digits [38]byte
	for i := copy(digits[copy(digits[:], whole):], fraction) + len(whole); i < size; i++ {
		digits[i] = '0'
	}
	small := int64(0)
	for _, digit := range digits[:size] {
		if digit < '0' || digit > '9' {
			return dst, false
		}
		small = small*10 + int64(digit-'0')
	}
	if size > 18 {
		n, _ := new(big.Int).SetString(string(digits[:size]), 10)
		if negative {
			n.Neg(n)
		}
		return appendUnscaled(dst, n), true
	} else if negative {
		small = -small
	}
	var wide [8]byte
	return append(dst, table.Shortest(binary.BigEndian.AppendUint64(wide[:0], uint64(small)))...), true
}
