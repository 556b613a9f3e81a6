package main

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestADocumentThatTheMappingRefuses(t *testing.T) {
	f := newFixture(t, idAndV)
	f.do(http.MethodPut, "/@", `{"mappings": {"properties": {"v": {"type": "long"}}}}`)
	suite.WantError(t, f.try(ins(1, "1"), ins(2, "two"), ins(3, "3")), abi.BadData, `"v"`, "parsing_exception")

	t.Log("once it is set aside, the change before it stands")
	f.SetAside = true
	f.send(from(1, "1"), to(1, "one"), ins(2, "2"), ins(2, "two"), ins(2, "deux"), del(3, "3"), ins(3, "three"), ins(4, "4"))
	f.want(`1 {"id":1,"v":"1"}`, `2 {"id":2,"v":"2"}`, `4 {"id":4,"v":"4"}`)
	f.wantRejected(4)
}

func TestUpdatesKeepNoOldValue(t *testing.T) {
	for keep, other := range map[string]string{"false": "", "true": `"other":1,`} {
		f := newFixture(t, "id int32 key, j jsonb, v varchar", "keep_other_fields="+keep)
		f.do(http.MethodPut, "/@/_doc/1", `{"other":1,"id":1,"j":{"a":1,"b":{"c":2}},"v":"old"}`)
		f.do(http.MethodPut, "/@/_doc/2", `{"other":2}`)
		f.send(to(1, `{"b": {"d": 3}}`, nil), del(2, nil, nil), ins(2, nil, "x"), ins(2, nil, "y"))
		got := f.documents()
		if len(got) != 2 || got[0] != `1 {`+other+`"id":1,"j":{"b":{"d":3}},"v":null}` || strings.Contains(got[1], "other") || !strings.Contains(got[1], `"y"`) {
			t.Errorf("with keep_other_fields=%s the documents are %q", keep, got)
		}
	}
}

func TestAlterations(t *testing.T) {
	f := newFixture(t, idAndV)
	alter := func(change abi.Alteration) error {
		rig.Must(t, f.open())
		_, err := f.writer.Alter(1, change)
		return err
	}
	rig.Must(t, alter(abi.Alteration{Truncate: true})) // of an index that is not there yet
	f.send(ins(1, "a"))
	added := suite.Columns("since date, note varchar")
	change := abi.Alteration{Drop: []string{"v"}, Add: added.Columns, Defaults: map[string]string{"since": "2001-09-09"},
		DefaultRow: suite.Batch(t, added, ins(time.Unix(1e9, 0).UTC(), nil)).Bytes()}
	rig.Must(t, alter(change))
	f.Sink.Schema = suite.Columns("id int32 key, since date, note varchar")
	f.set()
	f.send(ins(2, nil, "new"))
	rig.Must(t, alter(change))
	f.want(`1 {"id":1,"since":"2001-09-09"}`, `2 {"id":2,"since":null,"note":"new"}`)

	f.send(ins(3, nil, "not yet searchable"))
	rig.Must(t, alter(abi.Alteration{Truncate: true}))
	f.send(ins(2, nil, "again"))
	f.want(`2 {"id":2,"since":null,"note":"again"}`)

	f.set("keep_other_fields=true")
	suite.WantError(t, alter(abi.Alteration{Truncate: true}), abi.TargetMismatch, "keep_other_fields")
	f.do(http.MethodPut, "/@partial", `{"mappings": {"_source": {"excludes": ["note"]}}}`)
	f.set("index=@partial")
	suite.WantError(t, f.Validate(), abi.TargetMismatch, "_source")
	f.set("keep_other_fields=")
	suite.WantError(t, alter(abi.Alteration{Drop: []string{"v"}}), abi.TargetMismatch, "_source")

	f.set("index=", "index_column=note")
	suite.WantError(t, alter(abi.Alteration{Truncate: true}), abi.InvalidConfig, "index_pattern")
	f.set("index_pattern=@*")
	rig.Must(t, alter(abi.Alteration{Truncate: true}))
	f.want()
}
