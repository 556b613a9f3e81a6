package textvalue

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"unsafe"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// maxExponent bounds the zeros that a few bytes of a decimal can ask for. It is Postgres's own limit.
const maxExponent = 131072

// view is for strconv, whose errors copy what they quote.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

func numberError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, strconv.ErrRange):
		return errRange
	}
	return errSyntax
}

func parseInt16(column *batch.ColumnBuilder, text []byte) error {
	n, err := strconv.ParseInt(view(text), 10, 16)
	column.AppendInt16(int16(n))
	return numberError(err)
}

func parseInt32(column *batch.ColumnBuilder, text []byte) error {
	n, err := strconv.ParseInt(view(text), 10, 32)
	column.AppendInt32(int32(n))
	return numberError(err)
}

func parseInt64(column *batch.ColumnBuilder, text []byte) error {
	n, err := strconv.Atoi(view(text))
	column.AppendInt64(int64(n))
	return numberError(err)
}

func parseFloat(text []byte, bits int) (float64, error) {
	for _, c := range text {
		if c == '_' || c|0x20 == 'x' { // Go's own spellings
			return 0, errSyntax
		}
	}
	f, err := strconv.ParseFloat(view(text), bits)
	if err == nil && f == 0 {
		if mantissa, _ := cutExponent(text); bytes.ContainsAny(mantissa, "123456789") {
			return 0, errRange
		}
	}
	if math.IsNaN(f) {
		f = math.NaN()
	}
	return f, numberError(err)
}

func parseFloat32(column *batch.ColumnBuilder, text []byte) error {
	f, err := parseFloat(text, 32)
	column.AppendFloat32(float32(f))
	return err
}

func parseFloat64(column *batch.ColumnBuilder, text []byte) error {
	f, err := parseFloat(text, 64)
	column.AppendFloat64(f)
	return err
}

func cutExponent(text []byte) (mantissa, exponent []byte) {
	if i := bytes.IndexAny(text, "eE"); i >= 0 {
		return text[:i], text[i:]
	}
	return text, nil
}

func leadingDigits(text []byte) (n int) {
	for n < len(text) && text[n]-'0' <= 9 {
		n++
	}
	return n
}

// parseDecimal keeps the scale, and writes the number without a plus, an exponent or leading zeros.
func parseDecimal(column *batch.ColumnBuilder, text []byte) error {
	rest, negative := text, len(text) > 0 && text[0] == '-'
	if negative || len(text) > 0 && text[0] == '+' {
		rest = text[1:]
	}
	whole := rest[:leadingDigits(rest)]
	var fraction []byte
	if rest = rest[len(whole):]; len(rest) > 0 && rest[0] == '.' {
		fraction = rest[1 : 1+leadingDigits(rest[1:])]
		rest = rest[1+len(fraction):]
	}
	if len(whole)+len(fraction) == 0 {
		return parseSpecial(column, text)
	}
	if len(rest) == 0 && len(whole) > 0 && whole[0] != '0' && text[0] != '+' && text[len(text)-1] != '.' {
		column.AppendBytes(text)
		return nil
	}
	point := len(whole)
	if len(rest) > 0 {
		exponent, err := strconv.Atoi(view(rest[1:]))
		if err != nil || rest[0]|0x20 != 'e' {
			return errSyntax
		} else if exponent > maxExponent || exponent < -maxExponent {
			return errRange
		}
		point += exponent
	}
	column.AppendBytes(placePoint(negative, whole, fraction, point))
	return nil
}

// placePoint spells the digits of whole and fraction with the point after so many of them.
func placePoint(negative bool, whole, fraction []byte, point int) []byte {
	zeros := func(n int) []byte { return bytes.Repeat([]byte{'0'}, max(n, 0)) }
	digits := append(append(zeros(1-point), whole...), fraction...)
	point = max(point, 1)
	digits = append(digits, zeros(point-len(digits))...)
	for point > 1 && digits[0] == '0' {
		digits, point = digits[1:], point-1
	}
	spelled := make([]byte, 0, len(digits)+2)
	if negative && bytes.ContainsAny(digits, "123456789") {
		spelled = append(spelled, '-')
	}
	if spelled = append(spelled, digits[:point]...); point < len(digits) {
		spelled = append(append(spelled, '.'), digits[point:]...)
	}
	return spelled
}

func parseSpecial(column *batch.ColumnBuilder, text []byte) error {
	switch string(bytes.ToLower(text)) {
	case "nan":
		column.AppendText("NaN")
	case "infinity", "+infinity", "inf":
		column.AppendText("Infinity")
	case "-infinity", "-inf":
		column.AppendText("-Infinity")
	default:
		return errSyntax
	}
	return nil
}
