// Package columns matches a sink's columns with a table's: it makes, widens and describes schemas, and says
// how rows are stored and what statistics a file gets.
package columns

import (
	"maps"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

// suits has the type of a new column.
var suits = map[batch.Kind]table.Kind{
	batch.Boolean: table.Boolean, batch.Int16: table.Int, batch.Int32: table.Int, batch.Int64: table.Long, batch.Serial: table.Long,
	batch.Float32: table.Float, batch.Float64: table.Double, batch.Decimal: table.Decimal, batch.Varchar: table.String, batch.JSONB: table.String,
	batch.Interval: table.String, batch.Int256: table.String, batch.Bytea: table.Binary, batch.Variant: table.Binary, batch.Date: table.Date,
	batch.Time: table.Time, batch.Timestamp: table.Timestamp, batch.Timestamptz: table.Timestamptz,
	batch.List: table.List, batch.Vector: table.List, batch.Struct: table.Struct, batch.Map: table.Map,
}

// Maker makes columns.
type Maker struct {
	// Precision and Scale are those of its decimals.
	Precision, Scale int
	lastID           int
}

// parts returns the sink's fields as the table has them: a map's entry is no field there.
func parts(t batch.Type) []batch.Field {
	if t.Kind == batch.Map {
		return t.Fields[0].Fields
	}
	return t.Fields
}

// fields numbers the fields of one level before those inside them, as catalogs do.
func (m *Maker) fields(from []batch.Field) []table.Field {
	made := make([]table.Field, len(from))
	for i, f := range from {
		m.lastID++
		made[i] = table.Field{ID: m.lastID, Name: f.Name, Type: table.Type{Kind: suits[f.Kind]}}
	}
	for i, f := range from {
		t := &made[i].Type
		switch t.Fields = m.fields(parts(f.Type)); t.Kind {
		case table.Decimal:
			t.Precision, t.Scale = m.Precision, m.Scale
		case table.List:
			t.Fields[0].Name = "element"
		case table.Map:
			t.Fields[0].Name, t.Fields[0].Required, t.Fields[1].Name = "key", true, "value"
		}
	}
	return made
}

// Schema returns that of a new table. The key's columns identify a row and are required.
func (m Maker) Schema(columns []batch.Field, key []int) table.Schema {
	s := table.Schema{Type: table.Struct, Fields: m.fields(columns)}
	for _, k := range key {
		s.Fields[k].Required = true
		s.Identifier = append(s.Identifier, s.Fields[k].ID)
	}
	return s
}

// Widen returns the table's next schema, with the columns and the fields of structs that it lacks, and their names.
func (m Maker) Widen(t *table.Metadata, columns []batch.Field) (wider table.Schema, added []string) {
	m.lastID = t.LastColumnID
	wider = t.Schema
	wider.Type, wider.ID = table.Struct, t.NextSchemaID()
	wider.Fields = m.widen(t.Schema.Fields, columns, true, "", &added)
	return wider, added
}

// CheckNames fails if a field whose id is above the last has the whole name of another, or that of a partition
// field of another column. Java cannot load such a table.
func CheckNames(s *table.Schema, lastID int, specs []table.Spec) error {
	paths, taken := s.Paths(), map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(paths)) {
		name := paths[id].String()
		clashes := func(f table.SpecField) bool { return f.Name == name && f.Source != id }
		if id > lastID && (taken[name] || slices.ContainsFunc(specs, func(s table.Spec) bool { return slices.ContainsFunc(s.Fields, clashes) })) {
			return mismatch("the column %q cannot be made, since a partition field or a nested field of the table has that name; rename one of them", name)
		}
		taken[name] = true
	}
	return nil
}

func (m *Maker) widen(have []table.Field, want []batch.Field, named bool, prefix string, added *[]string) []table.Field {
	have = slices.Clone(have)
	for i, at := range match(have, want, named) {
		f := want[i]
		if at < 0 {
			have, *added = append(have, m.fields(want[i:i+1])...), append(*added, prefix+f.Name)
		} else if t := &have[at].Type; t.Nested() && t.Kind == suits[f.Kind] {
			t.Fields = m.widen(t.Fields, parts(f.Type), t.Kind == table.Struct, prefix+f.Name+".", added)
		}
	}
	return have
}

// match returns the position among the table's fields of each of the sink's, or -1. A name that is not
// there as it is spelled may differ in case, since most engines could not tell two such columns apart.
func match(have []table.Field, want []batch.Field, named bool) []int {
	positions, free := make([]int, len(want)), map[string]int{}
	for i, f := range have {
		free[f.Name] = i + 1
	}
	for i, f := range want {
		if positions[i] = i; named {
			positions[i] = free[f.Name] - 1
			delete(free, f.Name)
		}
	}
	for i, f := range want {
		if positions[i] >= 0 {
			continue
		}
		if positions[i] = slices.IndexFunc(have, func(h table.Field) bool { return free[h.Name] > 0 && strings.EqualFold(h.Name, f.Name) }); positions[i] >= 0 {
			delete(free, have[positions[i]].Name)
		}
	}
	return positions
}

// Describe returns the table's columns as the types that suit them best.
func Describe(s *table.Schema) (*batch.Schema, error) {
	described := &batch.Schema{Columns: describe(s.Fields)}
	for _, id := range s.Identifier {
		at := slices.IndexFunc(s.Fields, func(f table.Field) bool { return f.ID == id })
		if at < 0 {
			described.Key = nil // a field of a struct is no column
			break
		}
		described.Key = append(described.Key, at)
	}
	if err := described.Validate(); err != nil {
		return nil, abi.Errorf(abi.TargetMismatch, "the table's schema cannot be written to: %w", err)
	}
	return described, nil
}

func describe(fields []table.Field) []batch.Field {
	described := make([]batch.Field, len(fields))
	for i, f := range fields {
		described[i].Name = f.Name
		switch inner := describe(f.Type.Fields); f.Type.Kind {
		case table.Struct:
			described[i].Type = batch.StructOf(inner...)
		case table.List:
			described[i].Type = batch.ListOf(inner[0].Type)
		case table.Map:
			described[i].Type = batch.MapOf(inner[0].Type, inner[1].Type)
		default:
			if takes := storage[f.Type.Kind].takes; takes != nil {
				described[i].Kind = takes[0]
			}
		}
	}
	return described
}
