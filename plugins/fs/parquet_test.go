package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/randrows"
	"github.com/sinkhost/sinkhost/plugins/internal/rolling"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

const describe = readers.Script("testdata/describe.py")

func parquetHost(t *testing.T, schema batch.Schema, properties ...string) (*sinktest.Host, string) {
	readers.Need(t)
	h, dir := newHost(t, append(properties, "encode=parquet")...)
	h.Sink.Schema = schema
	return h, dir
}

// readBack returns the committed files, and their rows in order, on which both readers must agree.
func readBack(t *testing.T, dir string) (files []string, rows string) {
	t.Helper()
	files, _ = rig.Files(t, dir)
	rows = fmt.Sprint(readers.Arrow(t, nil, files...))
	want(t, "DuckDB's rows", fmt.Sprint(readers.DuckDB(t, nil, files...)), rows)
	return files, rows
}

func TestParquetHasTheDocumentedTypes(t *testing.T) {
	schema := randrows.AllTypes()
	h, dir := parquetHost(t, batch.Schema{Columns: schema.Columns})
	stage(t, h, abi.Local, 1, suite.Batch(t, h.Sink.Schema, suite.Insert(make([]any, len(schema.Columns))...)))
	files, _ := readBack(t, dir)
	var types map[string]string
	describe.Call(t, &types, "types", files[0])
	want(t, "types", types, map[string]string{
		"boolean": "bool", "int16": "int16", "int32": "int32", "int64": "int64", "serial": "int64", "float32": "float", "float64": "double",
		"decimal": "decimal128(38, 10)", "varchar": "string", "interval": "string", "int256": "string", "jsonb": "extension<arrow.json>",
		"bytea": "binary", "variant": "binary", "date": "date32[day]", "time": "time64[us]", "timestamp": "timestamp[us]",
		"timestamptz": "timestamp[us, tz=UTC]", "list": "list<element: int32>", "vector": "list<element: float>",
		"struct": "struct<a: int64, b: string>", "map": "map<string, double ('map')>",
	})
}

func TestParquetNestsToAnyDepth(t *testing.T) {
	nested := func(name string, kind batch.Kind, fields ...batch.Field) batch.Field {
		return batch.Field{Name: name, Type: batch.Type{Kind: kind, Fields: fields}}
	}
	prices := nested("prices", batch.Map, nested("", batch.Struct, batch.Col("key", batch.Varchar), nested("value", batch.List, batch.Col("", batch.Decimal))))
	h, dir := parquetHost(t, batch.Schema{Columns: []batch.Field{nested("items", batch.List, nested("", batch.Struct, batch.Col("n", batch.Int32), prices))}}, "parquet.decimal.scale=1")
	h.SetAside = true
	list := func(values ...any) []any { return append([]any{}, values...) }
	stage(t, h, abi.Local, 1, suite.Batch(t, h.Sink.Schema,
		suite.Insert(nil), suite.Insert(list()), suite.Insert(list(nil, list(nil, nil), list(1, list()))),
		suite.Insert(list(list(2, list(list("too fine", list("1", "0.25")))))),
		suite.Insert(list(list(3, list(list("a", nil), list("b", list()), list("c", list("1.5", nil, "-2"))))))))
	_, got := readBack(t, dir)
	want(t, "rows", got, "[[<nil>] [[]] [[<nil> map[n:<nil> prices:<nil>] map[n:1 prices:map[]]]] [[map[n:3 prices:map[a:<nil> b:[] c:[1.5 <nil> -2.0]]]]]]")
	want(t, "rows set aside", len(h.Rejected()), 1)
}

func TestParquetRollsAndHasItsCodecAndStatistics(t *testing.T) {
	for compression, codec := range map[string]string{"": "ZSTD", "snappy": "SNAPPY", "gzip": "GZIP", "none": "UNCOMPRESSED"} {
		h, dir := parquetHost(t, notes, "max_row_count=3", "parquet.compression="+compression)
		must(t, commit(h, 1, stage(t, h, abi.Coordinated, 1, rows(t, -1, 0), rows(t, 1, 5))))
		files, got := readBack(t, dir)
		want(t, "rows", got, "[[-1 n] [0 n] [1 n] [2 n] [3 n] [4 n] [5 n]]")
		var all []string
		for _, file := range files {
			var chunks []string
			describe.Call(t, &chunks, "chunks", file)
			all = append(all, chunks...)
			want(t, "extension", filepath.Ext(file), ".parquet")
		}
		want(t, "chunks", all, []string{codec + " -1 1", codec + " 2 4", codec + " 5 5"})
	}
}

func TestADecimalIsNeverRounded(t *testing.T) {
	schema, options := suite.Columns("price decimal"), []string{"parquet.decimal.precision=5", "parquet.decimal.scale=2"}
	h, dir := parquetHost(t, schema, options...)
	for _, misfit := range []string{"0.005", "1.2300001", "1000", "-1000.00", "NaN", "Infinity"} {
		w, err := h.NewWriter(abi.Local)
		must(t, err)
		suite.WantError(t, w.Write(1, suite.Batch(t, schema, suite.Insert("1"), suite.Insert(misfit))), abi.BadData, `"price"`)
	}
	h.SetAside = true
	must(t, commit(h, 1, stage(t, h, abi.Coordinated, 1, suite.Batch(t, schema, suite.Insert("0.005")))))
	files, _ := rig.Files(t, dir)
	want(t, "files without rows", files, nil)
	stage(t, h, abi.Local, 2, suite.Batch(t, schema, suite.Insert("999.99"), suite.Insert("999.995"), suite.Insert("-1.230000"), suite.Insert("7")))
	_, got := readBack(t, dir)
	want(t, "rows", got, "[[999.99] [-1.23] [7.00]]")
	want(t, "rows set aside", len(h.Rejected()), 2)
}

func TestAParquetChangelogKeepsEveryChange(t *testing.T) {
	h, dir := parquetHost(t, suite.Columns("id int32 key, note varchar"), "op_field=change")
	h.Sink.Type = abi.Upsert
	stage(t, h, abi.Local, 1, suite.Batch(t, h.Sink.Schema, suite.Insert(2, "a"), suite.From(2, "a"), suite.To(3, "b"), suite.Delete(3, nil)))
	_, got := readBack(t, dir)
	want(t, "rows", got, "[[Insert 2 a] [UpdateDelete 2 a] [UpdateInsert 3 b] [Delete 3 <nil>]]")
}

// noise returns a batch of about 1 MiB that does not compress.
func noise(t *testing.T, schema *batch.Schema, random *rand.ChaCha8) *batch.Batch {
	b, value := batch.NewBuilder(schema), make([]byte, 512)
	for id := range 2048 {
		_, _ = random.Read(value)
		must(t, b.Append(batch.Insert, id, value))
	}
	return b.Batch()
}

func TestParquetFilesEndNearTheirSize(t *testing.T) {
	h, dir := parquetHost(t, suite.Columns("id int32, noise bytea"), "max_file_size=2MiB")
	random := rand.NewChaCha8([32]byte{})
	var batches []*batch.Batch
	for range 7 {
		batches = append(batches, noise(t, &h.Sink.Schema, random))
	}
	stage(t, h, abi.Local, 1, batches...)
	files, _ := rig.Files(t, dir)
	want(t, "files", len(files), 4)
	for _, file := range files[:3] {
		info, err := os.Stat(file)
		if must(t, err); info.Size() < 3<<19 || info.Size() > 3<<20 {
			t.Errorf("%s has %d bytes", file, info.Size())
		}
	}
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // which empties the pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAnEpochsMemoryIsBoundedInOnePartitionOrMany(t *testing.T) {
	const mebibytes = 120
	t.Cleanup(func() { rolling.Now = time.Now })
	for partitions, step := range map[int]time.Duration{1: 0, mebibytes: time.Hour} {
		h, dir := parquetHost(t, suite.Columns("id int32, noise bytea"), "path_partition_prefix=hour", "max_row_count=1000000", "parquet.compression=none")
		w, err := h.NewWriter(abi.Local)
		must(t, err)
		rows, before := noise(t, &h.Sink.Schema, rand.NewChaCha8([32]byte{})), liveHeap()
		for n := range mebibytes {
			rolling.Now = func() time.Time { return time.Unix(0, 0).Add(time.Duration(n) * step) }
			must(t, w.Write(1, rows))
		}
		if held := liveHeap() - before; held > 48<<20 {
			t.Errorf("with %d partitions, the writer holds %d MiB", partitions, held>>20)
		}
		_, err = w.Checkpoint(1)
		folders, listErr := os.ReadDir(dir)
		must(t, errors.Join(err, listErr))
		want(t, "partitions", len(folders), partitions)
		files, _ := rig.Files(t, dir)
		var count int
		describe.Call(t, &count, "count", files)
		want(t, "rows", count, mebibytes*rows.Len())
	}
}
