package batch_test

import (
	"encoding/json"
	"reflect"
	"strconv"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/randrows"
)

func TestSchemaSurvivesJSON(t *testing.T) {
	want := randrows.AllTypes()
	want.Key = []int{2, 0}
	data, err := json.Marshal(want)
	if err != nil {
		t.Fatal(err)
	}
	var got batch.Schema
	if err := json.Unmarshal(data, &got); err != nil || !reflect.DeepEqual(&got, want) {
		t.Errorf("%s became %v, %v", data, got, err)
	}
	assertError(t, json.Unmarshal([]byte(`{"columns":[{"name":"a","type":"uuid"}]}`), &got), `unknown type "uuid"`)
}

func TestValidate(t *testing.T) {
	id := batch.Col("id", batch.Int32)
	deepest := id.Type
	for range batch.MaxDepth {
		deepest = batch.MapOf(id.Type, deepest)
	}
	if err := oneColumn(deepest).Validate(); err != nil {
		t.Error(err)
	}
	wide := make([]batch.Field, batch.MaxFields)
	for i := range wide {
		wide[i] = batch.Col(strconv.Itoa(i), batch.Int32)
	}
	for want, schema := range map[string]*batch.Schema{
		"no columns":                 {},
		"position 0 has no name":     {Columns: []batch.Field{batch.Col("", batch.Int32)}},
		`column "id" appears twice`:  {Columns: []batch.Field{id, id}},
		"key position -1 is outside": {Columns: []batch.Field{id}, Key: []int{-1}},
		"in the key twice":           {Columns: []batch.Field{id}, Key: []int{0, 0}},
		`column "a": unknown type`:   oneColumn(plain(0)),
		"int32 has no fields":        oneColumn(batch.Type{Kind: batch.Int32, Fields: []batch.Field{id}}),
		"exactly one element type":   oneColumn(plain(batch.List)),
		"structs of key and value":   oneColumn(batch.Type{Kind: batch.Map, Fields: []batch.Field{id}}),
		"dimension of at least 1":    oneColumn(batch.VectorOf(0)),
		`field "id" appears twice`:   oneColumn(batch.StructOf(id, id)),
		"nested more than 64 levels": oneColumn(batch.ListOf(deepest)),
		"more than 65536 columns":    oneColumn(batch.StructOf(wide...)),
	} {
		assertError(t, schema.Validate(), want)
	}
}
