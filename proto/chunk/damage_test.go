package chunk

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/randrows"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

func assertError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

// assertRefusal checks the error, that the rows already in the builder are untouched, and that the
// refusal allocated next to nothing.
func assertRefusal(t *testing.T, schema *batch.Schema, decode func(*Decoder, *batch.Builder) error, want ...string) {
	t.Helper()
	d, dst := NewDecoder(schema), batch.NewBuilder(schema)
	if err := dst.Append(batch.Insert, make([]any, len(schema.Columns))...); err != nil {
		t.Fatal(err)
	}
	rows := dst.Batch().Bytes()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := decode(d, dst)
	runtime.ReadMemStats(&after)
	assertError(t, err, want...)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 256<<10 {
		t.Errorf("%v: the refusal allocated %d bytes", err, allocated)
	}
	if !bytes.Equal(dst.Batch().Bytes(), rows) {
		t.Errorf("%v: the builder changed", err)
	}
}

func assertRefused(t *testing.T, schema *batch.Schema, data []byte, want ...string) {
	t.Helper()
	assertRefusal(t, schema, func(d *Decoder, dst *batch.Builder) error { return d.Decode(dst, data) }, want...)
}

func TestDamagedChunks(t *testing.T) {
	schema := flat(batch.Int32, batch.Varchar)
	good := serialize(t, inserts(t, schema, []any{1, "x"}, []any{2, "y"}))
	for want, damage := range map[string]func(*pb.StreamChunk){
		"claims 4294967295 rows and has 2 ops":                                 func(c *pb.StreamChunk) { c.Cardinality = 1<<32 - 1 },
		"claims 2 rows and has 1 ops":                                          func(c *pb.StreamChunk) { c.Ops = c.Ops[:1] },
		"row 1 has the unknown op 0":                                           func(c *pb.StreamChunk) { c.Ops[1] = 0 },
		"row 0 has the unknown op 257":                                         func(c *pb.StreamChunk) { c.Ops[0] = 257 },
		`column "b" is missing`:                                                func(c *pb.StreamChunk) { c.Columns = c.Columns[:1] },
		`3 columns and the schema 2, which ends with column "b"`:               func(c *pb.StreamChunk) { c.Columns = append(c.Columns, c.Columns[0]) },
		`column "a": the chunk has array type UTF8 where the schema has int32`: func(c *pb.StreamChunk) { c.Columns[0] = c.Columns[1] },
	} {
		c := parse(t, good)
		damage(c)
		assertRefused(t, schema, marshal(t, c), want)
	}
	assertRefused(t, schema, good[:len(good)-1], `column "b": the protobuf message is cut short`)
	assertRefused(t, schema, append(bytes.Clone(good), 0), "malformed")
	assertRefused(t, schema, append(bytes.Clone(good), 0x12, 1, 0x80), "malformed")
	assertRefused(t, schema, append(bytes.Clone(good), 0x18, 1), "malformed")
	assertRefused(t, schema, make([]byte, MaxMessageSize+1), "limit of 128 MiB")
	assertRefused(t, flat(batch.Int32), unhex(t, "1a 04 12 00 12 00"), `column "a": the protobuf message`)
}

func TestDamagedArrays(t *testing.T) {
	type damage = func(*pb.Array)
	put := func(buffer, at int, data ...byte) damage {
		return func(a *pb.Array) { copy(a.Values[buffer].Body[at:], data) }
	}
	resize := func(buffer, by int) damage {
		return func(a *pb.Array) {
			body := a.Values[buffer].Body
			a.Values[buffer].Body = append(body, make([]byte, 8)...)[:len(body)+by]
		}
	}
	nulls := func(body ...byte) damage { return func(a *pb.Array) { a.NullBitmap.Body = body } }
	offsets := func(list ...uint32) damage { return func(a *pb.Array) { a.ListArrayData.Offsets = list } }
	var (
		int32s, text = plain(batch.Int32), plain(batch.Varchar)
		decimals     = plain(batch.Decimal)
		timestamps   = plain(batch.Timestamp)
		list         = batch.ListOf(int32s)
		record       = batch.StructOf(batch.Col("x", batch.Int32), batch.Field{Name: "y", Type: batch.ListOf(text)})
		dictionary   = batch.MapOf(int32s, int32s)
		vector       = batch.VectorOf(2)
		now          = time.Unix(1, 0)
	)
	// The column holds the value, a NULL, and the value again.
	for _, c := range []struct {
		typ    batch.Type
		value  any
		damage damage
		want   string
	}{
		{int32s, 1, func(a *pb.Array) { a.ArrayType = 99 }, "array type 99"},
		{int32s, 1, func(a *pb.Array) { a.NullBitmap = nil }, "null bitmap is missing"},
		{int32s, 1, nulls(4, 5), "4 bits for 3 slots"},
		{int32s, 1, nulls(3, 5, 0), "11 bits for 3 slots"},
		{int32s, 1, nulls(11, 5), "claims 11 bits"},
		{int32s, 1, nulls(3), "claims 3 bits"},
		{int32s, 1, nulls(3, 7), "8 bytes do not make 3 values"},
		{int32s, 1, resize(0, 1), "9 bytes do not make 2 values"},
		{int32s, 1, func(a *pb.Array) { a.Values = nil }, "0 value buffers instead of 1"},
		{int32s, 1, func(a *pb.Array) { a.Values = buffers(nil, nil, nil) }, "3 value buffers instead of 1"},
		{int32s, 1, func(a *pb.Array) { a.Values[0].Compression = 2 }, "compression type 2"},
		{int32s, 1, func(a *pb.Array) { a.NullBitmap.Compression = 2 }, "compression type 2"},
		{int32s, 1, func(a *pb.Array) { a.ListArrayData = &pb.ListArrayData{} }, "does not belong to type int32"},
		{plain(batch.Boolean), true, put(0, 0, 2), "bitmap of values has 2 bits"},
		{plain(batch.Time), time.Hour, put(0, 8, 0, 0, 0x4e, 0x94, 0x91, 0x4f, 0, 0), "row 2: 86400000000000 nanoseconds"},
		{plain(batch.Date), now, put(0, 0, 0x80, 0, 0, 0), "row 0: day number -2147483648"},
		{timestamps, now, put(0, 8, 0x3b, 0x9a, 0xca, 0), "row 0: 1000000000 nanoseconds"},
		{timestamps, now, resize(0, -1), "row 2: the timestamp is cut short"},
		{timestamps, now, resize(0, 8), "8 bytes are left over"},
		{decimals, "1", put(0, 0, 4), "invalid flags 04000000"},
		{decimals, "1", put(0, 0, 1), "invalid flags 01000000"},
		{decimals, "1", put(0, 1, 1), "invalid flags"},
		{decimals, "1", put(0, 3, 1), "invalid flags"},
		{decimals, "1", put(0, 18, 29), "row 2: the decimal has scale 29"},
		{text, "é", put(1, 2, 0xff), "row 2: the text is not valid UTF-8"},
		{text, "é", put(0, 15, 1), "row 0: the text is not valid UTF-8"},
		{text, "é", put(0, 7, 2), "start at 2"},
		{text, "é", put(0, 23, 0), "row 2: the offsets fall from 2 to 0"},
		{text, "é", put(0, 8, 0xff), "beyond the 4 bytes"},
		{text, "é", resize(0, 8), "do not make the offsets of 2 values"},
		{text, "é", resize(1, 1), "1 bytes are left over"},
		{list, []int{1}, offsets(0, 1, 1, 4e9), "row 2: the offsets claim 4000000000 elements"},
		{list, []int{1}, offsets(0, 1, 1, 1e8), `field "element": the null bitmap has 2 bits for 100000000 slots`},
		{list, []int{1}, offsets(0, 2, 2, 1), "fall from 2 to 1"},
		{list, []int{1}, offsets(1, 1, 1, 2), "start at 1"},
		{list, []int{1}, offsets(0, 1, 2, 2), "row 1: a NULL has 1 elements"},
		{list, []int{1}, offsets(0, 1, 1), "3 offsets for 3 slots"},
		{list, []int{1}, offsets(0, 1, 1, 2, 2), "5 offsets for 3 slots"},
		{list, []int{1}, offsets(), "0 offsets for 3 slots"},
		{list, []int{1}, func(a *pb.Array) { a.ListArrayData = nil }, "elements is missing"},
		{record, []any{1, nil}, func(a *pb.Array) { a.StructArrayData = nil }, "0 fields in the chunk and 2 in the schema"},
		{record, []any{1, []string{"p"}}, func(a *pb.Array) {
			put(1, 1, 0xff)(a.StructArrayData.ChildrenArray[1].ListArrayData.Value)
		}, `column "a", field "y.element", slot 1: the text is not valid UTF-8`},
		{dictionary, [][]int{{1, 2}}, func(a *pb.Array) { nulls(2, 1)(a.ListArrayData.Value) }, "NULL key"},
		{dictionary, [][]int{{1, 2}}, func(a *pb.Array) {
			keys := a.ListArrayData.Value.StructArrayData.ChildrenArray[0]
			nulls(2, 1)(keys)
			resize(0, -4)(keys)
		}, "NULL key"},
		{vector, []int{1, 2}, func(a *pb.Array) { a.ListArrayData.ElemSize = proto.Uint32(3) }, "3 dimensions in the chunk and 2"},
		{vector, []int{1, 2}, offsets(0, 1, 1, 4), "row 0: the vector has 1 dimensions instead of 2"},
		{vector, []int{1, 2}, resize(0, -4), "12 bytes do not make 4 floats"},
		{vector, []int{1, 2}, func(a *pb.Array) { a.ListArrayData.Value = &pb.Array{} }, "both packed floats and"},
		{vector, []int{1, 2}, func(a *pb.Array) {
			a.Values, a.ListArrayData.Value = nil, &pb.Array{ArrayType: pb.ArrayType_FLOAT32, NullBitmap: allNull(4), Values: buffers(nil)}
		}, "a vector holds a NULL"},
	} {
		schema := schemaOf(c.typ)
		chunk := parse(t, serialize(t, inserts(t, schema, []any{c.value}, []any{nil}, []any{c.value})))
		c.damage(chunk.Columns[0])
		assertRefused(t, schema, marshal(t, chunk), `column "a"`, c.want)
	}
}

func TestDamagedJSONB(t *testing.T) {
	nested := func(levels, copies int) *pb.StreamChunk {
		payload := container(nil, 0)
		for range levels - 1 {
			e := entry(jsonbbArray, len(payload))
			payload = container(payload, copies, []uint32{e, e}[:copies]...)
		}
		return jsonbColumn(payload, entry(jsonbbArray, len(payload)))
	}
	value := func(kind uint32, payload []byte) *pb.StreamChunk {
		if kind >= jsonbbArray {
			return jsonbColumn(payload, entry(kind, len(payload)))
		}
		return jsonbColumn(payload, entry(kind, 0))
	}
	item := func(text string) *pb.StreamChunk { return fullColumn(batch.JSONB, 1, itemBuffers([]byte(text))) }
	keys := unhex(t, "01000000 62 01000000 61")
	for _, c := range []struct {
		chunk *pb.StreamChunk
		want  string
	}{
		{nested(200, 2), "overlap"}, // would print 2^200 values
		{nested(maxJSONDepth+1, 1), "limit of 1000 levels"},
		{value(jsonbbArray, container(nil, 1, entry(jsonbbArray, 12))), "outside its container"}, // holds itself
		{value(jsonbbArray, container(nil, 1<<30)), "claims 1073741824 values"},
		{value(jsonbbArray, unhex(t, "00000000 04000000")), "cut short"},
		{value(jsonbbArray, container([]byte{0}, 0)), "no entry points at"},
		{value(jsonbbNull, []byte{0}), "no entry points at"},
		{value(jsonbbString, unhex(t, "ffffffff 61")), "outside its container"},
		{value(jsonbbString, unhex(t, "01000000 ff")), "not valid UTF-8"},
		{value(jsonbbNumber, []byte{tagInt64, 1}), "outside its container"},
		{value(jsonbbNumber, []byte{0x10}), "unknown tag 0x10"},
		{value(jsonbbNumber, unhex(t, "28 000000000000f07f")), "not finite"},
		{value(7, nil), "unknown kind 7"},
		{value(jsonbbObject, container(nil, 1, 0, 0)), "not a string"},
		{value(jsonbbObject, container(keys, 2, entry(jsonbbString, 0), 0, entry(jsonbbString, 5), 0)), "out of order"},
		{fullColumn(batch.JSONB, 1, buffers([]byte{0})), "cut short"},
		{fullColumn(batch.JSONB, 1, buffers(make([]byte, 4))), "not an array"},
		{fullColumn(batch.JSONB, 2, jsonbColumn(nil, 0).Columns[0].Values), "1 values for 2 slots"},
		{item(""), "version 1"},
		{item("\x02{}"), "version 1"},
		{item("\x01{"), "not valid JSON"},
		{item("\x01\"\xff\""), "not valid UTF-8"},
		{item("\x01" + strings.Repeat("[", 1e6)), "limit of 1000 levels"},
	} {
		assertRefused(t, flat(batch.JSONB), marshal(t, c.chunk), `column "a"`, c.want)
	}
}

func TestSmallChunksCannotGrowHuge(t *testing.T) {
	nullsIn := func(elements int) *pb.Array {
		return &pb.Array{ArrayType: pb.ArrayType_LIST, NullBitmap: allPresent(1), ListArrayData: &pb.ListArrayData{
			Offsets: []uint32{0, uint32(elements)},
			Value:   &pb.Array{ArrayType: pb.ArrayType_INT256, NullBitmap: allNull(elements), Values: buffers(nil)},
		}}
	}
	list := batch.ListOf(plain(batch.Int256))
	assertRefused(t, schemaOf(list), marshal(t, chunkOf(1, nullsIn(5<<20))), `column "a", field "element"`, "limit of 128 MiB")
	assertRefused(t, schemaOf(list, list), marshal(t, chunkOf(1, nullsIn(3<<20), nullsIn(3<<20))), `column "b"`, "limit of 128 MiB")

	// The first column is within the limit, and must not be built before the second is checked.
	badText := fullColumn(batch.Varchar, 1, itemBuffers([]byte{0xff})).Columns[0]
	assertRefused(t, schemaOf(list, plain(batch.Varchar)), marshal(t, chunkOf(1, nullsIn(3<<20), badText)), `column "b", row 0`)

	const controls = 23 << 20 // each is printed as \u0000
	payload := append(le.AppendUint32(nil, controls), make([]byte, controls)...)
	assertRefused(t, flat(batch.JSONB), marshal(t, jsonbColumn(payload, entry(jsonbbString, 0))), `column "a"`, "limit of 128 MiB")
}

func TestEveryPrefixOfAChunkIsRefused(t *testing.T) {
	schema := randrows.AllTypes()
	rows, dst, d := batch.NewBuilder(schema), batch.NewBuilder(schema), NewDecoder(schema)
	randrows.Fill(rand.New(rand.NewPCG(1, 5)), rows, 5)
	data := serialize(t, rows.Batch())
	for n := range data {
		if d.Decode(dst, data[:n]) == nil {
			t.Fatalf("the first %d of %d bytes were accepted", n, len(data))
		}
	}
	if err := d.Decode(dst, data); err != nil {
		t.Fatal(err)
	}
	assertSame(t, dst.Batch(), rows.Batch())
}
