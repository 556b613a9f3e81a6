package tenancy

import (
	"crypto/ed25519"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/trust"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/rig"
)

func seededKey(seed string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed([]byte(strings.Repeat(seed, 32)))
}

var oldKey, newKey = seededKey("o"), seededKey("n")

func sign(t *testing.T, wasm []byte, key ed25519.PrivateKey) []byte {
	wasm, err := trust.Sign(wasm, key)
	must(t, err)
	return wasm
}

// trusting is a configuration in which acme requires one of the keys.
func trusting(keys ...ed25519.PrivateKey) string {
	var names []string
	for _, key := range keys {
		names = append(names, string(trust.Public(key)))
	}
	return fmt.Sprintf(`
operator: {tokens: $operator}
tenants:
  acme: {tokens: $acme, allow_dir: acme, trust_keys: [%s]}
  bolt: {tokens: $bolt, allow_dir: bolt}`, strings.Join(names, ", "))
}

// startTrusting opens a job of acme's on the operator's version v1 of the ledger, which has the old key's signature.
func startTrusting(t *testing.T, writers int, properties ...string) (*shared, *swapping) {
	h := share(t, trusting(oldKey, newKey), rig.Options{})
	s := &swapping{host: h.Host, api: h.api("operator"), book: rig.NewBook(t, h.folder("acme"))}
	s.push(sign(t, ledger(t, "v1"), oldKey))
	s.sink = client.Sink{Name: "s", Schema: notes, Properties: s.book.Properties(append([]string{"commit.mode=coordinated"}, properties...)...)}
	s.job = openJob(t, h.as("acme"), s.sink, s.book.Path, writers)
	s.step()
	return h, s
}

// wantSilent fails if a version makes any call from now until the test ends.
func (s *swapping) wantSilent(version string) {
	calls := func() int { return strings.Count(strings.Join(s.book.Calls(""), "\n"), "by "+version+":") }
	before := calls()
	s.job.t.Cleanup(func() { want(s.job.t, "the calls of "+version, calls(), before) })
}

func (s *swapping) awaitDrops(n int) {
	rig.Eventually(s.job.t, "the instances are closed", func() bool { return len(s.book.Calls("drop by v1")) == n })
}

func TestStreamsLeaveAVersionWhoseKeyIsRemoved(t *testing.T) {
	t.Parallel()
	h, s := startTrusting(t, 2)
	s.push(ledger(t, "unsigned"))
	s.push(sign(t, ledger(t, "v2"), newKey))
	s.push(sign(t, ledger(t, "v3"), oldKey))
	s.push(ledger(t, "unsigned2"))
	s.step()
	s.wantRunning("v3", "v3")
	s.stage()
	h.edit(trusting(newKey))
	must(t, s.tryCommit())
	want(t, "who committed the stages of v3", s.lastBy("commit"), "v2")
	s.step()
	s.wantRunning("v2", "v2")
	s.check()
	rig.WantWords(t, h.api("acme").text("/v1/plugins?all=true"), `"untrusted"`, string(trust.Public(newKey)))
	rig.WantWords(t, h.api("acme").text("/v1/audit"), "module_refused", `is not trusted by tenant \"acme\"`)
	rig.WantWords(t, h.Ask("plugin", "list", "--token", h.tokens["acme"]), "ledger  v2", trust.Abbreviate([]trust.Key{trust.Public(newKey)}))
	rig.WantWords(t, h.Ask("plugin", "list", "--token", h.tokens["bolt"]), "ledger  unsigned2")
	wantError(t, h.api("acme").tryPush(ledger(t, "own")), "ledger own", "no valid signature", "sinkhost plugin sign")
}

// Each batch is published at once, so an epoch that was cut short would be doubled.
func TestAnOpenEpochEndsOnTheVersionThatBeganIt(t *testing.T) {
	t.Parallel()
	h, s := startTrusting(t, 1, "commit.mode=local", "write_through=true", "write.batch.size=1")
	s.epoch++
	must(t, s.writers[0].Write(s.epoch, rowsOf(s.sent, 5)))
	s.sent += 5
	rig.Eventually(t, "the rows are visible", func() bool { return len(rig.Lines(t, s.book.Path)) == s.sent })
	h.edit(trusting())
	must(t, tryEpoch(s.writers[0], s.epoch, rowsOf(s.sent, 5)))
	s.sent += 5
	s.awaitDrops(1)
	s.wantSilent("v1")
	rig.WantStatus(t, tryEpoch(s.writers[0], s.epoch+1, rowsOf(s.sent, 5)), codes.PermissionDenied, "ledger v1", "not trusted")

	s.push(sign(t, ledger(t, "v2"), newKey))
	h.edit(trusting(newKey))
	s.open(h.as("acme"), s.sink, 1)
	s.step()
	s.check()
}

func TestStagesWaitForATrustedVersion(t *testing.T) {
	t.Parallel()
	h, s := startTrusting(t, 2)
	s.stage()
	staged := s.staged
	h.edit(trusting(newKey))
	s.awaitDrops(3)
	s.wantSilent("v1")
	wantError(t, s.tryCommit(), "ledger v1", "not trusted")
	reopen := func(properties ...string) error {
		sink := s.sink
		sink.Properties = rig.With(maps.Clone(sink.Properties), properties...)
		var err error
		s.coordinator, err = h.as("acme").OpenCoordinator(t.Context(), sink)
		return err
	}
	rig.WantStatus(t, reopen(), codes.PermissionDenied, "not trusted")
	s.push(sign(t, ledger(t, "weaker", func(m *abi.Manifest) { m.Guarantee = abi.AtLeastOnce }), newKey))
	wantError(t, reopen("commit.mode="), "at-least-once", "ledger v1", "not trusted")
	s.push(sign(t, ledger(t, "v2", newFormat(2)), newKey))
	wantError(t, reopen(), "staged in format 1", "ledger v1", "not trusted")
	rig.WantStatus(t, reopen("connector=ledger@v1"), codes.PermissionDenied, "not trusted")

	s.push(sign(t, ledger(t, "v3"), newKey))
	s.open(h.as("acme"), s.sink, 2)
	must(t, s.coordinator.Commit(s.epoch, staged...))
	s.step()
	s.check()
}

func TestAnUntrustedVersionNeitherAbortsNorIsGoneBackTo(t *testing.T) {
	t.Parallel()
	h, s := startTrusting(t, 2)
	s.stage()
	s.sent, s.staged = s.sent-80, nil // the client gives that epoch up
	h.Kill()
	s.wantSilent("v1")
	h.write(trusting(newKey))
	h.Launch()
	s.api = h.api("operator")
	s.push(sign(t, ledger(t, "broken", withDefault("fails", "open:fatal")), newKey))
	_, err := h.as("acme").OpenWriter(t.Context(), s.sink)
	wantError(t, err, "fails in open")
	s.push(sign(t, ledger(t, "v2", newFormat(2)), newKey))
	s.open(h.as("acme"), s.sink, 2)
	s.step()
	s.step()
	want(t, "who aborted the stages of v1", s.lastBy("abort"), "v2")
	s.check()
}

func TestTheHostsKeys(t *testing.T) {
	t.Parallel()
	const tenants = "\ntenants: {acme: {tokens: $acme}}\noperator: {tokens: $operator}"
	key, _, public, err := trust.Generate()
	must(t, err)
	s := share(t, "trust_keys: "+string(trust.Public(oldKey))+tenants, rig.Options{})
	wantError(t, s.api("operator").tryPush(ledger(t, "v1")), "not trusted by this host", "--trust-key")
	wantError(t, s.api("acme").tryPush(sign(t, ledger(t, "v1"), newKey)), "not trusted by this host", "signed only by")
	s.api("operator").push(sign(t, ledger(t, "v1"), oldKey))

	s.edit(tenants)
	rig.WantWords(t, s.api("operator").text("/v1/tenants"), "without trust_keys any module could run")
	s.edit("trust_keys: missing.pub" + tenants)
	rig.WantWords(t, s.api("operator").text("/v1/tenants"), "line 1: trust_keys", "missing.pub")
	s.reloadAfter(func() { must(t, os.WriteFile(filepath.Join(s.dir, "missing.pub"), public, 0o600)) })
	rig.WantWords(t, s.api("operator").text("/v1/plugins"), `"plugins": []`, "ledger v1", "not trusted")

	s.Kill()
	s.Launch("SINKHOST_TRUST_KEY=" + string(key) + "," + string(trust.Public(oldKey)))
	rig.WantWords(t, s.api("operator").text("/v1/plugins"), `"state": "active"`)
	rig.WantWords(t, s.api("operator").text("/v1/audit"), "module_refused")
}
