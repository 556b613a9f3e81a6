package textvalue

import (
	"bytes"
	"errors"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// ErrDimensions is in the chain of the error for an array that is no plain list.
var ErrDimensions = errors.New("it has several dimensions, or does not start at index 1")

// listOf reads a Postgres array, such as {1,NULL,"a \"b\""}.
func listOf(element Parser) Parser {
	return func(column *batch.ColumnBuilder, text []byte) error {
		c, count := cursor{text: text}, 0
		c.require(!bytes.HasPrefix(text, []byte("{{")) && (!bytes.HasPrefix(text, []byte("[")) || !bytes.Contains(text, []byte("]={"))), ErrDimensions)
		c.expect('{')
		var item []byte
		for ; c.err == nil && !c.take('}'); count++ {
			if count > 0 {
				c.expect(',')
			}
			var null bool
			if item, null = c.item(item[:0]); null {
				column.Child(0).AppendNull()
			} else if err := element(column.Child(0), item); err != nil && c.err == nil {
				return err
			}
		}
		if column.AppendElements(count); c.end() != nil {
			return &misfit{string(text[:min(len(text), 200)]), batch.List, c.err}
		}
		return nil
	}
}

func (c *cursor) item(dst []byte) (_ []byte, null bool) {
	if !c.take('"') {
		end := max(bytes.IndexAny(c.text, `,}{"\`), 0)
		// Postgres quotes an element for these blanks only, so any other is part of the value.
		dst, c.text = append(dst, bytes.Trim(c.text[:end], " \t\n\r\v\f")...), c.text[end:]
		c.require(len(dst) > 0, errSyntax)
		return dst, bytes.EqualFold(dst, []byte("NULL"))
	}
	for !c.take('"') {
		if c.take('\\'); len(c.text) == 0 {
			c.require(false, errSyntax)
			break
		}
		dst, c.text = append(dst, c.text[0]), c.text[1:]
	}
	return dst, false
}
