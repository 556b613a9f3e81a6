package pipelines

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/test/rig"
)

func TestEveryTypeArrivesAlikeFromSnapshotAndStream(t *testing.T) {
	const create = `CREATE TYPE mood AS ENUM ('low', 'high'); CREATE DOMAIN positive AS int CHECK (VALUE > 0); CREATE TYPE pair AS (a int, b text);
		CREATE TABLE "Odd ""one"", truly" ("Line No" int PRIMARY KEY, b bool, s smallint, l bigint, r real, d float8, n numeric, t text, c char(4), y bytea,
			j jsonb, raw json, day date, clock time, zoned timetz, ts timestamp, tz timestamptz, span interval, u uuid, net inet, m mood, p positive, both_ pair,
			ints int[], texts text[], grid int[][], moods mood[], stamps timestamptz[], boxes box[], range int4range, cash money, bits varbit,
			twice int GENERATED ALWAYS AS ("Line No" * 2) STORED)`
	const values = `INSERT INTO "Odd ""one"", truly" VALUES
		(%d, true, -32768, 9223372036854775807, 1.1, 0.1::float8 + 0.2, '123456789012345678901234567890.1230', E'tab\t "é" \\ ', 'ab', '\x00ff',
			'{"a": [1.10, null]}', '{"k": 1,  "k": 2}', '0044-03-15 BC', '24:00:00', '12:00+05:30', '1999-12-31 23:59:59.999999', '1901-01-01 00:00+01', '-1 year 2 days -03:00:00.5',
			gen_random_uuid(), '10.0.0.0/8', 'high', 7, ROW(1, 'x,y'), '{1,NULL}', ARRAY['', 'NULL', 'a"b\c', '{'], '{{1,2},{3,4}}', '{low}', '{infinity}', '{(1,1),(0,0);(2,2),(1,1)}', '[1,5)', 12.5, B'101'),
		(%d, false, 0, 0, 'NaN', '-Infinity', 'NaN', '', '', '', 'null', '[]', 'infinity', '00:00', NULL, '-infinity', 'infinity', '0', NULL, NULL, NULL, NULL, NULL, '{}', '{}', '{}', '{}', '{}', '{}', 'empty', 0, B''),
		(%d, NULL, NULL, NULL, '1e-45', '5e-324', '-0.000', NULL, NULL, NULL, NULL, NULL, '-infinity', NULL, NULL, '294276-12-31 23:59:59', '-infinity', '178000000 years',
			NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`
	c := newCapture(t, create)
	c.from.Exec(fmt.Sprintf("ALTER DATABASE %[1]s SET DateStyle = 'German'; ALTER DATABASE %[1]s SET IntervalStyle = 'sql_standard'; ALTER DATABASE %[1]s SET bytea_output = 'escape'", c.from.Name))
	c.to.Exec(create)
	c.from.Exec(fmt.Sprintf(values, 1, 2, 3))
	p := c.Define(c.source(`"Odd ""one"", truly"`), c.mirror()).Start()
	c.streaming(p)
	c.from.Exec(fmt.Sprintf("ALTER DATABASE %s RESET ALL;"+values, c.from.Name, 4, 5, 6))
	c.converge(p, `SELECT * FROM "Odd ""one"", truly" ORDER BY 1`)
}

func TestPartitionedTableAndSeveralTables(t *testing.T) {
	c := newCapture(t, `CREATE TABLE visit (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
		CREATE TABLE early PARTITION OF visit FOR VALUES FROM (0) TO (100); CREATE TABLE late PARTITION OF visit FOR VALUES FROM (100) TO (200);
		CREATE SCHEMA other; CREATE TABLE other."../note" (id int PRIMARY KEY, n int); CREATE TABLE heir () INHERITS (other."../note");
		CREATE TABLE third (id int PRIMARY KEY, n int); CREATE PUBLICATION by_partition FOR TABLE visit;
		INSERT INTO visit VALUES (1, 1), (101, 1); INSERT INTO other."../note" VALUES (7, 7); INSERT INTO heir VALUES (8, 8); INSERT INTO third VALUES (3, 3)`)
	c.Define(c.source("visit", "publication.name=by_partition"), c.mirror()).Fail("publish_via_partition_root = true")
	c.Define(c.source("visit, third"), intoTable(c.to, "one")).Fail("several tables", "{table}")

	const both = `visit, other."../note"`
	files := newJob(t)
	intoFiles := files.Define(c.source(both), intoFolder("out")).Start()
	p := c.Define(c.source(both), c.mirror(), "parallelism=2").Start()
	c.converge(p, "SELECT * FROM visit ORDER BY id")
	files.Until(intoFiles, "the snapshots have arrived", func() bool { return len(rig.Lines(t, files.Path("out"))) == 3 })
	c.from.Exec(`INSERT INTO visit VALUES (2, 2), (102, 2); UPDATE visit SET id = 150 WHERE id = 1; INSERT INTO other."../note" VALUES (9, 9); INSERT INTO heir VALUES (10, 10)`)
	c.converge(p, "SELECT * FROM visit ORDER BY id")
	files.Until(intoFiles, "the changes have arrived", func() bool { return len(rig.Lines(t, files.Path("out"))) == 8 })
	want(t, "the table whose name is no path", replay(t, rig.Lines(t, filepath.Join(files.Path("out"), "%2E.%2Fnote"))), []string{"7|7", "9|9"})
	want(t, "its mirror", c.to.Rows(`SELECT * FROM "../note" ORDER BY id`), []string{"7|7", "9|9"})
	c.Interrupt(p)

	c.from.Exec("INSERT INTO third VALUES (4, 4); INSERT INTO visit VALUES (5, 5)")
	p = c.Define(c.source(both+", third"), c.mirror()).Start()
	c.converge(p, "SELECT * FROM third ORDER BY id")
	c.from.Exec("DELETE FROM third WHERE id = 3")
	c.converge(p, "SELECT * FROM third UNION ALL SELECT * FROM visit ORDER BY id")
}

func TestColumnsAndTruncateReachPostgres(t *testing.T) {
	c := newCapture(t, `CREATE TABLE item (id int PRIMARY KEY, old text NOT NULL); INSERT INTO item VALUES (1, 'a'), (2, 'b')`)
	c.to.Exec(`CREATE TABLE item (id bigint PRIMARY KEY, old text NOT NULL)`)
	const all = "SELECT to_jsonb(item) FROM item ORDER BY id"
	p := c.Define(c.source("item"), c.mirror(), "parallelism=2").Start()
	c.converge(p, all)
	c.from.Exec(`INSERT INTO item VALUES (3, 'c'); ALTER TABLE item ADD COLUMN "it's" text DEFAULT 'o''k', ADD tags int[] DEFAULT '{1,2}', ADD plain date;
		INSERT INTO item VALUES (4, 'd', NULL, NULL, '2026-01-02')`)
	c.converge(p, all)
	c.Interrupt(p)

	// Each of these transactions is committed whole, also when the host dies on the way.
	for i, point := range []string{"after-hand-out", "after-prepare", "after-target-commit"} {
		before := c.to.Rows("SELECT id FROM item ORDER BY id")
		c.from.Exec(fmt.Sprintf(`INSERT INTO item (id, old) VALUES (1%d, 'gone'); TRUNCATE item; INSERT INTO item (id, old) VALUES (2%[1]d, 'x');
			ALTER TABLE item DROP COLUMN old; INSERT INTO item (id) VALUES (3%[1]d); ALTER TABLE item ADD old text NOT NULL DEFAULT 'again'; INSERT INTO item (id) VALUES (4%[1]d)`, i))
		c.Env = []string{"SINKHOST_FAULT=kill " + point + " 1"}
		c.Exit(c.Start(), -1)
		if point != "after-target-commit" {
			want(t, "the rows after a kill "+point, c.to.Rows("SELECT id FROM item ORDER BY id"), before)
		}
		p = c.Start()
		c.from.Exec(fmt.Sprintf("INSERT INTO item (id) VALUES (6%d)", i))
		c.converge(p, all)
		c.Interrupt(p)
	}

	p = c.Start()
	c.from.Exec(`ALTER TABLE item ALTER id TYPE bigint; INSERT INTO item (id) VALUES (1::bigint << 40)`)
	c.converge(p, all)
	c.from.Exec(`ALTER TABLE item RENAME old TO new; INSERT INTO item (id) VALUES (50)`)
	c.Exit(p, 1, `column "old" of table public.item was renamed`, "--reset")
	want(t, "the renamed column's values", c.to.Rows("SELECT DISTINCT old FROM item"), []string{"again"})
}

func TestSinksThatCannotFollowStop(t *testing.T) {
	c := newCapture(t, `CREATE TABLE item (id int PRIMARY KEY, n int); INSERT INTO item VALUES (1, 1)`)
	out := c.Path("out")
	p := c.Define(c.source("item"), intoFolder(out)).Start()
	c.streaming(p)
	c.from.Exec("ALTER TABLE item ADD more text; INSERT INTO item VALUES (2, 2, 'new')")
	c.from.Exec("TRUNCATE item; INSERT INTO item VALUES (3, 3, 'later')")
	c.Exit(p, 1, "TRUNCATE on public.item", `"fs" does not declare the feature truncate`, "on_truncate = ignore")
	want(t, "the rows before", fields(t, rig.Lines(t, out), "id", "more"), []string{"1|NULL", "2|new"})

	c.from.Exec("ALTER TABLE item DROP n; INSERT INTO item VALUES (4, 'last')")
	c.Define(c.source("item", "on_truncate=ignore"), intoFolder(out, "auto.schema.change=false")).Fail(`DROP COLUMN "n"`, "auto.schema.change is false")
	want(t, "the rows", fields(t, rig.Lines(t, out), "id"), []string{"1", "2", "3"})

	ledger := newJob(t)
	book := rig.NewBook(t, ledger.Dir)
	p = ledger.Define(c.source("item"), book.Properties()).Start("--allow-dir", ledger.Dir)
	ledger.Until(p, "the snapshot has arrived", func() bool { return len(rig.Lines(t, book.Path)) == 2 })
	c.from.Exec("ALTER TABLE item ADD extra int; INSERT INTO item VALUES (5)")
	ledger.Exit(p, 1, `ADD COLUMN "extra" int32`, `"ledger" does not declare the feature add_column`)
}

func TestKeysThatShiftUnderADeferrableConstraint(t *testing.T) {
	c := newCapture(t, `CREATE TABLE seat (no int PRIMARY KEY DEFERRABLE, tag text); ALTER TABLE seat REPLICA IDENTITY FULL;
		INSERT INTO seat SELECT i, 'tag ' || i FROM generate_series(1, 50) i`)
	for _, compact := range []string{"false", "true"} {
		p := c.Define(c.source("seat"), c.mirror("force_compaction="+compact), "parallelism=3").Start()
		c.streaming(p)
		c.from.Exec("UPDATE seat SET no = no + 1")
		c.from.Exec("SET CONSTRAINTS ALL DEFERRED; INSERT INTO seat VALUES (10, 'usurper " + compact + "'); DELETE FROM seat WHERE no = 10 AND tag <> 'usurper " + compact + "'")
		c.converge(p, "SELECT * FROM seat ORDER BY no")
		c.Interrupt(p)
	}
}

func TestOptionsOfTheEngineTakeEffect(t *testing.T) {
	c := newCapture(t, `CREATE TABLE item (id int PRIMARY KEY, n int); INSERT INTO item VALUES (1, 0)`)
	cases := map[string][]string{
		"snapshot=false":         {"Insert|2|0", "UpdateInsert|2|1", "Delete|1|NULL", "Insert|9|9"},
		"ignore_delete=true":     {"Insert|1|0", "Insert|2|0", "Insert|2|1", "Insert|9|9"},
		"force_append_only=true": {"NULL|1|0", "NULL|2|0", "NULL|2|1", "NULL|9|9"},
		"force_compaction=true":  {"Insert|1|0", "Delete|1|NULL", "UpdateInsert|2|1", "Insert|9|9"},
	}
	jobs := map[string]*job{}
	for option := range cases {
		jobs[option] = newJob(t).Define(c.source("item"), intoFolder("out", option))
		p := jobs[option].Start()
		c.streaming(p)
		c.Interrupt(p)
		rig.Eventually(t, "its session has ended", func() bool {
			return len(c.from.Rows("SELECT FROM pg_replication_slots WHERE active AND database = current_database()")) == 0
		})
	}
	c.from.Exec("INSERT INTO item VALUES (2, 0); UPDATE item SET n = 1 WHERE id = 2; DELETE FROM item WHERE id = 1; INSERT INTO item VALUES (9, 9)")
	for option, wanted := range cases {
		j := jobs[option]
		j.Until(j.Start(), "the rows have arrived", func() bool { return len(rig.Lines(t, j.Path("out"))) >= len(wanted) })
		want(t, option, fields(t, rig.Lines(t, j.Path("out")), "op", "id", "n"), wanted)
	}
}

func TestTablesThatCannotBeCapturedAreRefusedUntouched(t *testing.T) {
	c := newCapture(t, `CREATE TABLE keyless (a int); CREATE VIEW seen AS SELECT 1; CREATE UNLOGGED TABLE fleeting (id int PRIMARY KEY);
		CREATE TABLE item (id int PRIMARY KEY, n int); CREATE PUBLICATION inserts FOR TABLE item WITH (publish = 'insert');
		CREATE PUBLICATION few FOR TABLE item WHERE (id > 1); CREATE PUBLICATION nothing`)
	for source, words := range map[string]string{
		"keyless": "REPLICA IDENTITY FULL", "seen": "is no table", "fleeting": "unlogged", "Item": `no table "public"."Item"`, "a.b.c": "write NAME or SCHEMA.NAME",
		"item publication.name=inserts": "leaves out some kinds", "item publication.name=few": "row filter", "item publication.name=nothing": "ADD TABLE",
		"item password=incorrect": "password authentication failed", "item slot.name=x;y": "lower-case letters", "item backfill.paralelism=2": `"backfill.parallelism"`,
		"item ssl.mode=verify-full": "certificate",
	} {
		parts := strings.Fields(source)
		c.Define(c.source(parts[0], parts[1:]...), c.mirror()).Fail(words)
	}
	c.Define(c.source("item"), c.mirror("primary_key=n")).Fail("not the source's key")
	c.Define(c.source("item"), intoTable(c.to, "missing")).Fail("does not exist")
	c.Define(c.source("item", "ssl.mode=verify-full", "ssl.root.cert="+c.Write("ca.pem", c.from.Server.CA.PEM)), c.mirror())
	rig.WantWords(t, c.Run("--check"), "public.item can go into postgres, upsert, with coordinated commits", "id int32, n int32")
	const made = "SELECT slot_name FROM pg_replication_slots WHERE database = current_database() UNION ALL SELECT pubname FROM pg_publication WHERE pubname LIKE 'sinkhost%'"
	want(t, "what was made at the source", len(c.from.Rows(made)), 0)
	want(t, "what was made at the target", c.to.Rows("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), []string{"0"})

	p := c.Start()
	c.streaming(p)
	c.Interrupt(p)
	want(t, "what a run makes", len(c.from.Rows(made)), 2)
	c.from.Exec("DROP TABLE item; CREATE TABLE item (id int PRIMARY KEY, n int)")
	c.Fail("dropped or renamed")
	rig.WantWords(t, c.Run("--terminate"), "terminated")
	want(t, "what is left at the source", len(c.from.Rows(made)), 0)
	want(t, "what is left at the target", count(c.to, "_sinkhost_commits"), 0)
}
