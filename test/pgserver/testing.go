package pgserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
)

var shared struct {
	hooked  bool
	options Options
	once    sync.Once
	server  *Server
	err     error
}

// Main runs a package's tests and then removes the shared server, if one was started:
//
//	func TestMain(m *testing.M) { os.Exit(pgserver.Main(m)) }
//
// The server has the given settings, as in Options.
func Main(m *testing.M, settings ...string) int {
	shared.hooked, shared.options = true, Options{Settings: settings}
	code := m.Run()
	if shared.server != nil {
		if err := shared.server.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
	return code
}

// Shared returns the test package's server, starting it on first use. Do not stop it; see Private.
//
// It skips the test under -short, and when Postgres is not installed unless CI is "true".
func Shared(t testing.TB) *Server {
	t.Helper()
	skipIfShort(t)
	if !shared.hooked {
		t.Fatal("call pgserver.Main from this package's TestMain, so that the server is removed")
	}
	shared.once.Do(func() { shared.server, shared.err = Launch(shared.options) })
	checkLaunch(t, shared.err)
	return shared.server
}

// Private returns a server that only this test uses, and skips like Shared.
func Private(t testing.TB, options Options) *Server {
	t.Helper()
	skipIfShort(t)
	server, err := Launch(options)
	checkLaunch(t, err)
	t.Cleanup(func() {
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})
	return server
}

func skipIfShort(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs Postgres, which -short leaves out")
	}
}

func checkLaunch(t testing.TB, err error) {
	t.Helper()
	switch {
	case errors.Is(err, ErrNoBinaries) && os.Getenv("CI") != "true":
		t.Skipf("%v; run `make test`, or install Postgres", err)
	case err != nil:
		t.Fatal(err)
	}
}

// TestDatabase is a database that lasts as long as one test. Its methods fail that test, and are
// for the test's own goroutine.
type TestDatabase struct {
	*Database
	t    testing.TB
	conn *pgx.Conn
}

// NewDatabase returns an empty database on the shared server.
func NewDatabase(t testing.TB) *TestDatabase {
	t.Helper()
	return Shared(t).NewDatabase(t)
}

// NewDatabase returns an empty database on this server.
func (s *Server) NewDatabase(t testing.TB) *TestDatabase {
	t.Helper()
	database, err := s.CreateDatabase(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	d := &TestDatabase{Database: database, t: t}
	t.Cleanup(func() {
		if d.conn != nil {
			_ = d.conn.Close(context.Background())
		}
		_ = database.Drop(context.Background()) // only to save space, and the server may be stopped
	})
	return d
}

// Conn returns the test's own connection, which is replaced if the server has dropped it.
func (d *TestDatabase) Conn() *pgx.Conn {
	d.t.Helper()
	if d.conn == nil || d.conn.Ping(d.t.Context()) != nil {
		conn, err := d.Connect(d.t.Context())
		if err != nil {
			d.t.Fatal(err)
		}
		d.conn = conn
	}
	return d.conn
}

// Exec runs one or more statements.
func (d *TestDatabase) Exec(sql string) {
	d.t.Helper()
	if _, err := d.Conn().Exec(d.t.Context(), sql); err != nil {
		d.t.Fatalf("%v\nin: %s", err, sql)
	}
}

// Rows returns a query's rows in Postgres's text form, with "|" between values and "NULL" for NULL.
func (d *TestDatabase) Rows(sql string) []string {
	d.t.Helper()
	result := d.Conn().PgConn().ExecParams(d.t.Context(), sql, nil, nil, nil, nil).Read()
	if result.Err != nil {
		d.t.Fatalf("%v\nin: %s", result.Err, sql)
	}
	rows := make([]string, len(result.Rows))
	for i, row := range result.Rows {
		values := make([]string, len(row))
		for c, value := range row {
			if values[c] = string(value); value == nil {
				values[c] = "NULL"
			}
		}
		rows[i] = strings.Join(values, "|")
	}
	return rows
}
