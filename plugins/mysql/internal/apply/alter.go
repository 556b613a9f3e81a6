package apply

import (
	"fmt"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/catalog"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/convert"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
)

// AddColumns adds those of an alteration that the table lacks, which commits the transaction. It may be
// repeated. A default stays, since rows from before the alteration may still be staged.
func (t *Target) AddColumns(tx *session.Tx, change *abi.Alteration) error {
	if len(change.Add) == 0 {
		return nil
	}
	defaults, err := change.Default()
	for i := 0; err == nil && i < len(change.Add); i++ {
		err = t.addColumn(tx, defaults.Batch.Column(i), defaults.Index)
	}
	if err != nil {
		return t.cannotFollow(change, err)
	}
	return nil
}

// addColumn adds one like c, with the default in a slot of it.
func (t *Target) addColumn(tx *session.Tx, c *batch.Column, slot int) error {
	f := c.Field()
	table, err := catalog.Describe(tx, t.Database, t.Table)
	if err != nil || table != nil && table.Column(f.Name) != nil {
		return err
	}
	if err := catalog.CheckName(f.Name); err != nil {
		return err
	}
	sql := "ALTER TABLE " + t.sql() + " ADD COLUMN " + session.Quote(f.Name) + " " + convert.Declare(f.Kind) + " NULL"
	if !c.IsNull(slot) {
		value, err := convert.Default(c, slot, convert.Options{Round: t.Round, MaxValue: tx.MaxPacket / 4})
		if err != nil {
			return fmt.Errorf("the default of column %q: %w; add the column by hand", f.Name, err)
		}
		sql += " DEFAULT " + value
	}
	if _, err = tx.Exec(sql); session.Code(err) == session.CodeDuplicateColumn {
		return nil
	}
	return err
}

// Truncate removes every row if the alteration says so. TRUNCATE itself would commit the transaction.
func (t *Target) Truncate(tx *session.Tx, change *abi.Alteration) error {
	if !change.Truncate {
		return nil
	}
	if _, err := tx.Exec("DELETE FROM " + t.sql()); err != nil {
		return t.cannotFollow(change, err)
	}
	return nil
}

func (t *Target) cannotFollow(change *abi.Alteration, err error) error {
	kind := abi.KindOf(err)
	if kind != abi.Retryable { // no row is to blame
		kind = abi.TargetMismatch
	}
	return abi.Errorf(kind, "cannot follow the source's %s in table %s: %w", change, t.sql(), err)
}
