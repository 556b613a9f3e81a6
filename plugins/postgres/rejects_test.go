package main

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
)

// wantRejected compares the rows set aside, each as its first value and the column blamed.
func (f *fixture) wantRejected(want ...string) {
	f.t.Helper()
	var got []string
	for _, r := range f.host.Rejected() {
		got = append(got, fmt.Sprint(r.Values[0], " ", r.Column))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		f.t.Fatalf("rejected %q, want %q: %v", got, want, f.host.Rejected())
	}
}

func TestRowsThatOnlyTheServerRefuses(t *testing.T) {
	const parent = "CREATE TABLE parent (v text PRIMARY KEY); INSERT INTO parent SELECT 'v' || n FROM generate_series(1, 9) n;"
	const check = `CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
		IF NEW.v = 'bad' THEN RAISE 'not today' USING ERRCODE = 'ZZ123'; END IF; RETURN NEW; END$$;`
	for _, c := range []struct {
		name, setup, grants string
		bad                 any
		column, reason      string
	}{
		{"enum", "CREATE TYPE e AS ENUM ('v1', 'v2', 'v3', 'v4', 'v5'); CREATE TABLE t (id int %s, v e)", "", "bad", "v", "invalid input value"},
		{"not null", "CREATE TABLE t (id int %s, v text NOT NULL)", "", nil, "v", "not-null"},
		{"check", "CREATE TABLE t (id int %s, v text CHECK (v <> 'bad'))", "", "bad", "v", "check constraint"},
		{"check on two columns", "CREATE TABLE t (id int %s, v text, CHECK (v <> 'bad' OR id < 0))", "", "bad", "", "check constraint"},
		{"unique", "CREATE TABLE t (id int %s, v text); CREATE UNIQUE INDEX ON t (v)", "", "v1", "v", "already exists"},
		{"foreign key", parent + "CREATE TABLE t (id int %s, v text REFERENCES parent)", "", "bad", "v", "foreign key"},
		{"deferred foreign key", parent + "CREATE TABLE t (id int %s, v text REFERENCES parent INITIALLY DEFERRED)", "", "bad", "v", "foreign key"},
		{"no partition", "CREATE TABLE t (id int %s, v text) PARTITION BY LIST (id); CREATE TABLE p PARTITION OF t FOR VALUES IN (1, 3, 5)", "", "x", "", "no partition"},
		{"trigger", check + "CREATE TABLE t (id int %s, v text); CREATE TRIGGER r BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION refuse()", "", "bad", "", "not today"},
		{"deferred trigger", check + `CREATE TABLE t (id int %s, v text);
			CREATE CONSTRAINT TRIGGER r AFTER INSERT ON t INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse()`, "", "bad", "", "not today"},
		{"view's check option", "CREATE TABLE b (id int %s, v text); CREATE VIEW t AS SELECT * FROM b WHERE v <> 'bad' WITH CHECK OPTION", "", "bad", "", "check option"},
		{"policy", "CREATE TABLE t (id int %s, v text); ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (v <> 'bad')",
			"GRANT ALL ON t TO ROLE; GRANT CREATE ON SCHEMA public TO ROLE", "bad", "", "row-level security"},
	} {
		for key, columns := range map[string]string{"": "id int32, v varchar", "PRIMARY KEY": "id int32 key, v varchar"} {
			t.Run(c.name+"/"+key, func(t *testing.T) {
				inBothModes(t, fmt.Sprintf(c.setup, key), schemaOf(columns), func(t *testing.T, f *fixture) {
					if c.grants != "" {
						f.asRole(c.grants)
					}
					rows := []row{ins(1, "v1"), ins(2, c.bad), ins(3, "v3"), ins(4, c.bad), ins(5, "v5")}
					wantError(t, f.try(rows...), abi.BadData, "id=2", c.reason)
					f.want("TABLE t")
					f.host.SetAside = true
					f.send(append(rows, ins(6, "\x00"))...)
					f.want("TABLE t", "1|v1", "3|v3", "5|v5")
					f.wantRejected("2 "+c.column, "4 "+c.column, "6 v")
				})
			})
		}
	}
}

func TestRejectedChangeHidesNoEarlierOne(t *testing.T) {
	inBothModes(t, "CREATE TABLE t (id int PRIMARY KEY, v text CHECK (v <> 'bad'))", schemaOf("id int32 key, v varchar"), func(_ *testing.T, f *fixture) {
		f.host.SetAside = true
		f.send(ins(5, "e"))
		f.send(ins(1, "a"), ins(1, "bad"), ins(2, "b"), ins(2, "\x00"), ins(3, "c"), from(3, "c"), to(3, "bad"),
			ins(4, "d"), from(4, "d"), to(4, "\x00"), del(5, "e"), ins(5, "bad"))
		f.want("TABLE t", "1|a", "2|b", "3|c", "4|d")
		f.wantRejected("1 v", "2 v", "3 v", "4 v", "5 v")
	})
}

func TestDeleteThatAForeignKeyForbids(t *testing.T) {
	inBothModes(t, `CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3);
		CREATE TABLE child (ref int REFERENCES t); INSERT INTO child VALUES (2)`, schemaOf("id int32 key"), func(_ *testing.T, f *fixture) {
		f.host.SetAside = true
		f.send(del(1), del(2), del(3))
		f.want("TABLE t", "2")
		f.wantRejected("2 id")
	})
}

func TestDeferredConstraintAllowsWhatALaterRowPutsRight(t *testing.T) {
	inBothModes(t, "CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE INITIALLY DEFERRED)", schemaOf("id int32 key, code varchar"), func(_ *testing.T, f *fixture) {
		f.host.SetAside = true
		f.send(ins(1, "a"), ins(2, "b"), ins(3, "c"))
		f.send(ins(1, "b"), ins(2, "a"))
		f.want("TABLE t", "1|b", "2|a", "3|c")
		f.send(ins(1, "a"), ins(2, "b"), ins(4, "c"))
		f.want("TABLE t", "1|a", "2|b", "3|c")
		f.wantRejected("4 code")
	})
}

// A sequence counts the statements, since rolling back does not reset it.
func TestFindingBadRowsTakesFewStatements(t *testing.T) {
	inBothModes(t, `CREATE TABLE t (id int CHECK (id % 5000 <> 1234)); CREATE SEQUENCE tries;
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN PERFORM nextval('tries'); RETURN NULL; END$$;
		CREATE TRIGGER note BEFORE INSERT ON t EXECUTE FUNCTION note()`, schemaOf("id int32"), func(t *testing.T, f *fixture) {
		f.host.SetAside = true
		rows := make([]row, 15000)
		for i := range rows {
			rows[i] = ins(i)
		}
		f.send(rows...)
		f.want("SELECT count(*), count(DISTINCT id) FROM t", "14997|14997")
		f.wantRejected("1234 id", "6234 id", "11234 id")
		if tries, _ := strconv.Atoi(f.Rows("SELECT last_value FROM tries")[0]); tries > 4*2*15 {
			t.Errorf("%d statements to find 3 rows", tries)
		}
	})
}

func TestBrokenTriggerIsNotBlamedOnRows(t *testing.T) {
	inBothModes(t, `CREATE TABLE t (id int, at inet);
		CREATE FUNCTION broken() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM nowhere; RETURN NEW; END';
		CREATE TRIGGER broken BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION broken()`, schemaOf("id int32, at varchar"), func(t *testing.T, f *fixture) {
		f.host.SetAside = true
		wantError(t, f.try(ins(1, "::1"), ins(2, "::2")), abi.TargetMismatch, "nowhere")
		f.wantRejected()
	})
}

func TestRetryAfterADeadlockRejectsNoRowTwice(t *testing.T) {
	inBothModes(t, `CREATE TABLE t (id int, v text CHECK (v <> 'bad')); CREATE SEQUENCE runs;
		CREATE FUNCTION clash() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
			IF NEW.id = 4 THEN IF nextval('runs') < 3 THEN RAISE deadlock_detected; END IF; END IF; RETURN NEW; END$$;
		CREATE TRIGGER clash BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION clash()`, schemaOf("id int32, v varchar"), func(_ *testing.T, f *fixture) {
		f.host.SetAside = true
		f.send(ins(1, "bad"), ins(2, "\x00"), ins(3, "c"), ins(4, "d"))
		f.want("TABLE t", "3|c", "4|d")
		f.want("SELECT last_value FROM runs", "3")
		f.wantRejected("1 v", "2 v")
	})
}
