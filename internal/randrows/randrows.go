// Package randrows makes random schemas and rows for tests, with a bias towards edge values. The
// same source of randomness gives the same result.
//
// Every value survives a StreamChunk unchanged: decimals fit 96 bits, and jsonb is in the form that
// RisingWave prints. Real targets hold less; the rows have NUL characters, NaNs and far years.
package randrows

import (
	"fmt"
	"math/rand/v2"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// Schema returns a valid schema of 1 to 8 columns of any type, nested up to 3 levels deep.
func Schema(r *rand.Rand) *batch.Schema {
	s := &batch.Schema{Columns: randomFields(r, 1+r.IntN(8), 3)}
	if n := r.IntN(min(len(s.Columns), 2) + 1); n > 0 {
		s.Key = r.Perm(len(s.Columns))[:n]
	}
	return s
}

// AllTypes returns a schema with one column of each kind, named after it.
func AllTypes() *batch.Schema {
	s := &batch.Schema{}
	for kind := batch.Boolean; kind <= batch.Variant; kind++ {
		t := batch.Type{Kind: kind}
		switch kind {
		case batch.List:
			t = batch.ListOf(batch.Type{Kind: batch.Int32})
		case batch.Struct:
			t = batch.StructOf(batch.Col("a", batch.Int64), batch.Col("b", batch.Varchar))
		case batch.Map:
			t = batch.MapOf(batch.Type{Kind: batch.Varchar}, batch.Type{Kind: batch.Float64})
		case batch.Vector:
			t = batch.VectorOf(2)
		}
		s.Columns = append(s.Columns, batch.Field{Name: kind.String(), Type: t})
	}
	return s
}

func randomFields(r *rand.Rand, n, levels int) (fields []batch.Field) {
	for i := range n {
		name := fmt.Sprintf("%s%d", pick(r, "c", "c", "c", "Größe ", `a"b\`, "x,y\n"), i)
		fields = append(fields, batch.Field{Name: name, Type: randomType(r, levels)})
	}
	return fields
}

func randomType(r *rand.Rand, levels int) batch.Type {
	if levels == 0 || r.IntN(3) > 0 {
		if kind := batch.Boolean + batch.Kind(r.IntN(int(batch.List))); kind < batch.List {
			return batch.Type{Kind: kind}
		}
		return batch.Type{Kind: batch.Variant}
	}
	switch r.IntN(6) {
	case 0, 1:
		return batch.ListOf(randomType(r, levels-1))
	case 2, 3:
		return batch.StructOf(randomFields(r, r.IntN(4), levels-1)...)
	case 4:
		return batch.MapOf(batch.Type{Kind: pick(r, batch.Int16, batch.Int64, batch.Varchar)}, randomType(r, levels-1))
	default:
		return batch.VectorOf(1 + r.IntN(4))
	}
}

// Fill appends n rows with all four ops. The two rows of an update come as a pair.
func Fill(r *rand.Rand, b *batch.Builder, n int) {
	columns := b.Batch().Schema().Columns
	generators := make([]generator, len(columns))
	for i := range generators {
		generators[i] = generator{r, pick(r, 0, 0, 0.1, 0.1, 0.5, 1)}
	}
	values := make([]any, len(columns))
	for op := batch.Insert; n > 0; n-- {
		switch {
		case op == batch.UpdateDelete:
			op = batch.UpdateInsert
		case n > 1 && r.IntN(4) == 0:
			op = batch.UpdateDelete
		default:
			op = pick(r, batch.Insert, batch.Insert, batch.Delete)
		}
		for i := range values {
			values[i] = generators[i].nullable(&columns[i].Type)
		}
		if err := b.Append(op, values...); err != nil {
			panic(fmt.Sprintf("a random row does not fit its schema: %v", err))
		}
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
