package main

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestRouting(t *testing.T) {
	// With one shard, a delete under the old routing also finds the new document.
	for _, shards := range []int{1, 5} {
		f := newFixture(t, "id int32 key, r varchar", "routing_column=r")
		f.do(http.MethodPut, "/@", fmt.Sprintf(`{"settings": {"number_of_shards": %d}, "mappings": {"_routing": {"required": true}}}`, shards))
		f.send(ins(1, "a"), ins(2, "a"), ins(3, "a"), ins(4, "a"), ins(5, "a"))
		f.set()
		f.send(from(1, "a"), to(1, "b"), ins(2, "c"), to(3, `"d`), del(4, nil), del(5, "a"))
		f.want(`b/1 {"id":1,"r":"b"}`, `c/2 {"id":2,"r":"c"}`, `"d/3 {"id":3,"r":"\"d"}`)

		t.Log("field case 2, as the host passes it on")
		f.send(from(1, "b"), to(2, "b"), to(3, "c"), to(4, `"d`))
		f.want(`b/2 {"id":2,"r":"b"}`, `c/3 {"id":3,"r":"c"}`, `"d/4 {"id":4,"r":"\"d"}`)
		suite.WantError(t, f.try(ins(6, nil)), abi.BadData, `"r"`, "routing")

		f.set("find_moved=false")
		f.send(from(2, "b"), to(2, "a"), del(3, "c"), del(4, `"d`))
		f.want(`a/2 {"id":2,"r":"a"}`)
		suite.WantError(t, f.try(del(2, nil)), abi.BadData, `"r"`, "routing")
	}
}

func TestIndexColumn(t *testing.T) {
	f := newFixture(t, "id int32 key, place varchar", "index=", "index_column=place")
	a, b, c := f.name+"a", f.name+"b", f.name+"c+%"
	f.send(ins(1, a), ins(2, a), ins(3, b), del(9, f.name+"b"))
	f.send(from(1, a), to(1, b), ins(2, c))
	f.want(`b/1 {"id":1}`, `c+%/2 {"id":2}`, `b/3 {"id":3}`)
	suite.WantError(t, f.try(del(3, nil)), abi.BadData, `"place"`, "NULL")

	t.Log("with a pattern, a new writer finds them too")
	f.set("index_pattern=@*")
	f.send(ins(2, a), del(3, nil))
	f.want(`b/1 {"id":1}`, `a/2 {"id":2}`)
	suite.WantError(t, f.try(ins(4, "other")), abi.BadData, `"place"`, "index_pattern")
}

func TestManyIndicesAreSearchedInSeveralRequests(t *testing.T) {
	f := newFixture(t, "id int32 key, place varchar", "index=", "index_column=place")
	f.do(http.MethodPut, "/@z/_doc/1", "{}")
	// The deletes of missing documents would make their indices, so the server is not given them.
	f.intercept(func(_ int, e *exchange) {
		e.refuse(func(i int) int { return map[bool]int{true: 400}[strings.Contains(e.items[i], "long")] })
	})
	f.SetAside = true
	changes := []suite.Change{ins(1, f.name+"a"), ins(2, f.name+"z")}
	for i := range 30 {
		changes = append(changes, del(10+i, fmt.Sprint(f.name, strings.Repeat("long", 50), i)))
	}
	f.send(changes...)
	f.want(`a/1 {"id":1}`, `z/2 {"id":2}`)
}

func TestIndexNamesThatMeanMore(t *testing.T) {
	f := newFixture(t, "id int32 key, place varchar", "index=", "index_column=place")
	f.SetAside = true
	names := []any{nil, "", "*", f.name + "*", "_all", "-" + f.name, "<" + f.name + "{now/d}>", f.name + "a,b", "remote:" + f.name, ".tasks", "..", "a/../b",
		f.name + "\n", f.name + "A", strings.Repeat("x", 256)}
	changes := []suite.Change{ins(-1, f.name)}
	for id, name := range names {
		changes = append(changes, ins(id, name))
	}
	f.send(changes...)
	f.want("-1 {\"id\":-1}")
	f.wantRejected(len(names))
}

func TestIDs(t *testing.T) {
	f := newFixture(t, "id varchar key")
	f.SetAside = true
	longest := strings.Repeat("é", 256)
	f.send(ins(nil), ins(""), ins(longest+"x"), ins(longest))
	f.want(longest + ` {"id":"` + longest + `"}`)
	f.wantRejected(3)

	f = newFixture(t, "a varchar key, b varchar key", "delimiter=__")
	f.send(ins("a", "b"), ins("a_", "b"), ins("a", "_b"), ins(`a\`, "_b"), ins("", ""))
	f.want(`a__b {"a":"a","b":"b"}`, `a\___b {"a":"a_","b":"b"}`, `a___b {"a":"a","b":"_b"}`, `a\\___b {"a":"a\\","b":"_b"}`, `__ {"a":"","b":""}`)

	t.Log("equal numbers are one key")
	f = newFixture(t, "d decimal key, f float64 key", "delimiter=|")
	f.send(ins("1.50", 0.0), ins("100", 1.0), ins("0.0", 2.0))
	f.send(del("1.5", math.Copysign(0, -1)), del("-0", 2.0))
	f.want(`100|1.0 {"d":"100","f":1.0}`)

	t.Log("a key named _id is only the id")
	f = newFixture(t, "_id varchar key")
	f.send(ins("k"))
	f.want("k {}")
}

func TestChangesNeedAKey(t *testing.T) {
	f := newFixture(t, "id int32, v varchar")
	f.Sink.Type = abi.Retract
	suite.WantError(t, f.Validate(), abi.InvalidConfig, "primary_key")
}

func TestDataStream(t *testing.T) {
	f := newFixture(t, "@timestamp timestamptz, v int32", "timestamptz.handling.mode=utc_string")
	f.do(http.MethodPut, "/_index_template/@", `{"index_patterns": ["@"], "data_stream": {}}`)
	defer f.do(http.MethodDelete, "/_data_stream/@", "")
	row := ins(time.Unix(1e9, 0), 1)
	if f.send(row, row); len(f.documents()) != 2 {
		t.Errorf("the data stream has %q", f.documents())
	}
	f.Sink.Schema.Key, f.Sink.Type, f.SetAside = []int{1}, abi.Upsert, true
	f.set()
	suite.WantError(t, f.try(row), abi.TargetMismatch, "create")
}

// TestTargetsThatTakeNothing checks that what is wrong with an index sets no row aside.
func TestTargetsThatTakeNothing(t *testing.T) {
	for words, steps := range map[string][][3]string{
		"set to strict":     {{"PUT", "/@", `{"mappings": {"dynamic": "strict", "properties": {"id": {"type": "long"}}}}`}},
		"total fields":      {{"PUT", "/@", `{"settings": {"index.mapping.total_fields.limit": 1}}`}},
		"is rolled over":    {{"PUT", "/@a", `{"aliases": {"@": {"is_write_index": true}}}`}},
		"index_closed":      {{"PUT", "/@", ""}, {"POST", "/@/_close", ""}},
		"cluster_block":     {{"PUT", "/@", `{"settings": {"index.blocks.write": true}}`}},
		"routing_missing":   {{"PUT", "/@", `{"mappings": {"_routing": {"required": true}}}`}},
		"no write index":    {{"PUT", "/@a", `{"aliases": {"@": {"is_write_index": false}}}`}},
		"pipeline":          {{"PUT", "/@", `{"settings": {"index.default_pipeline": "missing"}}`}},
		"stands for 2 indi": {{"PUT", "/@a", `{"aliases": {"@": {}}}`}, {"PUT", "/@b", `{"aliases": {"@": {}}}`}},
	} {
		t.Run(words, func(t *testing.T) {
			f := newFixture(t, idAndV)
			for _, step := range steps {
				f.do(step[0], step[1], step[2])
			}
			f.SetAside = true
			suite.WantError(t, f.try(three...), abi.TargetMismatch, words, f.name)
			f.wantRejected(0)
		})
	}
}

func TestAliases(t *testing.T) {
	f := newFixture(t, "id int32 key, place varchar, v varchar", "index=", "index_column=place", "index_pattern=@*")
	alias := f.name + "alias"
	f.do(http.MethodPut, "/@-1", `{"aliases": {"@alias": {}}, "mappings": {"properties": {"v": {"type": "long"}}}}`)
	f.SetAside = true
	f.send(ins(1, alias, "1"))
	f.send(ins(1, alias, "one")) // which is no move, and so deletes nothing
	f.want(`-1/1 {"id":1,"v":"1"}`)

	f.do(http.MethodPost, "/@alias/_rollover", "")
	suite.WantError(t, f.try(ins(2, alias, "2")), abi.TargetMismatch, alias, "now leads to")
	f.do(http.MethodPut, "/@-1/_alias/@alias", "")
	suite.WantError(t, f.try(ins(2, alias, "2")), abi.TargetMismatch, alias, "2 indices")
}

func TestAPatternMissesNoIndex(t *testing.T) {
	f := newFixture(t, "id int32 key, place varchar", "index=", "index_column=place", "index_pattern=@*")
	f.do(http.MethodPut, "/@hidden", `{"settings": {"index.hidden": true}}`)
	f.send(ins(1, f.name+"hidden"), ins(2, f.name+"closed"))
	f.send(del(1, nil))
	if left := documentsOf(t, f.server, f.name+"hidden"); len(left) > 0 {
		t.Errorf("the hidden index still has %v", left)
	}
	f.do(http.MethodPost, "/@closed/_close", "")
	suite.WantError(t, f.try(del(2, nil)), abi.TargetMismatch, "index_closed")
	rig.Must(t, f.open())
	_, err := f.writer.Alter(1, abi.Alteration{Truncate: true})
	suite.WantError(t, err, abi.TargetMismatch, "index_closed")
}
