package main

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

const (
	partitions = 4
	// tasks is the number of Java's consumers, and of sinkhost's tasks.
	tasks = "2"
	// smallBatches halves the memory.
	smallBatches = "write.batch.size=2MiB"
)

// fill makes a topic of JSON records that is named after its format. An upsert's has keys and tombstones.
func (b *bench) fill(broker *kafkaserver.Server, format string, changes ...*batch.Batch) (records int) {
	client := must(broker.Client(kgo.DefaultProduceTopic(format), kgo.ProducerBatchCompression(kgo.Lz4Compression())))
	defer client.Close()
	must(kadm.NewClient(client).CreateTopic(b.ctx, partitions, 1, nil, format))
	failure := kgo.AbortingFirstErrPromise(client)
	for _, rows := range changes {
		encoder := must(encode.New(rows.Schema(), encode.Options{}))
		for row := range rows.Rows {
			record := &kgo.Record{Partition: int32(row.Int64(0) % partitions)}
			if format == "upsert" {
				record.Key = fmt.Appendf(nil, `{"id":%d}`, row.Int64(0))
			}
			if row.Op() != batch.Delete {
				line := encoder.AppendRow(nil, rows, row.Index)
				record.Value = line[:len(line)-1]
			}
			client.Produce(b.ctx, record, failure.Promise())
		}
		records += rows.Len()
	}
	check(failure.Err())
	return records
}

func (b *bench) kafka() {
	b.command(filepath.Join(built.Root(), "scripts", "kafka.sh"))
	broker := must(kafkaserver.Launch("-Xmx512m"))
	defer broker.Close()
	b.fromKafka(broker, "plain", "", "`kafka` into `postgres`, append", orders(shrunk(1<<20)))
	stored := shrunk(1 << 17)
	b.fromKafka(broker, "upsert", "PRIMARY KEY", "`kafka` into `postgres`, upsert", orders(stored), mixedChanges(stored, 2*stored))
}

func (b *bench) fromKafka(broker *kafkaserver.Server, format, key, work string, changes ...*batch.Batch) {
	t := b.newTable(key)
	defer t.close()
	records := b.fill(broker, format, changes...)
	live := map[int64]bool{}
	for _, rows := range changes {
		for row := range rows.Rows {
			if live[row.Int64(0)] = true; row.Op() == batch.Delete {
				delete(live, row.Int64(0))
			}
		}
	}
	wanted := fmt.Sprint(len(live))

	// The consumer is compiled apart, so that the compiler does not count as its memory.
	classes := b.scratch()
	b.command(broker.Java+"c", "-proc:none", "-cp", broker.ClassPath, "-d", classes, filepath.Join(built.Root(), "test/bench/consumer/JdbcConsumer.java"))
	java := b.startJava(broker.Java, "-Xmx256m", "-XX:+UseParallelGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"-cp", classes+":"+b.driver()+":"+broker.ClassPath, "JdbcConsumer", t.jdbcURL()+"&reWriteBatchedInserts=true", broker.Address, format, format, tasks)
	defer java.stop()

	endState := ""
	compared := func(copyAll arm) arm {
		return func() time.Duration {
			t.exec("TRUNCATE orders", "CHECKPOINT")
			took, state := copyAll(), t.state()
			if endState == "" {
				endState = state // the baseline's, which runs first
				arrived("the table", t.text("SELECT count(*)::text FROM orders"), wanted)
			}
			arrived("the table", state, endState)
			return took
		}
	}
	baseline := compared(func() time.Duration { return java.ask("") })
	source := map[string]string{"connector": "kafka", "properties.bootstrap.server": broker.Address, "topic": format, "format": format, "scan.bounded.mode": "latest-offset"}
	peaks := map[string][]float64{}
	var exact, local []arm
	for _, engine := range b.engines {
		exact = append(exact, compared(func() time.Duration {
			r := b.newPipeline(engine, source, rig.With(t.properties(), smallBatches), "task.count="+tasks).start()
			r.wait()
			peaks[engine] = append(peaks[engine], r.peak)
			return r.took
		}))
		local = append(local, compared(func() time.Duration {
			r := b.newPipeline(engine, source, rig.With(t.properties(), "commit.mode=local"), "parallelism="+tasks).unprofiled().start()
			r.wait()
			return r.took
		}))
	}
	b.compare("Java, a consumer with JDBC batches", 0, records, baseline, contest{work, 3, exact}, contest{work + ", local", 0, local})
	theirs := must(memoryOf(java.Process.Pid, "VmHWM"))
	b.report(work+": peak memory", fmt.Sprintf("a quarter of Java's %.0f MiB", theirs), func(engine string) (string, bool) {
		ours := median(peaks[engine])
		return fmt.Sprintf("%.0f MiB, %.2fx", ours, ours/theirs), ours <= theirs/4
	})
}
