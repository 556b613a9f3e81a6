// Package batch is the columnar form in which rows cross the sandbox boundary: the types, a
// reader that works in place, and a builder. The byte layout is specified in abi/README.md.
package batch

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Limits of a schema and of a batch.
const (
	// MaxDepth is how many lists, structs, maps and vectors may lie inside one another.
	MaxDepth = 64
	// MaxFields is how many columns a schema may have, nested fields included.
	MaxFields = 65536
	// MaxSize is the size in bytes of the largest batch.
	MaxSize = 256 << 20
)

// Kind is a type without its parameters. The numbers are part of the batch layout.
type Kind uint8

// The kinds of value that a column can hold.
const (
	Boolean Kind = iota + 1
	Int16
	Int32
	Int64
	Float32
	Float64
	Decimal
	Varchar
	Bytea
	JSONB
	Date
	Time
	Timestamp
	Timestamptz
	Interval
	Serial
	Int256
	List
	Struct
	Map
	Vector
	Variant
)

var kinds = [...]struct {
	name  string
	width int
}{
	Boolean: {"boolean", 1}, Int16: {"int16", 2}, Int32: {"int32", 4}, Int64: {"int64", 8},
	Float32: {"float32", 4}, Float64: {"float64", 8}, Decimal: {"decimal", 0},
	Varchar: {"varchar", 0}, Bytea: {"bytea", 0}, JSONB: {"jsonb", 0}, Date: {"date", 4},
	Time: {"time", 8}, Timestamp: {"timestamp", 16}, Timestamptz: {"timestamptz", 8},
	Interval: {"interval", 16}, Serial: {"serial", 8}, Int256: {"int256", 32},
	List: {"list", 0}, Struct: {"struct", 0}, Map: {"map", 0}, Vector: {"vector", 0},
	Variant: {"variant", 0},
}

func (k Kind) valid() bool { return k > 0 && int(k) < len(kinds) }

// String returns the name that the kind has in control messages.
func (k Kind) String() string {
	if !k.valid() {
		return fmt.Sprintf("kind(%d)", uint8(k))
	}
	return kinds[k].name
}

// Width returns the bytes that one slot takes, or 0 for a variable-length or nested kind.
func (k Kind) Width() int { return kinds[k].width }

func (k Kind) hasBytes() bool {
	return k == Decimal || k == Varchar || k == Bytea || k == JSONB || k == Variant
}

func (k Kind) hasElements() bool { return k == List || k == Map || k == Vector }

// MarshalText implements encoding.TextMarshaler.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (k *Kind) UnmarshalText(text []byte) error {
	for c := Boolean; c.valid(); c++ {
		if kinds[c].name == string(text) {
			*k = c
			return nil
		}
	}
	return fmt.Errorf("unknown type %q", text)
}

// Type is the type of a column or of a nested field.
type Type struct {
	Kind Kind `json:"type"`
	// Fields are the fields of a struct. A list has one, its element; a vector has one, a float32;
	// a map has one, a struct of key and value.
	Fields []Field `json:"fields,omitempty"`
	// Dimension is the number of floats in every value of a vector.
	Dimension int `json:"dimension,omitempty"`
}

// Field is a column or a part of a nested type.
type Field struct {
	Name string `json:"name"`
	Type
}

// Col returns a column of a kind that has no parameters.
func Col(name string, kind Kind) Field { return Field{Name: name, Type: Type{Kind: kind}} }

// ListOf returns the type of a list of elem.
func ListOf(elem Type) Type {
	return Type{Kind: List, Fields: []Field{{Name: "element", Type: elem}}}
}

// StructOf returns the type of a struct.
func StructOf(fields ...Field) Type { return Type{Kind: Struct, Fields: fields} }

// MapOf returns the type of a map.
func MapOf(key, value Type) Type {
	entry := StructOf(Field{Name: "key", Type: key}, Field{Name: "value", Type: value})
	return Type{Kind: Map, Fields: []Field{{Name: "entry", Type: entry}}}
}

// VectorOf returns the type of a vector of float32.
func VectorOf(dimension int) Type {
	return Type{Kind: Vector, Fields: []Field{Col("element", Float32)}, Dimension: dimension}
}

// String spells the type for people, as in "list<struct<a int32>>".
func (t Type) String() string {
	switch {
	case t.Kind == Vector:
		return fmt.Sprintf("vector(%d)", t.Dimension)
	case t.Kind == List && len(t.Fields) == 1:
		return "list<" + t.Fields[0].Type.String() + ">"
	case t.Kind == Map && len(t.Fields) == 1 && len(t.Fields[0].Fields) == 2:
		entry := t.Fields[0].Fields
		return "map<" + entry[0].Type.String() + ", " + entry[1].Type.String() + ">"
	case t.Kind == Struct:
		parts := make([]string, len(t.Fields))
		for i, f := range t.Fields {
			parts[i] = f.String()
		}
		return "struct<" + strings.Join(parts, ", ") + ">"
	}
	return t.Kind.String()
}

// String returns the name and the type.
func (f Field) String() string { return f.Name + " " + f.Type.String() }

// Schema describes the rows of a sink.
type Schema struct {
	Columns []Field `json:"columns"`
	// Key holds the positions of the key columns. It is empty when rows have no key.
	Key []int `json:"key,omitempty"`
}

// Index returns the position of the named column, or -1.
func (s *Schema) Index(name string) int {
	return slices.IndexFunc(s.Columns, func(f Field) bool { return f.Name == name })
}

// Validate reports why the schema cannot be used. The rest of this package expects a valid one.
func (s *Schema) Validate() error {
	if len(s.Columns) == 0 {
		return errors.New("the schema has no columns")
	}
	if err := uniqueNames(s.Columns, "column"); err != nil {
		return err
	}
	fields := 0
	for _, c := range s.Columns {
		if err := c.validate(0, &fields); err != nil {
			return fmt.Errorf("column %q: %w", c.Name, err)
		}
	}
	inKey := make([]bool, len(s.Columns))
	for _, k := range s.Key {
		if k < 0 || k >= len(s.Columns) {
			return fmt.Errorf("key position %d is outside the %d columns", k, len(s.Columns))
		}
		if inKey[k] {
			return fmt.Errorf("column %q is in the key twice", s.Columns[k].Name)
		}
		inKey[k] = true
	}
	return nil
}

func uniqueNames(fields []Field, what string) error {
	seen := make(map[string]bool, len(fields))
	for i, f := range fields {
		if f.Name == "" {
			return fmt.Errorf("the %s at position %d has no name", what, i)
		}
		if seen[f.Name] {
			return fmt.Errorf("%s %q appears twice", what, f.Name)
		}
		seen[f.Name] = true
	}
	return nil
}

func (t *Type) validate(depth int, fields *int) error {
	if *fields++; *fields > MaxFields {
		return fmt.Errorf("the schema has more than %d columns and fields", MaxFields)
	}
	if err := t.validateShape(); err != nil {
		return err
	}
	if depth == MaxDepth && (t.Kind == Struct || t.Kind.hasElements()) {
		return fmt.Errorf("the type is nested more than %d levels deep", MaxDepth)
	}
	if t.Kind != Map { // a map and its entry struct are one level
		depth++
	}
	for i := range t.Fields {
		if err := t.Fields[i].validate(depth, fields); err != nil {
			return err
		}
	}
	return nil
}

func (t *Type) validateShape() error {
	switch {
	case !t.Kind.valid():
		return fmt.Errorf("unknown type %s", t.Kind)
	case t.Kind == Struct:
		return uniqueNames(t.Fields, "field")
	case !t.Kind.hasElements():
		if len(t.Fields) > 0 {
			return fmt.Errorf("type %s has no fields", t.Kind)
		}
	case len(t.Fields) != 1:
		return fmt.Errorf("a %s needs exactly one element type, not %d", t.Kind, len(t.Fields))
	case t.Kind == Map && (t.Fields[0].Kind != Struct || len(t.Fields[0].Fields) != 2):
		return errors.New("the entries of a map must be structs of key and value")
	case t.Kind == Vector && (t.Fields[0].Kind != Float32 || t.Dimension < 1):
		return errors.New("a vector needs float32 elements and a dimension of at least 1")
	}
	return nil
}
