package risingwave

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

const (
	fetchNow  = "FETCH 4096 FROM changes"
	fetchWait = fetchNow + " WITH (timeout = '1s')"
	// longestQuiet bounds how far the position of a quiet table falls behind.
	longestQuiet = time.Minute
)

// errAltered says that the cursor's columns are no longer those that it was declared with.
var errAltered = errors.New("the table's columns have changed")

// cursor is one session's reading, from a position on.
type cursor struct {
	*session
	source *subscriptionSource
	out    source.Output
	at     position
	// relation is the table as it was just before the cursor was declared.
	relation relation
	// fields is the description of the first fetch.
	fields []pgconn.FieldDescription
	rows   *epochRows
	// open says that rows have come since the last mark. Their timestamp is 0 in the snapshot.
	open      bool
	timestamp int64
	marked    time.Time
}

// follow returns only with an error.
func (c *cursor) follow(ctx context.Context) (err error) {
	if c.session, err = connect(ctx, c.source.env); err != nil {
		return err
	}
	defer c.close()
	if err := c.start(ctx); err != nil {
		return err
	}
	c.rows = newEpochRows(c.env, c.at.Schema, c.out)
	defer c.rows.memory.Release()
	retention, _ := strconv.ParseInt(c.env.Properties["retention"], 10, 64)
	quiet := min(time.Duration(retention)*time.Millisecond/10, longestQuiet)
	// The first wait counts from the position, or short runs would never move it.
	for c.marked = time.UnixMilli(c.at.Since); err == nil; {
		if err = c.drain(ctx); err != nil {
			break
		} else if c.at.Since == 0 || time.Since(c.marked) >= quiet {
			err = c.catchUp(ctx)
		} else {
			_, err = c.fetch(ctx, fetchWait)
		}
	}
	return err
}

// start declares the cursor. It gives old changes in the table's present columns, so those are passed on first.
func (c *cursor) start(ctx context.Context) (err error) {
	if c.relation, err = c.findTable(ctx); err != nil {
		return err
	} else if c.at.Subscription, err = c.subscribe(ctx, c.at.Subscription); err != nil {
		return err
	}
	change, err := alteration(c.at.Schema, &c.relation.schema)
	switch {
	case err != nil:
		return err
	case len(change.Add)+len(change.Drop) == 0:
	case c.at.Since == 0:
		if err := c.out.Mark(source.Positions{}); err != nil {
			return err
		}
		return source.ErrReopen
	default:
		if err := c.out.Alter(0, c.relation.schema, change); err != nil {
			return err
		}
		if c.at.Schema = &c.relation.schema; len(change.Add) > 0 {
			c.env.Log.Warn("the rows already delivered get NULL in a new column, also if it has a default in RisingWave", "change", change.String())
		}
		if err := c.out.Mark(c.at.encode()); err != nil {
			return err
		}
	}
	if c.at.Since == 0 { // the snapshot must not be older than the subscription
		if err := c.flush(ctx); err != nil {
			return err
		}
	}
	return c.declare(ctx, c.at.Since)
}

// drain fetches without waiting until nothing is left, which shows the last epoch to be whole.
func (c *cursor) drain(ctx context.Context) error {
	for {
		if n, err := c.fetch(ctx, fetchNow); err != nil {
			return err
		} else if n == 0 {
			break
		}
	}
	if c.source.caughtUp.Store(true); c.open && c.timestamp != 0 {
		return c.mark(c.timestamp + 1)
	}
	return nil
}

// catchUp finds a position where no change gives one: after a snapshot, whose epoch the server does not
// report, and on a quiet table. No clock can, as an epoch is durable some time after its timestamp.
//
// The durable epoch is at or after the snapshot's. After the flush, this frontend has every change up
// to it, so once the cursor is drained, all up to it are behind. Had any later one come, it would have
// been marked by its own timestamp.
func (c *cursor) catchUp(ctx context.Context) error {
	durable, err := c.durable(ctx, c.relation.id)
	if err == nil {
		err = c.flush(ctx)
	}
	// The first fetch after a change of columns may be empty, and still describe the old ones.
	for i := 0; i < 2 && err == nil; i++ {
		err = c.drain(ctx)
	}
	if err != nil {
		return err
	}
	return c.mark(max(durable+1, c.at.Since))
}

func (c *cursor) mark(since int64) error {
	if err := c.rows.finish(); err != nil {
		return err
	}
	at := c.at
	at.Since = since
	if err := c.out.Mark(at.encode()); err != nil {
		return err
	}
	c.at, c.open, c.marked, c.rows.sent = at, false, time.Now(), false
	return nil
}

// fetch takes the rows of one statement and returns their number.
func (c *cursor) fetch(ctx context.Context, statement string) (n int, err error) {
	// No timeout fits here, since the sink may hold up the rows. A dead server is found by keep-alives.
	results := c.conn.Exec(ctx, statement)
	for results.NextResult() {
		result := results.ResultReader()
		// A fetch that a change of columns ends may describe the new ones and hold rows of the old.
		if fields := result.FieldDescriptions(); c.fields == nil && len(fields) > 0 {
			c.fields = slices.Clone(fields)
			if !c.describes() {
				_ = results.Close()
				return 0, c.mismatch(ctx)
			}
		} else if len(fields) > 0 && !slices.Equal(fields, c.fields) {
			return 0, errAltered
		}
		for ; result.NextRow(); n++ {
			if err := c.take(result.Values()); err != nil {
				return n, err
			}
		}
	}
	if err := results.Close(); err != nil {
		return n, explain("fetching changes", err)
	} else if n > 0 {
		c.source.caughtUp.Store(false)
	}
	return n, nil
}

func (c *cursor) names() (got, want []string) {
	for _, field := range c.fields {
		got = append(got, field.Name)
	}
	for _, column := range c.at.Schema.Columns {
		want = append(want, column.Name)
	}
	return got, append(want, "op", offsetKey)
}

func (c *cursor) describes() bool { return slices.Equal(c.names()) }

// mismatch tells a table that has just been altered from a cursor that will never fit it.
func (c *cursor) mismatch(ctx context.Context) error {
	now, err := c.findTable(ctx)
	if err != nil {
		return err
	} else if !reflect.DeepEqual(now, c.relation) {
		return errAltered
	}
	got, want := c.names()
	return abi.Errorf(abi.TargetMismatch, "the cursor has the columns %q, where %q are expected; the subscription is to another table, or this release of RisingWave is too old", got, want)
}

func (c *cursor) take(values [][]byte) (err error) {
	if len(values) != len(c.fields) || len(values) < 2 {
		return abi.Errorf(abi.Retryable, "the server has sent a row of %d values for %d columns", len(values), len(c.fields))
	}
	values, op, stamp := values[:len(values)-2], values[len(values)-2], values[len(values)-1]
	var timestamp int64
	if stamp != nil {
		timestamp, err = strconv.ParseInt(string(stamp), 10, 64)
	}
	if err != nil || timestamp < max(c.at.Since, c.timestamp) {
		return fmt.Errorf("the server has sent the timestamp %.30q after %d", stamp, max(c.at.Since, c.timestamp))
	} else if c.relation.appendOnly && string(op) != "Insert" {
		return abi.Errorf(abi.BadData, "the table is append-only, and has sent the op %.30q", op)
	}
	if timestamp != c.timestamp && (c.open || c.at.Since == 0) {
		if err := c.mark(timestamp); err != nil {
			return err
		}
	}
	c.open, c.timestamp = true, timestamp
	return c.rows.add(string(op), values, timestamp)
}
