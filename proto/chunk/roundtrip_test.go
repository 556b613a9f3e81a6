package chunk

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/randrows"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

func schemaOf(types ...batch.Type) *batch.Schema {
	s := &batch.Schema{}
	for i, t := range types {
		s.Columns = append(s.Columns, batch.Field{Name: string(rune('a' + i)), Type: t})
	}
	return s
}

func plain(kind batch.Kind) batch.Type { return batch.Type{Kind: kind} }

// inserts returns a batch of rows given as Go values.
func inserts(t testing.TB, schema *batch.Schema, rows ...[]any) *batch.Batch {
	t.Helper()
	b := batch.NewBuilder(schema)
	for _, row := range rows {
		if err := b.Append(batch.Insert, row...); err != nil {
			t.Fatal(err)
		}
	}
	return b.Batch()
}

func serialize(t testing.TB, b *batch.Batch) []byte {
	t.Helper()
	data, err := Append(nil, b)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decode(t testing.TB, schema *batch.Schema, data []byte) *batch.Batch {
	t.Helper()
	b := batch.NewBuilder(schema)
	if err := NewDecoder(schema).Decode(b, data); err != nil {
		t.Fatal(err)
	}
	return b.Batch()
}

func parse(t testing.TB, data []byte) *pb.StreamChunk {
	t.Helper()
	var c pb.StreamChunk
	if err := proto.Unmarshal(data, &c); err != nil {
		t.Fatal(err)
	}
	return &c
}

func marshal(t testing.TB, m proto.Message) []byte {
	t.Helper()
	data, err := proto.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func show(b *batch.Batch) string {
	var text strings.Builder
	for row := range b.Rows {
		fmt.Fprintf(&text, "%s %.200v\n", row.Op(), row.Values())
	}
	return text.String()
}

// assertSame compares laid-out bytes, so that it sees NaNs and what lies under a NULL too.
func assertSame(t testing.TB, got, want *batch.Batch) {
	t.Helper()
	if !bytes.Equal(got.Bytes(), want.Bytes()) {
		t.Fatalf("schema %v\ngot:\n%swant:\n%s", want.Schema().Columns, show(got), show(want))
	}
}

func TestRandomRowsSurviveAChunk(t *testing.T) {
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 1))
		schema := randrows.Schema(r)
		d, got, want := NewDecoder(schema), batch.NewBuilder(schema), batch.NewBuilder(schema)
		for _, n := range []int{r.IntN(20), r.IntN(3), r.IntN(150)} {
			rows := batch.NewBuilder(schema)
			randrows.Fill(r, rows, n)
			data := serialize(t, rows.Batch())
			if !bytes.Equal(marshal(t, parse(t, data)), data) {
				t.Fatalf("seed %d: the chunk is not what a protobuf library writes", seed)
			}
			if err := d.Decode(got, data); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if size := rows.Batch().Size(); d.size < size {
				t.Fatalf("seed %d: the decoder expected %d bytes and the rows take %d", seed, d.size, size)
			}
			want.AppendRows(rows.Batch(), 0, n)
			assertSame(t, got.Batch(), want.Batch())
		}
	}
}

func TestRandomSchemasSurviveTheWire(t *testing.T) {
	for seed := range uint64(500) {
		want := randrows.Schema(rand.New(rand.NewPCG(seed, 2)))
		got, err := Schema(TableSchema(want))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: got %v, %v; want %v", seed, got, err, want)
		}
	}
}

// The fields of a NULL struct may hold values on the wire. They must be passed over, whatever their
// layout, without shifting the values of later rows.
func TestValuesUnderANullStructAreDropped(t *testing.T) {
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 3))
		schema := schemaOf(batch.StructOf(randrows.Schema(r).Columns...))
		full, want := batch.NewBuilder(schema), batch.NewBuilder(schema)
		randrows.Fill(r, full, 40)
		present := make([]bool, full.Len())
		for i := range present {
			if present[i] = !full.Batch().Column(0).IsNull(i) && r.IntN(2) == 0; present[i] {
				want.AppendRows(full.Batch(), i, i+1)
			} else if err := want.Append(full.Batch().Op(i), nil); err != nil {
				t.Fatal(err)
			}
		}
		c := parse(t, serialize(t, full.Batch()))
		c.Columns[0].NullBitmap.Body = appendBitmap(nil, 0, len(present), func(i int) bool { return present[i] })
		assertSame(t, decode(t, schema, marshal(t, c)), want.Batch())
	}
}

func TestDeepestTypeSurvivesAChunk(t *testing.T) {
	typ, value := plain(batch.Int32), any(7)
	for level := range batch.MaxDepth {
		switch level % 3 {
		case 0:
			typ, value = batch.ListOf(typ), []any{value, nil}
		case 1:
			typ, value = batch.StructOf(batch.Field{Name: "f", Type: typ}), []any{value}
		default:
			typ, value = batch.MapOf(plain(batch.Varchar), typ), []any{[]any{"k", value}}
		}
	}
	schema, err := Schema(TableSchema(schemaOf(typ)))
	if err != nil {
		t.Fatal(err)
	}
	want := inserts(t, schema, []any{value}, []any{nil})
	assertSame(t, decode(t, schema, serialize(t, want)), want)
}

func TestLargeValueSurvivesAChunk(t *testing.T) {
	schema := schemaOf(plain(batch.Varchar))
	text := strings.Repeat("large é ", 8<<20)
	got := decode(t, schema, serialize(t, inserts(t, schema, []any{text})))
	if got.Len() != 1 || got.Column(0).Text(0) != text {
		t.Errorf("a value of %d MiB changed", len(text)>>20)
	}
}

func TestDecodeDoesNotAllocate(t *testing.T) {
	schema := randrows.AllTypes()
	rows, dst, d := batch.NewBuilder(schema), batch.NewBuilder(schema), NewDecoder(schema)
	r := rand.New(rand.NewPCG(1, 4))
	for range 16 {
		randrows.Fill(r, rows, 16)
	}
	data := serialize(t, rows.Batch())
	allocations := testing.AllocsPerRun(10, func() {
		dst.Truncate(0)
		if err := d.Decode(dst, data); err != nil {
			t.Fatal(err)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations for each chunk", allocations)
	}
}
