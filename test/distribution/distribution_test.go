// Package distribution tests, on the real binary, how a module is tried out, signed, inspected and shipped.
package distribution

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
)

var must = rig.Must

// desk is a folder in which the binary is run.
type desk struct {
	t           *testing.T
	dir, binary string
	env         []string
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	binary, err := built.Program("cmd/sinkhost")
	must(t, err)
	d := &desk{t: t, dir: t.TempDir(), binary: binary}
	d.env = []string{"DOCKER_CONFIG=" + d.path("docker"), "SINKHOST_CACHE=" + built.Cache(), "SINKHOST_DATA=" + d.path("data")}
	d.env = append(d.env, "SINKHOST_ALLOW_DIR="+d.dir) // the ledger renames from one of its folders to the other
	return d
}

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) write(name string, content []byte) {
	must(d.t, os.MkdirAll(filepath.Dir(d.path(name)), 0o755))
	must(d.t, os.WriteFile(d.path(name), content, 0o755))
}

func (d *desk) read(name string) []byte {
	d.t.Helper()
	content, err := os.ReadFile(d.path(name))
	must(d.t, err)
	return content
}

func (d *desk) wantNo(pattern string) {
	d.t.Helper()
	if found, _ := filepath.Glob(d.path(pattern)); len(found) > 0 {
		d.t.Fatalf("there is %v", found)
	}
}

// run splits a command at its spaces, and checks its exit status and what it prints.
func (d *desk) run(exit int, command string, words ...string) string {
	d.t.Helper()
	cmd := exec.CommandContext(d.t.Context(), d.binary, strings.Fields(command)...)
	cmd.Dir, cmd.Env = d.dir, append(os.Environ(), d.env...)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != exit {
		d.t.Fatalf("sinkhost %s: %v, want status %d\n%s", command, err, exit, output)
	}
	rig.WantWords(d.t, string(output), words...)
	return string(output)
}

// module returns a version of the connector in a folder of the checkout.
func (d *desk) module(dir, version string, changes ...func(*abi.Manifest)) []byte {
	wasm, err := built.Version(dir, version, changes...)
	must(d.t, err)
	return wasm
}

func TestSigning(t *testing.T) {
	d := newDesk(t)
	unsigned := d.module(rig.Ledger, "1.0.0")
	d.write("m.wasm", unsigned)
	made := strings.Fields(d.run(0, "plugin keygen a"))
	key, private := made[len(made)-1], d.read("a.key")
	if info, err := os.Stat(d.path("a.key")); err != nil || info.Mode() != 0o600 {
		t.Fatalf("the private key is %v, %v", info, err)
	}
	d.run(1, "plugin keygen a", "never overwritten")
	d.write("c.pub", nil)
	d.run(1, "plugin keygen c", "never overwritten")
	d.wantNo("c.key")
	d.run(0, "plugin keygen b")

	d.run(1, "plugin verify m.wasm --trust-key a.pub", "no valid signature")
	d.run(1, "plugin sign m.wasm --key a.pub", "is a public key")
	d.run(1, "plugin sign m.wasm --key a.key -o a.key", "no module")
	d.run(0, "plugin sign m.wasm --key a.key -o s.wasm", key)
	if !bytes.Equal(d.read("m.wasm"), unsigned) || !bytes.Equal(d.read("a.key"), private) {
		t.Fatal("the module or the key has changed")
	}
	d.run(2, "plugin verify s.wasm", "give --trust-key")
	d.run(1, "plugin verify s.wasm --trust-key a.key", "holds a private key")
	d.run(1, "plugin verify s.wasm --trust-key b.pub", "signed only by "+key[:20])
	d.run(0, "plugin sign s.wasm --key b.key")
	d.run(0, "plugin verify s.wasm --trust-key b.pub")
	d.run(0, "plugin verify s.wasm --trust-key "+key, "ledger 1.0.0", key)
	d.run(0, "plugin inspect s.wasm", "Signed by", key)

	d.write("m.wasm", bytes.Replace(d.read("s.wasm"), []byte(`"version":"1.0.0"`), []byte(`"version":"1.0.1"`), 1))
	d.run(1, "plugin verify m.wasm --trust-key a.pub", "changed after it was signed")
	d.run(0, "plugin inspect m.wasm", "nobody: it was changed after it was signed")
	d.env = append(d.env, "SINKHOST_DATA=")
	d.run(0, "plugin list --plugins . --trust-key a.pub", "ledger  1.0.0", key[:20], "Refused:", "m.wasm")
	d.wantNo(".sinkhost-*")
}

func TestInspect(t *testing.T) {
	d := newDesk(t)
	wasm := d.module(rig.Probe, "2.1.0", func(m *abi.Manifest) {
		m.Addresses = []string{"api.example:443", "*:*", "x:1; it's"}
		m.Properties = []abi.Property{
			{Name: "url", Type: abi.AddressProperty, Required: true}, {Name: "spill", Type: abi.FolderProperty}, {Name: "password", Secret: true},
		}
	})
	d.write("m.wasm", wasm)
	rig.WantWords(t, strings.Join(strings.Fields(d.run(0, "plugin inspect m.wasm")), " "),
		"probe 2.1.0", sandbox.Digest(wasm), "Signed by nobody", "exactly-once", "Can use network, files", "sink_settle",
		"url address, required", "password string, secret", "--allow-net api.example:443 always", "--allow-net '*:*' always; this is MANY",
		`--allow-net 'x:1; it'\''s'`, "--allow-net HOST:PORT for url", "--allow-dir FOLDER for spill")
	var shown struct {
		Name, SHA256, Path, Problem string
		Size                        int
		Properties, Grants          []any
		Memory                      int `json:"initial_memory"`
	}
	must(t, json.Unmarshal([]byte(d.run(0, "plugin inspect m.wasm --json")), &shown))
	if shown.Name != "probe" || shown.SHA256 != sandbox.Digest(wasm) || shown.Size != len(wasm) || shown.Path != "m.wasm" ||
		shown.Problem != "" || len(shown.Properties) != 3 || len(shown.Grants) != 5 || shown.Memory < 1<<20 {
		t.Errorf("got %+v", shown)
	}

	const nasty = "a\x1b[2J\r\n\a\x7f\u009b\u202ez"
	// One type, one import with that name, and 600 MiB of memory.
	imports := "\x01\x03env" + string(rune(len(nasty))) + nasty + "\x00\x00"
	code := slices.Concat([]byte("\x00asm\x01\x00\x00\x00\x01\x04\x01\x60\x00\x00\x02"), []byte{byte(len(imports))}, []byte(imports+"\x05\x04\x01\x00\x80\x4b"))
	wasm, err := manifest.Embed(code, &abi.Manifest{
		Name: "odd", Version: "1", ABI: abi.Version, Guarantee: abi.AtLeastOnce, SinkTypes: []abi.SinkType{abi.Upsert},
		Description: nasty, Addresses: []string{nasty}, Features: []abi.Feature{nasty}, Aliases: []abi.Alias{{Name: "x", Property: nasty, Prefix: nasty}},
		Properties: []abi.Property{{Name: nasty, Type: abi.AddressProperty, Default: nasty, Description: nasty}},
	})
	must(t, err)
	d.write("odd.wasm", wasm)
	text := d.run(0, "plugin inspect odd.wasm", "Missing imports", "env.a", "Cannot run here", "nothing but", "--max-memory 600MiB")
	asJSON := d.run(0, "plugin inspect odd.wasm --json")
	if strings.ContainsFunc(text+asJSON, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) || strings.Contains(text, "\nz") {
		t.Errorf("the module steers the terminal: %q", text+asJSON)
	}
	var odd abi.Manifest
	if must(t, json.Unmarshal([]byte(asJSON), &odd)); odd.Description != nasty {
		t.Errorf("the JSON has the description %q", odd.Description)
	}
}
