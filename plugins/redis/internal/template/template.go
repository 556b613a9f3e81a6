// Package template reads and fills RisingWave's key_format and value_format, and finds the keys that a
// format would make equal.
package template

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Template is text with slots for columns.
type Template struct {
	head  string
	slots []slot
}

type slot struct {
	column int
	kind   batch.Kind
	// tail is the text up to the next slot or the end.
	tail string
	// guarded says that a key's value here must be checked against tail.
	guarded bool
}

// Texts gives the encoder's plain text of a column in the current row, or nil for NULL.
type Texts func(column int) []byte

// Parse reads a format in which {name} stands for a column, and \{ and \} for braces. Any other
// backslash stands for itself.
func Parse(format string, schema *batch.Schema) (*Template, error) {
	t := &Template{}
	var text strings.Builder
	endText := func() {
		if len(t.slots) == 0 {
			t.head = text.String()
		} else {
			t.slots[len(t.slots)-1].tail = text.String()
		}
		text.Reset()
	}
	for format != "" {
		if strings.HasPrefix(format, `\{`) || strings.HasPrefix(format, `\}`) {
			format = format[1:]
		} else if format[0] == '{' {
			name, rest, closed := strings.Cut(format[1:], "}")
			column := schema.Index(name)
			if !closed {
				return nil, errors.New(`a { is not closed; write \{ for the character itself`)
			} else if column < 0 {
				return nil, fmt.Errorf(`the sink has no column %q; write \{ and \} for braces that name none`, name)
			}
			endText()
			t.slots, format = append(t.slots, slot{column: column, kind: schema.Columns[column].Kind}), rest
			continue
		}
		text.WriteByte(format[0])
		format = format[1:]
	}
	endText()
	return t, nil
}

// Literal returns the template of a fixed text.
func Literal(text string) *Template { return &Template{head: text} }

// OfColumn returns the template that is one slot and nothing else.
func OfColumn(schema *batch.Schema, column int) *Template {
	return &Template{slots: []slot{{column: column, kind: schema.Columns[column].Kind}}}
}

// Columns returns the position of each slot's column.
func (t *Template) Columns() (columns []int) {
	for _, s := range t.slots {
		columns = append(columns, s.column)
	}
	return columns
}

// Append fills the template for a value, in which NULL is the text NULL.
func (t *Template) Append(dst []byte, row batch.Row, texts Texts) []byte {
	dst = append(dst, t.head...)
	for i := range t.slots {
		s := &t.slots[i]
		if text := texts(s.column); text == nil {
			dst = append(dst, "NULL"...)
		} else {
			dst = s.appendValue(dst, row, text)
		}
		dst = append(dst, s.tail...)
	}
	return dst
}
