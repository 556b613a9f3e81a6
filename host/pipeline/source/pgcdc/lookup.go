package pgcdc

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline/source/pgconnect"
)

const undefinedColumn = "42703"

var errGone = errors.New("an update has left the value out, and the row is gone by now; a sink that ignores deletes needs REPLICA IDENTITY FULL")

// lookUp fills in the large values that an update has left out, from the row as it is now. If that has
// changed since, the stream brings the change too. If it is gone, the stream will remove its key, and so
// the update is passed over; until then the target may lack the row, and must get only whole ones.
func (a *applier) lookUp(ctx context.Context, c *change, values row, unchanged []bool) (there bool, err error) {
	f, present := c.table, c.table.layout.Columns
	found, err := a.readRow(ctx, c, present, values, unchanged)
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == undefinedColumn {
		if present, err = a.columnsOf(ctx, a.control, f.OID); err == nil {
			found, err = a.readRow(ctx, c, present, values, unchanged)
		}
	}
	if err != nil {
		return false, err
	}
	if !f.warned && !a.env.Sink.Unchanged {
		f.warned = true
		a.env.Log.Warn("updates leave out large values, which are read from the table as it is now; REPLICA IDENTITY FULL gives an exact history, and is faster", "table", f.String())
	}
	if !found.yes(2) && a.env.Sink.IgnoresDeletes {
		return false, f.rows.reject(values, slices.Index(unchanged, true), errGone)
	} else if !found.yes(2) {
		a.at.stream.WholeUntil = max(a.at.stream.WholeUntil, found.lsn(1))
		return false, nil
	}
	found = found[3:]
	for i := range values {
		if unchanged[i] && len(found) > 0 {
			values[i], found = found[0], found[1:]
		}
	}
	return true, nil
}

// readRow returns a snapshot that sees the change, the end of the log, whether the row is there, and the
// unchanged values. One whose column has been dropped by now is NULL.
func (a *applier) readRow(ctx context.Context, c *change, present []column, values row, unchanged []bool) (row, error) {
	f := c.table
	selected, conditions := []string{"true"}, []string{"true"}
	for i, col := range f.layout.Columns {
		if now := slices.IndexFunc(present, func(p column) bool { return p.Number == col.Number }); unchanged[i] && now >= 0 {
			selected = append(selected, pgconnect.Quote(present[now].Name))
		} else if unchanged[i] {
			selected = append(selected, "NULL::text")
		}
	}
	var args []string
	for n, key := range f.keys {
		args = append(args, values.text(f.rows.schema.Key[n]))
		conditions = append(conditions, key.is("=", "$"+strconv.Itoa(n+1)))
	}
	sql := "SELECT pg_current_snapshot(), " + insertedLSN + ", found.* FROM (SELECT) one LEFT JOIN (SELECT " +
		strings.Join(selected, ", ") + " FROM " + f.from() + " WHERE " + strings.Join(conditions, " AND ") + " LIMIT 1) found ON true"
	for {
		found, err := a.control.one(ctx, "reading the values that an update of table "+f.String()+" has left out", sql, args...)
		if err != nil {
			return nil, err
		}
		taken, err := parseSnapshot(found.text(0))
		if err != nil || taken.sees(c.xid) {
			return found, err
		}
		if err := quota.Wait(ctx, pollEvery); err != nil { // it is in the log, and waits for a standby
			return nil, err
		}
	}
}
