package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// TestCommitCheckpointIntervalMakesFewerSnapshots slows a load, so that it lasts for many checkpoints.
func TestCommitCheckpointIntervalMakesFewerSnapshots(t *testing.T) {
	binary, err := built.Program("cmd/sinkhost", "-tags=faults")
	rig.Must(t, err)
	module, err := built.Connector(connector)
	rig.Must(t, err)
	var text strings.Builder
	var want [][]any
	for n := range 600 {
		if fmt.Fprintf(&text, "%d,note %d\n", n%400, n); n >= 200 {
			want = append(want, []any{n % 400, fmt.Sprint("note ", n)})
		}
	}
	snapshots := func(interval, scheme string) int {
		dir := t.TempDir()
		s := stored(t, scheme+dir+"/warehouse", "orders")
		definition, err := json.Marshal(map[string]any{
			"name": "orders", "parallelism": 2, "checkpoint_interval": "20ms", "source": map[string]string{"connector": "file", "path": "orders.csv"},
			"sink": rig.With(s.properties, "connector=iceberg", "type=upsert", "primary_key=order_id", "sink_rate_limit=200", "commit_checkpoint_interval="+interval),
		})
		rig.Must(t, err)
		rig.Must(t, os.WriteFile(filepath.Join(dir, "orders.csv"), []byte("order_id,note\n"+text.String()), 0o666))
		rig.Must(t, os.WriteFile(filepath.Join(dir, "orders.yaml"), definition, 0o666))
		runner := exec.CommandContext(t.Context(), binary, "run", filepath.Join(dir, "orders.yaml"), "--data", filepath.Join(dir, "data"), "--cache", built.Cache(), "--plugins", filepath.Dir(module))
		if output, err := runner.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		suite.WantRows(t, s.Rows(t), want...)
		return len(s.Inspect(t).Snapshots)
	}
	if often, seldom := snapshots("1", ""), snapshots("100000", "file://"); often < 2 || seldom != 1 {
		t.Errorf("%d snapshots with a commit at each checkpoint, and %d with one at every 100,000th", often, seldom)
	}
}
