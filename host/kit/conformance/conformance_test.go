package conformance_test

import (
	"encoding/json"
	"encoding/xml"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/kit/conformance"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
)

// bench is a kit for the flawed connector, and the server that it can publish through.
type bench struct {
	*conformance.Kit
	dir, server string
}

func newBench(t *testing.T, engines []string, edit func(*abi.Manifest)) *bench {
	file, err := built.Connector("test/connectors/flawed")
	rig.Must(t, err)
	wasm, err := os.ReadFile(file)
	rig.Must(t, err)
	if edit != nil {
		m, err := manifest.Extract(wasm)
		rig.Must(t, err)
		edit(m)
		wasm, err = manifest.Embed(wasm, m)
		rig.Must(t, err)
	}
	return benchOf(t, engines, wasm)
}

func benchOf(t *testing.T, engines []string, wasm []byte) *bench {
	b := &bench{dir: t.TempDir()}
	b.server = serve(t)
	grants, err := grant.New(grant.Config{Dirs: []string{b.dir}, Net: []string{b.server}})
	rig.Must(t, err)
	b.Kit, err = conformance.New(conformance.Config{
		Wasm: wasm, Engines: engines, Cache: built.Cache(), Grants: grants, Seed: 1,
		Limits: sandbox.Limits{Memory: 256 << 20, Compute: time.Minute, Stall: time.Minute},
	})
	rig.Must(t, err)
	t.Cleanup(b.Close)
	return b
}

// serve stores files, one request at a time, so that none that came first is overtaken.
func serve(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	var running sync.WaitGroup
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			var request [2]string
			if json.NewDecoder(conn).Decode(&request) == nil && os.WriteFile(request[0], []byte(request[1]), 0o644) == nil {
				_, _ = conn.Write([]byte("stored\n"))
			}
			_ = conn.Close()
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

func (b *bench) target(pairs ...string) conformance.Commands {
	return conformance.Commands{Manifest: b.Manifest, Scratch: b.dir, Set: rig.With(map[string]string{}, pairs...)}
}

func (b *bench) run(t *testing.T, target conformance.Target, names ...string) (results []conformance.Result) {
	for _, check := range b.Checks() {
		if slices.Contains(names, check.Name) {
			results = append(results, b.RunCheck(t.Context(), check, target))
		}
	}
	if len(results) == 0 {
		t.Fatalf("there is no check %q", names)
	}
	return results
}

func want(t *testing.T, results []conformance.Result, status conformance.Status, words ...string) {
	t.Helper()
	for _, result := range results {
		if result.Status != status {
			t.Fatalf("%s is %s, and should be %s: %s", result.Check, result.Status, status, result.Detail)
		}
		rig.WantWords(t, result.Detail, words...)
	}
}

// flaws has, for each, the check that must find it and words of its report.
var flaws = map[string][]string{
	"validation writes":            {"lifecycle/validation changes nothing", "should not be there"},
	"visible before the commit":    {"coordinated/only committed stages appear", "before any commit"},
	"ignores deletes":              {"lifecycle/every declared sink type", "upsert"},
	"hides a denial":               {"lifecycle/a refusal is reported as denied", "retryable"},
	"crashes on a property":        {"properties/bad values are refused", "label", "the label overflows", "main.go:"},
	"error without a kind":         {"properties/bad values are refused", "label", "invalid_config"},
	"int64 as float":               {"values/every type with its edge values", "int64: sent 9223372036854775807"},
	"empty is NULL":                {"values/every type with its edge values", "varchar empty"},
	"NULL is zero":                 {"values/every type with its edge values", "a NULL in the column int32"},
	"drops NaN":                    {"values/every type with its edge values", "NaN", "0 times"},
	"joins keys":                   {"values/keys that look alike", "missing"},
	"unchanged is NULL":            {"features/unchanged", "kept"},
	"ignores truncate":             {"features/truncate", "committed before"},
	"forgets new columns":          {"features/columns", "added"},
	"leaks memory":                 {"memory/levels off", "memory grew"},
	"leaks descriptors":            {"memory/levels off", "descriptors"},
	"epoch of 32 bits":             {"local/empty epochs", "epoch 0"},
	"aborts only once":             {"coordinated/empty epochs", "sink_abort"},
	"cuts large batches":           {"local/a huge epoch", "missing"},
	"merges equal rows":            {"local/equal rows are all kept", "there 2 times, not 4"},
	"eats backslashes":             {"local/awkward names and text", "missing"},
	"deletes last":                 {"local/key order", "many changes of a key"},
	"stages out of order":          {"coordinated/key order", "four epochs"},
	"applies stage by stage":       {"coordinated/deletes precede other writers' upserts", "missing"},
	"never syncs":                  {"coordinated/files are synced before the answer", "fd_sync"},
	"syncs only the folder":        {"local/files are synced before the answer", "only a folder"},
	"commits all that is staged":   {"coordinated/only committed stages appear", "first of two"},
	"drop rolls back":              {"coordinated/only committed stages appear", "sink_commit"},
	"repeats double":               {"coordinated/a repeated commit applies nothing", "there 2 times"},
	"passes over a missing stage":  {"coordinated/a missing stage is an error", "missing"},
	"marker of one commit":         {"coordinated/a deposed coordinator doubles nothing", "there 2 times"},
	"upserts without a marker":     {"coordinated/a deposed coordinator undoes nothing", `should not be there: "1" "old"`, `should not be there: "2" "old"`},
	"marker of no timeline":        {"coordinated/a new timeline starts anew", "missing"},
	"marker after the rows":        {"coordinated/killed at every step, append-only", "killed before", "in sink_commit", "there 2 times"},
	"marker before the rows":       {"coordinated/killed at every step, upsert", "in sink_commit", "missing"},
	"durable too soon":             {"local/killed at every step, append-only", "missing"},
	"sends again blindly":          {"coordinated/connections cut at every step, append-only", "cut off from an answer in sink_commit", "there 2 times"},
	"takes silence for success":    {"local/connections cut at every step, upsert", "cut off before a request in sink_barrier", "missing"},
	"a broken connection is fatal": {"local/connections cut at every step, append-only", "did not recover"},
}

// The sound connector must pass each check that a flaw fails, or the failure would prove nothing.
func TestEveryFlawIsFound(t *testing.T) {
	b := newBench(t, sandbox.Engines()[:1], nil)
	sound := map[string]bool{}
	for _, flaw := range slices.Sorted(maps.Keys(flaws)) {
		t.Run(flaw, func(t *testing.T) {
			check, server := flaws[flaw][0], "server="
			if strings.Contains(check, "cut") {
				server += b.server
			}
			want(t, b.run(t, b.target(server, "flaw="+flaw), check), conformance.Failed, flaws[flaw][1:]...)
			if status := conformance.Passed; !sound[check] {
				if sound[check] = true; flaw == "applies stage by stage" {
					status = conformance.Skipped
				}
				want(t, b.run(t, b.target(server), check), status)
			}
		})
	}
}

func TestAPoolThatFillsUpIsNoLeak(t *testing.T) {
	b := newBench(t, sandbox.Engines()[:1], nil)
	want(t, b.run(t, b.target("flaw=fills a pool"), "memory/levels off"), conformance.Passed, "after 50 epochs")
}

func TestFaultsReachEachEngine(t *testing.T) {
	b := newBench(t, sandbox.Engines(), nil)
	for _, flaw := range []string{"marker after the rows", "sends again blindly"} {
		want(t, b.run(t, b.target("server="+b.server, "flaw="+flaw), flaws[flaw][0]), conformance.Failed, "there 2 times")
	}
}

func TestASecretMustBeMarked(t *testing.T) {
	b := newBench(t, sandbox.Engines()[:1], func(m *abi.Manifest) { m.Properties = append(m.Properties, abi.Property{Name: "db.password"}) })
	want(t, b.run(t, b.target(), "module/manifest"), conformance.Failed, "db.password is not marked secret")
}

func TestCommands(t *testing.T) {
	b := newBench(t, sandbox.Engines()[:1], nil)
	const check = "coordinated/a repeated commit applies nothing"
	with := func(prepare, read string, pairs ...string) []conformance.Result {
		target := b.target(append(pairs, "path="+b.dir+"/{table}")...)
		target.Prepare, target.Read = prepare, read
		return b.run(t, target, check)
	}
	read, given := "cat "+b.dir+`/"$SINKHOST_TABLE"/*.json`, filepath.Join(t.TempDir(), "sink")
	want(t, with("", "", "flaw=cannot be read"), conformance.Unproven, "--read")
	want(t, with("cat > "+given, read, "flaw=cannot be read"), conformance.Passed)
	want(t, with("", read+"; "+read), conformance.Failed, "there 2 times")
	want(t, with("", "echo '{}'; echo done"), conformance.Failed, `line 2 is not one JSON object: "done"`)
	want(t, with("", "echo no such table >&2; exit 3"), conformance.Failed, "--read", "exit status 3", "no such table")
	want(t, with("false", read), conformance.Failed, "--prepare")

	var sink abi.Sink
	text, _ := os.ReadFile(given)
	if rig.Must(t, json.Unmarshal(text, &sink)); sink.Properties["path"] != b.dir+"/"+sink.Name || sink.Schema.Index("note") != 1 {
		t.Errorf("--prepare got %s", text)
	}
}

// fixed is a target that the kit can neither empty nor tell apart from one check to the next.
type fixed string

func (f fixed) Create(abi.Sink, bool) (conformance.Place, error) {
	return conformance.Place{Properties: map[string]string{"path": string(f)}, Shared: true}, nil
}

func TestASharedTargetProvesNothingAndIsNotEmptied(t *testing.T) {
	b := newBench(t, sandbox.Engines()[:1], nil)
	want(t, b.run(t, fixed(b.dir), "lifecycle/rows arrive", "features/truncate", "local/key order"), conformance.Unproven, "{table}")
	files, _ := filepath.Glob(b.dir + "/*.json")
	for _, file := range files {
		if text, _ := os.ReadFile(file); strings.Contains(string(text), "TRUNCATE") {
			t.Error("the target was truncated")
		}
	}
}

func TestPlaces(t *testing.T) {
	m := &abi.Manifest{Properties: []abi.Property{{Name: "dir", Type: abi.FolderProperty, Required: true, Aliases: []string{"folder"}}, {Name: "topic"}}}
	for set, want := range map[string]string{"": "/scratch/dir/kit ", "folder=/mine/": "/mine/kit ", "dir=/mine topic=a.{table}": "/mine a.kit"} {
		place, err := conformance.Commands{Manifest: m, Scratch: "/scratch", Set: rig.With(map[string]string{}, strings.Fields(set)...)}.Create(abi.Sink{Name: "kit"}, false)
		if got := place.Properties["dir"] + place.Properties["folder"] + " " + place.Properties["topic"]; err != nil || got != want || place.Shared {
			t.Errorf("%q gives %+v, %v", set, place, err)
		}
	}
	m.Properties = []abi.Property{{Name: "topic", Required: true}}
	if place, err := (conformance.Commands{Manifest: m, Set: map[string]string{"topic": "one"}}).Create(abi.Sink{}, false); err != nil || !place.Shared {
		t.Errorf("one topic gives %+v, %v", place, err)
	}
	if _, err := (conformance.Commands{Manifest: m}).Create(abi.Sink{}, false); err == nil || !strings.Contains(err.Error(), "--set topic=VALUE") {
		t.Errorf("no topic gives %v", err)
	}
}

func TestReports(t *testing.T) {
	b := newBench(t, sandbox.Engines()[:1], nil)
	reportOf := func(flaw, only string) (string, *conformance.Report) {
		var out strings.Builder
		report := &conformance.Report{Out: &out, Manifest: b.Manifest}
		b.Run(t.Context(), b.target("flaw="+flaw), func(c conformance.Check) bool { return strings.Contains(c.Name, only) }, report.Add)
		report.Conclude()
		return out.String(), report
	}
	text, _ := reportOf("validation writes", "")
	rig.WantWords(t, text, "FAILED    lifecycle/validation changes nothing", "1 passed, 1 failed", "was not fully checked")
	text, _ = reportOf("cannot be read", "repeated")
	rig.WantWords(t, text, "unproven  coordinated/a repeated commit", "exactly-once delivery is unproven", "give --read COMMAND")
	var whole strings.Builder
	lossy := &conformance.Report{Out: &whole, Manifest: b.Manifest}
	for _, result := range b.run(t, b.target("flaw=drops NaN"), "values/every type with its edge values", "local/empty epochs") {
		lossy.Add(result)
	}
	lossy.Conclude()
	rig.WantWords(t, whole.String(), "1 passed, 1 failed", "is not established")
	text, report := reportOf("repeats double", "repeated")
	rig.WantWords(t, text, "exactly-once delivery does not hold")

	report.Add(conformance.Result{Check: conformance.Check{Engine: "other", Name: "a/<b>"}, Status: conformance.Unproven, Detail: "\x1b[2J & \x00"})
	if strings.Contains(report.Out.(*strings.Builder).String(), "\x1b") {
		t.Error("a control character has reached the terminal")
	}
	var junit struct {
		Tests    int      `xml:"tests,attr"`
		Failures int      `xml:"failures,attr"`
		Skipped  int      `xml:"skipped,attr"`
		Failed   []string `xml:"testsuite>testcase>failure"`
	}
	document, err := report.JUnit()
	rig.Must(t, err)
	rig.Must(t, xml.Unmarshal(document, &junit))
	if n := len(b.Checks()); junit.Tests != n+1 || junit.Failures != 1 || junit.Skipped != n || !strings.Contains(junit.Failed[0], "there 2 times") {
		t.Errorf("the XML is %s", document)
	}
}
