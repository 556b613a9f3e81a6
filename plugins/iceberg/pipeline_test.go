package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// TestCommitCheckpointIntervalMakesFewerSnapshots slows a load, so that it lasts for many checkpoints.
func TestCommitCheckpointIntervalMakesFewerSnapshots(t *testing.T) {
	t.Parallel()
	binary, err := built.Program("cmd/sinkhost", "-tags=faults")
	rig.Must(t, err)
	module, err := built.Connector(connector)
	rig.Must(t, err)
	in := t.TempDir()
	var want [][]any
	for n := range 12 {
		rig.Must(t, os.WriteFile(filepath.Join(in, fmt.Sprint(n, ".csv")), fmt.Appendf(nil, "order_id,note\n%d,placed\n%[1]d,paid\n", n), 0o666))
		want = append(want, []any{n, "paid"})
	}
	snapshots := func(interval, scheme string) int {
		dir := t.TempDir()
		s := stored(t, scheme+dir+"/warehouse", "orders")
		definition, err := json.Marshal(map[string]any{
			"name": "orders", "parallelism": 2, "checkpoint_interval": "20ms", "source": map[string]string{"connector": "file", "path": in},
			"sink": rig.With(s.properties, "connector=iceberg", "type=upsert", "primary_key=order_id", "sink_rate_limit=10", "commit_checkpoint_interval="+interval),
		})
		rig.Must(t, err)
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
