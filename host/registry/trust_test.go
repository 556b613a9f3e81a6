package registry

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"slices"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/trust"
	"github.com/sinkhost/sinkhost/test/pgserver"
)

var ours, theirs = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, 32)), ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, 32))

func signed(t *testing.T, name, version string, keys ...ed25519.PrivateKey) []byte {
	wasm := module(t, name, version)
	for _, key := range keys {
		var err error
		wasm, err = trust.Sign(wasm, key)
		must(t, err)
	}
	return wasm
}

func ruleOf(keys ...ed25519.PrivateKey) *trust.Rule {
	rule := &trust.Rule{}
	for _, key := range keys {
		rule.Keys = append(rule.Keys, trust.Public(key))
	}
	return rule
}

// require sets the rules of the host and of the tenant acme.
func (f *fixture) require(host, acme *trust.Rule) {
	policy := &trust.Policy{Host: host}
	if acme != nil {
		policy.Tenants = map[string]*trust.Rule{"acme": acme}
	}
	f.rules.Store(policy)
	f.Reconsider()
}

func (f *fixture) wantNothingCompiled() {
	f.t.Helper()
	if n := f.Compiled(); n > 0 {
		f.t.Fatalf("%d modules were compiled", n)
	}
}

const byHost, byAcme = "is not trusted by this host", `is not trusted by tenant "acme"`

func TestTrustInFolders(t *testing.T) {
	t.Parallel()
	f := start(t, "", map[string][]byte{"a.wasm": module(t, "a", "bundled")}, nil)
	f.require(ruleOf(ours), nil)
	f.stop()
	f.bundled = 1
	f.write("a.wasm", module(t, "a", "unsigned"))
	f.write("other.wasm", module(t, "b", "1", abi.Alias{Name: "bee"}))
	f.open()
	f.want("acme", "a", "a bundled")
	f.want("acme", "b", byHost)
	f.want("acme", "bee", byHost)
	f.write("c.wasm", signed(t, "c", "1", theirs))
	f.await("c", "signed only by "+trust.Abbreviate(ruleOf(theirs).Keys))
	if known, _, _ := f.Journal.Versions(t.Context()); len(known) != 1 {
		t.Errorf("the journal has %v", known)
	}
	f.wantNothingCompiled()
	must(t, f.use("a"))

	f.write("a.wasm", signed(t, "a", "2", theirs, ours))
	f.await("a", "a 2")
	f.write("a.wasm", bytes.Replace(signed(t, "a", "3", ours), []byte(`"3"`), []byte(`"4"`), 1))
	f.until("it is refused", func() bool { return bytes.Contains([]byte(f.refusals()), []byte("changed after it was signed")) })
	f.restart()
	f.want("acme", "a", "a 2")

	f.require(ruleOf(theirs), nil)
	f.await("c", "c 1")
	f.require(ruleOf(), nil)
	f.want("acme", "a", "a bundled")
	f.want("acme", "c", byHost)
}

func TestAFileShowsTheSignersThatTheJournalLacks(t *testing.T) {
	f := start(t, "", map[string][]byte{"c.wasm": signed(t, "c", "1", ours)})
	must(t, f.Journal.Amend(t.Context(), func(c *journal.Catalog) error {
		c.Versions[0].Signers = nil
		c.Arrive(c.Versions[0])
		return nil
	}))
	f.require(ruleOf(ours), nil)
	f.restart()
	must(t, f.use("c"))
}

func TestTrustAtAPush(t *testing.T) {
	f := start(t, "")
	f.require(ruleOf(ours), ruleOf(theirs))
	for _, c := range []struct {
		scope string
		wasm  []byte
		words string
	}{
		{"", module(t, "c", "1"), byHost + ": it has no valid signature; sign it"},
		{"", signed(t, "c", "1", theirs), byHost},
		{"", slices.Concat(signed(t, "c", "1", ours), []byte("\x00\x02\x01x")), "added after its signatures"},
		{"bolt", module(t, "c", "1"), byHost},
		{"acme", signed(t, "c", "1", theirs), byHost},
		{"acme", signed(t, "c", "1", ours), byAcme},
	} {
		_, err := f.Push(t.Context(), c.scope, "a test", c.wasm)
		wantError(t, err, c.words)
	}
	f.wantNothingCompiled()
	f.push("acme", signed(t, "c", "2", ours, theirs))
	f.want("acme", "c", "c 2")
}

func TestTrustInWhatTheJournalKept(t *testing.T) {
	f := start(t, "")
	first := f.push("", module(t, "c", "1"))
	f.push("", signed(t, "c", "2", ours))
	f.push("", signed(t, "c", "3", theirs))
	f.push("", signed(t, "c", "4", ours))
	f.push("", module(t, "c", "4"))
	last := f.push("", module(t, "c", "5"))
	f.require(ruleOf(ours), nil)
	f.restart()
	f.want("acme", "c", "c 4")
	f.want("acme", "c@4", "c 4")
	for _, pin := range []string{"c@3", "c@5", "c@sha256:" + last.Digest, last.Digest, "c@" + sandbox.Digest(module(t, "c", "4"))} {
		f.want("acme", pin, byHost)
	}
	defer f.Hold(first)()
	_, err := f.Module(t.Context(), first)
	wantError(t, err, byHost)
	_, err = f.Rollback(t.Context(), "", "a test", "c", "3")
	wantError(t, err, byHost)
	f.wantNothingCompiled()

	_, err = f.Rollback(t.Context(), "", "a test", "c", "")
	must(t, err)
	f.want("acme", "c", "c 2")
	f.require(ruleOf(theirs), nil)
	f.want("acme", "c", byHost)
	f.want("acme", "c@2", byHost)
	f.want("acme", "c@3", "c 3")
}

func TestATenantsKeysHoldForTheOperatorsModules(t *testing.T) {
	f := start(t, "")
	f.push("", signed(t, "c", "1", theirs))
	f.require(nil, ruleOf(theirs))
	f.push("", module(t, "c", "2"))
	f.push("", module(t, "d", "1"))
	for i := range 2 * keptVersions { // which must not push out the one that the tenant needs
		f.push("", module(t, "c", "2."+string(rune('a'+i))))
	}
	f.want("bolt", "c", "c 2.j")
	f.want("acme", "c", "c 1")
	f.want("acme", "c@2.j", byAcme)
	f.want("bolt", "d", "d 1")
	f.want("acme", "d", byAcme)
	versions, _ := f.List("acme")
	for _, v := range versions {
		if trusted := v.Manifest.Version == "1" && v.Name == "c"; v.Active != trusted || v.Untrusted == trusted {
			t.Errorf("%s is listed as %+v", v.Plugin, []bool{v.Active, v.Untrusted})
		}
	}
}

func TestTrustInAnotherHostsModules(t *testing.T) {
	t.Parallel()
	state := pgserver.NewDatabase(t).URL()
	lax, strict := start(t, state, map[string][]byte{"file.wasm": module(t, "file", "1")}), start(t, state)
	strict.require(ruleOf(ours), nil)
	must(t, lax.use("file"))
	lax.push("", signed(t, "c", "1", ours))
	lax.push("", module(t, "c", "2"))
	strict.await("c@2", byHost)
	strict.want("acme", "file", byHost)
	strict.want("acme", "c", "c 1")
	strict.wantNothingCompiled()
	must(t, strict.use("c"))

	wasm := module(t, "forged", "1")
	p, err := parse(wasm)
	must(t, err)
	p.State, p.Signers = journal.Ordered, ruleOf(ours).Keys
	must(t, lax.Journal.AmendWith(t.Context(), p.Digest, wasm, func(c *journal.Catalog, bytes journal.Bytes) error {
		c.Store(p.Version, bytes)
		return nil
	}))
	strict.await("forged", "forged 1")
	if err := strict.use("forged"); !errors.Is(err, ErrUnfit) {
		t.Errorf("a module that only the journal calls signed: %v", err)
	}
}
