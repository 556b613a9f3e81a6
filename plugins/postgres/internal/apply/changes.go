package apply

import (
	"bytes"
	"errors"
	"slices"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
	"github.com/sinkhost/sinkhost/sdk"
)

const wholeRows = "have the source send whole rows, as with REPLICA IDENTITY FULL"

var (
	errNullKey         = errors.New("a key column cannot be NULL")
	errUnchangedInsert = errors.New("the source left the value out as unchanged, and there is no stored row to keep it from; " + wholeRows)
	errUnchangedMove   = errors.New("the update changes the key and leaves this value out as unchanged; " + wholeRows)
)

type action uint8

const (
	// write inserts a row, or with a key replaces the one that has it.
	write action = iota
	remove
	// patch updates the columns of a stored row that are not marked unchanged.
	patch
)

type change struct {
	row    int32
	action action
}

// Changes is what remains to be done for a batch, within one transaction.
type Changes struct {
	plan     *Plan
	rows     *batch.Batch
	list     []change
	rejected *rowset.Set
	// window is how many changes are tried at once, and suspects how many of the first ones are known
	// to have failed together.
	window, suspects int
}

// Changes returns the changes that rows make. The caller keeps rejected across all the transactions
// in which it tries these rows: a row in it is left out and not reported again.
func (p *Plan) Changes(tx *session.Tx, rows *batch.Batch, rejected *rowset.Set) (*Changes, error) {
	return p.changes(tx, rows, rejected, !p.copies, true)
}

// Checked is Changes for rows that have passed Check under a plan of the same Digest.
func (p *Plan) Checked(tx *session.Tx, rows *batch.Batch, rejected *rowset.Set) (*Changes, error) {
	return p.changes(tx, rows, rejected, !p.copies, false)
}

// Check rejects the rows that are known to be bad without asking the server.
func (p *Plan) Check(tx *session.Tx, rows *batch.Batch, rejected *rowset.Set) error {
	_, err := p.changes(tx, rows, rejected, true, true)
	return err
}

func (p *Plan) changes(tx *session.Tx, rows *batch.Batch, rejected *rowset.Set, check, values bool) (*Changes, error) {
	c := &Changes{plan: p, rows: rows, rejected: rejected, list: make([]change, 0, rows.Len()), window: rows.Len()}
	if !check && len(*rejected) == 0 { // the server is idle until this returns
		c.list = c.list[:rows.Len()]
		for row := range c.list {
			c.list[row].row = int32(row)
		}
		return c, nil
	}
	checker := checker{plan: p, rows: rows, values: values}
	checker.doubtful = slices.DeleteFunc(slices.Clone(p.columns), func(col *column) bool {
		return !rows.Column(col.at).Nullable() && (col.codec.Total || !values)
	})
	for row := range rows.Len() {
		// The old half of an update that keeps its key does nothing: the row is not deleted, so its
		// other columns and the rows that refer to it stay, even if the new half is rejected.
		if rejected.Has(row) || checker.isOldHalf(row) && checker.sameKey(row, row+1) {
			continue
		}
		next := change{row: int32(row)}
		if check {
			var bad *column
			var reason error
			if next.action, bad, reason = checker.check(row); reason != nil {
				if err := c.reject(tx, row, bad.Name, reason); err != nil {
					return nil, err
				}
				continue
			}
		}
		c.list = append(c.list, next)
	}
	return c, nil
}

// Only returns the changes that keep accepts.
func (c *Changes) Only(keep func(row int, removes bool) bool) *Changes {
	only := *c
	only.list = slices.DeleteFunc(slices.Clone(c.list), func(x change) bool {
		return c.rejected.Has(int(x.row)) || !keep(int(x.row), x.action == remove)
	})
	if len(only.list) > 0 && only.list[0] != c.list[0] {
		only.window = 1 // it may resume at a row that failed, which had better fail alone
	}
	return &only
}

func (c *Changes) reject(tx *session.Tx, row int, column string, reason error) error {
	err := sdk.Reject(tx.Context(), c.rows.Row(row), column, reason)
	if err == nil {
		c.rejected.Add(row)
	}
	return err
}

type checker struct {
	plan *Plan
	rows *batch.Batch
	// values says whether values are to be tried. Only the doubtful columns can have anything to find.
	values   bool
	doubtful []*column
	a, b     []byte
}

// isOldHalf reports whether row and the next are an update.
func (k *checker) isOldHalf(row int) bool {
	return k.plan.keyed && row >= 0 && row+1 < k.rows.Len() &&
		k.rows.Op(row) == batch.UpdateDelete && k.rows.Op(row+1) == batch.UpdateInsert
}

func (k *checker) sameKey(first, second int) bool {
	k.a, k.b = k.rows.Row(first).AppendKey(k.a[:0]), k.rows.Row(second).AppendKey(k.b[:0])
	return bytes.Equal(k.a, k.b)
}

// check returns what a row does, or the column that it cannot be written for and why.
func (k *checker) check(row int) (action, *column, error) {
	does, columns := write, k.doubtful
	if k.plan.keyed && k.rows.Op(row).Removes() {
		does, columns = remove, k.plan.key
		// Deleting the old row would lose the only copy of the value.
		if k.isOldHalf(row) {
			if c := firstUnchanged(k.plan, k.rows, row+1); c != nil {
				return does, c, errUnchangedMove
			}
		}
	}
	for _, c := range columns {
		var err error
		switch values := k.rows.Column(c.at); {
		case !values.IsNull(row):
			if k.values && !c.codec.Total {
				k.a, err = c.codec.Append(k.a[:0], values, row)
			}
		case c.isKey:
			err = errNullKey
		case !values.IsUnchanged(row):
		case !k.plan.keyed:
			err = errUnchangedInsert
		case k.isOldHalf(row-1) && !k.sameKey(row-1, row):
			err = errUnchangedMove
		default:
			does = patch
		}
		if err != nil {
			return does, c, err
		}
	}
	return does, nil, nil
}

func firstUnchanged(p *Plan, rows *batch.Batch, row int) *column {
	for _, c := range p.columns {
		if rows.Column(c.at).IsUnchanged(row) {
			return c
		}
	}
	return nil
}
