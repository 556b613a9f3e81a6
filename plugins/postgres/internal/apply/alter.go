package apply

import (
	"fmt"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

// MakeWay does the part of an alteration that loses nothing, after which the table takes both the rows
// before it and those after. It may be repeated.
func (t *Target) MakeWay(tx *session.Tx, change *abi.Alteration) error {
	return t.alter(tx, change, false)
}

// Alter does all of it. What is done already needs no privilege, so that a table's owner can do it
// for a role that may not.
func (t *Target) Alter(tx *session.Tx, change *abi.Alteration) error {
	return t.alter(tx, change, true)
}

func (t *Target) alter(tx *session.Tx, change *abi.Alteration, wholly bool) error {
	if err := t.Lock(tx); err != nil {
		return err
	}
	var statements []string
	if change.Truncate && wholly {
		// Unlike TRUNCATE, it lets readers see the old rows until the commit, and works on a view.
		statements = append(statements, "DELETE FROM "+t.sql())
	}
	alter := "ALTER TABLE " + t.sql()
	for _, name := range change.Drop {
		if c := t.table.Column(name); c != nil && wholly {
			statements = append(statements, alter+" DROP COLUMN "+session.Quote(name))
		} else if c != nil && c.Required {
			statements = append(statements, alter+" ALTER COLUMN "+session.Quote(name)+" DROP NOT NULL")
		}
	}
	for _, f := range change.Add {
		if t.table.Column(f.Name) != nil {
			continue
		}
		column, err := columnSQL(f)
		if err != nil {
			return err
		}
		// The default stays, since rows from before the alteration may still be staged.
		if value, ok := change.Defaults[f.Name]; ok {
			literal, err := tx.Query("SELECT quote_literal($1::text)", value)
			if err != nil {
				return err
			}
			column += " DEFAULT " + literal[0][0]
		}
		statements = append(statements, alter+" ADD COLUMN IF NOT EXISTS "+column)
	}
	for _, statement := range statements {
		if err := tx.Exec(statement); err != nil {
			if abi.KindOf(err) == abi.BadData { // and no row is to blame
				err = abi.Errorf(abi.TargetMismatch, "%w", err)
			}
			return fmt.Errorf("cannot follow the source's %s in table %s: %w", change, t.sql(), err)
		}
	}
	return nil
}
