package table

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
)

// Values are in the specification's binary form of a single value, as bounds hold them. NULL is nil.

// Integer reads a value of a kind that is a whole number, also from before an int became a long.
func Integer(value []byte) int64 {
	if len(value) == 4 {
		return int64(int32(binary.LittleEndian.Uint32(value)))
	}
	return int64(binary.LittleEndian.Uint64(value))
}

// Real reads a float or a double.
func Real(value []byte) float64 {
	if len(value) == 4 {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(value)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(value))
}

// Unscaled reads a decimal.
func Unscaled(value []byte) *big.Int {
	n := new(big.Int).SetBytes(value)
	if len(value) > 0 && value[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(value))))
	}
	return n
}

// Shortest returns a decimal without the leading bytes that only repeat its sign.
func Shortest(value []byte) []byte {
	for len(value) > 1 && value[0] == byte(int8(value[1])>>7) {
		value = value[1:]
	}
	return value
}

// Widen returns a value, which may be from before a promotion, as one of the type.
func (t Type) Widen(value []byte) []byte {
	switch {
	case len(value) == 4 && t.Kind == Long:
		return binary.LittleEndian.AppendUint64(nil, uint64(Integer(value)))
	case len(value) == 4 && t.Kind == Double:
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(Real(value)))
	}
	return value
}

// IsNaN reports whether a value that is not NULL is no number.
func (t Type) IsNaN(value []byte) bool {
	return (t.Kind == Float || t.Kind == Double) && math.IsNaN(Real(value))
}

// Compare orders two values that are neither NULL nor NaN.
func (t Type) Compare(a, b []byte) int {
	switch t.Kind {
	case Int, Long, Date, Time, Timestamp, Timestamptz:
		return cmp.Compare(Integer(a), Integer(b))
	case Float, Double:
		x, y := Real(a), Real(b)
		return cmp.Or(cmp.Compare(x, y), cmp.Compare(math.Copysign(1, x), math.Copysign(1, y)))
	case Decimal:
		return Unscaled(a).Cmp(Unscaled(b))
	}
	return bytes.Compare(a, b)
}
