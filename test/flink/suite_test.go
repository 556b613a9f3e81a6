package flink_test

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/test/rig"
)

// SinkTestSuiteBase waits for ever for rows that are missing or doubled, so the time limit is its verdict.
func TestFlinksOwnSuite(t *testing.T) {
	home, host, classes := shared.Get(t).home, startHost(t), t.TempDir()
	classPath := strings.Join([]string{classes, home + "/sinkhost-flink.jar", home + "/lib/*", home + "/suite/lib/*"}, ":")
	rig.Must(t, compile(home, classPath, classes, "suite"))
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, home+"/jdk/bin/java", append(jvmFlags(classPath, classes), "io.sinkhost.flink.Suite", host.Address, host.Dir)...)
	cmd.Stderr = os.Stderr
	passed, err := cmd.Output()
	want := []string{"testBasicSink", "testMetrics", "testScaleDown", "testScaleUp", "testStartFromSavepoint"}
	if got := slices.Sorted(slices.Values(strings.Fields(string(passed)))); err != nil || !slices.Equal(got, want) {
		t.Errorf("of %v, %v passed: %v", want, got, err)
	}
}
