package pgcdc

import (
	"context"

	"slices"
	"strconv"

	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

const (
	// maxSplits bounds a table's positions in the journal and in memory.
	maxSplits = 100_000
	// unevenness is how far the count of rows may be from that of an integer column's possible values,
	// as a factor, for equal ranges to be about as full as was asked for.
	unevenness = 4
)

// cut computes a table's splits, and stores them all at once.
func (c *cdc) cut(ctx context.Context, t *table, at *positions) (err error) {
	b, splits := backfill{Finished: !c.env.Sink.Snapshot}, []split(nil)
	if !b.Finished {
		var bounds []string
		if b.Rows, err = c.estimate(ctx, t); err != nil {
			return err
		}
		if len(t.keys) > 0 && c.splitColumn >= len(t.keys) {
			return source.Bad("backfill.split_pk_column_index", "it is %d, and the key of table %s has %d columns, counted from 0", c.splitColumn, t, len(t.keys))
		} else if len(t.keys) > 0 && c.canSplitOn(t.keys[c.splitColumn]) {
			b.Column = t.keys[c.splitColumn].name
			if bounds, err = c.bounds(ctx, t, t.keys[c.splitColumn], b.Rows); err != nil {
				return err
			}
		}
		splits = []split{{}}
		for _, bound := range bounds {
			splits = append(splits, split{From: &bound})
		}
	}
	b.Splits = len(splits)
	stored := source.Positions{backfillPrefix + t.String(): encode(b)}
	for i, s := range splits {
		stored[splitPrefix+splitName(t.String(), i)] = encode(s)
	}
	at.backfills[t.String()], at.splits[t.String()] = b, splits
	return c.env.Store.Initialize(ctx, stored)
}

// canSplitOn holds if all rows that the sink takes for the same one lie in the same split.
func (c *cdc) canSplitOn(key keyColumn) bool {
	return key.ordered && (len(c.env.Sink.Key) == 0 || slices.Contains(c.env.Sink.Key, key.name))
}

// estimate counts the rows only of a table that has no statistics, or is small.
func (c *cdc) estimate(ctx context.Context, t *table) (int64, error) {
	doing := "counting the rows of table " + t.String()
	found, err := c.control.one(ctx, doing, `SELECT sum(reltuples::float8 * pg_relation_size(oid) / current_setting('block_size')::int / greatest(relpages, 1))::bigint,
			bool_and(reltuples > 0 OR pg_relation_size(oid) = 0) AND sum(pg_relation_size(oid)) > 8 << 20
		FROM pg_class WHERE relkind = 'r' AND (oid = $1 OR oid IN (SELECT relid FROM pg_partition_tree($1)))`, oidText(t.OID))
	if err == nil && !found.yes(1) {
		found, err = c.control.one(ctx, doing, "SELECT count(*) FROM "+t.from())
	}
	return found.number(0), err
}

// bounds returns where each split but the first begins, in rising order.
func (c *cdc) bounds(ctx context.Context, t *table, key keyColumn, rows int64) (bounds []string, err error) {
	doing := "cutting table " + t.String() + " into splits"
	first := func(condition, more string, args ...string) (row, error) {
		return c.control.one(ctx, doing, "SELECT "+key.sql()+" FROM "+t.from()+" WHERE "+condition+" ORDER BY 1 "+more+" LIMIT 1", args...)
	}
	size := max(c.rowsPerSplit, rows/maxSplits+1)
	bound, err := first("true", "")
	if bound != nil && key.integer && c.even {
		last, err := first("true", "DESC")
		if even, ok := evenBounds(bound.number(0), last.number(0), rows, size); ok || err != nil {
			return even, err
		}
	}
	for err == nil && bound != nil && len(bounds) < maxSplits {
		from := bound.text(0)
		bound, err = first(key.is(">=", "$1"), "OFFSET "+strconv.FormatInt(size, 10), from)
		if bound != nil { // which may equal the last, if the key has more columns
			bound, err = first(key.is(">", "$1")+" AND "+key.is(">=", "$2"), "", from, bound.text(0))
		}
		if bound != nil {
			bounds, err = append(bounds, bound.text(0)), quota.Wait(ctx, c.pause)
		}
	}
	return bounds, err
}

// evenBounds cuts low..high into ranges of size values, if the rows fill those about evenly.
func evenBounds(low, high, rows, size int64) (bounds []string, ok bool) {
	span := high - low // negative if it overflows
	if span < 0 || span/unevenness >= rows || rows/unevenness > span || span/size >= maxSplits {
		return nil, false
	}
	for i := range span / size {
		bounds = append(bounds, strconv.FormatInt(low+(i+1)*size, 10))
	}
	return bounds, true
}
