package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

// Mode says how Apply treats failures.
type Mode struct {
	// eager checks deferred constraints after each try, so that the rows which break them are found.
	eager bool
	// Yield, if set, is asked about a row that fails only because of what other rows of the table
	// hold. If it returns true, Apply stops before that row instead of rejecting it.
	Yield func(row int) bool
}

// Transact runs work as Session.Transact does. If a deferred constraint refuses the commit, it runs
// work again in a mode that finds the rows at fault.
func Transact(ctx context.Context, s *session.Session, work func(*session.Tx, Mode) error) error {
	err := s.Transact(ctx, func(tx *session.Tx) error { return work(tx, Mode{}) })
	if errors.Is(err, session.ErrAtCommit) {
		return s.Transact(ctx, func(tx *session.Tx) error { return work(tx, Mode{eager: true}) })
	}
	return err
}

// Apply writes the changes and rejects the rows that the server refuses. It reports whether it
// reached the end; after yielding it can be called again.
func (c *Changes) Apply(tx *session.Tx, mode Mode) (done bool, err error) {
	try := func(list []change) error {
		return tx.Try(func() error {
			if !mode.eager {
				return c.write(tx, list)
			}
			tx.Queue("SET CONSTRAINTS ALL DEFERRED", nil, nil)
			err := c.write(tx, list)
			tx.Queue("SET CONSTRAINTS ALL IMMEDIATE", nil, nil)
			return err
		})
	}
	for {
		failure, err := c.advance(tx, try)
		if failure == nil || err != nil {
			return err == nil, err
		}
		if mode.eager && isConflict(failure, true) {
			if passed, err := c.widen(try); err != nil {
				return false, err
			} else if passed {
				continue
			}
		}
		row := int(c.list[0].row)
		if mode.Yield != nil && isConflict(failure, c.plan.table.ReferencesItself) && mode.Yield(row) {
			return false, nil
		}
		column, err := c.blame(tx, failure)
		if err != nil {
			return false, err
		}
		if column == "" && abi.KindOf(failure) != abi.BadData || c.rejected.Has(row) {
			return false, fmt.Errorf("cannot write to %s: %w", c.plan.name, failure)
		}
		if err := c.reject(tx, row, column, failure); err != nil {
			return false, err
		}
		c.list = c.list[1:]
	}
}

// advance consumes changes until none is left, or until the first one fails alone, whose failure it
// returns. The window halves towards a bad row and doubles after it, so a bad row costs a number of
// tries that is logarithmic in its distance from the last.
func (c *Changes) advance(tx *session.Tx, try func([]change) error) (failure, err error) {
	if err := tx.Wait(); err != nil {
		return nil, err
	}
	for len(c.list) > 0 {
		n := min(c.window, len(c.list))
		switch err := try(c.list[:n]); {
		case err == nil:
			c.list, c.suspects = c.list[n:], max(c.suspects-n, 0)
			if c.window = 2 * n; c.suspects > 0 {
				c.window = (c.suspects + 1) / 2
			}
		case !mayBeRow(err):
			return nil, err
		case n > 1:
			c.window, c.suspects = n/2, n
		default:
			c.window, c.suspects = 1, 0
			return err, nil
		}
	}
	return nil, nil
}

// mayBeRow reports whether a single row can be the cause of a failure. Some types report bad input
// as a syntax error or an internal one; those count only once blame has found the value.
func mayBeRow(err error) bool {
	code := session.Code(err)
	switch {
	case abi.KindOf(err) == abi.Retryable:
		return false
	case code == "":
		return errors.Is(err, errUnchangedInsert)
	}
	return abi.KindOf(err) == abi.BadData || code == "XX000" || code == "0A000" || strings.HasPrefix(code, "42") && code != "42501"
}

// isConflict reports whether a failure may pass once other rows have changed.
func isConflict(failure error, foreignKeys bool) bool {
	code := session.Code(failure)
	return code == "23505" || code == "23P01" || code == "23503" && foreignKeys
}

// widen tries the first change with more and more of those that follow, because a deferred
// constraint lets a later change put right what an earlier one broke.
func (c *Changes) widen(try func([]change) error) (passed bool, err error) {
	const widest = 64
	for n := 2; n <= widest && n/2 < len(c.list); n += max(1, n/2) {
		some := c.list[:min(n, len(c.list))]
		if err := try(some); err == nil {
			c.list = c.list[len(some):]
			return true, nil
		} else if !mayBeRow(err) {
			return false, err
		}
	}
	return false, nil
}

// blame returns the column for which the first change failed, or "" if no single one is known.
func (c *Changes) blame(tx *session.Tx, failure error) (string, error) {
	first, server := c.list[0], session.ServerError(failure)
	switch {
	case server == nil:
		return firstUnchanged(c.plan, c.rows, int(first.row)).Name, nil
	case server.ColumnName != "" && c.plan.table.Column(server.ColumnName) != nil:
		return server.ColumnName, nil
	case server.ConstraintName != "" && server.TableName != "":
		return c.constrainedColumn(tx, server.SchemaName, server.TableName, server.ConstraintName)
	case first.action == remove:
		return c.probe(tx, c.plan.key, failure)
	}
	return c.probe(tx, c.plan.columns, failure)
}

// probe returns the column whose value in the first change fails in the same way when cast alone.
func (c *Changes) probe(tx *session.Tx, columns []*column, failure error) (string, error) {
	for _, col := range columns {
		if !col.codec.Checked {
			continue
		}
		alone := []*column{col}
		held := statement{"SELECT " + cast(col.value(), col.Declared) + " IS NULL FROM " + source(alone), alone}
		err := tx.Try(func() error { return c.send(tx, held, c.list[:1]) })
		if abi.KindOf(err) == abi.Retryable {
			return "", err
		}
		if err != nil && session.Code(err) == session.Code(failure) {
			return col.Name, nil
		}
	}
	return "", nil
}

// constrainedColumn returns the column of ours that a constraint or a unique index is about, if it
// is just one. A foreign key that refuses a delete belongs to the other table.
func (c *Changes) constrainedColumn(tx *session.Tx, schema, table, constraint string) (string, error) {
	rows, err := tx.Query(`WITH owner AS (
			SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE nspname = $1::name AND relname = $2::name
		), about(rel, columns) AS (
			SELECT CASE WHEN contype = 'f' AND $4::bool THEN confrelid ELSE conrelid END,
				CASE WHEN contype = 'f' AND $4::bool THEN confkey ELSE conkey END
			FROM pg_constraint WHERE conrelid = (SELECT oid FROM owner) AND conname = $3::name
			UNION ALL
			SELECT indrelid, indkey::int2[] FROM pg_index JOIN pg_class i ON i.oid = indexrelid
			WHERE indrelid = (SELECT oid FROM owner) AND i.relname = $3::name
		)
		SELECT attname FROM about JOIN pg_attribute ON attrelid = rel AND attnum = ANY (columns) WHERE cardinality(columns) = 1`,
		schema, table, constraint, fmt.Sprint(c.list[0].action == remove))
	if err != nil || len(rows) == 0 || !slices.ContainsFunc(c.plan.columns, func(col *column) bool { return col.Name == rows[0][0] }) {
		return "", err
	}
	return rows[0][0], nil
}
