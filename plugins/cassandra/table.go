package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/cql"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/session"
)

// The kinds of column, as the catalog has them.
const (
	partitionKey = "partition_key"
	clustering   = "clustering"
	static       = "static"
)

type column struct {
	name, kind string
	position   int
	cql.Type
}

// table is what the catalog says of one.
type table struct {
	// name is for CQL and for people.
	name, id string
	// inCatalog has the arguments of ofTable.
	inCatalog []any
	// columns start with those of the primary key, in its order.
	columns []column
	keys    int
}

// findTable returns nil if there is none. A name means what has it letter for letter, or else what it means in CQL.
func findTable(ctx context.Context, s *session.Session, keyspace, name string) (*table, error) {
	for _, keyspace := range readings(keyspace) {
		for _, name := range readings(name) {
			if t, err := readTable(ctx, s, keyspace, name); t != nil || err != nil {
				return t, err
			}
		}
	}
	return nil, nil
}

func readings(name string) []string {
	if len(name) > 2 && name[0] == '"' && name[len(name)-1] == '"' {
		return []string{name[1 : len(name)-1]}
	}
	return slices.Compact([]string{name, strings.ToLower(name)})
}

// lookUp reads a table that every node has for itself, and calls each after it has filled the destinations.
func lookUp(ctx context.Context, query *gocql.Query, each func(), destinations ...any) error {
	rows := query.Consistency(gocql.One).IterContext(ctx)
	for rows.Scan(destinations...) {
		each()
	}
	return session.Explain(rows.Close())
}

const ofTable = " WHERE keyspace_name = ? AND table_name = ?"

func readTable(ctx context.Context, s *session.Session, keyspace, name string) (*table, error) {
	t := &table{name: cql.Quote(keyspace) + "." + cql.Quote(name), inCatalog: []any{keyspace, name}}
	var id gocql.UUID
	err := lookUp(ctx, s.Query("SELECT id FROM system_schema.tables"+ofTable, keyspace, name), func() { t.id = id.String() }, &id)
	if err != nil || t.id == "" {
		return nil, err
	}
	var c column
	if err := lookUp(ctx, s.Query("SELECT column_name, kind, position, type FROM system_schema.columns"+ofTable, keyspace, name),
		func() { t.columns = append(t.columns, c) }, &c.name, &c.kind, &c.position, &c.Text); err != nil {
		return nil, err
	}
	var defined map[string]cql.Definition
	for i := range t.columns {
		c := &t.columns[i]
		if c.Type = cql.Parse(c.Text, defined); c.Name == cql.Unknown && defined == nil {
			if defined, err = readTypes(ctx, s, keyspace); err != nil {
				return nil, err
			}
			c.Type = cql.Parse(c.Text, defined)
		}
		if c.kind == partitionKey || c.kind == clustering {
			t.keys++
		}
	}
	rank := map[string]int{partitionKey: -2, clustering: -1}
	slices.SortStableFunc(t.columns, func(a, b column) int { return cmp.Or(rank[a.kind]-rank[b.kind], a.position-b.position) })
	if t.keys == 0 { // it was dropped between the two queries
		return nil, nil
	}
	return t, nil
}

func readTypes(ctx context.Context, s *session.Session, keyspace string) (map[string]cql.Definition, error) {
	defined := map[string]cql.Definition{}
	var name string
	var d cql.Definition
	return defined, lookUp(ctx, s.Query("SELECT type_name, field_names, field_types FROM system_schema.types WHERE keyspace_name = ?", keyspace),
		func() { defined[name], d = d, cql.Definition{} }, &name, &d.Fields, &d.Types)
}

func (t *table) index(name string) int {
	return slices.IndexFunc(t.columns, func(c column) bool { return c.name == name })
}

// keyNames returns the quoted names of the primary key's columns.
func (t *table) keyNames() (names []string) {
	for _, c := range t.columns[:t.keys] {
		names = append(names, cql.Quote(c.name))
	}
	return names
}

// whereKey returns the clause that compares each column of the key in one way, such as "= ?".
func (t *table) whereKey(comparison string) string {
	return " WHERE " + strings.Join(t.keyNames(), " "+comparison+" AND ") + " " + comparison
}

func (t *table) describe() abi.Described {
	schema := &batch.Schema{}
	for i, c := range t.columns {
		suited, ok := c.StreamType()
		switch {
		case !ok && i < t.keys:
			return abi.Described{ID: "cassandra:" + t.id}
		case i < t.keys:
			schema.Key = append(schema.Key, i)
		case !ok || c.kind == static:
			continue
		}
		schema.Columns = append(schema.Columns, batch.Field{Name: c.name, Type: suited})
	}
	return abi.Described{Schema: schema, ID: "cassandra:" + t.id}
}
