package pgcdc

import (
	"bytes"
	"context"
	"maps"
	"strconv"
	"sync"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/pgconnect"
)

// settings make the snapshot and the stream spell values alike, whatever the role's defaults are. With
// row_security off, a policy that would hide rows is an error.
var settings = map[string]string{
	"client_encoding": "UTF8", "DateStyle": "ISO, YMD", "IntervalStyle": "postgres", "TimeZone": "UTC", "extra_float_digits": "3",
	"bytea_output": "hex", "search_path": "pg_catalog", "row_security": "off",
	"statement_timeout": "0", "idle_in_transaction_session_timeout": "0", "default_transaction_isolation": "read committed",
}

// The end of the log: as far as the stream can read, and with the commits that are not on disk yet.
const (
	flushedLSN  = `CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_flush_lsn() END`
	insertedLSN = `CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_insert_lsn() END`
)

func connectForReplication(ctx context.Context, env *source.Env) (*pgconn.PgConn, error) {
	with := maps.Clone(settings)
	with["replication"] = "database"
	return pgconnect.Connect(ctx, env, with)
}

// session is a connection that is made when it is needed. Queries outside a transaction may come from
// several goroutines.
type session struct {
	env  *source.Env
	mu   sync.Mutex
	conn *pgconn.PgConn
}

// row holds text, and nil for NULL. A column that the server has not sent reads as NULL.
type row [][]byte

func (r row) text(i int) string {
	if i >= len(r) {
		return ""
	}
	return string(r[i])
}

func (r row) yes(i int) bool { return r.text(i) == "t" }

func (r row) number(i int) int64 {
	n, _ := strconv.ParseInt(r.text(i), 10, 64)
	return n
}

func (r row) lsn(i int) (l lsn) {
	_ = l.UnmarshalText([]byte(r.text(i))) // NULL is 0
	return l
}

// each streams a query's rows, which last for the call. An error of visit is returned as it is.
func (s *session) each(ctx context.Context, doing, sql string, args []string, formats []int16, visit func(row) error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.conn == nil {
		if s.conn, err = pgconnect.Connect(ctx, s.env, settings); err != nil {
			return err
		}
	}
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = append([]byte{}, arg...)
	}
	result := s.conn.ExecParams(ctx, sql, params, nil, nil, formats)
	for result.NextRow() {
		if err := visit(result.Values()); err != nil {
			_ = s.conn.Conn().Close() // or else the rest of the rows would be read
			_, _ = result.Close()
			s.disconnect()
			return err
		}
	}
	if _, err = result.Close(); s.conn.IsClosed() {
		s.disconnect()
	}
	return pgconnect.Explain(doing, err)
}

// maxAnswer bounds the rows of an answer that is held in memory, but for the last.
const maxAnswer = 16 << 20

func (s *session) query(ctx context.Context, doing, sql string, args ...string) (rows []row, err error) {
	size := 0
	err = s.each(ctx, doing, sql, args, nil, func(values row) error {
		if size += 24; size > maxAnswer {
			return abi.Errorf(abi.TargetMismatch, "%s: the server's answer is above %d MiB", doing, maxAnswer>>20)
		}
		kept := make(row, len(values))
		for i, value := range values {
			kept[i], size = bytes.Clone(value), size+24+len(value)
		}
		rows = append(rows, kept)
		return nil
	})
	return rows, err
}

// one returns the first row, or nil.
func (s *session) one(ctx context.Context, doing, sql string, args ...string) (row, error) {
	rows, err := s.query(ctx, doing, sql, args...)
	if len(rows) == 0 {
		return nil, err
	}
	return rows[0], err
}

func (s *session) lsn(ctx context.Context, which string) (lsn, error) {
	r, err := s.one(ctx, "asking for the end of the log", "SELECT "+which)
	return r.lsn(0), err
}

func (s *session) disconnect() {
	if s.conn != nil {
		pgconnect.Close(s.conn)
		s.conn = nil
	}
}

func (s *session) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disconnect()
}

func oidText(oid uint32) string { return strconv.FormatUint(uint64(oid), 10) }
