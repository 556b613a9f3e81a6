package test

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/influxserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

// readArgument makes the tests' program the command of --read.
const readArgument = "print-rows"

func printRows() error {
	var sink abi.Sink
	if err := json.NewDecoder(os.Stdin).Decode(&sink); err != nil {
		return err
	}
	points, err := influxserver.Client{URL: sink.Properties["url"]}.Points(sink.Properties["database"], sink.Properties["measurement"])
	if err != nil {
		return err
	}
	var lines strings.Builder
	for _, p := range points {
		for _, column := range sink.Schema.Columns {
			if text, stored := p[column.Name].(string); stored && len(column.Fields) > 0 {
				p[column.Name] = json.RawMessage(text)
			}
		}
		if err := json.NewEncoder(&lines).Encode(p); err != nil {
			return err
		}
	}
	_, err = os.Stdout.WriteString(lines.String())
	return err
}

func TestConformance(t *testing.T) {
	s := newSink(t, "id int32", "measurement={table}")
	module, err := built.Connector(folder)
	rig.Must(t, err)
	binary, err := built.Program("cmd/sinkhost")
	rig.Must(t, err)
	self, err := os.Executable()
	rig.Must(t, err)
	cmd := exec.CommandContext(t.Context(), binary, "plugin", "test", module, "--allow-net", s.granted, "--quick", "--strict", "--read", `"$READER" `+readArgument)
	for name, value := range s.properties {
		cmd.Args = append(cmd.Args, "--set", name+"="+value)
	}
	cmd.Env = append(cmd.Environ(), "READER="+self)
	report, err := cmd.CombinedOutput()
	if t.Logf("%s", report); err != nil {
		t.Fatal(err)
	}
}
