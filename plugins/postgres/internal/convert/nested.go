package convert

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/catalog"
)

const maxDimensions = 6

var errNotRectangular = errors.New("the inner lists of a Postgres array must have one length and be neither empty nor NULL; use a jsonb column")

func isList(t batch.Type) bool { return t.Kind == batch.List || t.Kind == batch.Vector }

// partText returns the text of a value inside an array or a composite.
func partText(from batch.Type, to *catalog.Type, zeros ZeroBytes) (Encoder, error) {
	codec, err := choose(from, to, zeros)
	if err != nil {
		return nil, err
	}
	if codec.text == nil {
		return nil, mismatch(from, to)
	}
	return codec.text, nil
}

func listCodec(from batch.Type, to *catalog.Type, zeros ZeroBytes) (*Codec, error) {
	element := from.Fields[0].Type
	if (to.Name == "vector" || to.Name == "halfvec") && to.Fields == nil && isNumber(element.Kind) {
		return parsed(vectorText(floatCodec(element.Kind, to.Name, 32).text)), nil
	}
	if to.Element == nil {
		return nil, mismatch(from, to)
	}
	// Inner lists become dimensions, unless the array's elements can hold a list themselves.
	array := arrayText{dimensions: 1, delimiter: to.Element.Delimiter}
	for {
		var err error
		if array.element, err = partText(element, to.Element, zeros); err == nil {
			return parsed(array.append), nil
		}
		if !isList(element) {
			return nil, err
		}
		if array.dimensions++; array.dimensions > maxDimensions {
			return nil, fmt.Errorf("an array has at most %d dimensions; use a jsonb column", maxDimensions)
		}
		element = element.Fields[0].Type
	}
}

func vectorText(number Encoder) Encoder {
	return func(dst []byte, c *batch.Column, i int) (_ []byte, err error) {
		dst = append(dst, '[')
		from, to := c.Elements(i)
		for e := from; e < to; e++ {
			if e > from {
				dst = append(dst, ',')
			}
			if c.Child(0).IsNull(e) {
				return dst, errors.New("a vector cannot hold NULL")
			}
			if dst, err = number(dst, c.Child(0), e); err != nil {
				return dst, err
			}
		}
		return append(dst, ']'), nil
	}
}

type arrayText struct {
	element    Encoder
	dimensions int
	delimiter  string
}

func (a *arrayText) append(dst []byte, c *batch.Column, i int) ([]byte, error) {
	var lengths [maxDimensions]int
	return a.appendLevel(dst, c, i, 0, &lengths)
}

func (a *arrayText) appendLevel(dst []byte, c *batch.Column, i, level int, lengths *[maxDimensions]int) (_ []byte, err error) {
	from, to := c.Elements(i)
	if level > 0 && (from == to || lengths[level] != 0 && lengths[level] != to-from) {
		return dst, errNotRectangular
	}
	lengths[level] = to - from
	dst = append(dst, '{')
	for e, child := from, c.Child(0); e < to; e++ {
		if e > from {
			dst = append(dst, a.delimiter...)
		}
		switch {
		case level+1 < a.dimensions:
			dst, err = a.appendLevel(dst, child, e, level+1, lengths)
		case child.IsNull(e):
			dst = append(dst, "NULL"...)
		default:
			dst, err = appendQuoted(dst, a.element, child, e)
		}
		if err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

// compositeCodec matches fields by name. Those that the struct does not have are NULL.
func compositeCodec(from batch.Type, to *catalog.Type, zeros ZeroBytes) (*Codec, error) {
	type part struct {
		child int
		text  Encoder
	}
	parts := make([]part, len(to.Fields))
	for child, f := range from.Fields {
		at := slices.IndexFunc(to.Fields, func(g catalog.Field) bool { return g.Name == f.Name })
		if at < 0 {
			return nil, fmt.Errorf("type %s has no field %q", to.Name, f.Name)
		}
		text, err := partText(f.Type, to.Fields[at].Type, zeros)
		if err != nil {
			return nil, fmt.Errorf("field %q: %w", f.Name, err)
		}
		parts[at] = part{child, text}
	}
	return parsed(func(dst []byte, c *batch.Column, i int) (_ []byte, err error) {
		dst = append(dst, '(')
		for at, p := range parts {
			if at > 0 {
				dst = append(dst, ',')
			}
			if p.text == nil || c.Child(p.child).IsNull(i) {
				continue
			}
			if dst, err = appendQuoted(dst, p.text, c.Child(p.child), i); err != nil {
				return dst, err
			}
		}
		return append(dst, ')'), nil
	}), nil
}

// maxQuoted stops the escapes, which double at every level of nesting, before memory runs out.
const maxQuoted = 64 << 20

// appendQuoted appends a value in the quotes that arrays and composites share.
func appendQuoted(dst []byte, text Encoder, c *batch.Column, i int) ([]byte, error) {
	start := len(dst) + 1
	dst, err := text(append(dst, '"'), c, i)
	if err != nil {
		return dst, err
	}
	escapes := bytes.Count(dst[start:], []byte{'"'}) + bytes.Count(dst[start:], []byte{'\\'})
	if escapes > 0 && len(dst)-start+escapes > maxQuoted {
		return dst, errors.New("the value is too large or too deeply nested for an array or a composite; use a jsonb column")
	}
	read := len(dst) - 1
	dst = append(dst, make([]byte, escapes)...)
	for ; escapes > 0; read-- {
		b := dst[read]
		if dst[read+escapes] = b; b == '"' || b == '\\' {
			escapes--
			dst[read+escapes] = '\\'
		}
	}
	return append(dst, '"'), nil
}
