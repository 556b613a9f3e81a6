package pgcdc

import (
	"context"
	"reflect"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source/textvalue"
)

// widenings are the changes of type that leave every value as it was.
var widenings = map[batch.Kind][]batch.Kind{batch.Int16: {batch.Int32, batch.Int64}, batch.Int32: {batch.Int64}}

// keepsValues reports whether a column has all its values still, as far as its old and new type can tell.
func keepsValues(old, next column) bool {
	if !reflect.DeepEqual(old.Type, next.Type) {
		return slices.Contains(widenings[old.Kind], next.Kind)
	}
	const scale = 0xffff // the part of a numeric's modifier
	return next.Modifier < 0 || old.Modifier >= 0 && next.Modifier >= old.Modifier && (old.Kind != batch.Decimal || next.Modifier&scale == old.Modifier&scale)
}

func cannotFollow(f *followed, column, what string) error {
	return mismatch("column %q of table %s %s, which the pipeline cannot follow; make the target fit, and %s", column, f, what, startOver)
}

// reshape brings a table's layout to that of a change. The stream tells of new columns only so, with the
// first change that has them.
func (a *applier) reshape(ctx context.Context, c *change) error {
	f := c.table
	if f.checked != c.relation {
		if err := a.adopt(ctx, f, c.relation); err != nil {
			return err
		}
		f.checked = c.relation
	}
	// The stream describes such a column just as before, so only the order of transactions gives it away.
	for _, col := range f.replaced {
		if int32(c.xid-col.written) > 0 {
			return cannotFollow(f, col.Name, "was dropped and added again")
		}
	}
	return nil
}

func (a *applier) adopt(ctx context.Context, f *followed, relation *pglogrepl.RelationMessage) error {
	var key []string
	for _, col := range relation.Columns {
		if col.Flags&1 != 0 {
			key = append(key, col.Name)
		}
	}
	if slices.Sort(key); relation.ReplicaIdentity != 'f' && !slices.Equal(key, slices.Sorted(slices.Values(f.Key))) {
		return keyChanged(f.name)
	}
	present, err := a.columnsOf(ctx, a.control, f.OID)
	if err != nil {
		return err
	}
	next, change, err := a.compare(ctx, f, relation, layout{Columns: present})
	if err != nil {
		return err
	}
	f.replaced = slices.DeleteFunc(present, func(now column) bool {
		i := next.index(now.Name)
		return i < 0 || next.Columns[i].Number == now.Number || next.Columns[i].Number == 0
	})
	if encode(next) == encode(f.layout) {
		return nil
	} else if slices.ContainsFunc(f.Key, func(name string) bool { return next.index(name) < 0 }) {
		return keyChanged(f.name)
	}
	if err := f.rows.emit(); err != nil {
		return err
	}
	f.layout, f.rows = next, a.newGatherer(a.out, f.rows.index, next)
	a.changes[layoutPrefix+f.String()], a.dropped = encode(next), a.dropped || len(change.Drop) > 0
	for i, added := range change.Add {
		change.Add[i] = f.rows.schema.Columns[next.index(added.Name)]
	}
	return a.out.Alter(f.rows.index, f.rows.schema, change)
}

// compare returns the new layout and how it differs. The present one, which may be further on, tells a
// renamed column from a dropped and an added one.
func (a *applier) compare(ctx context.Context, f *followed, relation *pglogrepl.RelationMessage, present layout) (next layout, change abi.Alteration, err error) {
	next = layout{OID: f.OID, Key: f.Key}
	last := -1
	for _, sent := range relation.Columns {
		col := column{Field: batch.Field{Name: sent.Name}, TypeID: sent.DataType, Modifier: sent.TypeModifier}
		if col.Type, err = a.types.of(ctx, a.control, sent.DataType); err != nil {
			return next, change, err
		}
		if now := present.index(col.Name); now >= 0 && present.Columns[now].TypeID == col.TypeID {
			col.Type, col.Number = present.Columns[now].Type, present.Columns[now].Number
		}
		switch i := f.layout.index(col.Name); {
		case i < 0 && slices.ContainsFunc(f.gone, func(gone column) bool { return gone.Name == col.Name && gone.TypeID != col.TypeID }):
			return next, change, cannotFollow(f, col.Name, "was dropped, and added with another type in the same transaction")
		case i < 0:
			change.Add = append(change.Add, col.Field)
		case i < last || len(change.Add) > 0:
			return next, change, cannotFollow(f, col.Name, "was dropped and added again")
		case f.layout.Columns[i].TypeID == col.TypeID && f.layout.Columns[i].Modifier == col.Modifier:
			col, last = f.layout.Columns[i], i
		case keepsValues(f.layout.Columns[i], col):
			col.Number, last = f.layout.Columns[i].Number, i
			a.env.Log.Warn("a column has changed its type; if the ALTER computed new values with USING, the target lacks those until a reset", "table", f.String(), "column", col.Name)
		default:
			return next, change, cannotFollow(f, col.Name, "has changed its type in a way that may have changed its values")
		}
		next.Columns = append(next.Columns, col)
	}
	for _, col := range f.layout.Columns {
		if next.index(col.Name) >= 0 {
			continue
		} else if col.Number == 0 && len(change.Add) > 0 || slices.ContainsFunc(present.Columns, func(p column) bool { return p.Number == col.Number }) {
			return next, change, cannotFollow(f, col.Name, "was renamed")
		}
		change.Drop, f.gone = append(change.Drop, col.Name), append(f.gone, col)
	}
	if change.Defaults, err = a.defaults(ctx, f, change.Add); err == nil && len(change.Defaults) > 0 {
		change.DefaultRow, err = defaultRow(f, change)
	}
	return next, change, err
}

func defaultRow(f *followed, change abi.Alteration) ([]byte, error) {
	row := batch.NewBuilder(&batch.Schema{Columns: change.Add})
	row.AppendOp(batch.Insert)
	for i, col := range change.Add {
		if text, ok := change.Defaults[col.Name]; !ok {
			row.Column(i).AppendNull()
		} else if err := textvalue.For(col.Type)(row.Column(i), []byte(text)); err != nil {
			return nil, cannotFollow(f, col.Name, "was added with a default that cannot be read: "+err.Error())
		}
	}
	return row.Batch().Bytes(), nil
}

// defaults returns what the rows from before have in new columns. No change in the stream says that.
func (a *applier) defaults(ctx context.Context, f *followed, added []batch.Field) (map[string]string, error) {
	defaults := map[string]string{}
	for _, col := range added {
		found, err := a.control.one(ctx, "looking at a new column of table "+f.String(), `
			SELECT atthasmissing, array_to_string(attmissingval, ''), atthasdef OR attidentity <> '' FROM pg_attribute
			WHERE attname = $2 AND (attrelid = $1 OR attrelid IN (SELECT relid FROM pg_partition_tree($1))) ORDER BY 1 DESC LIMIT 1`, oidText(f.OID), col.Name)
		switch {
		case err != nil:
			return nil, err
		case found.yes(0):
			defaults[col.Name] = found.text(1)
		case found.yes(2):
			a.env.Log.Warn("a new column has a default, and the server no longer tells what earlier rows got; the target has NULL there until a row is updated",
				"table", f.String(), "column", col.Name)
		}
	}
	return defaults, nil
}
