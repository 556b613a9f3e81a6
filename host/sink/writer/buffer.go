package writer

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sink"
)

const (
	// maxBuckets bounds the buckets that hold rows, whose own weight their sizes leave out. That grows with
	// the columns, so beyond minBuckets they have no more than maxBucketColumns in all.
	maxBuckets, minBuckets, maxBucketColumns = 16 << 10, 1 << 10, 128 << 10
	// maxBucketIDs bounds the values whose ids are remembered.
	maxBucketIDs = 1 << 16
)

// bucket is rows that will reach the connector as one batch.
type bucket struct {
	rows    *batch.Builder
	numbers numbering
	size    int      // when last measured
	keys    []uint64 // its entries in buffer.holder
}

// number records the stream's numbers of count rows that were added at from, less those dropped.
func (b *bucket) number(from, count int, first int64, dropped []int) {
	if count > 0 {
		b.numbers.add(from, first)
	}
	for n, position := range dropped {
		b.numbers.add(position-n, first+int64(position-from)+1)
	}
}

func (b *bucket) reset() {
	b.rows.Truncate(0)
	b.numbers = b.numbers[:0]
}

// buffer gathers small chunks into large batches, one for each bucket.
type buffer struct {
	schema             *batch.Schema
	batchSize, maxSize int
	// in receives chunks. Without buckets it is the only bucket, and nothing is copied.
	in *bucket
	// spare is a bucket that has been written, and whose memory the next can use.
	spare *bucket

	// Buckets go by the values of columns, or are computed by the connector.
	by       []int
	computed bool
	ids      map[string]uint32
	lastID   uint32
	buckets  map[uint32]*bucket
	total    int
	// holder says which bucket holds changes of a key, when a key can move between buckets. Only one
	// may at a time, or the order in which buckets are flushed would reorder the key's changes.
	holder      map[uint64]*bucket
	seed        maphash.Seed
	value, next []byte
}

// flusher takes a bucket over, until it passes it to recycle.
type flusher func(*bucket) error

func newBuffer(s *sink.Sink, opened abi.Opened) (*buffer, error) {
	schema := &s.Spec.Schema
	b := &buffer{
		schema: schema, batchSize: s.Options.BatchSize, maxSize: s.Options.MaxBuffered, in: &bucket{rows: batch.NewBuilder(schema)},
		computed: opened.Bucketing != "", ids: map[string]uint32{}, buckets: map[uint32]*bucket{}, seed: maphash.MakeSeed(),
	}
	keyed := s.Spec.Type != abi.AppendOnly && len(schema.Key) > 0
	if !b.computed {
		b.by = opened.BucketBy
	} else if keyed {
		b.holder = map[uint64]*bucket{}
	}
	for _, column := range b.by {
		if column < 0 || column >= len(schema.Columns) {
			return nil, abi.Errorf(abi.Fatal, "the connector asks for buckets by column %d, and there are %d columns", column, len(schema.Columns))
		}
		if keyed && !slices.Contains(schema.Key, column) {
			b.holder = map[uint64]*bucket{}
		}
	}
	return b, nil
}

func (b *buffer) inbox() *bucket { return b.in }

func (b *buffer) empty() bool { return b.in.rows.Len() == 0 && len(b.buckets) == 0 }

func (b *buffer) size() int { return b.in.rows.Batch().Size() + b.total }

// settle sorts the inbox into buckets, and flushes what has grown too large.
func (b *buffer) settle(flush flusher) error {
	rows := b.in.rows.Batch()
	if len(b.by) == 0 {
		if rows.Size() < min(b.batchSize, b.maxSize) {
			return nil
		}
		return b.flushInbox(flush, rows.Len() > 0 && rows.Op(rows.Len()-1) == batch.UpdateDelete)
	}
	defer b.in.reset()
	for from, to := 0, 0; from < rows.Len(); from = to {
		b.value = b.appendValue(b.value[:0], from)
		for to = from + 1; to < rows.Len(); to++ {
			if b.next = b.appendValue(b.next[:0], to); string(b.next) != string(b.value) {
				break
			}
		}
		if err := b.route(b.value, from, to, flush); err != nil {
			return err
		}
	}
	return nil
}

func (b *buffer) appendValue(dst []byte, row int) []byte {
	for _, column := range b.by {
		dst = b.in.rows.Batch().Column(column).AppendKey(dst, row)
	}
	return dst
}

// route moves the inbox's rows from..to to the bucket of that value.
func (b *buffer) route(value []byte, from, to int, flush flusher) error {
	if len(b.ids) == maxBucketIDs {
		// Older rows go first: under a new id, a value's next rows could overtake them.
		if err := b.flushBuckets(flush); err != nil {
			return err
		}
	}
	target := b.bucketFor(value)
	for i := from; i < to; i++ {
		if err := b.claimKey(target, i, flush); err != nil {
			return err
		}
		target.numbers.add(target.rows.Len()+i-from, b.in.numbers.of(i))
	}
	target.rows.AppendRows(b.in.rows.Batch(), from, to)
	size := target.rows.Batch().Size() + runSize*len(target.numbers) + 48*len(target.keys)
	b.total, target.size = b.total+size-target.size, size
	if size >= b.batchSize {
		return b.flush(target, flush)
	}
	for b.total >= b.maxSize || len(b.buckets) > min(maxBuckets, max(minBuckets, maxBucketColumns/len(b.schema.Columns))) {
		// Several go at once, or each row would pay for a search of all.
		bySize := slices.SortedFunc(maps.Values(b.buckets), func(x, y *bucket) int { return cmp.Compare(y.size, x.size) })
		for _, largest := range bySize[:max(1, len(bySize)/8)] {
			if err := b.flush(largest, flush); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *buffer) bucketFor(value []byte) *bucket {
	id, ok := b.ids[string(value)]
	if !ok {
		b.lastID++
		id = b.lastID
		b.ids[string(value)] = id
	}
	if b.buckets[id] == nil {
		b.buckets[id] = &bucket{rows: batch.NewBuilder(b.schema)} // not the spare, whose memory no size would count
		b.buckets[id].rows.SetBucket(id)
	}
	return b.buckets[id]
}

// claimKey first flushes another bucket that holds the row's key. Keys that share a hash only cause
// an early flush.
func (b *buffer) claimKey(target *bucket, row int, flush flusher) error {
	if b.holder == nil {
		return nil
	}
	b.next = b.in.rows.Batch().Row(row).AppendKey(b.next[:0])
	key := maphash.Bytes(b.seed, b.next)
	holder := b.holder[key]
	if holder == target {
		return nil
	}
	if holder != nil {
		if err := b.flush(holder, flush); err != nil {
			return err
		}
	}
	b.holder[key], target.keys = target, append(target.keys, key)
	return nil
}

func (b *buffer) flush(full *bucket, flush flusher) error {
	delete(b.buckets, full.rows.Batch().Bucket())
	b.total -= full.size
	for _, key := range full.keys {
		delete(b.holder, key)
	}
	return flush(full)
}

func (b *buffer) flushBuckets(flush flusher) error {
	for _, id := range slices.Sorted(maps.Keys(b.buckets)) {
		if err := b.flush(b.buckets[id], flush); err != nil {
			return err
		}
	}
	clear(b.ids)
	return nil
}

// flushInbox flushes the only bucket. With keepLast its last row, the old half of an update, waits for
// the new half: apart, the two would be a delete and an insert, which cascades and resets columns.
func (b *buffer) flushInbox(flush flusher, keepLast bool) error {
	full, last := b.in, b.in.rows.Len()-1
	if last < 0 || keepLast && last == 0 {
		return nil
	}
	var kept *batch.Builder
	var number int64
	if keepLast {
		kept, number = batch.NewBuilder(b.schema), full.numbers.of(last)
		kept.AppendRows(full.rows.Batch(), last, last+1)
		full.rows.Truncate(last)
	}
	err := flush(full)
	if b.in, b.spare = b.spare, nil; b.in == nil {
		b.in = &bucket{rows: batch.NewBuilder(b.schema)}
	}
	if keepLast {
		b.in.rows.AppendRows(kept.Batch(), 0, 1)
		b.in.numbers.add(0, number)
	}
	return err
}

func (b *buffer) recycle(written *bucket) {
	if len(b.by) == 0 && !b.computed {
		written.reset()
		b.spare = written
	}
}

// release frees the memory of an empty buffer.
func (b *buffer) release() {
	b.in, b.spare = &bucket{rows: batch.NewBuilder(b.schema)}, nil
}

// drain flushes everything.
func (b *buffer) drain(flush flusher) error {
	if b.in.rows.Len() > 0 {
		return b.flushInbox(flush, false)
	}
	err := b.flushBuckets(flush)
	b.lastID = 0
	return err
}
