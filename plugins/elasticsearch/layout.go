package main

import (
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// metadataFields cannot be in a document.
var metadataFields = []string{"_id", "_index", "_routing", "_source", "_version", "_seq_no", "_field_names", "_ignored"}

// layout says what each column is for. A column that is not there has the position -1.
type layout struct {
	schema *batch.Schema
	// changes is false for an append-only sink.
	changes bool
	// key has the columns of the id, and is empty if ids are made up.
	key []int

	index, routing int
	// indexMoves and routingMoves say that the column can change while the key stays.
	indexMoves, routingMoves bool

	fields []int
}

func newLayout(sink *abi.Sink, c *config) (l *layout, err error) {
	l = &layout{schema: &sink.Schema, changes: sink.Type != abi.AppendOnly, key: sink.Schema.Key}
	if l.changes && len(l.key) == 0 {
		return nil, abi.Errorf(abi.InvalidConfig, `a sink of type %s needs "primary_key" for the documents' ids; RisingWave would take the first column, %q`,
			sink.Type, l.name(0))
	}
	if l.index, err = l.varchar("index_column", c.IndexColumn); err != nil {
		return nil, err
	}
	if l.routing, err = l.varchar("routing_column", c.RoutingColumn); err != nil {
		return nil, err
	}
	l.indexMoves = l.changes && l.index >= 0 && !slices.Contains(l.key, l.index)
	l.routingMoves = l.changes && l.routing >= 0 && !slices.Contains(l.key, l.routing)
	if err := l.checkKey(c); err != nil {
		return nil, err
	}
	for i, column := range l.schema.Columns {
		switch {
		case i == l.index, column.Name == "_id" && slices.Equal(l.key, []int{i}), column.Name == "_routing" && i == l.routing:
		case slices.Contains(metadataFields, column.Name):
			return nil, abi.Errorf(abi.TargetMismatch, "column %q has the name of a metadata field, which no document can have; rename it", column.Name)
		default:
			l.fields = append(l.fields, i)
		}
	}
	return l, nil
}

func (l *layout) varchar(property, name string) (int, error) {
	if name == "" {
		return -1, nil
	}
	i := l.schema.Index(name)
	if i < 0 {
		return 0, abi.Errorf(abi.InvalidConfig, "property %q: the sink has no column %q", property, name)
	} else if column := l.schema.Columns[i]; column.Kind != batch.Varchar {
		return 0, abi.Errorf(abi.InvalidConfig, "property %q: column %q is %s and must be varchar", property, name, column.Type)
	}
	return i, nil
}

func (l *layout) checkKey(c *config) error {
	for _, i := range l.key {
		if column := l.schema.Columns[i]; column.Kind == batch.Interval || len(column.Fields) > 0 {
			return abi.Errorf(abi.InvalidConfig, "key column %q is %s, whose equal values can be spelled in several ways and so cannot be an id; cast it to varchar",
				column.Name, column.Type)
		}
	}
	switch {
	case len(l.key) > 1 && (c.Delimiter == "" || strings.Contains(c.Delimiter, `\`)):
		return abi.Errorf(abi.InvalidConfig, `a key of several columns needs the property "delimiter", without a backslash`)
	case len(l.key) == 0 && c.KeepOtherFields:
		return abi.Errorf(abi.InvalidConfig, `property "keep_other_fields" needs a key`)
	}
	return nil
}

// name returns a column's name, or "" for the position -1.
func (l *layout) name(column int) string {
	if column < 0 {
		return ""
	}
	return l.schema.Columns[column].Name
}
