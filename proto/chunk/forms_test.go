package chunk

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// These tests cover the forms that Append does not write.

func buffers(bodies ...[]byte) (list []*pb.Buffer) {
	for _, body := range bodies {
		list = append(list, &pb.Buffer{Compression: pb.Buffer_NONE, Body: body})
	}
	return list
}

func allPresent(n int) *pb.Buffer {
	return buffers(appendBitmap(nil, 0, n, func(int) bool { return true }))[0]
}
func allNull(n int) *pb.Buffer {
	return buffers(appendBitmap(nil, 0, n, func(int) bool { return false }))[0]
}

func chunkOf(rows int, columns ...*pb.Array) *pb.StreamChunk {
	return &pb.StreamChunk{Cardinality: uint32(rows), Ops: slices.Repeat([]pb.Op{pb.Op_INSERT}, rows), Columns: columns}
}

// fullColumn returns a chunk of one column without NULLs.
func fullColumn(kind batch.Kind, rows int, values []*pb.Buffer) *pb.StreamChunk {
	return chunkOf(rows, &pb.Array{ArrayType: wireTypes[kind].array, NullBitmap: allPresent(rows), Values: values})
}

func itemBuffers(items ...[]byte) []*pb.Buffer {
	offsets, data := make([]byte, 8), []byte{}
	for _, item := range items {
		data = append(data, item...)
		offsets = be.AppendUint64(offsets, uint64(len(data)))
	}
	return buffers(offsets, data)
}

// container returns the payload of a jsonbb array or object of count values.
func container(payloads []byte, count int, entries ...uint32) []byte {
	out := slices.Clone(payloads)
	for _, e := range entries {
		out = le.AppendUint32(out, e)
	}
	out = le.AppendUint32(out, uint32(count))
	return le.AppendUint32(out, uint32(len(out)+4))
}

func entry(kind uint32, offset int) uint32 { return kind<<jsonbbOffsetBits | uint32(offset) }

// jsonbColumn returns a chunk of one jsonb column with a row for each entry.
func jsonbColumn(payloads []byte, entries ...uint32) *pb.StreamChunk {
	root := container(payloads, len(entries), entries...)
	return fullColumn(batch.JSONB, len(entries), buffers(le.AppendUint32(root, entry(jsonbbArray, len(root)))))
}

func assertColumn(t *testing.T, typ batch.Type, c *pb.StreamChunk, values ...any) {
	t.Helper()
	var rows [][]any
	for _, v := range values {
		rows = append(rows, []any{v})
	}
	schema := schemaOf(typ)
	assertSame(t, decode(t, schema, marshal(t, c)), inserts(t, schema, rows...))
}

func TestTimestampWidthsMix(t *testing.T) {
	body := unhex(t, "00000000000f4241  4000000000000002 00000003  ffffffffffffffff  bffffffffffffffe 3b9ac9ff")
	assertColumn(t, plain(batch.Timestamp), fullColumn(batch.Timestamp, 4, buffers(body)),
		time.Unix(1, 1000).UTC(), time.Unix(2, 3).UTC(), time.Unix(-1, 999999000).UTC(), time.Unix(-2, 999999999).UTC())
}

func TestJSONBAsItems(t *testing.T) {
	array := container([]byte{tagInt8, 7}, 2, entry(jsonbbNumber, 0), entry(jsonbbTrue, 0))
	items := itemBuffers(
		[]byte("\x01"+`{"a":[1,"x, y:\"z"],"b" :{ }}`),
		[]byte("\x01null"),
		[]byte("\x01\"é\""),
		le.AppendUint32(array, entry(jsonbbArray, len(array))),
		le.AppendUint32([]byte{tagInt8, '5'}, entry(jsonbbNumber, 0)),
		le.AppendUint32(nil, entry(jsonbbFalse, 0)),
	)
	assertColumn(t, plain(batch.JSONB), fullColumn(batch.JSONB, 6, items),
		`{"a": [1, "x, y:\"z"], "b": {}}`, "null", `"é"`, "[7, true]", "53", "false")
}

func TestJSONBOldNumberTags(t *testing.T) {
	payloads := unhex(t, "01 2c01000000000000  02 00ffffffffffffff  03 000000000000f83f")
	number := func(offset int) uint32 { return entry(jsonbbNumber, offset) }
	assertColumn(t, plain(batch.JSONB), jsonbColumn(payloads, number(0), number(9), number(18)), "300", "-256", "1.5")
	// Tags 1 and 2 exist in both versions; only the room that the payloads take tells them apart.
	assertColumn(t, plain(batch.JSONB), jsonbColumn(payloads[:9], number(0)), "300")
	assertColumn(t, plain(batch.JSONB), jsonbColumn(payloads[:2], number(0)), "44")
}

func TestJSONBIsNormalizedAsRisingWaveDoes(t *testing.T) {
	deepest := strings.Repeat("[", maxJSONDepth) + strings.Repeat("]", maxJSONDepth)
	schema := flat(batch.JSONB)
	for text, want := range map[string]string{
		` { "b":[1] , "a":"x", "b":{"c":2}, "c":null, "a":3 } `: `{"a": 3, "b": {"c": 2}, "c": null}`,
		`"\u00e9\uD83C\udf0a\/\b\u0000"`:                        `"é🌊/\b\u0000"`,
		`[1E2, 1.50, -0, 18446744073709551616, 127, 128]`:       `[100.0, 1.5, -0.0, 1.8446744073709552e19, 127, 128]`,
		deepest: deepest,
	} {
		if got := decode(t, schema, serialize(t, inserts(t, schema, []any{text}))).Column(0).Text(0); got != want {
			t.Errorf("%.60s: got %.60s, want %.60s", text, got, want)
		}
	}
}

func TestVectorsAsLists(t *testing.T) {
	values := []any{[]float32{1, 2}, nil, []float32{3, 4}}
	c := parse(t, serialize(t, inserts(t, schemaOf(batch.ListOf(plain(batch.Float32))), values[:1], values[1:2], values[2:])))
	assertColumn(t, batch.VectorOf(2), c, values...)
	c.Columns[0].ArrayType = pb.ArrayType_VECTOR
	assertColumn(t, batch.VectorOf(2), c, values...)
}

func TestBitsThatMeanNothingAreIgnored(t *testing.T) {
	c := fullColumn(batch.Boolean, 3, buffers([]byte{3, 0xfe}))
	c.Columns[0].NullBitmap.Body = []byte{3, 0xfd}
	assertColumn(t, plain(batch.Boolean), c, false, nil, true)
}

func TestAnyProtobufSpellingIsRead(t *testing.T) {
	schema := schemaOf(batch.ListOf(plain(batch.Int16)))
	data := unhex(t, `
		10 01                                   `+ // an unpacked op
		`1a 30
		   2a 1d  08 00                         `+ // an unpacked offset
		`         12 14 1a 08 12 04 0005 0006 08 01  12 06 12 02 02 03 08 01  08 01
		          0a 01 01  08 02               `+ // a packed one, an unpacked one
		`  7d 01020304  78 09                   `+ // unknown fields
		`  12 06 08 01 12 02 02 03  08 0e
		7a 02 ffff  79 0102030405060708  7b 08 01 7c
		12 00  12 01 02  08 09  08 02           `) // packed ops; the last cardinality wins
	want := batch.NewBuilder(schema)
	for i, op := range []batch.Op{batch.Insert, batch.Delete} {
		if err := want.Append(op, []int{5 + i}); err != nil {
			t.Fatal(err)
		}
	}
	assertSame(t, decode(t, schema, data), want.Batch())
}

func TestAppendRefusesWhatHasNoWireForm(t *testing.T) {
	text := func(s string) func(*batch.ColumnBuilder) { return func(c *batch.ColumnBuilder) { c.AppendText(s) } }
	for _, c := range []struct {
		kind batch.Kind
		add  func(*batch.ColumnBuilder)
		want string
	}{
		{batch.Decimal, text("79228162514264337593543950336"), "96 bits"},
		{batch.Decimal, text("0." + strings.Repeat("0", 29)), "scale 29"},
		{batch.Decimal, text("1e5"), "not a decimal"},
		{batch.Decimal, text(""), "not a decimal"},
		{batch.JSONB, text("1e999"), "beyond a float64"},
		{batch.JSONB, text(""), "not valid JSON"},
		{batch.JSONB, text(`"\ud800"`), "surrogate"},
		{batch.JSONB, text(strings.Repeat("[", 1001) + strings.Repeat("]", 1001)), "1000 levels"},
		{batch.Date, func(c *batch.ColumnBuilder) { c.AppendInt32(1<<31 - 1) }, "too late"},
		{batch.Timestamp, func(c *batch.ColumnBuilder) { c.AppendTimestamp(1<<62, 0) }, "too far"},
		{batch.Int32, (*batch.ColumnBuilder).AppendUnchanged, "unchanged"},
	} {
		b := batch.NewBuilder(flat(c.kind))
		b.AppendOp(batch.Insert)
		c.add(b.Column(0))
		got, err := Append([]byte("kept"), b.Batch())
		assertError(t, err, `column "a", row 0: `, c.want)
		if !bytes.Equal(got, []byte("kept")) {
			t.Errorf("%s: dst became %q", c.want, got)
		}
	}
}
