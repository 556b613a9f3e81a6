package pgcdc

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source/pgconnect"
)

// table is one that is captured.
type table struct {
	name
	layout
	partitioned bool
	// full says that every update and delete carries the whole old row.
	full bool
	// deferrable says that two rows can have the same key for a while.
	deferrable bool
	keys       []keyColumn
}

// keyColumn is how a column of the key is compared, in the server's own order.
type keyColumn struct {
	name string
	// base is its type as SQL, without a domain or a length. Collate is a clause, or empty.
	base, collate string
	// operators is the schema that has its comparisons.
	operators        string
	integer, ordered bool
}

func (k keyColumn) sql() string { return pgconnect.Quote(k.name) + "::" + k.base }

// is compares the column with a parameter.
func (k keyColumn) is(operator, parameter string) string {
	return k.sql() + " OPERATOR(" + pgconnect.Quote(k.operators) + "." + operator + ") " + parameter + "::" + k.base
}

// from names the table's own rows, as a publication does: with its partitions, and without its heirs.
func (t *table) from() string {
	if t.partitioned {
		return t.sql()
	}
	return "ONLY " + t.sql()
}

func mismatch(format string, args ...any) error {
	return abi.Errorf(abi.TargetMismatch, format, args...)
}

const startOver = "start over with `sinkhost pipeline reset` or `sinkhost run --reset`"

// A table, or a partition of it, on which an update would fail once it is published has no identity.
const describeSQL = `
	WITH family AS (
		SELECT m.oid, m.relreplident, m.relpersistence, m.relkind FROM pg_class m
		WHERE m.oid = to_regclass($1) OR m.oid IN (SELECT relid FROM pg_partition_tree(to_regclass($1)))
	)
	SELECT c.oid, c.relkind, has_table_privilege(c.oid, 'SELECT'),
		(SELECT bool_and(relreplident = 'f') FROM family WHERE relkind = 'r' OR oid = c.oid),
		(SELECT min(oid::regclass::text) FROM family f WHERE (relkind <> 'p' OR oid = c.oid) AND relreplident <> 'f' AND NOT EXISTS (
			SELECT FROM pg_index WHERE indrelid = f.oid AND indimmediate AND CASE relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END)),
		(SELECT min(oid::regclass::text) FROM family WHERE relpersistence <> 'p' OR relkind = 'f'),
		i.indkey::text, i.indnkeyatts, NOT i.indimmediate
	FROM pg_class c LEFT JOIN pg_index i ON i.indrelid = c.oid AND CASE c.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END
	WHERE c.oid = to_regclass($1)`

// describe finds a table, and refuses one whose changes cannot be followed. Stored may be nil.
func (c *cdc) describe(ctx context.Context, n name, stored *layout) (*table, error) {
	found, err := c.control.one(ctx, "looking at table "+n.String(), describeSQL, n.sql())
	switch kind := found.text(1); {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, mismatch("the source has no table %s; names are taken as written, with their case", n.sql())
	case kind != "r" && kind != "p":
		return nil, mismatch("%s is no table, and only tables have changes", n)
	case !found.yes(2):
		return nil, mismatch("the source's role lacks SELECT on table %s", n)
	case found.text(4) != "":
		return nil, mismatch("table %s has no replica identity, so publishing it would make its updates and deletes fail; give it a primary key that is not deferrable, or run ALTER TABLE %[1]s REPLICA IDENTITY FULL", found.text(4))
	case found.text(5) != "":
		return nil, mismatch("table %s is unlogged or foreign, so its changes are not in the server's log", found.text(5))
	case stored != nil && int64(stored.OID) != found.number(0):
		return nil, replaced(n)
	}
	t := &table{name: n, partitioned: found.text(1) == "p", full: found.yes(3), deferrable: found.yes(8)}
	t.OID = uint32(found.number(0))
	if t.Columns, err = c.columnsOf(ctx, c.control, t.OID); err != nil {
		return nil, err
	}
	numbers := strings.Fields(found.text(6))
	for _, number := range numbers[:min(int(max(found.number(7), 0)), len(numbers))] {
		key, err := c.keyColumn(ctx, t, number)
		if err != nil {
			return nil, err
		}
		t.keys, t.Key = append(t.keys, key), append(t.Key, key.name)
	}
	if stored == nil {
		return t, nil
	} else if !slices.Equal(stored.Key, t.Key) {
		return nil, keyChanged(n)
	}
	t.layout = *stored
	return t, nil
}

func replaced(n name) error {
	return mismatch("table %s is not the one that the pipeline has read: that was dropped or renamed; %s", n, startOver)
}

func keyChanged(n name) error {
	return mismatch("the key of table %s has changed, which the pipeline cannot follow; make the target fit, and %s", n, startOver)
}

// columnsOf leaves out generated columns, which the stream does not have.
func (c *cdc) columnsOf(ctx context.Context, s *session, oid uint32) (columns []column, err error) {
	rows, err := s.query(ctx, "listing a table's columns", `SELECT attname, attnum, atttypid, attndims, atttypmod, xmin FROM pg_attribute
		WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum`, oidText(oid))
	for _, r := range rows {
		next := column{Number: int(r.number(1)), TypeID: uint32(r.number(2)), Modifier: int32(r.number(4)), written: uint32(r.number(5))}
		if next.Field = batch.Col(r.text(0), batch.Varchar); r.number(3) <= 1 {
			if next.Type, err = c.types.of(ctx, s, next.TypeID); err != nil {
				return nil, err
			}
		}
		columns = append(columns, next)
	}
	return columns, err
}

// baseType is a query's first part, which finds the type that $1 is, or is a domain over.
const baseType = `WITH RECURSIVE chain(oid) AS (
		SELECT $1::oid UNION SELECT typbasetype FROM pg_type JOIN chain USING (oid) WHERE typtype = 'd'
	), base AS (SELECT t.* FROM pg_type t JOIN chain USING (oid) WHERE typtype <> 'd') `

func (c *cdc) keyColumn(ctx context.Context, t *table, number string) (keyColumn, error) {
	i := slices.IndexFunc(t.Columns, func(col column) bool { return oidText(uint32(col.Number)) == number })
	if i < 0 {
		return keyColumn{}, mismatch("the key of table %s has a generated column, which the server does not publish", t)
	}
	found, err := c.control.one(ctx, "looking at the key of table "+t.String(), baseType+`
		SELECT format_type(b.oid, -1), b.oid IN (20, 21, 23), b.typarray <> 0 AND b.typtype <> 'c',
			coalesce((SELECT nspname FROM pg_operator o JOIN pg_namespace n ON n.oid = oprnamespace
				WHERE oprname = '<' AND oprleft = b.oid AND oprright = b.oid AND oprnamespace = b.typnamespace), 'pg_catalog'),
			(SELECT ' COLLATE ' || attcollation::regcollation::text FROM pg_attribute WHERE attrelid = $2 AND attnum = $3 AND attcollation <> 0)
		FROM base b`, oidText(t.Columns[i].TypeID), oidText(t.OID), number)
	return keyColumn{
		name: t.Columns[i].Name, base: found.text(0), integer: found.yes(1), ordered: found.yes(2), operators: found.text(3), collate: found.text(4),
	}, err
}

var kindsByOID = map[uint32]batch.Kind{
	pgtype.BoolOID: batch.Boolean, pgtype.Int2OID: batch.Int16, pgtype.Int4OID: batch.Int32, pgtype.Int8OID: batch.Int64,
	pgtype.Float4OID: batch.Float32, pgtype.Float8OID: batch.Float64, pgtype.NumericOID: batch.Decimal,
	pgtype.TextOID: batch.Varchar, pgtype.VarcharOID: batch.Varchar, pgtype.ByteaOID: batch.Bytea,
	pgtype.JSONBOID: batch.JSONB, pgtype.DateOID: batch.Date, pgtype.TimeOID: batch.Time,
	pgtype.TimestampOID: batch.Timestamp, pgtype.TimestamptzOID: batch.Timestamptz, pgtype.IntervalOID: batch.Interval,
}

// typeCache knows what the server's types become. One without a kind of its own is its text.
type typeCache struct{ known sync.Map }

func (c *typeCache) of(ctx context.Context, s *session, oid uint32) (batch.Type, error) {
	if kind, ok := kindsByOID[oid]; ok {
		return batch.Type{Kind: kind}, nil
	} else if known, ok := c.known.Load(oid); ok {
		return known.(batch.Type), nil
	}
	const sql = baseType + `SELECT b.oid, e.oid FROM base b
		LEFT JOIN pg_type e ON e.oid = b.typelem AND b.typoutput = 'array_out'::regproc AND e.typdelim = ','`
	resolve := func(oid uint32) (t batch.Type, element uint32, err error) {
		found, err := s.one(ctx, "looking at a column's type", sql, oidText(oid))
		if t.Kind = kindsByOID[uint32(found.number(0))]; t.Kind == 0 {
			t.Kind = batch.Varchar
		}
		return t, uint32(found.number(1)), err
	}
	t, element, err := resolve(oid)
	if err == nil && element != 0 {
		t, _, err = resolve(element)
		t = batch.ListOf(t)
	}
	if err == nil {
		c.known.Store(oid, t)
	}
	return t, err
}

func (c *cdc) schemaOf(l layout) (schema batch.Schema) {
	for _, col := range l.Columns {
		if slices.Contains(c.textColumns, col.Name) {
			col.Type = batch.Type{Kind: batch.Varchar}
		}
		schema.Columns = append(schema.Columns, col.Field)
	}
	for _, name := range l.Key {
		schema.Key = append(schema.Key, l.index(name))
	}
	return schema
}
