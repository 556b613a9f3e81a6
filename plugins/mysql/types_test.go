package main

import (
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestValuesAreKeptOrRefused(t *testing.T) {
	const refused = suite.Refused
	late := time.Date(2024, 12, 31, 23, 59, 59, 999_600_000, time.UTC)
	type value struct {
		sent any
		// kept is what the column holds, and rounded the same under extra_digits = round, if that differs.
		kept, rounded string
	}
	for _, c := range []struct {
		column, kind string
		values       []value
	}{
		{"tinyint", "int32", []value{{-128, "-128", ""}, {128, refused, ""}}},
		{"mediumint unsigned", "int64", []value{{1<<24 - 1, "16777215", ""}, {1 << 24, refused, ""}, {-1, refused, ""}}},
		{"bigint", "float64", []value{{float64(1 << 62), "4611686018427387904", ""}, {1.5, refused, ""}, {1e19, refused, ""}, {math.NaN(), refused, ""}, {math.Inf(1), refused, ""}}},
		{"int", "varchar", []value{{"1e3", "1000", ""}, {"12abc", refused, ""}, {"", refused, ""}, {"1.5", refused, ""}}},
		{"year", "int32", []value{{2024, "2024", ""}, {70, refused, ""}}},
		{"decimal(5,2)", "decimal", []value{{"-0.500", "-0.50", ""}, {"1.005", refused, "1.01"}, {"-99.999", refused, "-100.00"}, {"999.995", refused, ""}, {"-0.001", refused, "0.00"}}},
		{"decimal(5,0)", "decimal", []value{{"12.0", "12", ""}, {"12.5", refused, ""}}},
		{"decimal(30,9) unsigned", "float64", []value{{1e-7, "0.000000100", ""}, {1e20, "100000000000000000000.000000000", ""}, {-1.0, refused, ""}}},
		{"float", "float64", []value{{0.1, "0.1", ""}, {float64(float32(0.1)), "0.1", ""}, {0.1000000001, refused, "0.1"}, {1e39, refused, ""}, {1e-60, refused, ""}}},
		{"double", "int64", []value{{1 << 53, "9.007199254740992e+15", ""}, {1<<53 + 1, refused, "9.007199254740992e+15"}}},
		{"double(5,1)", "float64", []value{{1.5, "1.5", ""}, {1.25, refused, "1.3"}}},
		{"varchar(3)", "varchar", []value{{"äöü", "äöü", ""}, {"abcd", refused, ""}, {"abc ", refused, ""}}},
		{"tinytext", "varchar", []value{{strings.Repeat("ä", 127) + "  ", refused, ""}}},
		{"varchar(9) CHARACTER SET latin1", "varchar", []value{{"é", "é", ""}, {"中", refused, ""}}},
		{"varchar(9) CHARACTER SET utf8mb3", "varchar", []value{{"中", "中", ""}, {"😀", refused, ""}}},
		{"varchar(30)", "timestamp", []value{{late, "2024-12-31 23:59:59.999600", ""}}},
		{"binary(2)", "bytea", []value{{[]byte("\xff\x00"), "\xff\x00", ""}, {[]byte("a"), refused, ""}, {[]byte("abc"), refused, ""}}},
		{`enum('a','it''s','b\\c')`, "varchar", []value{{"it's", "it's", ""}, {`b\c`, `b\c`, ""}, {"1", refused, ""}, {"", refused, ""}}},
		{"set('a','b')", "varchar", []value{{"b,a", "a,b", ""}, {"", "", ""}, {"3", refused, ""}, {"b,a,a", refused, ""}}},
		{"json", "varchar", []value{{"[1]", "[1]", ""}, {"{", refused, ""}}},
		{"date", "varchar", []value{{"0001-01-01", "0001-01-01", ""}, {"2024-02-30", refused, ""}, {"2024-01-01 01:00:00", refused, ""}, {"0000-00-00", refused, ""}}},
		{"datetime(3)", "timestamp", []value{{late, refused, "2025-01-01 00:00:00.000"}, {late.AddDate(7975, 0, 0), refused, ""}}},
		{"datetime(6)", "timestamp", []value{{late.Add(1), refused, "2024-12-31 23:59:59.999600"}}},
		{"timestamp NULL", "timestamptz", []value{{time.Unix(1, 0), "1970-01-01 00:00:01", ""}, {time.Unix(0, 0), refused, ""}, {late.AddDate(200, 0, 0), refused, ""}}},
		{"time", "time", []value{{time.Hour, "01:00:00", ""}, {24*time.Hour - time.Millisecond, refused, "24:00:00"}}},
		{"timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP", "timestamptz", []value{{nil, refused, ""}}},
		{"int AUTO_INCREMENT UNIQUE", "int32", []value{{0, "0", ""}, {nil, refused, ""}}},
	} {
		t.Run(c.kind+" into "+c.column, func(t *testing.T) {
			tb := newTable(t, "(id int PRIMARY KEY, v "+c.column+")", "id int32 key, v "+c.kind)
			for _, digits := range []string{"refuse", "round"} {
				tb.Sink.Properties["extra_digits"] = digits
				for _, v := range c.values {
					want := v.kept
					if digits == "round" && v.rounded != "" {
						want = v.rounded
					}
					if err := tb.try(abi.Local, ins(1, v.sent)); want == refused {
						suite.WantError(t, err, abi.BadData, `"v"`)
					} else if rig.Must(t, err); tb.value("SELECT v FROM $t") != want {
						t.Errorf("%v is stored as %q, want %q", v.sent, tb.value("SELECT v FROM $t"), want)
					}
				}
			}
		})
	}
}

func TestAKeyIsNeverRounded(t *testing.T) {
	tb := newTable(t, "(k decimal(5,1) PRIMARY KEY)", "k decimal key", "extra_digits=round")
	tb.send(abi.Local, ins("1.1"))
	suite.WantError(t, tb.try(abi.Local, ins("1.11")), abi.BadData, "more digits")
	suite.WantError(t, tb.try(abi.Local, del("1.11")), abi.BadData, "more digits")
	tb.want(ins("1.1"))
}

// Field case 4.
func TestMariaDBsOwnTypes(t *testing.T) {
	if !shared.Get(t).MariaDB {
		t.Skip("MySQL has neither uuid nor inet6")
	}
	const id = "00000000-0000-4000-8000-0000000000aa"
	tb := newTable(t, "(id uuid, ip inet6, PRIMARY KEY (id, ip))", "id varchar key, ip varchar key")
	tb.send(abi.Local, ins(id, "::1"), ins(id, "::2"), ins(id, "::2"), del(strings.ToUpper(id), "0::0002"))
	tb.want(ins(id, "::1"))
	suite.WantError(t, tb.try(abi.Local, del("aa", "::1")), abi.BadData, `"id"`)
	tb.send(abi.Local, del(id, "::1"))
	tb.want()
}

func TestRowsThatOnlyTheServerRefuses(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode abi.CommitMode) {
		tb := newTable(t, "", "id int32 key, n int32, owner int32")
		tb.exec(`CREATE TABLE $t_owner (id int PRIMARY KEY); INSERT INTO $t_owner VALUES (1);
			CREATE TABLE $t (id int PRIMARY KEY, n int, owner int, CHECK (n >= 0), FOREIGN KEY (owner) REFERENCES $t_owner (id));
			CREATE TABLE $t_child (id int, FOREIGN KEY (id) REFERENCES $t (id));
			CREATE TRIGGER $t_guard BEFORE INSERT ON $t FOR EACH ROW IF NEW.n = 13 THEN SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'unlucky'; END IF;
			INSERT INTO $t VALUES (500, 0, 1); INSERT INTO $t_child VALUES (500)`)
		var changes []change
		for id := range 100 {
			changes = append(changes, ins(id, 1, 1))
		}
		good := append([]change{ins(500, 0, 1)}, changes...)
		changes = append(append([]change{ins(200, 13, 1)}, changes...), to(7, -1, 1), ins(201, 1, 2), del(500, nil, nil))
		suite.WantError(t, tb.try(mode, changes...), abi.BadData, "unlucky", "200")
		tb.want(good[0])
		tb.SetAside = true
		tb.send(mode, changes...)
		tb.want(good...)
		tb.wantRejected("200", "7", "201 owner", "500")
	})
}

func TestTablesThatDoNotFit(t *testing.T) {
	for definition, words := range map[string]string{
		"": "does not exist",
		"(id int PRIMARY KEY, n int) ENGINE = MyISAM":                                          "no transactions",
		"(id int PRIMARY KEY)":                                                                 `column "n": the table does not have it`,
		"(id int PRIMARY KEY, n date)":                                                         "int32 cannot go into a column of type date",
		"(id int PRIMARY KEY, n int AS (id + 1))":                                              "generated",
		"(id int PRIMARY KEY, n int, must int NOT NULL)":                                       `"must" is NOT NULL`,
		"(id int, n int, KEY (id))":                                                            "unique",
		"(id int, n int, PRIMARY KEY (id, n))":                                                 "exactly the sink's key",
		"(id double(9,2) PRIMARY KEY, n int)":                                                  "cannot be part of a key",
		"(x int); RENAME TABLE $t TO $t_base; CREATE VIEW $t AS SELECT x id, x n FROM $t_base": "view",
	} {
		tb := newTable(t, definition, "id int32 key, n int32")
		suite.WantError(t, tb.Validate(), abi.TargetMismatch, words)
		suite.WantError(t, tb.try(abi.Local, ins(1, 1)), abi.TargetMismatch, words)
	}
}

func TestLosingTheKeysIndexStopsTheSink(t *testing.T) {
	tb := newTable(t, "(id int, n int, UNIQUE k (id))", "ID int32 key, N int32")
	w := tb.writer(abi.Local)
	rig.Must(t, w.Write(1, suite.Batch(t, tb.Sink.Schema, ins(1, 1))))
	tb.exec("ALTER TABLE $t DROP INDEX k")
	suite.WantError(t, w.Write(1, suite.Batch(t, tb.Sink.Schema, ins(1, 2))), abi.TargetMismatch, "unique")
	tb.want(ins(1, 1))
}

func TestValidateCreatesNothing(t *testing.T) {
	tb := newTable(t, "", "id int32 key", "create_table_if_not_exists=true")
	tb.exec("CREATE DATABASE $t; GRANT ALL ON $t.* TO app@localhost")
	tb.Sink.Mode, tb.Sink.Properties["database"] = abi.Coordinated, tb.name
	rig.Must(t, tb.Validate())
	suite.WantRows(t, tb.query("SHOW TABLES FROM $t"))
	tb.Sink.Properties["database"] = "mysql"
	suite.WantError(t, tb.Validate(), abi.TargetMismatch, "denied")
}

func TestDescribe(t *testing.T) {
	tb := newTable(t, "", "id int32")
	if described, err := tb.Describe(); err != nil || described.Schema != nil {
		t.Fatalf("a missing table is described as %v, %v", described, err)
	}
	tb.exec("CREATE TABLE $t (a boolean, twice int AS (2 * a), b int unsigned, c bigint unsigned, d varchar(9), e blob, f timestamp NULL, PRIMARY KEY (d, b))")
	described, err := tb.Describe()
	rig.Must(t, err)
	want := suite.Columns("a boolean, b int64, c decimal, d varchar, e bytea, f timestamptz")
	want.Key = []int{3, 1}
	if !reflect.DeepEqual(*described.Schema, want) {
		t.Errorf("got %v, want %v", *described.Schema, want)
	}
	child := newTable(t, "(d varchar(9), b int unsigned, FOREIGN KEY (d, b) REFERENCES "+tb.name+" (d, b))", "id int32")
	if other, err := child.Describe(); err != nil || other.ID == described.ID || !slices.Equal(other.RefersTo, []string{described.ID}) {
		t.Errorf("the parent is %q, and its child %q refers to %q: %v", described.ID, other.ID, other.RefersTo, err)
	}
}

func adding(t *testing.T, columns string, defaults ...any) abi.Alteration {
	schema := suite.Columns(columns)
	return abi.Alteration{Add: schema.Columns, DefaultRow: suite.Batch(t, schema, ins(defaults...)).Bytes()}
}

func TestFollowsAlterations(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode abi.CommitMode) {
		const added = "t varchar, b boolean, d decimal, at timestamptz, raw bytea, f float64, j jsonb, span interval, none int32"
		tb := newTable(t, "(id int PRIMARY KEY)", "id int32 key")
		tb.send(mode, ins(1))
		var stages []abi.Stage
		keep := func(stage abi.Stage, err error) { t.Helper(); rig.Must(t, err); stages = append(stages, stage) }
		keep(tb.tryStage(mode, 2, []change{ins(2)}))
		keep(tb.writer(mode).Alter(3, abi.Alteration{Truncate: true}))
		keep(tb.tryStage(mode, 4, []change{ins(3)}))
		for epoch := range uint64(2) {
			keep(tb.writer(mode).Alter(5+epoch, adding(t, added, `'); \ü`, true, "1.50", time.Unix(1704067200, 0), []byte("\xffB"), 1e-7, `["ü"]`, batch.Duration{Days: 1}, nil)))
		}
		tb.Sink.Schema = suite.Columns("id int32 key, " + added)
		keep(tb.tryStage(mode, 7, []change{ins(4, nil, nil, nil, nil, nil, nil, nil, nil, 8)}))
		if mode == abi.Coordinated {
			suite.WantRows(t, tb.query("SELECT id FROM $t"), []any{1})
			rig.Must(t, tb.commit(stages...))
		}
		tb.want(ins(3, `'); \ü`, 1, "1.5"+strings.Repeat("0", 29), "2024-01-01 00:00:00.000000", "\xffB", 1e-7, `["ü"]`, "P0Y0M1DT0H0M0S", nil),
			ins(4, nil, nil, nil, nil, nil, nil, nil, nil, 8))
		_, err := tb.writer(mode).Alter(8, adding(t, "odd float64", math.NaN()))
		suite.WantError(t, err, abi.TargetMismatch, "by hand")
	})
}
