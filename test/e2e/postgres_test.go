package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

// The connector's own tests run it natively, and in depth. These run it as WebAssembly.

func postgresOptions(server *pgserver.Server, args ...string) rig.Options {
	return rig.Options{Connectors: []string{rig.Postgres}, Args: append(args, "--allow-net", server.Address())}
}

func tableSink(t *testing.T, db *pgserver.TestDatabase, schema batch.Schema, properties ...string) client.Sink {
	return client.Sink{ID: 1, Name: t.Name(), Schema: schema, Properties: rig.With(rig.With(db.Properties("notes"), "connector=postgres"), properties...)}
}

func wantTable(t *testing.T, db *pgserver.TestDatabase, wanted ...string) {
	t.Helper()
	got := db.Rows(`SELECT id || ' ' || note FROM notes ORDER BY id`)
	want(t, "the table", strings.Join(got, ", "), strings.Join(wanted, ", "))
}

func update(oldID int, oldNote string, id int, note string) []change {
	return []change{{batch.UpdateDelete, oldID, oldNote}, {batch.UpdateInsert, id, note}}
}

func TestKeysShiftAndMoveInPostgres(t *testing.T) {
	onEveryEngine(t, postgresOptions(pgserver.Shared(t)), func(t *testing.T, h *rig.Host) {
		for _, setting := range [][]string{
			{"commit.mode=local"}, {"commit.mode=local", "write.batch.size=1"},
			{"commit.mode=coordinated"}, {"commit.mode=coordinated", "write.batch.size=1"},
		} {
			t.Run(strings.Join(setting, ","), func(t *testing.T) {
				db := pgserver.NewDatabase(t)
				db.Exec(`CREATE TABLE notes (id int PRIMARY KEY, note text); INSERT INTO notes VALUES (1, 'a'), (2, 'b'), (3, 'c')`)
				sink := tableSink(t, db, keyedNotes, setting...)
				c, a, b := h.Coordinator(sink), h.Writer(sink), h.Writer(sink)
				shifted, err := tryEpoch(a, 1, changes(t, &notes, update(1, "a", 2, "a")...), changes(t, &notes, update(2, "b", 3, "b")...), changes(t, &notes, update(3, "c", 4, "c")...))
				must(t, err)
				must(t, c.Commit(1, shifted))
				wantTable(t, db, "2 a", "3 b", "4 c")
				if setting[0] == "commit.mode=local" {
					return
				}
				// Keys 2 and 3 trade writers, each deleted by one and written by the other.
				fromA, errA := tryEpoch(a, 2, changes(t, &notes, change{batch.Insert, 2, "from a"}), changes(t, &notes, change{batch.Delete, 3, "b"}))
				fromB, errB := tryEpoch(b, 2, changes(t, &notes, change{batch.Insert, 3, "from b"}), changes(t, &notes, change{batch.Delete, 2, "a"}))
				must(t, errors.Join(errA, errB))
				wantTable(t, db, "2 a", "3 b", "4 c")
				db.Exec(`CREATE TABLE witnessed (name text, transaction xid8);
					CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql AS
						'BEGIN INSERT INTO public.witnessed VALUES (TG_TABLE_NAME, pg_current_xact_id()); RETURN NULL; END';
					CREATE TRIGGER witness AFTER INSERT OR UPDATE OR DELETE ON notes FOR EACH ROW EXECUTE FUNCTION witness();
					CREATE TRIGGER witness AFTER UPDATE ON _sinkhost_commits FOR EACH ROW EXECUTE FUNCTION witness()`)
				must(t, c.Commit(2, fromA, fromB))
				wantTable(t, db, "2 from a", "3 from b", "4 c")
				want(t, "changes", db.Rows(`SELECT count(DISTINCT name) || ' tables in ' || count(DISTINCT transaction) FROM witnessed`), []string{"2 tables in 1"})
			})
		}
	})
}

func TestConnectingToPostgresFromTheSandbox(t *testing.T) {
	server := pgserver.Shared(t)
	onEveryEngine(t, postgresOptions(server), func(t *testing.T, h *rig.Host) {
		db := pgserver.NewDatabase(t)
		db.Exec(`CREATE TABLE notes (id int, note text)`)
		root := filepath.Join(h.Dir, "root.pem")
		must(t, os.WriteFile(root, []byte(server.CA.PEM), 0o666))
		epoch(t, h.Writer(tableSink(t, db, notes, "ssl_mode=verify-full", "ssl.root.cert="+root)), 1, 1)
		epoch(t, h.Writer(client.Sink{ID: 2, Schema: notes, Properties: map[string]string{
			"connector": "jdbc", "type": "append-only", "table.name": "notes",
			"jdbc.url": fmt.Sprintf("jdbc:postgresql://%s/%s?user=%s&password=%s", server.Address(), db.Name, pgserver.User, server.Password),
		}}), 1, 2)
		wantTable(t, db, "1 note 1", "2 note 2")

		for property, c := range map[string]struct {
			code  codes.Code
			words string
		}{
			"port=1":                       {codes.PermissionDenied, "--allow-net 127.0.0.1:1"},
			"ssl.root.cert=/elsewhere/pem": {codes.PermissionDenied, "--allow-dir /elsewhere"},
			"ssl_mode=verify-full":         {codes.InvalidArgument, "certificate"},
			"password=wrong":               {codes.InvalidArgument, "password"},
			"table=missing":                {codes.FailedPrecondition, "missing"},
		} {
			_, err := h.Client().OpenWriter(t.Context(), tableSink(t, db, notes, property))
			rig.WantStatus(t, err, c.code, c.words)
		}
		_, err := h.Client().OpenWriter(t.Context(), client.Sink{Schema: notes, Properties: map[string]string{"connector": "jdbc", "jdbc.url": "jdbc:sqlserver://db;password=x"}})
		rig.WantStatus(t, err, codes.Unimplemented, "jdbc:sqlserver")

		_, err = tryEpoch(h.Writer(tableSink(t, db, notes, "primary_key=id", "type=append-only")), 1,
			changes(t, &notes, change{batch.Insert, 5, "ab"}, change{batch.Insert, 6, "ab\x00cd"}))
		rig.WantStatus(t, err, codes.InvalidArgument, `row 2 with key (id=6), column "note"`)
		wantTable(t, db, "1 note 1", "2 note 2")
	})
}

func TestARestartOfPostgresOnlySlowsACheckpoint(t *testing.T) {
	server := pgserver.Private(t, pgserver.Options{})
	h := rig.Start(t, postgresOptions(server))
	for _, mode := range []string{"local", "coordinated"} {
		t.Run(mode, func(t *testing.T) {
			db := server.NewDatabase(t)
			db.Exec(`CREATE TABLE notes (id int, note text)`)
			sink := tableSink(t, db, notes, "commit.mode="+mode, "write.batch.size=1")
			c, w := h.Coordinator(sink), h.Writer(sink)
			must(t, w.Write(1, inserts(t, 1)))
			holder := map[string]string{"local": "notes", "coordinated": "_sinkhost_staged"}[mode]
			rig.Eventually(t, "the row is at the target", func() bool { return db.Rows(`SELECT count(*) FROM ` + holder)[0] == "1" })

			healed := strings.Count(h.Log(), "healing")
			must(t, server.Crash())
			_, err := h.Client().OpenWriter(t.Context(), sink)
			rig.WantStatus(t, err, codes.Unavailable, server.Address())
			must(t, w.Write(1, inserts(t, 2)))
			rig.Eventually(t, "the host notices", func() bool { return strings.Count(h.Log(), "healing") > healed })
			must(t, server.Start())
			must(t, c.Commit(1, epoch(t, w, 1, 3)))
			wantTable(t, db, "1 note 1", "2 note 2", "3 note 3")
			if mode == "coordinated" {
				want(t, "staged", db.Rows(`SELECT count(*) FROM _sinkhost_staged`), []string{"0"})
			}
		})
	}
}

func TestRowsThatPostgresRejectsAtCommit(t *testing.T) {
	db := pgserver.NewDatabase(t)
	h := rig.Start(t, postgresOptions(db.Server))
	db.Exec(`CREATE TABLE notes (id int, note text CONSTRAINT polite CHECK (note <> 'bad'))`)
	sink := tableSink(t, db, notes, "commit.mode=coordinated")
	staged := epoch(t, h.Writer(sink), 1, 1, -2, 3, -4)
	rig.WantStatus(t, h.Coordinator(sink).Commit(1, staged), codes.Internal, "id=2", "polite")
	wantTable(t, db)

	sink.Properties["on_error"] = "dead-letter"
	c := h.Coordinator(sink)
	must(t, errors.Join(c.Commit(1, staged), c.Close()))
	wantTable(t, db, "1 note 1", "3 note 3")
	wantLetters(t, h, sink.Name, 2, 4)

	db.Exec(`ALTER TABLE notes DROP CONSTRAINT polite`)
	password := "password=" + db.Server.Password
	h.Sink("dead-letters", "feed", sink.Name, "--all", "--set", password)
	wantTable(t, db, "1 note 1", "2 bad", "3 note 3", "4 bad")

	h.Crash() // ends the writer's stream
	h.Sink("forget", sink.Name, "--set", password)
	want(t, "markers", db.Rows(`SELECT count(*) FROM _sinkhost_commits`), []string{"0"})
}

func TestAHostPausedInsideItsCommitDoesNotBlockItsSuccessor(t *testing.T) {
	db := pgserver.NewDatabase(t)
	options := postgresOptions(db.Server, "--state", pgserver.NewDatabase(t).URL())
	first, second := rig.Start(t, options), rig.Start(t, options)
	db.Exec(`CREATE TABLE notes (id int, note text);
		CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END';
		CREATE TRIGGER gate AFTER INSERT ON notes EXECUTE FUNCTION gate()`)
	sink := tableSink(t, db, notes, "commit.mode=coordinated", "idle_in_transaction_timeout=1s")
	staged, old := epoch(t, second.Writer(sink), 1, 1), first.Coordinator(sink)
	gate := db.Conn()
	_, err := gate.Exec(t.Context(), `SELECT pg_advisory_lock(7)`)
	must(t, err)
	woken := make(chan error)
	go func() { woken <- old.Commit(1, staged) }()
	rig.Eventually(t, "the commit is at the gate", func() bool {
		return db.Rows(`SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted`)[0] == "1"
	})
	first.Signal(syscall.SIGSTOP)
	_, err = gate.Exec(t.Context(), `SELECT pg_advisory_unlock(7)`)
	must(t, err)

	must(t, second.Coordinator(sink).Commit(2, staged, epoch(t, second.Writer(sink), 2, 2)))
	first.Signal(syscall.SIGCONT)
	rig.WantStatus(t, <-woken, codes.Aborted, "coordinator")
	wantTable(t, db, "1 note 1", "2 note 2")
}
