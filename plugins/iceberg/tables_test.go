package main

import (
	"os"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

const (
	unpartitioned = `{"spec-id":0,"fields":[]}`
	idAndNote     = `{"type":"struct","identifier-field-ids":[1],"fields":[{"id":1,"name":"id","required":true,"type":"long"},{"id":2,"name":"note","required":false,"type":"string"}]}`
)

func TestATableThatOthersMadeKeepsItsShape(t *testing.T) {
	t.Parallel()
	inBothCatalogs(t, func(t *testing.T, at siting) {
		schema := suite.Columns("note varchar, ID int16 key, ratio float32, token varchar")
		schema.Columns = append(schema.Columns, batch.Field{Name: "place", Type: batch.StructOf(batch.Col("zip", batch.Int32))})
		s := sinkAt(t, at(t, "orders"), schema, "create_table_if_not_exists=false", "partition_by=note")
		s.Do(t, "create", `{"type":"struct","fields":[{"id":1,"name":"id","required":true,"type":"long"},{"id":2,"name":"extra","required":false,"type":"int"},
			{"id":3,"name":"note","required":false,"type":"string"},{"id":4,"name":"ratio","required":false,"type":"double"},{"id":5,"name":"token","required":false,"type":"uuid"},
			{"id":6,"name":"place","required":false,"type":{"type":"struct","fields":[{"id":7,"name":"city","required":false,"type":"string"},{"id":8,"name":"zip","required":false,"type":"int"}]}}]}`,
			`{"spec-id":0,"fields":[{"name":"zip code","transform":"truncate[100]","source-id":8,"field-id":1000},{"name":"extra","transform":"identity","source-id":2,"field-id":1001}]}`, 2)
		s.Do(t, "append", 1, 7, "theirs")
		s.Do(t, "append", 2, 7, "theirs")
		rig.Must(t, s.Validate())
		const uuid = "f79c3e09-677c-4bbd-a479-3f349cb785e7"
		s.send(ins("ours", 1, float32(0.5), uuid, []any{1234}), ins(nil, 3, nil, nil, nil))
		s.want(ins(1, nil, "ours", "0.5", uuid, "map[city:<nil> zip:1234]"), ins(2, 7, "theirs", nil, nil, nil), ins(3, nil, nil, nil, nil, nil))
		wantEqual(t, s.filesIn("DATA")[0], "zip+code=1200/extra=null")
	})
}

func TestPyicebergAndTheSinkTakeTurns(t *testing.T) {
	t.Parallel()
	s := newSink(t, inRESTOnS3, "id int64, note varchar")
	s.send(ins(1, "ours"))
	python.Call(t, nil, "append", s.Name, s.properties, []any{2, "theirs"})
	s.send(ins(3, "ours"))
	s.wantFromPyiceberg(ins(1, "ours"), ins(2, "theirs"), ins(3, "ours"))
	suite.WantRows(t, python.Rows(t, "rows", s.Name, s.properties, "id > 2"), []any{3, "ours"})
	wantEqual(t, s.Inspect(t).Location[:5], "s3://")
}

func TestATableThatDoesNotFitIsRefused(t *testing.T) {
	t.Parallel()
	at := inFolder(t, "orders")
	missing := sinkAt(t, at, suite.Columns("id int64"), "create_table_if_not_exists=false")
	suite.WantError(t, missing.Validate(), abi.TargetMismatch, "shop.orders", "create_table_if_not_exists")
	rig.Must(t, sinkAt(t, at, suite.Columns("id int64")).Validate())
	wantEqual(t, all(t, at.properties["warehouse.path"]), "[]")

	at.Do(t, "create", idAndNote, unpartitioned, 2)
	for columns, words := range map[string][]string{
		"id varchar":                 {`"id"`, "long", "varchar"},
		"note varchar":               {"requires", `"id"`},
		"id int64, more int32":       {`"more"`, "add_missing_columns"},
		"id int64, note varchar key": {"identifier fields", `"id"`},
	} {
		s := sinkAt(t, at, suite.Columns(columns), "create_table_if_not_exists=false")
		suite.WantError(t, s.Validate(), abi.TargetMismatch, words...)
		_, err := s.NewWriter(abi.Local)
		suite.WantError(t, err, abi.TargetMismatch, words...)
	}
	suite.WantError(t, newSink(t, inFolder, "id float64 key").Validate(), abi.TargetMismatch, `"id"`, "key of the type")

	suite.WantError(t, newSink(t, inFolder, "id int64", "table.properties.encryption.key-id=k").Validate(), abi.TargetMismatch, "encrypted")

	for _, version := range []int{1, 3} {
		s := newSink(t, inFolder, "id int64")
		s.Do(t, "create", idAndNote, unpartitioned, version)
		suite.WantError(t, s.Validate(), abi.TargetMismatch, "only version 2")
	}
	rig.Must(t, os.WriteFile(at.Name+"/metadata/v2.metadata.json", []byte(`{"format-version":2,`), 0o666))
	suite.WantError(t, missing.Validate(), abi.TargetMismatch, "v2.metadata.json", "damaged")
}

func TestTheFolderOfAnotherCatalogsTableIsLeftAlone(t *testing.T) {
	t.Parallel()
	s := newSink(t, inREST, "id int64")
	s.send(ins(1))
	intruder := sinkAt(t, stored(t, s.Warehouse, "orders"), s.Sink.Schema, "database.name="+s.properties["database.name"])
	_, err := intruder.NewWriter(abi.Local)
	suite.WantError(t, err, abi.TargetMismatch, "another kind of catalog")
}

func TestATableThatWasUpgradedFromVersion1IsTaken(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int64 key, note varchar")
	s.Do(t, "create", idAndNote, unpartitioned, 1)
	s.Do(t, "append", 1, "old")
	s.Do(t, "append", 2, "old")
	s.Do(t, "set", "format-version", "2")
	s.send(to(1, "new"))
	s.want(ins(1, "new"), ins(2, "old"))
}

func TestColumnsAreAdded(t *testing.T) {
	t.Parallel()
	inBothCatalogs(t, func(t *testing.T, at siting) {
		s := newSink(t, at, "id int32 key")
		s.send(ins(1))
		early := s.stage(ins(2))

		t.Log("by an alteration, while an earlier epoch is staged")
		s.epoch++
		note := abi.Alteration{Add: []batch.Field{batch.Col("note", batch.Varchar)}}
		altered, err := s.writer.Alter(s.epoch, note)
		rig.Must(t, err)
		s.Sink.Schema = suite.Columns("id int32 key, note varchar")
		s.restart()
		rig.Must(t, s.commit(early, altered, s.stage(ins(3, "c"))))
		_, err = s.writer.Alter(s.epoch, note)
		rig.Must(t, err)

		t.Log("by someone else, and by a sink that is opened with more")
		s.Do(t, "add column", "theirs", "int")
		s.send(ins(4, "d"))
		s.Sink.Schema.Columns = append(s.Sink.Schema.Columns, batch.Field{Name: "tags", Type: batch.ListOf(batch.Type{Kind: batch.Int32})})
		s.restart()
		s.send(to(1, "a", []any{5}))
		s.want(ins(1, "a", nil, "[5]"), ins(2, nil, nil, nil), ins(3, "c", nil, nil), ins(4, "d", nil, nil))
		wantEqual(t, s.Inspect(t).Columns, "[1: id: required int 2: note: optional string 3: theirs: optional int 4: tags: optional list<int>]")

		described, err := s.Describe()
		rig.Must(t, err)
		wantEqual(t, []any{len(described.Schema.Columns), described.Schema.Columns[2].Kind, described.Schema.Key}, "[4 int32 [0]]")
	})
}

// Java cannot load a table in which one name means two things.
func TestAColumnWhoseNameIsTakenIsNotMade(t *testing.T) {
	t.Parallel()
	place := batch.Field{Name: "place", Type: batch.StructOf(batch.Col("zip", batch.Int32))}
	for _, name := range []string{"id_bucket", "place.zip"} {
		t.Run(name, func(t *testing.T) {
			column := batch.Col(name, batch.Int32)
			s := sinkAt(t, inFolder(t, "orders"), batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int32), place}}, "partition_by=bucket(2, id)")
			s.send(ins(1, nil))
			_, altering := s.writer.Alter(2, abi.Alteration{Add: []batch.Field{column}})
			s.Sink.Schema.Columns = append(s.Sink.Schema.Columns, column)
			_, opening := s.NewWriter(abi.Local)
			s.want(ins(1, nil))
			suite.WantError(t, altering, abi.TargetMismatch, name)
			suite.WantError(t, opening, abi.TargetMismatch, name)
		})
	}
	s := sinkAt(t, inFolder(t, "orders"), batch.Schema{Columns: []batch.Field{place, batch.Col("place.zip", batch.Int32)}})
	suite.WantError(t, s.Validate(), abi.TargetMismatch, "place.zip")
}

func TestANewColumnsDefaultIsNotDroppedSilently(t *testing.T) {
	t.Parallel()
	change := abi.Alteration{Add: []batch.Field{batch.Col("n", batch.Int32)}, Defaults: map[string]string{"n": "7"}}
	s := newSink(t, inFolder, "id int32")
	s.send(ins(1))
	_, err := s.writer.Alter(2, change)
	suite.WantError(t, err, abi.TargetMismatch, `"n"`, "ignore_column_defaults")
	s.Sink.Properties["ignore_column_defaults"] = "true"
	_, err = s.newWriter(abi.Local).Alter(2, change)
	rig.Must(t, err)
	s.want(ins(1, nil))
}

func TestRowsOfADroppedColumnAreNotCommitted(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32, note varchar")
	staged := s.stage(ins(1, "a"))
	s.Do(t, "drop column", "note")
	suite.WantError(t, s.commit(staged), abi.TargetMismatch, "has been dropped")
}
