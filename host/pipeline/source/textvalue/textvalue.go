// Package textvalue reads values from text: as Postgres writes them, and in ISO 8601. It never rounds,
// except that a float takes the nearest value; what does not fit is refused.
package textvalue

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Parser adds the value that text spells to a column. After an error the column may hold a part of
// it, so the builder is to be truncated.
type Parser func(column *batch.ColumnBuilder, text []byte) error

var (
	errSyntax    = errors.New("syntax")
	errRange     = errors.New("it is out of range")
	errPrecision = errors.New("it has more digits of a second than the type holds")
)

var scalars = map[batch.Kind]Parser{
	batch.Boolean: parseBool, batch.Int16: parseInt16, batch.Int32: parseInt32, batch.Int64: parseInt64,
	batch.Float32: parseFloat32, batch.Float64: parseFloat64, batch.Decimal: parseDecimal,
	batch.Varchar: parseText, batch.Bytea: parseBytea, batch.JSONB: parseJSON,
	batch.Date: parseDate, batch.Time: parseTime, batch.Timestamp: parseTimestamp, batch.Timestamptz: parseTimestamptz,
	batch.Interval: parseInterval,
}

// For returns the parser of a type, or nil if the type has no form as text. A list is a Postgres array.
func For(t batch.Type) Parser {
	if t.Kind == batch.List && scalars[t.Fields[0].Kind] != nil {
		return listOf(For(t.Fields[0].Type))
	}
	parse := scalars[t.Kind]
	if parse == nil {
		return nil
	}
	return func(column *batch.ColumnBuilder, text []byte) error {
		if err := parse(column, text); err != nil {
			return &misfit{string(text[:min(len(text), 200)]), t.Kind, err}
		}
		return nil
	}
}

// misfit is spelled only when asked, since inference tries many values that fail.
type misfit struct {
	text  string
	kind  batch.Kind
	cause error
}

func (m *misfit) Error() string {
	message := fmt.Sprintf("%.60q is not a value of type %s", m.text, m.kind)
	if !errors.Is(m.cause, errSyntax) {
		message += ": " + m.cause.Error()
	}
	return message
}

func (m *misfit) Unwrap() error { return m.cause }

func parseBool(column *batch.ColumnBuilder, text []byte) error {
	switch string(text) {
	case "t", "true", "TRUE", "True":
		column.AppendBool(true)
	case "f", "false", "FALSE", "False":
		column.AppendBool(false)
	default:
		return errSyntax
	}
	return nil
}

func parseText(column *batch.ColumnBuilder, text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("it is not UTF-8")
	}
	column.AppendBytes(text)
	return nil
}

func parseJSON(column *batch.ColumnBuilder, text []byte) error {
	if !json.Valid(text) {
		return errSyntax
	}
	return parseText(column, text)
}

func parseBytea(column *batch.ColumnBuilder, text []byte) error {
	digits, ok := bytes.CutPrefix(text, []byte(`\x`))
	value, err := hex.AppendDecode(nil, digits)
	if !ok || err != nil {
		return errors.New(`write \x and two hex digits for each byte`)
	}
	column.AppendBytes(value)
	return nil
}
