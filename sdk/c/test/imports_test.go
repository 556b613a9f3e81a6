package test

import (
	"compress/gzip"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tetratelabs/wazero"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/badrow"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// The linker drops what is not called, so the probe has an import only if it can reach it through the header.
func TestTheProbeHasTheWholeABI(t *testing.T) {
	built.NeedToolchain(t, "c")
	file, err := built.Connector(probeFolder)
	rig.Must(t, err)
	wasm, err := os.ReadFile(file)
	rig.Must(t, err)
	runtime := wazero.NewRuntimeWithConfig(t.Context(), wazero.NewRuntimeConfigInterpreter())
	defer runtime.Close(t.Context())
	module, err := runtime.CompileModule(t.Context(), wasm)
	rig.Must(t, err)
	functions := module.ExportedFunctions()
	for _, function := range module.ImportedFunctions() {
		_, name, _ := function.Import()
		functions[name] = function
	}
	page, err := os.ReadFile(filepath.Join(built.Root(), "abi/README.md"))
	rig.Must(t, err)
	_, tables, _ := strings.Cut(string(page), "## Exports")
	specified := regexp.MustCompile("(?m)^\\| `(?:(sink_[a-z_]+)` \\| (?:yes|no|if)|([a-z_]+)\\()").FindAllStringSubmatch(tables, -1)
	if len(specified) < 33 {
		t.Errorf("the ABI's page lists only %d functions", len(specified))
	}
	for _, match := range specified {
		if functions[match[1]+match[2]] == nil {
			t.Errorf("the probe lacks %s", match[1]+match[2])
		}
	}
}

func TestLogs(t *testing.T) {
	onEachEngine(t, func(p *probe) {
		p.sees(texts(p, "x"), props{"do": "log"}, "")
		rig.WantWords(p, p.log.String(), `level=WARN msg="{\"msg\":\"1\"}"`, `level=ERROR msg="with fields"`, `table="a\"b"`, "printed")
	})
}

func TestEncoders(t *testing.T) {
	at := time.Unix(86401, 0).UTC()
	moments := suite.Batch(t, suite.Columns("a date, b time, c timestamp, d timestamptz, e jsonb, f float64"),
		suite.Insert(at, suite.Raw(func(c *batch.ColumnBuilder) { c.AppendInt64(2e9) }), at, at, "[1]", math.NaN()))
	pairs := suite.Batch(t, suite.Columns("id int32, name varchar"), suite.Insert(1, "a"), suite.Delete(2, "b"))
	long := strings.Repeat("long", 50000)
	onEachEngine(t, func(p *probe) {
		encodes := func(rows *batch.Batch, options props, taken int, want string) {
			p.Helper()
			p.sees(rows, rig.With(options, "do=encode"), fmt.Sprintf("%d rows, %d bytes\n%s", taken, len(want), want))
		}
		encodes(moments, props{"date": "unix_day", "time": "milli", "timestamp": "milli", "timestamptz": "micro", "jsonb": "dynamic", "non_finite": "null"},
			1, `{"a":1,"b":2000,"c":86401000,"d":86401000000,"e":[1],"f":null}`+"\n")
		encodes(pairs, props{"format": "csv", "header": "true", "delimiter": "\t", "columns": "2", "op_field": "op"}, 2, "op\tname\tid\nInsert\ta\t1\nDelete\tb\t2\n")
		encodes(pairs, props{"format": "csv", "sized": "true", "max_bytes": "1"}, 1, "\x03\x00\x00\x001,a")
		encodes(texts(p, long), props{"format": "csv"}, 1, long+"\n")
		p.fails(pairs, props{"do": "encode", "format": "xml"}, abi.InvalidConfig, "xml")
	})
}

func parquetRows(t *testing.T) *batch.Batch {
	schema := batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int64), {Name: "tags", Type: batch.ListOf(batch.Type{Kind: batch.Int32})}}}
	return suite.Batch(t, schema, suite.Insert(7, []any{1, nil}), suite.Insert(1<<20, nil), suite.Insert(9, nil))
}

func TestParquetAndRejections(t *testing.T) {
	onEachEngine(t, func(p *probe) {
		var rejected []string
		ctx := badrow.WithHandler(p.Context(), func(row badrow.Row) error {
			rejected = append(rejected, fmt.Sprint(row.Number, row.Values(), row.Column, row.Reason != ""))
			return nil
		})
		rows, properties := parquetRows(t), props{"do": "parquet", "path": filepath.Join(p.grants.Dirs[0], "file")}
		instance := p.open(rows.Schema(), properties)
		_, err := instance.Write(ctx, rows)
		rig.Must(p, err)
		if got, want := p.notes(instance), `2 rows in 1 groups from 4
1: 2 values, 0 NULLs, "BwAAAA==""CQAAAA=="
3: 3 values, 2 NULLs, "AQAAAA==""AQAAAA=="
4: 2 values, 0 NULLs, "AAAAAAK8""AAAAAAOE"
{"op":"Insert","values":{"key":7,"tags":[1,null]}}
{"op":"Insert","values":{"key":9,"tags":null}}
`; got != want {
			p.Errorf("got\n%s\nwant\n%s", got, want)
		}
		file, err := os.ReadFile(properties["path"])
		rig.Must(p, err)
		rig.WantWords(p, string(file), "made by", `the "probe"`)

		_, err = instance.Commit(ctx, abi.Commit{Stages: []abi.Stage{{ID: stageA, Metadata: texts(p, "kept").Bytes()}}})
		rig.Must(p, err)
		if !slices.Equal(rejected, []string{"2 [1048576 <nil>]idtrue", "0 [kept]true"}) {
			p.Errorf("the rejected rows are %q", rejected)
		}
		p.fails(rows, properties, abi.BadData, "row 2", `column "id"`)
		_, err = p.open(rows.Schema(), rig.With(properties, "unreadable=yes")).Write(ctx, rows)
		suite.WantError(p.T, err, abi.Retryable, "the file is away")
	})
}

func TestHashesAndCompression(t *testing.T) {
	const data = "123456789"
	digest, mac := sha256.Sum256([]byte(data)), hmac.New(sha256.New, []byte("key"))
	mac.Write([]byte(data))
	onEachEngine(t, func(p *probe) {
		row := texts(p, data)
		p.sees(row, props{"do": "hash", "algorithm": "1"}, "\xe3\x06\x92\x83")
		p.sees(row, props{"do": "hash", "algorithm": "2"}, string(digest[:]))
		p.sees(row, props{"do": "hash", "algorithm": "3", "key": "key"}, string(mac.Sum(nil)))
		p.fails(row, props{"do": "hash", "algorithm": "99"}, abi.Fatal, "99")

		for codec, start := range (props{"2": "\x09\x20" + data, "3": "\x04\x22\x4d\x18", "4": "\x28\xb5\x2f\xfd"}) {
			if got, err := p.do(row, props{"do": "compress", "codec": codec}); err != nil || !strings.HasPrefix(got, start) {
				p.Errorf("codec %s gives %q, %v", codec, got, err)
			}
		}
		zipped, err := p.do(row, props{"do": "compress", "codec": "1"})
		rig.Must(p, err)
		reader, err := gzip.NewReader(strings.NewReader(zipped))
		rig.Must(p, err)
		if got, err := io.ReadAll(reader); err != nil || string(got) != data {
			p.Errorf("gzip gives %q, %v", got, err)
		}
	})
}
