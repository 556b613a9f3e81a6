// Package journal is the host's durable memory of what each sink has staged and committed. It lives
// in SQLite under the data folder, or in a Postgres database that several hosts share. Every change
// is one transaction that is durable when its method returns; the database does all the agreeing.
package journal

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkhost/sinkhost/internal/randomid"
)

// Config says where the journal is.
type Config struct {
	// Dir is this process's own folder. It is locked, and holds the SQLite file if there is one.
	Dir string
	// Postgres, if set, is the URL of a shared journal.
	Postgres string
	// History is how many commits of each sink are remembered. The default is 1,000.
	History int64
	Log     *slog.Logger
}

// Journal is an open journal. It is safe for concurrent use.
type Journal struct {
	db      *sql.DB
	dialect dialect
	history int64
	log     *slog.Logger
	dir     string
	lock    *lockFile
	// modules keeps the files of modules in step with their rows.
	modules sync.Mutex
	// sealing keeps two keys from being made.
	sealing sync.Mutex
	// host identifies this process among those that share the journal.
	host      string
	stopLease context.CancelFunc
	leasing   sync.WaitGroup
	// handovers counts the coordinators that have come and gone in this process.
	handovers atomic.Uint64
}

// Open locks the folder, opens the journal and brings its schema up to date.
func Open(ctx context.Context, config Config) (*Journal, error) {
	if err := os.MkdirAll(config.Dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := takeLock(filepath.Join(config.Dir, lockName))
	if err != nil {
		return nil, err
	}
	j := &Journal{history: config.History, log: config.Log, dir: config.Dir, lock: lock, host: randomid.New(), stopLease: func() {}}
	if j.history == 0 {
		j.history = 1000
	}
	if config.Postgres != "" {
		j.db, j.dialect, err = openPostgres(config.Postgres)
	} else {
		j.db, j.dialect, err = openSQLite(ctx, filepath.Join(config.Dir, "journal.db"), lock.previous != "")
	}
	if err != nil {
		lock.release()
		return nil, err
	}
	if err = j.migrate(ctx); err == nil {
		err = j.join(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, j.release())
	}
	return j, nil
}

// Close tells other hosts that this one has gone, and unlocks the folder.
func (j *Journal) Close() error {
	j.stopLease()
	j.leasing.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_ = j.exec(ctx, `DELETE FROM sinkhost_hosts WHERE id = $1`, j.host) // or else the lease runs out
	return j.release()
}

func (j *Journal) release() error {
	defer j.lock.release()
	return j.db.Close()
}

// operationTimeout keeps a journal that has stopped answering from holding a stream for ever.
const operationTimeout = 30 * time.Second

// txn is a transaction that remembers its first error and does nothing after it, so that a series
// of statements needs one check.
type txn struct {
	ctx context.Context
	tx  *sql.Tx
	err error
}

// exec returns the number of rows changed.
func (t *txn) exec(query string, args ...any) (changed int64) {
	if t.err != nil {
		return 0
	}
	var result sql.Result
	if result, t.err = t.tx.ExecContext(t.ctx, query, args...); t.err == nil {
		changed, t.err = result.RowsAffected()
	}
	return changed
}

// each scans every row into dest and calls visit.
func (t *txn) each(query string, args, dest []any, visit func()) {
	if t.err != nil {
		return
	}
	rows, err := t.tx.QueryContext(t.ctx, query, args...)
	if t.err = err; err != nil {
		return
	}
	defer rows.Close()
	for rows.Next() {
		if t.err = rows.Scan(dest...); t.err != nil {
			return
		}
		visit()
	}
	t.err = rows.Err()
}

// one scans the only row, if there is one, into dest.
func (t *txn) one(query string, args []any, dest ...any) (found bool) {
	t.each(query, args, dest, func() { found = true })
	return found
}

func args(values ...any) []any { return values }

// transact commits what work does, unless a statement fails or work returns a refusal. A failed
// statement wins, since work then decided on results that it never got.
func (j *Journal) transact(ctx context.Context, work func(t *txn) error) error {
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	tx, err := j.db.BeginTx(ctx, nil)
	if err != nil {
		return j.failure(err)
	}
	defer func() { _ = tx.Rollback() }()
	t := &txn{ctx: ctx, tx: tx}
	refusal := work(t)
	switch {
	case t.err != nil:
		return j.failure(t.err)
	case refusal != nil:
		return refusal
	}
	return j.failure(tx.Commit())
}

func (j *Journal) exec(ctx context.Context, query string, values ...any) error {
	return j.transact(ctx, func(t *txn) error {
		t.exec(query, values...)
		return nil
	})
}

func (j *Journal) failure(err error) error {
	if err == nil {
		return nil
	}
	return j.dialect.explain(err)
}

// dialect is all that differs between the two databases.
type dialect struct {
	// now is the database's clock in Unix milliseconds, so that hosts need not agree on the time.
	now string
	// lockRow ends a SELECT whose row the transaction is about to depend on.
	lockRow string
	// lockSchema keeps two hosts from migrating at once.
	lockSchema string
	shared     bool
	// password is what every host of a shared journal knows, and a copy of the journal does not tell.
	password string
	explain  func(error) error
}

// stored maps an epoch onto a signed column and keeps the order of epochs.
func stored(epoch uint64) int64 { return int64(epoch ^ 1<<63) }

// epochColumn scans what stored wrote. NULL leaves it unset.
type epochColumn struct {
	value uint64
	set   bool
}

func (e *epochColumn) Scan(src any) error {
	n, ok := src.(int64)
	if !ok && src != nil {
		return fmt.Errorf("an epoch is stored as a %T", src)
	}
	if *e = (epochColumn{}); ok {
		*e = epochColumn{uint64(n) ^ 1<<63, true}
	}
	return nil
}

func (e epochColumn) pointer() *uint64 {
	if !e.set {
		return nil
	}
	return &e.value
}
