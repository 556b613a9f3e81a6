package flink_test

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/randrows"
	"github.com/sinkhost/sinkhost/proto/chunk"
	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
)

var flinkTypes = map[batch.Kind]string{
	batch.Boolean: "BOOLEAN", batch.Int16: "SMALLINT", batch.Int32: "INT", batch.Int64: "BIGINT", batch.Float32: "FLOAT", batch.Float64: "DOUBLE",
	batch.Varchar: "STRING", batch.Bytea: "BYTES", batch.Date: "DATE", batch.Time: "TIME(3)", batch.Timestamp: "TIMESTAMP(9)", batch.Timestamptz: "TIMESTAMP_LTZ(6)",
}

// spelling turns a column into Flink's terms. A decimal's or an interval's type follows the values.
type spelling struct {
	chosen  map[*batch.Column]string
	foreign bool
}

func (s *spelling) typeOf(c *batch.Column) string {
	switch field := c.Field(); field.Kind {
	case batch.List:
		return "ARRAY<" + s.typeOf(c.Child(0)) + ">"
	case batch.Map:
		return "MAP<" + s.typeOf(c.Child(0).Child(0)) + ", " + s.typeOf(c.Child(0).Child(1)) + ">"
	case batch.Struct:
		var fields []string
		for i, f := range field.Fields {
			fields = append(fields, "`"+f.Name+"` "+s.typeOf(c.Child(i)))
		}
		return "ROW<" + strings.Join(fields, ", ") + ">"
	}
	name := flinkTypes[c.Field().Kind] + s.chosen[c]
	s.foreign = s.foreign || name == ""
	return name
}

func (s *spelling) choose(c *batch.Column, name string) {
	s.foreign = s.foreign || s.chosen[c] != "" && s.chosen[c] != name
	s.chosen[c] = name
}

func (s *spelling) value(c *batch.Column, i int) any {
	if c.IsNull(i) {
		return nil
	}
	switch field := c.Field(); field.Kind {
	case batch.Float32:
		s.foreign = s.foreign || math.IsNaN(float64(c.Float32(i))) && math.Float32bits(c.Float32(i)) != 0x7fc0_0000 // Flink's arrays keep no other NaN
		return int32(math.Float32bits(c.Float32(i)))
	case batch.Float64:
		s.foreign = s.foreign || math.IsNaN(c.Float64(i)) && math.Float64bits(c.Float64(i)) != 0x7ff8<<48
		return int64(math.Float64bits(c.Float64(i)))
	case batch.Decimal:
		whole, fraction, _ := strings.Cut(c.Text(i), ".")
		s.foreign = s.foreign || strings.ContainsAny(whole, "NI") || strings.Trim(c.Text(i), "0.") == "-"
		s.choose(c, fmt.Sprintf("DECIMAL(%d, %d)", max(18, len(c.Text(i))), len(fraction)))
	case batch.Date:
		return c.Int32(i)
	case batch.Time:
		s.foreign = s.foreign || c.Int64(i)%1e6 != 0
		return c.Int64(i) / 1e6
	case batch.Timestamp:
		seconds, nanos := c.Timestamp(i)
		return []int64{seconds*1000 + int64(nanos/1e6), int64(nanos % 1e6)}
	case batch.Timestamptz:
		at := c.Time(i)
		return []int64{at.UnixMilli(), int64(at.Nanosecond() % 1e6)}
	case batch.Interval:
		s.choose(c, "INTERVAL YEAR TO MONTH")
		s.foreign = s.foreign || c.Interval(i).Days != 0 || c.Interval(i).Micros != 0
		return c.Interval(i).Months
	case batch.List, batch.Map:
		from, to := c.Elements(i)
		parts, keys := []any{}, map[string]bool{}
		for ; from < to; from++ {
			if parts = append(parts, s.value(c.Child(0), from)); field.Kind == batch.Map {
				key := fmt.Sprint(c.Child(0).Child(0).Value(from))
				s.foreign, keys[key] = s.foreign || keys[key] || c.Child(0).Child(0).IsNull(from), true
			}
		}
		return parts
	case batch.Struct:
		parts := []any{}
		for f := range field.Fields {
			parts = append(parts, s.value(c.Child(f), i))
		}
		return parts
	}
	return c.Value(i)
}

func (c cluster) encode(flinkType string, ops []batch.Op, values []any) (*pb.StreamChunk, error) {
	rows := []any{}
	for i, op := range ops {
		rows = append(rows, map[string]any{"op": int(op), "values": []any{values[i]}})
	}
	var text string
	if err := c.try("encode", map[string]any{"type": "ROW<c " + flinkType + ">", "rows": rows}, &text); err != nil {
		return nil, err
	}
	data, _ := hex.DecodeString(text)
	return parse(c.t, data), nil
}

func parse(t *testing.T, data []byte) *pb.StreamChunk {
	var parsed pb.StreamChunk
	rig.Must(t, proto.Unmarshal(data, &parsed))
	return &parsed
}

// compare reports whether Flink has the column's type and values, which must then be encoded as in the chunk.
func (c cluster) compare(rows *batch.Batch, column int, data []byte) bool {
	c.t.Helper()
	s := spelling{chosen: map[*batch.Column]string{}}
	var ops []batch.Op
	var values []any
	for row := range rows.Rows {
		ops, values = append(ops, row.Op()), append(values, s.value(rows.Column(column), row.Index))
	}
	flinkType := s.typeOf(rows.Column(column))
	if s.foreign {
		return false
	}
	got, err := c.encode(flinkType, ops, values)
	rig.Must(c.t, err)
	want := parse(c.t, data)
	if want.Columns = want.Columns[column : column+1]; !proto.Equal(got, want) {
		c.t.Errorf("%s %v is encoded as\n%v, and not as\n%v", flinkType, values, got, want)
	}
	return true
}

// compareAll goes row by row through a column that Flink cannot hold whole. It notes the types that were compared.
func (c cluster) compareAll(rows *batch.Batch, data []byte, seen map[batch.Kind]bool) {
	for column, field := range rows.Schema().Columns {
		compared := c.compare(rows, column, data)
		for row, whole := 0, compared; !whole && row < rows.Len(); row++ {
			one := batch.NewBuilder(rows.Schema())
			one.AppendRows(rows, row, row+1)
			alone, err := chunk.Append(nil, one.Batch())
			rig.Must(c.t, err)
			compared = !rows.Column(column).IsNull(row) && c.compare(one.Batch(), column, alone) || compared
		}
		seen[field.Kind] = seen[field.Kind] || compared
	}
}

func TestTheVectorsOfTheGoCodec(t *testing.T) {
	c, seen := newCluster(t), map[batch.Kind]bool{}
	files, _ := filepath.Glob(filepath.Join(built.Root(), "abi", "testdata", "batch_*.json"))
	for _, file := range files {
		var vector struct {
			Schema batch.Schema
			Chunk  string `json:"stream_chunk"`
		}
		text, _ := os.ReadFile(file)
		if rig.Must(t, json.Unmarshal(text, &vector)); vector.Chunk != "" {
			data, _ := hex.DecodeString(vector.Chunk)
			rows := batch.NewBuilder(&vector.Schema)
			rig.Must(t, chunk.NewDecoder(&vector.Schema).Decode(rows, data))
			c.compareAll(rows.Batch(), data, seen)
		}
	}
	for kind := batch.Boolean; kind <= batch.Variant; kind++ {
		if foreign := slices.Contains([]batch.Kind{batch.JSONB, batch.Serial, batch.Int256, batch.Vector, batch.Variant}, kind); seen[kind] == foreign {
			t.Errorf("%s: compared is %t", kind, seen[kind])
		}
	}
}

func TestRandomRowsAgreeWithTheGoCodec(t *testing.T) {
	c, random, seen := newCluster(t), rand.New(rand.NewPCG(1, 2)), map[batch.Kind]bool{}
	for range 40 {
		rows := batch.NewBuilder(randrows.Schema(random))
		randrows.Fill(random, rows, random.IntN(20))
		data, err := chunk.Append(nil, rows.Batch())
		rig.Must(t, err)
		c.compareAll(rows.Batch(), data, seen)
	}
	if !seen[batch.List] || !seen[batch.Struct] || !seen[batch.Decimal] {
		t.Errorf("only %v were compared", seen)
	}
}

func TestValuesThatOnlyFlinkHas(t *testing.T) {
	c := newCluster(t)
	for _, one := range []struct {
		flinkType string
		value     any
		as        batch.Type
		want      string
	}{
		{"TINYINT", -128, batch.Type{Kind: batch.Int16}, "-128"},
		{"INTERVAL DAY TO SECOND", -90_000_500, batch.Type{Kind: batch.Interval}, "{0 -1 -3600500000}"},
		{"MULTISET<STRING>", [][]any{{"a", 2}}, batch.MapOf(batch.Type{Kind: batch.Varchar}, batch.Type{Kind: batch.Int32}), "[[a 2]]"},
		{"DECIMAL(38, 18)", "-12345678901234567890", batch.Type{Kind: batch.Decimal}, "-12345678901234567890"},
		{"DECIMAL(38, 30)", "0.5", batch.Type{Kind: batch.Decimal}, "0.5"},
		{"DECIMAL(38, 0)", "79228162514264337593543950336", batch.Type{}, "28 digits"},
		{"TIMESTAMP_LTZ(9)", []int{0, 1}, batch.Type{}, "microseconds"},
		{"DATE", math.MaxInt32, batch.Type{}, "overflow"},
		{"MAP<STRING, INT>", [][]any{{nil, 1}}, batch.Type{}, "cannot be NULL"},
	} {
		encoded, err := c.encode(one.flinkType, []batch.Op{batch.Insert}, []any{one.value})
		if one.as.Kind == 0 {
			rig.WantWords(t, fmt.Sprint(err), `column "c"`, one.want)
			continue
		}
		rig.Must(t, err)
		schema := &batch.Schema{Columns: []batch.Field{{Name: "c", Type: one.as}}}
		data, _ := proto.Marshal(encoded)
		rows := batch.NewBuilder(schema)
		rig.Must(t, chunk.NewDecoder(schema).Decode(rows, data))
		if got := fmt.Sprint(rows.Batch().Column(0).Value(0)); got != one.want {
			t.Errorf("%s %v arrives as %s", one.flinkType, one.value, got)
		}
	}
}
