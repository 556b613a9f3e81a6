package chunk

import (
	"slices"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

func typeOf(name pb.DataType_TypeName, fields ...*pb.DataType) *pb.DataType {
	return &pb.DataType{TypeName: name, FieldType: fields}
}

func tableOf(t *pb.DataType, key ...uint32) *pb.TableSchema {
	return &pb.TableSchema{Columns: []*pb.ColumnDesc{{Name: "a", ColumnType: t}}, PkIndices: key}
}

func TestAnonymousFieldsAreNamed(t *testing.T) {
	pair := typeOf(pb.DataType_STRUCT, typeOf(pb.DataType_INT32), typeOf(pb.DataType_DOUBLE))
	schema, err := Schema(tableOf(typeOf(pb.DataType_STRUCT, pair, typeOf(pb.DataType_MAP, pair))))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := schema.Columns[0].String(), "a struct<f1 struct<f1 int32, f2 float64>, f2 map<int32, float64>>"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestBadSchemasAreRefused(t *testing.T) {
	number := typeOf(pb.DataType_INT32)
	deep, endless, endlessMap := number, typeOf(pb.DataType_LIST), typeOf(pb.DataType_MAP)
	for range batch.MaxDepth + 1 {
		deep = typeOf(pb.DataType_LIST, deep)
	}
	endless.FieldType = []*pb.DataType{endless}
	endlessMap.FieldType = []*pb.DataType{typeOf(pb.DataType_STRUCT, number, endlessMap)}
	named := func(names ...string) *pb.DataType {
		return &pb.DataType{TypeName: pb.DataType_STRUCT, FieldType: []*pb.DataType{number, number}, FieldNames: names}
	}
	wide := typeOf(pb.DataType_STRUCT, slices.Repeat([]*pb.DataType{number}, batch.MaxFields)...)
	for _, c := range []struct {
		table *pb.TableSchema
		want  string
	}{
		{nil, "no columns"},
		{tableOf(nil), `column "a": the type is not given`},
		{tableOf(typeOf(14)), `column "a": type number 14 is unknown`},
		{tableOf(typeOf(pb.DataType_LIST)), `column "a": a list needs exactly one element type, not 0`},
		{tableOf(typeOf(pb.DataType_MAP, number)), `column "a": the entries of a map`},
		{tableOf(typeOf(pb.DataType_VECTOR)), `column "a": a vector needs`},
		{tableOf(named("x")), `column "a": a struct has 2 fields and 1 names`},
		{tableOf(named("x", "x")), `column "a": field "x" appears twice`},
		{tableOf(deep), `column "a": the type is nested more than 64 levels`},
		{tableOf(endless), `column "a": the type is nested more than 64 levels`},
		{tableOf(endlessMap), `column "a": the type is nested more than 64 levels`},
		{tableOf(wide), `column "a": the schema has more than 65536`},
		{tableOf(number, 1), "key position 1 is outside"},
		{tableOf(number, 0, 0), "in the key twice"},
	} {
		_, err := Schema(c.table)
		assertError(t, err, c.want)
	}
}
