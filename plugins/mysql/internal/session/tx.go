package session

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
)

// maxStatements bounds what one connection keeps prepared, since the server has one limit for all.
const maxStatements = 64

// Tx is an open transaction. DDL commits it, so that must come first or alone.
type Tx struct {
	Server
	conn    *conn
	ctx     context.Context
	address string
	label   string
}

// Context returns that of the call which the transaction serves.
func (tx *Tx) Context() context.Context { return tx.ctx }

// Quote spells a name, or the dotted parts of one, for SQL.
func Quote(parts ...string) string {
	quoted := make([]string, len(parts))
	for i, part := range parts {
		quoted[i] = "`" + strings.ReplaceAll(part, "`", "``") + "`"
	}
	return strings.Join(quoted, ".")
}

// Prepare has the server check a statement and its privileges, and keeps it for Exec and Query.
func (tx *Tx) Prepare(sql string) (driver.Stmt, error) {
	if statement, ok := tx.conn.statements[sql]; ok {
		return statement, nil
	}
	if len(tx.conn.statements) == maxStatements {
		for _, statement := range tx.conn.statements {
			_ = statement.Close() // a failure shows in the next command
		}
		clear(tx.conn.statements)
	}
	statement, err := tx.conn.Prepare(sql)
	if err == nil {
		tx.conn.statements[sql] = statement
	}
	return statement, tx.classify(err)
}

// Exec returns how many rows the statement matched. Each argument is nil, an int64, a uint64, a float64,
// a string or a []byte.
func (tx *Tx) Exec(sql string, args ...driver.Value) (int64, error) {
	var result driver.Result
	var err error
	if len(args) == 0 {
		result, err = tx.conn.ExecContext(context.Background(), sql, nil)
	} else if statement, failed := tx.Prepare(sql); failed != nil {
		return 0, failed
	} else {
		result, err = statement.Exec(args) //nolint:staticcheck // ExecContext copies the arguments, and nothing cancels a call
	}
	if err != nil {
		return 0, tx.classify(err)
	}
	return result.RowsAffected()
}

// Scan passes each row of the result to take, which must not keep its bytes.
func (tx *Tx) Scan(sql string, args []driver.Value, take func(row []driver.Value)) error {
	var rows driver.Rows
	var err error
	if len(args) == 0 {
		rows, err = tx.conn.QueryContext(context.Background(), sql, nil)
	} else if statement, failed := tx.Prepare(sql); failed != nil {
		return failed
	} else {
		rows, err = statement.Query(args) //nolint:staticcheck // as in Exec
	}
	if err != nil {
		return tx.classify(err)
	}
	row := make([]driver.Value, len(rows.Columns()))
	for err = rows.Next(row); err == nil; err = rows.Next(row) {
		take(row)
	}
	// A connection that ends must not pass for the end of the rows.
	if closeErr := rows.Close(); errors.Is(err, io.EOF) && tx.conn.IsValid() {
		err = closeErr
	}
	return tx.classify(err)
}

// Query returns the result as text, in which NULL is empty.
func (tx *Tx) Query(sql string, args ...driver.Value) (rows [][]string, err error) {
	err = tx.Scan(sql, args, func(row []driver.Value) {
		texts := make([]string, len(row))
		for i, value := range row {
			if bytes, ok := value.([]byte); ok {
				texts[i] = string(bytes)
			} else if value != nil {
				texts[i] = fmt.Sprint(value)
			}
		}
		rows = append(rows, texts)
	})
	return rows, err
}

// Try runs work and undoes it if it fails with abi.BadData, after which the transaction can go on. Any
// other failure must end the transaction. Tries do not nest.
func (tx *Tx) Try(work func() error) error {
	if _, err := tx.Exec("SAVEPOINT sinkhost"); err != nil {
		return err
	}
	failure := work()
	if failure == nil || abi.KindOf(failure) != abi.BadData {
		return failure
	}
	if _, err := tx.Exec("ROLLBACK TO SAVEPOINT sinkhost"); err != nil {
		return abi.Errorf(abi.Retryable, "the transaction was lost (%w) after: %s", err, failure.Error())
	}
	return failure
}

// Label lets other sessions find this one by name, through IS_USED_LOCK, until the transaction ends. A
// server without named locks, such as a Galera node, leaves it unlabelled.
func (tx *Tx) Label(name string) error {
	_, err := tx.Exec("DO GET_LOCK(?, 0)", name)
	if err == nil {
		tx.label = name
	} else if abi.KindOf(err) == abi.Retryable {
		return err
	}
	return nil
}
