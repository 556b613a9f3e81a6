package pipelines

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/test/rig"
)

// snapshotted runs the job until its snapshot is committed.
func (c *capture) snapshotted() {
	c.t.Helper()
	p := c.Start()
	c.streaming(p)
	c.Interrupt(p)
}

func TestTargetsThatWouldComeToHarmAreRefused(t *testing.T) {
	const tables = `CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int PRIMARY KEY REFERENCES parent);`
	c := newCapture(t, tables+"INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1)")
	c.Define(c.source("parent"), intoTable(c.from, "{table}", "host=localhost"))
	c.Exit(c.Start("--check"), 1, "the source's own table public.parent")
	c.Fail("the source's own table public.parent")

	c.to.Exec(tables)
	c.Define(c.source("child, parent"), c.mirror()).Fail("public.child has a foreign key to that of public.parent", "session_replication_role")
	c.to.Exec("ALTER DATABASE " + c.to.Name + " SET session_replication_role = replica")
	c.converge(c.Start(), "SELECT * FROM child, parent")

	j := newJob(t)
	j.Write("in/a.csv", "id\n1\n")
	for from, to := range map[string]string{"in": "in", ".": "out", "*": "out/below", "in/*.json": "in"} {
		j.Define(fromFiles(from), intoFolder(to)).Fail("load them again")
	}
	j.Define(fromFiles("in"), intoFolder("in/_out")).Run()
}

func TestChangesThatTheStreamHidesStopThePipeline(t *testing.T) {
	for name, hidden := range map[string][2]string{
		"a publication that was narrower for a while": {"ALTER PUBLICATION mine SET (publish = 'update'); ALTER PUBLICATION mine SET (publish = 'insert, update, delete, truncate')", "publication=accept"},
		"a table that left it for a while":            {"ALTER PUBLICATION mine DROP TABLE item; ALTER PUBLICATION mine ADD TABLE item", "publication=accept"},
		"a column that came back":                     {"ALTER TABLE item DROP price; ALTER TABLE item ADD price numeric(10,4)", "dropped and added again"},
		"a lower scale":                               {"ALTER TABLE item ALTER price TYPE numeric(12,2)", "may have changed its values"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCapture(t, "CREATE TABLE item (id int PRIMARY KEY, price numeric(10,4)); INSERT INTO item VALUES (1, 1.2345); CREATE PUBLICATION mine FOR TABLE item")
			c.Define(c.source("item", "publication.name=mine"), intoFolder("out"))
			c.snapshotted()
			c.from.Exec(hidden[0])
			c.from.Exec("INSERT INTO item VALUES (2)")
			c.Fail(hidden[1], "--reset")
			want(t, "the rows", len(rig.Lines(t, c.Path("out"))), 1)
			if strings.Contains(hidden[1], "=") {
				c.Until(c.Start("--reset-offsets", hidden[1]), "the row has arrived", func() bool { return len(rig.Lines(t, c.Path("out"))) == 2 })
			}
		})
	}
}

func TestColumnComesBackWithAnotherType(t *testing.T) {
	c := newCapture(t, "CREATE TABLE item (id int PRIMARY KEY, c int); INSERT INTO item VALUES (1, 1)")
	c.Define(c.source("item"), c.mirror())
	c.snapshotted()
	c.from.Exec("ALTER TABLE item DROP c; INSERT INTO item VALUES (2)")
	c.from.Exec("ALTER TABLE item ADD c date; INSERT INTO item VALUES (3, '2026-01-01')")
	c.converge(c.Start(), "SELECT * FROM item ORDER BY id")
}

func TestForceEndsAStuckCommitOfSeveralTables(t *testing.T) {
	c := newCapture(t, "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY)")
	c.to.Exec("CREATE TABLE b (id int PRIMARY KEY CHECK (id > 0))")
	c.Define(c.source("a, b"), c.mirror())
	c.snapshotted()
	c.from.Exec("INSERT INTO a VALUES (1); INSERT INTO b VALUES (-1)")
	c.Fail("id=-1", "sink skip")
	c.Exit(c.Command("sink", "forget", "p/public.b", "--force"), 1, `pipeline "p" has a checkpoint`)
	c.Exit(c.Start("--terminate"), 1, "--force")
	c.Run("--terminate", "--force")
	want(t, "the slots and the staged rows", []int{len(c.from.Rows("SELECT FROM pg_replication_slots WHERE database = current_database()")), count(c.to, "_sinkhost_staged")}, []int{0, 0})
	c.from.Exec("UPDATE b SET id = 1")
	c.converge(c.Start(), "SELECT * FROM a, b")
}

func TestLargeRowsCountAgainstTheTenant(t *testing.T) {
	c := newCapture(t, "CREATE TABLE item (id int PRIMARY KEY, body text); INSERT INTO item VALUES (1, repeat('x', 40000000))")
	s := serve(t, c.Path("granted"), "--config", c.Write("host.yaml", "defaults: {memory: 128MiB}"), "--allow-net", c.from.Server.Address())
	s.post("", definition(c.source("item"), intoFolder(c.Path("granted/out"))), http.StatusOK)
	status := s.until("the quota is reached", func(d pipeline.Details) bool { return d.Error != "" })
	rig.WantWords(t, status.Error, "memory")
	want(t, fmt.Sprint("the rows read, after ", status.Error), status.Read, 0)
}
