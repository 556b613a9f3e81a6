// Package convert turns a stream's values into the arguments for a table's columns. What it lets through,
// the column stores as it is or refuses with an error, so the server never rounds or coerces; and values
// that a column takes for the same become the same argument, except under a collation.
package convert

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/catalog"
)

// Func adds slot i, which is not NULL, to p; or says why the column cannot hold it.
type Func func(p *Params, c *batch.Column, i int) error

// Options are the choices of a sink and its server.
type Options struct {
	// Round allows dropping digits that the column has no room for.
	Round bool
	// MaxValue is the size of the longest string that the server takes.
	MaxValue int
}

var (
	errRange  = errors.New("it is out of range")
	errDigits = errors.New("it has more digits than the column keeps; widen the column or, outside the key, set extra_digits to round")
)

// For returns the conversion from a stream's type to a column, or why there is none.
func For(from batch.Type, to *catalog.Column, o Options) (Func, error) {
	var f Func
	switch to.Type {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "bit", "year":
		f = toInteger(from.Kind, to)
	case "decimal":
		f = toDecimal(from.Kind, to, o)
	case "float", "double":
		f = toFloat(from.Kind, to, o)
	case "char", "varchar", "tinytext", "text", "mediumtext", "longtext":
		f = toText(from.Kind, to, o)
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		f = toBinary(from.Kind, to, o)
	case "enum", "set":
		f = toMembers(from.Kind, to)
	case "json":
		f = toJSON(from.Kind, o)
	case "uuid", "inet4", "inet6":
		f = toIdentifier(from.Kind, to)
	case "date", "datetime", "timestamp":
		f = toDateTime(from.Kind, to, o)
	case "time":
		f = toTime(from.Kind, to, o)
	}
	if f == nil {
		return nil, fmt.Errorf("a value of type %s cannot go into a column of type %s", from, to.Declared)
	}
	return f, nil
}

// CanBeKey reports whether the server compares a column with an argument as it compares two stored values.
func CanBeKey(c *catalog.Column) bool {
	return c.Type != "set" && c.Type != "json" && (c.Type != "float" && c.Type != "double" || c.Scale < 0)
}

// Collated reports whether different arguments may be equal in the column.
func Collated(c *catalog.Column) bool {
	exact := c.Collation == "utf8mb4_0900_bin" || c.Collation == "utf8mb4_nopad_bin"
	return (strings.HasSuffix(c.Type, "char") || strings.HasSuffix(c.Type, "text")) && !exact
}

// Placeholder is what a key column is compared with. A decimal would be compared with text as a double.
func Placeholder(c *catalog.Column) string {
	if c.Type == "decimal" {
		return fmt.Sprintf("CAST(? AS DECIMAL(%d,%d))", c.Precision, c.Scale)
	}
	return "?"
}

// plainText returns a slot as text, which is valid until p is reset.
func plainText(p *Params, c *batch.Column, i int) string {
	switch c.Field().Kind {
	case batch.Varchar, batch.Decimal, batch.JSONB:
		return c.Text(i)
	default:
		return p.keep(encode.AppendText(p.spelled, c, i))
	}
}
