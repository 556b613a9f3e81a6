package rust_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/internal/badrow"
)

// vector takes on a test vector's schema. It returns the batch, and what the action rebuild must see.
func (r *rig) vector(name string) (*batch.Batch, string) {
	text, err := os.ReadFile(filepath.Join("../../abi/testdata", name))
	check(r, err)
	var vector struct {
		Schema batch.Schema
		Bucket int
		Batch  string
		Rows   []struct {
			Op        string
			Values    json.RawMessage
			Unchanged []string
		}
	}
	check(r, json.Unmarshal(text, &vector))
	laidOut, err := hex.DecodeString(vector.Batch)
	check(r, err)
	r.schema = vector.Schema
	want, unchanged := "", 0
	for _, row := range vector.Rows {
		want += fmt.Sprintf("{\"op\":%q,%s\n", row.Op, row.Values[1:])
		unchanged += len(row.Unchanged)
	}
	return r.load(laidOut), want + fmt.Sprintf("%d unchanged in bucket %d", unchanged, vector.Bucket)
}

func TestVectors(t *testing.T) {
	paths, _ := filepath.Glob("../../abi/testdata/batch_*.json") // the pattern is valid
	if len(paths) == 0 {
		t.Fatal("there are no vectors")
	}
	onEachEngine(t, func(r *rig) {
		for _, path := range paths {
			rows, want := r.vector(filepath.Base(path))
			r.sees(want, props{"do": "rebuild"}, rows)
		}
	})
}

func TestKeptBatchesOutliveTheInputBuffer(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		var batches []*batch.Batch
		want := ""
		for id, size := range []int{1, 2, 1 << 20, 3} {
			name := string(bytes.Repeat([]byte{'a' + byte(id)}, size))
			batches = append(batches, r.inserts([]any{id, name}))
			want += fmt.Sprintf(`{"op":"Insert","id":%d,"name":%q}`+"\n", id, name)
		}
		r.sees(want+"0 unchanged in bucket 0", props{"do": "rebuild"}, batches...)
	})
}

func TestValuesDisplayAsTheHostSpellsThem(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		r.schema = batch.Schema{}
		for _, kind := range []batch.Kind{batch.Date, batch.Time, batch.Timestamp, batch.Timestamptz, batch.Interval, batch.Int256} {
			r.schema.Columns = append(r.schema.Columns, batch.Col(kind.String(), kind))
		}
		random := rand.New(rand.NewPCG(1, 2))
		builder := batch.NewBuilder(&r.schema)
		numbers := []int64{math.MaxInt64, math.MinInt64, math.MaxInt64 - 1, math.MinInt64 + 1, 0, -1}
		for range 500 {
			numbers = append(numbers, int64(random.Uint64())>>random.IntN(64))
		}
		for _, n := range numbers {
			nanos := random.Int64N(1e9) / 1000 * []int64{1, 1000}[random.IntN(2)]
			builder.Column(0).AppendInt32(int32(n >> 32))
			builder.Column(1).AppendInt64(min(random.Int64N(100_000)*1e9+nanos, int64(24*time.Hour)))
			builder.Column(2).AppendTimestamp(n, uint32(nanos))
			builder.Column(3).AppendInt64(n)
			builder.Column(4).AppendInterval(batch.Duration{Months: int32(n), Days: int32(n >> 32), Micros: n})
			wide := builder.Column(5).Extend(1)
			for i := range 4 {
				binary.LittleEndian.PutUint64(wide[8*i:], uint64(n>>(21*i)))
			}
			builder.AppendOp(batch.Insert)
		}
		rows := builder.Batch()
		var want []byte
		for row := range rows.Len() {
			for column := range r.schema.Columns {
				want = append(encode.AppendText(want, rows.Column(column), row), '\n')
			}
		}
		r.sees(string(want), props{"do": "display"}, rows)
	})
}

func TestEncodings(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		rows, _ := r.vector("batch_scalars.json")
		record := `{"float32":null,"jsonb":null,"date":-719529,"time":86399999,"timestamp":-62167219200001,"timestamptz":-62167219200000001}`
		want := "int32;boolean\n65538;true\n|1\n" + "\xff\xff\xff\xff\x01\x00\x00\x000|2\n" + string([]byte{byte(len(record)), 0, 0, 0}) + record + "|1\n"
		r.sees(want, props{"do": "encode"}, rows)
	})
}

func TestRejectedRows(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		rows, p := r.inserts([]any{6, "a"}, []any{7, "b"}), props{"do": "display", "reject": "1"}
		_, err := r.do(r.Context(), p, rows)
		r.wantError(err, abi.BadData, "row 2", "7", `"name"`, "not wanted")

		var aside []string
		_, err = r.do(badrow.WithHandler(r.Context(), func(row badrow.Row) error {
			aside = append(aside, fmt.Sprint(row.Number, " ", row.Column, " ", row.Reason))
			return nil
		}), p, rows)
		if err != nil || !slices.Equal(aside, []string{"2 name not wanted"}) {
			r.Errorf("set aside %q, %v", aside, err)
		}
	})
}

func TestParquet(t *testing.T) {
	onEachEngine(t, func(r *rig) {
		r.grants.Dirs = []string{r.TempDir()}
		path := filepath.Join(r.grants.Dirs[0], "rows.parquet")
		ctx := badrow.WithHandler(r.Context(), func(badrow.Row) error { return nil })
		saw, err := r.do(ctx, props{"do": "parquet", "path": path}, r.inserts([]any{9, ""}, []any{nil, "x"}, []any{7, nil}, []any{nil, "y"}))
		want := `misfit 1 Some("id")
misfit 3 Some("id")
2 rows from [4]
1: 2 0 0 Some([7, 0, 0, 0]) Some([9, 0, 0, 0])
2: 2 1 0 Some([]) Some([])
[Insert [Int32(9), Varchar("")], Insert [Int32(7), Null]]
`
		if file, _ := os.ReadFile(path); err != nil || saw != want || !bytes.Contains(file, []byte("the probe")) {
			r.Errorf("%v, saw\n%s", err, saw)
		}
	})
}
