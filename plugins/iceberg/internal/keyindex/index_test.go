package keyindex

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
)

type runs [][]byte

func (r *runs) WriteRun(_ context.Context, data []byte) error {
	*r = append(*r, bytes.Clone(data))
	return nil
}

func (r *runs) ReadRun(_ context.Context, run int, buffer []byte, offset int64) error {
	copy(buffer, (*r)[run][offset:][:len(buffer)])
	return nil
}

func TestEveryRowButAKeysLastIsObsoleteOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, limit := range []int{32, 1000, 100_000} {
		x := New(limit)
		for _, keys := range []int{5000, 3, 20_000} {
			var spilled runs
			got, want, last := map[Position]int{}, map[Position]int{}, map[int]Position{}
			x.Begin(&spilled, func(p Position) { got[p]++ })
			for row := range 3 * keys {
				key, at := random.IntN(keys), Position{uint32(row % 7), uint32(row)}
				if random.IntN(4) == 0 {
					at = Nowhere
				}
				if earlier, there := last[key]; there && earlier != Nowhere {
					want[earlier] = 1
				}
				last[key] = at
				if err := x.Put(t.Context(), fmt.Append(nil, key), at); err != nil {
					t.Fatal(err)
				} else if len(x.slots)*entrySize > max(firstSlots*entrySize, limit*BytesPerKey) {
					t.Fatalf("%d slots for a limit of %d keys", len(x.slots), limit)
				}
			}
			if err := x.Finish(t.Context()); err != nil || !maps.Equal(got, want) || (len(spilled) > 0) != (keys > limit) {
				t.Errorf("%d keys under a limit of %d: %d rows are obsolete, not %d, after %d runs: %v", keys, limit, len(got), len(want), len(spilled), err)
			}
		}
	}
}
