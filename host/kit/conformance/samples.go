package conformance

import (
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/change"
)

// Sample is a value that a connector must store or refuse.
type Sample struct {
	Name  string
	Kind  batch.Kind
	Value any
}

var (
	noon = time.Date(2021, 4, 1, 12, 34, 56, 0, time.UTC)
	// LongDecimal is a sample's value.
	LongDecimal = strings.Repeat("1234567890", 7) + ".5"
	// AwkwardText is a sample's value.
	AwkwardText = "'\"\\ `%_?;--\r\n\t{x}\\N "
)

// Samples has the values of Config.Types. The first of each kind is an ordinary one, has the kind's name,
// and is also tried as a key. The nested types are those of randrows.AllTypes: list<int32>,
// struct<a int64, b varchar>, map<varchar, float64> and vector(2). A column is named after its kind.
var Samples = []Sample{
	{Name: "boolean", Kind: batch.Boolean, Value: true},
	{Name: "boolean false", Kind: batch.Boolean, Value: false},
	{Name: "int16", Kind: batch.Int16, Value: math.MinInt16},
	{Name: "int32", Kind: batch.Int32, Value: math.MaxInt32},
	{Name: "int64", Kind: batch.Int64, Value: int64(math.MaxInt64)},
	{Name: "int64 lowest", Kind: batch.Int64, Value: int64(math.MinInt64)},
	{Name: "float32", Kind: batch.Float32, Value: float32(0.1)},
	{Name: "float32 NaN", Kind: batch.Float32, Value: float32(math.NaN())},
	{Name: "float64", Kind: batch.Float64, Value: 0.30000000000000004},
	{Name: "float64 infinite", Kind: batch.Float64, Value: math.Inf(-1)},
	{Name: "decimal", Kind: batch.Decimal, Value: "-1234.50"},
	{Name: "decimal NaN", Kind: batch.Decimal, Value: "NaN"},
	{Name: "decimal long", Kind: batch.Decimal, Value: LongDecimal},
	{Name: "varchar", Kind: batch.Varchar, Value: "Größe 😀"},
	{Name: "varchar empty", Kind: batch.Varchar, Value: ""},
	{Name: "varchar awkward", Kind: batch.Varchar, Value: AwkwardText},
	{Name: "varchar zero byte", Kind: batch.Varchar, Value: "a\x00b"},
	{Name: "bytea", Kind: batch.Bytea, Value: []byte{0, 255, '\'', '\\', '\n'}},
	{Name: "bytea empty", Kind: batch.Bytea, Value: []byte{}},
	{Name: "jsonb", Kind: batch.JSONB, Value: `{"a": "one", "b": [2, 3]}`},
	{Name: "date", Kind: batch.Date, Value: noon.Truncate(24 * time.Hour)},
	{Name: "date far", Kind: batch.Date, Value: time.Date(12345, 6, 7, 0, 0, 0, 0, time.UTC)},
	{Name: "date infinite", Kind: batch.Date, Value: change.Raw(func(c *batch.ColumnBuilder) { c.AppendInt32(math.MaxInt32) })},
	{Name: "time", Kind: batch.Time, Value: 12*time.Hour + 34*time.Minute + 56789*time.Millisecond},
	{Name: "time micros", Kind: batch.Time, Value: time.Microsecond},
	{Name: "time 24:00", Kind: batch.Time, Value: change.Raw(func(c *batch.ColumnBuilder) { c.AppendInt64(int64(24 * time.Hour)) })},
	{Name: "timestamp", Kind: batch.Timestamp, Value: noon.Add(789 * time.Millisecond)},
	{Name: "timestamp before 1970", Kind: batch.Timestamp, Value: time.UnixMicro(-1).UTC()},
	{Name: "timestamp infinite", Kind: batch.Timestamp, Value: change.Raw(func(c *batch.ColumnBuilder) { c.AppendTimestamp(math.MinInt64, 0) })},
	{Name: "timestamptz", Kind: batch.Timestamptz, Value: noon.Add(789 * time.Millisecond)},
	{Name: "timestamptz micros", Kind: batch.Timestamptz, Value: noon.Add(789012 * time.Microsecond)},
	{Name: "timestamptz infinite", Kind: batch.Timestamptz, Value: change.Raw(func(c *batch.ColumnBuilder) { c.AppendInt64(math.MaxInt64) })},
	{Name: "interval", Kind: batch.Interval, Value: batch.Duration{Months: 14, Days: 3, Micros: 4_500_000}},
	{Name: "interval of mixed signs", Kind: batch.Interval, Value: batch.Duration{Months: 1, Days: -2}},
	{Name: "serial", Kind: batch.Serial, Value: 255},
	{Name: "int256", Kind: batch.Int256, Value: big.NewInt(-42)},
	{Name: "int256 lowest", Kind: batch.Int256, Value: new(big.Int).Lsh(big.NewInt(-1), 255)},
	{Name: "list", Kind: batch.List, Value: []any{2, 1, 2}},
	{Name: "list empty", Kind: batch.List, Value: []any{}},
	{Name: "list with NULL", Kind: batch.List, Value: []any{1, nil}},
	{Name: "struct", Kind: batch.Struct, Value: []any{1, "x"}},
	{Name: "struct with NULL", Kind: batch.Struct, Value: []any{nil, "x"}},
	{Name: "map", Kind: batch.Map, Value: []any{[]any{"k", 1.5}}},
	{Name: "vector", Kind: batch.Vector, Value: []float32{1.5, -2}},
	{Name: "variant", Kind: batch.Variant, Value: []byte{1, 0, 0, 0}},
}
