package apply

import (
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/catalog"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/convert"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

// identitySQL spells a table as the ABI says that one of Postgres is. A replica's session checks no foreign key.
const identitySQL = `SELECT place || $1::text::regclass::oid, coalesce((SELECT string_agg(DISTINCT place || confrelid, ' ') FROM pg_constraint
		WHERE conrelid = $1::text::regclass AND contype = 'f' AND current_setting('session_replication_role') <> 'replica'), '')
	FROM (SELECT 'postgres:' || extract(epoch FROM pg_postmaster_start_time()) || '/' || oid || '/' FROM pg_database WHERE datname = current_database()) here(place)`

// Describe returns nothing if there is no such table.
func (t *Target) Describe(tx *session.Tx) (described abi.Described, err error) {
	found, err := catalog.Describe(tx, t.Schema, t.Table)
	if err != nil || found == "" {
		return described, err
	}
	table, err := found.Parse()
	if err != nil {
		return described, err
	}
	identity, err := tx.Query(identitySQL, t.sql())
	if err != nil {
		return described, err
	}
	return abi.Described{Schema: schemaOf(table), ID: identity[0][0], RefersTo: strings.Fields(identity[0][1])}, nil
}

// schemaOf returns the columns that can be written, if any, with the first unique index that holds for
// all rows as the key.
func schemaOf(table *catalog.Table) *batch.Schema {
	schema, positions := &batch.Schema{}, map[int]int{}
	for _, c := range table.Columns {
		if !c.Generated {
			positions[c.Number] = len(schema.Columns)
			schema.Columns = append(schema.Columns, batch.Field{Name: c.Name, Type: convert.StreamType(c.Type)})
		}
	}
	if len(schema.Columns) == 0 {
		return nil
	}
	for _, index := range table.Indexes {
		var key []int
		for _, number := range index.Columns {
			if position, ok := positions[number]; ok {
				key = append(key, position)
			}
		}
		if index.Usable && index.Predicate == "" && len(key) == len(index.Columns) {
			schema.Key = key
			break
		}
	}
	return schema
}
