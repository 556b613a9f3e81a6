package cql

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/plugins/internal/numbers"
)

var errFraction = errors.New("it has a fraction, and the column holds whole numbers")

// floatOf returns how to read a float, or nil.
func floatOf(kind batch.Kind) func(*batch.Column, int) float64 {
	switch kind {
	case batch.Float32:
		return func(c *batch.Column, i int) float64 { return float64(c.Float32(i)) }
	case batch.Float64:
		return (*batch.Column).Float64
	}
	return nil
}

// digitsOf returns how to spell any number without an exponent, or nil.
func digitsOf(kind batch.Kind) func(*batch.Column, int) string {
	switch integer, float := numbers.Integer(kind), floatOf(kind); {
	case integer != nil:
		return func(c *batch.Column, i int) string { return strconv.FormatInt(integer(c, i), 10) }
	case float != nil:
		return func(c *batch.Column, i int) string { return strconv.FormatFloat(float(c, i), 'f', -1, 8*kind.Width()) }
	case kind == batch.Int256:
		return func(c *batch.Column, i int) string { return string(encode.AppendText(nil, c, i)) }
	case kind == batch.Decimal:
		return (*batch.Column).Text
	}
	return nil
}

// split returns the parts of a finite number's digits. With trim, the fraction ends in no zero.
func split(digits string, trim bool) (whole, fraction string, err error) {
	if digits == "" || digits[len(digits)-1] > '9' {
		return "", "", fmt.Errorf("the column cannot hold %s", digits)
	}
	if whole, fraction, _ = strings.Cut(digits, "."); trim {
		fraction = strings.TrimRight(fraction, "0")
	}
	return whole, fraction, nil
}

func toInteger(kind batch.Kind, name string) Encoder {
	size := map[string]int{"tinyint": 1, "smallint": 2, "int": 4, "bigint": 8}[name]
	errRange := errors.New("it is out of range for " + name)
	put := func(dst []byte, n int64) ([]byte, error) {
		if signedSize(n) > size {
			return nil, errRange
		}
		return appendSigned(dst, n, size), nil
	}
	digits := digitsOf(kind)
	if integer := numbers.Integer(kind); integer != nil {
		return func(dst []byte, c *batch.Column, i int) ([]byte, error) { return put(dst, integer(c, i)) }
	} else if digits == nil || floatOf(kind) != nil {
		return nil
	}
	return func(dst []byte, c *batch.Column, i int) ([]byte, error) {
		whole, fraction, err := split(digits(c, i), true)
		if err != nil {
			return nil, err
		} else if fraction != "" {
			return nil, errFraction
		}
		n, err := strconv.ParseInt(whole, 10, 64)
		if err != nil {
			return nil, errRange
		}
		return put(dst, n)
	}
}

// signedSize returns the bytes that n needs in two's complement.
func signedSize(n int64) int { return bits.Len64(uint64(n^n>>63))/8 + 1 }

func appendSigned(dst []byte, n int64, size int) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n)<<(64-8*size))[:len(dst)+size]
}

// toBig drops the zeros at the end of a key's fraction, since partition keys are compared as bytes.
func toBig(kind batch.Kind, name string, key bool) Encoder {
	digits, scaled := digitsOf(kind), name == "decimal"
	if digits == nil || !scaled && floatOf(kind) != nil {
		return nil
	}
	return func(dst []byte, c *batch.Column, i int) ([]byte, error) {
		whole, fraction, err := split(digits(c, i), key || !scaled)
		switch {
		case err != nil:
			return nil, err
		case scaled:
			dst = binary.BigEndian.AppendUint32(dst, uint32(len(fraction)))
		case fraction != "":
			return nil, errFraction
		}
		return appendVarint(dst, whole+fraction)
	}
}

// appendVarint appends the shortest two's complement of an integer's digits.
func appendVarint(dst []byte, digits string) ([]byte, error) {
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return appendSigned(dst, n, signedSize(n)), nil
	}
	n, ok := new(big.Int).SetString(digits, 10)
	if !ok {
		return nil, errors.New("it is not a number")
	}
	negative := n.Sign() < 0
	if negative {
		n.Not(n)
	}
	magnitude := n.FillBytes(make([]byte, n.BitLen()/8+1))
	for i := 0; negative && i < len(magnitude); i++ {
		magnitude[i] = ^magnitude[i]
	}
	return append(dst, magnitude...), nil
}

func toFloat(kind batch.Kind, name string, key bool) Encoder {
	errInexact, narrow := errors.New("a "+name+" cannot hold it exactly"), name == "float"
	integer, float := numbers.Integer(kind), floatOf(kind)
	if integer == nil && float == nil {
		return nil
	}
	return func(dst []byte, c *batch.Column, i int) ([]byte, error) {
		var f float64
		if float != nil {
			f = float(c, i)
		} else if f = float64(integer(c, i)); f == 1<<63 || int64(f) != integer(c, i) {
			return nil, errInexact
		}
		switch {
		case math.IsNaN(f) && narrow:
			return binary.BigEndian.AppendUint32(dst, 0x7fc00000), nil
		case math.IsNaN(f): // as Java writes it
			return binary.BigEndian.AppendUint64(dst, 0x7ff8<<48), nil
		case f == 0 && key:
			f = 0
		}
		if !narrow {
			return binary.BigEndian.AppendUint64(dst, math.Float64bits(f)), nil
		} else if float64(float32(f)) != f {
			return nil, errInexact
		}
		return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(f))), nil
	}
}
