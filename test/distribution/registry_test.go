package distribution

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/test/ociserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

func TestPublishAndPull(t *testing.T) {
	d := newDesk(t)
	server := ociserver.Start(t, false)
	repo := server.Address + "/connectors/ledger"
	d.write("m.wasm", d.module(rig.Ledger, "1.0.0+x"))
	d.run(0, "plugin keygen a")
	d.run(0, "plugin keygen b")
	d.run(0, "plugin sign m.wasm --key a.key")
	wasm := d.read("m.wasm")
	d.run(1, "plugin publish m.wasm connectors/ledger:1", "names no registry")
	d.run(1, "plugin pull ledger:1", "names no registry")
	_, digest, _ := strings.Cut(strings.TrimSpace(d.run(0, "plugin publish m.wasm "+repo, repo+":1.0.0_x@")), "@sha256:")

	blob := func(digest string) []byte {
		text, err := os.ReadFile(server.Blob(strings.TrimPrefix(digest, "sha256:")))
		must(t, err)
		return text
	}
	var stored struct {
		MediaType string
		Config    struct{ MediaType, Digest string }
		Layers    []struct{ MediaType, Digest string }
	}
	must(t, json.Unmarshal(blob(digest), &stored))
	if stored.MediaType != "application/vnd.oci.image.manifest.v1+json" || stored.Config.MediaType != "application/vnd.wasm.config.v0+json" ||
		fmt.Sprint(stored.Layers) != "[{application/wasm sha256:"+sandbox.Digest(wasm)+"}]" {
		t.Fatalf("the registry has %+v", stored)
	}
	rig.WantWords(t, string(blob(stored.Config.Digest)), `"created":"`, `"architecture":"wasm"`, `"os":"wasip1"`, `"layerDigests":["`+stored.Layers[0].Digest+`"]`)

	d.run(1, "plugin pull "+repo, "names no version")
	d.run(1, "plugin pull "+repo+":2", "does not have it")
	d.run(1, "plugin pull "+repo+":1.0.0_x --plain-http=false", "allow that with --plain-http")
	d.run(1, "plugin pull "+repo+":1.0.0_x --trust-key b.pub", "not signed by a trusted key")
	d.wantNo("ledger.wasm")
	d.run(0, "plugin pull "+repo+":1.0.0_x --trust-key a.pub", digest)

	d.write("m.wasm", d.module(rig.Ledger, "2"))
	d.run(0, "plugin publish m.wasm "+repo+":1.0.0_x")
	d.run(0, "plugin pull "+repo+":1.0.0_x -o moved.wasm", "ledger 2")
	d.write("plugins/ledger.wasm", nil)
	d.run(0, "plugin pull "+repo+"@sha256:"+digest+" -o plugins")

	damaged := bytes.Clone(wasm)
	damaged[len(damaged)/2]++
	must(t, os.WriteFile(server.Blob(sandbox.Digest(wasm)), damaged, 0o600))
	d.run(1, "plugin pull "+repo+"@sha256:"+digest, "does not match its digest")
	if !bytes.Equal(d.read("ledger.wasm"), wasm) || !bytes.Equal(d.read("plugins/ledger.wasm"), wasm) {
		t.Error("what was pulled is not what was published")
	}
	d.wantNo(".sinkhost-*")
}

func TestLoginsAndAPrivateCA(t *testing.T) {
	d := newDesk(t)
	server := ociserver.Start(t, true)
	d.write("m.wasm", d.module(rig.Ledger, "1"))
	publish, pull := "plugin publish m.wasm "+server.Address+"/ledger", "plugin pull "+server.Address+"/ledger:1"
	d.run(1, publish, "if the registry has TLS, give --ca")
	d.run(1, publish+" --plain-http=false", "authority with --ca")
	publish, pull = publish+" --ca "+server.CA, pull+" --ca "+server.CA
	d.run(1, publish, "asks for a login", "docker login "+server.Address)
	login := func(host, password string) {
		d.write("docker/config.json", fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte(ociserver.User+":"+password))))
	}
	login("other.example", ociserver.Password)
	d.run(1, publish, "asks for a login")
	login(server.Address, "wrong")
	d.run(1, publish, "denies access")
	login(server.Address, ociserver.Password)
	d.run(0, publish)

	d.write("docker/config.json", []byte("{"))
	d.run(1, pull, "Docker's credentials", "config.json")
	d.write("docker/config.json", fmt.Appendf(nil, `{"credHelpers": {%q: "desk"}}`, server.Address))
	d.run(1, pull, "docker-credential-desk")
	d.write("bin/docker-credential-desk", fmt.Appendf(nil, "#!/bin/sh\necho '{\"Username\": %q, \"Secret\": %q}'\n", ociserver.User, ociserver.Password))
	d.env = append(d.env, "PATH="+d.path("bin"))
	if d.run(0, pull); !bytes.Equal(d.read("ledger.wasm"), d.read("m.wasm")) {
		t.Error("what was pulled is not what was published")
	}
}
