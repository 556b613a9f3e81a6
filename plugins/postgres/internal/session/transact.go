package session

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sinkhost/sinkhost/abi"
)

const (
	maxAttempts = 5
	// maxPrepared bounds the statements that a connection keeps, since their SQL follows the data.
	maxPrepared = 256
	// lookupTime is how long the outcome of a commit is looked for.
	lookupTime = 10 * time.Second
)

// identity names a transaction. After a crash or a failover a server may give the same id to
// another one, so the id counts only together with the server's life.
type identity struct {
	xid, life string
}

// serverLife changes with a restart, and also when the server recovers from the crash of one of its
// processes, which keeps the start time but resets the statistics.
const serverLife = `concat(extract(epoch FROM pg_postmaster_start_time()), ' ',
	extract(epoch FROM pg_stat_get_bgwriter_stat_reset_time()))`

// beginSQL pins what conversions and durability depend on, whatever the role or database sets.
const beginSQL = `BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL DateStyle = 'ISO, MDY'; SET LOCAL IntervalStyle = postgres; SET LOCAL TimeZone = 'UTC';
SET LOCAL extra_float_digits = 3; SET LOCAL array_nulls = on; SET LOCAL xmloption = content;
SET LOCAL standard_conforming_strings = on; SET LOCAL client_min_messages = error; SET LOCAL jit = off;
SET LOCAL idle_in_transaction_session_timeout = %d; %s
SELECT CASE WHEN current_setting('transaction_read_only') = 'off' THEN pg_current_xact_id() END, ` + serverLife + `,
	CASE WHEN current_setting('synchronous_commit') = 'off' THEN set_config('synchronous_commit', 'on', true) END`

// Transact runs work in a transaction and commits it. It runs work again after a deadlock or a lost
// connection, but only when the earlier run is known not to have committed.
func (s *Session) Transact(ctx context.Context, work func(*Tx) error) error {
	for attempt := 1; ; attempt++ {
		again, err := s.transactOnce(ctx, work)
		if !again || attempt == maxAttempts || ctx.Err() != nil {
			return err
		}
		sleep(ctx, rand.N(time.Duration(attempt*attempt)*10*time.Millisecond))
	}
}

func (s *Session) transactOnce(ctx context.Context, work func(*Tx) error) (again bool, err error) {
	if err := s.connect(ctx); err != nil {
		return false, err
	}
	tx := &Tx{session: s, ctx: ctx}
	id, err := tx.begin()
	if err == nil {
		err = work(tx)
	}
	if unfinished := tx.Wait(); err == nil {
		err = unfinished
	}
	if err != nil {
		lost := s.conn.IsClosed()
		// A read-only server may have been replaced by one that a new connection would reach.
		if lost || Code(err) == "25006" || id.xid == "" || tx.Exec("ROLLBACK") != nil {
			s.abandon(id)
		}
		return abi.KindOf(err) == abi.Retryable && (lost || isContention(err)), err
	}
	return s.commit(tx, id)
}

func isContention(err error) bool { return Code(err) == "40001" || Code(err) == "40P01" }

func (tx *Tx) begin() (identity, error) {
	s, extra := tx.session, ""
	if timeout := s.options.StatementTimeout; timeout > 0 {
		extra = fmt.Sprintf("SET LOCAL statement_timeout = %d;", timeout.Milliseconds())
	}
	if len(s.prepared) > maxPrepared {
		extra += "DEALLOCATE ALL;"
		clear(s.prepared)
	}
	results, err := s.conn.Exec(tx.ctx, fmt.Sprintf(beginSQL, s.options.IdleTimeout.Milliseconds(), extra)).ReadAll()
	if err != nil {
		return identity{}, s.classify(err)
	}
	if len(results) == 0 || len(results[len(results)-1].Rows) != 1 || len(results[len(results)-1].Rows[0]) < 2 {
		return identity{}, fmt.Errorf("the server at %s did not name the transaction", s.options.Address)
	}
	row := results[len(results)-1].Rows[0]
	if row[0] == nil {
		return identity{}, abi.Errorf(abi.Retryable, "the server at %s is read-only; connect to the primary", s.options.Address)
	}
	id, orphan := identity{xid: string(row[0]), life: string(row[1])}, s.orphan
	if s.orphan = (identity{}); orphan.life == id.life {
		// If this is not allowed, the server's idle timeout ends the orphan instead.
		if err := tx.Try(func() error { return tx.endOrphan(orphan) }); abi.KindOf(err) == abi.Retryable {
			return id, err
		}
	}
	return id, nil
}

// endOrphan ends our own transaction if it waits for a client that is gone, and so frees its locks.
func (tx *Tx) endOrphan(id identity) error {
	_, err := tx.Query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE backend_xid::text = ($1::numeric % 4294967296)::text AND wait_event = 'ClientRead' AND `+serverLife+` = $2`,
		id.xid, id.life)
	return err
}

func (s *Session) abandon(id identity) {
	if id.xid != "" {
		s.orphan = id
	}
	_ = s.Close()
}

func (s *Session) commit(tx *Tx, id identity) (again bool, err error) {
	results, err := s.conn.Exec(tx.ctx, "COMMIT").ReadAll()
	err = s.classify(err)
	switch {
	case err == nil && len(results) == 1 && results[0].CommandTag.String() == "COMMIT":
		return false, nil
	case err == nil:
		return false, fmt.Errorf("the server at %s rolled the transaction back instead of committing it", s.options.Address)
	case s.conn.IsClosed() || Code(err) == "" || Code(err)[0] == '0' || Code(err) == "40003":
		// A pooler that lost the server reports that as an ordinary error of class 08.
		s.abandon(id)
	case abi.KindOf(err) == abi.BadData:
		return false, abi.Errorf(abi.BadData, "%w: %w", ErrAtCommit, err)
	default:
		return isContention(err), err
	}
	switch s.lookUp(tx.ctx, id) {
	case "committed":
		return false, nil
	case "aborted":
		return true, abi.Errorf(abi.Retryable, "the transaction did not commit: %w", err)
	default:
		return false, abi.Errorf(abi.OutcomeUnknown, "cannot tell whether transaction %s committed: %w", id.xid, err)
	}
}

// lookUp returns "committed", "aborted", or "" if the server cannot say in time.
func (s *Session) lookUp(ctx context.Context, id identity) string {
	ctx, cancel := context.WithTimeout(ctx, lookupTime)
	defer cancel()
	for pause := 10 * time.Millisecond; ctx.Err() == nil; pause = min(2*pause, time.Second) {
		status, life, err := s.status(ctx, id)
		switch {
		case err != nil:
			if _ = s.Close(); abi.KindOf(err) != abi.Retryable {
				return ""
			}
		case life != id.life:
			return ""
		case status != "in progress":
			return status
		}
		sleep(ctx, pause)
	}
	return ""
}

func (s *Session) status(ctx context.Context, id identity) (status, life string, err error) {
	if err := s.connect(ctx); err != nil {
		return "", "", err
	}
	tx := &Tx{session: s, ctx: ctx}
	rows, err := tx.Query(`SELECT pg_xact_status($1), `+serverLife, id.xid)
	if err != nil {
		return "", "", err
	}
	if rows[0][0] == "in progress" {
		_ = tx.endOrphan(id) // a failure shows in the next look-up
	}
	return rows[0][0], rows[0][1], nil
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
