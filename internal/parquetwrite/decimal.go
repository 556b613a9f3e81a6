package parquetwrite

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"strconv"

	"github.com/parquet-go/parquet-go"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
)

// maxPrecision is what 128 bits hold, and what Iceberg, Spark and DuckDB allow.
const maxPrecision = 38

var errNotDecimal = errors.New("it is not a finite decimal number, which is all that a decimal in Parquet holds")

func (l *leaf) chooseDecimal(f abi.ParquetField, kind batch.Kind) error {
	precision, scale, length := f.Precision, f.Scale, f.Length
	if precision < 1 || precision > maxPrecision || scale < 0 || scale > precision {
		return fmt.Errorf("there is no decimal(%d, %d): the precision is from 1 to %d, and the scale from 0 to the precision", precision, scale, maxPrecision)
	}
	least := int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
	var physical parquet.Type
	switch {
	case length == 0 && precision <= 9:
		physical = parquet.Int32Type
	case length == 0 && precision <= 18:
		physical = parquet.Int64Type
	case length != 0 && (length < least || length > 16):
		return fmt.Errorf("a decimal of %d digits takes from %d to 16 bytes, not %d", precision, least, length)
	default:
		length = max(length, least)
		physical = parquet.FixedLenByteArrayType(length)
	}
	l.node, l.fallible = parquet.Decimal(scale, precision, physical), true
	var digits []byte
	l.convert = func(s *scratch, c *batch.Column, i int) (value, error) {
		text := digits[:0]
		switch kind {
		case batch.Decimal:
			text = c.Bytes(i)
		case batch.Int256:
			digits = encode.AppendText(text, c, i)
			text = digits
		default:
			digits = strconv.AppendInt(text, integer(c, i), 10)
			text = digits
		}
		n, err := unscale(text, precision, scale)
		if length == 0 {
			return intValue(int64(n.low)), err
		}
		whole := s.take(16)
		binary.BigEndian.PutUint64(whole, n.high)
		binary.BigEndian.PutUint64(whole[8:], n.low)
		return bytesValue(whole[16-length:]), err
	}
	return nil
}

// int128 is in two's complement.
type int128 struct{ high, low uint64 }

func (n int128) mulAdd(factor, term uint64) int128 {
	high, low := bits.Mul64(n.low, factor)
	low, carry := bits.Add64(low, term, 0)
	return int128{n.high*factor + high + carry, low}
}

var powersOfTen = func() (powers [20]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 10 * powers[i-1]
	}
	return powers
}()

// unscale returns a decimal's text times 10^scale, if that is a whole number of at most precision digits.
func unscale(text []byte, precision, scale int) (n int128, err error) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	whole, fraction, point := 0, 0, false
	for _, char := range text {
		digit := uint64(char - '0')
		switch {
		case char == '.' && !point && len(text) > 1:
			point = true
			continue
		case digit > 9:
			return n, errNotDecimal
		case point && fraction == scale && digit != 0:
			return n, fmt.Errorf("it has more than the %d digits after the point that decimal(%d, %[1]d) holds, and is not rounded; give the column a larger scale, or make it a float at the source", scale, precision)
		case point && fraction == scale:
			continue
		case point:
			fraction++
		case whole > 0 || digit != 0:
			if whole++; whole > precision-scale {
				return n, fmt.Errorf("it has more than the %d digits before the point that decimal(%d, %d) holds", precision-scale, precision, scale)
			}
		}
		n = n.mulAdd(10, digit)
	}
	if len(text) == 0 {
		return n, errNotDecimal
	}
	for missing := scale - fraction; missing > 0; missing -= 19 {
		n = n.mulAdd(powersOfTen[min(missing, 19)], 0)
	}
	if negative {
		n = int128{^n.high, ^n.low}.mulAdd(1, 1)
	}
	return n, nil
}
