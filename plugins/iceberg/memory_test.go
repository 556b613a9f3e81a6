package main

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// BenchmarkEpochOf5GB commits one epoch of rows that are mixed over all partitions, and fails if the host's
// resident memory reaches 1 GiB.
func BenchmarkEpochOf5GB(b *testing.B) {
	const noteSize, perChunk, chunks = 236, 4000, 5000 // with its numbers, a row has 250 bytes
	for name, c := range map[string]struct {
		key, partitionBy string
		writers          int
		s3               bool
	}{
		"append":                       {writers: 1},
		"append to 2000 partitions":    {partitionBy: "part", writers: 1},
		"upsert by 4 writers":          {key: "key", partitionBy: "bucket(64, id)", writers: 4},
		"upsert to 2000 partitions S3": {key: "key", partitionBy: "part", writers: 1, s3: true},
	} {
		b.Run(name, func(b *testing.B) {
			options, at := rig.Options{Connectors: []string{connector}, Dir: b.TempDir()}, onS3(b, "orders")
			if options.Args = []string{"--allow-net", sharedS3.Get(b).Address}; !c.s3 {
				at = stored(b, options.Dir, "orders")
			}
			host := rig.Start(b, options)
			sink := client.Sink{Name: "large", Schema: suite.Columns("id int64 " + c.key + ", part int32, note varchar"),
				Properties: rig.With(at.properties, "connector=iceberg", "commit.mode=coordinated", "partition_by="+c.partitionBy)}
			rig.Must(b, host.Client().Validate(b.Context(), sink))
			host.Crash() // the next process finds the module compiled
			coordinator, writers := host.Coordinator(sink), make([]*client.Writer, c.writers)
			for i := range writers {
				writers[i] = host.Writer(sink)
			}
			rows, random, noise := batch.NewBuilder(&sink.Schema), rand.NewChaCha8([32]byte{}), make([]byte, noteSize/2)
			for epoch := uint64(1); b.Loop(); epoch++ {
				for chunk := range chunks {
					rows.Truncate(0)
					for i := range perChunk {
						_, _ = random.Read(noise)
						rig.Must(b, rows.Append(batch.Insert, chunk*perChunk+i, int(random.Uint64()%2000), hex.EncodeToString(noise)))
					}
					rig.Must(b, writers[chunk%len(writers)].Write(epoch, rows.Batch()))
				}
				var staged []client.Metadata
				for _, w := range writers {
					metadata, err := w.Checkpoint(epoch)
					rig.Must(b, err)
					staged = append(staged, metadata)
				}
				rig.Must(b, coordinator.Commit(epoch, staged...))
			}
			summary := at.Inspect(b).Snapshots[0]
			wantEqual(b, summary["added-records"], chunks*perChunk)
			b.Log("data files:", summary["added-data-files"])
			peak := peakMiB(b, host.PID())
			if b.ReportMetric(peak, "peak-MiB"); peak >= 1024 {
				b.Errorf("the host took %.0f MiB", peak)
			}
		})
	}
}

func peakMiB(b *testing.B, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		b.Skip("the peak of a process's memory is known only on Linux")
	}
	var kiB float64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &kiB)
	rig.Must(b, err)
	return kiB / 1024
}
