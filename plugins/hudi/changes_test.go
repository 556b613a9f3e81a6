package main

import (
	"crypto/rand"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

var (
	insert, remove = suite.Insert, suite.Delete
	from, to       = suite.From, suite.To
)

func TestPrecombine(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode abi.CommitMode) {
		s := inFolder(t).sink(mode, "id int32 key, at int64, note varchar", "precombine.field=at", oneBucket)
		s.send(insert(1, 5, "best"), insert(1, 4, "late"), insert(2, 5, "first"), insert(2, 5, "tie"), insert(3, nil, "none"), insert(4, 5, "a"), insert(5, 5, "a"))
		s.want(row(1, 5, "best"), row(2, 5, "tie"), row(3, nil, "none"), row(4, 5, "a"), row(5, 5, "a"))

		t.Log("a stored row stands against a lower value, however that comes, and not after a delete")
		s.send(insert(1, 4, "late"), from(1, 5, "best"), to(1, 3, "late"), insert(1, nil, "none"), insert(2, 5, "tie again"), insert(3, -9, "some"),
			remove(4, 1, nil), insert(4, 2, "anew"), insert(5, 9, "gone"), remove(5, nil, nil))
		s.wantSound(row(1, 5, "best"), row(2, 5, "tie again"), row(3, -9, "some"), row(4, 2, "anew"))

		t.Log("a row that has left its key does not keep another from taking it")
		s.send(from(1, 5, "best"), to(7, 5, "best"), from(4, 2, "anew"), to(1, 2, "anew"))
		s.wantSound(row(7, 5, "best"), row(2, 5, "tie again"), row(3, -9, "some"), row(1, 2, "anew"))
	})
}

func TestPrecombineOrdersEachType(t *testing.T) {
	day := time.Date(1970, 1, 1, 0, 0, 0, 0, time.UTC)
	for kind, rising := range map[string][]any{
		"int16": {nil, -2, 0, 300}, "boolean": {false, true}, "float64": {math.Inf(-1), -2.5, -0.5, 0.0, 1.5, math.NaN()},
		"decimal": {"-10", "-9.5", "-9.25", "-0.5", "0", "0.05", "9.5", "10.00"}, "varchar": {nil, "", "Z", "a", "ab", "ü"},
		"date": {day.AddDate(0, 0, -1), day}, "time": {time.Microsecond, time.Hour},
		"timestamp": {day.Add(-time.Microsecond), day, day.Add(time.Hour)}, "timestamptz": {day.Add(-time.Microsecond), day},
	} {
		t.Run(kind, func(t *testing.T) {
			s := inFolder(t).sink(abi.Local, "id int32 key, at "+kind+", note varchar", "precombine.field=at", oneBucket)
			var first, second []suite.Change
			var want [][]any
			for i := range len(rising) - 1 {
				first = append(first, insert(2*i, rising[i], "low"), insert(2*i+1, rising[i+1], "high"))
				second = append(second, insert(2*i, rising[i+1], "high"), insert(2*i+1, rising[i], "low"))
				want = append(want, row(2*i, "high"), row(2*i+1, "high"))
			}
			s.send(first...)
			s.send(second...)
			suite.WantRows(t, ask[[][]any](s.lake, "rows", []string{"id", "note"}), want...)
		})
	}
}

// Field case 17.
func TestAKeyMovesBetweenPartitions(t *testing.T) {
	inBothModes(t, func(t *testing.T, mode abi.CommitMode) {
		s := inFolder(t).sink(mode, "id int32 key, state varchar", "partition_by=state")
		s.send(insert(4, "open"), insert(5, "open"), insert(6, "open"), insert(7, "open"))
		s.send(from(4, "open"), to(4, "done"), insert(5, "done"), remove(6, nil), to(7, "held"), to(7, nil))
		s.send(remove(8, nil)) // an instant without files
		s.wantSound(row(4, "done"), row(5, "done"), row(7, nil))
		suite.WantRows(t, ask[[][]any](s.lake, "duckdb_rows", []string{"id", "state"}), s.rows()...)
	})
}

func (l lake) partitions() (found []string) {
	for _, name := range l.files() {
		if path.Base(name) == ".hoodie_partition_metadata" {
			found = append(found, path.Dir(name))
		}
	}
	slices.Sort(found)
	return found
}

func TestPartitionValuesStayText(t *testing.T) {
	folders := map[string]string{
		"..": "%2E.", ".hoodie": "%2Ehoodie", "_x": "%5Fx", "metadata": "%6Detadata", "a/../b": "a%2F..%2Fb", "50% ü+": "50%25 ü+", "a=b\n#?": "a%3Db%0A%23%3F",
		"": "__HIVE_DEFAULT_PARTITION__",
	}
	for name, open := range map[string]func(*testing.T) lake{"folder": inFolder, "s3": onS3} {
		t.Run(name, func(t *testing.T) {
			s := open(t).sink(abi.Local, "id int32 key, tag varchar key, note varchar", "partition_by=tag")
			var first, second []suite.Change
			var rows [][]any
			var want []string
			for value, folder := range folders {
				first = append(first, insert(1, value, "old"), insert(2, value, "gone"))
				second, rows, want = append(second, insert(1, value, "new"), remove(2, value, nil)), append(rows, row(1, value, "new")), append(want, folder)
			}
			s.send(first...)
			s.send(second...)
			s.wantSound(rows...)
			if slices.Sort(want); !slices.Equal(s.partitions(), want) {
				t.Errorf("the partitions are %q, want %q", s.partitions(), want)
			}
		})
	}
}

func TestHiveStylePartitionsOfSeveralColumns(t *testing.T) {
	s := inFolder(t).sink(abi.Local, "id int32, day date, paid boolean", "partition_by=day, paid", "hoodie.datasource.write.hive_style_partitioning=true")
	day := time.Date(2026, 4, 1, 0, 0, 0, 0, time.UTC)
	s.send(insert(1, day, true), insert(2, day, nil), insert(3, day, true))
	s.wantSound(row(1, "2026-04-01", true), row(2, "2026-04-01", nil), row(3, "2026-04-01", true))
	if got, want := s.partitions(), []string{"day=2026-04-01/paid=__HIVE_DEFAULT_PARTITION__", "day=2026-04-01/paid=true"}; !slices.Equal(got, want) {
		t.Errorf("the partitions are %q, want %q", got, want)
	}
}

func TestAppendsFillFilesOfBoundedSize(t *testing.T) {
	s := inFolder(t).sink(abi.Coordinated, "part int32, note varchar", "partition_by=part", "write.parquet.max.file.size=64KiB")
	var rows [][]any
	var stages []abi.Stage
	for range 2 {
		w := s.newWriter()
		// Partition 0 is large, and the small ones are more than a writer keeps open.
		for n := range 40 {
			changes := []suite.Change{insert(1+n%20, "small")}
			for range 100 {
				changes = append(changes, insert(0, rand.Text()+rand.Text()))
			}
			rig.Must(t, w.Write(1, suite.Batch(t, s.Sink.Schema, changes...)))
			for _, c := range changes {
				rows = append(rows, c.Values)
			}
		}
		staged, err := w.Checkpoint(1)
		rig.Must(t, err)
		stages = append(stages, staged)
	}
	s.commit(stages...)
	s.wantSound(rows...)
	for partition, files := range s.commits()[0].Stats {
		if large := partition == "0"; large && len(files) < 5 || !large && len(files) != 1 {
			t.Errorf("partition %s has %d files", partition, len(files))
		}
	}
}

func TestAFileGroupOfManyBatches(t *testing.T) {
	s := inFolder(t).sink(abi.Local, "id int32 key, note varchar", oneBucket)
	var changes []suite.Change
	var rows [][]any
	for id := range 40_000 {
		changes, rows = append(changes, insert(id, "old")), append(rows, row(id, "old"))
	}
	s.send(changes...)
	s.send(remove(0, nil), insert(20_000, "new"), remove(39_999, nil))
	rows[20_000][1] = "new"
	s.wantSound(rows[1:39_999]...)
}

func TestReadersCanTellWhatEachInstantChanged(t *testing.T) {
	s := inFolder(t).sink(abi.Coordinated, "id int32 key, note varchar", "hoodie.bucket.index.num.buckets=2")
	s.send(insert(1, "a"), insert(3, "b"), insert(5, "c"), insert(2, "in the other bucket"))
	s.send(insert(1, "new"), remove(3, nil), insert(7, "d"), insert(9, "e"))
	commits, columns := s.commits(), []string{"id", "note"}
	suite.WantRows(t, ask[[][]any](s.lake, "rows", columns, commits[0].Time), row(1, "a"), row(3, "b"), row(5, "c"), row(2, "in the other bucket"))
	suite.WantRows(t, ask[[][]any](s.lake, "changed_rows", columns, commits[0].Time), row(1, "new"), row(7, "d"), row(9, "e"))
	if files := commits[1].Stats[""]; len(files) != 1 || files[0].NumInserts != 2 || files[0].NumUpdateWrites != 1 || files[0].NumDeletes != 1 {
		t.Errorf("the second instant wrote %+v", files)
	}
}

func TestRowsThatDoNotFit(t *testing.T) {
	const columns = "id varchar key, tag varchar, price decimal"
	properties := []string{"partition_by=tag", "hoodie.datasource.write.partitionpath.urlencode=false", "decimal.precision=5", "decimal.scale=2"}
	for name, c := range map[string]struct {
		column string
		values []any
	}{
		"a decimal that would be rounded": {"price", row("k", "b", "1.005")},
		"a decimal that is too large":     {"price", row("k", "b", "1000")},
		"a slash that is not escaped":     {"tag", row("k", "../b", "1")},
		"a long folder":                   {"tag", row("k", strings.Repeat("x", 256), "1")},
		"an empty key":                    {"id", row("", "b", "1")},
		"a NULL key":                      {"id", row(nil, "b", "1")},
	} {
		t.Run(name, func(t *testing.T) {
			s := inFolder(t).sink(abi.Coordinated, columns, properties...)
			s.send(insert("k", "a", "999.990"))
			_, err := s.tryStage(s.newWriter(), 2, insert(c.values...))
			suite.WantError(t, err, abi.BadData, fmt.Sprintf("%q", c.column))

			t.Log("set aside, it takes the old half of its update along")
			s.SetAside = true
			s.send(insert("before", "a", "1"), from(c.values[0], "a", "999.99"), to(c.values...), insert("after", "a", "2"))
			s.send(insert(c.values...))
			s.want(row("k", "a", "999.99"), row("before", "a", "1.00"), row("after", "a", "2.00"))
			if rejected := s.Rejected(); len(rejected) != 2 || rejected[0].Column != c.column || len(s.commits()) != 2 {
				t.Errorf("set aside %v, in %d instants", rejected, len(s.commits()))
			}
		})
	}
}
