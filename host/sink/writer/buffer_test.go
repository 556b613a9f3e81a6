package writer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sink"
)

var parts = batch.Schema{
	Columns: []batch.Field{batch.Col("key", batch.Int32), batch.Col("part", batch.Int32), batch.Col("number", batch.Int64), batch.Col("text", batch.Varchar)},
	Key:     []int{0},
}

// bench feeds a buffer, and checks of every flushed batch that it is of one bucket and that its
// rows know their numbers.
type bench struct {
	*buffer
	t        *testing.T
	received int64
	flushed  []string // "PART×ROWS"
	rows     [][]any
	partOf   map[uint32]int32
}

func newBench(t *testing.T, sinkType abi.SinkType, batchSize, maxSize int, by ...int) *bench {
	b, err := newBuffer(&sink.Sink{Spec: abi.Sink{Schema: parts, Type: sinkType}, Options: sink.Options{BatchSize: batchSize, MaxBuffered: maxSize}}, abi.Opened{BucketBy: by})
	if err != nil {
		t.Fatal(err)
	}
	return &bench{buffer: b, t: t, partOf: map[uint32]int32{}}
}

func (b *bench) record(full *bucket) error {
	rows := full.rows.Batch()
	for row := range rows.Rows {
		if _, known := b.partOf[rows.Bucket()]; !known {
			b.partOf[rows.Bucket()] = row.Int32(1)
		}
		if len(b.by) > 0 && row.Int32(1) != b.partOf[rows.Bucket()] || full.numbers.of(row.Index) != row.Int64(2) {
			b.t.Fatalf("row %v is in bucket %d as number %d", row.Values(), rows.Bucket(), full.numbers.of(row.Index))
		}
		b.rows = append(b.rows, row.Values())
	}
	b.flushed = append(b.flushed, fmt.Sprintf("%d×%d", rows.Row(0).Int32(1), rows.Len()))
	return nil
}

// chunk takes pairs of key and part. Each row has 1,000 bytes of text.
func (b *bench) chunk(pairs ...int) {
	in := b.inbox()
	from := in.rows.Len()
	for pair := range slices.Chunk(pairs, 2) {
		if err := in.rows.Append(batch.Insert, pair[0], pair[1], b.received+int64(in.rows.Len()-from)+1, strings.Repeat("x", 1000)); err != nil {
			b.t.Fatal(err)
		}
	}
	in.number(from, len(pairs)/2, b.received+1, nil)
	b.received += int64(len(pairs) / 2)
	_ = b.settle(b.record)
}

func (b *bench) want(flushed ...string) {
	b.t.Helper()
	if !slices.Equal(b.flushed, flushed) {
		b.t.Fatalf("flushed %v, want %v", b.flushed, flushed)
	}
}

func TestSmallChunksAreGathered(t *testing.T) {
	b := newBench(t, abi.AppendOnly, 3000, 1<<20)
	for key := range 7 {
		b.chunk(key, 0)
	}
	b.want("0×3", "0×3")
	_ = b.drain(b.record)
	_ = b.drain(b.record)
	b.want("0×3", "0×3", "0×1")
}

func TestABucketIsFlushedAtItsSize(t *testing.T) {
	b := newBench(t, abi.AppendOnly, 3000, 1<<20, 1)
	b.chunk(1, 7, 2, 8, 3, 7, 4, 9, 5, 8)
	b.want()
	b.chunk(6, 8)
	b.want("8×3")
	_ = b.drain(b.record)
	b.want("8×3", "7×2", "9×1")
}

func TestTheLargestBucketIsFlushedAtTheTotal(t *testing.T) {
	b := newBench(t, abi.AppendOnly, 1<<20, 6500, 1)
	b.chunk(1, 7, 2, 8, 3, 8, 4, 8, 5, 7)
	b.want()
	b.chunk(6, 9)
	b.want("8×3")
}

func TestAKeyThatMovesBetweenBucketsKeepsItsOrder(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		b := newBench(t, abi.Upsert, 2000+random.IntN(9000), 4000+random.IntN(30000), 1)
		for range 40 {
			var pairs []int
			for range random.IntN(8) {
				pairs = append(pairs, random.IntN(20), random.IntN(4))
			}
			if b.chunk(pairs...); b.total >= b.maxSize {
				t.Fatalf("seed %d: %d bytes are buffered", seed, b.total)
			}
		}
		_ = b.drain(b.record)
		last := map[any]int64{}
		for _, row := range b.rows {
			if row[2].(int64) <= last[row[0]] {
				t.Fatalf("seed %d: change %d of key %d came after change %d", seed, row[2], row[0], last[row[0]])
			}
			last[row[0]] = row[2].(int64)
		}
		if int64(len(b.rows)) != b.received || len(b.holder) > 0 || !b.empty() {
			t.Fatalf("seed %d: %d of %d rows came out, and %d keys are held", seed, len(b.rows), b.received, len(b.holder))
		}
	}
}

func TestManyValuesTakeBoundedRoom(t *testing.T) {
	b := newBench(t, abi.AppendOnly, 1<<20, 1<<30, 1)
	for part := range maxBucketIDs + 10 {
		if b.chunk(0, part); len(b.buckets) > maxBuckets || len(b.ids) > maxBucketIDs {
			t.Fatalf("%d buckets and %d ids", len(b.buckets), len(b.ids))
		}
		b.rows = nil
	}
	_ = b.drain(b.record)
	if len(b.flushed) != maxBucketIDs+10 {
		t.Fatalf("%d batches came out", len(b.flushed))
	}
}

func TestTheHalvesOfAnUpdateStayTogether(t *testing.T) {
	b := newBench(t, abi.Upsert, 1, 1<<20)
	for i, op := range []batch.Op{batch.UpdateDelete, batch.UpdateInsert, batch.Insert, batch.UpdateDelete, batch.UpdateInsert} {
		from := b.inbox().rows.Len()
		if err := b.inbox().rows.Append(op, 1, 0, i+1, ""); err != nil {
			t.Fatal(err)
		}
		if b.inbox().number(from, 1, int64(i+1), nil); op != batch.Insert { // which shares the next row's chunk
			_ = b.settle(b.record)
		}
	}
	b.want("0×2", "0×1", "0×2")
}
