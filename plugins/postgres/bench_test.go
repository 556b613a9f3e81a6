package main

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

const (
	benchColumns = "id int64 key, shop int32, price decimal, weight float64, paid boolean, at timestamptz, code varchar, note varchar"
	benchTable   = "CREATE TABLE t (id bigint %s, shop int, price numeric, weight float8, paid bool, at timestamptz, code text, note text)"
	benchRows    = 60000
)

// benchStream makes rows of about 130 bytes: half new keys, 40% updates and 10% deletes if mixed.
type benchStream struct {
	random      *rand.Rand
	live        []int64
	next, step  int64
	onlyInserts bool
}

func (s *benchStream) batch(f *fixture, n int) *batch.Batch {
	rows := batch.NewBuilder(&f.host.Sink.Schema)
	for range n {
		op, id := batch.Insert, s.next
		if roll := s.random.IntN(10); s.onlyInserts || roll < 5 || len(s.live) == 0 {
			s.live, s.next = append(s.live, id), s.next+s.step
		} else {
			at := s.random.IntN(len(s.live))
			if op, id = batch.UpdateInsert, s.live[at]; roll == 9 {
				op, s.live[at] = batch.Delete, s.live[len(s.live)-1]
				s.live = s.live[:len(s.live)-1]
			}
		}
		if err := rows.Append(op, id, id%1000, fmt.Sprintf("%d.%02d", id%5000, id%100), float64(id)/8, id%2 == 0,
			time.Unix(1700000000+id, 0), fmt.Sprintf("C-%012d", id), fmt.Sprintf("%064d", id)); err != nil {
			f.t.Fatal(err)
		}
	}
	return rows.Batch()
}

func newBenchStream(writer, writers int, onlyInserts bool) *benchStream {
	return &benchStream{random: rand.New(rand.NewPCG(1, uint64(writer))), next: int64(writer), step: int64(writers), onlyInserts: onlyInserts}
}

func benchmark(b *testing.B, mode abi.CommitMode, keyed bool, writers, rows int) {
	schema, key := schemaOf(benchColumns), "PRIMARY KEY"
	if !keyed {
		schema.Key, key = nil, ""
	}
	f := newFixture(b, mode, fmt.Sprintf(benchTable, key), schema)
	streams, batches := make([]*benchStream, writers), make([]*batch.Batch, writers)
	for w := range streams {
		streams[w] = newBenchStream(w, writers, !keyed)
		f.writer(w)
	}
	for b.Loop() {
		b.StopTimer()
		for w, s := range streams {
			batches[w] = s.batch(f, rows/writers)
		}
		b.StartTimer()
		for w, rows := range batches {
			f.must(f.writer(w).Write(f.epoch, rows))
		}
		f.must(f.checkpoint())
	}
	b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
	live := 0
	for _, s := range streams {
		live += len(s.live)
	}
	f.want("SELECT count(*) FROM t", fmt.Sprint(live))
}

func BenchmarkAppend(b *testing.B) {
	b.Run("local", func(b *testing.B) { benchmark(b, abi.Local, false, 1, benchRows) })
	b.Run("coordinated", func(b *testing.B) { benchmark(b, abi.Coordinated, false, 1, benchRows) })
	b.Run("one row", func(b *testing.B) { benchmark(b, abi.Local, false, 1, 1) })
}

func BenchmarkUpsert(b *testing.B) {
	b.Run("local", func(b *testing.B) { benchmark(b, abi.Local, true, 1, benchRows) })
	b.Run("coordinated", func(b *testing.B) { benchmark(b, abi.Coordinated, true, 1, benchRows) })
	b.Run("coordinated, four writers", func(b *testing.B) { benchmark(b, abi.Coordinated, true, 4, benchRows) })
	b.Run("coordinated, four writers, long epoch", func(b *testing.B) { benchmark(b, abi.Coordinated, true, 4, 10*benchRows) })
	b.Run("one row", func(b *testing.B) { benchmark(b, abi.Local, true, 1, 1) })
}

// BenchmarkUpsertRowByRow is the yardstick: a pipelined statement for each row and a commit for
// every 256, as a JDBC sink does it.
func BenchmarkUpsertRowByRow(b *testing.B) {
	f := newFixture(b, abi.Local, fmt.Sprintf(benchTable, "PRIMARY KEY"), schemaOf(benchColumns))
	stream, conn := newBenchStream(0, 1, false), f.Conn()
	for b.Loop() {
		b.StopTimer()
		rows := stream.batch(f, benchRows)
		b.StartTimer()
		statements := &pgx.Batch{}
		for r := range rows.Rows {
			if r.Op().Removes() {
				statements.Queue("DELETE FROM t WHERE id = $1", r.Int64(0))
			} else {
				statements.Queue(`INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (id) DO UPDATE SET
					shop = EXCLUDED.shop, price = EXCLUDED.price, weight = EXCLUDED.weight, paid = EXCLUDED.paid,
					at = EXCLUDED.at, code = EXCLUDED.code, note = EXCLUDED.note`, r.Values()...)
			}
			if statements.Len() == 256 || r.Index == rows.Len()-1 {
				f.must(conn.SendBatch(b.Context(), statements).Close())
				statements = &pgx.Batch{}
			}
		}
	}
	b.ReportMetric(float64(b.N*benchRows)/b.Elapsed().Seconds(), "rows/s")
	f.want("SELECT count(*) FROM t", fmt.Sprint(len(stream.live)))
}
