package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// wantRefused checks that neither validating nor opening gets through, or leaves a file.
func (s *sink) wantRefused(kind abi.ErrorKind, words ...string) {
	s.t.Helper()
	before := fmt.Sprint(s.glob("*"), s.glob(".hoodie/*"))
	suite.WantError(s.t, s.Validate(), kind, words...)
	_, err := s.NewWriter(abi.Local)
	suite.WantError(s.t, err, kind, words...)
	if after := fmt.Sprint(s.glob("*"), s.glob(".hoodie/*")); after != before {
		s.t.Errorf("the folder had %s, and has %s", before, after)
	}
}

type refusal struct {
	columns, property string
	kind              abi.ErrorKind
	words             string
}

func (r refusal) check(l lake) {
	l.t.Helper()
	l.t.Log(r)
	l.sink(abi.Local, r.columns, strings.Fields(r.property)...).wantRefused(r.kind, r.words)
}

func TestSinksThatNoTableCanServe(t *testing.T) {
	for _, r := range []refusal{
		{"id int32", "create_table_if_not_exists=false", abi.TargetMismatch, "does not exist"},
		{"id int32", "table.type=MERGE_ON_READ", abi.InvalidConfig, "COPY_ON_WRITE"},
		{"id int32", "path=gs://lake/orders", abi.InvalidConfig, "s3://BUCKET/PATH"},
		{"id int32", "decimal.precision=5", abi.InvalidConfig, "decimal.scale"},
		{"id int32", "write.merge.max_memory=100", abi.InvalidConfig, "write.merge.max_memory"},
		{"id int32", "precombine.field=id", abi.InvalidConfig, "set type to upsert"},
		{"id int32", "partition_by=day", abi.InvalidConfig, `"day" is not a column`},
		{"id int32", "partition_by=id,id", abi.InvalidConfig, "named twice"},
		{"id int32 key", "precombine.field=at", abi.InvalidConfig, `"at" is not a column`},
		{"id int32 key, at interval", "precombine.field=at", abi.TargetMismatch, "cannot be the precombine field"},
		{"id int32, at timestamp", "partition_by=at", abi.TargetMismatch, "cannot be part of a partition"},
		{"id float64 key", "", abi.TargetMismatch, "cannot be part of the key"},
		{"id int32, _hoodie_is_deleted boolean", "", abi.TargetMismatch, "Hudi's own"},
		{"id int32, ID int32", "", abi.TargetMismatch, "would have one name"},
		{"a-b int32, a.b int32", "", abi.TargetMismatch, "would have one name"},
	} {
		r.check(inFolder(t))
	}
	l := inFolder(t)
	l.put("other.parquet", "")
	refusal{"id int32", "", abi.TargetMismatch, "choose an empty folder"}.check(l)
	refusal{"id int32", "path=" + l.path + "/other.parquet", abi.TargetMismatch, "not a directory"}.check(l)
}

func TestAMissingBucketIsNamed(t *testing.T) {
	suite.WantError(t, onS3(t).sink(abi.Local, "id int32", "path=s3://missing/orders").Validate(), abi.TargetMismatch, "missing")
}

const orders = "id int32 key, part int32, at int64, total int64"

func madeTable(t *testing.T) *sink {
	s := inFolder(t).sink(abi.Local, orders, "partition_by=part", "precombine.field=at", "hoodie.bucket.index.num.buckets=3")
	s.send(insert(1, 1, 5, 10), insert(2, 1, 5, 20))
	return s
}

func TestSinksThatDoNotFitTheTable(t *testing.T) {
	l := madeTable(t).lake
	for _, r := range []refusal{
		{"id int32, part int32, at int64", "", abi.TargetMismatch, "would merge appended rows"},
		{"id int32 key, part int32 key, at int64", "", abi.TargetMismatch, "has the key [id]"},
		{"id int32 key, at int64", "", abi.TargetMismatch, `needs column "part"`},
		{"id int32 key, part int32", "", abi.TargetMismatch, `needs column "at"`},
		{"id int32 key, part int32, at int64, total float64", "", abi.TargetMismatch, `"total"`},
		{orders, "hoodie.bucket.index.num.buckets=4", abi.TargetMismatch, "num.buckets = '3'"},
		{orders, "precombine.field=total", abi.TargetMismatch, "precombine.field = 'at'"},
		{orders, "partition_by=total", abi.TargetMismatch, "field = 'part'"},
		{orders, "hoodie.datasource.write.hive_style_partitioning=true", abi.TargetMismatch, "partitioning = 'false'"},
	} {
		r.check(l)
	}
	l.put(".hoodie/metadata/.hoodie/hoodie.properties", "")
	refusal{orders, "", abi.TargetMismatch, "has a metadata table"}.check(l)

	keyless := inFolder(t).sink(abi.Local, "id int32")
	keyless.writer()
	refusal{"id int32 key", "", abi.TargetMismatch, "has no key"}.check(keyless.lake)
}

func TestAStageDoesNotGoIntoATableOfAnotherLayout(t *testing.T) {
	s := inFolder(t).sink(abi.Coordinated, "id int32 key")
	staged := s.stage(insert(1))
	rig.Must(t, os.Remove(filepath.Join(s.path, ".hoodie", "hoodie.properties")))
	s.sink(abi.Local, "id int32 key", oneBucket).writer()
	suite.WantError(t, s.tryCommit(staged), abi.TargetMismatch, "in 4 buckets", "in 1 buckets")
}

func TestTablesThatCannotBeKeptRight(t *testing.T) {
	for line, words := range map[string]string{
		"hoodie.table.version=8": "only version 6", "hoodie.table.type=MERGE_ON_READ": "COPY_ON_WRITE", "hoodie.table.name=other": "checksum",
		"hoodie.index.type=BLOOM": "simple bucket index", "hoodie.index.type=": "how its keys are indexed", "hoodie.bucket.index.hash.field=at": "whole key",
		"hoodie.table.metadata.partitions=files": "metadata.partitions", "hoodie.table.keygenerator.class=my.Own": "key generator",
	} {
		s := madeTable(t)
		made, err := os.ReadFile(filepath.Join(s.path, ".hoodie", "hoodie.properties"))
		rig.Must(t, err)
		s.put(".hoodie/hoodie.properties", string(made)+line)
		s.wantRefused(abi.TargetMismatch, words)
	}
}

func TestASinkTakesTheTablesLayoutAndAddsItsColumns(t *testing.T) {
	s := madeTable(t).sink(abi.Local, "note varchar, at int32, part int16, id int64 key")
	rig.Must(t, s.Validate())
	s.send(insert("late", 4, 2, 1), insert("moved", 6, 2, 2))
	s.wantSound(row(nil, 5, 1, 1), row("moved", 6, 2, 2))
	suite.WantRows(t, ask[[][]any](s.lake, "rows", []string{"id", "total"}), row(1, 10), row(2, nil))
}

func TestDescribe(t *testing.T) {
	columns := suite.Columns("total decimal, größe varchar key, at timestamp, seen timestamptz, doc jsonb")
	s := inFolder(t).sinkOf(factory{}, abi.Local, columns)
	rig.Must(t, s.Validate())
	if described, err := s.Describe(); err != nil || described.Schema != nil || len(s.glob("*")) > 0 {
		t.Fatalf("a missing table is described as %v, %v, and has the files %v", described, err, s.glob("*"))
	}
	s.writer()
	if described, err := s.Describe(); err != nil || fmt.Sprint(described.Schema) != fmt.Sprint(&columns) {
		t.Errorf("got %v, %v, want %v", described.Schema, err, columns)
	}
}

// In a coordinated commit, the alterations lie between rows of the old columns and of the new ones.
func TestAlterations(t *testing.T) {
	tier := suite.Columns("tier int32")
	add := abi.Alteration{Add: tier.Columns, Defaults: map[string]string{"tier": "7"}, DefaultRow: suite.Batch(t, tier, insert(7)).Bytes()}
	for _, id := range []string{"id int32", "id int32 key"} {
		inBothModes(t, func(t *testing.T, mode abi.CommitMode) {
			s := inFolder(t).sink(mode, id+", part int32", "partition_by=part")
			alter := func(change abi.Alteration) abi.Stage {
				s.epoch++
				staged, err := s.writer().Alter(s.epoch, change)
				rig.Must(t, err)
				if s.own = nil; len(change.Add) > 0 && s.Sink.Schema.Index(change.Add[0].Name) < 0 {
					s.Sink.Schema.Columns = append(s.Sink.Schema.Columns, change.Add...)
				}
				return staged
			}
			s.send(insert(1, 1))
			s.commit(s.stage(insert(2, 2)), alter(add), s.stage(insert(3, 1, nil)))
			s.commit(alter(add)) // as after a failure
			s.wantSound(row(1, 1, 7), row(2, 2, 7), row(3, 1, nil))
			s.commit(alter(abi.Alteration{Add: []batch.Field{batch.Col("note", batch.Varchar)}}), s.stage(insert(4, 1, 8, "new")))
			s.wantSound(row(1, 1, 7, nil), row(2, 2, 7, nil), row(3, 1, nil, nil), row(4, 1, 8, "new"))
			s.commit(s.stage(insert(5, 3, 0, "")), alter(abi.Alteration{Truncate: true}), s.stage(insert(1, 2, 9, "after")))
			s.wantSound(row(1, 2, 9, "after"))
		})
	}
}
