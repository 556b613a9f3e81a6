package parquetwrite

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/readers"
)

const footer readers.Script = "testdata/footer.py"

type field = abi.ParquetField

func unmetered(int64) error { return nil }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, wanted)
	}
}

func rowsOf(t testing.TB, columns []batch.Field, rows ...[]any) *batch.Batch {
	t.Helper()
	b := batch.NewBuilder(&batch.Schema{Columns: columns})
	for _, row := range rows {
		must(t, b.Append(batch.Insert, row...))
	}
	return b.Batch()
}

// writeFile ends a row group after each groupRows.
func writeFile(t *testing.T, rows *batch.Batch, layout abi.Parquet, groupRows int) (path string, written abi.Written) {
	t.Helper()
	var out bytes.Buffer
	w, err := New(&out, &abi.Encoder{Schema: *rows.Schema(), Parquet: layout}, unmetered)
	must(t, err)
	for from := 0; from < rows.Len(); from += groupRows {
		_, err = w.Encode(rows, from, min(from+groupRows, rows.Len()))
		must(t, errors.Join(err, w.Flush()))
	}
	written, err = w.Finish(nil)
	path = filepath.Join(t.TempDir(), "file")
	must(t, errors.Join(err, os.WriteFile(path, out.Bytes(), 0o666)))
	want(t, "size and rows", []int64{written.Size, written.Rows}, []int64{int64(out.Len()), int64(rows.Len())})
	return path, written
}

func TestALayoutGivesNamesIDsAndTypes(t *testing.T) {
	text, number := batch.Type{Kind: batch.Varchar}, batch.Type{Kind: batch.Int32}
	rows := rowsOf(t, []batch.Field{
		batch.Col("z", batch.Int32), batch.Col("left out", batch.Int32), batch.Col("id", batch.Varchar), batch.Col("price", batch.Decimal),
		{Name: "tags", Type: batch.ListOf(text)}, {Name: "counts", Type: batch.MapOf(text, number)},
		{Name: "at", Type: batch.StructOf(batch.Col("when", batch.Timestamp), batch.Col("n", batch.Float32))},
	}, []any{1, 2, "123e4567-e89b-12d3-a456-426614174000", "-1.5", []any{"a"}, []any{[]any{"k", 3}}, []any{time.Unix(1, 5e6).UTC(), float32(0.5)}})
	path, _ := writeFile(t, rows, abi.Parquet{Columns: []field{
		{Name: "renamed", From: "z", ID: 9, Required: true, Type: abi.ParquetInt64}, {Name: "id", ID: 1, Type: abi.ParquetUUID},
		{Name: "price", ID: 2, Type: abi.ParquetDecimal, Precision: 5, Scale: 2, Length: 3}, {Name: "tags", ID: 3, Fields: []field{{ID: 4, Required: true}}},
		{Name: "counts", ID: 5, Fields: []field{{ID: 6}, {ID: 7}}},
		{Name: "at", ID: 8, Fields: []field{{Name: "n", ID: 10, Type: abi.ParquetFloat64}, {Name: "when", ID: 11, Type: abi.ParquetTimestampMillis}}},
	}}, 1)
	var schema string
	footer.Call(t, &schema, "schema", path)
	want(t, "schema", regexp.MustCompile(`, is_from[^)]*| \(Int\([^)]*\)\)|field_id=`).ReplaceAllString(schema, ""),
		"required int64 9 renamed; optional fixed_len_byte_array(16) 1 id (UUID); optional fixed_len_byte_array(3) 2 price (Decimal(precision=5, scale=2)); "+
			"optional group 3 tags (List) { repeated group -1 list { required binary 4 element (String); } } "+
			"optional group 5 counts (Map) { repeated group -1 key_value { required binary 6 key (String); optional int32 7 value; } } "+
			"optional group 8 at { optional double 10 n; optional int64 11 when (Timestamp(isAdjustedToUTC=false, timeUnit=milliseconds)); }")
	want(t, "rows", fmt.Sprint(readers.Arrow(t, nil, path)), "[[1 123e4567-e89b-12d3-a456-426614174000 -1.50 [a] map[k:3] map[n:0.5 when:1970-01-01 00:00:01.005000]]]")
}

func TestLayoutsThatAreRefused(t *testing.T) {
	schema := batch.Schema{Columns: []batch.Field{batch.Col("a", batch.Decimal), {Name: "empty", Type: batch.StructOf()}}}
	for words, layout := range map[string]abi.Parquet{
		`"empty": a struct without fields`:  {},
		`compression "lzo"`:                 {Compression: "lzo"},
		`have no "b"`:                       {Columns: []field{{Name: "b"}}},
		"stored twice":                      {Columns: []field{{Name: "a"}, {Name: "a"}}},
		"cannot be stored as float64":       {Columns: []field{{Name: "a", Type: abi.ParquetFloat64}}},
		"cannot be stored as nonsense":      {Columns: []field{{Name: "a", Type: "nonsense"}}},
		"no decimal(39, 0)":                 {Columns: []field{{Name: "a"}}, DecimalPrecision: 39},
		"from 5 to 16 bytes, not 4":         {Columns: []field{{Name: "a", Type: abi.ParquetDecimal, Precision: 10, Length: 4}}},
		"op field has the name of column":   {Columns: []field{{Name: "a"}}, OpField: "a"},
		"-1 is no field id":                 {Columns: []field{{Name: "a", ID: -1}}},
		"the scale from 0 to the precision": {Columns: []field{{Name: "a"}}, DecimalPrecision: 3, DecimalScale: 4},
	} {
		if _, err := New(io.Discard, &abi.Encoder{Schema: schema, Parquet: layout}, unmetered); abi.KindOf(err) != abi.InvalidConfig || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestValuesThatDoNotFitAreRefused(t *testing.T) {
	cents := field{Type: abi.ParquetDecimal, Precision: 5, Scale: 2}
	for _, c := range []struct {
		kind      batch.Kind
		as        field
		good, bad any
		words     string
	}{
		{batch.Decimal, cents, "1.2500", "1.255", "is not rounded"},
		{batch.Decimal, cents, "-999.99", "1000", "3 digits before the point"},
		{batch.Decimal, cents, "0", "NaN", "not a finite decimal"},
		{batch.Int64, cents, 999, -1000, "3 digits before the point"},
		{batch.Int64, field{Type: abi.ParquetInt32}, math.MinInt32, math.MaxInt32 + 1, "32 bits"},
		{batch.Int32, field{Required: true}, 0, nil, "NULL"},
		{batch.Timestamp, field{}, time.Unix(-1, 1000), time.Unix(0, 1), "finer"},
		{batch.Timestamptz, field{Type: abi.ParquetTimestamptzNanos}, time.Unix(9e9, 0), time.Unix(1e10, 0), "outside"},
		{batch.Time, field{}, 24*time.Hour - time.Microsecond, time.Nanosecond, "finer"},
		{batch.Varchar, field{Type: abi.ParquetUUID}, strings.Repeat("aB", 16), strings.Repeat("g", 32), "not a UUID"},
		{batch.Bytea, field{Type: abi.ParquetFixed, Length: 2}, []byte("ab"), []byte("a"), "exactly 2"},
	} {
		c.as.Name = "v"
		rows := rowsOf(t, []batch.Field{batch.Col("v", c.kind)}, []any{c.good}, []any{c.bad}, []any{c.good})
		w, err := New(io.Discard, &abi.Encoder{Schema: *rows.Schema(), Parquet: abi.Parquet{Columns: []field{c.as}}}, unmetered)
		must(t, err)
		if row, why, err := w.Check(rows, 0, 3); row != 1 || why.Column != "v" || !strings.Contains(why.Reason, c.words) || err != nil {
			t.Errorf("checking %v: row %d, %v, %v; want %q", c.bad, row, why, err, c.words)
		}
		_, err = w.Encode(rows, 0, 3)
		if _, again := w.Finish(nil); abi.KindOf(err) != abi.BadData || !strings.Contains(err.Error(), c.words) || again == nil {
			t.Errorf("writing %v: %v, and then %v; want %q", c.bad, err, again, c.words)
		}
	}
}

func TestStatisticsHoldForEveryReader(t *testing.T) {
	long, nan := strings.Repeat("é", abi.MaxBound), math.NaN()
	rows := rowsOf(t, []batch.Field{batch.Col("n", batch.Int32), batch.Col("f", batch.Float64), batch.Col("d", batch.Decimal), batch.Col("s", batch.Varchar), batch.Col("none", batch.Float32)},
		[]any{5, nan, "1", long, nil}, []any{nil, 1.0, "-0.5", "b", nil}, []any{-7, 0.0, "-300", "", nil}, []any{6, 2.0, "2", "a", float32(nan)})
	path, written := writeFile(t, rows, abi.Parquet{DecimalPrecision: 20, DecimalScale: 1}, 2)
	var got []string
	for _, s := range written.Columns {
		got = append(got, fmt.Sprintf("%d %d %d %t %x %.9x %d", s.Values, s.Nulls, s.NaNs, s.Lower != nil, s.Lower, s.Upper, len(s.Upper)))
	}
	want(t, "statistics", got, []string{
		"4 1 0 true f9ffffff 06000000 4", "4 0 1 true 0000000000000000 0000000000000040 8", "4 0 0 true fffffffffffffff448 000000000000000014 9",
		"4 0 0 true  c3a9c3a9c3a9c3a9c3 1024", "4 3 1 false   0",
	})
	want(t, "row groups", len(written.RowGroups), 2)
	var counts []int
	footer.Call(t, &counts, "counts", path, []string{"n < 0", "n IS NULL", "f > 100", "isnan(f)", "f <= 0", "d < 0", "d > 0", "s > 'c'", "s = ''", "none > 0"})
	want(t, "rows found", counts, []int{1, 1, 1, 1, 1, 2, 2, 1, 1, 1})
}

func TestOnlyRepeatingTextGetsADictionary(t *testing.T) {
	var values [][]any
	for i := range 60_000 {
		values = append(values, []any{fmt.Sprint(i % 3), fmt.Sprint(i), fmt.Sprintf("%020d", max(i, 2000))})
	}
	rows := rowsOf(t, []batch.Field{batch.Col("few", batch.Varchar), batch.Col("many", batch.Varchar), batch.Col("more later", batch.Varchar)}, values...)
	for compression, codec := range map[string]string{"": "ZSTD", "snappy": "SNAPPY"} {
		path, _ := writeFile(t, rows, abi.Parquet{Compression: compression}, rows.Len())
		var chunks []string
		footer.Call(t, &chunks, "chunks", path)
		want(t, "chunks", chunks, []string{codec + " True True", codec + " False True", codec + " True True"})
		if fmt.Sprint(readers.Arrow(t, nil, path)) != fmt.Sprint(values) || fmt.Sprint(readers.DuckDB(t, nil, path)) != fmt.Sprint(values) {
			t.Errorf("%s: other rows were read", codec)
		}
	}
}

func TestTextWithoutRepeatsIsCompressed(t *testing.T) {
	random, digest := rand.NewChaCha8([32]byte{}), make([]byte, 500)
	var values [][]any
	for range 2000 {
		_, _ = random.Read(digest)
		values = append(values, []any{fmt.Sprintf("%x", digest)})
	}
	if _, written := writeFile(t, rowsOf(t, []batch.Field{batch.Col("hex", batch.Varchar)}, values...), abi.Parquet{}, 2000); written.Size > 1_200_000 {
		t.Errorf("2 MB of hex digits take %d bytes", written.Size)
	}
}

func TestSlotsAreTheLibrarysValues(t *testing.T) {
	text := []byte("text")
	for ours, theirs := range map[value]parquet.Value{
		intValue(1): parquet.BooleanValue(true), intValue(-5): parquet.Int32Value(-5), intValue(-1 << 40): parquet.Int64Value(-1 << 40),
		floatValue(-1.5): parquet.FloatValue(-1.5), doubleValue(0.1): parquet.DoubleValue(0.1),
		bytesValue(text): parquet.ByteArrayValue(text), bytesValue(text[:2]): parquet.FixedLenByteArrayValue(text[:2]),
	} {
		l := &leaf{column: 300}
		l.slots = []slot{{ours, tagOf(zeros[theirs.Kind()].Level(2, 3, 300))}, l.null(1, 2)}
		if !slices.Equal(l.values(), []parquet.Value{theirs.Level(2, 3, 300), parquet.Value{}.Level(1, 2, 300)}) {
			t.Errorf("got %+v for %+v", l.values(), theirs)
		}
	}
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// The footprint is what a tenant is charged, so it must cover what is really held, and not grow with the file.
func TestTheFootprintIsBoundedAndTrue(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	always := func(size int) func(int, int) int { return func(int, int) int { return size } }
	// Each round has bytes in one column, and the first in none, which gives all a dictionary.
	inTurn := func(size int) func(int, int) int {
		return func(round, column int) int { return map[bool]int{true: size}[round == column+1] }
	}
	for name, shape := range map[string]struct {
		columns, rows int
		size          func(round, column int) int
	}{
		"narrow": {2, 20_000, always(100)}, "wide": {1000, 200, always(20)}, "large values": {1, 2, always(2 << 20)},
		"dictionaries that fill in turn": {16, 4000, inTurn(1000)}, "large values in turn": {16, 1, inTurn(4 << 20)},
		"a dictionary of tiny values": {1, 50_000, func(round, _ int) int { return min(round, 1) * 3 }},
	} {
		var schema batch.Schema
		for c := range shape.columns {
			schema.Columns = append(schema.Columns, batch.Col(fmt.Sprint(c), batch.Bytea))
		}
		before := liveBytes()
		w, err := New(io.Discard, &abi.Encoder{Schema: schema, Parquet: abi.Parquet{RowGroupBytes: 10 << 20}}, unmetered)
		for round := 0; round < 17 && err == nil; round++ {
			rows := batch.NewBuilder(&schema)
			for range shape.rows {
				rows.AppendOp(batch.Insert)
				for c := range shape.columns {
					value := make([]byte, shape.size(round, c))
					_, _ = random.Read(value)
					rows.Column(c).AppendBytes(value)
				}
			}
			if _, err = w.Encode(rows.Batch(), 0, shape.rows); round%2 == 1 {
				continue
			}
			most := int64(64 << 20)
			if name == "large values in turn" { // each column keeps the room of its largest
				most *= 5
			}
			if held := liveBytes() - before; held > w.Footprint()*3/2 || w.Footprint() > most {
				t.Errorf("%s, after %d MiB: %d KiB are held, and the footprint is %d KiB", name, w.Size()>>20, held>>10, w.Footprint()>>10)
			}
		}
		must(t, err)
	}
}

func TestASpoiledFileHoldsNoMoreThanItsFootprint(t *testing.T) {
	columns := []batch.Field{batch.Col("bulk", batch.Varchar), batch.Col("price", batch.Decimal)}
	good, bad := rowsOf(t, columns, slices.Repeat([][]any{{"", "1.5"}}, 100_000)...), rowsOf(t, columns, []any{"", "NaN"})
	before := liveBytes()
	w, err := New(io.Discard, &abi.Encoder{Schema: *good.Schema(), Parquet: abi.Parquet{Compression: "none"}}, unmetered)
	for i := 0; i < 15 && err == nil; i++ {
		_, err = w.Encode(good, 0, good.Len())
	}
	must(t, err)
	_, err = w.Encode(bad, 0, 1)
	if held := liveBytes() - before; err == nil || held > w.Footprint()+1<<20 {
		t.Errorf("after %v, %d KiB are held, and the footprint is %d KiB", err, held>>10, w.Footprint()>>10)
	}
	runtime.KeepAlive(good)
}

func TestLimitsOfAFile(t *testing.T) {
	fields := func(n int) (fields []batch.Field) {
		for i := range n {
			fields = append(fields, batch.Col(fmt.Sprint(i), batch.Int32))
		}
		return fields
	}
	for words, columns := range map[string][]batch.Field{
		"10000 columns": fields(maxLeaves + 1), "4 MiB in all": {{Name: strings.Repeat("n", 100<<10), Type: batch.StructOf(fields(100)...)}},
	} {
		if _, err := New(io.Discard, &abi.Encoder{Schema: batch.Schema{Columns: columns}}, unmetered); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %.300v, want %q", err, words)
		}
	}
	var charged int64
	w, err := New(io.Discard, &abi.Encoder{Schema: batch.Schema{Columns: fields(maxLeaves)}}, func(n int64) error { charged = n; return nil })
	if must(t, err); charged < maxLeaves*256 {
		t.Errorf("an open encoder is charged %d bytes", charged)
	}
	metadata := map[string]string{}
	for i := range maxKeys + 1 {
		metadata[fmt.Sprint(i)] = ""
	}
	if _, err := w.Finish(metadata); abi.KindOf(err) != abi.Exhausted {
		t.Errorf("with %d keys: got %v", len(metadata), err)
	}
}

func FuzzUnscale(f *testing.F) {
	for _, text := range []string{"0", "-0.00", "12.50", "0.001", "-99999999999999999999999999999999999999", "NaN", "1e3", ".", "-"} {
		f.Add(text, uint8(37), uint8(0))
		f.Add(text, uint8(4), uint8(2))
	}
	plain := regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)$`)
	f.Fuzz(func(t *testing.T, text string, p, s uint8) {
		precision := 1 + int(p)%maxPrecision
		scale := int(s) % (precision + 1)
		n, err := unscale([]byte(text), precision, scale)
		power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
		exact, fits := new(big.Rat), plain.MatchString(text)
		if fits {
			exact.SetString(text)
			fits = exact.Mul(exact, new(big.Rat).SetInt(power(scale))).IsInt() && exact.Num().CmpAbs(power(precision)) < 0
		}
		got := new(big.Int).Lsh(big.NewInt(int64(n.high)), 64)
		if got.Add(got, new(big.Int).SetUint64(n.low)); fits != (err == nil) || fits && got.Cmp(exact.Num()) != 0 {
			t.Errorf("%q as decimal(%d, %d): got %v, %v", text, precision, scale, got, err)
		}
	})
}
