package flink_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/rig"
)

const pyiceberg readers.Script = "../../plugins/iceberg/testdata/read.py"

// Every fault meets rows that no completed checkpoint covers, and the targets have no key that could hide a repeat.
func TestExactlyOnceThroughFailuresAndRescaling(t *testing.T) {
	c, journal, db, dir := newCluster(t), pgserver.NewDatabase(t), pgserver.NewDatabase(t), t.TempDir()
	readers.Need(t)
	db.Exec("CREATE TABLE ids (id bigint)")
	var hosts []*rig.Host
	for range 2 {
		hosts = append(hosts, rig.Start(t, rig.Options{
			Connectors: []string{rig.FS, rig.Postgres, "plugins/iceberg"}, Dir: dir, Args: []string{"--state", journal.URL(), "--allow-net", db.Server.Address()},
		}))
	}
	sql := func() (statements []string) {
		for _, sink := range []struct {
			name    string
			options map[string]string
		}{
			{"pg", rig.With(db.Properties("ids"), "connector=postgres")},
			{"files", options("connector=fs", "fs.path="+dir+"/files")},
			{"lake", options("connector=iceberg", "warehouse.path="+dir, "database.name=db", "table.name=ids", "create_table_if_not_exists=true")},
		} {
			statements = append(statements, table(sink.name, "id BIGINT", sink.options, hosts...), "INSERT INTO "+sink.name+" SELECT id FROM lanes")
		}
		return statements
	}
	start := func(parallelism int, savepoint string) {
		c.start(c.newJob(parallelism, sql()...).restarting().from(savepoint))
	}
	sent := 0
	more := func() {
		sent += 40_000 // so that each writer has sent a chunk
		c.feed(sent)
	}
	arrived := func() {
		t.Helper()
		arrives(t, func() []string { return db.Rows("SELECT id FROM ids") }, spelled("%d", 0, sent))
		arrives(t, func() []string { return rig.Lines(t, dir+"/files") }, spelled(`{"id":%d}`, 0, sent))
		arrives(t, func() (ids []string) {
			for _, row := range pyiceberg.Rows(t, "latest_rows", dir+"/db/ids", map[string]string{}) {
				ids = append(ids, fmt.Sprint(row[0]))
			}
			return ids
		}, spelled("%d", 0, sent))
	}
	recovers := func(fault func()) {
		t.Helper()
		before := c.status().Attempt
		fault()
		c.until("the job has restarted", func(s status) bool { return s.Running && s.Attempt > before && s.Sent == sent })
	}

	start(2, "")
	more()
	savepoint := c.save("savepoint") // whose rows stay staged, for the next job to commit
	more()
	c.do("cancel", nil)

	t.Log("from 2 to 4")
	start(4, savepoint)
	more()
	c.do("checkpoint", nil)
	recovers(func() { c.do("terminate", nil) }) // in the middle of that checkpoint's commit, if it is quick
	more()
	c.save("savepoint")
	recovers(func() { c.do("terminate", nil) })
	c.do("checkpoint", nil)
	more()
	for _, host := range hosts {
		rig.WantWords(t, host.Log(), `"role":"writer"`)
	}
	victim := hosts[0]
	if !strings.Contains(victim.Ask("sink", "list")+victim.Log(), "coordinator") {
		victim = hosts[1]
	}
	recovers(func() {
		victim.Kill()
		c.fails("checkpoint", nil)
	})
	c.do("checkpoint", nil)
	arrived()
	more()
	savepoint = c.save("stop")

	t.Log("from 4 to 2")
	victim.Launch()
	start(2, savepoint)
	more()
	c.do("checkpoint", nil)
	sent += 1000
	c.finish(sent)
	arrived()
}
