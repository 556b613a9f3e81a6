// Package convert turns a stream's values into those of a Postgres column. The column's type
// decides, and a value that it cannot hold is an error, never something close to it.
package convert

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/catalog"
)

var be = binary.BigEndian

// Encoder appends slot i, which is not NULL. After an error the result has its old bytes, and
// perhaps more.
type Encoder func(dst []byte, c *batch.Column, i int) ([]byte, error)

// Wire is a built-in type in whose binary format values travel.
type Wire struct {
	Name string
	OID  uint32
}

var wires = map[string]uint32{
	"bool": 16, "bytea": 17, "int8": 20, "int2": 21, "int4": 23, "text": 25, "json": 114, "float4": 700,
	"float8": 701, "date": 1082, "time": 1083, "timestamp": 1114, "timestamptz": 1184, "interval": 1186,
	"numeric": 1700, "uuid": 2950, "jsonb": 3802,
}

// WireOf returns the Wire of a name such as "int8".
func WireOf(name string) Wire { return Wire{Name: name, OID: wires[name]} }

// Codec converts one column. A cast from Wire to the column's type completes the conversion.
type Codec struct {
	Wire   Wire
	Append Encoder
	// Direct is whether the bytes are also the binary format of the column's own type.
	Direct bool
	// Exact is whether two stored values are equal just when their bytes were, collation aside.
	Exact bool
	// Total is whether Append never fails.
	Total bool
	// Checked is whether the server may refuse a value that Append took.
	Checked bool

	// text appends the value as the column's type reads it inside an array or a composite.
	text  Encoder
	shape shape
}

// New returns the codec from a type of the stream to one of Postgres.
func New(from batch.Type, to *catalog.Type, zeros ZeroBytes) (*Codec, error) {
	codec, err := choose(from, to, zeros)
	if err != nil {
		return nil, err
	}
	codec.Checked = codec.Checked || to.Domain || to.Modifier >= 0
	return codec, nil
}

func choose(from batch.Type, to *catalog.Type, zeros ZeroBytes) (*Codec, error) {
	var codec *Codec
	kind := from.Kind
	switch name := to.Builtin(); {
	case name == "bool" && kind == batch.Boolean:
		codec = boolCodec()
	case name == "bytea" && (kind == batch.Bytea || kind == batch.Variant):
		codec = byteaCodec()
	case name == "uuid" && kind == batch.Varchar:
		codec = uuidCodec(zeros)
	case name == "json" || name == "jsonb":
		codec = jsonCodec(kind, name, zeros)
	case isString(to):
		codec = stringCodec(kind, to, zeros)
	case kind == batch.Varchar:
		codec = parsed(sourceText(kind, zeros))
	case isNumber(kind):
		codec = numberCodec(kind, name)
	case kind == batch.List || kind == batch.Vector:
		return listCodec(from, to, zeros)
	case kind == batch.Struct && to.Fields != nil:
		return compositeCodec(from, to, zeros)
	default:
		codec = timeCodec(kind, to)
	}
	if codec == nil {
		return nil, mismatch(from, to)
	}
	return codec, nil
}

func mismatch(from batch.Type, to *catalog.Type) error {
	name := to.Name
	if to.Element != nil {
		name = to.Element.Name + "[]"
	}
	return fmt.Errorf("%s cannot be converted to %s", from, name)
}

// parsed returns a codec whose values the server reads from text.
func parsed(text Encoder) *Codec {
	return &Codec{Wire: WireOf("text"), Append: text, Checked: true, text: text}
}

// CastTruncates reports whether an explicit cast to the type with its modifier cuts a value short
// where storing that value fails.
func CastTruncates(t *catalog.Type) bool {
	if t.Element != nil {
		return CastTruncates(t.Element)
	}
	return slices.Contains([]string{"varchar", "bpchar", "bit", "varbit"}, t.Builtin())
}

// AppendField appends a slot behind its length, as rows of COPY and elements of arrays have it.
func (codec *Codec) AppendField(dst []byte, c *batch.Column, i int) ([]byte, error) {
	dst = append(dst, 0xff, 0xff, 0xff, 0xff)
	if c.IsNull(i) {
		return dst, nil
	}
	start := len(dst)
	dst, err := codec.Append(dst, c, i)
	be.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst, err
}

var columnTypes = map[batch.Kind]string{
	batch.Boolean: "boolean", batch.Int16: "smallint", batch.Int32: "integer", batch.Int64: "bigint",
	batch.Float32: "real", batch.Float64: "double precision", batch.Decimal: "numeric", batch.Varchar: "text",
	batch.Bytea: "bytea", batch.JSONB: "jsonb", batch.Date: "date", batch.Time: "time", batch.Timestamp: "timestamp",
	batch.Timestamptz: "timestamptz", batch.Interval: "interval", batch.Serial: "bigint", batch.Int256: "numeric(78)",
	batch.Variant: "bytea",
}

// ColumnType returns the SQL type that a new table gets for a type of the stream. A list of lists
// becomes jsonb, since an array cannot hold lists of different lengths.
func ColumnType(t batch.Type) string {
	if name, ok := columnTypes[t.Kind]; ok {
		return name
	}
	if t.Kind == batch.List || t.Kind == batch.Vector {
		if name, ok := columnTypes[t.Fields[0].Kind]; ok {
			return name + "[]"
		}
	}
	return "jsonb"
}

var streamKinds = map[string]batch.Kind{
	"bool": batch.Boolean, "int2": batch.Int16, "int4": batch.Int32, "int8": batch.Int64, "float4": batch.Float32,
	"float8": batch.Float64, "numeric": batch.Decimal, "bytea": batch.Bytea, "json": batch.JSONB, "jsonb": batch.JSONB,
	"date": batch.Date, "time": batch.Time, "timestamp": batch.Timestamp, "timestamptz": batch.Timestamptz, "interval": batch.Interval,
}

// StreamType returns the type of the stream that suits a column. Any column takes varchar.
func StreamType(t *catalog.Type) batch.Type {
	if t.Element != nil && t.Element.Element == nil {
		return batch.ListOf(StreamType(t.Element))
	}
	return batch.Type{Kind: cmp.Or(streamKinds[t.Builtin()], batch.Varchar)}
}
