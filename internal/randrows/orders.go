package randrows

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Orders returns n inserts that look like a real table, for benchmarks: 8 mixed columns, about 130
// bytes a row in a chunk, and a NULL in every tenth row.
func Orders(r *rand.Rand, n int) *batch.Batch {
	b := batch.NewBuilder(&batch.Schema{Key: []int{0}, Columns: []batch.Field{
		batch.Col("id", batch.Int64), batch.Col("quantity", batch.Int32), batch.Col("customer", batch.Varchar),
		batch.Col("price", batch.Decimal), batch.Col("weight", batch.Float64), batch.Col("paid", batch.Boolean),
		batch.Col("placed_at", batch.Timestamptz), batch.Col("note", batch.Varchar),
	}})
	const words = "leave the parcel with the neighbour at number twelve if nobody answers the door"
	for i := range n {
		var note any
		if i%10 != 0 {
			note = words[:35+r.IntN(35)]
		}
		err := b.Append(batch.Insert, 1e9+int64(i), r.IntN(100), fmt.Sprintf("user%06d@example.com", r.IntN(1e6)),
			fmt.Sprintf("%d.%02d", r.IntN(1e4), r.IntN(100)), float64(r.IntN(1e6))/1000, r.IntN(2) == 0,
			time.UnixMicro(17e14+r.Int64N(1e14)), note)
		if err != nil {
			panic(fmt.Sprintf("an order does not fit its schema: %v", err))
		}
	}
	return b.Batch()
}
