package pgcdc

import (
	"context"
	"reflect"
	"slices"

	"github.com/jackc/pglogrepl"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// widenings are the changes of type that leave every value as it was.
var widenings = map[batch.Kind][]batch.Kind{batch.Int16: {batch.Int32, batch.Int64}, batch.Int32: {batch.Int64}}

// reshape brings a table's layout to that of the change at hand. The stream tells of new columns only so,
// with the first change that has them.
func (a *applier) reshape(ctx context.Context, f *followed, relation *pglogrepl.RelationMessage) error {
	if f.checked == relation {
		return nil
	}
	var key []string
	for _, col := range relation.Columns {
		if col.Flags&1 != 0 {
			key = append(key, col.Name)
		}
	}
	if slices.Sort(key); relation.ReplicaIdentity != 'f' && !slices.Equal(key, slices.Sorted(slices.Values(f.Key))) {
		return keyChanged(f.name)
	}
	f.checked = relation
	if slices.EqualFunc(relation.Columns, f.layout.Columns, func(a *pglogrepl.RelationMessageColumn, b column) bool {
		return a.Name == b.Name && a.DataType == b.TypeID
	}) {
		return nil
	}
	next, change, err := a.compare(ctx, f, relation)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(f.Key, func(name string) bool { return next.index(name) < 0 }) {
		return keyChanged(f.name)
	}
	if err := f.rows.emit(); err != nil {
		return err
	}
	f.layout, f.rows = next, a.newGatherer(a.out, f.rows.index, next)
	a.changes[layoutPrefix+f.String()] = encode(next)
	for i, added := range change.Add {
		change.Add[i] = f.rows.schema.Columns[next.index(added.Name)]
	}
	return a.out.Alter(f.rows.index, f.rows.schema, change)
}

// compare returns the new layout and how it differs. The catalog, which may be further on, tells a
// renamed column from a dropped and an added one.
func (a *applier) compare(ctx context.Context, f *followed, relation *pglogrepl.RelationMessage) (next layout, change abi.Alteration, err error) {
	refuse := func(column, what string) error {
		return mismatch("column %q of table %s %s, which the pipeline cannot follow; make the target fit, and %s", column, f, what, startOver)
	}
	present, err := a.columnsOf(ctx, a.control, f.OID)
	if err != nil {
		return next, change, err
	}
	next = layout{OID: f.OID, Key: f.Key}
	last := -1
	for _, sent := range relation.Columns {
		col := column{Field: batch.Field{Name: sent.Name}, TypeID: sent.DataType}
		if col.Type, err = a.types.of(ctx, a.control, sent.DataType); err != nil {
			return next, change, err
		}
		if now := (layout{Columns: present}).index(col.Name); now >= 0 && present[now].TypeID == col.TypeID {
			col = present[now]
		}
		switch i := f.layout.index(col.Name); {
		case i < 0:
			change.Add = append(change.Add, col.Field)
		case i < last || len(change.Add) > 0:
			return next, change, refuse(col.Name, "has moved, as when one is dropped and added again")
		case f.layout.Columns[i].TypeID == col.TypeID:
			col, last = f.layout.Columns[i], i
		case reflect.DeepEqual(f.layout.Columns[i].Type, col.Type) || slices.Contains(widenings[f.layout.Columns[i].Kind], col.Kind):
			col.Number, last = f.layout.Columns[i].Number, i
		default:
			return next, change, refuse(col.Name, "has changed its type from "+f.layout.Columns[i].Type.String()+" to "+col.Type.String())
		}
		next.Columns = append(next.Columns, col)
	}
	for _, col := range f.layout.Columns {
		if next.index(col.Name) >= 0 {
			continue
		} else if col.Number == 0 && len(change.Add) > 0 || slices.ContainsFunc(present, func(p column) bool { return p.Number == col.Number }) {
			return next, change, refuse(col.Name, "was renamed")
		}
		change.Drop = append(change.Drop, col.Name)
	}
	change.Defaults, err = a.defaults(ctx, f, change.Add)
	return next, change, err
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
			a.env.Log.Warn("a new column has a default that the server may have computed for each row, which is not in the stream; the target has NULL there until a row is updated",
				"table", f.String(), "column", col.Name)
		}
	}
	return defaults, nil
}
