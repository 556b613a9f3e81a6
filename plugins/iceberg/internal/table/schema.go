package table

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind is a type without its parameters, as the specification spells it.
type Kind string

// The kinds of format version 2.
const (
	Boolean     Kind = "boolean"
	Int         Kind = "int"
	Long        Kind = "long"
	Float       Kind = "float"
	Double      Kind = "double"
	Decimal     Kind = "decimal"
	Date        Kind = "date"
	Time        Kind = "time"
	Timestamp   Kind = "timestamp"
	Timestamptz Kind = "timestamptz"
	String      Kind = "string"
	UUID        Kind = "uuid"
	Fixed       Kind = "fixed"
	Binary      Kind = "binary"
	Struct      Kind = "struct"
	List        Kind = "list"
	Map         Kind = "map"
)

// Type is the type of a field.
type Type struct {
	Kind                     Kind
	Precision, Scale, Length int
	// Fields are those of a struct, the element of a list, or the key and the value of a map.
	Fields []Field
}

// Field is a column or a part of one.
type Field struct {
	ID       int    `json:"id"`
	Name     string `json:"name"`
	Required bool   `json:"required"`
	Type     Type   `json:"type"`
	// These are only passed on to the next schema.
	Doc            json.RawMessage `json:"doc,omitempty"`
	InitialDefault json.RawMessage `json:"initial-default,omitempty"`
	WriteDefault   json.RawMessage `json:"write-default,omitempty"`
}

// Schema is one version of a table's columns.
type Schema struct {
	Type       Kind    `json:"type"`
	ID         int     `json:"schema-id"`
	Identifier []int   `json:"identifier-field-ids,omitempty"`
	Fields     []Field `json:"fields"`
}

// Nested reports whether values have parts.
func (t Type) Nested() bool { return t.Kind == Struct || t.Kind == List || t.Kind == Map }

// String spells a primitive type as metadata does.
func (t Type) String() string {
	switch t.Kind {
	case Decimal:
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale)
	case Fixed:
		return fmt.Sprintf("fixed[%d]", t.Length)
	}
	return string(t.Kind)
}

// nestedType is the JSON of every nested kind.
type nestedType struct {
	Type            Kind    `json:"type"`
	Fields          []Field `json:"fields,omitzero"`
	ElementID       int     `json:"element-id,omitzero"`
	Element         Type    `json:"element,omitzero"`
	ElementRequired *bool   `json:"element-required,omitzero"`
	KeyID           int     `json:"key-id,omitzero"`
	Key             Type    `json:"key,omitzero"`
	ValueID         int     `json:"value-id,omitzero"`
	Value           Type    `json:"value,omitzero"`
	ValueRequired   *bool   `json:"value-required,omitzero"`
}

// MarshalJSON implements json.Marshaler.
func (t Type) MarshalJSON() ([]byte, error) {
	switch f := t.Fields; t.Kind {
	case Struct:
		return json.Marshal(nestedType{Type: Struct, Fields: append([]Field{}, f...)})
	case List:
		return json.Marshal(nestedType{Type: List, ElementID: f[0].ID, Element: f[0].Type, ElementRequired: &f[0].Required})
	case Map:
		return json.Marshal(nestedType{Type: Map, KeyID: f[0].ID, Key: f[0].Type, ValueID: f[1].ID, Value: f[1].Type, ValueRequired: &f[1].Required})
	}
	return json.Marshal(t.String())
}

var withParameters = regexp.MustCompile(`^(?:decimal\( *(\d{1,2}) *, *(\d{1,2}) *\)|fixed\[ *(\d{1,7}) *\])$`)

// UnmarshalJSON keeps a primitive type that it does not know as a kind, which no column then fits.
func (t *Type) UnmarshalJSON(text []byte) error {
	var name string
	if json.Unmarshal(text, &name) == nil {
		*t = Type{Kind: Kind(strings.ToLower(name))}
		switch parts := withParameters.FindStringSubmatch(string(t.Kind)); {
		case t.Nested() || t.Kind == Decimal || t.Kind == Fixed:
			return fmt.Errorf("the type %s lacks its parameters", name)
		case parts == nil:
		case parts[3] != "":
			t.Kind = Fixed
			t.Length, _ = strconv.Atoi(parts[3])
		default:
			t.Kind = Decimal
			t.Precision, _ = strconv.Atoi(parts[1])
			t.Scale, _ = strconv.Atoi(parts[2])
		}
		return nil
	}
	var n nestedType
	if err := json.Unmarshal(text, &n); err != nil {
		return err
	}
	switch *t = (Type{Kind: n.Type, Fields: n.Fields}); n.Type {
	case Struct:
	case List:
		t.Fields = []Field{{ID: n.ElementID, Name: "element", Required: n.ElementRequired != nil && *n.ElementRequired, Type: n.Element}}
	case Map:
		t.Fields = []Field{{ID: n.KeyID, Name: "key", Required: true, Type: n.Key},
			{ID: n.ValueID, Name: "value", Required: n.ValueRequired != nil && *n.ValueRequired, Type: n.Value}}
	default:
		return errors.New("a nested type is no struct, list or map")
	}
	return nil
}

// Path is a column, and then each field on the way to one inside it.
type Path []*Field

// Field returns the field that the path leads to.
func (p Path) Field() *Field { return p[len(p)-1] }

// Repeated reports whether the field lies in a list or a map.
func (p Path) Repeated() bool {
	for _, f := range p[:len(p)-1] {
		if f.Type.Kind != Struct {
			return true
		}
	}
	return false
}

// String joins the names with dots.
func (p Path) String() string {
	names := make([]string, len(p))
	for i, f := range p {
		names[i] = f.Name
	}
	return strings.Join(names, ".")
}

// Paths returns the way to every field, by its id.
func (s *Schema) Paths() map[int]Path {
	paths := map[int]Path{}
	var walk func(above Path, fields []Field)
	walk = func(above Path, fields []Field) {
		for i := range fields {
			path := append(slices.Clip(above), &fields[i])
			paths[fields[i].ID] = path
			walk(path, fields[i].Type.Fields)
		}
	}
	walk(nil, s.Fields)
	return paths
}

// Spec says how rows are sorted into partitions.
type Spec struct {
	ID     int         `json:"spec-id"`
	Fields []SpecField `json:"fields"`
}

// SpecField is one value of a partition.
type SpecField struct {
	Name      string `json:"name"`
	Transform string `json:"transform"`
	Source    int    `json:"source-id"`
	ID        int    `json:"field-id"`
}

// FirstPartitionID is the id of a table's first SpecField.
const FirstPartitionID = 1000
