package suite

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
)

// history makes up the epochs of Kills. Every note is new, so a row tells which epoch it came from.
type history struct {
	keyed bool
	// moves lets one writer delete a key that another inserts in the same epoch.
	moves  bool
	random *rand.Rand
	notes  int
}

func (h *history) row(epoch uint64, id int) []any {
	h.notes++
	return []any{id, id % 3, fmt.Sprintf("epoch %d note %d", epoch, h.notes)}
}

// next returns two batches for each writer, and the table after them.
func (h *history) next(epoch uint64, table []Change) (shares [writers][2][]Change, after []Change) {
	if h.keyed {
		return h.changes(epoch, table)
	}
	after = slices.Clone(table)
	for w := range shares {
		for b := range shares[w] {
			for range 1 + h.random.IntN(12) {
				shares[w][b] = append(shares[w][b], Insert(h.row(epoch, len(after)+len(shares[w][b]))...))
			}
			after = append(after, shares[w][b]...)
		}
	}
	return shares, after
}

// changes gives each key to another writer in each epoch.
func (h *history) changes(epoch uint64, table []Change) (shares [writers][2][]Change, after []Change) {
	const perWriter = 30
	rows := map[int]Change{}
	for _, row := range table {
		rows[row.Values[0].(int)] = row
	}
	for w := range shares {
		own := func() int { return h.random.IntN(perWriter)*writers + (w+int(epoch))%writers }
		for b := range shares[w] {
			for range 1 + h.random.IntN(8) {
				shares[w][b] = append(shares[w][b], h.change(epoch, rows, own(), own())...)
			}
		}
	}
	if h.moves {
		id, from := perWriter*writers, h.random.IntN(writers)
		if old, there := rows[id]; there {
			shares[from][1] = append(shares[from][1], Delete(old.Values...))
		}
		to := (from + 1 + h.random.IntN(writers-1)) % writers
		rows[id] = Insert(h.row(epoch, id)...)
		shares[to][0] = append(shares[to][0], rows[id])
	}
	return shares, slices.Collect(maps.Values(rows))
}

// change inserts, deletes or updates a key, perhaps to the other one, and applies that to the rows.
func (h *history) change(epoch uint64, rows map[int]Change, id, other int) []Change {
	old, there := rows[id]
	delete(rows, id)
	choice := h.random.IntN(4)
	if there && choice == 0 {
		return []Change{Delete(old.Values...)}
	}
	if _, taken := rows[other]; choice == 1 && !taken {
		id = other
	}
	if rows[id] = Insert(h.row(epoch, id)...); there {
		return []Change{From(old.Values...), To(rows[id].Values...)}
	}
	return []Change{rows[id]}
}
