package journal

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/sinkhost/sinkhost/abi"
)

// sessionSettings make commits durable whatever the role's defaults are, and free the row locks of
// a host that is paused in mid-transaction.
const sessionSettings = `
	SET idle_in_transaction_session_timeout = '5s';
	SET default_transaction_isolation = 'read committed';
	SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'`

func openPostgres(url string) (*sql.DB, dialect, error) {
	d := dialect{
		now:        `(extract(epoch FROM statement_timestamp()) * 1000)::bigint`,
		lockRow:    ` FOR NO KEY UPDATE`,
		lockSchema: `SELECT pg_advisory_xact_lock(hashtext('sinkhost_migrations'))`,
		shared:     true,
		explain:    explainPostgres,
	}
	config, err := pgx.ParseConfig(url)
	if err != nil || !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		// The URL and the parser's error are left out, since they may hold a password.
		return nil, d, errors.New("--state is not a URL such as postgres://user:password@host:5432/database")
	}
	if d.password = config.Password; config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sessionSettings)
		return err
	}))
	db.SetMaxOpenConns(8)
	db.SetMaxIdleConns(8)
	return db, d, nil
}

func explainPostgres(err error) error {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case !ok:
		return abi.Errorf(abi.Retryable, "the journal's database cannot be reached: %w", err)
	case failure.Code == "53100":
		return abi.Errorf(abi.Exhausted, "the journal cannot be written: its database's disk is full: %w", err)
	case strings.HasPrefix(failure.Code, "XX"):
		return abi.Errorf(abi.Fatal, "the journal's database is damaged: %w", err)
	}
	for _, passing := range []string{"08", "25P03", "25006", "40", "53", "57"} {
		if strings.HasPrefix(failure.Code, passing) {
			return abi.Errorf(abi.Retryable, "the journal's database is not available: %w", err)
		}
	}
	return abi.Errorf(abi.Fatal, "the journal's database refused: %w", err)
}
