package chunk

import (
	"math/rand/v2"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/randrows"
)

func BenchmarkOrders(b *testing.B) {
	rows := randrows.Orders(rand.New(rand.NewPCG(1, 1)), 256)
	data, payload := serialize(b, rows), payloadFrom(b, rows)
	d, dst := NewDecoder(rows.Schema()), batch.NewBuilder(rows.Schema())
	run := func(name string, step func() error) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				dst.Truncate(0)
				if err := step(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*rows.Len())/b.Elapsed().Seconds()/1e6, "Mrows/s")
		})
	}
	run("Decode", func() error { return d.Decode(dst, data) })
	run("DecodeJSON", func() error { return d.DecodeJSON(dst, payload) })
	var out []byte
	run("Append", func() (err error) {
		out, err = Append(out[:0], rows)
		return err
	})
}
