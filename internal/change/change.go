// Package change spells rows as Go values, for the conformance kit and for tests.
package change

import (
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Columns reads a schema of kinds without parameters, such as "id int32 key, name varchar".
func Columns(columns string) batch.Schema {
	var schema batch.Schema
	for i, column := range strings.Split(columns, ",") {
		words := strings.Fields(column)
		var kind batch.Kind
		if err := kind.UnmarshalText([]byte(words[1])); err != nil {
			panic(err)
		}
		if schema.Columns = append(schema.Columns, batch.Col(words[0], kind)); len(words) > 2 {
			schema.Key = append(schema.Key, i)
		}
	}
	return schema
}

// Change is a row. Its values are those of batch.Builder.Append, or Raw.
type Change struct {
	Op     batch.Op
	Values []any
}

// Raw stands for a value that no Go value can be.
type Raw func(*batch.ColumnBuilder)

// Unchanged stands for a value that the source left out.
var Unchanged Raw = (*batch.ColumnBuilder).AppendUnchanged

// Insert returns that change.
func Insert(values ...any) Change { return Change{batch.Insert, values} }

// Delete returns that change.
func Delete(values ...any) Change { return Change{batch.Delete, values} }

// From returns the old half of an update.
func From(values ...any) Change { return Change{batch.UpdateDelete, values} }

// To returns the new half of an update.
func To(values ...any) Change { return Change{batch.UpdateInsert, values} }

// Batch returns the changes as one.
func Batch(schema *batch.Schema, changes ...Change) (*batch.Builder, error) {
	all := batch.NewBuilder(schema)
	for _, change := range changes {
		var err error
		if slices.ContainsFunc(change.Values, isRaw) {
			err = appendRaw(all, schema, change)
		} else {
			err = all.Append(change.Op, change.Values...)
		}
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

func isRaw(value any) bool {
	_, raw := value.(Raw)
	return raw
}

func appendRaw(all *batch.Builder, schema *batch.Schema, change Change) error {
	one, plain := batch.NewBuilder(schema), slices.Clone(change.Values)
	for i, v := range plain {
		if isRaw(v) {
			plain[i] = nil
		}
	}
	if err := one.Append(change.Op, plain...); err != nil {
		return err
	}
	for i, v := range change.Values {
		if fill, raw := v.(Raw); raw {
			alone := batch.NewBuilder(schema)
			fill(alone.Column(i))
			*one.Column(i) = *alone.Column(i)
		}
	}
	all.AppendRows(one.Batch(), 0, 1)
	return nil
}

// Values returns the rows without their ops.
func Values(changes []Change) (rows [][]any) {
	for _, change := range changes {
		rows = append(rows, change.Values)
	}
	return rows
}

// Notes returns the inserts from..to of an id and a note.
func Notes(from, to int, note string) (changes []Change) {
	for id := from; id < to; id++ {
		changes = append(changes, Insert(id, note))
	}
	return changes
}
