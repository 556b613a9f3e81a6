package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestOnlyTheLastChangeOfAKeyRemainsAndReplayChangesNothing(t *testing.T) {
	inBothModes(t, "CREATE TABLE t (sku int PRIMARY KEY, qty int)", schemaOf("sku int32 key, qty int32"), func(_ *testing.T, f *fixture) {
		for range 2 {
			f.send(ins(7, 1), from(7, 1), to(7, 2), del(7, 2), ins(7, 9), ins(8, 1), del(8, 1))
			f.want("TABLE t", "7|9")
		}
	})
}

func TestShiftingEveryKeyLosesNoRow(t *testing.T) {
	inBothModes(t, "CREATE TABLE t (no int PRIMARY KEY, tag text)", schemaOf("no int32 key, tag varchar"), func(_ *testing.T, f *fixture) {
		f.send(ins(1, "a"), ins(2, "b"), ins(3, "c"))
		f.send(from(1, "a"), to(2, "a"), from(2, "b"), to(3, "b"), from(3, "c"), to(4, "c"))
		f.want("TABLE t", "2|a", "3|b", "4|c")
		f.write(0, from(2, "a"), to(3, "a"))
		f.write(0, from(3, "b"), to(4, "b"))
		f.write(0, from(4, "c"), to(5, "c"))
		f.must(f.checkpoint())
		f.want("TABLE t", "3|a", "4|b", "5|c")
	})
}

func TestUnnamedColumnsSurviveUpdatesButNotDeletes(t *testing.T) {
	inBothModes(t, `CREATE TABLE t (id int PRIMARY KEY, v int, note text DEFAULT 'new');
		INSERT INTO t SELECT n, 0, 'old' FROM generate_series(1, 4) n`, schemaOf("id int32 key, v int32"), func(_ *testing.T, f *fixture) {
		f.send(ins(1, 1), from(2, 0), to(2, 2), del(3, 0), ins(3, 3), from(4, 0), to(5, 5), ins(6, 6))
		f.want("TABLE t", "1|1|old", "2|2|old", "3|3|new", "5|5|new", "6|6|new")
	})
}

func TestUniqueValuesSwapThroughAThird(t *testing.T) {
	inBothModes(t, "CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE)", schemaOf("id int32 key, code varchar"), func(_ *testing.T, f *fixture) {
		f.send(ins(1, "a"), ins(2, "b"))
		f.send(from(1, "a"), to(1, "spare"), from(2, "b"), to(2, "a"), from(1, "spare"), to(1, "b"))
		f.want("TABLE t", "1|b", "2|a")
	})
}

func TestForeignKeysSeeTheStreamsOrder(t *testing.T) {
	inBothModes(t, `CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t ON DELETE CASCADE);
		CREATE TABLE child (id int REFERENCES t ON DELETE CASCADE)`, schemaOf("id int32 key, parent int32"), func(_ *testing.T, f *fixture) {
		f.send(ins(1, nil), ins(2, 1), ins(3, nil))
		f.Exec("INSERT INTO child VALUES (2)")
		f.send(from(2, 1), to(2, 3), ins(4, 1), del(1, nil), ins(1, nil))
		f.want("TABLE t", "1|NULL", "2|3", "3|NULL")
		f.want("TABLE child", "2")
	})
}

func TestTriggersSeeEveryChangeInOrder(t *testing.T) {
	inBothModes(t, `CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE audit (n serial, what text);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN INSERT INTO audit (what) VALUES (concat(left(TG_OP, 1), coalesce(NEW.v, OLD.v))); RETURN NULL; END';
		CREATE TRIGGER note AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note()`,
		schemaOf("id int32 key, v int32"), func(_ *testing.T, f *fixture) {
			f.send(ins(1, 1), ins(2, 2), from(1, 1), to(1, 3), del(2, 2), ins(2, 4))
			f.want("SELECT string_agg(what, ' ' ORDER BY n) FROM audit", "I1 I2 U3 D2 I4")
		})
}

func TestKeysAreEqualWhenTheTableSaysSo(t *testing.T) {
	const id = "00000000-0000-4000-8000-0000000000aa"
	for _, c := range []struct {
		column, kind string
		a, b         any
	}{
		{"uuid", "varchar", id, "{" + strings.ToUpper(strings.ReplaceAll(id, "-", "")) + "}"},
		{"ext.citext", "varchar", "Bob", "bOB"},
		{"name_domain", "varchar", "Bob", "bOB"},
		{"text COLLATE loose", "varchar", "Bob", "bOB"},
		{"char(5)", "varchar", "ab", "ab  "},
		{"numeric(5,1)", "decimal", "1.04", "0.96"},
		{"timestamp(0)", "varchar", "2020-01-01 10:00:00.2", "2020-01-01 09:59:59.9"},
		{"int", "varchar", "7", " +07"},
		{"int", "decimal", "7", "7.00"},
		{"inet", "varchar", "::1", "0::0:1/128"},
		{"jsonb", "jsonb", `{"a":1,"b":2}`, `{"b":2, "a":1.0}`},
		{"real", "float64", 0.1, 0.10000000001},
	} {
		t.Run(c.column+" from "+c.kind, func(t *testing.T) {
			t.Parallel()
			setup := `CREATE SCHEMA ext; CREATE EXTENSION citext SCHEMA ext; CREATE DOMAIN name_domain AS ext.citext;
				CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
				CREATE TABLE t (k ` + c.column + ` PRIMARY KEY, v int)`
			f := newFixture(t, abi.Local, setup, schemaOf("k "+c.kind+" key, v int32"))
			for _, f.mode = range modes {
				f.reopen()
				f.send(ins(c.a, 1), ins(c.b, 2))
				f.want("SELECT v FROM t", "2")
				f.send(ins(c.a, 3), del(c.b, 3))
				f.want("SELECT v FROM t")
			}
			f.write(0, ins(c.a, 4))
			f.write(1, del(c.b, 0))
			f.must(f.checkpoint())
			f.want("SELECT v FROM t", "4")
		})
	}
}

func TestUnchangedValuesAreKeptAndNeverWrittenAsNull(t *testing.T) {
	schema := schemaOf("id int32 key, hits int32, body varchar")
	inBothModes(t, "CREATE TABLE t (id int PRIMARY KEY, hits int, body text)", schema, func(t *testing.T, f *fixture) {
		keep := suite.Unchanged
		f.send(ins(1, 0, "one"), ins(2, 0, "two"))
		f.send(to(1, 1, keep), to(2, keep, "second"), ins(3, 0, "three"), from(3, 0, keep), to(3, 3, keep), to(1, keep, keep))
		f.want("TABLE t", "1|1|one", "2|0|second", "3|3|three")
		wantError(t, f.try(to(9, 1, keep)), abi.BadData, `column "body"`, "id=9", "no stored row")
		f.host.SetAside = true
		f.send(from(1, 1, keep), to(4, 1, keep))
		f.want("TABLE t", "1|1|one", "2|0|second", "3|3|three")
		if rejected := f.host.Rejected(); len(rejected) != 2 || !strings.Contains(rejected[1].Reason, "changes the key") {
			t.Errorf("rejected %v", rejected)
		}
		f.reopen()
		f.host.SetAside, f.host.Sink.Type = false, abi.AppendOnly
		wantError(t, f.try(ins(5, 1, keep)), abi.BadData, `column "body"`, "unchanged")
	})
}

func TestNullKeyIsRefused(t *testing.T) {
	inBothModes(t, "CREATE TABLE t (a int, b int, UNIQUE (a, b))", schemaOf("a int32 key, b int32 key"), func(t *testing.T, f *fixture) {
		wantError(t, f.try(ins(1, nil)), abi.BadData, `column "b"`, "NULL")
		wantError(t, f.try(del(1, nil)), abi.BadData, `column "b"`, "NULL")
		f.want("TABLE t")
	})
}

func TestWideAndLongBatches(t *testing.T) {
	schema, columns := batch.Schema{Key: []int{0, 1}}, ""
	for i := range 70 {
		schema.Columns = append(schema.Columns, batch.Col(fmt.Sprint("c", i), batch.Int32))
		columns += fmt.Sprintf("c%d int, ", i)
	}
	inBothModes(t, "CREATE TABLE t ("+columns+"PRIMARY KEY (c0, c1))", schema, func(_ *testing.T, f *fixture) {
		fill := func(op batch.Op, n int) {
			rows := batch.NewBuilder(&schema)
			for r := range n {
				rows.AppendOp(op)
				for c := range schema.Columns {
					rows.Column(c).AppendInt32(int32(r))
				}
			}
			f.must(f.writer(0).Write(f.epoch, rows.Batch()))
			f.must(f.checkpoint())
		}
		f.set("max_batch_rows", "1000000")
		fill(batch.Insert, 1000)
		f.want("SELECT count(*), sum(c69) FROM t", "1000|499500")
		f.Exec("INSERT INTO t (c0, c1) SELECT n, n FROM generate_series(1000, 40000) n")
		fill(batch.Delete, 40000)
		f.want("SELECT c0 FROM t", "40000")
	})
}

// The one key that is there lies outside the sample.
func TestBatchOfNewKeysThatHasAnOldOne(t *testing.T) {
	for name, stored := range map[string]string{"all new": "(-1, 0, 5)", "one is not": "(1, 0, 5)"} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, "CREATE TABLE t (id int PRIMARY KEY, n int CHECK (n <> 77), kept int DEFAULT 1); INSERT INTO t VALUES "+stored, schemaOf("id int32 key, n int32"), func(t *testing.T, f *fixture) {
				f.host.SetAside = true
				for round := range 2 {
					var rows []row
					for id := 5000 * round; id < 5000*(round+1); id++ {
						rows = append(rows, ins(id, 1+76*(id/9999)))
					}
					f.must(f.try(rows...))
				}
				want := map[string]string{"all new": "10000|9999|10004", "one is not": "9999|9999|10003"}[name]
				if got := f.Rows("SELECT count(*), sum(n), sum(kept) FROM t")[0]; got != want || len(f.host.Rejected()) != 1 {
					t.Fatalf("got %s with %d rows set aside, want %s with 1", got, len(f.host.Rejected()), want)
				}
			})
		})
	}
}

func TestTableThatNarrowsBetweenStagingAndCommit(t *testing.T) {
	f := newFixture(t, abi.Coordinated, "CREATE TABLE t (id int PRIMARY KEY, n bigint)", schemaOf("id int32 key, n int64"))
	f.host.SetAside = true
	f.write(0, ins(1, 1), ins(2, 1<<40))
	stages := f.stage()
	f.Exec("ALTER TABLE t ALTER n TYPE int")
	_, err := f.coord().Commit(f.epoch, stages...)
	f.must(err)
	if got, rejected := f.Rows("TABLE t"), f.host.Rejected(); len(got) != 1 || len(rejected) != 1 || rejected[0].Column != "n" {
		t.Fatalf("the table has %q, and %v was set aside", got, rejected)
	}
}
