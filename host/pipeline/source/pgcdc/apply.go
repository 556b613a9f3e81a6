package pgcdc

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

// heldSize is the bytes of messages after which changes are passed on. They are held so that one query
// finds the splits of many.
const heldSize = 256 << 10

// applier turns the stream's messages into rows, and marks only between transactions.
type applier struct {
	*cdc
	at  *positions
	out source.Output
	// followed are the captured tables, and relations the latest description of each that the stream has sent.
	followed  map[uint32]*followed
	relations map[uint32]*pglogrepl.RelationMessage

	// whole holds the changes of the transactions up to reached, and open those of the one after.
	whole, open    []change
	size, openSize int
	reached        lsn
	inTransaction  bool
	xid            uint32
	commit         lsn
	// parted says that some changes of the open transaction have been passed on.
	parted bool
	// changes go with the next mark.
	changes source.Positions
	// dropped says that a column has gone since then.
	dropped bool
}

// followed is a table in the stream.
type followed struct {
	*table
	// layout is the one of the rows so far. Checked is the description that it was last compared with.
	layout  layout
	checked *pglogrepl.RelationMessage
	rows    *gatherer
	// replaced has the columns whose names the catalog has under other numbers by now, and gone those that
	// were dropped since the last commit.
	replaced, gone []column
	warned         bool
	// overlap is nil once the stream has passed the snapshot.
	overlap *overlap
}

// change is one row's, or with neither row a TRUNCATE.
type change struct {
	table    *followed
	relation *pglogrepl.RelationMessage
	xid      uint32
	commit   lsn
	// An update has an old row only if its key has changed, or the table sends whole ones.
	old, new *pglogrepl.TupleData
	update   bool
	wholeOld bool
}

func (c *cdc) newApplier(at *positions, out source.Output) (a *applier, err error) {
	a = &applier{
		cdc: c, at: at, out: out, reached: at.stream.LSN, changes: source.Positions{},
		followed: map[uint32]*followed{}, relations: map[uint32]*pglogrepl.RelationMessage{},
	}
	for i, t := range c.tables {
		f := &followed{table: t, layout: *at.tables[t.String()]}
		f.rows, a.followed[t.OID] = c.newGatherer(out, i, f.layout), f
		if splits := at.splits[t.String()]; len(splits) > 0 {
			if f.overlap, err = newOverlap(t.keyNamed(at.backfills[t.String()].Column), splits); err != nil {
				return nil, err
			}
		}
	}
	// A table that is no longer named misses changes from here on, and would need a new snapshot.
	for name := range at.tables {
		if !slices.ContainsFunc(c.tables, func(t *table) bool { return t.String() == name }) {
			at.collapse(name, a.changes)
			a.changes[layoutPrefix+name], a.changes[backfillPrefix+name], a.changes[publishedPrefix+name] = "", "", ""
		}
	}
	return a, nil
}

func (a *applier) handle(ctx context.Context, message pglogrepl.Message, size int) (err error) {
	switch m := message.(type) {
	case *pglogrepl.BeginMessage:
		a.inTransaction, a.xid, a.commit, a.openSize = true, m.Xid, lsn(m.FinalLSN), 0
	case *pglogrepl.CommitMessage:
		a.whole, a.open = append(a.whole, a.open...), a.open[:0]
		a.inTransaction, a.reached = false, max(a.reached, lsn(m.TransactionEndLSN))
		if a.parted {
			a.parted = false
			return a.mark(ctx)
		}
	case *pglogrepl.RelationMessage:
		// If what follows stops the pipeline, the transactions before are delivered all the same.
		a.relations[m.RelationID], err = m, a.mark(ctx)
	case *pglogrepl.InsertMessage:
		err = a.hold(m.RelationID, change{new: m.Tuple})
	case *pglogrepl.UpdateMessage:
		err = a.hold(m.RelationID, change{old: m.OldTuple, new: m.NewTuple, update: true, wholeOld: m.OldTupleType == pglogrepl.UpdateMessageTupleTypeOld})
	case *pglogrepl.DeleteMessage:
		err = a.hold(m.RelationID, change{old: m.OldTuple, wholeOld: m.OldTupleType == pglogrepl.DeleteMessageTupleTypeOld})
	case *pglogrepl.TruncateMessage:
		err = a.mark(ctx)
		for _, relation := range m.RelationIDs {
			err = errors.Join(err, a.hold(relation, change{}))
		}
	}
	if a.size, a.openSize = a.size+size, a.openSize+size; err != nil || a.size < heldSize {
		return err
	}
	a.size = 0
	if err := a.mark(ctx); err != nil || len(a.open) == 0 {
		return err
	}
	// A transaction that has only just begun may yet end before anything of it must be passed on.
	if a.openSize < heldSize/2 {
		return nil
	}
	err = a.pass(ctx, a.open)
	a.open, a.openSize, a.parted = a.open[:0], 0, true
	return err
}

func (a *applier) hold(oid uint32, c change) error {
	c.table, c.relation, c.xid, c.commit = a.followed[oid], a.relations[oid], a.xid, a.commit
	if c.table == nil {
		return nil
	}
	for _, tuple := range []*pglogrepl.TupleData{c.old, c.new} {
		if c.relation == nil || !a.inTransaction || tuple != nil && len(tuple.Columns) != len(c.relation.Columns) {
			return garbled(errors.New("a change does not fit its table"))
		}
	}
	c.wholeOld = c.wholeOld && c.table.full
	a.open = append(a.open, c)
	return nil
}

// mark passes on the whole transactions that are held, unless a part of a later one has gone before them.
func (a *applier) mark(ctx context.Context) error {
	if a.parted || a.reached == a.at.stream.LSN && len(a.whole) == 0 {
		return nil
	}
	if err := a.pass(ctx, a.whole); err != nil {
		return err
	}
	for _, f := range a.followed {
		if err := f.rows.emit(); err != nil {
			return err
		}
		if f.overlap != nil && a.reached >= f.overlap.until {
			a.collapse(f)
		}
	}
	if a.at.stream.LSN = a.reached; a.reached >= a.at.stream.WholeUntil {
		a.at.stream.WholeUntil = 0
	}
	changes := a.changes
	changes[streamName] = encode(a.at.stream)
	a.whole, a.changes = a.whole[:0], source.Positions{}
	if err := a.out.Mark(changes); err != nil || !a.dropped {
		return err
	}
	return source.ErrReopen // a target drops a column only with the commit, and its name may come back
}

func (a *applier) collapse(f *followed) {
	f.overlap = nil
	a.at.collapse(f.String(), a.changes)
}

// splitValue returns what a row has in the column that splits are ranges of.
func (c *change) splitValue(tuple *pglogrepl.TupleData) []byte {
	for i, col := range c.relation.Columns {
		if col.Name != c.table.overlap.key.name {
			continue
		} else if tuple.Columns[i].DataType == pglogrepl.TupleDataTypeToast && c.old != nil {
			tuple = c.old
		}
		return tuple.Columns[i].Data
	}
	return nil
}

func (a *applier) pass(ctx context.Context, changes []change) error {
	defer clear(changes)
	disputed := map[*followed][]string{}
	for _, c := range changes {
		for _, tuple := range []*pglogrepl.TupleData{c.old, c.new} {
			if o := c.table.overlap; tuple != nil && o != nil && !o.key.integer && o.disputed(c.xid) && c.splitValue(tuple) != nil {
				disputed[c.table] = append(disputed[c.table], string(c.splitValue(tuple)))
			}
		}
	}
	for f, keys := range disputed {
		if err := f.overlap.locate(ctx, a.control, keys); err != nil {
			return err
		}
	}
	for i := range changes {
		if err := a.apply(ctx, &changes[i]); err != nil {
			return err
		}
	}
	return nil
}

// truncate makes the snapshot count for nothing, unless all of it was read afterwards.
func (a *applier) truncate(c *change) error {
	f := c.table
	if a.ignoreTruncate || f.overlap != nil && f.overlap.hasWhole(c.xid) {
		return nil
	}
	if err := f.rows.emit(); err != nil {
		return err
	}
	if f.overlap != nil {
		a.collapse(f)
	}
	return a.out.Alter(f.rows.index, f.rows.schema, abi.Alteration{Truncate: true})
}

// apply judges the old and the new key apart, since they may lie in different splits.
func (a *applier) apply(ctx context.Context, c *change) error {
	f := c.table
	if c.old == nil && c.new == nil {
		return a.truncate(c)
	}
	lacks := func(tuple *pglogrepl.TupleData) bool {
		return tuple != nil && (f.overlap == nil || !f.overlap.has(c.xid, c.splitValue(tuple)))
	}
	removes, writes := lacks(c.old), lacks(c.new)
	if !removes && !writes {
		return nil
	}
	if err := a.reshape(ctx, c); err != nil {
		return err
	}
	if (c.update || c.new == nil) && !c.wholeOld && a.needsOldRows(f) {
		return mismatch("a change of table %s lacks its old row, which the sink's key needs; keep the table at REPLICA IDENTITY FULL, and %s", f, startOver)
	}
	old, _ := valuesOf(c.old, nil)
	values, unchanged := valuesOf(c.new, old)
	moves := c.update && old != nil && slices.ContainsFunc(f.rows.schema.Key, func(i int) bool { return !bytes.Equal(old[i], values[i]) })
	oldOp, newOp := batch.Delete, batch.Insert
	switch {
	case c.update && c.wholeOld:
		oldOp, newOp = batch.UpdateDelete, batch.UpdateInsert
	case c.update && !moves:
		removes, newOp = false, batch.UpdateInsert
	case c.wholeOld && f.deferrable: // so that it cannot remove another row that has its key by now
		oldOp = batch.UpdateDelete
	}
	if writes && unchanged != nil && (moves || !a.env.Sink.Unchanged || c.commit < a.at.stream.WholeUntil) {
		var err error
		if writes, err = a.lookUp(ctx, c, values, unchanged); err != nil {
			return err
		}
		unchanged = nil
	}
	if removes {
		if err := f.rows.add(oldOp, old, nil); err != nil {
			return err
		}
	}
	if !writes {
		return nil
	}
	return f.rows.add(newOp, values, unchanged)
}

// needsOldRows reports whether the table's own key does not name a row to the sink.
func (a *applier) needsOldRows(f *followed) bool {
	return len(f.Key) == 0 || slices.ContainsFunc(a.env.Sink.Key, func(name string) bool { return !slices.Contains(f.Key, name) })
}

// valuesOf takes from the old row what the tuple leaves out, and reports the columns that both do.
func valuesOf(tuple *pglogrepl.TupleData, old row) (values row, unchanged []bool) {
	if tuple == nil {
		return nil, nil
	}
	values = make(row, len(tuple.Columns))
	for i, col := range tuple.Columns {
		switch left := col.DataType == pglogrepl.TupleDataTypeToast; {
		case col.DataType == pglogrepl.TupleDataTypeText:
			if values[i] = col.Data; col.Data == nil {
				values[i] = []byte{}
			}
		case left && old != nil && old[i] != nil:
			values[i] = old[i]
		case left:
			if unchanged == nil {
				unchanged = make([]bool, len(values))
			}
			unchanged[i] = true
		}
	}
	return values, unchanged
}
