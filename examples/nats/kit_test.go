package nats_test

import (
	"os/exec"
	"testing"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/natsserver"
)

func TestConformance(t *testing.T) {
	r := start(t, natsserver.JetStream)
	module, err := built.Connector("examples/nats")
	r.check(err)
	binary, err := built.Program("cmd/sinkhost")
	r.check(err)
	report, err := exec.CommandContext(t.Context(), binary, "plugin", "test", module, "--quick", "--strict", "--cache", built.Cache(),
		"--allow-net", r.server.Address, "--set", "url="+r.server.Address, "--set", "subject={table}", "--set", "create_stream={table}").CombinedOutput()
	t.Logf("%s", report)
	r.check(err)
}
