package template

import (
	"bytes"
	"encoding/hex"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// appendValue turns the encoder's text into RisingWave's, so that a sink that moves here finds its old keys.
func (s *slot) appendValue(dst []byte, row batch.Row, text []byte) []byte {
	switch s.kind {
	case batch.Boolean:
		return append(dst, text[0])
	case batch.Float32, batch.Float64:
		return append(dst, bytes.TrimSuffix(text, []byte(".0"))...)
	case batch.Bytea:
		return hex.AppendEncode(append(dst, `\x`...), row.Bytes(s.column))
	case batch.Time, batch.Timestamp:
		return append(dst, shortFraction(text)...)
	case batch.Timestamptz:
		if day, clock, finite := bytes.Cut(text, []byte("T")); finite {
			dst = append(append(dst, day...), ' ')
			return append(append(dst, shortFraction(clock[:len(clock)-len("Z")])...), "+00:00"...)
		}
	}
	return append(dst, text...)
}

// shortFraction leaves 0, 3, 6 or 9 digits of a time's 6 or 9.
func shortFraction(text []byte) []byte {
	for bytes.HasSuffix(text, []byte("000")) {
		text = text[:len(text)-3]
	}
	return bytes.TrimSuffix(text, []byte("."))
}

// grammar is what is known of the texts of a kind.
type grammar struct {
	// alphabet has every byte that a text may hold. continues has those with which a longer text may go on
	// where a shorter one ends.
	alphabet, continues string
}

const (
	digits   = "0123456789"
	infinity = "InfinityNaN"
)

var grammars = map[batch.Kind]grammar{
	batch.Boolean:     {"tf", ""},
	batch.Int16:       {digits + "-", digits},
	batch.Int32:       {digits + "-", digits},
	batch.Int64:       {digits + "-", digits},
	batch.Int256:      {digits + "-", digits},
	batch.Serial:      {digits + "xabcdef", ""},
	batch.Float32:     {digits + "-.e" + infinity, digits + ".e"},
	batch.Float64:     {digits + "-.e" + infinity, digits + ".e"},
	batch.Decimal:     {digits + "-." + infinity, digits + "."},
	batch.Bytea:       {digits + `\xabcdef`, digits + "abcdef"},
	batch.Date:        {digits + "+-" + infinity, ""},
	batch.Time:        {digits + ":.", digits + "."},
	batch.Timestamp:   {digits + "+-:. " + infinity, digits + "."},
	batch.Timestamptz: {digits + "+-:. " + infinity, ""},
	batch.Interval:    {digits + "-.PYMDTHS", ""},
}
