package distribution

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/hostproc"
	"github.com/sinkhost/sinkhost/test/rig"
)

// build returns the ledger, always as version 1.0.0, with defaults given as NAME=VALUE.
func (d *desk) build(defaults ...string) []byte {
	return d.module(rig.Ledger, "1.0.0", func(m *abi.Manifest) {
		for name, value := range rig.With(map[string]string{}, defaults...) {
			m.Properties[slices.IndexFunc(m.Properties, func(p abi.Property) bool { return p.Name == name })].Default = value
		}
	})
}

func TestARebuiltModuleIsReloaded(t *testing.T) {
	d := newDesk(t)
	d.write("job/acme.wasm", d.build("label=first"))
	d.write("job/rows.csv", []byte("id\n0\n"))
	d.write("job/p.yaml", []byte(`{source: {connector: file, path: rows.csv, watch: 20ms}, checkpoint_interval: 20ms,
sink: {connector: ./acme.wasm, path: out, control: control}}`))
	p, err := hostproc.Launch(d.binary, d.env, "run", d.path("job/p.yaml"))
	must(t, err)
	t.Cleanup(func() {
		if p.Kill(); t.Failed() {
			t.Log(p.Log())
		}
	})
	rows := []string{`{"op":"Insert","id":0}`}
	wantWrittenBy := func(label string) {
		t.Helper()
		file, err := os.OpenFile(d.path("job/rows.csv"), os.O_WRONLY|os.O_APPEND, 0)
		must(t, err)
		defer file.Close()
		for range 2 { // the first may be in an epoch that was already open
			_, err = fmt.Fprintln(file, len(rows))
			must(t, err)
			rows = append(rows, fmt.Sprintf(`{"op":"Insert","id":%d}`, len(rows)))
			rig.Eventually(t, "the row is visible", func() bool { return len(rig.Lines(t, d.path("job/out"))) >= len(rows) })
		}
		calls := regexp.MustCompile(`barrier by (\w+)`).FindAllSubmatch(d.read("job/control/calls"), -1)
		if last := string(calls[len(calls)-1][1]); last != label {
			t.Fatalf("the last row was written by %s, want %s", last, label)
		}
	}
	rebuild := func(wasm []byte, words string) {
		t.Helper()
		before := strings.Count(p.Log(), words)
		d.write("job/acme.wasm", wasm)
		rig.Eventually(t, "it says "+words, func() bool { return strings.Count(p.Log(), words) > before })
	}
	const reloaded = "reloaded ledger 1.0.0"
	wantWrittenBy("first")
	rebuild(d.build("label=second"), reloaded)
	wantWrittenBy("second")
	rebuild(d.build("label=first"), reloaded)
	wantWrittenBy("first")
	rebuild([]byte("no module at all"), "the rebuilt module is refused")
	rebuild(bytes.Replace(d.build("label=third"), []byte("\x0asink_write"), []byte("\x0asink_wrong"), 1), "does not export sink_write")
	rebuild(d.module(rig.Probe, "1.0.0"), "its name has changed")
	wantWrittenBy("first")
	rebuild(d.build("label=crashing", "fails=write:panic"), reloaded)
	wantWrittenBy("first")
	rig.WantWords(t, p.Log(), "the ledger is on fire in write", "the sink goes back")
	rebuild(d.build("label=mended"), reloaded)
	wantWrittenBy("mended")
	must(t, p.Stop())
	if got := rig.Lines(t, d.path("job/out")); !slices.Equal(got, rows) {
		t.Errorf("the target has %v", got)
	}
}

const runLedger = "run --from x.csv --to ./acme.wasm --set path=out --set control=control"

func TestARunIsOfTheFileAsItIsNow(t *testing.T) {
	d := newDesk(t)
	d.write("x.csv", []byte("id\n1\n"))
	d.run(1, runLedger, "acme.wasm: no such file")
	d.write("acme.wasm", d.build())
	d.run(0, "run --from x.csv --to acme.wasm --set path=out --set control=control --check", "can go into ledger")
	d.run(0, runLedger)
	d.write("x.csv", []byte("id\n1\n2\n"))
	d.write("acme.wasm", d.build("fails=write:panic"))
	if output := d.run(1, runLedger, "on fire"); !regexp.MustCompile(`(?m)^    .*main\.\(\*ledger\)\.fire.*\n    `).MatchString(output) || strings.Contains(output, `\n`) {
		t.Errorf("the trace is not in lines:\n%s", output)
	}
	d.write("acme.wasm", d.build("label=mended"))
	d.run(0, runLedger)
	if got := rig.Lines(t, d.path("out")); !slices.Equal(got, []string{`{"op":"Insert","id":1}`, `{"op":"Insert","id":2}`}) {
		t.Errorf("the target has %v", got)
	}
	if listed := d.run(0, "plugin list"); strings.Contains(listed, "ledger") {
		t.Errorf("a build has become a host's connector:\n%s", listed)
	}
	timeline := strings.Fields(strings.Split(d.run(0, "sink list"), "\n")[1])[0]
	d.run(0, "sink forget "+timeline)
}

func TestAGuestsLogReachesTheTerminal(t *testing.T) {
	d := newDesk(t)
	d.write("x.csv", []byte("id\n1\n"))
	d.write("probe.wasm", d.module(rig.Probe, "1"))
	const run = "run --from x.csv --to ./probe.wasm --set sink.do=speak --reset"
	output := d.run(0, run, "INFO  [probe] call begin {", "WARN  [probe] loud from=host g.n=7", "[probe stdout] first line\n", "[probe stdout] second line\n", "[probe stderr] unfinished")
	if strings.Contains(output, "quiet") || strings.Contains(output, "connector ready") {
		t.Errorf("it says too much:\n%s", output)
	}
	d.run(0, run+" --log-level debug", "DEBUG [probe] quiet")
	if output := d.run(0, run+" --log-level error"); strings.Contains(output, "loud") {
		t.Errorf("it says too much:\n%s", output)
	}
	d.run(0, run+" --log-format json", `"msg":"first line"`)
	if output := d.run(1, run+" --set sink.do=panic --set sink.text=\x1b[2Jgone", "gone"); strings.Contains(output, "\x1b") {
		t.Errorf("the guest steers the terminal: %q", output)
	}
}

func TestAPathMustBeTrusted(t *testing.T) {
	d := newDesk(t)
	d.write("x.csv", []byte("id\n1\n"))
	d.write("acme.wasm", d.build())
	d.run(0, "plugin keygen a")
	d.write("tenant.yaml", []byte("tenants: {default: {trust_keys: a.pub}}"))
	d.run(1, runLedger+" --trust-key a.pub", "acme.wasm", "not trusted by this host")
	d.run(1, runLedger+" --config tenant.yaml", `not trusted by tenant "default"`)
	d.run(1, "run --from x.csv --to ledger --plugins . --trust-key a.pub", "not trusted by this host")
	d.run(0, "audit", "module_refused", "acme.wasm")
	d.wantNo("control")
	d.run(0, "plugin sign acme.wasm --key a.key")
	d.run(0, runLedger+" --trust-key a.pub")

	d.write("p.yaml", []byte("{source: {connector: file, path: x.csv, watch: 20ms}, checkpoint_interval: 20ms, sink: {connector: acme.wasm, path: more, control: control}}"))
	p, err := hostproc.Launch(d.binary, d.env, "run", d.path("p.yaml"), "--config", d.path("tenant.yaml"), "--log-level", "info")
	must(t, err)
	defer p.Kill()
	rig.Eventually(t, "the row is visible", func() bool { return len(rig.Lines(t, d.path("more"))) == 1 })
	d.write("acme.wasm", d.build("label=unsigned"))
	rig.Eventually(t, "the rebuild is refused", func() bool { return strings.Contains(p.Log(), "not trusted by tenant") })

	d.write("tenant.yaml", []byte("tenants: {default: {trust_keys: []}}"))
	rig.Eventually(t, "the key is removed", func() bool { return strings.Contains(p.Log(), "configuration loaded") })
	d.write("x.csv", []byte("id\n1\n2\n"))
	rig.Eventually(t, "the run fails", func() bool { return strings.Contains(p.Log(), "sinkhost: p: ") })
	if <-p.Exited(); len(rig.Lines(t, d.path("more"))) != 1 {
		t.Errorf("an untrusted module has gone on:\n%s", p.Log())
	}
}

func TestAModuleCannotReplaceItselfOrAKey(t *testing.T) {
	d := newDesk(t)
	d.write("x.csv", []byte("id\n1\n"))
	d.write("probe.wasm", d.module(rig.Probe, "1"))
	d.run(0, "plugin keygen a")
	d.run(0, "plugin sign probe.wasm --key a.key")
	const write = "run --from x.csv --to ./probe.wasm --trust-key a.pub --reset --set sink.do=write --set sink.text=x --set path="
	d.run(0, write+d.path("other"))
	for _, name := range []string{"probe.wasm", "a.pub"} {
		before := d.read(name)
		if d.run(1, write+d.path(name), name); !bytes.Equal(d.read(name), before) {
			t.Errorf("%s has changed", name)
		}
	}
}

func TestServeTakesNoPath(t *testing.T) {
	d := newDesk(t)
	h := rig.Start(t, rig.Options{Dir: d.dir})
	d.write("acme.wasm", d.build())
	d.write("x.csv", []byte("id\n1\n"))
	d.write("p.yaml", []byte("{source: {connector: file, path: x.csv}, sink: {connector: ./acme.wasm, path: out, control: control}}"))
	d.run(1, "pipeline apply p.yaml --admin "+h.Admin, "only `sinkhost run` takes")
	_, err := h.Client().OpenWriter(t.Context(), client.Sink{
		Name: "s", Schema: batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int32)}}, Properties: map[string]string{"connector": d.path("acme.wasm")},
	})
	rig.WantStatus(t, err, codes.InvalidArgument, "only `sinkhost run` takes")
}
