package main

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

var expiring = []string{"enable_snapshot_expiration=true", "snapshot_expiration_max_age_millis=0", "snapshot_expiration_retain_last=20"}

// cost is the mean of some commits: their calls of the store, and the bytes that they read and wrote.
type cost struct{ calls, manifests, metadata int }

// costs makes 1,000 commits, and returns the cost of each 200.
func costs(s *sink) (parts []cost, rows []change) {
	for range 5 {
		s.faults.calls, s.faults.bytes = 0, nil
		for range 200 {
			rows = append(rows, ins(len(rows)))
			s.send(rows[len(rows)-1])
		}
		parts = append(parts, cost{s.faults.calls / 200, s.faults.bytes["avro"] / 200, s.faults.bytes["json"] / 200})
	}
	s.t.Logf("%+v", parts)
	return parts, rows
}

func TestTheCostOfACommitStaysFlat(t *testing.T) {
	t.Parallel()
	for name, properties := range map[string][]string{"keeping all snapshots": nil, "expiring them": expiring} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSink(t, inFolder, "id int32", properties...)
			parts, rows := costs(s)
			early, late := parts[1], parts[4]
			if late.calls > early.calls+1 || late.manifests > early.manifests*5/4 {
				t.Error("the work on manifests grows")
			}
			// Each version lists all snapshots, so without expiry it grows by their entries, and is written once and never read.
			if growth := late.metadata - early.metadata; properties != nil && growth > early.metadata/20 || growth > 600*800 {
				t.Error("the work on metadata grows")
			}
			state, files := s.Inspect(t), all(t, s.Name+"/metadata")
			versions := slices.DeleteFunc(slices.Clone(files), func(name string) bool { return !strings.HasSuffix(name, ".json") })
			if state.Manifests > 24 || len(versions) > 101 || properties != nil && (len(state.Snapshots) > 30 || len(files) > 200) {
				t.Errorf("%d manifests, %d snapshots, %d versions and %d files of metadata", state.Manifests, len(state.Snapshots), len(versions), len(files))
			}
			s.want(rows...)
		})
	}
}

// Merged entries must keep their sequence numbers, or deletes would reach rows that came after them.
func TestMergedManifestsKeepDeletesInOrder(t *testing.T) {
	t.Parallel()
	inBothCatalogs(t, func(t *testing.T, at siting) {
		s := newSink(t, at, "id int32 key, n int32", "partition_by=truncate(5, id)")
		want := make([]change, 9)
		for n := range 40 {
			want[n%9] = ins(n%9, n)
			s.send(ins(n%9, -1), want[n%9])
		}
		s.want(want...)
		wantEqual(t, s.Audit(t), 80)
		wantEqual(t, s.Inspect(t).Manifests <= 2*(8+40/8), true)
		s.Do(t, "rewrite manifests")
		s.Do(t, "expire")
		s.send(del(0, nil))
		s.want(want[1:]...)
	})
}

func TestExpirySparesWhatATagNeedsAndTheMarker(t *testing.T) {
	t.Parallel()
	inBothCatalogs(t, func(t *testing.T, at siting) {
		s := newSink(t, at, "id int32", "enable_snapshot_expiration=true", "snapshot_expiration_max_age_millis=0")
		var rows []change
		for id := 1; id < 30; id++ {
			rows = append(rows, ins(id))
			if s.send(ins(id)); id == 12 {
				s.Do(t, "tag", "audit")
			}
		}
		staged := s.stage(ins(30))
		for range 2 {
			rig.Must(t, s.commit(staged))
			s.restart()
		}
		wantEqual(t, s.epochs(), []int{12, 30})
		s.want(append(rows, ins(30))...)
		suite.WantRows(t, python.Rows(t, "tagged_rows", s.Name, s.properties, "audit"), valuesOf(rows[:12])...)
	})
}

func TestALongHistoryIsWarnedOfOnce(t *testing.T) {
	s := newSink(t, inFolder, "id int32")
	s.newWriter(abi.Local)
	path := s.Name + "/metadata/v1.metadata.json"
	text, err := os.ReadFile(path)
	rig.Must(t, err)
	entries := strings.Repeat(`,{"timestamp-ms":1,"snapshot-id":1}`, 5000)[1:]
	rig.Must(t, os.WriteFile(path, bytes.Replace(text, []byte(`"snapshot-log":[`), []byte(`"snapshot-log":[`+entries), 1), 0o666))
	var logged bytes.Buffer
	defer log.SetOutput(log.Writer())
	log.SetOutput(&logged)
	s.send(ins(1))
	s.send(ins(2))
	wantEqual(t, strings.Count(logged.String(), "enable_snapshot_expiration"), 1)
}

func TestGzippedMetadataIsReadAndWritten(t *testing.T) {
	t.Parallel()
	s := newSink(t, inFolder, "id int32", "table.properties.write.metadata.compression-codec=gzip")
	s.send(ins(1))
	s.Do(t, "append", 2)
	s.send(ins(3))
	s.want(ins(1), ins(2), ins(3))
	wantEqual(t, slices.Contains(all(t, s.Name), s.Name+"/metadata/v5.gz.metadata.json"), true)
}

// BenchmarkThousandCommits times the commits of the module in a real host, at the start and at the end.
func BenchmarkThousandCommits(b *testing.B) {
	for name, properties := range map[string][]string{"keeping": nil, "expiring": expiring} {
		b.Run(name, func(b *testing.B) {
			host := rig.Start(b, rig.Options{Connectors: []string{connector}})
			var took [10]time.Duration
			tables := 0
			for b.Loop() {
				tables++
				sink := client.Sink{ID: uint32(tables), Name: "commits", Schema: suite.Columns("id int64, note varchar"), Properties: rig.With(map[string]string{
					"connector": "iceberg", "warehouse.path": host.Dir, "table.name": fmt.Sprint("t", tables), "create_table_if_not_exists": "true", "commit.mode": "coordinated",
				}, properties...)}
				coordinator, w := host.Coordinator(sink), host.Writer(sink)
				for epoch := uint64(1); epoch <= 1000; epoch++ {
					rig.Must(b, w.Write(epoch, suite.Batch(b, sink.Schema, ins(int(epoch), "note"))))
					metadata, err := w.Checkpoint(epoch)
					rig.Must(b, err)
					start := time.Now()
					rig.Must(b, coordinator.Commit(epoch, metadata))
					took[(epoch-1)/100] += time.Since(start)
				}
			}
			b.ReportMetric(took[0].Seconds()*10/float64(tables), "ms/commit-1-100")
			b.ReportMetric(took[9].Seconds()*10/float64(tables), "ms/commit-901-1000")
		})
	}
}
