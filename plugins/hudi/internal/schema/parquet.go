package schema

import (
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// Parquet says how to store the columns under the table's names and types. The table's other columns are
// left out, and must take NULL.
func (s *Schema) Parquet(columns []batch.Field) ([]abi.ParquetField, error) {
	fields, err := parquetFields(s.Fields, columns, "column")
	if err != nil {
		return nil, abi.Errorf(abi.TargetMismatch, "%w", err)
	}
	return fields, nil
}

// Only returns the part of the schema that holds the columns, for Parquet.
func (s *Schema) Only(columns []batch.Field) *Schema {
	return &Schema{Fields: slices.DeleteFunc(slices.Clone(s.Fields), func(f Field) bool {
		return !slices.ContainsFunc(columns, func(c batch.Field) bool { return Name(c.Name) == f.Name })
	})}
}

func parquetFields(fields []Field, columns []batch.Field, what string) (stored []abi.ParquetField, err error) {
	sent := map[string]batch.Field{}
	for _, c := range columns {
		name := Name(c.Name)
		if other, taken := sent[name]; taken {
			return nil, fmt.Errorf("%q and %q would have one name in Hudi, %s; rename one", other.Name, c.Name, name)
		} else if find(fields, name) == nil {
			return nil, fmt.Errorf("the table has no %s %q", what, c.Name)
		}
		sent[name] = c
	}
	for _, f := range fields {
		c, ok := sent[f.Name]
		if !ok && !f.Nullable {
			return nil, fmt.Errorf("the table's %s %q cannot be NULL, and the sink does not have it", what, f.Name)
		} else if !ok {
			continue
		}
		p, err := f.parquet(c.Type)
		if err != nil {
			return nil, fmt.Errorf("%s %q: %w", what, c.Name, err)
		}
		p.Name, p.From = f.Name, c.Name
		stored = append(stored, p)
	}
	return stored, nil
}

// parquet leaves it to the encoder to say which scalar kinds a stored type takes.
func (f *Field) parquet(t batch.Type) (p abi.ParquetField, err error) {
	p = abi.ParquetField{Required: !f.Nullable, Type: f.Stored, Precision: f.Precision, Scale: f.Scale, Length: f.Size}
	parts := t.Fields
	switch {
	case t.Kind == batch.Timestamp && f.Kind == batch.Timestamptz:
		// Only a staged file gets such rows, and a commit reads them back as times in UTC.
		if p.Type = abi.ParquetTimestampMicros; f.Stored == abi.ParquetTimestamptzMillis {
			p.Type = abi.ParquetTimestampMillis
		}
		return p, nil
	case f.Stored != "":
		return p, nil
	case f.Kind != t.Kind && (f.Kind != batch.List || t.Kind != batch.Vector):
		return p, fmt.Errorf("the table's %s cannot hold a %s", f.typeName(), t)
	case f.Kind == batch.Struct:
		p.Fields, err = parquetFields(f.Fields, parts, "field")
		return p, err
	case f.Kind == batch.Map:
		parts = parts[0].Fields
	}
	p.Fields = slices.Grow(p.Fields, len(parts))[:len(parts)]
	for i, part := range parts {
		if p.Fields[i], err = f.Fields[i].parquet(part.Type); err != nil {
			break
		}
	}
	return p, err
}
