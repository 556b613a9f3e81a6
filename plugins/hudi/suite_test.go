package main

import (
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/s3server"
	"github.com/sinkhost/sinkhost/test/suite"
)

const folder = "plugins/hudi"

// tablesIn describes tables below a location. Those of Kills are partitioned, and are cleaned and archived
// often enough for kills to meet that too.
func tablesIn(t *testing.T, location string, s3 map[string]string) suite.Target {
	readers.Need(t)
	return suite.Target{
		Connector: folder, Awkward: "a b ü+&=", Types: fates(),
		Gradual:   true, // a commit of two epochs is two instants; TestCrashAtEveryStep checks that each is whole
		NotInKeys: []batch.Kind{batch.Float32, batch.Float64, batch.Bytea, batch.Interval, batch.List, batch.Struct, batch.Map, batch.Vector, batch.Variant},
		Create: func(t *testing.T, table suite.Table) suite.Place {
			l := lake{t: t, path: location + "/" + table.Name, s3: s3}
			pairs := []string{"commit.takeover.timeout=300ms"} // which a writer waits out after the kit has killed its predecessor
			if table.Schema.Index("part") >= 0 {
				pairs = []string{"partition_by=part", "hoodie.datasource.write.hive_style_partitioning=true", "clean.retain_commits=2"}
			} else if s3 != nil && len(table.Schema.Key) > 0 {
				// The suite restarts a server after counting one write for each batch that it sent.
				pairs = append(pairs, oneBucket)
			}
			s := l.sinkOf(factory{}, abi.Local, table.Schema, pairs...)
			rig.Must(t, s.writer().Close())
			return suite.Place{Properties: l.properties(pairs...), Rows: s.rows, Litter: l.litter}
		},
	}
}

// folderTarget spells its tables in turn as a path and as a file URL.
func folderTarget(t *testing.T) suite.Target {
	dir, made := t.TempDir(), 0
	target := tablesIn(t, dir, nil)
	creates := []func(*testing.T, suite.Table) suite.Place{target.Create, tablesIn(t, "file://"+dir, nil).Create}
	target.Dir, target.Create = dir, func(t *testing.T, table suite.Table) suite.Place {
		made++
		return creates[made%2](t, table)
	}
	return target
}

func s3Target(t *testing.T) suite.Target {
	server := shared.Get(t)
	target := tablesIn(t, s3server.NewFolder(), server.Properties())
	target.Addresses, target.Logins, target.Crash, target.Start = server.Addresses(), server.Logins(), server.Crash, server.Start
	target.SecondStore = true
	return target
}

func onEachStore(t *testing.T, run func(*testing.T, suite.Target)) {
	t.Run("s3", func(t *testing.T) { run(t, s3Target(t)) })
	t.Run("path and file URL", func(t *testing.T) { run(t, folderTarget(t)) })
}

func TestSuite(t *testing.T) { onEachStore(t, suite.Run) }

func TestKills(t *testing.T) { onEachStore(t, suite.Kills) }

// The kills meet the writers' commits to one file group, which are all that local writers wait for. A client
// sends again what was not acknowledged.
func TestKillsOfLocalWriters(t *testing.T) {
	const writers, kills = 4, 6
	host, s := hosted(t, "writer int32 key, n int32 key", oneBucket, "clean.retain_commits=2", "commit.takeover.timeout=300ms")
	var acknowledged [writers]int
	for life := 0; life <= kills; life++ {
		var running sync.WaitGroup
		var total atomic.Int32
		for i := range writers {
			w, process := host.Writer(s.remote()), host.Process
			running.Go(func() {
				for again := true; again; again = life < kills {
					n := acknowledged[i]
					err := w.Write(uint64(n+1), suite.Batch(t, s.Sink.Schema, insert(i, n)))
					if err == nil {
						_, err = w.Checkpoint(uint64(n + 1))
					}
					if err != nil {
						if life == kills || total.Load() < writers+1 {
							t.Error(err)
						}
						return
					}
					if acknowledged[i]++; total.Add(1) == writers+1 {
						time.AfterFunc(time.Duration(life)*5*time.Millisecond, process.Kill)
					}
				}
			})
		}
		if running.Wait(); life < kills {
			host.Crash()
		}
	}
	var rows [][]any
	for i, count := range acknowledged {
		for n := range count {
			rows = append(rows, row(i, n))
		}
	}
	s.want(rows...)
}

// The host gathers each file group's rows, which must neither part an update's halves nor pair those of two.
func TestPrecombineInTheHostsBuckets(t *testing.T) {
	host, s := hosted(t, "id int32 key, state varchar, at int64", "precombine.field=at", "partition_by=state", "hoodie.bucket.index.num.buckets=2")
	w := host.Writer(s.remote())
	for i, changes := range [][]suite.Change{
		{insert(1, "open", 5), insert(4, "open", 2), insert(6, "open", 5)},
		{from(1, "open", 5), to(2, "open", 5), from(4, "open", 2), to(1, "open", 2), from(6, "open", 5), to(6, "done", 4)},
	} {
		rig.Must(t, w.Write(uint64(i+1), suite.Batch(t, s.Sink.Schema, changes...)))
		_, err := w.Checkpoint(uint64(i + 1))
		rig.Must(t, err)
	}
	s.wantSound(row(1, "open", 2), row(2, "open", 5), row(6, "open", 5))
}

// hosted starts the binary for a local sink in a folder.
func hosted(t *testing.T, columns string, pairs ...string) (*rig.Host, *sink) {
	readers.Need(t)
	host := rig.Start(t, rig.Options{Connectors: []string{folder}, Build: []string{"-tags=faults"}})
	return host, lake{t: t, path: host.Dir}.sink(abi.Local, columns, append(pairs, "connector=hudi", "commit.mode=local")...)
}

func (s *sink) remote() client.Sink {
	return client.Sink{ID: 1, Database: "db", Name: s.Sink.Name, Schema: s.Sink.Schema, Properties: s.Sink.Properties}
}

// fates are those of any Parquet file, but for what Avro has no type for.
func fates() map[string]string {
	types := suite.ParquetTypes()
	maps.Copy(types, map[string]string{"timestamp": "2021-04-01 12:34:56.789000Z", "timestamp before 1970": "1969-12-31 23:59:59.999999Z"})
	return types
}

func TestModuleSize(t *testing.T) {
	module, err := built.Connector(folder)
	rig.Must(t, err)
	info, err := os.Stat(module)
	rig.Must(t, err)
	if t.Logf("%.1f MB", float64(info.Size())/1e6); info.Size() >= 25e6 {
		t.Error("the module must stay under 25 MB")
	}
}
