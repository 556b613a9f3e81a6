package batch_test

import (
	"bytes"
	"math"
	"math/big"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/randrows"
)

func plain(kind batch.Kind) batch.Type { return batch.Type{Kind: kind} }

func oneColumn(t batch.Type) *batch.Schema {
	return &batch.Schema{Columns: []batch.Field{{Name: "a", Type: t}}}
}

func mustAppend(t testing.TB, b *batch.Builder, op batch.Op, values ...any) {
	t.Helper()
	if err := b.Append(op, values...); err != nil {
		t.Fatal(err)
	}
}

func assertError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func randomRows(seed uint64) (*rand.Rand, *batch.Builder) {
	r := rand.New(rand.NewPCG(seed, 1))
	b := batch.NewBuilder(randrows.Schema(r))
	randrows.Fill(r, b, r.IntN(40))
	return r, b
}

// rebuilt lays out rows after passing them through Go values, which gives equal rows equal bytes.
func rebuilt(t *testing.T, rows *batch.Batch, from, to int) []byte {
	t.Helper()
	b := batch.NewBuilder(rows.Schema())
	for i := from; i < to; i++ {
		mustAppend(t, b, rows.Op(i), rows.Row(i).Values()...)
	}
	return b.Batch().Bytes()
}

func TestAppendConverts(t *testing.T) {
	type label string
	east := time.Date(2021, 4, 1, 0, 30, 0, 1001, time.FixedZone("", 3600))
	for _, c := range []struct {
		typ       batch.Type
		give, get any
	}{
		{plain(batch.Boolean), new(true), true},
		{plain(batch.Int16), uint8(7), int16(7)},
		{plain(batch.Int32), (*int)(nil), nil},
		{plain(batch.Serial), -1, int64(-1)},
		{plain(batch.Float32), 1 << 24, float32(1 << 24)},
		{plain(batch.Float64), float32(0.5), 0.5},
		{plain(batch.Decimal), -12, "-12"},
		{plain(batch.Decimal), uint64(math.MaxUint64), "18446744073709551615"},
		{plain(batch.Int256), -1, big.NewInt(-1)},
		{plain(batch.Int256), uint64(math.MaxUint64), new(big.Int).SetUint64(math.MaxUint64)},
		{plain(batch.Varchar), label("x"), "x"},
		{plain(batch.Bytea), "\xff", []byte{0xff}},
		{plain(batch.JSONB), []byte("{}"), "{}"},
		{plain(batch.Date), east, time.Date(2021, 4, 1, 0, 0, 0, 0, time.UTC)},
		{plain(batch.Date), time.Unix(-1, 0).UTC(), time.Date(1969, 12, 31, 0, 0, 0, 0, time.UTC)},
		{plain(batch.Timestamp), east, time.Date(2021, 4, 1, 0, 30, 0, 1001, time.UTC)},
		{plain(batch.Timestamptz), east, time.Date(2021, 3, 31, 23, 30, 0, 1000, time.UTC)},
		{plain(batch.Time), time.Hour, time.Hour},
		{plain(batch.Interval), -time.Second, batch.Duration{Micros: -1e6}},
		{batch.ListOf(plain(batch.Int32)), []int{1, 2}, []any{int32(1), int32(2)}},
		{batch.VectorOf(2), []float64{1, 2}, []float32{1, 2}},
		{batch.MapOf(plain(batch.Varchar), plain(batch.Int64)), [][]any{{"k", nil}}, []any{[]any{"k", nil}}},
	} {
		b := batch.NewBuilder(oneColumn(c.typ))
		mustAppend(t, b, batch.Insert, c.give)
		if got := b.Batch().Column(0).Value(0); !reflect.DeepEqual(got, c.get) {
			t.Errorf("%s %v: got %#v, want %#v", c.typ, c.give, got, c.get)
		}
	}
}

func TestAppendRefuses(t *testing.T) {
	dictionary := batch.MapOf(plain(batch.Int32), plain(batch.Int32))
	for _, c := range []struct {
		typ   batch.Type
		value any
		want  string
	}{
		{plain(batch.Int16), 1 << 15, "does not fit type int16"},
		{plain(batch.Int64), uint64(1 << 63), "does not fit type int64"},
		{plain(batch.Int32), "1", "does not fit"},
		{plain(batch.Int64), time.Second, "does not fit"},
		{plain(batch.Float32), 1<<24 + 1, "does not fit"},
		{plain(batch.Float32), 1e39, "does not fit"},
		{plain(batch.Int256), new(big.Int).Lsh(big.NewInt(1), 255), "does not fit"},
		{plain(batch.Time), 24 * time.Hour, "does not fit"},
		{plain(batch.Date), time.Unix(1<<50, 0), "does not fit"},
		{plain(batch.Timestamptz), time.Unix(1<<50, 0), "does not fit"},
		{plain(batch.Varchar), "\xff", "not valid UTF-8"},
		{plain(batch.JSONB), "{", "not valid JSON"},
		{plain(batch.Decimal), "1e5", "not a decimal"},
		{plain(batch.Decimal), "01", "not a decimal"},
		{plain(batch.Decimal), "1.", "not a decimal"},
		{plain(batch.Decimal), 1.5, "does not fit"},
		{batch.ListOf(plain(batch.Varchar)), []any{"kept?", 1}, "does not fit"},
		{batch.StructOf(batch.Col("x", batch.Int32)), []any{1, 2}, "2 values do not make"},
		{batch.VectorOf(2), []float32{1}, "1 values do not make"},
		{batch.VectorOf(2), []any{1, nil}, "cannot hold NULL"},
		{dictionary, [][]any{{nil, 1}}, "key cannot be NULL"},
		{dictionary, []any{nil}, "key cannot be NULL"},
	} {
		schema := &batch.Schema{Columns: []batch.Field{batch.Col("first", batch.Varchar), {Name: "a", Type: c.typ}}}
		b := batch.NewBuilder(schema)
		mustAppend(t, b, batch.Insert, "x", nil)
		err := b.Append(batch.Insert, nil, c.value)
		assertError(t, err, `column "a": `)
		assertError(t, err, c.want)

		want := batch.NewBuilder(schema)
		mustAppend(t, want, batch.Insert, "x", nil)
		mustAppend(t, want, batch.Insert, "y", nil)
		mustAppend(t, b, batch.Insert, "y", nil)
		if !bytes.Equal(rebuilt(t, b.Batch(), 0, b.Len()), want.Batch().Bytes()) {
			t.Errorf("%v: the refused row left something behind", err)
		}
	}
	b := batch.NewBuilder(oneColumn(plain(batch.Int32)))
	assertError(t, b.Append(0, 1), "unknown op 0")
	assertError(t, b.Append(batch.Insert, 1, 2), "2 values for 1 columns")
}

func TestValuesRebuildTheSameBatch(t *testing.T) {
	for seed := range uint64(300) {
		if _, b := randomRows(seed); !bytes.Equal(rebuilt(t, b.Batch(), 0, b.Len()), b.Batch().Bytes()) {
			t.Fatalf("seed %d: the rows changed", seed)
		}
	}
}

func TestAppendRowsCopiesAnyRange(t *testing.T) {
	for seed := range uint64(300) {
		r, src := randomRows(seed)
		from := r.IntN(src.Len() + 1)
		to := from + r.IntN(src.Len()-from+1)
		middle := from + r.IntN(to-from+1)
		dst := batch.NewBuilder(src.Batch().Schema())
		dst.AppendRows(src.Batch(), from, middle)
		dst.AppendRows(src.Batch(), middle, to)
		if !bytes.Equal(dst.Batch().Bytes(), rebuilt(t, src.Batch(), from, to)) {
			t.Fatalf("seed %d: rows %d to %d changed", seed, from, to)
		}
	}
}

func TestTruncateLeavesNoTrace(t *testing.T) {
	for seed := range uint64(300) {
		r, b := randomRows(seed)
		keep := r.IntN(b.Len() + 1)
		want := batch.NewBuilder(b.Batch().Schema())
		want.AppendRows(b.Batch(), 0, keep)
		b.Truncate(keep)
		for _, builder := range []*batch.Builder{b, want} {
			randrows.Fill(rand.New(rand.NewPCG(seed, 2)), builder, 10)
		}
		if !bytes.Equal(rebuilt(t, b.Batch(), 0, b.Len()), want.Batch().Bytes()) {
			t.Fatalf("seed %d: the rows after %d differ", seed, keep)
		}
	}
}

func TestUnchangedSlotsAreCarried(t *testing.T) {
	schema := oneColumn(plain(batch.Varchar))
	src, dst, loaded := batch.NewBuilder(schema), batch.NewBuilder(schema), batch.New(schema)
	mustAppend(t, src, batch.Insert, nil)
	for range 2 {
		src.AppendOp(batch.UpdateInsert)
		src.Column(0).AppendUnchanged()
	}
	src.Truncate(2)
	for range 20 {
		mustAppend(t, src, batch.Insert, "x")
	}
	mustAppend(t, dst, batch.Insert, "x")
	dst.AppendRows(src.Batch(), 0, src.Len())
	if err := loaded.Load(dst.Batch().Bytes()); err != nil {
		t.Fatal(err)
	}
	for i := range loaded.Len() {
		if c := loaded.Column(0); c.IsUnchanged(i) != (i == 2) || c.IsNull(i) != (i == 1 || i == 2) {
			t.Errorf("row %d: unchanged %v, null %v", i, c.IsUnchanged(i), c.IsNull(i))
		}
	}
}

func TestGrowMakesRoom(t *testing.T) {
	builders := make([]*batch.ColumnBuilder, 2) // AllocsPerRun makes one call more than it is asked to
	for i := range builders {
		builders[i] = batch.NewBuilder(oneColumn(plain(batch.Varchar))).Column(0)
		builders[i].Grow(100, 300)
	}
	allocations := testing.AllocsPerRun(1, func() {
		for range 100 {
			builders[0].AppendText("abc")
		}
		builders = builders[1:]
	})
	if allocations > 0 {
		t.Errorf("%v allocations after Grow", allocations)
	}
}
