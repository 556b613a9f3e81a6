package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/cql"
)

// binding leads a column of the stream to one of the table.
type binding struct {
	column
	source int
	encode cql.Encoder
}

// plan is how a stream's rows go into a table.
type plan struct {
	*table
	// bindings start with those of the primary key, in its order.
	bindings []binding
	// insert takes the bindings' values and a timestamp, and remove a timestamp and the key.
	insert, remove string
	// listed says that a column is a list that is not frozen.
	listed bool
}

func newPlan(t *table, sink *abi.Sink) (*plan, error) {
	p := &plan{table: t}
	if err := p.bind(sink); err != nil {
		return nil, abi.Errorf(abi.TargetMismatch, "table %s: %w", t.name, err)
	}
	var names []string
	for _, b := range p.bindings {
		names = append(names, cql.Quote(b.name))
		p.listed = p.listed || b.Name == "list" && !b.Frozen
	}
	p.insert = fmt.Sprintf("INSERT INTO %s (%s) VALUES (?%s) USING TIMESTAMP ?", t.name, strings.Join(names, ", "), strings.Repeat(", ?", len(names)-1))
	p.remove = "DELETE FROM " + t.name + " USING TIMESTAMP ?" + t.whereKey("= ?")
	return p, nil
}

func (p *plan) bind(sink *abi.Sink) error {
	for _, c := range p.columns {
		if c.Name == "counter" {
			return fmt.Errorf("column %q is a counter, which can only be added to, so a retry would count twice", c.name)
		}
	}
	for _, field := range sink.Schema.Columns {
		if p.index(field.Name) < 0 {
			return fmt.Errorf("there is no column %q; names are matched with their case", field.Name)
		}
	}
	for i, c := range p.columns {
		b := binding{column: c, source: sink.Schema.Index(c.name)}
		switch {
		case b.source < 0 && i < p.keys:
			return fmt.Errorf("the sink has no column %q, which is in the primary key", c.name)
		case b.source < 0:
			continue
		case c.kind == static:
			return fmt.Errorf("column %q is static, so one row's value would replace that of the others in its partition", c.name)
		}
		var err error
		if b.encode, err = cql.NewEncoder(sink.Schema.Columns[b.source].Type, c.Type, i < p.keys); err != nil {
			return fmt.Errorf("column %q: %w", c.name, err)
		}
		p.bindings = append(p.bindings, b)
	}
	return p.checkKey(sink)
}

// checkKey lets an append-only sink's key be a part of the table's, which then merges no rows that it keeps apart.
func (p *plan) checkKey(sink *abi.Sink) error {
	var names []string
	for _, position := range sink.Schema.Key {
		names = append(names, cql.Quote(sink.Schema.Columns[position].Name))
	}
	primary := p.keyNames()
	if slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(primary, name) }) || sink.Type != abi.AppendOnly && len(names) != p.keys {
		return fmt.Errorf(`the primary key is (%s) and the sink's key is (%s); they must have the same columns, so set "primary_key"`,
			strings.Join(primary, ", "), strings.Join(names, ", "))
	}
	return nil
}
