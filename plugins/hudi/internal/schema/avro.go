// Package schema is a Hudi table's Avro schema, and how the columns of a sink and of a base file map to it.
package schema

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// The columns that Hudi puts before a table's own in every base file.
const (
	CommitTime    = "_hoodie_commit_time"
	CommitSeqno   = "_hoodie_commit_seqno"
	RecordKey     = "_hoodie_record_key"
	PartitionPath = "_hoodie_partition_path"
	FileName      = "_hoodie_file_name"
)

// Meta lists those columns in their order.
var Meta = []string{CommitTime, CommitSeqno, RecordKey, PartitionPath, FileName}

// Attributes of a field that remember what Avro's names and types cannot, for Described.
const (
	sentName = "sinkhost.name"
	sentType = "sinkhost.type"
)

// Schema is a table's own columns. It does not change.
type Schema struct {
	Fields []Field
	// record is the JSON, so that what another program put there is written back as it was.
	record map[string]any
}

// Field is a column, or a part of a nested one.
type Field struct {
	Name     string
	Nullable bool
	// Kind is what its values are read as.
	Kind batch.Kind
	// Stored is empty for a nested kind.
	Stored                 abi.ParquetType
	Precision, Scale, Size int
	// Fields are those of a struct, the element of a list, or the key and the value of a map.
	Fields []Field

	json map[string]any
}

type scalar struct {
	kind   batch.Kind
	stored abi.ParquetType
}

var scalars = map[string]scalar{
	"boolean": {batch.Boolean, abi.ParquetBoolean}, "int": {batch.Int32, abi.ParquetInt32}, "long": {batch.Int64, abi.ParquetInt64},
	"float": {batch.Float32, abi.ParquetFloat32}, "double": {batch.Float64, abi.ParquetFloat64},
	"string": {batch.Varchar, abi.ParquetString}, "bytes": {batch.Bytea, abi.ParquetBinary}, "fixed": {batch.Bytea, abi.ParquetFixed},
	"bytes decimal": {batch.Decimal, abi.ParquetDecimal}, "fixed decimal": {batch.Decimal, abi.ParquetDecimal},
	"int date":                    {batch.Date, abi.ParquetDate},
	"int time-millis":             {batch.Time, abi.ParquetTimeMillis},
	"long time-micros":            {batch.Time, abi.ParquetTimeMicros},
	"long timestamp-millis":       {batch.Timestamptz, abi.ParquetTimestamptzMillis},
	"long timestamp-micros":       {batch.Timestamptz, abi.ParquetTimestamptzMicros},
	"long local-timestamp-millis": {batch.Timestamp, abi.ParquetTimestampMillis},
	"long local-timestamp-micros": {batch.Timestamp, abi.ParquetTimestampMicros},
}

// Parse reads an Avro record, and passes over Hudi's own columns in it.
func Parse(text string) (*Schema, error) {
	var record map[string]any
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&record); err != nil {
		return nil, fmt.Errorf("the Avro schema is not a JSON object: %w", err)
	}
	fields, ok := record["fields"].([]any)
	if !ok || record["type"] != "record" {
		return nil, errors.New("the Avro schema is not a record")
	}
	return build(record, slices.DeleteFunc(fields, func(f any) bool {
		return slices.Contains(Meta, attribute(f, "name"))
	}))
}

func build(record map[string]any, fields []any) (*Schema, error) {
	s := &Schema{record: maps.Clone(record)}
	s.record["fields"] = fields
	var root Field
	if err := (&parser{named: map[string]any{}}).parse(&root, s.record, 0); err != nil {
		return nil, err
	}
	s.Fields = root.Fields
	return s, nil
}

func attribute(object any, name string) string {
	m, _ := object.(map[string]any)
	text, _ := m[name].(string)
	return text
}

func number(object map[string]any, name string) int {
	if n, ok := object[name].(json.Number); ok {
		i, _ := n.Int64()
		return int(i)
	}
	n, _ := object[name].(int)
	return n
}

type parser struct {
	named map[string]any
	count int
}

func (p *parser) parse(f *Field, t any, depth int) error {
	if p.count++; depth > batch.MaxDepth || p.count > 4*batch.MaxFields {
		return errors.New("its type is recursive, or too large")
	}
	switch t := t.(type) {
	case []any:
		others := slices.DeleteFunc(slices.Clone(t), func(branch any) bool { name, _ := branch.(string); return name == "null" })
		if len(others) != 1 {
			return errors.New("it is a union of several types")
		}
		if _, nested := others[0].([]any); !nested {
			f.Nullable = len(t) > 1
			return p.parse(f, others[0], depth)
		}
	case string:
		if _, builtIn := scalars[t]; !builtIn && p.named[t] != nil {
			return p.parse(f, p.named[t], depth+1)
		}
		return p.parse(f, map[string]any{"type": t}, depth)
	case map[string]any:
		return p.parseObject(f, t, depth)
	}
	return errors.New("its type is not valid Avro")
}

func (p *parser) parseObject(f *Field, t map[string]any, depth int) error {
	if name := attribute(t, "name"); name != "" {
		p.named[name], p.named[attribute(t, "namespace")+"."+name] = t, t
	}
	switch attribute(t, "type") {
	case "record":
		fields, _ := t["fields"].([]any)
		f.Kind = batch.Struct
		for _, field := range fields {
			part := Field{Name: attribute(field, "name")}
			part.json, _ = field.(map[string]any)
			if err := p.parse(&part, part.json["type"], depth+1); err != nil {
				return fmt.Errorf("field %.100q: %w", part.Name, err)
			}
			f.Fields = append(f.Fields, part)
		}
		return nil
	case "array":
		f.Kind, f.Fields = batch.List, []Field{{}}
		return p.parse(&f.Fields[0], t["items"], depth+1)
	case "map":
		f.Kind, f.Fields = batch.Map, []Field{{Kind: batch.Varchar, Stored: abi.ParquetString}, {}}
		return p.parse(&f.Fields[1], t["values"], depth+1)
	}
	name := strings.TrimSpace(attribute(t, "type") + " " + attribute(t, "logicalType"))
	s, ok := scalars[name]
	if !ok {
		return fmt.Errorf("the Avro type %.100q is not supported", name)
	}
	f.Kind, f.Stored, f.Size = s.kind, s.stored, number(t, "size")
	if f.Kind == batch.Decimal {
		if f.Precision, f.Scale = number(t, "precision"), number(t, "scale"); f.Precision < 1 || f.Precision > 38 || f.Scale < 0 || f.Scale > f.Precision {
			return fmt.Errorf("a decimal(%d,%d) is not supported", f.Precision, f.Scale)
		}
	}
	return nil
}

// String returns the Avro schema without Hudi's own columns, as a commit has it.
func (s *Schema) String() string { return spell(s.record) }

// WithMeta returns the Avro schema of a base file.
func (s *Schema) WithMeta() string {
	var fields []any
	for _, name := range Meta {
		fields = append(fields, map[string]any{"name": name, "type": []any{"null", "string"}, "doc": "", "default": nil})
	}
	record := maps.Clone(s.record)
	record["fields"] = append(fields, s.fields()...)
	return spell(record)
}

func spell(record map[string]any) string {
	text, _ := json.Marshal(record) // it holds only what JSON can
	return string(text)
}

func (s *Schema) fields() []any {
	fields, _ := s.record["fields"].([]any)
	return slices.Clone(fields)
}

// Find returns the column of that Avro name, or nil.
func (s *Schema) Find(name string) *Field { return find(s.Fields, name) }

func find(fields []Field, name string) *Field {
	if i := slices.IndexFunc(fields, func(f Field) bool { return f.Name == name }); i >= 0 {
		return &fields[i]
	}
	return nil
}

// Union adds the columns that only other has. Those that both have must be of one type.
func (s *Schema) Union(other *Schema) (*Schema, error) {
	fields := s.fields()
	for _, f := range other.Fields {
		if own := s.Find(f.Name); own == nil {
			fields = append(fields, f.json)
		} else if own.typeName() != f.typeName() {
			return nil, abi.Errorf(abi.TargetMismatch, "column %q was staged as %s, and the table now has %s", f.Name, f.typeName(), own.typeName())
		}
	}
	return s.with(fields)
}

func (s *Schema) with(fields []any) (*Schema, error) {
	if len(fields) == len(s.Fields) {
		return s, nil
	}
	wider, err := build(s.record, fields)
	if err == nil {
		err = distinct(wider.Fields)
	}
	if err != nil {
		return nil, abi.Errorf(abi.TargetMismatch, "%w", err)
	}
	return wider, nil
}

// distinct refuses names that Hudi's engines, which ignore case, would take for one.
func distinct(fields []Field) error {
	seen := map[string]string{}
	for _, f := range fields {
		if err := distinct(f.Fields); err != nil {
			return err
		}
		if earlier, ok := seen[strings.ToLower(f.Name)]; ok && f.Name != "" {
			return fmt.Errorf("%q and %q would have one name in Hudi, %s, where case does not count; rename one", earlier, f.sent(), f.Name)
		}
		seen[strings.ToLower(f.Name)] = f.sent()
	}
	return nil
}

func (f *Field) typeName() string {
	if f.Kind == batch.Decimal {
		return fmt.Sprintf("decimal(%d,%d)", f.Precision, f.Scale)
	} else if f.Stored != "" {
		return string(f.Stored)
	}
	var parts []string
	for _, part := range f.Fields {
		parts = append(parts, strings.TrimSpace(part.Name+" "+part.typeName()))
	}
	return fmt.Sprintf("%s<%s>", f.Kind, strings.Join(parts, ", "))
}
