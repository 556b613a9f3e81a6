// Package keyindex finds the rows of an epoch that a later change of their key has replaced or removed.
// Its memory is bounded: what does not fit goes into sorted runs, which are merged at the end.
package keyindex

import (
	"cmp"
	"context"
	"hash/maphash"
	"math"
	"math/bits"
)

// Position is a row of one of the epoch's files.
type Position struct{ File, Row uint32 }

// Nowhere is the position of a key that was removed.
var Nowhere = Position{File: math.MaxUint32}

// entry knows a key by 127 bits of two hashes with secret seeds. An empty slot has 0 in low.
type entry struct {
	high, low uint64
	Position
}

func compare(a, b *entry) int {
	if a.high != b.high {
		return cmp.Compare(a.high, b.high)
	}
	return cmp.Compare(a.low, b.low)
}

// Spill keeps the runs.
type Spill interface {
	// WriteRun stores the run with the next number, from 0.
	WriteRun(ctx context.Context, data []byte) error
	// ReadRun fills the buffer from an offset.
	ReadRun(ctx context.Context, run int, buffer []byte, offset int64) error
}

// Index serves one epoch after another.
type Index struct {
	spill    Spill
	obsolete func(Position)
	seeds    [2]maphash.Seed
	// slots is a table with linear probing. A key's place is the top bits of its hash, so it is nearly sorted.
	slots       []entry
	used, limit int
	// runs has the number of entries in each.
	runs []int
}

// BytesPerKey is the memory that a key takes in a table that is as full as it gets.
const BytesPerKey = entrySize * 4 / 3

const firstSlots = 1 << 10

// New returns an index that holds up to limit keys in memory.
func New(limit int) *Index {
	// The table doubles, so a limit between two of its sizes would take the memory of the larger.
	limit = 3 << max(0, bits.Len(uint(limit/3))-1)
	return &Index{limit: limit, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, slots: make([]entry, firstSlots)}
}

// Begin starts an epoch, by the end of whose Finish obsolete is called once for each row that is not its key's last.
func (x *Index) Begin(spill Spill, obsolete func(Position)) { x.spill, x.obsolete = spill, obsolete }

// Put records the next change.
func (x *Index) Put(ctx context.Context, key []byte, at Position) error {
	e := entry{maphash.Bytes(x.seeds[0], key), maphash.Bytes(x.seeds[1], key) | 1, at}
	slot := x.find(&e)
	switch {
	case slot.low != 0:
		x.replace(slot.Position)
		slot.Position = at
		return nil
	case at == Nowhere && len(x.runs) == 0:
		return nil
	}
	*slot = e
	if x.used++; x.used >= x.limit {
		return x.flush(ctx)
	} else if x.used > len(x.slots)/4*3 {
		x.grow()
	}
	return nil
}

func (x *Index) replace(p Position) {
	if p != Nowhere {
		x.obsolete(p)
	}
}

func (x *Index) find(e *entry) *entry {
	mask := uint64(len(x.slots) - 1)
	for i := e.high >> bits.LeadingZeros64(mask); ; i = (i + 1) & mask {
		if slot := &x.slots[i]; slot.low == 0 || slot.low == e.low && slot.high == e.high {
			return slot
		}
	}
}

func (x *Index) grow() {
	old := x.slots
	x.slots = make([]entry, 2*len(old))
	for i := range old {
		if old[i].low != 0 {
			*x.find(&old[i]) = old[i]
		}
	}
}

// sorted moves the entries to the front, in order. Insertion takes linear time, since each is near its place,
// but for the few that went round the end.
func (x *Index) sorted() []entry {
	n := 0
	for _, e := range x.slots {
		if e.low == 0 {
			continue
		}
		i := n
		for ; i > 0 && compare(&x.slots[i-1], &e) > 0; i-- {
			x.slots[i] = x.slots[i-1]
		}
		x.slots[i] = e
		n++
	}
	return x.slots[:n]
}

func (x *Index) flush(ctx context.Context) error {
	run := x.sorted()
	err := x.spill.WriteRun(ctx, asBytes(run))
	clear(x.slots)
	x.runs, x.used = append(x.runs, len(run)), 0
	return err
}

// Finish ends the epoch.
func (x *Index) Finish(ctx context.Context) (err error) {
	if len(x.runs) > 0 {
		err = x.merge(ctx)
	}
	if x.used < len(x.slots)/16 {
		x.slots = make([]entry, firstSlots) // so that small epochs do not pay for a large one
	} else {
		clear(x.slots)
	}
	x.runs, x.used = nil, 0
	return err
}
