// Package authors_test does what a connector's author does: outside the checkout, with only the binary and a toolchain.
package authors_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/redisserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

var redis = daemon.Shared[*redisserver.Server]{Launch: func() (*redisserver.Server, error) { return redisserver.Launch() }}

func TestMain(m *testing.M) { os.Exit(redis.Main(m.Run)) }

// shell is an author's terminal.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func newShell(t *testing.T) *shell {
	if testing.Short() {
		t.Skip("builds the binary")
	}
	binary, err := built.Program("cmd/sinkhost")
	rig.Must(t, err)
	path := "PATH=" + filepath.Dir(binary) + string(os.PathListSeparator) + os.Getenv("PATH")
	return &shell{t: t, dir: t.TempDir(), env: []string{path, "SINKHOST_CACHE=" + built.Cache(), "CARGO_NET_OFFLINE=true"}}
}

// try keeps the folder that the script ends in.
func (s *shell) try(script string) (string, error) {
	where := filepath.Join(s.t.TempDir(), "pwd")
	cmd := exec.CommandContext(s.t.Context(), "/bin/sh", "-ec", script+"\npwd > \"$0\"", where)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Environ(), s.env...)
	said, err := cmd.CombinedOutput()
	if dir, _ := os.ReadFile(where); len(dir) > 0 {
		s.dir = strings.TrimSpace(string(dir))
	}
	return string(said), err
}

func (s *shell) run(script string, words ...string) {
	s.t.Helper()
	said, err := s.try(script)
	if err != nil {
		s.t.Fatalf("%s: %v\n%s", script, err, said)
	}
	rig.WantWords(s.t, said, words...)
}

func (s *shell) fails(script string, words ...string) {
	s.t.Helper()
	said, err := s.try(script)
	if err == nil {
		s.t.Fatalf("%s should fail:\n%s", script, said)
	}
	rig.WantWords(s.t, said, words...)
}

var fenced = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```")

func blocksOf(t *testing.T, page string) [][]string {
	text, err := os.ReadFile(page)
	rig.Must(t, err)
	return fenced.FindAllStringSubmatch(string(text), -1)
}

// The scaffold's README has its own test, `plugin build`, `plugin test` without flags, and a run.
func TestFromNewToRows(t *testing.T) {
	for _, language := range []string{"go", "rust", "c"} {
		t.Run(language, func(t *testing.T) {
			built.NeedToolchain(t, language)
			s := newShell(t)
			s.run("sinkhost plugin new acme-2 --lang " + language + "\ncd acme-2")
			s.run("GOMODCACHE=\"$PWD/../empty\" GOPROXY=off sinkhost plugin build", "acme-2.wasm")
			s.run(blocksOf(t, filepath.Join(s.dir, "README.md"))[0][2], " 0 failed, 0 unproven", "exactly-once delivery held", "\nwazero\n", `{"id":1,"note":"one"}`)

			host := rig.Start(t, rig.Options{})
			s.run("sinkhost plugin push acme-2.wasm --admin "+host.Admin, "acme-2")
			sink := client.Sink{ID: 1, Database: "db", Name: "rows", Schema: suite.Columns("id int32, note varchar")}
			sink.Properties = map[string]string{"connector": "acme-2", "path": host.Dir + "/deep/out", "commit.mode": "coordinated"}
			coordinator, writer := host.Coordinator(sink), host.Writer(sink)
			rig.Must(t, writer.Write(1, suite.Batch(t, sink.Schema, suite.Insert(7, "pushed"))))
			metadata, err := writer.Checkpoint(1)
			rig.Must(t, err)
			s.fails("cat " + host.Dir + "/deep/out/*.json")
			rig.Must(t, coordinator.Commit(1, metadata))
			s.run("cat "+host.Dir+"/deep/out/*.json", `{"id":7,"note":"pushed"}`)

			s.run("echo broken > sinkhost-sdk/stale.go\nsinkhost plugin sdk\ntest ! -e sinkhost-sdk/stale.go\nsinkhost plugin build")
			if language == "go" {
				s.fails(`own=$(command -v sinkhost); GOROOT=/nowhere PATH=/nowhere "$own" plugin build`, "Go 1.26", "go.dev")
			}
		})
	}
}

// A block that starts with a comment of a file's name is that file.
func TestTheTutorial(t *testing.T) {
	server, s := redis.Get(t), newShell(t)
	var last string
	for _, block := range blocksOf(t, filepath.Join(built.Root(), "docs", "writing-a-connector.md")) {
		if language, text := block[1], block[2]; language == "sh" {
			last = strings.ReplaceAll(text, "127.0.0.1:6379", server.Address)
			s.run(last)
		} else {
			first, _, _ := strings.Cut(text, "\n")
			rig.Must(t, os.WriteFile(filepath.Join(s.dir, strings.TrimLeft(first, "/# ")), []byte(text), 0o644))
		}
	}
	if rows := strings.Join(server.Client.LRange(t.Context(), "rows", 0, -1).Val(), " "); rows != `{"id":1,"note":"one"} {"id":2,"note":"two"}` {
		t.Errorf("the list has %s", rows)
	}
	s.run(`test -z "$(gofmt -l *.go)"`)
	_, test, _ := strings.Cut(last, "\n")
	s.fails("sed -i '/>= ARGV/d' epochs.go\n"+strings.TrimSpace(test)+" --only repeated --engine wazero --junit out.xml", "FAILED", "does not hold")
	s.run("cat out.xml", `failures="1"`)
}

func TestMistakes(t *testing.T) {
	s := newShell(t)
	s.fails("sinkhost plugin new acme --lang cobol", "go, rust or c", "--help")
	s.fails("sinkhost plugin new 'My Sink'", "lower-case letters")
	s.run("test -z \"$(ls)\"\nmkdir taken\necho mine > taken/main.go")
	s.fails("sinkhost plugin new taken", "not empty")
	s.run("cat taken/main.go", "mine")
	s.fails("sinkhost plugin build", "has no connector.yaml", "plugin new")
	s.fails("sinkhost plugin test taken/main.go", "taken/main.go")

	module, err := built.Connector(rig.FS)
	rig.Must(t, err)
	s.run("cp " + module + " fs.wasm")
	s.run("sinkhost plugin test fs.wasm --strict --quick --only 'repeated|every type|columns'", " 0 failed, 0 unproven", "not fully checked")
	s.run("sinkhost plugin test fs.wasm --only arrive --set encode=csv", "unproven", "--read")
	s.fails("sinkhost plugin test fs.wasm --only arrive --set encode=csv --strict", "--strict")
	s.fails("sinkhost plugin test fs.wasm --set encod=csv", `"encode"`)
	s.fails("sinkhost plugin test fs.wasm --set fs.path=out", "--allow-dir")
	s.fails("sinkhost plugin test fs.wasm --only nothing-at-all", "no check")

	s.run("echo '{name: other, version: 2, abi: 1, sink_types: [append-only], guarantee: at-least-once}' > connector.yaml")
	s.fails("sinkhost plugin build", "--module")
	s.run("sinkhost plugin build --module fs.wasm\nsinkhost plugin inspect other.wasm", "other", "at-least-once")
}
