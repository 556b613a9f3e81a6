// Package pipelines tests `sinkhost run` and the pipelines of `sinkhost serve`, with the real binary and
// real servers.
package pipelines

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/hostproc"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

func TestMain(m *testing.M) {
	os.Exit(kafkaserver.Main(func() int {
		return pgserver.Main(m, "wal_level = logical", "max_replication_slots = 64", "max_wal_senders = 64")
	}))
}

var must = rig.Must

func want[T any](t *testing.T, what string, got, wanted T) {
	t.Helper()
	if !reflect.DeepEqual(got, wanted) {
		t.Fatalf("%s:\n got %.2000s\nwant %.2000s", what, fmt.Sprint(got), fmt.Sprint(wanted))
	}
}

// wantSame compares two lists in any order, and shows where they first differ.
func wantSame(t *testing.T, what string, got, wanted []string) {
	t.Helper()
	got, wanted = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(wanted))
	for i := range max(len(got), len(wanted)) {
		if i >= len(got) || i >= len(wanted) || got[i] != wanted[i] {
			t.Fatalf("%s: %d rows, want %d; from the first difference on:\n got %.300q\nwant %.300q",
				what, len(got), len(wanted), got[min(i, len(got)):min(i+3, len(got))], wanted[min(i, len(wanted)):min(i+3, len(wanted))])
		}
	}
}

// props are the properties of a source or a sink.
type props = map[string]string

// job is one pipeline's file, and the data folder with which `sinkhost run` is given it.
type job struct {
	t *testing.T
	// Dir holds the file, and Data is below it.
	Dir, Data, File string
	binary          string
	flags           []string
	// Env is for the next start only.
	Env []string
}

// plugins also fills the compile cache. On a busy machine, a first compilation can outlast a test's wait for rows.
func plugins(t *testing.T) (flags []string) {
	for _, dir := range []string{rig.FS, rig.Postgres, rig.Kafka, rig.Ledger} {
		module, err := built.Connector(dir)
		must(t, err)
		built.Module(t, module, sandbox.Engines()[0], abi.ExactlyOnce)
		flags = append(flags, "--plugins", filepath.Dir(module))
	}
	return flags
}

// faults makes the binary one that can die at a named point.
const faults = "-tags=faults"

func newJob(t *testing.T) *job {
	t.Helper()
	binary, err := built.Program("cmd/sinkhost", faults)
	must(t, err)
	j := &job{t: t, Dir: t.TempDir(), binary: binary}
	j.Data, j.File = j.Path("data"), j.Path("pipeline.yaml")
	j.flags = slices.Concat(plugins(t), []string{"--data", j.Data, "--cache", built.Cache()})
	return j
}

// Path names something in the job's folder.
func (j *job) Path(name string) string { return filepath.Join(j.Dir, name) }

// Write makes a file in the job's folder, and returns its path.
func (j *job) Write(name, text string) string {
	j.t.Helper()
	must(j.t, os.MkdirAll(filepath.Dir(j.Path(name)), 0o755))
	must(j.t, os.WriteFile(j.Path(name), []byte(text), 0o644))
	return j.Path(name)
}

// definition spells a pipeline named "p" that commits every 50 ms, with settings as NAME=VALUE.
func definition(source, sink props, settings ...string) string {
	all := map[string]any{"name": "p", "source": source, "sink": sink, "checkpoint_interval": "50ms"}
	for name, value := range rig.With(props{}, settings...) {
		all[name] = value
	}
	text, _ := json.Marshal(all)
	return string(text)
}

// Define writes the job's file.
func (j *job) Define(source, sink props, settings ...string) *job {
	j.Write(filepath.Base(j.File), definition(source, sink, settings...))
	return j
}

// Command starts the binary with the job's data folder and connectors. It is killed when the test ends.
func (j *job) Command(args ...string) *hostproc.Process {
	j.t.Helper()
	p, err := hostproc.Launch(j.binary, j.Env, slices.Concat(args, j.flags)...)
	must(j.t, err)
	j.Env = nil
	j.t.Cleanup(func() {
		if p.Kill(); j.t.Failed() && p.Log() != "" {
			j.t.Logf("sinkhost %s: %.3000s", args[0], p.Log())
		}
	})
	return p
}

// Start runs the job's file in the background.
func (j *job) Start(args ...string) *hostproc.Process {
	j.t.Helper()
	return j.Command(append([]string{"run", j.File}, args...)...)
}

// Exit waits for a process to end with a status, and returns what it printed, which must hold the words.
func (j *job) Exit(p *hostproc.Process, status int, words ...string) string {
	j.t.Helper()
	select {
	case <-p.Exited():
	case <-time.After(90 * time.Second):
		j.t.Fatal("sinkhost has not ended")
	}
	want(j.t, "the exit status", p.ExitCode(), status)
	rig.WantWords(j.t, p.Log(), words...)
	return p.Log()
}

// Run runs the job's file to its end.
func (j *job) Run(args ...string) string {
	j.t.Helper()
	return j.Exit(j.Start(args...), 0)
}

// Fail runs the job's file, which must fail with the words.
func (j *job) Fail(words ...string) {
	j.t.Helper()
	j.Exit(j.Start(), 1, words...)
}

// Interrupt is Ctrl-C.
func (j *job) Interrupt(p *hostproc.Process) string {
	j.t.Helper()
	p.Signal(syscall.SIGINT)
	return j.Exit(p, 0)
}

// Until waits for something that a running process is to bring about.
func (j *job) Until(p *hostproc.Process, what string, done func() bool) {
	j.t.Helper()
	rig.Eventually(j.t, what, func() bool {
		select {
		case <-p.Exited():
			if !done() {
				j.t.Fatalf("sinkhost ended before %s", what)
			}
			return true
		default:
			time.Sleep(10 * time.Millisecond)
			return done()
		}
	})
}

// KillRepeatedly starts the job so many times, and sends it SIGKILL at a random moment after more rows
// have arrived. There must be rows left for each round.
func (j *job) KillRepeatedly(seed uint64, times int, arrived func() int) {
	j.t.Helper()
	r := rand.New(rand.NewPCG(seed, 1))
	for range times {
		before, p := arrived(), j.Start()
		j.Until(p, "more rows have arrived", func() bool { return arrived() > before })
		time.Sleep(time.Duration(r.IntN(100)) * time.Millisecond)
		p.Kill()
		want(j.t, "the exit status of a killed run", p.ExitCode(), -1)
	}
}

func intoFolder(dir string, more ...string) props {
	return rig.With(props{"connector": "fs", "fs.path": dir}, more...)
}

func intoTable(db *pgserver.TestDatabase, table string, more ...string) props {
	return rig.With(db.Properties(table), append([]string{"connector=postgres"}, more...)...)
}

// count returns the rows of a table, or 0 if it does not exist yet.
func count(db *pgserver.TestDatabase, table string) (n int) {
	if db.Rows("SELECT to_regclass('" + table + "') IS NULL")[0] == "f" {
		_, _ = fmt.Sscan(db.Rows("SELECT count(*) FROM " + table)[0], &n)
	}
	return n
}

// fields returns some fields of each JSON line, as pgserver's Rows spells them.
func fields(t *testing.T, lines []string, names ...string) (rows []string) {
	t.Helper()
	for _, line := range lines {
		var object map[string]any
		decoder := json.NewDecoder(strings.NewReader(line))
		decoder.UseNumber()
		must(t, decoder.Decode(&object))
		values := make([]string, len(names))
		for i, name := range names {
			if values[i] = fmt.Sprint(object[name]); object[name] == nil {
				values[i] = "NULL"
			}
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	return rows
}

func wantNoStaging(t *testing.T, dir string) {
	t.Helper()
	_, staging := rig.Files(t, dir)
	want(t, "what is left in staging", staging, nil)
}
