package apply

import (
	"errors"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/convert"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
	"github.com/sinkhost/sinkhost/sdk"
)

var (
	errNull     = errors.New("the column cannot be NULL")
	errNullKey  = errors.New("a key column cannot be NULL")
	errNoStored = errors.New("the source left the value out as unchanged, and no row with this key is stored to keep it from; have the source send whole rows")
	errKeyMoves = errors.New("the update changes the key and leaves this value out as unchanged; have the source send whole rows")
)

// badValue is a value that failed on its way into a statement. Changes.Check finds and rejects all such.
type badValue struct{ error }

type action uint8

const (
	write action = iota
	remove
	// patch is a write that leaves out unchanged values.
	patch
)

type change struct {
	row    int32
	action action
}

// Changes is what a batch does to the table.
type Changes struct {
	plan *Plan
	rows *batch.Batch
	list []change
	// rejected belongs to the caller, and outlasts a transaction that is tried again.
	rejected *rowset.Set
}

// Changes leaves out the rows in rejected, and adds to it every row that is rejected from now on.
func (p *Plan) Changes(tx *session.Tx, rows *batch.Batch, rejected *rowset.Set) (*Changes, error) {
	c := &Changes{plan: p, rows: rows, list: make([]change, 0, rows.Len()), rejected: rejected}
	// An unchanged value is also NULL.
	nullable := slices.DeleteFunc(slices.Clone(p.columns), func(col *column) bool { return !rows.Column(col.at).Nullable() })
	keeps, err := c.keyKeepers(tx)
	if err != nil {
		return nil, err
	}
	for row, moved := 0, -1; row < rows.Len(); row++ {
		next, examined := change{row: int32(row)}, row
		if p.stream.Keyed && rows.Op(row).Removes() {
			next.action, examined = remove, -1
			// An update that keeps its key deletes nothing, so nothing cascades and the other columns stay.
			if keeps.Has(row) {
				continue
			} else if c.isOldHalf(row) {
				examined, moved = row+1, row+1
			}
		}
		left := c.firstUnchanged(nullable, examined)
		switch {
		case rejected.Has(row):
		case left != nil && examined == moved: // both halves, since the old row has the only copy of the value
			err = c.reject(tx, row, left, errKeyMoves)
		case left != nil && !p.stream.Keyed:
			err = c.reject(tx, row, left, errNoStored)
		case left != nil:
			c.list = append(c.list, change{next.row, patch})
		default:
			c.list = append(c.list, next)
		}
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *Changes) isOldHalf(row int) bool {
	return c.rows.Op(row) == batch.UpdateDelete && row+1 < c.rows.Len() && c.rows.Op(row+1) == batch.UpdateInsert
}

func (c *Changes) firstUnchanged(columns []*column, row int) *column {
	for _, col := range columns {
		if row >= 0 && c.rows.Column(col.at).IsUnchanged(row) {
			return col
		}
	}
	return nil
}

// Only returns the changes of the rows that keep accepts.
func (c *Changes) Only(keep func(row int) bool) *Changes {
	only := *c
	only.list = slices.DeleteFunc(slices.Clone(c.list), func(x change) bool { return !keep(int(x.row)) || c.rejected.Has(int(x.row)) })
	return &only
}

// Removes returns how many of the changes delete a key.
func (c *Changes) Removes() (n int) {
	for _, x := range c.list {
		if x.action == remove {
			n++
		}
	}
	return n
}

// reject takes a nil column if no single one is at fault.
func (c *Changes) reject(tx *session.Tx, row int, col *column, reason error) error {
	name := ""
	if col != nil {
		name = c.rows.Schema().Columns[col.at].Name
	}
	err := sdk.Reject(tx.Context(), c.rows.Row(row), name, reason)
	if err == nil {
		c.rejected.Add(row)
	}
	return err
}

// Check rejects the rows that are known to be bad without asking the server.
func (c *Changes) Check(tx *session.Tx) error {
	good := make([]change, 0, len(c.list))
	for _, x := range c.list {
		columns := c.plan.columns
		switch x.action {
		case remove:
			columns = c.plan.key
		case patch:
			columns = c.changed(x)
		}
		c.plan.params.Reset()
		col, reason := c.addRow(c.plan.params, columns, int(x.row))
		if reason == nil {
			good = append(good, x)
		} else if err := c.reject(tx, int(x.row), col, abi.Errorf(abi.BadData, "%w (the column is %s)", reason, shorten(col.Declared))); err != nil {
			return err
		}
	}
	c.list = good
	return nil
}

func shorten(text string) string {
	if runes := []rune(text); len(runes) > 80 {
		return string(runes[:80]) + "..."
	}
	return text
}

// changed returns the columns that a patch has values for.
func (c *Changes) changed(x change) []*column {
	return slices.DeleteFunc(slices.Clone(c.plan.columns), func(col *column) bool {
		return !col.isKey && c.rows.Column(col.at).IsUnchanged(int(x.row))
	})
}

// addRow adds a row's values to params, or returns the column that fails. NULL is refused
// here because the server would put a number or the time in its place, in some columns.
func (c *Changes) addRow(params *convert.Params, columns []*column, row int) (*column, error) {
	for _, col := range columns {
		switch values := c.rows.Column(col.at); {
		case !values.IsNull(row):
			if err := col.convert(params, values, row); err != nil {
				return col, err
			}
		case col.isKey:
			return col, errNullKey
		case !col.Nullable:
			return col, errNull
		default:
			params.Null()
		}
	}
	return nil, nil
}
