package suite

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/rig"
)

func (r *run) appends(t *testing.T, mode abi.CommitMode) {
	s := r.newStream(t, mode, "id int32, note varchar")
	rig.Must(t, r.host.Client().Validate(t.Context(), s.sink))
	rows := append(notes(0, 2500, "first"), Insert(-1, nil), Insert(-2, strings.Repeat("long ", 40_000)))
	rig.Must(t, s.try(rows[:1], rows[1:]))
	s.want(rows...)
	rig.Must(t, s.try()) // an epoch without rows
	if !r.MergesEqualRows {
		equal := []Change{Insert(1, "first"), Insert(1, "first"), Insert(1, "second")}
		s.send(equal...)
		s.want(append(rows, equal...)...)
	}
}

// changes takes one table through its cases, each of which leaves it empty.
func (r *run) changes(t *testing.T, mode abi.CommitMode) {
	s := r.newStream(t, mode, "id int32 key, note varchar")
	rig.Must(t, r.host.Client().Validate(t.Context(), s.sink))
	ends := func(rows ...Change) {
		t.Helper()
		s.want(rows...)
		for i := range rows {
			rows[i].Op = batch.Delete
		}
		s.send(rows...)
	}

	t.Log("field case 1: many changes of a key in one batch, and that batch again")
	many := []Change{Insert(7, "1"), From(7, "1"), To(7, "2"), Delete(7, "2"), Insert(7, "9"), Insert(8, "1"), Delete(8, "1")}
	s.send(many...)
	s.want(Insert(7, "9"))
	s.send(many...)
	ends(Insert(7, "9"))

	t.Log("field case 2: every key shifts, in one batch and in a batch each")
	shift := []Change{From(1, "a"), To(2, "a"), From(2, "b"), To(3, "b"), From(3, "c"), To(4, "c")}
	for _, size := range []int{6, 2} {
		s.send(Insert(1, "a"), Insert(2, "b"), Insert(3, "c"))
		rig.Must(t, s.try(slices.Collect(slices.Chunk(shift, size))...))
		ends(Insert(2, "a"), Insert(3, "b"), Insert(4, "c"))
	}

	t.Log("an insert replaces, an update may come alone or set NULL, and a delete needs only a key, which may be missing")
	s.send(Insert(1, "a"), Insert(2, "b"), Insert(3, "c"), Insert(4, "d"))
	s.send(Insert(1, "new"), To(2, "alone"), From(3, "c"), To(3, nil), Delete(4, nil), Delete(5, "never there"), To(6, "new"))
	ends(Insert(1, "new"), Insert(2, "alone"), Insert(3, nil), Insert(6, "new"))

	t.Log("random changes")
	random, model := rand.New(rand.NewPCG(7, 1)), map[int]Change{}
	for range 3 {
		rig.Must(t, s.try(randomChanges(random, model, 1), randomChanges(random, model, 400), randomChanges(random, model, 40)))
		s.want(slices.Collect(maps.Values(model))...)
	}

	t.Log("a table that is all key")
	s = r.newStream(t, mode, "club int32 key, person int32 key")
	s.send(Insert(1, 5), Insert(1, 6))
	s.send(Insert(1, 5), Delete(1, 6))
	s.want(Insert(1, 5))
}

// twoWriters moves a key from one writer to the other: between epochs, and where commits order them, within one.
func (r *run) twoWriters(t *testing.T, mode abi.CommitMode) {
	s := r.newStream(t, mode, "id int32 key, note varchar")
	other := r.host.Writer(s.sink)
	together := func(own, others []Change) {
		t.Helper()
		epoch, metadata, err := s.stage(own)
		rig.Must(t, err)
		rig.Must(t, other.Write(epoch, Batch(t, s.sink.Schema, others...)))
		more, err := other.Checkpoint(epoch)
		rig.Must(t, err)
		rig.Must(t, s.commit(epoch, metadata, more))
	}
	together([]Change{Insert(1, "a"), Insert(2, "b")}, []Change{Insert(3, "c"), Insert(4, "d")})
	together([]Change{Delete(3, "c")}, []Change{From(1, "a"), To(1, "new")})
	s.want(Insert(1, "new"), Insert(2, "b"), Insert(4, "d"))
	if s.coordinated() && !r.InOrderOfArrival {
		together([]Change{Insert(4, "moved")}, []Change{Delete(4, "d")})
		s.want(Insert(1, "new"), Insert(2, "b"), Insert(4, "moved"))
	}
}

// randomChanges returns n changes of a few keys, and applies them to the model.
func randomChanges(random *rand.Rand, model map[int]Change, n int) (changes []Change) {
	for range n {
		id, note := random.IntN(60), fmt.Sprint("v", random.Uint32())
		old, there := model[id]
		switch choice := random.IntN(4); {
		case !there:
			changes = append(changes, Insert(id, note))
		case choice == 0:
			changes = append(changes, Delete(old.Values...))
			delete(model, id)
			continue
		default:
			if other := random.IntN(60); choice == 1 && model[other].Values == nil {
				delete(model, id)
				id = other
			}
			changes = append(changes, From(old.Values...), To(id, note))
		}
		model[id] = Insert(id, note)
	}
	return changes
}

// AwkwardColumns are the names of the columns, all varchar, that every target must take. The first is the key.
var AwkwardColumns = []string{"Line No", "select", `width"in`, "tick`'s", "{größe}?", `a\b;--`}

func (r *run) awkward(t *testing.T, mode abi.CommitMode) {
	schema := batch.Schema{Key: []int{0}}
	for _, name := range AwkwardColumns {
		schema.Columns = append(schema.Columns, batch.Col(name, batch.Varchar))
	}
	s := r.open(t, mode, schema, r.create(t, r.Awkward, schema))
	row := func(key, value string) []any {
		return append([]any{key}, slices.Repeat([]any{value}, len(AwkwardColumns)-1)...)
	}
	var inserts, changes, left []Change
	for i, text := range []string{
		`'); DROP TABLE t; --`, `"}}` + "\n" + `{"delete":{"_id":"plain"}}`, "\r\nFLUSHALL\r\n", "../_all?x=%2F#", `\`, `\N`, "{0}{select}", "NULL", "*", "plain",
	} {
		inserts = append(inserts, Insert(row(text, text)...))
		if i%2 == 0 {
			changes = append(changes, Delete(row(text, text)...))
		} else {
			changes = append(changes, From(row(text, text)...), To(row(text, text+text)...))
			left = append(left, Insert(row(text, text+text)...))
		}
	}
	s.send(inserts...)
	s.want(inserts...)
	s.send(changes...)
	s.want(left...)
}

// lookAlikes sends keys that are equal once their parts are joined. The target keeps both, or the
// connector refuses.
func (r *run) lookAlikes(t *testing.T) {
	s := r.newStream(t, r.anyMode(), "a varchar key, b varchar key, note varchar")
	for _, joint := range []string{"", "_", ":", ",", "-", "|", `","`} {
		pair := []Change{Insert("x"+joint+"y", "z", "1"), Insert("x", "y"+joint+"z", "2")}
		if err := s.try(pair[:1], pair[1:]); status.Code(err) == codes.InvalidArgument {
			t.Log(err)
			s.sink.Properties["on_error"] = "dead-letter"
		} else {
			rig.Must(t, err)
			s.want(pair...)
		}
		s.send(Delete(pair[0].Values...), Delete(pair[1].Values...))
		s.disconnect()
		delete(s.sink.Properties, "on_error")
		s.want()
	}
}
