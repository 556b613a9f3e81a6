package main

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

var everywhere = map[string]siting{"folder": inFolder, "S3": onS3, "REST": inREST, "REST on S3": inRESTOnS3}

func (s *sink) wantFromPyiceberg(rows ...change) {
	s.t.Helper()
	suite.WantRows(s.t, python.Rows(s.t, "rows", s.Name, s.properties), valuesOf(rows)...)
}

func (s *sink) filesOf(content string) (paths, partitions []string) {
	for _, f := range s.Inspect(s.t).Files {
		if f.Content == content {
			paths, partitions = append(paths, f.Path), append(partitions, f.Partition)
		}
	}
	return paths, partitions
}

func TestEveryReaderFindsAppendedRows(t *testing.T) {
	t.Parallel()
	for name, at := range everywhere {
		t.Run(name, func(t *testing.T) {
			s, rows := newSink(t, at, "id int64, note varchar"), []change{ins(1, "a"), ins(1, "a"), ins(2, nil)}
			s.send(rows[:2]...)
			s.send(rows[2:]...)
			s.want(rows...)
			s.wantFromPyiceberg(rows...)
			files, _ := s.filesOf("DATA")
			suite.WantRows(t, readers.DuckDB(t, sharedS3.Get(t).Properties(), files...), valuesOf(rows)...)
			suite.WantRows(t, readers.Arrow(t, sharedS3.Get(t).Properties(), files...), valuesOf(rows)...)
			wantEqual(t, s.Audit(t), 3)
			s.wantNoLitter()
		})
	}
}

func TestUpsertsBecomeDeleteFiles(t *testing.T) {
	t.Parallel()
	for name, at := range everywhere {
		t.Run(name, func(t *testing.T) {
			s := newSink(t, at, "sku int32 key, qty int32")
			t.Log("field case 1, which in a table's first snapshot needs position deletes alone")
			many := []change{ins(7, 1), from(7, 1), to(7, 2), del(7, 2), ins(7, 9), ins(8, 1), del(8, 1)}
			s.send(many...)
			s.want(ins(7, 9))
			s.wantFromPyiceberg(ins(7, 9))
			s.send(many...)
			s.want(ins(7, 9))
			rig.WantWords(t, fmt.Sprint(python.Try(nil, "rows", s.Name, s.properties)), "does not yet support equality deletes")
			s.send(del(7, nil))
			s.want()
			state := s.Inspect(t)
			wantEqual(t, state.Key, []string{"sku"})
			for i, want := range [][3]string{{"overwrite", "3", ""}, {"overwrite", "3", "7"}, {"delete", "", "1"}} {
				summary := state.Snapshots[i]
				wantEqual(t, [3]string{summary["operation"], summary["added-position-deletes"], summary["added-equality-deletes"]}, want)
			}
			s.wantNoLitter()
		})
	}
}

// TestRandomChangesEndAsIfAppliedOneByOne has three writers share keys that move between partitions and between
// them, with an index that spills, more partitions than open files, and commits of several epochs.
func TestRandomChangesEndAsIfAppliedOneByOne(t *testing.T) {
	t.Parallel()
	for seed, partitions := range []string{"", "part", "bucket(11, id)", "truncate(40, id), part"} {
		t.Run("by "+partitions, func(t *testing.T) {
			s := newSink(t, inFolder, "id int64 key, part int32, note varchar", "partition_by="+partitions, "upsert.index.size=1024")
			random, model := rand.New(rand.NewPCG(uint64(seed), 0)), map[int]change{}
			writers := []*sinktest.Writer{s.newWriter(abi.Coordinated), s.newWriter(abi.Coordinated), s.newWriter(abi.Coordinated)}
			var stages []abi.Stage
			for s.epoch = 1; s.epoch <= 4; s.epoch++ {
				var upserted []change
				for _, w := range writers {
					changes, last := randomChanges(random, 120)
					for id, c := range last {
						if delete(model, id); !c.Op.Removes() {
							upserted = append(upserted, c)
						}
					}
					staged, err := s.through(w, changes[:50], changes[50:])
					rig.Must(t, err)
					stages = append(stages, staged)
				}
				for _, c := range upserted {
					model[c.Values[0].(int)] = c
				}
				if s.epoch%2 == 0 {
					rig.Must(t, s.commit(stages...))
					s.want(slices.Collect(maps.Values(model))...)
					stages = nil
				}
			}
			wantEqual(t, len(s.Inspect(t).Snapshots), 4)
			s.Audit(t)
			s.wantNoLitter()
		})
	}
}

// randomChanges also returns the last change of each key.
func randomChanges(random *rand.Rand, n int) (changes []change, last map[int]change) {
	last = map[int]change{}
	for len(changes) < n {
		id := random.IntN(80)
		row := []any{id, random.IntN(6), fmt.Sprint(random.Uint32())}
		switch old := last[id]; {
		case random.IntN(4) == 0:
			changes = append(changes, del(id, nil, nil))
		case old.Values != nil && !old.Op.Removes():
			changes = append(changes, from(old.Values...), to(row...))
		default:
			changes = append(changes, ins(row...))
		}
		last[id] = changes[len(changes)-1]
	}
	return changes, last
}

func TestTwoWritersAgreeOnAKeyWhoseColumnsWereReordered(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "a int32 key, b int32 key, note varchar")
	first := s.stage(ins(1, 2, "first"))
	s.Do(t, "move first", "b")
	second, err := s.through(s.newWriter(abi.Coordinated), []change{ins(1, 2, "second"), ins(2, 1, "other")})
	rig.Must(t, err)
	rig.Must(t, s.commit(first, second))
	s.want(ins(2, 1, "second"), ins(1, 2, "other"))
}

func TestTwoWritersOfOneKeyLeaveOneRow(t *testing.T) {
	t.Parallel()
	schema := `{"type":"struct","fields":[{"id":1,"name":"u","required":false,"type":"uuid"},{"id":2,"name":"d","required":false,"type":"decimal(30,2)"},
		{"id":3,"name":"b","required":false,"type":"boolean"},{"id":4,"name":"day","required":false,"type":"date"},{"id":5,"name":"t","required":false,"type":"time"},
		{"id":6,"name":"at","required":false,"type":"timestamptz"},{"id":7,"name":"s","required":false,"type":"string"},{"id":8,"name":"i","required":false,"type":"int"},
		{"id":9,"name":"note","required":false,"type":"string"}]}`
	for name, at := range map[string]siting{"folder": inFolder, "S3": inRESTOnS3} {
		t.Run(name, func(t *testing.T) {
			s := newSink(t, at, "u varchar key, d decimal key, b boolean key, day date key, t time key, at timestamptz key, s varchar key, i int16 key, note varchar")
			s.Do(t, "create", schema, unpartitioned, 2)
			day := time.Date(2021, 4, 1, 0, 0, 0, 0, time.UTC)
			row := func(uuid, decimal string, i any, note string) change {
				return ins(uuid, decimal, true, day, time.Hour, day, "é", i, note)
			}
			const uuid = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
			other := strings.ToUpper(strings.ReplaceAll(uuid, "-", ""))
			first := s.stage(row(uuid, "1.5", 1, "replaced"), row(other, "1.50", 1, "first"), row(uuid, "1.5", nil, "first"), row(uuid, "1.5", 2, "only"))
			second, err := s.through(s.newWriter(abi.Coordinated), []change{row(other, "1.500", 1, "second"), row(uuid, "1.5", nil, "second")})
			rig.Must(t, err)
			rig.Must(t, s.commit(first, second))
			var found [][]any
			for _, row := range python.Rows(t, "rows", s.Name, s.properties) {
				found = append(found, []any{row[0], row[7], row[8]})
			}
			suite.WantRows(t, found, []any{uuid, 1, "second"}, []any{uuid, nil, "second"}, []any{uuid, 2, "only"})
		})
	}
}

func TestADecimalThatDoesNotFitIsRefused(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32 key, price decimal", "decimal.precision=5", "decimal.scale=2", "partition_by=price")
	for _, price := range []string{"1.005", "1000", "-1000.00", "NaN", "Infinity"} {
		_, err := s.through(s.newWriter(abi.Local), []change{ins(1, "1"), ins(2, price)})
		suite.WantError(t, err, abi.BadData, `"price"`)
	}
	s.want()
	s.SetAside = true
	s.send(ins(1, "999.990"), ins(2, "-0.5"), ins(3, "0.001"))
	s.send(from(2, "-0.5"), to(2, "0.001"))
	s.want(ins(1, "999.99"), ins(2, "-0.50"))
	wantEqual(t, len(s.Rejected()), 2)
}

func TestANullKeyIsRefusedWhereTheTableRequiresOne(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32 key, note varchar")
	for _, c := range []change{ins(nil, "a"), del(nil, "a")} {
		_, err := s.through(s.newWriter(abi.Local), []change{c})
		suite.WantError(t, err, abi.BadData, `"id"`)
	}
}

func TestFilesEndAtTheTargetSize(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32 key, note varchar", "table.properties.write.target-file-size-bytes=1", "table.properties.write.parquet.compression-codec=snappy")
	s.send(ins(0, "old"))
	s.epoch++
	staged, err := s.through(s.writer, []change{ins(0, "a"), ins(1, "a")}, []change{ins(1, "b"), ins(2, "b")}, []change{del(2, nil), ins(3, "c")})
	rig.Must(t, err)
	rig.Must(t, s.commit(staged))
	s.want(ins(0, "a"), ins(1, "b"), ins(3, "c"))
	files, _ := s.filesOf("DATA")
	wantEqual(t, len(files), 4)
}

// TestMixedPartitionsGetOneFileEach sends more than the backlog holds, so that rows come back from several runs.
func TestMixedPartitionsGetOneFileEach(t *testing.T) {
	t.Parallel()
	const partitions, rounds, perBatch = 40, 12, 50
	for name, at := range map[string]siting{"folder": inFolder, "S3": onS3} {
		t.Run(name, func(t *testing.T) {
			s := newSink(t, at, "id int32 key, part int32, round int32, pad varchar", "partition_by=part")
			runs, pad := 0, strings.Repeat("x", 4000)
			s.faults.on = func(verb, location string, call func() error) error {
				if verb == "Remove" {
					runs += strings.Count(location, "-run-rows-")
				}
				return call()
			}
			w, rows, want := s.newWriter(abi.Local), batch.NewBuilder(&s.Sink.Schema), map[int][]any{}
			for n := range partitions * rounds {
				rows.Truncate(0)
				for i := range perBatch {
					id := (n*perBatch + i) % 17_777
					want[id] = []any{id, n % partitions, n / partitions}
					rig.Must(t, rows.Append(batch.Insert, id, n%partitions, n/partitions, pad))
				}
				rig.Must(t, w.Write(1, rows.Batch()))
			}
			_, err := w.Checkpoint(1)
			rig.Must(t, err)
			suite.WantRows(t, python.Rows(t, "rows", s.Name, s.properties, "true", []string{"id", "part", "round"}), slices.Collect(maps.Values(want))...)
			files, _ := s.filesOf("DATA")
			wantEqual(t, []int{len(files), runs}, []int{partitions, 3})
			s.wantNoLitter()
		})
	}
}

func TestTooManyFilesAreRefusedBeforeTheyAreWritten(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32", "partition_by=id")
	var rows []change
	for id := range 20_001 {
		rows = append(rows, ins(id))
	}
	w := s.newWriter(abi.Coordinated)
	_, err := s.through(w, rows)
	suite.WantError(t, err, abi.Exhausted, "20000 files", "fewer partitions")
	rig.Must(t, w.Close())
	rig.Must(t, s.newCoordinator().Abort(abi.Abort{Stages: []string{w.Stage()}}))
	s.wantNoLitter()
}
