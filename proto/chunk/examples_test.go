package chunk

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
)

func unhex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// realPayload reads a chunk that RisingWave wrote. Those are kept beside the repository.
func realPayload(t *testing.T, name string) []byte {
	t.Helper()
	const repository = "../.."
	data, err := os.ReadFile(filepath.Join(repository, "../shared/wire", name))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("the real payloads are not here")
	}
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func flat(kinds ...batch.Kind) *batch.Schema {
	types := make([]batch.Type, len(kinds))
	for i, kind := range kinds {
		types[i] = plain(kind)
	}
	return schemaOf(types...)
}

func TestRealTwoColumns(t *testing.T) {
	data, schema := realPayload(t, "two_columns_3_rows.bin"), flat(batch.Int32, batch.Varchar)
	want := inserts(t, schema, []any{1, "Alice"}, []any{2, "Bob"}, []any{3, "clare"})
	assertSame(t, decode(t, schema, data), want)
	if got := serialize(t, want); !bytes.Equal(got, data) {
		t.Errorf("got %x\nwant %x", got, data)
	}
}

func TestRealTenColumns(t *testing.T) {
	data := realPayload(t, "ten_columns_30_rows.bin")
	schema := flat(batch.Int16, batch.Int32, batch.Int64, batch.Float32, batch.Float64, batch.Boolean,
		batch.Varchar, batch.Timestamp, batch.Decimal, batch.Int64)
	var rows [][]any
	for i := range 30 {
		row := []any{i, i, i, i, i, i%3 == 0, strings.Repeat(strconv.Itoa(i), i%10+1), time.Unix(int64(i), 0).UTC(), i, i}
		if i%5 == 0 {
			row[9] = nil
		}
		rows = append(rows, row)
	}
	assertSame(t, decode(t, schema, data), inserts(t, schema, rows...))
}

func TestRealWrappedColumnsAreRefused(t *testing.T) {
	data := realPayload(t, "legacy_wrapped_3_rows.bin")
	schema := flat(batch.Int16, batch.Int32, batch.Int64, batch.Float32, batch.Float64, batch.Boolean, batch.Varchar, batch.Int64)
	assertRefused(t, schema, data, `column "a": `)
}

func TestWorkedChunk(t *testing.T) {
	data := unhex(t, `
		08 03  12 03 01 02 01
		1a 18  08 02  12 06 08 01 12 02 03 05  1a 0c 08 01 12 08 00000007 fffffffe
		1a 30  08 06  12 06 08 01 12 02 03 05
		       1a 1c 08 01 12 18 0000000000000000 0000000000000002 0000000000000002
		       1a 06 08 01 12 02 68 69`)
	schema := flat(batch.Int32, batch.Varchar)
	want := batch.NewBuilder(schema)
	if err := errors.Join(want.Append(batch.Insert, 7, "hi"), want.Append(batch.Delete, nil, nil), want.Append(batch.Insert, -2, "")); err != nil {
		t.Fatal(err)
	}
	if got := serialize(t, want.Batch()); !bytes.Equal(got, data) {
		t.Errorf("got %x\nwant %x", got, data)
	}
	assertSame(t, decode(t, schema, data), want.Batch())
}

// Each case is a value followed by a NULL, and pins the numbers and the bytes of its type.
func TestWorkedValues(t *testing.T) {
	april := time.Date(2021, 4, 1, 0, 0, 0, 5e8, time.UTC)
	for _, c := range []struct {
		typ             batch.Type
		value           any
		typeName, array int
		body            string
	}{
		{plain(batch.Decimal), "-1.50", 8, 8, "00 00 02 80 96000000 00000000 00000000"},
		{plain(batch.Decimal), "18446744073709551617", 8, 8, "00000000 01000000 00000000 01000000"},
		{plain(batch.Decimal), "NaN", 8, 8, "01000000 00000000 00000000 00000000"},
		{plain(batch.Decimal), "Infinity", 8, 8, "02000000 00000000 00000000 00000000"},
		{plain(batch.Decimal), "-Infinity", 8, 8, "03000000 00000000 00000000 00000000"},
		{plain(batch.Timestamp), april, 10, 11, "4000000060650d00 1dcd6500"},
		{plain(batch.Timestamp), time.Unix(-1, 1).UTC(), 10, 11, "bfffffffffffffff 00000001"},
		{plain(batch.JSONB), `{"a": 1}`, 18, 16,
			"01000000 61 01 01 00000020 05000040 01000000 17000000  170000c0 00000000 02000000 27000000  270000a0"},
		{plain(batch.Int16), -2, 1, 1, "fffe"},
		{plain(batch.Int64), 258, 3, 3, "0000000000000102"},
		{plain(batch.Float32), 1.5, 4, 4, "3fc00000"},
		{plain(batch.Float64), 1.5, 5, 5, "3ff8000000000000"},
		{plain(batch.Boolean), true, 6, 7, "02 01"},
		{plain(batch.Time), time.Second, 9, 10, "000000003b9aca00"},
		{plain(batch.Interval), batch.Duration{Months: 1, Days: -2, Micros: 3}, 11, 12, "00000001 fffffffe 0000000000000003"},
		{plain(batch.Date), time.Unix(0, 0).UTC(), 12, 9, "000af93b"},
		{plain(batch.Timestamptz), time.UnixMicro(-2), 13, 19, "fffffffffffffffe"},
		{plain(batch.Bytea), []byte{9}, 17, 15, "0000000000000000 0000000000000001"},
		{plain(batch.Serial), 1, 19, 17, "0000000000000001"},
		{plain(batch.Int256), -256, 20, 18, strings.Repeat("ff", 31) + "00"},
		{batch.VectorOf(2), []float32{1.5, 0}, 22, 21, "0000c03f 00000000"},
		{plain(batch.Variant), []byte{9}, 23, 22, "0000000000000000 0000000000000001"},
	} {
		schema := schemaOf(c.typ)
		want := inserts(t, schema, []any{c.value}, []any{nil})
		data := serialize(t, want)
		array, typeName := parse(t, data).Columns[0], TableSchema(schema).Columns[0].ColumnType.TypeName
		if int(array.ArrayType) != c.array || int(typeName) != c.typeName ||
			!bytes.Equal(array.NullBitmap.Body, []byte{2, 1}) || !bytes.Equal(array.Values[0].Body, unhex(t, c.body)) {
			t.Errorf("%s %v: got type %d, array type %d, bitmap %x, values %x",
				c.typ, c.value, typeName, array.ArrayType, array.NullBitmap.Body, array.Values[0].Body)
		}
		assertSame(t, decode(t, schema, data), want)
	}
}

func TestWorkedList(t *testing.T) {
	schema := schemaOf(batch.ListOf(plain(batch.Int32)))
	array := parse(t, serialize(t, inserts(t, schema, []any{[]any{5, nil}}, []any{nil}))).Columns[0]
	child := array.ListArrayData.Value
	if array.ArrayType != 14 || len(array.Values) != 0 || !slices.Equal(array.ListArrayData.Offsets, []uint32{0, 2, 2}) ||
		!bytes.Equal(child.NullBitmap.Body, []byte{2, 1}) || !bytes.Equal(child.Values[0].Body, []byte{0, 0, 0, 5}) {
		t.Errorf("got %v", array)
	}
}
