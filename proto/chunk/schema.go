package chunk

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/sinkhost/sinkhost/abi/batch"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// wireTypes gives each kind its number in a schema and its number in a chunk.
var wireTypes = [...]struct {
	name  pb.DataType_TypeName
	array pb.ArrayType
}{
	batch.Boolean:     {pb.DataType_BOOLEAN, pb.ArrayType_BOOL},
	batch.Int16:       {pb.DataType_INT16, pb.ArrayType_INT16},
	batch.Int32:       {pb.DataType_INT32, pb.ArrayType_INT32},
	batch.Int64:       {pb.DataType_INT64, pb.ArrayType_INT64},
	batch.Float32:     {pb.DataType_FLOAT, pb.ArrayType_FLOAT32},
	batch.Float64:     {pb.DataType_DOUBLE, pb.ArrayType_FLOAT64},
	batch.Decimal:     {pb.DataType_DECIMAL, pb.ArrayType_DECIMAL},
	batch.Varchar:     {pb.DataType_VARCHAR, pb.ArrayType_UTF8},
	batch.Bytea:       {pb.DataType_BYTEA, pb.ArrayType_BYTEA},
	batch.JSONB:       {pb.DataType_JSONB, pb.ArrayType_JSONB},
	batch.Date:        {pb.DataType_DATE, pb.ArrayType_DATE},
	batch.Time:        {pb.DataType_TIME, pb.ArrayType_TIME},
	batch.Timestamp:   {pb.DataType_TIMESTAMP, pb.ArrayType_TIMESTAMP},
	batch.Timestamptz: {pb.DataType_TIMESTAMPTZ, pb.ArrayType_TIMESTAMPTZ},
	batch.Interval:    {pb.DataType_INTERVAL, pb.ArrayType_INTERVAL},
	batch.Serial:      {pb.DataType_SERIAL, pb.ArrayType_SERIAL},
	batch.Int256:      {pb.DataType_INT256, pb.ArrayType_INT256},
	batch.List:        {pb.DataType_LIST, pb.ArrayType_LIST},
	batch.Struct:      {pb.DataType_STRUCT, pb.ArrayType_STRUCT},
	batch.Map:         {pb.DataType_MAP, pb.ArrayType_MAP},
	batch.Vector:      {pb.DataType_VECTOR, pb.ArrayType_VECTOR},
	batch.Variant:     {pb.DataType_VARIANT, pb.ArrayType_VARIANT},
}

// Schema converts and validates a schema from the wire. The fields of an anonymous struct are named
// f1, f2 and so on.
func Schema(ts *pb.TableSchema) (*batch.Schema, error) {
	var (
		schema batch.Schema
		reader typeReader
	)
	for _, column := range ts.GetColumns() {
		t, err := reader.read(column.GetColumnType(), 0)
		if err != nil {
			return nil, inField(column.GetName(), err)
		}
		schema.Columns = append(schema.Columns, batch.Field{Name: column.GetName(), Type: t})
	}
	if n := len(ts.GetPkIndices()); n > batch.MaxFields {
		return nil, fmt.Errorf("the key lists %d columns and the schema has %d", n, len(schema.Columns))
	}
	for _, k := range ts.GetPkIndices() {
		schema.Key = append(schema.Key, int(k))
	}
	if err := schema.Validate(); err != nil {
		return nil, err
	}
	return &schema, nil
}

// typeReader enforces the limits of a schema while it reads, so that it never builds a huge one.
type typeReader struct{ fields int }

func (r *typeReader) read(dt *pb.DataType, depth int) (batch.Type, error) {
	if r.fields++; r.fields > batch.MaxFields {
		return batch.Type{}, fmt.Errorf("the schema has more than %d columns and fields", batch.MaxFields)
	}
	kind, err := kindOf(dt.GetTypeName())
	switch {
	case err != nil:
		return batch.Type{}, err
	case kind == batch.Vector:
		return batch.VectorOf(int(dt.GetPrecision())), nil
	case kind != batch.List && kind != batch.Struct && kind != batch.Map:
		return batch.Type{Kind: kind}, nil
	case depth == batch.MaxDepth:
		return batch.Type{}, fmt.Errorf("the type is nested more than %d levels deep", batch.MaxDepth)
	case kind == batch.Struct:
		return r.readStruct(dt, depth)
	case len(dt.GetFieldType()) != 1:
		return batch.Type{}, fmt.Errorf("a %s needs exactly one element type, not %d", kind, len(dt.GetFieldType()))
	}
	element := dt.GetFieldType()[0]
	if kind == batch.List {
		t, err := r.read(element, depth+1)
		return batch.ListOf(t), err
	}
	if element.GetTypeName() != pb.DataType_STRUCT || len(element.GetFieldType()) != 2 {
		return batch.Type{}, errors.New("the entries of a map must be structs of key and value")
	}
	entry, err := r.read(element, depth) // a map and its entry struct are one level
	if err != nil {
		return batch.Type{}, err
	}
	return batch.MapOf(entry.Fields[0].Type, entry.Fields[1].Type), nil
}

func (r *typeReader) readStruct(dt *pb.DataType, depth int) (batch.Type, error) {
	types, names := dt.GetFieldType(), dt.GetFieldNames()
	if len(names) > 0 && len(names) != len(types) {
		return batch.Type{}, fmt.Errorf("a struct has %d fields and %d names", len(types), len(names))
	}
	var fields []batch.Field
	for i, fieldType := range types {
		t, err := r.read(fieldType, depth+1)
		if err != nil {
			return batch.Type{}, err
		}
		name := "f" + strconv.Itoa(i+1)
		if len(names) > 0 && names[i] != "" {
			name = names[i]
		}
		fields = append(fields, batch.Field{Name: name, Type: t})
	}
	return batch.StructOf(fields...), nil
}

func kindOf(name pb.DataType_TypeName) (batch.Kind, error) {
	if name == pb.DataType_TYPE_UNSPECIFIED {
		return 0, errors.New("the type is not given")
	}
	for kind := range wireTypes {
		if wireTypes[kind].name == name {
			return batch.Kind(kind), nil
		}
	}
	return 0, fmt.Errorf("type number %d is unknown", name)
}

// TableSchema returns the wire form of a valid schema.
func TableSchema(s *batch.Schema) *pb.TableSchema {
	ts := &pb.TableSchema{}
	for i, c := range s.Columns {
		ts.Columns = append(ts.Columns, &pb.ColumnDesc{ColumnType: dataType(c.Type), ColumnId: int32(i), Name: c.Name})
	}
	for _, k := range s.Key {
		ts.PkIndices = append(ts.PkIndices, uint32(k))
	}
	return ts
}

func dataType(t batch.Type) *pb.DataType {
	dt := &pb.DataType{TypeName: wireTypes[t.Kind].name, IsNullable: true}
	if t.Kind == batch.Vector {
		dt.Precision = uint32(t.Dimension)
		return dt
	}
	for _, f := range t.Fields {
		dt.FieldType = append(dt.FieldType, dataType(f.Type))
		if t.Kind == batch.Struct {
			dt.FieldNames = append(dt.FieldNames, f.Name)
		}
	}
	return dt
}
