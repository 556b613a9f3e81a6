package batch_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/internal/randrows"
)

func loadAndVerify(schema *batch.Schema, data []byte) (*batch.Batch, error) {
	b := batch.New(schema)
	if err := b.Load(data); err != nil {
		return b, err
	}
	return b, b.Verify(0, b.Len())
}

func TestLayoutRoundTrip(t *testing.T) {
	for seed := range uint64(300) {
		_, b := randomRows(seed)
		b.SetBucket(uint32(seed))
		data := b.Batch().Bytes()
		dirty := bytes.Repeat([]byte{0xaa}, len(data)+8)
		if len(data) != b.Batch().Size() || !bytes.Equal(b.Batch().AppendTo(dirty[:8])[8:], data) {
			t.Fatalf("seed %d: the layout depends on what the buffer held, or is not Size long", seed)
		}
		loaded, err := loadAndVerify(b.Batch().Schema(), data)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if loaded.Bucket() != uint32(seed) || !bytes.Equal(loaded.AppendTo(nil), data) ||
			!bytes.Equal(rebuilt(t, loaded, 0, loaded.Len()), rebuilt(t, b.Batch(), 0, b.Len())) {
			t.Fatalf("seed %d: the rows changed", seed)
		}
	}
}

func TestDamagedLayoutsAreRefused(t *testing.T) {
	schema := oneColumn(batch.ListOf(plain(batch.Varchar)))
	b := batch.NewBuilder(schema)
	mustAppend(t, b, batch.Insert, []string{"ab", "c"})
	mustAppend(t, b, batch.Delete, nil)
	good, le := b.Batch().Bytes(), binary.LittleEndian
	const list, element = 32, 64 // where the two nodes start
	position := func(at int) int { return int(le.Uint32(good[at:])) }
	for _, c := range []struct {
		at    int
		value uint32
		want  string
	}{
		{0, 8, "header is damaged"},
		{4, 2, "version 2"},
		{8, 40, "claims 40 bytes"},
		{12, 1 << 30, "ops lie outside"},
		{24, 3, "3 columns and fields"},
		{28, 1 << 31, "header is damaged"},
		{list, 1, `column "a": the batch holds type number 1`},
		{list + 4, 3, "3 slots instead of 2"},
		{list + 8, 1 << 20, "lies outside"},
		{list + 16, 4, "lies outside"},
		{list + 24, 8, "8 bytes do not make"},
		{element + 24, 1 << 20, "lies outside"},
		{position(20), 9, "row 0 has the unknown op 9"},
		{position(list+16) + 4, 3, "offsets are damaged"},
		{position(element+16) + 8, 4, "offsets are damaged"},
	} {
		data := bytes.Clone(good)
		le.PutUint32(data[c.at:], c.value)
		_, err := loadAndVerify(schema, data)
		assertError(t, err, c.want)
	}
	_, err := loadAndVerify(schema, good[:8])
	assertError(t, err, "shorter than its header")
	assertError(t, b.Batch().Verify(1, 3), "outside the batch")
}

// Columns that share one buffer would let a small batch stand for a huge one.
func TestSharedBuffersAreRefused(t *testing.T) {
	schema := &batch.Schema{Columns: []batch.Field{batch.Col("a", batch.Bytea), batch.Col("b", batch.Bytea)}}
	b := batch.NewBuilder(schema)
	mustAppend(t, b, batch.Insert, make([]byte, 1000), "")
	data := b.Batch().Bytes()
	copy(data[64:96], data[32:64])
	_, err := loadAndVerify(schema, data)
	assertError(t, err, `column "b": the buffers overlap`)
}

func TestReadingDoesNotAllocate(t *testing.T) {
	schema := randrows.AllTypes()
	b, loaded, key := batch.NewBuilder(schema), batch.New(schema), make([]byte, 0, 1<<10)
	randrows.Fill(rand.New(rand.NewPCG(1, 3)), b, 50)
	data, at := b.Batch().Bytes(), func(kind batch.Kind) int { return schema.Index(kind.String()) }
	var sum int64
	allocations := testing.AllocsPerRun(5, func() {
		if loaded.Load(data) != nil || loaded.Verify(0, loaded.Len()) != nil {
			t.Fatal("the batch does not load")
		}
		for row := range loaded.Rows {
			if row.Bool(at(batch.Boolean)) || row.IsNull(at(batch.Struct)) {
				sum++
			}
			from, to := loaded.Column(at(batch.List)).Elements(row.Index)
			sum += int64(row.Int16(at(batch.Int16))) + int64(row.Int32(at(batch.Int32))) + row.Int64(at(batch.Int64)) +
				int64(row.Float32(at(batch.Float32))) + int64(row.Float64(at(batch.Float64))) + int64(to-from) +
				int64(len(row.Text(at(batch.Varchar)))+len(row.Bytes(at(batch.Bytea)))) + row.Time(at(batch.Timestamp)).Unix() +
				row.Interval(at(batch.Interval)).Micros + int64(loaded.Column(at(batch.Int256)).Int256(row.Index)[0])
			for i := range schema.Columns {
				sum += int64(len(loaded.Column(i).AppendKey(key, row.Index)))
			}
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations (sum %d)", allocations, sum)
	}
}

// slots counts the slots of a column and of all that is nested in it.
func slots(c *batch.Column) int {
	n := c.Len()
	for i := range c.Field().Fields {
		n += slots(c.Child(i))
	}
	return n
}

// FuzzLoad checks the promise that the host relies on for a guest's batch: once rows are verified,
// they can be read, encoded and copied, and a line of JSON is one line.
func FuzzLoad(f *testing.F) {
	var schemas []*batch.Schema
	r := rand.New(rand.NewPCG(1, 4))
	for _, column := range randrows.AllTypes().Columns {
		schemas = append(schemas, oneColumn(column.Type), randrows.Schema(r))
	}
	for i, schema := range schemas {
		b := batch.NewBuilder(schema)
		randrows.Fill(r, b, 3)
		f.Add(uint8(i), uint8(i%2), b.Batch().Bytes())
	}
	f.Fuzz(func(t *testing.T, which, from uint8, data []byte) {
		schema := schemas[int(which)%len(schemas)]
		b := batch.New(schema)
		if err := b.Load(bytes.Clone(data)); err != nil {
			if b.Len() != 0 {
				t.Fatalf("%v, and the batch has %d rows", err, b.Len())
			}
			return
		}
		if b.Verify(int(from), b.Len()) != nil {
			return
		}
		for i := range schema.Columns {
			if slots(b.Column(i)) > 1<<20 {
				t.Skip("empty structs take no bytes, and there are too many to read")
			}
		}
		copied := batch.NewBuilder(schema)
		copied.AppendRows(b, int(from), b.Len())
		if _, err := loadAndVerify(schema, copied.Batch().Bytes()); err != nil {
			t.Fatalf("a copy of the rows is damaged: %v", err)
		}
		for _, o := range []encode.Options{{JSONB: "dynamic"}, {Format: "csv", Timestamp: "milli"}} {
			e, err := encode.New(schema, o)
			if err != nil {
				t.Fatal(err)
			}
			for i := int(from); i < b.Len(); i++ {
				b.Row(i).Values()
				b.Row(i).AppendKey(nil)
				if line := e.AppendRow(nil, b, i); o.Format == "" && bytes.IndexByte(line, '\n') != len(line)-1 {
					t.Fatalf("row %d is %q", i, line)
				}
			}
		}
	})
}
