package pgcdc

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/pgconnect"
)

// backfill reads those of the named splits that are not read yet, and marks each one whole.
func (c *cdc) backfill(ctx context.Context, names []string, at *positions, out source.Output) error {
	s := &session{env: c.env}
	defer s.close()
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[name] = true
	}
	for index, t := range c.tables {
		g, splits := c.newGatherer(out, index, t.layout), at.splits[t.String()]
		for i, unread := range splits {
			if !wanted[splitName(t.String(), i)] || unread.Snapshot != "" {
				continue
			}
			read, err := c.readSplit(ctx, s, t, t.keyNamed(at.backfills[t.String()].Column), splits[i:], g)
			if err == nil {
				err = out.Mark(source.Positions{splitPrefix + splitName(t.String(), i): encode(read)})
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *table) keyNamed(name string) keyColumn {
	if i := slices.Index(t.Key, name); i >= 0 {
		return t.keys[i]
	}
	return keyColumn{}
}

// readSplit reads the first of the splits, and returns it with its snapshot.
func (c *cdc) readSplit(ctx context.Context, s *session, t *table, key keyColumn, splits []split, g *gatherer) (split, error) {
	doing, read := "reading table "+t.String(), splits[0]
	// The lock comes before the snapshot, in which a table that was rewritten meanwhile would be empty.
	for _, statement := range []string{"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "LOCK TABLE " + t.from() + " IN ACCESS SHARE MODE"} {
		if _, err := s.query(ctx, doing, statement); err != nil {
			return read, err
		}
	}
	taken, err := s.one(ctx, doing, "SELECT pg_current_snapshot(), "+insertedLSN+", to_regclass($1)::oid", t.sql())
	if err != nil {
		return read, err
	} else if taken.number(2) != int64(t.OID) {
		return read, replaced(t.name)
	}
	read.Snapshot, read.LSN = taken.text(0), taken.lsn(1)
	now, err := c.columnsOf(ctx, s, t.OID)
	if err != nil {
		return read, err
	} else if !slices.EqualFunc(now, t.Columns, func(a, b column) bool {
		return a.Name == b.Name && a.Number == b.Number && a.TypeID == b.TypeID && a.Modifier == b.Modifier
	}) {
		return read, mismatch("the columns of table %s have changed during its snapshot, so its splits would not fit together; empty the target, and %s", t, startOver)
	}
	var columns, args []string
	for _, col := range t.Columns {
		columns = append(columns, pgconnect.Quote(col.Name))
	}
	sql := "SELECT " + strings.Join(columns, ", ") + " FROM " + t.from() + " WHERE true"
	for i, operator := range []string{">=", "<"} {
		if i < len(splits) && splits[i].From != nil {
			args = append(args, *splits[i].From)
			sql += " AND " + key.is(operator, "$"+strconv.Itoa(len(args)))
		}
	}
	if err := s.each(ctx, doing, sql, args, g.preferBinary(), func(values row) error { return g.add(batch.Insert, values, nil) }); err != nil {
		return read, err
	}
	if _, err := s.query(ctx, doing, "COMMIT"); err != nil {
		return read, err
	}
	return read, g.emit()
}
