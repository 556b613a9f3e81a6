// Package release_test checks the files in deploy/ against the host and against the tools that read them.
package release_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/hostproc"
	"github.com/sinkhost/sinkhost/test/rig"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(built.Root(), path))
	rig.Must(t, err)
	return string(text)
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	said, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, said)
	}
	return string(said)
}

func need(t *testing.T, err error) {
	t.Helper()
	if testing.Short() || err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs a tool: ", err)
	}
	rig.Must(t, err)
}

func TestTheUnitsCommandServesTheExampleConfiguration(t *testing.T) {
	binary, err := built.Program("cmd/sinkhost")
	rig.Must(t, err)
	module, err := built.Connector(rig.FS)
	rig.Must(t, err)
	root := t.TempDir()
	moved := strings.NewReplacer("/var/cache/sinkhost", built.Cache(), "/etc/sinkhost", root, "/var/lib/sinkhost", root+"/data", "/srv/sinkhost", root+"/srv")
	config := root + "/sinkhost.yaml"
	rig.Must(t, os.WriteFile(config, []byte(moved.Replace(read(t, "deploy/sinkhost.yaml"))), 0o640))
	token, err := exec.CommandContext(t.Context(), binary, "tenant", "token", "acme", "--config", config).Output()
	rig.Must(t, err)
	edited, _ := os.ReadFile(config)
	rig.WantWords(t, string(edited), "# Before listening beyond loopback", "# What each has")

	command := regexp.MustCompile(`(?m)^ExecStart=sinkhost serve (.*)`).FindStringSubmatch(read(t, "deploy/sinkhost.service"))[1]
	h, err := hostproc.Start(binary, []string{"SINKHOST_PLUGINS=" + filepath.Dir(module)}, strings.Fields(moved.Replace(command))...)
	rig.Must(t, err)
	defer h.Kill()
	c, err := client.Dial(h.Address, client.WithToken(strings.TrimSpace(string(token))))
	rig.Must(t, err)
	defer c.Close()
	sink := client.Sink{Schema: change.Columns("id int32, note varchar"), Properties: map[string]string{"connector": "fs", "fs.path": root + "/srv/acme"}}
	w, err := c.OpenWriter(t.Context(), sink)
	rig.Must(t, err)
	rows, err := change.Batch(&sink.Schema, change.Notes(0, 3, "row")...)
	rig.Must(t, err)
	rig.Must(t, w.Write(1, rows.Batch()))
	_, err = w.Checkpoint(1)
	if rig.Must(t, err); len(rig.Lines(t, root+"/srv/acme")) != 3 {
		t.Error("the rows have not arrived")
	}
	rig.Must(t, h.Stop())
}

// The Go runtime ends a process that has crashed with 2, which is also the status of a wrong flag.
func TestTheUnitRestartsAfterAnyFailure(t *testing.T) {
	unit := read(t, "deploy/sinkhost.service")
	if rig.WantWords(t, unit, "\nRestart=on-failure\n"); strings.Contains(unit, "ExitStatus=") {
		t.Error("the unit exempts an exit status")
	}
}

func TestSystemdTakesTheUnit(t *testing.T) {
	home, err := daemon.Installed("systemd", "systemd-analyze")
	need(t, err)
	unit := filepath.Join(t.TempDir(), "sinkhost.service")
	rig.Must(t, os.WriteFile(unit, []byte(strings.Replace(read(t, "deploy/sinkhost.service"), "ExecStart=sinkhost", "ExecStart=true", 1)), 0o644))
	if said := run(t, home+"/systemd-analyze", "verify", "--man=no", unit); strings.Contains(said, "sinkhost.service") {
		t.Error(said)
	}
}

func TestAlertsFire(t *testing.T) {
	home, err := daemon.Installed("promtool", "promtool")
	need(t, err)
	run(t, home+"/promtool", "test", "rules", "testdata/alerts_test.yaml")

	dir := t.TempDir()
	snippet := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(t, "docs/installing.md"))[1]
	rig.Must(t, os.WriteFile(dir+"/sinkhost-token", nil, 0o600))
	rig.Must(t, os.WriteFile(dir+"/prometheus.yaml", []byte(strings.ReplaceAll(snippet, "/usr/local/share/sinkhost", built.Root()+"/deploy")), 0o600))
	rig.WantWords(t, run(t, home+"/promtool", "check", "config", dir+"/prometheus.yaml"), "10 rules found")
}

// A rule on a metric that has been renamed would never fire, and nothing would say so.
func TestAlertsUseTheHostsMetricsAndAreAllTested(t *testing.T) {
	rules, source, cases := read(t, "deploy/alerts.yaml"), read(t, "host/admin/metrics.go"), read(t, "test/release/testdata/alerts_test.yaml")
	for _, name := range regexp.MustCompile(`sinkhost_(\w+)`).FindAllStringSubmatch(rules, -1) {
		rig.WantWords(t, source, `("`+strings.TrimSuffix(name[1], "_bucket")+`", `)
	}
	for _, name := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(rules, -1) {
		rig.WantWords(t, cases, `alertname="`+name[1]+`"`)
	}
}
