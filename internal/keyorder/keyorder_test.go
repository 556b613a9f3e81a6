package keyorder

import (
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
)

var schema = &batch.Schema{Columns: []batch.Field{batch.Col("no", batch.Int64), batch.Col("tag", batch.Int64)}, Key: []int{0}}

type change struct {
	op       batch.Op
	key, tag int64
}

func update(key, newKey, tag int64) []change {
	return []change{{batch.UpdateDelete, key, tag}, {batch.UpdateInsert, newKey, tag}}
}

// apply passes the changes through the filter in chunks of a size, and then one by one into the table.
func apply(t *testing.T, f *Filter, table map[int64]int64, changes []change, size int) (dropped int) {
	t.Helper()
	rows := batch.NewBuilder(schema)
	var kept []change
	for chunk := range slices.Chunk(changes, size) {
		from := rows.Len()
		for _, c := range chunk {
			if err := rows.Append(c.op, c.key, c.tag); err != nil {
				t.Fatal(err)
			}
		}
		positions, err := f.Apply(rows, from)
		if err != nil {
			t.Fatal(err)
		}
		for i, c := range chunk {
			if !slices.Contains(positions, from+i) {
				kept = append(kept, c)
			}
		}
	}
	for row := range rows.Batch().Rows {
		if got := (change{row.Op(), row.Int64(0), row.Int64(1)}); got != kept[row.Index] {
			t.Fatalf("row %d is %v, and by the dropped positions %v", row.Index, got, kept[row.Index])
		}
		if table[row.Int64(0)] = row.Int64(1); row.Op().Removes() {
			delete(table, row.Int64(0))
		}
	}
	return len(changes) - rows.Len()
}

func TestUpdatesThatMoveKeys(t *testing.T) {
	for name, c := range map[string]struct {
		changes []change
		want    map[int64]int64
	}{
		"shift":  {slices.Concat(update(1, 2, 10), update(2, 3, 20), update(3, 4, 30)), map[int64]int64{2: 10, 3: 20, 4: 30}},
		"swap":   {slices.Concat(update(1, 2, 10), update(2, 1, 20)), map[int64]int64{2: 10, 1: 20, 3: 30}},
		"chain":  {slices.Concat(update(1, 4, 10), update(4, 5, 10)), map[int64]int64{5: 10, 2: 20, 3: 30}},
		"delete": {append(update(1, 4, 10), change{batch.Delete, 4, 0}), map[int64]int64{2: 20, 3: 30}},
	} {
		for size := 1; size <= len(c.changes); size++ {
			table := map[int64]int64{1: 10, 2: 20, 3: 30}
			if apply(t, New(schema, ""), table, c.changes, size); !maps.Equal(table, c.want) {
				t.Errorf("%s in chunks of %d: got %v, want %v", name, size, table, c.want)
			}
		}
	}
}

func TestResetForgetsTheEpoch(t *testing.T) {
	f, table := New(schema, ""), map[int64]int64{}
	apply(t, f, table, []change{{batch.Insert, 1, 10}}, 1)
	f.Reset()
	if apply(t, f, table, update(1, 2, 99), 2) != 0 {
		t.Error("a row of the last epoch made the filter drop a change")
	}
}

func TestUnchangedValuesAreNotCompared(t *testing.T) {
	rows := batch.NewBuilder(schema)
	_ = rows.Append(batch.Insert, 1, 10)
	rows.AppendOp(batch.UpdateDelete)
	rows.Column(0).AppendInt64(1)
	rows.Column(1).AppendUnchanged()
	if dropped, err := New(schema, "").Apply(rows, 0); err != nil || dropped != nil {
		t.Errorf("dropped %v, %v", dropped, err)
	}
}

// statement changes the table as one SQL statement would, all rows at once, and returns its changes.
func statement(r *rand.Rand, table map[int64]int64) (changes []change) {
	kind, step := r.IntN(4), r.Int64N(5)-2
	before := maps.Clone(table)
	keys := slices.Sorted(maps.Keys(table))
	r.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	switch kind {
	case 0:
		for range 400 {
			if key := r.Int64N(1000); table[key] == 0 {
				table[key] = 1 + r.Int64N(1<<60)
				changes = append(changes, change{batch.Insert, key, table[key]})
			}
		}
	case 1:
		for _, key := range keys[:len(keys)/4] {
			changes = append(changes, change{batch.Delete, key, table[key]})
			delete(table, key)
		}
	default:
		clear(table)
		for _, key := range keys {
			table[key+step] = before[key] + int64(kind-2)
			changes = append(changes, change{batch.UpdateDelete, key, before[key]}, change{batch.UpdateInsert, key + step, table[key+step]})
		}
	}
	return changes
}

func TestAgainstAModel(t *testing.T) {
	for _, limit := range []int{50, pageEntries, 2*pageEntries + 1, 1 << 18} {
		r, dir := rand.New(rand.NewPCG(uint64(limit), 1)), t.TempDir()
		f, source, target := New(schema, dir), map[int64]int64{}, map[int64]int64{}
		f.written.limit = limit
		dropped, spilled := 0, false
		for epoch := range 12 {
			var changes []change
			for range 4 {
				changes = append(changes, statement(r, source)...)
			}
			dropped += apply(t, f, target, changes, 1+r.IntN(40))
			spilled = spilled || f.written.file != nil
			if f.Reset(); !maps.Equal(source, target) {
				t.Fatalf("limit %d: the tables differ after epoch %d", limit, epoch)
			}
		}
		if left, _ := os.ReadDir(dir); dropped == 0 || spilled != (limit < 1000) || len(left) > 0 {
			t.Errorf("limit %d: dropped %d, spilled %t, left %v", limit, dropped, spilled, left)
		}
	}
}

func TestFailedSpill(t *testing.T) {
	f, rows := New(schema, t.TempDir()+"/missing"), batch.NewBuilder(schema)
	f.written.limit = 1
	_ = rows.Append(batch.Insert, 1, 10)
	if _, err := f.Apply(rows, 0); err == nil || !strings.Contains(err.Error(), "spilling") {
		t.Errorf("got %v", err)
	}
}
