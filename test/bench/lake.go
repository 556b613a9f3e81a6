package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk"
	"github.com/sinkhost/sinkhost/test/hostproc"
	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/rig"
)

const tables readers.Script = "test/bench/lake/tables.py"

// lakeSummary is a table's snapshots, its rows and the sum of their ids.
type lakeSummary [3]int64

func icebergSink(warehouse string, more ...string) map[string]string {
	return rig.With(map[string]string{
		"connector": "iceberg", "type": "append-only", "warehouse.path": warehouse, "catalog.type": "storage", "database.name": "shop", "table.name": "orders",
		"create_table_if_not_exists": "true", "decimal.precision": "12", "decimal.scale": "2", "commit.mode": "coordinated",
	}, more...)
}

// summarize returns what a table should have after a load of those rows, which it may go round.
func summarize(l load, rows *batch.Batch) lakeSummary {
	s := lakeSummary{int64(l.count / l.every), int64(l.count * (rows.Len() / len(l.chunks)))}
	for i := range int(s[1]) {
		s[2] += rows.Row(i % rows.Len()).Int64(0)
	}
	return s
}

// takeTable checks an Iceberg table through pyiceberg, and removes it.
func takeTable(warehouse string, want lakeSummary) {
	var got lakeSummary
	check(tables.Try(&got, "summary", warehouse))
	arrived("the table", got, want)
	check(os.RemoveAll(warehouse))
}

func (b *bench) asParquet(rows *batch.Batch) (path string) {
	file := must(os.Create(filepath.Join(b.scratch(), "rows")))
	encoder := must(sdk.NewParquetEncoder(file, rows.Schema(), abi.Parquet{DecimalPrecision: 12, DecimalScale: 2}, 0))
	must(encoder.Encode(rows, 0, rows.Len()))
	must(encoder.Finish(nil))
	check(file.Close())
	return file.Name()
}

func (b *bench) iceberg() {
	const chunkRows = 1024
	b.command("scripts/readers.sh")
	rows := orders(shrunk(1 << 21))
	path, l := b.asParquet(rows), newLoad(rows, chunkRows, rows.Len())
	hosts, stop := b.hosts("plugins/iceberg")
	defer stop()
	for _, commits := range []int{4, 64} {
		l.schema, l.every = withoutKey(l.schema), l.count/commits
		want := summarize(l, rows)
		baseline := func() time.Duration {
			var result struct {
				Took    time.Duration
				Summary lakeSummary
			}
			warehouse := b.scratch()
			check(tables.Try(&result, "append", path, warehouse, commits))
			arrived("pyiceberg's table", result.Summary, want)
			check(os.RemoveAll(warehouse))
			return result.Took
		}
		var contests []contest
		for writers, words := range []string{"one writer", "two writers"} {
			l := l
			l.writers = writers + 1
			contests = append(contests, contest{fmt.Sprintf("into `iceberg`, %d commits, %s", commits, words), 1, onEach(hosts, func(p *hostproc.Process) arm {
				return func() time.Duration {
					warehouse := b.scratch()
					took := l.send(b.ctx, p.Address, icebergSink(warehouse))
					takeTable(warehouse, want)
					return took
				}
			})})
		}
		b.compare("pyiceberg, from memory", chunkRows, rows.Len(), baseline, contests...)
	}
}

func (b *bench) hugeLakeEpoch() {
	b.command("scripts/readers.sh")
	rows := orders(poolRows)
	l := newLoad(rows, 1024, 0)
	l.count = shrunk(5e9)/len(l.chunks[0]) + 1
	l.schema, l.every = withoutKey(l.schema), l.count
	for _, partitions := range []string{"", "bucket(100, customer)"} {
		work := "one coordinated epoch of 5 GB, `iceberg`"
		if partitions != "" {
			work += " in 100 partitions"
		}
		b.report(work, "1 GiB", func(engine string) (string, bool) {
			if engine != b.engines[0] {
				return "not run", true
			}
			p, warehouse := b.warmHost(engine, "plugins/iceberg", icebergSink(b.scratch()))(), b.scratch()
			defer p.Kill()
			took := l.send(b.ctx, p.Address, icebergSink(warehouse, "partition_by="+partitions))
			peak := memory(p, "VmHWM")
			takeTable(warehouse, summarize(l, rows))
			return fmt.Sprintf("%.0f MiB at most, in %.0f s", peak, took.Seconds()), peak < 1024
		})
	}
}
