package main

import (
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestAlterations(t *testing.T) {
	f := newFixture(t, "id int, at int, v text, s int STATIC, PRIMARY KEY (id, at)", "id int32 key, at int32 key, v varchar")
	alter := func(change abi.Alteration) {
		t.Helper()
		rig.Must(t, f.open())
		_, err := f.writer.Alter(1, change)
		rig.Must(t, err)
	}
	var rows []suite.Change
	for id := range 5500 { // more than a page
		rows = append(rows, ins(id%7, id, "a"))
	}
	f.send(rows...)
	f.do("INSERT INTO @ (id, s) VALUES (99, 1)")
	added := batch.Schema{Columns: []batch.Field{batch.Col(`Ti"er`, batch.Varchar), {Name: "tags", Type: listOfInts}}}
	change := abi.Alteration{Drop: []string{"v"}, Add: added.Columns, Defaults: map[string]string{`Ti"er`: ""}, DefaultRow: suite.Batch(t, added, ins("", nil)).Bytes()}
	alter(change)
	f.set()
	suite.WantError(t, f.open(), abi.TargetMismatch, `no column "v"`) // whoever dropped it, its values are not thrown away
	f.Sink.Schema.Columns = append(f.Sink.Schema.Columns[:2], added.Columns...)
	f.set()
	f.send(ins(8, 0, "own", []any{1}))
	alter(change)
	f.want(`count("Ti""er") AS filled, max("Ti""er") AS highest, count(tags) AS tagged`, `{"filled": 5501, "highest": "own", "tagged": 1}`)
	if err := f.server.Session.Query(f.spell("SELECT v FROM @")).Exec(); err == nil {
		t.Error("the dropped column is still there")
	}

	alter(abi.Alteration{Truncate: true})
	f.send(ins(1, 1, nil, nil))
	f.wantCount(1)
}
