package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/staging"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// Field case 9, with each way in which another row can be hit.
func TestUpsertNeverOverwritesAnotherRow(t *testing.T) {
	const columns = "id int32 key, code varchar, floor int32"
	for name, c := range map[string]struct{ definition, later, code string }{
		"unique column":        {"(id int PRIMARY KEY, code varchar(8) UNIQUE, floor int)", "", "K4"},
		"other is the primary": {"(id int UNIQUE, code varchar(8) PRIMARY KEY, floor int)", "", "K4"},
		"prefix":               {"(id int PRIMARY KEY, code varchar(8), floor int, UNIQUE (code(1)))", "", "K5"},
		"collation":            {"(id int PRIMARY KEY, code varchar(8) UNIQUE, floor int)", "", "k4"},
		"generated":            {"(id int PRIMARY KEY, code varchar(8), floor int)", "ADD odd int AS (floor % 2) STORED INVISIBLE UNIQUE", "X"},
		"added later":          {"(id int PRIMARY KEY, code varchar(8), floor int)", "ADD UNIQUE (code)", "K4"},
	} {
		t.Run(name, func(t *testing.T) {
			inBothModes(t, func(t *testing.T, mode abi.CommitMode) {
				tb := newTable(t, c.definition, columns)
				tb.send(mode, ins(1, "K4", 2))
				w := tb.writer(mode)
				if c.later != "" {
					tb.exec("ALTER TABLE $t " + c.later)
				}
				err := w.Write(2, suite.Batch(t, tb.Sink.Schema, ins(9, c.code, 6)))
				if mode == abi.Coordinated {
					rig.Must(t, err)
					stage, _ := w.Checkpoint(2)
					err = tb.commit(stage)
				}
				suite.WantError(t, err, abi.BadData, "another key", "Duplicate entry")
				tb.want(ins(1, "K4", 2))
			})
		})
	}
	t.Run("a stored key that is NULL", func(t *testing.T) {
		tb := newTable(t, "(id int UNIQUE, code varchar(8) UNIQUE, floor int)", columns)
		tb.exec("INSERT INTO $t VALUES (NULL, 'K4', 2)")
		suite.WantError(t, tb.try(abi.Local, ins(9, "K4", 6)), abi.BadData, `"code"`)
		tb.want(ins(nil, "K4", 2))
	})
	t.Run("a prefix of the key itself", func(t *testing.T) {
		tb := newTable(t, "(name text, n int, PRIMARY KEY (name(3)))", "name varchar key, n int32")
		tb.SetAside = true
		tb.send(abi.Local, ins("abc1", 1), ins("abc2", 2), del("abc3", nil), ins("abc1", 3))
		tb.want(ins("abc1", 3))
		tb.wantRejected("abc2 name")
	})
}

func TestKeysAreEqualWhenTheTableSaysSo(t *testing.T) {
	for _, c := range []struct {
		column, kind string
		// Each pair is one key, and other is not.
		one, same, other any
	}{
		{"varchar(9) COLLATE utf8mb4_general_ci", "varchar", "äb", "AB  ", "ac"},
		{"varchar(9) COLLATE utf8mb4_unicode_ci", "varchar", "straße", "STRASSE", "strase"},
		{"varchar(10) COLLATE utf8mb4_unicode_ci", "varchar", "a\u00a0 \u00a0", "a", "a\u00a0b"},
		{"varchar(9) COLLATE utf8mb4_bin", "varchar", "a", "a ", "A"},
		{"varchar(9) CHARACTER SET latin1", "varchar", "É", "e", "?"},
		{"char(9) CHARACTER SET utf16", "varchar", "", " ", "x"},
		{"int", "varchar", "7", "+07.0", "70"},
		{"bigint unsigned", "decimal", "18446744073709551615", "18446744073709551615.0", "18446744073709551614"},
		{"decimal(30,2)", "decimal", "1234567890123456789012.1", "1234567890123456789012.10", "1234567890123456789012.11"},
		{"datetime", "varchar", "2024-01-01 01:00:00", "2024-01-01T02:00:00+01:00", "2024-01-01"},
		{"time(3)", "varchar", "01:00:00.5", "01:00:00.500", "24:00:00"},
		{"timestamp(6)", "varchar", "2024-01-01 01:00:00.000001", "2024-01-01 01:00:00.000001Z", "2024-01-01 01:00:00"},
		{"year", "int32", 2024, 2024, 1924},
		{"enum('2','1')", "int32", 1, 1, 2},
		{"bit(9)", "int32", 49, 49, 1},
		{"float", "float64", 0.1, 0.1, 0.2},
		{"varbinary(9)", "bytea", []byte{0xff, 0}, []byte{0xff, 0}, []byte{0xff}},
	} {
		t.Run(c.column, func(t *testing.T) {
			tb := newTable(t, "(k "+c.column+" PRIMARY KEY, n int)", "k "+c.kind+" key, n int32")
			want := func(ns ...[]any) { t.Helper(); suite.WantRows(t, tb.query("SELECT n FROM $t"), ns...) }
			tb.send(abi.Local, ins(c.one, 1), ins(c.other, 2), ins(c.same, 3), ins(c.other, 4))
			want([]any{3}, []any{4})
			tb.send(abi.Local, ins(c.other, 5), ins(c.one, 6), del(c.same, nil))
			want([]any{5})
			// The key moves to another writer under its other spelling.
			tb.send(abi.Local, ins(c.one, 7))
			rig.Must(t, tb.commit(tb.stage(9, ins(c.same, 8)), tb.stage(9, del(c.one, nil))))
			want([]any{5}, []any{8})
		})
	}
}

func TestADeleteThatTheColumnCannotSpellRemovesNothing(t *testing.T) {
	tb := newTable(t, "(k varchar(9) CHARACTER SET latin1 PRIMARY KEY)", "k varchar key")
	tb.SetAside = true
	tb.send(abi.Local, ins("?"), del("中"), del("x"))
	rig.Must(t, tb.commit(tb.stage(5, ins("??"), del("中中")), tb.stage(5, ins("a"))))
	tb.want(ins("?"), ins("??"), ins("a"))
}

func TestColumnsOutsideTheStream(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode abi.CommitMode) {
		tb := newTable(t, "(id int AUTO_INCREMENT PRIMARY KEY, n int, own int DEFAULT 5)", "id int32 key, n int32")
		tb.send(mode, ins(0, 0), ins(1, 1), ins(2, 2))
		tb.exec("UPDATE $t SET own = 6")
		tb.send(mode, from(1, 1), to(1, 10), del(2, 2), ins(2, 20))
		tb.want(ins(0, 0, 6), ins(1, 10, 6), ins(2, 20, 5))
	})
}

func TestWatchedTablesGetEveryChangeInOrder(t *testing.T) {
	t.Run("a foreign key to itself", func(t *testing.T) {
		tb := newTable(t, "(id int PRIMARY KEY, parent int, FOREIGN KEY (parent) REFERENCES $t (id) ON DELETE CASCADE)", "id int32 key, parent int32")
		tb.send(abi.Local, ins(1, nil), ins(2, 1), ins(3, 2), ins(4, 3))
		tb.send(abi.Local, to(2, nil), del(1, nil))
		tb.want(ins(2, nil), ins(3, 2), ins(4, 3))
		// 5 needs the other writer's 6, and deleting 2 early would take 4 with it.
		rig.Must(t, tb.commit(tb.stage(9, ins(5, 6), to(3, nil), del(2, nil)), tb.stage(9, ins(6, nil))))
		tb.want(ins(3, nil), ins(4, 3), ins(5, 6), ins(6, nil))
		rig.Must(t, tb.commit(tb.stage(10, ins(5, nil)), tb.stage(10, del(5, nil))))
		tb.want(ins(3, nil), ins(4, 3), ins(5, nil), ins(6, nil))
	})
	t.Run("a trigger", func(t *testing.T) {
		tb := newTable(t, "(id int PRIMARY KEY)", "id int32 key")
		tb.exec("CREATE TABLE $t_log (id int); CREATE TRIGGER $t_gone AFTER DELETE ON $t FOR EACH ROW INSERT INTO $t_log VALUES (OLD.id)")
		tb.send(abi.Local, ins(1), del(1), ins(1), del(1))
		suite.WantRows(t, tb.query("SELECT id FROM $t_log"), []any{1}, []any{1})
	})
}

func TestAUniqueValueMovesBetweenWriters(t *testing.T) {
	tb := newTable(t, "(id int PRIMARY KEY, code varchar(8) UNIQUE)", "id int32 key, code varchar")
	tb.SetAside = true
	tb.send(abi.Coordinated, ins(1, "a"), ins(2, "b"), ins(3, "c"), ins(4, "taken"))
	rig.Must(t, tb.commit(tb.stage(2, to(1, "b"), ins(8, "taken"), ins(9, "z")), tb.stage(2, to(2, "c")), tb.stage(2, to(3, "d"), ins(7, "taken"))))
	tb.want(ins(1, "b"), ins(2, "c"), ins(3, "d"), ins(4, "taken"), ins(9, "z"))
	if rejected := tb.Rejected(); len(rejected) != 2 {
		t.Errorf("7 and 8 should be set aside: %v", rejected)
	}
}

// Writers' shares overlap in their keys and spell them in either case. In the model, a key that any share
// ends by writing has the value of the last such share.
func TestRandomEpochsOfSeveralWriters(t *testing.T) {
	defer func(n int) { staging.KeysAtOnce = n }(staging.KeysAtOnce)
	staging.KeysAtOnce = 20
	tb := newTable(t, "(k varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, n int)", "k varchar key, n int32")
	random, model := rand.New(rand.NewPCG(3, 4)), map[string][]any{}
	for epoch := uint64(1); epoch <= 12; epoch++ {
		var stages []abi.Stage
		written := map[string][]any{}
		for range 1 + random.IntN(3) {
			batches, last := make([][]change, 1+random.IntN(3)), map[string]change{}
			for b := range batches {
				for range 1 + random.IntN(40) {
					key := fmt.Sprint("kK"[random.IntN(2):][:1], random.IntN(25))
					next := ins(key, random.Int32())
					if random.IntN(3) == 0 {
						next = del(key, nil)
					}
					batches[b], last[strings.ToLower(key)] = append(batches[b], next), next
				}
			}
			stage, err := tb.tryStage(abi.Coordinated, epoch, batches...)
			rig.Must(t, err)
			stages = append(stages, stage)
			for key, final := range last {
				if delete(model, key); !final.Op.Removes() {
					written[key] = final.Values
				}
			}
		}
		maps.Copy(model, written)
		rig.Must(t, tb.commit(stages...))
		suite.WantRows(t, tb.query("SELECT * FROM $t"), slices.Collect(maps.Values(model))...)
	}
}

func TestUnchangedValues(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode abi.CommitMode) {
		tb := newTable(t, "(id int PRIMARY KEY, hits int, body text NOT NULL)", "id int32 key, hits int32, body varchar")
		tb.SetAside = true
		tb.send(mode, ins(2, 0, "stays"))
		tb.send(mode, ins(1, 0, "kept"), to(1, 1, suite.Unchanged), to(1, 1, suite.Unchanged),
			from(2, nil, nil), to(3, 1, suite.Unchanged), to(4, 1, suite.Unchanged))
		tb.want(ins(1, 1, "kept"), ins(2, 0, "stays"))
		tb.wantRejected("2 body", "3 body", "4 body")
	})
}

// Field case 7, on a server whose packets hold 1 MiB.
func TestLargeBatchesAndValues(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode abi.CommitMode) {
		columns := "a int32 key, b int32 key"
		for i := range 68 {
			columns += fmt.Sprint(", c", i, " int32")
		}
		tb := newTable(t, "", columns, "create_table_if_not_exists=true")
		var inserts, deletes []change
		for i := range 2100 {
			row := slices.Repeat([]any{i}, 70)
			inserts, deletes = append(inserts, ins(row...)), append(deletes, del(row...))
		}
		tb.send(mode, inserts...)
		tb.send(mode, deletes[1:]...)
		tb.want(inserts[0])

		tb = newTable(t, "(id int PRIMARY KEY, a longtext, b longblob, c json)", "id int32 key, a varchar, b varchar, c varchar")
		tb.SetAside = true
		most, some := strings.Repeat("é", 1<<19), `"`+strings.Repeat("x", 200_000)+`"`
		tb.send(mode, ins(1, some, some, some), ins(2, most, most, some), ins(3, most+"!", nil, nil), ins(4, some, nil, nil), ins(5, some, nil, nil))
		suite.WantRows(t, tb.query("SELECT id, LENGTH(a), LENGTH(b), LENGTH(c) FROM $t"),
			[]any{1, 200002, 200002, 200002}, []any{2, 1 << 20, 1 << 20, 200002}, []any{4, 200002, nil, nil}, []any{5, 200002, nil, nil})
		tb.wantRejected("3 a")
	})
}

func TestAnUpdateOfAKeysSpellingDeletesNothing(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode abi.CommitMode) {
		tb := newTable(t, "(k varchar(9) PRIMARY KEY, n int, own int DEFAULT 5)", "k varchar key, n int32")
		tb.exec("CREATE TABLE $t_child (k varchar(9), FOREIGN KEY (k) REFERENCES $t (k) ON DELETE CASCADE ON UPDATE CASCADE)")
		tb.send(mode, ins("bob", 1), ins("eve", 1))
		tb.exec("INSERT INTO $t_child VALUES ('bob'), ('eve'); UPDATE $t SET own = 6")
		tb.send(mode, from("bob", 1), to("Bob", suite.Unchanged), from("eve", 1), to("ada", 2))
		tb.want(ins("Bob", 1, 6), ins("ada", 2, 5))
		suite.WantRows(t, tb.query("SELECT k FROM $t_child"), []any{"Bob"})
	})
}

func TestALocalBatchThatComesAgainChangesNothing(t *testing.T) {
	for _, c := range []struct{ batch, want []change }{
		{[]change{ins(1, "a"), from(1, "a"), to(1, "b"), ins(2, "a")}, []change{ins(1, "b"), ins(2, "a"), ins(9, "z")}},
		{[]change{ins(1, "u"), ins(2, "v"), to(2, "w"), to(1, "v"), to(2, "x"), ins(3, "w")}, []change{ins(1, "v"), ins(2, "x"), ins(3, "w"), ins(9, "z")}},
		{[]change{to(9, suite.Unchanged), del(9, nil)}, nil},
	} {
		tb := newTable(t, "(id int PRIMARY KEY, code varchar(8) UNIQUE)", "id int32 key, code varchar")
		tb.send(abi.Local, ins(9, "z"))
		for range 2 {
			tb.send(abi.Local, c.batch...)
			tb.want(c.want...)
		}
	}
	tb := newTable(t, "(id int PRIMARY KEY, code varchar(8) UNIQUE)", "id int32 key, code varchar")
	tb.SetAside = true
	for range 2 {
		tb.send(abi.Local, ins(1, "a"), to(1, "b"), ins(2, "a"), ins(3, "b"))
		tb.want(ins(1, "b"), ins(2, "a"))
	}
	tb.wantRejected("3 code", "3 code")
}
