package apply

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
)

// Finished is what Apply returns in place of a row when none is left.
const Finished = -1

var errOtherRow = errors.New("a row with another key has the same value in a unique index")

// Apply uses the changes up, and rejects the rows that the table refuses. If a row fails only because of
// what other rows hold, and wait says so, Apply stops and returns that row. wait may be nil.
//
// A failed group is undone and halved, until one row fails alone.
func (c *Changes) Apply(tx *session.Tx, wait func(row int) bool) (stoppedAt int, err error) {
	var replaced rowset.Set
	for size, checked, netted := len(c.list), false, false; len(c.list) > 0; {
		group := c.list[:min(size, len(c.list))]
		failure := tx.Try(func() error { return c.write(tx, group) })
		_, isValue := errors.AsType[badValue](failure)
		// A batch that comes again meets the rows that its own later changes have left.
		mayBeRepeat := wait == nil && c.plan.stream.Keyed && (c.dependsOnOthers(failure) || errors.Is(failure, errNoStored))
		switch row := int(group[0].row); {
		case failure == nil:
			c.list, size = c.list[len(group):], 2*len(group)
		case abi.KindOf(failure) != abi.BadData:
			err = fmt.Errorf("cannot write to %s: %w", c.plan.name, failure)
		case (isValue || mayBeRepeat) && !checked:
			checked, err = true, c.Check(tx)
		case mayBeRepeat && !netted:
			netted = true
			replaced, err = c.tryNet(tx)
		case len(group) > 1:
			size = len(group) / 2
		case mayBeRepeat && replaced.Has(row):
			c.list, size = c.list[1:], 1
		case wait != nil && c.dependsOnOthers(failure) && wait(row):
			return row, nil
		default:
			c.list, size, err = c.list[1:], 1, c.refuse(tx, group, failure)
		}
		if err != nil {
			return 0, err
		}
	}
	return Finished, nil
}

// tryNet uses the changes up if the table takes them without those that are replaced, which it returns. A
// table that has had them all before always does, whatever collides on the way.
func (c *Changes) tryNet(tx *session.Tx) (rowset.Set, error) {
	replaced, err := c.replaced(tx)
	if err != nil || replaced == nil {
		return nil, err
	}
	net := c.Only(func(row int) bool { return !replaced.Has(row) })
	if err = tx.Try(func() error { return net.write(tx, net.list) }); err == nil {
		c.list = nil
	} else if abi.KindOf(err) != abi.BadData {
		return nil, err
	}
	return replaced, nil
}

func (c *Changes) dependsOnOthers(failure error) bool {
	switch session.Code(failure) {
	case session.CodeNoParent, session.CodeHasChild:
		return c.plan.table.ReferencesItself
	default:
		return session.Code(failure) == session.CodeDuplicateKey || hitOtherRow(failure)
	}
}

// refuse rejects the one change that has failed.
func (c *Changes) refuse(tx *session.Tx, alone []change, failure error) error {
	if hitOtherRow(failure) {
		// A plain insert names the index and the value. It is undone even if the other row has gone meanwhile.
		failure = tx.Try(func() error {
			if _, err := c.send(tx, c.plan.insert, alone); err != nil {
				return fmt.Errorf("%w: %w", errOtherRow, err)
			}
			return abi.Errorf(abi.BadData, "%w", errOtherRow)
		})
		if abi.KindOf(failure) != abi.BadData {
			return failure
		}
	}
	row := int(alone[0].row)
	if errors.Is(failure, errNoStored) {
		return c.reject(tx, row, c.firstUnchanged(c.plan.columns, row), failure)
	}
	return c.reject(tx, row, c.blame(row, failure), failure)
}

// blame finds the column in the server's message, which is the only place that has it.
func (c *Changes) blame(row int, failure error) *column {
	message, code := failure.Error(), session.Code(failure)
	if code == session.CodeCharset {
		suspects := slices.DeleteFunc(slices.Clone(c.plan.columns), func(col *column) bool {
			values := c.rows.Column(col.at)
			return !strings.Contains(message, " into "+col.Collation+" ") || values.Field().Kind == batch.Varchar && utf8.RuneCount(values.Bytes(row)) == len(values.Bytes(row))
		})
		if len(suspects) == 1 {
			return suspects[0]
		}
	}
	for _, index := range c.plan.table.Unique {
		named := strings.HasSuffix(message, "'"+index.Name+"'") || strings.HasSuffix(message, "."+index.Name+"'")
		if code == session.CodeDuplicateKey && named && len(index.Columns) == 1 {
			return c.plan.column(index.Columns[0])
		}
	}
	for _, col := range c.plan.columns {
		for _, mention := range []string{"olumn '" + col.Name + "'", ".`" + col.Name + "` at row", "." + col.Name + "` failed", "." + col.Name + "'."} {
			if code != session.CodeDuplicateKey && strings.Contains(message, mention) {
				return col
			}
		}
		if code == session.CodeNoParent && strings.Contains(message, "FOREIGN KEY ("+col.sql+")") {
			return col
		}
	}
	return nil
}
