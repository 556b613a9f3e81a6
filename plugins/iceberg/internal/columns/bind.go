package columns

import (
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/partition"
	"github.com/sinkhost/sinkhost/plugins/iceberg/internal/table"
)

// storage has, for each type of a table, its type in Parquet and the kinds that it takes, the best first.
var storage = map[table.Kind]struct {
	parquet abi.ParquetType
	takes   []batch.Kind
}{
	table.Boolean:     {abi.ParquetBoolean, []batch.Kind{batch.Boolean}},
	table.Int:         {abi.ParquetInt32, []batch.Kind{batch.Int32, batch.Int16, batch.Int64, batch.Serial}},
	table.Long:        {abi.ParquetInt64, []batch.Kind{batch.Int64, batch.Int16, batch.Int32, batch.Serial}},
	table.Float:       {abi.ParquetFloat32, []batch.Kind{batch.Float32}},
	table.Double:      {abi.ParquetFloat64, []batch.Kind{batch.Float64, batch.Float32}},
	table.Decimal:     {abi.ParquetDecimal, []batch.Kind{batch.Decimal, batch.Int16, batch.Int32, batch.Int64, batch.Serial, batch.Int256}},
	table.Date:        {abi.ParquetDate, []batch.Kind{batch.Date}},
	table.Time:        {abi.ParquetTimeMicros, []batch.Kind{batch.Time}},
	table.Timestamp:   {abi.ParquetTimestampMicros, []batch.Kind{batch.Timestamp}},
	table.Timestamptz: {abi.ParquetTimestamptzMicros, []batch.Kind{batch.Timestamptz}},
	table.String:      {abi.ParquetString, []batch.Kind{batch.Varchar, batch.JSONB, batch.Interval, batch.Int256, batch.Decimal}},
	table.UUID:        {abi.ParquetUUID, []batch.Kind{batch.Varchar, batch.Bytea}},
	table.Fixed:       {abi.ParquetFixed, []batch.Kind{batch.Bytea, batch.Varchar, batch.Variant}},
	table.Binary:      {abi.ParquetBinary, []batch.Kind{batch.Bytea, batch.Varchar, batch.Variant}},
	table.Struct:      {"", []batch.Kind{batch.Struct}},
	table.List:        {"", []batch.Kind{batch.List, batch.Vector}},
	table.Map:         {"", []batch.Kind{batch.Map}},
}

// ReadAs returns the kind in which a stored value of a primitive type is read back as it is.
func ReadAs(t table.Type) batch.Kind {
	switch t.Kind {
	case table.Int:
		return batch.Int64 // as after a promotion
	case table.String, table.UUID:
		return batch.Bytea
	}
	return storage[t.Kind].takes[0]
}

// Binding says where in a table a sink's values go.
type Binding struct {
	// Columns is the layout of a data file, and Key that of a file of equality deletes. Both have the table's order.
	Columns, Key []abi.ParquetField
	// Fields has all of the table's, and Sources those that the sink fills, by id.
	Fields  map[int]table.Path
	Sources map[int]partition.Source
}

// Bind takes a table that has all of the sink's columns. The key is nil unless rows replace each other.
func Bind(schema *table.Schema, columns []batch.Field, key []int) (*Binding, error) {
	b := &Binding{Fields: schema.Paths(), Sources: map[int]partition.Source{}}
	var err error
	if b.Columns, err = b.bind(schema.Fields, columns, true, nil); err != nil || key == nil {
		return b, err
	}
	var ids []int
	for _, column := range b.Columns {
		source, field := b.Sources[column.ID], b.Fields[column.ID].Field()
		if !slices.Contains(key, source.Path[0]) {
			continue
		}
		// The table compares what is stored, so equal keys must have one spelling there.
		spelled := source.Kind == batch.Interval || source.Kind == batch.Decimal && field.Type.Kind == table.String
		if spelled || field.Type.Nested() || field.Type.Kind == table.Float || field.Type.Kind == table.Double {
			return nil, mismatch("column %q: Iceberg cannot find rows by a key of the type %s, stored as %s", field.Name, source.Kind, field.Type)
		}
		b.Key, ids = append(b.Key, column), append(ids, column.ID)
	}
	if slices.Sort(ids); len(schema.Identifier) > 0 && !slices.Equal(ids, slices.Sorted(slices.Values(schema.Identifier))) {
		var names []string
		for _, id := range schema.Identifier {
			names = append(names, b.Fields[id].String())
		}
		return nil, mismatch("the sink's key differs from the table's identifier fields, %q", names)
	}
	return b, nil
}

func mismatch(format string, args ...any) error {
	return abi.Errorf(abi.TargetMismatch, format, args...)
}

func (b *Binding) bind(have []table.Field, want []batch.Field, named bool, above []int) (layout []abi.ParquetField, err error) {
	from := map[int]int{}
	for i, at := range match(have, want, named) {
		if from[at] = i; at < 0 {
			return nil, mismatch("the table has no column or field %q", want[i].Name)
		}
	}
	for at, field := range have {
		i, filled := from[at]
		if !filled && field.Required {
			return nil, mismatch("the table requires the column %q, which the sink lacks", b.Fields[field.ID])
		} else if !filled {
			continue
		}
		t, source := field.Type, partition.Source{Path: append(slices.Clip(above), i), Kind: want[i].Kind}
		if !slices.Contains(storage[t.Kind].takes, source.Kind) {
			return nil, mismatch("column %q has the type %s in the table, which does not take %s", b.Fields[field.ID], t, want[i].Type)
		}
		stored := abi.ParquetField{ID: field.ID, Required: field.Required, Type: storage[t.Kind].parquet, Precision: t.Precision, Scale: t.Scale, Length: t.Length}
		if named {
			stored.Name, stored.From = field.Name, want[i].Name
		}
		if stored.Fields, err = b.bind(t.Fields, parts(want[i].Type), t.Kind == table.Struct, source.Path); err != nil {
			return nil, err
		}
		layout, b.Sources[field.ID] = append(layout, stored), source
	}
	return layout, nil
}
