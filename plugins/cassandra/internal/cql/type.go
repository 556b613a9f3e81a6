// Package cql knows Cassandra's types: how they are spelled, which of a stream's types go into them,
// and how their values look in the native protocol.
package cql

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Type is the type of a column or of a part of one.
type Type struct {
	// Name is a built-in type's, such as "int" or "list", or else UserDefined or Unknown.
	Name string
	// Text is how the catalog spells the type.
	Text   string
	Frozen bool
	// Params are the types of elements or fields. Fields has the names of a user-defined type's.
	Params    []Type
	Fields    []string
	Dimension int
}

// The names of the types that are not built in.
const (
	UserDefined = "user-defined"
	Unknown     = "unknown"
)

// Definition is that of a user-defined type.
type Definition struct{ Fields, Types []string }

// arity is the number of type parameters; -1 stands for one or more.
var arity = map[string]int{"list": 1, "set": 1, "map": 2, "tuple": -1, "vector": 1, "frozen": 1}

// Quote returns a name as CQL takes it letter for letter.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// Parse reads a type as the catalog spells it, given the keyspace's own types. What it cannot read is Unknown.
func Parse(text string, defined map[string]Definition) Type {
	return (&parser{defined: defined, left: batch.MaxFields}).whole(text, 0)
}

type parser struct {
	defined map[string]Definition
	// left bounds the parts of a type, which definitions that use each other multiply.
	left int
}

func (p *parser) whole(text string, depth int) Type {
	t, rest, ok := p.next(text, depth)
	if !ok || rest != "" {
		return Type{Name: Unknown, Text: text}
	}
	return t
}

func (p *parser) next(text string, depth int) (t Type, rest string, ok bool) {
	if p.left--; p.left < 0 || depth > batch.MaxDepth {
		return t, "", false
	}
	text = strings.TrimLeft(text, " ")
	name, rest, quoted := cutName(text)
	definition, defined := p.defined[name]
	_, native := natives[name]
	switch count, generic := arity[name]; {
	case generic && !quoted && strings.HasPrefix(rest, "<"):
		if t, rest, ok = p.params(name, rest, depth); !ok || count > 0 && len(t.Params) != count {
			return t, "", false
		} else if name == "frozen" {
			t = t.Params[0]
			t.Frozen = true
		}
	case (native || name == "counter") && !quoted:
		t.Name = name
	case defined && len(definition.Fields) == len(definition.Types):
		t = Type{Name: UserDefined, Fields: definition.Fields}
		for _, field := range definition.Types {
			t.Params = append(t.Params, p.whole(field, depth+1))
		}
	default:
		return t, "", false
	}
	t.Text = text[:len(text)-len(rest)]
	return t, rest, true
}

// params reads from the opening angle bracket to the closing one.
func (p *parser) params(name, text string, depth int) (t Type, rest string, ok bool) {
	t.Name = name
	for rest = text; ; {
		var param Type
		if param, rest, ok = p.next(rest[1:], depth+1); !ok {
			return t, "", false
		}
		if t.Params = append(t.Params, param); name == "vector" || !strings.HasPrefix(rest, ",") {
			break
		}
	}
	size, rest, closed := strings.Cut(rest, ">")
	if name != "vector" {
		return t, rest, closed && size == ""
	}
	digits, comma := strings.CutPrefix(size, ",")
	t.Dimension, _ = strconv.Atoi(strings.TrimSpace(digits)) // 0 unless it is a number
	return t, rest, closed && comma && t.Dimension > 0
}

func cutName(text string) (name, rest string, quoted bool) {
	if !strings.HasPrefix(text, `"`) {
		end := strings.IndexAny(text+",", "<>,")
		return text[:end], text[end:], false
	}
	for rest = text; strings.HasPrefix(rest, `"`); {
		var part string
		if part, rest, quoted = strings.Cut(rest[1:], `"`); strings.HasPrefix(rest, `"`) {
			part += `"`
		}
		name += part
	}
	if !quoted {
		return "", "", true
	}
	return name, rest, true
}

// natives has the stream's type that suits each of Cassandra's best.
var natives = map[string]batch.Kind{
	"boolean": batch.Boolean, "tinyint": batch.Int16, "smallint": batch.Int16, "int": batch.Int32, "bigint": batch.Int64,
	"varint": batch.Decimal, "decimal": batch.Decimal, "float": batch.Float32, "double": batch.Float64,
	"text": batch.Varchar, "ascii": batch.Varchar, "uuid": batch.Varchar, "timeuuid": batch.Varchar, "inet": batch.Varchar, "blob": batch.Bytea,
	"date": batch.Date, "time": batch.Time, "timestamp": batch.Timestamptz, "duration": batch.Interval,
}

// StreamType returns the type of stream that suits t best, if any does.
func (t Type) StreamType() (suited batch.Type, ok bool) {
	var parts []batch.Field
	for i, param := range t.Params {
		part := batch.Field{Name: fmt.Sprint("f", i+1)}
		if part.Type, ok = param.StreamType(); !ok {
			return suited, false
		} else if t.Fields != nil {
			part.Name = t.Fields[i]
		}
		parts = append(parts, part)
	}
	switch {
	case t.Name == "vector" && t.Params[0].Name == "float":
		return batch.VectorOf(t.Dimension), true
	case t.Name == "list", t.Name == "set", t.Name == "vector":
		return batch.ListOf(parts[0].Type), true
	case t.Name == "map":
		return batch.MapOf(parts[0].Type, parts[1].Type), true
	case t.Name == "tuple", t.Name == UserDefined:
		return batch.StructOf(parts...), true
	}
	suited.Kind, ok = natives[t.Name]
	return suited, ok
}

var columnTypes = map[batch.Kind]string{
	batch.Boolean: "boolean", batch.Int16: "smallint", batch.Int32: "int", batch.Int64: "bigint", batch.Serial: "bigint", batch.Int256: "varint",
	batch.Float32: "float", batch.Float64: "double", batch.Decimal: "decimal", batch.Varchar: "text", batch.JSONB: "text",
	batch.Bytea: "blob", batch.Variant: "blob", batch.Date: "date", batch.Time: "time", batch.Timestamp: "timestamp", batch.Timestamptz: "timestamp",
	batch.Interval: "duration",
}

// ColumnType spells the type of a new column for a stream's. Collections are frozen, which keeps an empty one apart from NULL.
func ColumnType(t batch.Type) string {
	fields := t.Fields
	if t.Kind == batch.Map {
		fields = fields[0].Fields
	}
	var parts []string
	for _, field := range fields {
		parts = append(parts, ColumnType(field.Type))
	}
	if t.Kind == batch.Vector {
		return fmt.Sprintf("vector<float, %d>", t.Dimension)
	} else if name := map[batch.Kind]string{batch.List: "list", batch.Map: "map", batch.Struct: "tuple"}[t.Kind]; name != "" {
		return "frozen<" + name + "<" + strings.Join(parts, ", ") + ">>"
	}
	return columnTypes[t.Kind]
}
