// Package encode writes the rows of a batch as JSON, CSV or plain text.
//
// Values are spelled as RisingWave's sinks spell them, except where that would lose data:
//
//	float32, float64   shortest form that reads back: 1.0, 0.1, 1e21; "NaN", "Infinity", "-Infinity"
//	decimal, int256    a string of digits
//	serial             a string of 0x and 16 hex digits
//	bytea, variant     padded base64
//	time, timestamp    6 fraction digits, or 9 if the last three are not zero
//	years              four digits, and a sign outside 0 to 9999: +10000, -0001
//	interval           P1Y2M3DT4H5M6.5S, each part with its own sign
//	list, vector       an array
//	struct, map        an object, a map keyed by the text of its keys
//
// CSV follows RFC 4180 with \n line ends, and reads back through Postgres's COPY: NULL is an empty
// cell and the empty string is "". So a row whose only cell is NULL is a blank line, which some
// other readers skip.
//
// No function here allocates, except to grow dst, or panics on a batch that passed Verify.
package encode

import (
	"bytes"
	"encoding/binary"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Encoder writes rows of one schema. It is safe for concurrent use.
type Encoder struct {
	style   style
	format  format
	sized   bool
	csv     *csvDialect
	header  []byte
	starts  [batch.UpdateDelete + 1][]byte // by op: what a record starts with
	columns []column
}

type column struct {
	position int
	prefix   []byte // the separator and, in JSON, the key
}

// New returns an encoder, or why the schema or the options cannot be used.
func New(schema *batch.Schema, o Options) (*Encoder, error) {
	if err := schema.Validate(); err != nil {
		return nil, err
	}
	style, format, err := o.parse()
	if err != nil {
		return nil, err
	}
	positions, err := o.positions(schema)
	if err != nil {
		return nil, err
	}
	e := &Encoder{style: style, format: format, sized: o.Sized, columns: make([]column, len(positions))}
	for i, p := range positions {
		e.columns[i].position = p
	}
	switch format {
	case jsonFormat:
		e.prepareJSON(schema, o.OpField)
		return e, nil
	case textFormat:
		e.prepareText(o.OpField)
		return e, nil
	}
	delimiter, err := o.delimiter()
	if err != nil {
		return nil, err
	}
	e.prepareCSV(schema, o.OpField, newCSVDialect(delimiter))
	if !o.Header {
		e.header = nil
	}
	return e, nil
}

func (e *Encoder) prepareJSON(schema *batch.Schema, opField string) {
	for op := range e.starts {
		start := []byte{'{'}
		if opField != "" {
			start = append(AppendJSONString(start, opField), ':')
			start = append(AppendJSONString(start, batch.Op(op).String()), ',')
		}
		e.starts[op] = start
	}
	for i := range e.columns {
		c := &e.columns[i]
		if i > 0 {
			c.prefix = []byte{','}
		}
		c.prefix = append(AppendJSONString(c.prefix, schema.Columns[c.position].Name), ':')
	}
}

func (e *Encoder) prepareCSV(schema *batch.Schema, opField string, d *csvDialect) {
	e.csv = d
	if opField != "" {
		for op := range e.starts {
			e.starts[op] = append(d.quote([]byte(batch.Op(op).String()), 0), d.delimiter...)
		}
		e.header = append(d.quote([]byte(opField), 0), d.delimiter...)
	}
	for i := range e.columns {
		c := &e.columns[i]
		if i > 0 {
			c.prefix = bytes.Clone(d.delimiter)
		}
		e.header = append(e.header, c.prefix...)
		e.header = d.quote(append(e.header, schema.Columns[c.position].Name...), len(e.header))
	}
	e.header = append(e.header, '\n')
}

func (e *Encoder) prepareText(opField string) {
	if opField != "" {
		for op := range e.starts {
			e.starts[op] = setSize(append(make([]byte, 4), batch.Op(op).String()...), 0)
		}
	}
}

// setSize fills the four bytes at start with the number of those that follow them.
func setSize(dst []byte, start int) []byte {
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// AppendHeader appends the line of column names if the format is CSV with Header, or else nothing.
func (e *Encoder) AppendHeader(dst []byte) []byte { return append(dst, e.header...) }

// AppendRow appends one record. Unless it is sized it ends in a newline, which in JSON is its only one.
func (e *Encoder) AppendRow(dst []byte, b *batch.Batch, row int) []byte {
	switch {
	case e.format == textFormat:
		return e.appendValues(dst, b, row)
	case e.sized:
		return setSize(e.appendRecord(append(dst, 0, 0, 0, 0), b, row), len(dst))
	}
	return append(e.appendRecord(dst, b, row), '\n')
}

func (e *Encoder) appendValues(dst []byte, b *batch.Batch, row int) []byte {
	dst = append(dst, e.starts[b.Op(row)]...)
	for i := range e.columns {
		if c := b.Column(e.columns[i].position); e.style.isNull(c, row) {
			dst = binary.LittleEndian.AppendUint32(dst, NullSize)
		} else {
			dst = setSize(e.style.appendText(append(dst, 0, 0, 0, 0), c, row), len(dst))
		}
	}
	return dst
}

func (e *Encoder) appendRecord(dst []byte, b *batch.Batch, row int) []byte {
	dst = append(dst, e.starts[b.Op(row)]...)
	if e.csv != nil {
		for i := range e.columns {
			c := &e.columns[i]
			dst = e.appendCell(append(dst, c.prefix...), b.Column(c.position), row)
		}
		return dst
	}
	for i := range e.columns {
		c := &e.columns[i]
		dst = e.style.appendJSON(append(dst, c.prefix...), b.Column(c.position), row)
	}
	return append(dst, '}')
}

func (e *Encoder) appendCell(dst []byte, c *batch.Column, i int) []byte {
	if e.style.isNull(c, i) {
		return dst
	}
	return e.csv.quote(e.style.appendText(dst, c, i), len(dst))
}

func (s *style) isNull(c *batch.Column, i int) bool {
	return c.IsNull(i) || s.nonFiniteNull && isNonFinite(c, i)
}

// AppendText appends the plain text of a slot that is not NULL: what a CSV cell holds before it is
// quoted, with default options. A nested value is JSON.
func AppendText(dst []byte, c *batch.Column, i int) []byte {
	return (&style{}).appendText(dst, c, i)
}

// AppendJSON appends a slot as a JSON value with default options, except that jsonb is nested.
func AppendJSON(dst []byte, c *batch.Column, i int) []byte {
	return (&style{nestJSONB: true}).appendJSON(dst, c, i)
}
