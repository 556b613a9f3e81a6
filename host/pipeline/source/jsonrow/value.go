package jsonrow

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source/textvalue"
)

// reader adds valid JSON values to a column of one type. It has a parser for each sort of value that
// the type takes; that of text gets a string without its quotes.
type reader struct {
	kind                                       batch.Kind
	text, number, boolean, object, array, rest textvalue.Parser
}

func (r *reader) read(column *batch.ColumnBuilder, value []byte) error {
	parse := r.number
	switch value[0] {
	case 'n':
		column.AppendNull()
		return nil
	case '"':
		if r.text != nil {
			return r.text(column, Unquote(value))
		}
		parse = nil
	case 't', 'f':
		parse = r.boolean
	case '{':
		parse = r.object
	case '[':
		parse = r.array
	case documentMark:
		parse, value = nil, value[1:]
	}
	if parse == nil {
		parse = r.rest
	}
	if parse == nil {
		return fmt.Errorf("%.60s is not a value of type %s", value, r.kind)
	}
	return parse(column, value)
}

func (o Options) reader(t batch.Type) reader {
	r := reader{kind: t.Kind, text: textvalue.For(t)}
	switch t.Kind {
	case batch.Boolean:
		r.boolean = r.text
	case batch.Int16, batch.Int32, batch.Int64:
		r.text, r.number = o.quotedNumber(r.text), wholeNumber(r.text)
	case batch.Float32, batch.Float64, batch.Decimal:
		r.text, r.number = o.quotedNumber(r.text), r.text
	case batch.Varchar:
		r.text, r.rest = verbatim, verbatim
	case batch.JSONB:
		r.text, r.rest = nil, verbatim
	case batch.Bytea:
		r.text = base64Or(r.text)
	case batch.Date:
		if o.Days {
			r.number = textvalue.For(batch.Type{Kind: batch.Int32})
		}
	case batch.Time, batch.Timestamp, batch.Timestamptz:
		r.number = o.ticks(t.Kind)
	case batch.List, batch.Vector:
		r.array = o.list(t)
	case batch.Struct:
		r.object = o.structure(t)
	case batch.Map:
		r.object = o.entries(t.Fields[0].Type)
	}
	return r
}

func verbatim(column *batch.ColumnBuilder, text []byte) error {
	column.AppendBytes(text)
	return nil
}

// quotedNumber keeps a code such as "007" or "+4930" out of a column that was only guessed to be numeric.
func (o Options) quotedNumber(parse textvalue.Parser) textvalue.Parser {
	if o.Declared {
		return parse
	}
	return func(column *batch.ColumnBuilder, text []byte) error {
		if len(text) > 1 && (text[0] == '+' || text[0] == '0' && text[1]-'0' <= 9) {
			return fmt.Errorf("%.60q would lose its first character as a number; declare the column's type", text)
		}
		return parse(column, text)
	}
}

// wholeNumber also takes 3.0, as languages without integers may write it.
func wholeNumber(parse textvalue.Parser) textvalue.Parser {
	return func(column *batch.ColumnBuilder, text []byte) error {
		if point := bytes.IndexByte(text, '.'); point >= 0 && len(bytes.TrimRight(text[point+1:], "0")) == 0 {
			text = text[:point]
		}
		return parse(column, text)
	}
}

// base64Or takes base64 beside Postgres's hex, whose backslash base64 never has.
func base64Or(hex textvalue.Parser) textvalue.Parser {
	encoding := base64.StdEncoding.Strict()
	var value []byte
	return func(column *batch.ColumnBuilder, text []byte) (err error) {
		if bytes.HasPrefix(text, []byte(`\`)) {
			return hex(column, text)
		} else if value, err = encoding.AppendDecode(value[:0], text); err != nil {
			return fmt.Errorf(`%.60q is not a value of type bytea: write base64, or \x and hex digits`, text)
		}
		return verbatim(column, value)
	}
}

// ErrNoUnit is in the chain of the error for a number in a column of times, if Options.Tick is not set.
var ErrNoUnit = errors.New("a number does not say whether it counts seconds or a fraction of them")

func (o Options) ticks(kind batch.Kind) textvalue.Parser {
	return func(column *batch.ColumnBuilder, text []byte) error {
		if o.Tick == 0 {
			return fmt.Errorf("%.60s is not a value of type %s: %w", text, kind, ErrNoUnit)
		}
		n, err := strconv.ParseInt(string(text), 10, 64)
		perSecond := int64(time.Second / o.Tick)
		seconds, nanos := n/perSecond, n%perSecond*int64(o.Tick)
		if nanos < 0 {
			seconds, nanos = seconds-1, nanos+1e9
		}
		switch fits := err == nil && seconds > math.MinInt64/1_000_000 && seconds < math.MaxInt64/1_000_000; {
		case fits && kind == batch.Timestamp:
			column.AppendTimestamp(seconds, uint32(nanos))
		case fits && kind == batch.Timestamptz && nanos%1000 == 0:
			column.AppendInt64(seconds*1e6 + nanos/1000)
		case fits && kind == batch.Time && n >= 0 && n <= 86400*perSecond:
			column.AppendInt64(seconds*1e9 + nanos)
		default:
			return fmt.Errorf("%.60s times %s is not a value of type %s", text, o.Tick, kind)
		}
		return nil
	}
}

func (o Options) list(t batch.Type) textvalue.Parser {
	element, splitter := o.reader(t.Fields[0].Type), new(Splitter)
	return func(column *batch.ColumnBuilder, text []byte) error {
		elements, err := splitter.Elements(text)
		if err != nil {
			return err
		} else if t.Kind == batch.Vector && (len(elements) != t.Dimension || bytes.Contains(text, []byte("null"))) {
			return fmt.Errorf("%.60s is not a vector of %d numbers", text, t.Dimension)
		}
		for i := range elements {
			if err := element.read(column.Child(0), elements[i].Value); err != nil {
				return fmt.Errorf("element %d: %w", i+1, err)
			}
		}
		column.AppendElements(len(elements))
		return nil
	}
}

func (o Options) structure(t batch.Type) textvalue.Parser {
	fields := NewDecoder(&batch.Schema{Columns: t.Fields}, o)
	return func(column *batch.ColumnBuilder, text []byte) error {
		members, err := fields.splitter.Members(text)
		if err != nil {
			return err
		}
		column.Extend(1)
		err = fields.fill(column.Child, members)
		if unknown, ok := errors.AsType[*UnknownFieldError](err); ok { // no new column would take it
			return fmt.Errorf("the type %s has no field %.100q", t, unknown.Name)
		}
		return err
	}
}

func (o Options) entries(entry batch.Type) textvalue.Parser {
	key, value, splitter := textvalue.For(entry.Fields[0].Type), o.reader(entry.Fields[1].Type), new(Splitter)
	if entry.Fields[0].Kind != batch.Varchar { // "1" and "01" would be one key twice
		return nil
	}
	return func(column *batch.ColumnBuilder, text []byte) error {
		members, err := splitter.Members(text)
		if err != nil {
			return err
		}
		pair := column.Child(0)
		for _, member := range members {
			pair.Extend(1)
			if err := errors.Join(key(pair.Child(0), member.Name), value.read(pair.Child(1), member.Value)); err != nil {
				return fmt.Errorf("key %.100q: %w", member.Name, err)
			}
		}
		column.AppendElements(len(members))
		return nil
	}
}
