package chunk

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

const (
	decimalWidth   = 16
	maxScale       = 28
	maxDecimalText = 31 // a sign, a point and the 29 digits of 96 bits
	negative       = 0x80
)

// decimal is the wire form: a class, a zero, the scale, the sign, and a coefficient of 96 bits.
type decimal [decimalWidth]byte

// specialDecimals holds the text of each class but the finite one, 0.
var specialDecimals = [...]string{1: "NaN", 2: "Infinity", 3: "-Infinity"}

func (v *decimal) coefficient() (high, low uint64) {
	return uint64(le.Uint32(v[12:])), le.Uint64(v[4:])
}

// checkDecimal returns the length of the value's text, or one more.
func checkDecimal(v *decimal) (size int, err error) {
	class, scale, sign := int(v[0]), int(v[2]), v[3]
	switch {
	case class >= len(specialDecimals) || class > 0 && *v != decimal{v[0]} || v[1] != 0 || sign&^negative != 0:
		return 0, fmt.Errorf("the decimal has the invalid flags %08x", be.Uint32(v[:]))
	case class > 0:
		return len(specialDecimals[class]), nil
	case scale > maxScale:
		return 0, fmt.Errorf("the decimal has scale %d, more than %d", scale, maxScale)
	}
	high, low := v.coefficient()
	length := bits.Len64(low)
	if high != 0 {
		length = 64 + bits.Len64(high)
	}
	digits := length*30103/100000 + 1 // each bit is worth log10(2) digits
	return max(digits, scale+1) + min(scale, 1) + int(sign/negative), nil
}

func appendDecimalText(dst []byte, v *decimal) []byte {
	if v[0] != 0 {
		return append(dst, specialDecimals[v[0]]...)
	}
	if v[3] == negative {
		dst = append(dst, '-')
	}
	var buf [maxDecimalText + 1]byte
	digits := buf[:0]
	if high, low := v.coefficient(); high == 0 {
		digits = strconv.AppendUint(digits, low, 10)
	} else {
		// Adding 1e18 keeps the zeros that lead the lower part; its 1 is then dropped.
		upper, lower := bits.Div64(high, low, 1e18)
		digits = strconv.AppendUint(digits, upper, 10)
		at := len(digits)
		digits = strconv.AppendUint(digits, lower+1e18, 10)
		digits = append(digits[:at], digits[at+1:]...)
	}
	whole := len(digits) - int(v[2])
	switch {
	case whole == len(digits):
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	}
	return append(append(dst, "0.0000000000000000000000000000"[:2-whole]...), digits...)
}

// splitDecimal takes apart the text of a finite decimal, in the form that a batch holds.
func splitDecimal(text string) (whole, fraction string, ok bool) {
	whole, fraction, point := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	return whole, fraction, isDigits(whole) && (whole == "0" || whole[0] != '0') && (!point || isDigits(fraction))
}

func isDigits(text string) bool {
	for i := range len(text) {
		if text[i] < '0' || text[i] > '9' {
			return false
		}
	}
	return text != ""
}

func parseDecimal(text string) (v decimal, err error) {
	whole, fraction, ok := splitDecimal(text)
	if !ok {
		for class := 1; class < len(specialDecimals); class++ {
			if text == specialDecimals[class] {
				return decimal{byte(class)}, nil
			}
		}
		return v, fmt.Errorf("%.40q is not a decimal such as -1.50, NaN or Infinity", text)
	}
	if len(fraction) > maxScale {
		return v, fmt.Errorf("the decimal has scale %d, and a chunk can hold at most %d", len(fraction), maxScale)
	}
	var high, low uint64
	for _, digits := range [...]string{whole, fraction} {
		for i := range len(digits) {
			upper, lower := bits.Mul64(low, 10)
			lower, carry := bits.Add64(lower, uint64(digits[i]-'0'), 0)
			if high, low = 10*high+upper+carry, lower; high >= 1<<32 {
				return v, fmt.Errorf("the decimal %.40s has more digits than the 96 bits of a chunk can hold", text)
			}
		}
	}
	v[2] = byte(len(fraction))
	if text[0] == '-' {
		v[3] = negative
	}
	le.PutUint64(v[4:], low)
	le.PutUint32(v[12:], uint32(high))
	return v, nil
}
