// Package session runs transactions on one connection to MySQL or MariaDB, which it replaces when that
// is lost, and gives every failure its kind.
package session

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sinkhost/sinkhost/abi"
)

// Session connects on first use.
type Session struct {
	options Options
	conn    *conn
	warned  bool
}

// New returns a session that is not connected yet.
func New(options Options) *Session { return &Session{options: options} }

// Close ends the connection. The session can still be used.
func (s *Session) Close() error {
	if s.conn != nil {
		_ = s.conn.Close() // a farewell to a server that has left is no failure
		s.conn = nil
	}
	return nil
}

// maxTries bounds the repeats after deadlocks. The host's healing takes over from there.
const maxTries = 8

// Transact runs work in a transaction and commits it. After a deadlock, or if a connection that had been
// waiting turns out to be dead, it runs work again. The error is abi.OutcomeUnknown only if COMMIT was
// sent and may have been carried out.
func (s *Session) Transact(ctx context.Context, work func(*Tx) error) error {
	for try := 1; ; try++ {
		reused := s.conn != nil
		if !reused {
			if err := s.connect(ctx); err != nil {
				return err
			}
		}
		tx := &Tx{conn: s.conn, Server: s.conn.Server, ctx: ctx, address: s.options.Address}
		// The server ends the session of a host that stalls, and with it the transaction's locks.
		seconds := int((s.options.IdleTimeout + time.Second - 1) / time.Second)
		_, err := tx.Exec(fmt.Sprintf("SET wait_timeout = %d, net_read_timeout = %[1]d, net_write_timeout = %[1]d", seconds))
		if err != nil {
			if _ = s.Close(); reused {
				continue
			}
			return err
		}
		if err = work(tx); err == nil {
			err = tx.commit()
		}
		s.finish(tx, err != nil)
		if code := Code(err); code != codeDeadlock && code != codeReprepare || try == maxTries {
			return err
		}
		time.Sleep(rand.N(5 * time.Millisecond << try))
	}
}

func (tx *Tx) commit() error {
	_, err := tx.Exec("COMMIT")
	// A cluster reports a conflict with another node as a deadlock, and has then rolled back.
	if err == nil || Code(err) == codeDeadlock {
		return err
	}
	return abi.Errorf(abi.OutcomeUnknown, "COMMIT may or may not have been carried out: %w", err)
}

// finish leaves the connection without a lock, or closes it, which has the same effect.
func (s *Session) finish(tx *Tx, failed bool) {
	var err error
	if failed {
		_, err = tx.Exec("ROLLBACK")
	}
	if err == nil && tx.label != "" {
		_, err = tx.Exec("DO RELEASE_LOCK(?)", tx.label)
	}
	if err == nil {
		_, err = tx.Exec("SET wait_timeout = DEFAULT")
	}
	if err != nil {
		_ = s.Close()
	}
}
