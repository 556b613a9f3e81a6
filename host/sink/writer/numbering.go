package writer

import (
	"encoding/binary"
	"slices"
	"sort"
)

// numbering maps positions in a batch to the numbers that its rows had in the stream, for error
// messages. Rows mostly keep their neighbours, so it holds runs.
type numbering []run

type run struct {
	position int
	number   int64
}

// add numbers the rows from position on, up to the next add.
func (n *numbering) add(position int, number int64) {
	if len(*n) == 0 || n.of(position) != number {
		*n = append(*n, run{position, number})
	}
}

func (n numbering) of(position int) int64 {
	r := n[sort.Search(len(n), func(i int) bool { return n[i].position > position })-1]
	return r.number + int64(position-r.position)
}

// runSize is that of a run in a spool.
const runSize = 16

func (n numbering) appendTo(dst []byte) []byte {
	for _, r := range n {
		dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(dst, uint64(r.position)), uint64(r.number))
	}
	return dst
}

func loadNumbering(data []byte) (n numbering) {
	for r := range slices.Chunk(data, runSize) {
		n = append(n, run{int(binary.LittleEndian.Uint64(r)), int64(binary.LittleEndian.Uint64(r[8:]))})
	}
	return n
}

// numberRange is the numbers from..to.
type numberRange struct{ from, to int64 }

// appendRanges appends the numbers of a batch of count rows.
func (n numbering) appendRanges(ranges []numberRange, count int) []numberRange {
	for i, r := range n {
		end := count
		if i+1 < len(n) {
			end = min(n[i+1].position, count)
		}
		if end > r.position {
			ranges = append(ranges, numberRange{r.number, r.number + int64(end-r.position)})
		}
	}
	return ranges
}
