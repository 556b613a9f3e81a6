// Package numbers reads numbers alike whatever their width, and spells equal ones alike.
package numbers

import (
	"bytes"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Integer returns the getter of a kind of integer that fits an int64, or nil.
func Integer(kind batch.Kind) func(*batch.Column, int) int64 {
	switch kind {
	case batch.Int16:
		return func(c *batch.Column, i int) int64 { return int64(c.Int16(i)) }
	case batch.Int32:
		return func(c *batch.Column, i int) int64 { return int64(c.Int32(i)) }
	case batch.Int64, batch.Serial:
		return (*batch.Column).Int64
	}
	return nil
}

// Canonical gives equal numbers one text: 1.5 for the decimal 1.50, and 0 for -0. Other kinds keep theirs.
func Canonical(kind batch.Kind, text []byte) []byte {
	if kind == batch.Decimal && bytes.IndexByte(text, '.') >= 0 {
		text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	}
	if HasSpellings(kind) && (string(text) == "-0" || string(text) == "-0.0") {
		return text[1:]
	}
	return text
}

// HasSpellings reports whether Canonical can change a text of the kind.
func HasSpellings(kind batch.Kind) bool {
	return kind == batch.Decimal || kind == batch.Float32 || kind == batch.Float64
}
