package parquetwrite

import (
	"io"
	"math/rand/v2"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/randrows"
)

func BenchmarkOrders(b *testing.B) {
	rows := randrows.Orders(rand.New(rand.NewPCG(1, 1)), 1<<18)
	for _, compression := range []string{"zstd", "snappy", "none"} {
		b.Run(compression, func(b *testing.B) {
			for b.Loop() {
				w, err := New(io.Discard, &abi.Encoder{Schema: *rows.Schema(), Parquet: abi.Parquet{Compression: compression, DecimalPrecision: 12, DecimalScale: 2}}, unmetered)
				must(b, err)
				_, err = w.Encode(rows, 0, rows.Len())
				must(b, err)
				written, err := w.Finish(nil)
				must(b, err)
				b.ReportMetric(float64(written.Size)/float64(rows.Len()), "B/row")
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*rows.Len()), "ns/row")
		})
	}
}
