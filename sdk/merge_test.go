package sdk

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/randrows"
)

func TestMergerEqualsApplyingOneByOne(t *testing.T) {
	apply := func(table map[string]string, row batch.Row) {
		key := string(row.AppendKey(nil))
		if table[key] = fmt.Sprint(row.Values()); row.Op().Removes() {
			delete(table, key)
		}
	}
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 1))
		schema := randrows.Schema(r)
		if len(schema.Key) == 0 {
			schema.Key = []int{0}
		}
		merger, rows := NewMerger(schema), batch.NewBuilder(schema)
		want, got := map[string]string{}, map[string]string{}
		for range 3 {
			for range r.IntN(12) {
				randrows.Fill(r, rows, r.IntN(500))
				for row := range rows.Batch().Rows {
					apply(want, row)
				}
				merger.Add(rows.Batch())
				rows.Truncate(0)
				if held := merger.rows.Len(); held > 2*merger.Len()+1024 {
					t.Fatalf("seed %d: %d rows are held for %d keys", seed, held, merger.Len())
				}
			}
			merged := 0
			for _, each := range []func(func(batch.Row) bool){merger.Upserts, merger.Deletes} {
				for row := range each {
					apply(got, row)
					merged++
				}
			}
			if merged != merger.Len() || !maps.Equal(got, want) {
				t.Fatalf("seed %d: %d changes for %d keys, and the tables are equal: %t", seed, merged, merger.Len(), maps.Equal(got, want))
			}
			merger.Reset()
		}
	}
}
