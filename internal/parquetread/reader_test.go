package parquetread

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/internal/parquetwrite"
	"github.com/sinkhost/sinkhost/internal/randrows"
	"github.com/sinkhost/sinkhost/test/readers"
)

const others readers.Script = "testdata/rewrite.py"

var errOverLimit = errors.New("over the limit")

func within(limit int64) func(int64) error {
	return func(n int64) error {
		if n > limit {
			return errOverLimit
		}
		return nil
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// spell gives equal values one text, although a decimal has gained zeros or an interval has become a string.
func spell(c *batch.Column, i int) string {
	var parts []string
	switch field := c.Field(); {
	case c.IsNull(i):
		return "NULL"
	case field.Kind == batch.Struct:
		for f := range field.Fields {
			parts = append(parts, spell(c.Child(f), i))
		}
	case len(field.Fields) > 0:
		for e, to := c.Elements(i); e < to; e++ {
			parts = append(parts, spell(c.Child(0), e))
		}
	case field.Kind == batch.Decimal:
		whole, fraction, _ := strings.Cut(string(c.Bytes(i)), ".")
		if text := whole + "." + strings.TrimRight(fraction, "0"); text != "-0." {
			return text
		}
		return "0."
	default:
		return fmt.Sprintf("%q", encode.AppendText(nil, c, i))
	}
	return fmt.Sprint(parts)
}

func spellRow(row batch.Row) (text string) {
	for c := range row.Batch.Schema().Columns {
		text += spell(row.Batch.Column(c), row.Index) + " "
	}
	return text
}

// asStored also reports whether Parquet can hold the fields at all.
func asStored(fields []batch.Field) (_ []batch.Field, ok bool) {
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		if f.Kind == batch.Interval || f.Kind == batch.Int256 {
			f.Kind = batch.Varchar
		} else if f.Kind == batch.Struct || len(f.Fields) > 0 {
			if f.Fields, ok = asStored(f.Fields); !ok {
				return nil, false
			}
		}
	}
	return fields, len(fields) > 0
}

// write returns a file of the rows that fit, and those rows.
func write(t testing.TB, rows *batch.Batch, layout abi.Parquet) (file []byte, want []string) {
	var out bytes.Buffer
	layout.OpField = "the op"
	w, err := parquetwrite.New(&out, &abi.Encoder{Schema: *rows.Schema(), Parquet: layout}, within(1<<30))
	must(t, err)
	for from := 0; from < rows.Len(); {
		bad, _, err := w.Check(rows, from, rows.Len())
		must(t, err)
		_, err = w.Encode(rows, from, bad)
		for must(t, err); from < bad; from++ {
			want = append(want, spellRow(rows.Row(from)))
		}
		from++
	}
	_, err = w.Finish(nil)
	must(t, err)
	return out.Bytes(), want
}

// read also returns how many of the file's bytes were asked for.
func read(file []byte, columns []batch.Field, limit int64) (got []string, fetched int, err error) {
	request := &abi.Decoder{Format: abi.ParquetFormat, Size: int64(len(file)), Schema: batch.Schema{Columns: columns}}
	r, err := New(request, within(limit))
	for rows := batch.New(&request.Schema); err == nil; {
		var laidOut []byte
		var wanted abi.Wanted
		switch laidOut, wanted, err = r.Next(); {
		case wanted.Length > 0:
			piece := file[wanted.Offset:][:min(wanted.Length, 50_000)]
			fetched, err = fetched+len(piece), r.Feed(piece)
		case laidOut == nil:
			return got, fetched, err
		default:
			if err := rows.Load(laidOut); err != nil {
				panic(err)
			} else if err := rows.Verify(0, rows.Len()); err != nil {
				panic(err)
			}
			for row := range rows.Rows {
				got = append(got, spellRow(row))
			}
		}
	}
	return got, fetched, err
}

func wantRows(t *testing.T, what string, file []byte, columns []batch.Field, want []string) {
	t.Helper()
	got, _, err := read(file, columns, 1<<30)
	if err != nil || len(got) != len(want) {
		t.Fatalf("%s: got %d of %d rows, %v", what, len(got), len(want), err)
	}
	for i := range got {
		if got[i] != want[i] {
			t.Fatalf("%s, row %d:\n got %s\nwant %s", what, i, got[i], want[i])
		}
	}
}

// sample has every type for seed 0.
func sample(t testing.TB, seed uint64, count int) (file []byte, columns []batch.Field, want []string) {
	random := rand.New(rand.NewPCG(seed, 7))
	schema := randrows.AllTypes()
	columns, ok := asStored(schema.Columns)
	for ok = ok && seed == 0; !ok; columns, ok = asStored(schema.Columns) {
		schema = randrows.Schema(random)
	}
	rows := batch.NewBuilder(schema)
	for range 10 { // each with its own share of NULLs
		randrows.Fill(random, rows, count/10)
	}
	decimal := [][2]int{{0, 0}, {9, 2}, {18, 2}, {38, 28}, {21, 0}}[seed%5]
	file, want = write(t, rows.Batch(), abi.Parquet{
		Compression: []string{"none", "zstd", "snappy", "gzip"}[seed%4], RowGroupBytes: []int64{0, 1, 3000}[seed%3],
		DecimalPrecision: decimal[0], DecimalScale: decimal[1],
	})
	return file, columns, want
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	total := 0
	for seed := range uint64(150) {
		file, columns, want := sample(t, seed, []int{3000, 0, 10, 200, 200, 200, 200}[seed%7])
		wantRows(t, fmt.Sprint("seed ", seed), file, columns, want)
		total += len(want)
	}
	if total < 40_000 {
		t.Errorf("only %d rows fitted", total)
	}
}

func copyThrough(t *testing.T, file []byte, writer string, options ...any) []byte {
	source, target := filepath.Join(t.TempDir(), "ours"), filepath.Join(t.TempDir(), "theirs")
	must(t, os.WriteFile(source, file, 0o666))
	others.Call(t, nil, writer, append([]any{source, target}, options...)...)
	copied, err := os.ReadFile(target)
	must(t, err)
	return copied
}

type options = map[string]any

// A row that comes back the same has been read by the other's reader, and written by its writer.
func TestRowsSurviveOtherReadersAndWriters(t *testing.T) {
	ways := []options{
		{}, {"data_page_version": "2.0", "compression": "zstd", "data_page_size": 200, "write_batch_size": 7},
		{"use_dictionary": false, "compression": "lz4", "row_group_size": 33, "store_decimal_as_integer": true},
		{"compression": "gzip", "dictionary_pagesize_limit": 64, "write_batch_size": 16, "write_page_checksum": true, "use_compliant_nested_type": false},
		{"compression": "none", "data_page_version": "2.0", "use_dictionary": false},
	}
	for seed := range uint64(60) {
		file, columns, want := sample(t, seed, 400)
		for i, way := range ways {
			if seed == 0 || i == int(seed/5)%len(ways) {
				wantRows(t, fmt.Sprint("seed ", seed, " through pyarrow with ", way), copyThrough(t, file, "arrow", way), columns, want)
			}
		}
		if seed%3 == 0 {
			wantRows(t, fmt.Sprint("seed ", seed, " through DuckDB"), copyThrough(t, file, "duckdb"), columns, want)
		}
	}
}

func rowsOf(t *testing.T, columns []batch.Field, count int, row func(i int) []any) *batch.Batch {
	rows := batch.NewBuilder(&batch.Schema{Columns: columns})
	for i := range count {
		must(t, rows.Append(batch.Insert, row(i)...))
	}
	return rows.Batch()
}

func TestSparksTimestamps(t *testing.T) {
	columns := []batch.Field{batch.Col("at", batch.Timestamp), batch.Col("zoned", batch.Timestamptz)}
	file, want := write(t, rowsOf(t, columns, 9, func(i int) []any {
		at := time.UnixMicro(int64(i-4) * 123_456_789_012_345).UTC()
		return []any{at, at}
	}), abi.Parquet{})
	wantRows(t, "INT96", copyThrough(t, file, "arrow", options{"use_deprecated_int96_timestamps": true}), columns, want)
}

func TestColumnsAreFoundByName(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	file, _ := write(t, rowsOf(t, []batch.Field{batch.Col("id", batch.Int32), batch.Col("bulk", batch.Varchar)}, 100_000, func(int) []any {
		return []any{7, fmt.Sprint(random.Uint64(), random.Uint64())}
	}), abi.Parquet{})
	got, fetched, err := read(file, []batch.Field{batch.Col("added", batch.Date), batch.Col("id", batch.Int64)}, 1<<30)
	if err != nil || len(got) != 100_000 || got[99_999] != `NULL "7" ` || fetched > len(file)/10 {
		t.Errorf("got %d rows from %d of %d bytes, %v", len(got), fetched, len(file), err)
	}
	for _, wrong := range []batch.Field{batch.Col("id", batch.Date), batch.Col("bulk", batch.Decimal), {Name: "id", Type: batch.ListOf(batch.Type{Kind: batch.Int32})}} {
		if _, _, err := read(file, []batch.Field{wrong}, 1<<30); abi.KindOf(err) != abi.TargetMismatch || !strings.Contains(err.Error(), wrong.Name) {
			t.Errorf("%v: got %v", wrong, err)
		}
	}
}

func TestMemoryIsThatOfOneRowGroup(t *testing.T) {
	columns := []batch.Field{batch.Col("text", batch.Varchar)}
	file, want := write(t, rowsOf(t, columns, 30_000, func(i int) []any { return []any{fmt.Sprintf("%01000d", i)} }),
		abi.Parquet{Compression: "none", RowGroupBytes: 1 << 20})
	if got, _, err := read(file, columns, 8<<20); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %d rows of a file of %d bytes, %v", len(got), len(file), err)
	}
	path := filepath.Join(t.TempDir(), "bomb")
	others.Call(t, nil, "zeros", path, 20<<20)
	file, _ = os.ReadFile(path)
	if _, _, err := read(file, columns, 8<<20); !errors.Is(err, errOverLimit) {
		t.Errorf("a page of 20 MiB in a file of %d bytes: got %v", len(file), err)
	}
}

func withFooter(footer []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(append([]byte("PAR1"), footer...), uint32(len(footer))), "PAR1"...)
}

func TestFilesThatCannotBeRead(t *testing.T) {
	columns := []batch.Field{batch.Col("id", batch.Int64)}
	good, _ := write(t, rowsOf(t, columns, 1000, func(i int) []any { return []any{i} }), abi.Parquet{Compression: "none"})
	flipped := bytes.Clone(good)
	flipped[2000] ^= 1
	for words, file := range map[string][]byte{
		"it has 0 bytes":        nil,
		"does not end in PAR1":  good[:len(good)-1],
		"footer is longer":      good[len(good)-20:],
		"encrypted":             append(bytes.Clone(good[:len(good)-1]), 'E'),
		"fails its checksum":    flipped,
		"nested too deeply":     withFooter(append([]byte{0xfc}, bytes.Repeat([]byte{0x1c}, 1<<20)...)),
		"a list is longer than": withFooter([]byte{0x29, 0xfc, 0xff, 0xff, 0xff, 0xff, 0x07}),
		"DELTA_BINARY_PACKED":   copyThrough(t, good, "arrow", options{"use_dictionary": false, "column_encoding": options{"id": "DELTA_BINARY_PACKED"}}),
		"BROTLI":                copyThrough(t, good, "arrow", options{"compression": "brotli"}),
	} {
		if _, _, err := read(file, columns, 1<<30); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

func TestNoFlippedBitOfAFooterLosesRows(t *testing.T) {
	columns := []batch.Field{batch.Col("id", batch.Int64), batch.Col("note", batch.Varchar)}
	file, want := write(t, rowsOf(t, append(columns, batch.Col("unread", batch.Decimal)), 9, func(i int) []any {
		return []any{i, fmt.Sprint(i % 2), map[bool]any{true: "NaN"}[i == 5]} // which ends a row group
	}), abi.Parquet{RowGroupBytes: 1})
	for i := range want {
		want[i] = strings.TrimSuffix(want[i], "NULL ")
	}
	wantRows(t, "the whole file", file, columns, want)
	for bit := range 8 * (int(binary.LittleEndian.Uint32(file[len(file)-8:])) + 8) {
		flipped := bytes.Clone(file)
		flipped[len(file)-1-bit/8] ^= 1 << (bit % 8)
		if got, _, err := read(flipped, columns, 64<<20); err == nil && !slices.Equal(got, want) {
			t.Errorf("with bit %d from the end flipped, %d other rows are read: %q", bit, len(got), got[:min(len(got), 2)])
		}
	}
}

// Pages have checksums, which would end most attempts early, so the seeds are written without by pyarrow too.
func FuzzReader(f *testing.F) {
	file, columns, _ := sample(f, 0, 20)
	f.Add(file)
	source, target := filepath.Join(f.TempDir(), "ours"), filepath.Join(f.TempDir(), "theirs")
	must(f, os.WriteFile(source, file, 0o666))
	for _, version := range []string{"1.0", "2.0"} {
		way := options{"compression": "none", "data_page_version": version, "use_dictionary": version == "1.0", "store_schema": false, "write_statistics": false}
		if others.Try(nil, "arrow", source, target, way) == nil {
			copied, _ := os.ReadFile(target)
			f.Add(copied)
		}
	}
	f.Fuzz(func(_ *testing.T, file []byte) {
		request := &abi.Decoder{Format: abi.ParquetFormat, Size: int64(len(file)), Schema: batch.Schema{Columns: columns}}
		r, err := New(request, within(16<<20))
		for batches := 0; err == nil && batches < 3; {
			var laidOut []byte
			var wanted abi.Wanted
			if laidOut, wanted, err = r.Next(); wanted.Length > 0 {
				err = r.Feed(file[wanted.Offset:][:wanted.Length])
			} else if rows := batch.New(&request.Schema); laidOut != nil && (rows.Load(laidOut) != nil || rows.Verify(0, rows.Len()) != nil) {
				panic("the reader made a batch that is not valid")
			} else {
				batches++
			}
		}
	})
}
