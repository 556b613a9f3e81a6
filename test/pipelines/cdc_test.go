package pipelines

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sinkhost/sinkhost/test/hostproc"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

// capture is a database that is read, and one that is written.
type capture struct {
	*job
	from, to *pgserver.TestDatabase
}

func newCapture(t *testing.T, setUp string) *capture {
	return captureOn(t, pgserver.Shared(t), setUp)
}

func captureOn(t *testing.T, server *pgserver.Server, setUp string) *capture {
	t.Helper()
	c := &capture{from: server.NewDatabase(t), to: pgserver.NewDatabase(t)}
	c.from.Exec(setUp)
	t.Cleanup(func() { // after the job's processes are killed
		rig.Eventually(t, "the slots are dropped", func() bool {
			return c.from.Run(context.Background(), `SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()`) == nil
		})
	})
	c.job = newJob(t)
	return c
}

func (c *capture) source(tables string, more ...string) props {
	return rig.With(props{
		"connector": "postgres-cdc", "hostname": pgserver.Host, "port": strconv.Itoa(c.from.Server.Port), "username": pgserver.User,
		"password": c.from.Server.Password, "database.name": c.from.Name, "table.name": tables,
	}, more...)
}

// mirror is a sink that makes tables of the source's names.
func (c *capture) mirror(more ...string) props {
	return intoTable(c.to, "{table}", append([]string{"create_table_if_not_exists=true"}, more...)...)
}

// converge waits until a query has the same answer at both ends.
func (c *capture) converge(p *hostproc.Process, query string) {
	c.t.Helper()
	defer func() {
		if c.t.Failed() && c.to.Run(context.Background(), query) == nil {
			c.t.Logf("the source has %.1000q\nthe target has %.1000q", c.from.Rows(query), c.to.Rows(query))
		}
	}()
	c.Until(p, "the target equals the source", func() bool {
		return c.to.Run(c.t.Context(), query) == nil && slices.Equal(c.from.Rows(query), c.to.Rows(query))
	})
}

// streaming waits until the snapshot is over.
func (c *capture) streaming(p *hostproc.Process) {
	c.t.Helper()
	c.Until(p, "the stream runs", func() bool {
		return len(c.from.Rows(`SELECT FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid WHERE database = current_database()`)) > 0
	})
}

// keepWriting runs transactions until the result is called.
func keepWriting(t *testing.T, db *pgserver.TestDatabase, writers int, transaction func(r *rand.Rand, writer, n int) string) (stop func()) {
	stopped := make(chan struct{})
	var writing sync.WaitGroup
	for writer := range writers {
		conn, err := db.Connect(t.Context())
		must(t, err)
		writing.Go(func() {
			defer conn.Close(context.Background())
			r := rand.New(rand.NewPCG(uint64(writer), 2))
			for n := 0; ; n++ {
				select {
				case <-stopped:
					return
				default:
				}
				if _, err := conn.Exec(context.Background(), transaction(r, writer, n)+"; SELECT pg_sleep(0.002)"); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	stop = sync.OnceFunc(func() {
		close(stopped)
		writing.Wait()
	})
	t.Cleanup(stop)
	return stop
}

// replay applies a changelog of id and n, and fails on any change that a lost or doubled one would cause.
func replay(t *testing.T, lines []string) (rows []string) {
	t.Helper()
	table := map[string]string{}
	for _, change := range fields(t, lines, "op", "id", "n") {
		parts := strings.Split(change, "|")
		op, id, n := parts[0], parts[1], parts[2]
		held, there := table[id]
		if removes := strings.HasSuffix(op, "Delete"); removes != there || removes && held != n {
			t.Fatalf("%s does not follow: the row is %q", change, held)
		} else if removes {
			delete(table, id)
		} else {
			table[id] = n
		}
	}
	for _, id := range slices.Sorted(maps.Keys(table)) {
		rows = append(rows, id+"|"+table[id])
	}
	return rows
}

func TestBusyTableArrivesOnceThroughKills(t *testing.T) {
	const rows, writers = 6000, 2
	// Each writer has keys of its own. It updates, deletes, inserts and moves rows from one split to another.
	churn := func(r *rand.Rand, writer, _ int) string {
		key := func() int { return writers*r.IntN(rows/writers) + writer }
		return fmt.Sprintf(`UPDATE item SET n = n + 1 WHERE id = %d; DELETE FROM item WHERE id = %d;
			INSERT INTO item VALUES (%d, 0) ON CONFLICT DO NOTHING;
			UPDATE item SET id = %[5]d WHERE id = %[4]d AND NOT EXISTS (SELECT FROM item WHERE id = %[5]d)`, key(), key(), key(), key(), key())
	}
	setUp := fmt.Sprintf(`CREATE TABLE item (id int PRIMARY KEY, n int); INSERT INTO item SELECT i, 0 FROM generate_series(0, %d) i WHERE i %% 5 > 0;`, rows-1)
	slowly := []string{"backfill.num_rows_per_split=100", "backfill.parallelism=3"}

	t.Run("fs", func(t *testing.T) {
		c := newCapture(t, setUp+"ALTER TABLE item REPLICA IDENTITY FULL")
		out := c.Path("out")
		c.Define(c.source("item", slowly...), intoFolder(out, "sink_rate_limit=1000"), "parallelism=2")
		stop := keepWriting(t, c.from, writers, churn)
		arrived := func() int { return len(rig.Lines(t, out)) }
		c.KillRepeatedly(1, 3, arrived)
		if n := arrived(); n >= rows*4/5 {
			t.Fatalf("no kill came during the snapshot: %d rows had arrived", n)
		}
		c.Define(c.source("item", slowly...), intoFolder(out), "parallelism=3")
		c.KillRepeatedly(2, 7, arrived)
		stop()
		c.from.Exec("INSERT INTO item VALUES (-1, -1)")
		p := c.Start()
		c.Until(p, "the last row has arrived", func() bool { return slices.Contains(fields(t, rig.Lines(t, out), "id"), "-1") })
		c.Interrupt(p)
		wantSame(t, "the changelog, replayed", replay(t, rig.Lines(t, out)), c.from.Rows("SELECT * FROM item"))
		wantNoStaging(t, out)
	})

	t.Run("postgres", func(t *testing.T) {
		c := newCapture(t, setUp)
		c.Define(c.source("item", slowly...), c.mirror("sink_rate_limit=1000"), "parallelism=2")
		c.to.Exec(`CREATE TABLE item (id int PRIMARY KEY, n int)`)
		stop := keepWriting(t, c.from, writers, churn)
		arrived := func() (epoch int) {
			if count(c.to, "_sinkhost_commits") > 0 {
				epoch, _ = strconv.Atoi(c.to.Rows("SELECT max(epoch) FROM _sinkhost_commits")[0])
			}
			return epoch
		}
		c.KillRepeatedly(3, 3, arrived)
		c.Define(c.source("item", slowly...), c.mirror(), "parallelism=2")
		c.KillRepeatedly(4, 5, arrived)
		stop()
		c.converge(c.Start(), "SELECT * FROM item ORDER BY id")
	})

	// Upserts would hide a row that came twice, and a transaction that came in parts.
	t.Run("postgres without a key", func(t *testing.T) {
		c := newCapture(t, `CREATE TABLE entry (id text PRIMARY KEY, amount int); INSERT INTO entry SELECT md5(i::text), 0 FROM generate_series(1, 4000) i`)
		c.to.Exec(`CREATE TABLE entry (id text, amount int)`)
		c.Define(c.source("entry", slowly...), c.mirror("type=append-only", "sink_rate_limit=1000"), "parallelism=2")
		stop := keepWriting(t, c.from, writers, func(_ *rand.Rand, writer, n int) string {
			return fmt.Sprintf("INSERT INTO entry VALUES (md5('%d+%d'), 1); INSERT INTO entry VALUES (md5('%[1]d-%[2]d'), -1)", writer, n)
		})
		c.KillRepeatedly(5, 3, func() int { return count(c.to, "entry") })
		c.Define(c.source("entry", slowly...), c.mirror("type=append-only"), "parallelism=2")
		p := c.Start()
		c.streaming(p)
		mark := c.from.Rows("INSERT INTO entry VALUES ('mark', 0) RETURNING id")[0]
		c.Until(p, "the stream has passed the snapshot", func() bool {
			return count(c.to, "entry") > 0 && len(c.to.Rows("SELECT FROM entry WHERE id = '"+mark+"'")) > 0
		})
		p.Kill()
		c.KillRepeatedly(6, 5, func() int {
			want(t, "the sum of whole transactions", c.to.Rows("SELECT sum(amount) FROM entry"), []string{"0"})
			return count(c.to, "entry")
		})
		stop()
		c.converge(c.Start(), "SELECT * FROM entry ORDER BY id")
	})
}

// The transaction is in the log, and invisible while it waits for a standby that does not exist.
func TestCommitThatIsDecodableBeforeItIsVisible(t *testing.T) {
	server := pgserver.Private(t, pgserver.Options{Settings: []string{"wal_level = logical", "synchronous_standby_names = 'absent'", "synchronous_commit = local"}})
	c := captureOn(t, server, `CREATE TABLE item (id int PRIMARY KEY, n int); INSERT INTO item SELECT 2 * i, 0 FROM generate_series(1, 20) i`)
	out := c.Path("out")
	c.Define(c.source("item", "backfill.num_rows_per_split=4"), intoFolder(out, "sink_rate_limit=4"))
	p := c.Start()
	c.Until(p, "a split has arrived", func() bool { return len(rig.Lines(t, out)) > 0 })
	p.Kill()

	var stuck sync.WaitGroup
	stuck.Go(func() {
		_ = c.from.Run(context.Background(), "SET synchronous_commit = on; INSERT INTO item VALUES (1, 1), (39, 1)")
	})
	defer stuck.Wait()
	defer c.from.Exec("SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
	rig.Eventually(t, "the commit waits", func() bool { return len(c.from.Rows("SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'")) > 0 })
	c.from.Exec("INSERT INTO item VALUES (3, 2), (37, 2)")

	p = c.Define(c.source("item"), intoFolder(out)).Start()
	c.Until(p, "all rows have arrived", func() bool { return len(rig.Lines(t, out)) >= 24 })
	c.Interrupt(p)
	want(t, "the rows that the source shows", count(c.from, "item"), 22)
	wantSame(t, "the rows", replay(t, rig.Lines(t, out)), append(c.from.Rows("SELECT * FROM item"), "1|1", "39|1"))
}

func TestLargeValuesThatAnUpdateLeavesOut(t *testing.T) {
	for _, identity := range []string{"FULL", "DEFAULT"} {
		t.Run(identity, func(t *testing.T) {
			c := newCapture(t, `CREATE TABLE doc (id int PRIMARY KEY, hits int, body text NOT NULL); ALTER TABLE doc REPLICA IDENTITY `+identity+`;
				INSERT INTO doc SELECT d, 0, (SELECT string_agg(md5(d || '-' || i), '') FROM generate_series(1, 3200) i) FROM generate_series(1, 4) d`)
			c.to.Exec(`CREATE TABLE doc (id int PRIMARY KEY, hits int, body text NOT NULL)`)
			bodies := c.from.Rows("SELECT body FROM doc")
			files := newJob(t)
			files.Define(c.source("doc"), intoFolder("out"))
			c.Define(c.source("doc"), c.mirror())
			for _, j := range []*job{c.job, files} {
				p := j.Start()
				j.Until(p, "the snapshot has arrived", func() bool {
					return j == files && len(rig.Lines(t, j.Path("out"))) == 4 || j != files && count(c.to, "doc") == 4
				})
				j.Interrupt(p)
			}
			// By the time that these are read, row 2 has moved on and row 3 is gone.
			for _, statement := range []string{
				"UPDATE doc SET hits = 1 WHERE id = 1", "UPDATE doc SET id = 20 WHERE id = 2", "UPDATE doc SET hits = 2 WHERE id = 20",
				"UPDATE doc SET id = 21 WHERE id = 20", "UPDATE doc SET hits = 3 WHERE id = 3", "DELETE FROM doc WHERE id = 3", "UPDATE doc SET hits = 9 WHERE id = 4",
			} {
				c.from.Exec(statement)
			}
			c.converge(c.Start(), "SELECT id, hits, md5(body) FROM doc ORDER BY id")

			p := files.Start()
			files.Until(p, "the last update has arrived", func() bool { return slices.Contains(fields(t, rig.Lines(t, files.Path("out")), "hits"), "9") })
			table := map[string]string{}
			for _, change := range fields(t, rig.Lines(t, files.Path("out")), "op", "id", "hits", "body") {
				parts := strings.Split(change, "|")
				if delete(table, parts[1]); !strings.HasSuffix(parts[0], "Delete") {
					want(t, "whether "+change[:30]+" has its whole body", slices.Contains(bodies, parts[3]), true)
					table[parts[1]] = strings.Join(parts[1:], "|")
				}
			}
			wantSame(t, "the changelog, replayed", slices.Collect(maps.Values(table)), c.from.Rows("SELECT * FROM doc"))
		})
	}
}

func TestSlotFollowsQuietTables(t *testing.T) {
	c := newCapture(t, `CREATE TABLE quiet (id int PRIMARY KEY); CREATE TABLE busy (filler text)`)
	p := c.Define(c.source("quiet"), intoFolder("out")).Start()
	c.streaming(p)
	c.to.Exec(`CREATE TABLE busy (filler text)`)
	for _, db := range []*pgserver.TestDatabase{c.from, c.to} {
		db.Exec(`INSERT INTO busy SELECT repeat('x', 1000) FROM generate_series(1, 10000)`)
		end := db.Rows("SELECT pg_current_wal_lsn()")[0]
		c.Until(p, "the slot needs none of that log", func() bool {
			c.from.Exec("CHECKPOINT") // which logs where decoding can restart
			return len(c.from.Rows("SELECT FROM pg_replication_slots WHERE database = current_database() AND confirmed_flush_lsn >= '"+end+"' AND restart_lsn >= '"+end+"'")) > 0
		})
	}
}

func TestSlotIsNeverAheadOfTheCheckpoint(t *testing.T) {
	c := newCapture(t, `CREATE TABLE item (id int PRIMARY KEY, n int); INSERT INTO item VALUES (1, 1)`)
	out := c.Path("out")
	const confirmed = "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = 'chosen_slot'"
	p := c.Define(c.source("item", "slot.name=chosen_slot"), intoFolder(out), "checkpoint_interval=1h").Start()
	c.streaming(p)
	before := c.from.Rows(confirmed)
	c.from.Exec("INSERT INTO item VALUES (2, 2)")
	sent := c.from.Rows("SELECT pg_current_wal_lsn()")[0]
	for range 2 { // the change is sent, and then the host reports again
		now := c.from.Rows("SELECT clock_timestamp()")[0]
		c.Until(p, "a status message", func() bool {
			return len(c.from.Rows(`SELECT FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid
				WHERE slot_name = 'chosen_slot' AND sent_lsn >= '`+sent+`' AND reply_time > '`+now+`'`)) > 0
		})
	}
	want(t, "the slot's position", c.from.Rows(confirmed), before)
	p.Kill()
	want(t, "the rows before the kill", replay(t, rig.Lines(t, out)), []string{"1|1"})

	p = c.Define(c.source("item", "slot.name=chosen_slot"), intoFolder(out)).Start()
	c.Until(p, "the change has arrived", func() bool { return len(rig.Lines(t, out)) == 2 })
	c.Interrupt(p)

	c.from.Exec("INSERT INTO item VALUES (3, 3)")
	rig.Eventually(t, "someone else has moved the slot", func() bool {
		return c.from.Run(t.Context(), "SELECT pg_replication_slot_advance('chosen_slot', pg_current_wal_lsn())") == nil
	})
	ahead := c.from.Rows(confirmed)[0]
	c.Fail("slot chosen_slot is ahead of the pipeline", "reset-offsets stream="+ahead)
	c.Exit(c.Start("--reset-offsets", "stream=0/1"), 1, "0/1 is not among them")
	c.Exit(c.Start("--reset-offsets", "0=17"), 1, `no partition "0"`)
	c.from.Exec("INSERT INTO item VALUES (4, 4)")
	p = c.Start("--reset-offsets", "stream="+ahead)
	c.Until(p, "the later change has arrived", func() bool { return len(rig.Lines(t, out)) == 3 })
	c.Interrupt(p)
	want(t, "the rows", replay(t, rig.Lines(t, out)), []string{"1|1", "2|2", "4|4"})

	rig.Eventually(t, "the slot is dropped", func() bool { return c.from.Run(t.Context(), "SELECT pg_drop_replication_slot('chosen_slot')") == nil })
	c.Fail("slot chosen_slot is gone", "--reset")
}

func TestSourceServerRestarts(t *testing.T) {
	server := pgserver.Private(t, pgserver.Options{Settings: []string{"wal_level = logical"}})
	c := captureOn(t, server, `CREATE TABLE item (id int PRIMARY KEY, n int); INSERT INTO item VALUES (0, 0)`)
	p := c.Define(c.source("item"), c.mirror("type=append-only")).Start()
	for i, stop := range []func() error{server.Stop, server.Crash} {
		c.converge(p, "SELECT * FROM item ORDER BY id")
		c.from.Exec(fmt.Sprintf("INSERT INTO item VALUES (%d, 1)", 2*i+1))
		must(t, stop())
		must(t, server.Start())
		c.from.Exec(fmt.Sprintf("INSERT INTO item VALUES (%d, 2)", 2*i+2))
	}
	c.converge(p, "SELECT * FROM item ORDER BY id")
	rig.WantWords(t, c.Interrupt(p), "starts again", "committed 5 rows")
}
