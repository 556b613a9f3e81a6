package journal

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/sinkhost/sinkhost/abi"
)

func openSQLite(ctx context.Context, path string, used bool) (*sql.DB, dialect, error) {
	d := dialect{
		now:     `CAST(unixepoch('subsec') * 1000 AS INTEGER)`,
		explain: func(err error) error { return explainSQLite(path, err) },
	}
	// SQLite would take an empty file for a new database. Ours is empty only during its first start.
	if info, err := os.Stat(path); used && err == nil && info.Size() == 0 {
		return nil, d, damaged(path, errors.New("the file is empty"))
	}
	options := url.Values{"_pragma": {
		"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)", "foreign_keys(ON)", "journal_size_limit(8388608)",
	}}
	source := url.URL{Scheme: "file", OmitHost: true, Path: path, RawQuery: options.Encode()}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, d, d.explain(err)
	}
	db.SetMaxOpenConns(1) // SQLite has one writer, and so transactions need no row locks
	var verdict string
	if err = db.QueryRowContext(ctx, `PRAGMA integrity_check(1)`).Scan(&verdict); err != nil {
		err = d.explain(err)
	} else if verdict != "ok" {
		err = damaged(path, errors.New(verdict))
	}
	if err != nil {
		_ = db.Close()
		return nil, d, err
	}
	return db, d, nil
}

func explainSQLite(path string, err error) error {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		switch failure.Code() & 0xff {
		case codes.SQLITE_FULL:
			return abi.Errorf(abi.Exhausted, "the journal %s cannot be written: its disk is full", path)
		case codes.SQLITE_IOERR:
			return abi.Errorf(abi.Fatal, "the journal %s cannot be read or written; its disk may be full or failing: %w", path, err)
		case codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB:
			return damaged(path, err)
		}
	}
	return abi.Errorf(abi.Fatal, "the journal %s failed: %w", path, err)
}

func damaged(path string, cause error) error {
	return abi.Errorf(abi.Fatal, "the journal %s is damaged (%w); see \"A lost or damaged journal\" in docs/delivery.md", path, cause)
}
