package sdk_test

import (
	"fmt"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/badrow"
	"github.com/sinkhost/sinkhost/sdk"
)

func TestASieveLeavesTheTableAsIfBadChangesNeverCame(t *testing.T) {
	schema := &batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int32), batch.Col("price", batch.Decimal)}, Key: []int{0}}
	rows := batch.NewBuilder(schema)
	for _, row := range [][]any{
		{batch.Insert, 1, "NaN"}, {batch.Insert, 2, "1"}, {batch.Delete, 3, "NaN"},
		{batch.UpdateDelete, 4, "1"}, {batch.UpdateInsert, 4, "NaN"}, {batch.UpdateDelete, 5, "NaN"}, {batch.UpdateInsert, 5, "1"},
		{batch.UpdateDelete, 6, "1"}, {batch.UpdateInsert, 7, "NaN"},
	} {
		if err := rows.Append(row[0].(batch.Op), row[1:]...); err != nil {
			t.Fatal(err)
		}
	}
	for opField, want := range map[string]string{"": "[2 3 5 5 6] [1 4 7]", "op": "[2 5 6] [1 3 4 5 7]"} {
		var kept, rejected []int32
		ctx := badrow.WithHandler(t.Context(), func(row badrow.Row) error {
			rejected = append(rejected, row.Int32(0))
			return nil
		})
		sieve, err := sdk.NewSieve(schema, abi.Parquet{OpField: opField})
		if err != nil {
			t.Fatal(err)
		}
		good, err := sieve.Sift(ctx, rows.Batch())
		if err != nil {
			t.Fatal(err)
		}
		for row := range good.Rows {
			kept = append(kept, row.Int32(0))
		}
		if got := fmt.Sprint(kept, rejected); got != want {
			t.Errorf("with op field %q: kept and rejected %s, want %s", opField, got, want)
		}
	}
}
