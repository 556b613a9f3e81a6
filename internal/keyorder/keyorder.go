// Package keyorder keeps updates that shift keys from removing each other's rows.
//
// One statement that moves (1,a) to (2,a) and (2,b) to (3,b) arrives as two updates. Applied one by
// one, removing the old (2,b) would remove the new (2,a). So the old half of a key-changing update
// is dropped when the same epoch has written a different row under its key. What remains can be
// applied in order by any connector.
package keyorder

import (
	"bytes"
	"hash/maphash"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Filter follows the changes of one writer.
type Filter struct {
	written          written
	seeds            [2]maphash.Seed
	key, next, whole []byte
	tail             *batch.Builder
}

// New returns a filter for a schema that has a key. Large epochs spill to a file in dir.
func New(schema *batch.Schema, dir string) *Filter {
	return &Filter{
		written: written{dir: dir, limit: 1 << 18},
		seeds:   [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()},
		tail:    batch.NewBuilder(schema),
	}
}

// Apply looks at the rows from position from on, which follow all it has seen in this epoch, and
// removes those that must be dropped. It returns the positions that they had.
func (f *Filter) Apply(rows *batch.Builder, from int) ([]int, error) {
	var dropped []int
	b := rows.Batch()
	for i := from; i < b.Len(); i++ {
		drop, err := f.visit(b.Row(i))
		if err != nil {
			return nil, err
		}
		if drop {
			dropped = append(dropped, i)
		}
	}
	if len(dropped) == 0 {
		return nil, nil
	}
	for n, i := range dropped {
		end := b.Len()
		if n+1 < len(dropped) {
			end = dropped[n+1]
		}
		f.tail.AppendRows(b, i+1, end)
	}
	rows.Truncate(dropped[0])
	rows.AppendRows(f.tail.Batch(), 0, f.tail.Len())
	f.tail.Truncate(0)
	return dropped, nil
}

func (f *Filter) visit(row batch.Row) (drop bool, err error) {
	if row.Op() == batch.Delete {
		return false, nil
	}
	f.key = row.AppendKey(f.key[:0])
	if row.Op() == batch.UpdateDelete && f.keepsKey(row) {
		return false, nil
	}
	key := keyHash{maphash.Bytes(f.seeds[0], f.key), maphash.Bytes(f.seeds[1], f.key)}
	values := f.hashValues(row)
	if row.Op() != batch.UpdateDelete {
		return false, f.written.put(key, values)
	}
	earlier, err := f.written.get(key)
	return earlier != unknownValues && values != unknownValues && earlier != values, err
}

// keepsKey reports whether the new half of the update follows and has the key in f.key.
func (f *Filter) keepsKey(old batch.Row) bool {
	i := old.Index + 1
	if i == old.Batch.Len() || old.Batch.Op(i) != batch.UpdateInsert {
		return false
	}
	f.next = old.Batch.Row(i).AppendKey(f.next[:0])
	return bytes.Equal(f.key, f.next)
}

func (f *Filter) hashValues(row batch.Row) uint64 {
	f.whole = f.whole[:0]
	for i := range row.Batch.Schema().Columns {
		column := row.Batch.Column(i)
		if column.IsUnchanged(row.Index) {
			return unknownValues
		}
		f.whole = column.AppendKey(f.whole, row.Index)
	}
	return max(maphash.Bytes(f.seeds[0], f.whole), 1)
}

// Reset ends the epoch and frees the spill file.
func (f *Filter) Reset() { f.written.reset() }

// Release is Reset that also gives memory back.
func (f *Filter) Release() {
	f.Reset()
	f.written.recent, f.written.peak = nil, 0
}

// Footprint estimates the bytes that the filter holds.
func (f *Filter) Footprint() (memory, disk int64) {
	w := &f.written
	return int64(w.peak) * 2 * entrySize, int64(len(w.runs)) * int64(w.limit) * entrySize
}
