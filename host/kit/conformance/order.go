package conformance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/change"
)

// keyOrder takes one table through its cases, each of which leaves it empty.
func keyOrder(t *trial) {
	insert, remove, from, to := change.Insert, change.Delete, change.From, change.To
	tb := t.notesTable(t.keyedType())
	ends := func(when string, rows ...change.Change) {
		tb.want(when, rows...)
		for i := range rows {
			rows[i] = remove(rows[i].Values...)
		}
		tb.deliver(rows)
	}

	many := changes{insert(7, "1"), from(7, "1"), to(7, "2"), remove(7, "2"), insert(7, "9"), insert(8, "1"), remove(8, "1")}
	tb.deliver(many)
	tb.want("after many changes of a key in one batch", insert(7, "9"))
	tb.deliver(many)
	ends("after that batch came again", insert(7, "9"))

	shift := changes{from(1, "a"), to(2, "a"), from(2, "b"), to(3, "b"), from(3, "c"), to(4, "c")}
	for _, size := range []int{6, 2} {
		tb.send(insert(1, "a"), insert(2, "b"), insert(3, "c"))
		tb.deliver(slices.Collect(slices.Chunk(shift, size))...)
		ends(fmt.Sprintf("after every key shifted by one, in batches of %d rows", size), insert(2, "a"), insert(3, "b"), insert(4, "c"))
	}

	tb.send(insert(1, "a"), insert(2, "b"), insert(3, "c"), insert(4, "d"))
	tb.send(insert(1, "new"), to(2, "alone"), from(3, "c"), to(3, nil), remove(4, nil), remove(5, "never there"), to(6, "new"))
	ends("after an insert that replaces, updates that come alone or set NULL, and deletes with only a key",
		insert(1, "new"), insert(2, "alone"), insert(3, nil), insert(6, "new"))

	random, model := rand.New(rand.NewPCG(t.config.Seed, 2)), map[int]change.Change{}
	for range 3 {
		tb.deliver(randomChanges(random, model, 1), randomChanges(random, model, 400), randomChanges(random, model, 40))
		tb.want("after random changes", slices.Collect(maps.Values(model))...)
	}
	if tb.coordinated() {
		var stages []abi.Stage
		for range 4 {
			stages = append(stages, tb.stage(randomChanges(random, model, 60)))
		}
		tb.publish(stages...)
		tb.want("after one commit of four epochs", slices.Collect(maps.Values(model))...)
	}

	tb = t.newTable(t.keyedType(), change.Columns("id int64 key, member int64 key"))
	tb.send(insert(1, 5), insert(1, 6))
	tb.send(insert(1, 5), remove(1, 6))
	tb.want("in a table that is all key", insert(1, 5))
}

// randomChanges returns n changes of a few keys, and applies them to the model.
func randomChanges(random *rand.Rand, model map[int]change.Change, n int) (made changes) {
	for range n {
		id, note := random.IntN(60), fmt.Sprint("v", random.Uint32())
		old, there := model[id]
		switch choice := random.IntN(4); {
		case !there:
			made = append(made, change.Insert(id, note))
		case choice == 0:
			made = append(made, change.Delete(old.Values...))
			delete(model, id)
			continue
		default:
			if other := random.IntN(60); choice == 1 && model[other].Values == nil {
				delete(model, id)
				id = other
			}
			made = append(made, change.From(old.Values...), change.To(id, note))
		}
		model[id] = change.Insert(id, note)
	}
	return made
}

func twoWriters(t *trial) {
	tb := t.notesTable(t.keyedType())
	other := tb.newWriter()
	tb.together(other, changes{change.Insert(1, "a"), change.Insert(2, "b")}, changes{change.Insert(3, "c"), change.Insert(4, "d")})
	tb.together(other, changes{change.Delete(3, "c")}, changes{change.From(1, "a"), change.To(1, "new")})
	tb.want("after each writer changed what the other wrote an epoch before", change.Insert(1, "new"), change.Insert(2, "b"), change.Insert(4, "d"))
}

// deletesFirst moves a key each way between two writers within one epoch, so that no order of their stages is right.
func deletesFirst(t *trial) {
	tb := t.notesTable(t.keyedType())
	tb.send(change.Insert(1, "a"), change.Insert(2, "b"))
	if tb.want("at first", change.Insert(1, "a"), change.Insert(2, "b")); tb.replayed {
		t.skip("the target is a log of changes, in which each key needs one writer")
	}
	tb.together(tb.newWriter(), changes{change.Insert(1, "moved"), change.Delete(2, "b")}, changes{change.Delete(1, "a"), change.Insert(2, "moved")})
	tb.want("after each writer deleted the key that the other wrote in the same epoch", change.Insert(1, "moved"), change.Insert(2, "moved"))
}
