package encode

import (
	"bytes"
	"slices"
)

type csvDialect struct {
	delimiter []byte
	// special marks the bytes that call for quotes. Of a long delimiter it holds the first byte,
	// which at worst quotes a cell that could have gone without.
	special [256]bool
}

func newCSVDialect(delimiter string) *csvDialect {
	d := &csvDialect{delimiter: []byte(delimiter)}
	for _, b := range []byte{'"', '\r', '\n', delimiter[0]} {
		d.special[b] = true
	}
	return d
}

func (d *csvDialect) needsQuotes(cell []byte) bool {
	for _, b := range cell {
		if d.special[b] {
			return true
		}
	}
	// Unquoted, the one is NULL and the other ends the data of a COPY.
	return len(cell) == 0 || string(cell) == `\.`
}

// quote turns dst[start:] into a cell, in place.
func (d *csvDialect) quote(dst []byte, start int) []byte {
	if !d.needsQuotes(dst[start:]) {
		return dst
	}
	end, extra := len(dst), 2+bytes.Count(dst[start:], []byte{'"'})
	dst = slices.Grow(dst, extra)[:end+extra]
	to := len(dst) - 1
	dst[to] = '"'
	for from := end - 1; from >= start; from-- {
		b := dst[from]
		to--
		dst[to] = b
		if b == '"' {
			to--
			dst[to] = b
		}
	}
	dst[start] = '"'
	return dst
}
