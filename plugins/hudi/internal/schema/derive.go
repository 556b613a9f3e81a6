package schema

import (
	"math"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// Decimals is the type that a new decimal column gets.
type Decimals struct{ Precision, Scale int }

// Name returns a name as Hudi spells it for Avro: with two underscores for each character that Avro does
// not allow there.
func Name(name string) string {
	var b strings.Builder
	for i, r := range name {
		if r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || i > 0 && '0' <= r && r <= '9' {
			b.WriteRune(r)
		} else {
			b.WriteString("__")
		}
	}
	return b.String()
}

// Empty returns the schema of a table without columns.
func Empty(table string) *Schema {
	return &Schema{record: map[string]any{"type": "record", "name": Name(table) + "_record", "namespace": "hoodie." + Name(table), "fields": []any{}}}
}

// Add returns the schema with those of a sink's columns that it lacks. They can be NULL.
func (s *Schema) Add(columns []batch.Field, decimals Decimals) (*Schema, error) {
	fields, space := s.fields(), strings.TrimPrefix(attribute(s.record, "namespace")+"."+attribute(s.record, "name"), ".")
	for _, c := range columns {
		if strings.HasPrefix(strings.ToLower(Name(c.Name)), "_hoodie_") {
			return nil, abi.Errorf(abi.TargetMismatch, "column %q: names that start with _hoodie_ are Hudi's own; rename it", c.Name)
		}
		// Two names that Avro spells alike must not share a column.
		if own := s.Find(Name(c.Name)); own == nil || own.sent() != c.Name && own.sent() != own.Name && own.Name != c.Name {
			fields = append(fields, decimals.field(c, space))
		}
	}
	return s.with(fields)
}

// field names records and fixed types after the path to them, since Avro wants each name once.
func (d Decimals) field(c batch.Field, space string) map[string]any {
	name := Name(c.Name)
	field := map[string]any{"name": name, "type": d.nullable(c.Type, space+"."+name), "default": nil}
	if name != c.Name {
		field[sentName] = c.Name
	}
	if slices.Contains(remembered, c.Kind) {
		field[sentType] = c.Kind.String()
	}
	return field
}

// remembered are the kinds whose text a source would read differently as the kind that they are stored as.
var remembered = []batch.Kind{batch.Timestamp, batch.JSONB, batch.Interval, batch.Int256}

func (d Decimals) nullable(t batch.Type, space string) any { return []any{"null", d.avro(t, space)} }

func (d Decimals) avro(t batch.Type, space string) any {
	logical := func(base, name string) any { return map[string]any{"type": base, "logicalType": name} }
	switch t.Kind {
	case batch.Boolean:
		return "boolean"
	case batch.Int16, batch.Int32:
		return "int"
	case batch.Int64, batch.Serial:
		return "long"
	case batch.Float32:
		return "float"
	case batch.Float64:
		return "double"
	case batch.Bytea, batch.Variant:
		return "bytes"
	case batch.Decimal:
		size := int(math.Ceil((float64(d.Precision)*math.Log2(10) + 1) / 8))
		return map[string]any{"type": "fixed", "name": "decimal", "namespace": space, "size": size, "logicalType": "decimal", "precision": d.Precision, "scale": d.Scale}
	case batch.Date:
		return logical("int", "date")
	case batch.Time:
		return logical("long", "time-micros")
	case batch.Timestamp, batch.Timestamptz: // hudi-rs cannot read a table that has a local-timestamp
		return logical("long", "timestamp-micros")
	case batch.List, batch.Vector:
		return map[string]any{"type": "array", "items": d.nullable(t.Fields[0].Type, space)}
	case batch.Map:
		return map[string]any{"type": "map", "values": d.nullable(t.Fields[0].Fields[1].Type, space)}
	case batch.Struct:
		fields := []any{}
		for _, f := range t.Fields {
			fields = append(fields, d.field(f, space))
		}
		return map[string]any{"type": "record", "name": "struct", "namespace": space, "fields": fields}
	}
	return "string"
}

// sent returns the name that the sink which added the field had for it.
func (f *Field) sent() string {
	if name := attribute(f.json, sentName); name != "" && Name(name) == f.Name {
		return name
	}
	return f.Name
}

// Described returns the columns as a source should send them.
func (s *Schema) Described() []batch.Field { return columnsOf(s.Fields, true) }

// Columns returns the columns as they are read from the table's files.
func (s *Schema) Columns() []batch.Field { return columnsOf(s.Fields, false) }

func columnsOf(fields []Field, asSent bool) (columns []batch.Field) {
	for _, f := range fields {
		c := batch.Col(f.Name, f.Kind)
		switch parts := columnsOf(f.Fields, asSent); f.Kind {
		case batch.List:
			c.Type = batch.ListOf(parts[0].Type)
		case batch.Map:
			c.Type = batch.MapOf(parts[0].Type, parts[1].Type)
		default:
			c.Fields = parts
		}
		if asSent {
			c.Name = f.sent()
			if i := slices.IndexFunc(remembered, func(k batch.Kind) bool { return k.String() == attribute(f.json, sentType) }); i >= 0 && f.Stored != "" {
				c.Kind = remembered[i]
			}
		}
		columns = append(columns, c)
	}
	return columns
}
