package sandbox_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/badrow"
)

// prices returns rows whose text does not compress, and of which every hundredth has too fine a price.
func (r *rig) prices(n int) (rows *batch.Batch, fitting string) {
	r.schema = batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int64), batch.Col("price", batch.Decimal), batch.Col("note", batch.Varchar)}}
	b, random := batch.NewBuilder(&r.schema), rand.New(rand.NewPCG(1, 1))
	var want strings.Builder
	for id := range n {
		values := []any{id, "1.25", fmt.Sprintf("%x%x", random.Uint64(), random.Uint64())}
		if id%100 == 99 {
			values[1] = "1.255"
		} else {
			fmt.Fprintln(&want, values)
		}
		check(r.t, b.Append(batch.Insert, values...))
	}
	return b.Batch(), want.String()
}

const cents = `{"decimal_precision": 9, "decimal_scale": 2, "row_group_bytes": 100000}`

func (r *rig) writeParquet(p props, rows *batch.Batch) (written abi.Written, rejected int, err error) {
	p["rows"], p["options"] = "parquet", cents
	instance := r.open(p)
	defer instance.Close()
	if _, err = instance.Write(badrow.WithHandler(r.t.Context(), func(badrow.Row) error { rejected++; return nil }), rows); err == nil {
		saw, _ := r.act(instance)
		check(r.t, json.Unmarshal([]byte(saw), &written))
	}
	return written, rejected, err
}

func TestParquetIsWrittenAndReadBack(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		dir := t.TempDir()
		path := filepath.Join(dir, "file")
		r.grants.Dirs = []string{dir}
		rows, want := r.prices(20_000)
		for _, through := range []string{"", "the guest"} {
			written, rejected, err := r.writeParquet(props{"path": path, "to": through, "text": "kept in the footer"}, rows)
			check(t, err)
			file, _ := os.ReadFile(path)
			if rejected != 200 || written.Rows != 19_800 || written.Size != int64(len(file)) || len(written.RowGroups) < 2 ||
				len(written.Columns) != 3 || !bytes.Contains(file, []byte("kept in the footer")) {
				t.Errorf("through %q: %d rows were rejected, and a file of %d bytes is described as %+v", through, rejected, len(file), written)
			}
			r.sees(props{"do": "decode", "path": path}, want)
		}
		_, err := r.open(props{"rows": "parquet", "options": cents, "path": path}).Write(t.Context(), rows)
		wantError(t, err, abi.BadData, `column "price"`, "not rounded")

		r.fails(props{"do": "decode", "path": path, "count": "100"}, abi.Fatal, "unexpected EOF")
		r.fails(props{"do": "decode", "path": path, "count": "-100"}, abi.Fatal, "damaged")
		r.schema.Columns[2].Kind = batch.Int32
		r.fails(props{"do": "decode", "path": path}, abi.TargetMismatch, `column "note"`)
	})
}

func TestOpenParquetFilesCountAgainstTheLimit(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		dir := t.TempDir()
		r.grants.Dirs, r.limits.Memory = []string{dir}, 32<<20
		rows, _ := r.prices(50)
		_, _, err := r.writeParquet(props{"path": dir + "/file", "count": "3"}, rows)
		check(t, err)
		_, _, err = r.writeParquet(props{"path": dir + "/file", "count": "50"}, rows)
		wantError(t, err, abi.Exhausted, "encoders and decoders", "--max-memory")
	})
}
