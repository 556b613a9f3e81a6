package writer

import "sort"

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
