package convert

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/plugins/internal/numbers"
)

func isNumber(kind batch.Kind) bool {
	return numbers.Integer(kind) != nil || kind == batch.Float32 || kind == batch.Float64 || kind == batch.Decimal || kind == batch.Int256
}

func numberCodec(kind batch.Kind, name string) *Codec {
	switch name {
	case "int2":
		return integerCodec(kind, name, 2)
	case "int4":
		return integerCodec(kind, name, 4)
	case "int8":
		return integerCodec(kind, name, 8)
	case "float4":
		return floatCodec(kind, name, 32)
	case "float8":
		return floatCodec(kind, name, 64)
	case "numeric":
		return numericCodec(kind)
	case "money":
		codec := numericCodec(kind)
		codec.Direct, codec.Checked, codec.text = false, true, nil // its text depends on the locale
		return codec
	}
	return nil
}

func floatOf(c *batch.Column, i int) float64 {
	if c.Field().Kind == batch.Float32 {
		return float64(c.Float32(i))
	}
	return c.Float64(i)
}

func doesNotFit(c *batch.Column, i int, name string) error {
	text, _ := decimalText(c.Field().Kind)(nil, c, i)
	return fmt.Errorf("%.60s does not fit type %s", text, name)
}

// decimalText returns a number as digits without an exponent, or as NaN or an infinity. A float
// gets the fewest digits that tell it from its neighbours.
func decimalText(kind batch.Kind) Encoder {
	integer := numbers.Integer(kind)
	return func(dst []byte, c *batch.Column, i int) ([]byte, error) {
		if integer != nil {
			return strconv.AppendInt(dst, integer(c, i), 10), nil
		}
		if kind == batch.Float32 || kind == batch.Float64 {
			if f := floatOf(c, i); !math.IsInf(f, 0) {
				return strconv.AppendFloat(dst, f, 'f', -1, 8*kind.Width()), nil
			}
		}
		return encode.AppendText(dst, c, i), nil
	}
}

// wholeReader reads any number as an int64, if it is exactly one.
func wholeReader(kind batch.Kind) func(*batch.Column, int) (int64, bool) {
	if integer := numbers.Integer(kind); integer != nil {
		return func(c *batch.Column, i int) (int64, bool) { return integer(c, i), true }
	}
	if kind == batch.Float32 || kind == batch.Float64 {
		return func(c *batch.Column, i int) (int64, bool) {
			f := floatOf(c, i)
			if f != math.Trunc(f) || f < -(1<<63) || f >= 1<<63 {
				return 0, false
			}
			return int64(f), true
		}
	}
	var text []byte
	return func(c *batch.Column, i int) (int64, bool) {
		text = encode.AppendText(text[:0], c, i)
		whole, fraction, _ := bytes.Cut(text, []byte("."))
		v, err := strconv.ParseInt(string(whole), 10, 64)
		return v, err == nil && len(bytes.TrimLeft(fraction, "0")) == 0
	}
}

func integerCodec(kind batch.Kind, name string, size int) *Codec {
	whole, unused := wholeReader(kind), 64-8*size
	read := func(c *batch.Column, i int) (int64, error) {
		v, ok := whole(c, i)
		if !ok || v<<unused>>unused != v {
			return 0, doesNotFit(c, i, name)
		}
		return v, nil
	}
	codec := &Codec{
		Wire: WireOf(name), Direct: true, Exact: true, Total: numbers.Integer(kind) != nil && kind.Width() <= size,
		Append: func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			v, err := read(c, i)
			return be.AppendUint64(dst, uint64(v)<<unused)[:len(dst)+size], err
		},
		text: func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			v, err := read(c, i)
			return strconv.AppendInt(dst, v, 10), err
		},
	}
	switch {
	case kind == batch.Int32 && size == 4:
		codec.shape = fourBytes
		codec.Append = func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			return be.AppendUint32(dst, uint32(c.Int32(i))), nil
		}
	case kind == batch.Int64 && size == 8:
		codec.shape = eightBytes
		codec.Append = func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			return be.AppendUint64(dst, uint64(c.Int64(i))), nil
		}
	}
	return codec
}

// floatReader reads any number as a float of some bits. An integer must be held exactly. A
// fraction becomes the nearest float, but neither infinite nor zero.
func floatReader(kind batch.Kind, bits int) func(*batch.Column, int) (float64, bool) {
	if kind == batch.Float32 || kind == batch.Float64 {
		return func(c *batch.Column, i int) (float64, bool) {
			f := floatOf(c, i)
			if bits == 64 {
				return f, true
			}
			narrow := float64(float32(f))
			return narrow, math.IsInf(narrow, 0) == math.IsInf(f, 0) && (narrow == 0) == (f == 0)
		}
	}
	digits := decimalText(kind)
	var text, back []byte
	return func(c *batch.Column, i int) (float64, bool) {
		text, _ = digits(text[:0], c, i)
		f, err := strconv.ParseFloat(string(text), bits)
		switch {
		case err != nil:
			return 0, false
		case kind == batch.Decimal:
			return f, f != 0 || !bytes.ContainsAny(text, "123456789")
		case math.Abs(f) < 1<<24:
			return f, true
		}
		back = strconv.AppendFloat(back[:0], f, 'f', 0, 64)
		return f, bytes.Equal(back, text)
	}
}

func floatCodec(kind batch.Kind, name string, bits int) *Codec {
	read, shape := floatReader(kind, bits), general
	if kind == batch.Float64 && bits == 64 {
		shape = eightBytes
	}
	return &Codec{
		Wire: WireOf(name), Direct: true, shape: shape, Total: kind == batch.Float32 || kind == batch.Float64 && bits == 64,
		Append: func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			f, ok := read(c, i)
			switch {
			case !ok:
				return dst, doesNotFit(c, i, name)
			case bits == 32:
				return be.AppendUint32(dst, math.Float32bits(float32(f))), nil
			}
			return be.AppendUint64(dst, math.Float64bits(f)), nil
		},
		text: func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			f, ok := read(c, i)
			if !ok {
				return dst, doesNotFit(c, i, name)
			}
			return encode.AppendFloat(dst, f, bits), nil
		},
	}
}

func numericCodec(kind batch.Kind) *Codec {
	digits := decimalText(kind)
	var text []byte
	codec := &Codec{Wire: WireOf("numeric"), Direct: true, text: digits, Append: appendDecimal}
	if kind != batch.Decimal {
		codec.Total, codec.Append = true, func(dst []byte, c *batch.Column, i int) ([]byte, error) {
			text, _ = digits(text[:0], c, i)
			return appendNumeric(dst, text)
		}
	}
	return codec
}

// appendNumeric appends the binary form of decimal text: a header of group count, weight of the
// first group, sign and scale, then groups of four digits that are aligned on the point.
func appendNumeric(dst, text []byte) ([]byte, error) {
	const maxWhole, maxScale = 131072, 16383
	var sign byte
	switch string(text) {
	case "NaN":
		return append(dst, 0, 0, 0, 0, 0xc0, 0, 0, 0), nil
	case "Infinity":
		return append(dst, 0, 0, 0, 0, 0xd0, 0, 0, 0), nil
	case "-Infinity":
		return append(dst, 0, 0, 0, 0, 0xf0, 0, 0, 0), nil
	}
	if len(text) > 0 && text[0] == '-' {
		sign, text = 0x40, text[1:]
	}
	whole, scale := len(text), 0
	if point := bytes.IndexByte(text, '.'); point >= 0 {
		whole, scale = point, len(text)-point-1
	}
	if whole > maxWhole || scale > maxScale {
		return dst, fmt.Errorf("type numeric holds %d digits before the point and %d after it, not %d and %d", maxWhole, maxScale, whole, scale)
	}
	weight := (whole+3)/4 - 1
	groups := weight + 1 + (scale+3)/4
	dst = append(dst, byte(groups>>8), byte(groups), byte(weight>>8), byte(weight), sign, 0, byte(scale>>8), byte(scale))
	group, filled := 0, -whole&3
	for at, digit := range text {
		if at == whole {
			continue
		}
		if digit-'0' > 9 {
			return dst, errors.New("the decimal has a character that is not a digit")
		}
		group = 10*group + int(digit-'0')
		if filled++; filled == 4 {
			dst, group, filled = append(dst, byte(group>>8), byte(group)), 0, 0
		}
	}
	if filled > 0 {
		dst = be.AppendUint16(dst, uint16(group*[]int{0, 1000, 100, 10}[filled]))
	}
	return dst, nil
}
