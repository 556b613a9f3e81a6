package pgserver

import (
	"os"
	"slices"
	"strings"
	"testing"
)

func TestMain(m *testing.M) { os.Exit(Main(m)) }

func TestSharedServerIsStockAndDatabasesAreApart(t *testing.T) {
	first, second := NewDatabase(t), NewDatabase(t)
	first.Exec("CREATE TABLE t (n int)")
	got := second.Rows(`SELECT to_regclass('t'), '', current_setting('fsync'), current_setting('ssl'),
		current_setting('max_prepared_transactions'), current_setting('server_encoding')`)
	if want := []string{"NULL||on|on|0|UTF8"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPrivateServerKeepsDataThroughRestartAndCrash(t *testing.T) {
	server := Private(t, Options{Settings: []string{"work_mem = '5MB'"}})
	db := server.NewDatabase(t)
	db.Exec("CREATE TABLE t AS SELECT 1 AS n")
	if err := server.Restart(); err != nil {
		t.Fatal(err)
	}
	db.Exec("INSERT INTO t VALUES (2)")
	if err := server.Crash(); err != nil {
		t.Fatal(err)
	}
	if err := db.Run(t.Context(), "SELECT 1"); err == nil {
		t.Fatal("a stopped server answered")
	}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	if got := db.Rows("SELECT sum(n), current_setting('work_mem') FROM t"); got[0] != "3|5MB" {
		t.Errorf("got %q", got)
	}
}

func TestWrongBinaryFolderIsNamed(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("SINKHOST_PG_BIN", dir)
	if _, err := Launch(Options{}); err == nil || !strings.Contains(err.Error(), dir) {
		t.Errorf("got %v", err)
	}
}
