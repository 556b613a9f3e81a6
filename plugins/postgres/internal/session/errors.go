package session

import (
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkhost/sinkhost/abi"
)

// ErrAtCommit is wrapped by the error of a transaction that a deferred constraint refused.
var ErrAtCommit = errors.New("a deferred constraint refused the commit")

// ServerError returns the report from Postgres in err's chain, or nil.
func ServerError(err error) *pgconn.PgError {
	server, _ := errors.AsType[*pgconn.PgError](err)
	return server
}

// Code returns the SQLSTATE in err's chain, or "".
func Code(err error) string {
	if server := ServerError(err); server != nil {
		return server.Code
	}
	return ""
}

type serverError struct{ *pgconn.PgError }

func describe(server *pgconn.PgError) error { return serverError{server} }

func (e serverError) Error() string {
	text := e.Message
	for _, more := range []string{e.Detail, e.Hint} {
		if more != "" {
			text += "; " + strings.TrimSuffix(more, ".")
		}
	}
	return text + " (SQLSTATE " + e.Code + ")"
}

func (e serverError) Unwrap() error { return e.PgError }

// classify gives a kind to an error from pgconn.
func (s *Session) classify(err error) error {
	if err == nil {
		return nil
	}
	if server := ServerError(err); server != nil {
		return abi.Errorf(kindOf(server), "%w", describe(server))
	}
	if s.conn.IsClosed() {
		return abi.Errorf(abi.Retryable, "lost the connection to %s: %w", s.options.Address, err)
	}
	return err
}

func kindOf(e *pgconn.PgError) abi.ErrorKind {
	switch e.Code {
	case "25006", "25P03", "25P04", "55P03", "55006": // read-only, two timeouts, and locks
		return abi.Retryable
	case "08P01":
		return abi.Fatal
	case "54000": // a row or an index entry is too large
		return abi.BadData
	}
	class := e.Code[:min(2, len(e.Code))]
	switch class {
	case "08", "40", "53", "57", "58":
		return abi.Retryable
	case "21", "22", "23", "27", "44", "P0":
		return abi.BadData
	}
	// A trigger may raise any code, and row-level security uses that of a missing privilege.
	if e.Routine == "exec_stmt_raise" || e.Routine == "ExecWithCheckOptions" {
		return abi.BadData
	}
	switch class {
	case "28", "3D":
		return abi.InvalidConfig
	case "0A", "3F", "42", "55":
		return abi.TargetMismatch
	}
	return abi.Fatal
}
