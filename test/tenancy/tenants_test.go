package tenancy

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/rig"
)

const twoTenants = `
operator: {tokens: [$operator]}
tenants:
  acme: {tokens: [$acme, $spare], allow_dir: acme}
  bolt: {tokens: [$bolt], allow_dir: bolt}
`

var withFS = rig.Options{Connectors: []string{rig.FS}}

func TestOnlyATenantsTokenOpensAStream(t *testing.T) {
	t.Parallel()
	s := share(t, twoTenants, withFS)
	sink := client.Sink{Schema: notes, Properties: map[string]string{"connector": "fs", "fs.path": s.folder("acme")}}
	must(t, s.as("acme").Validate(t.Context(), sink))
	for reason, c := range map[string]*client.Client{"send a token": s.Client(), "unknown or revoked": s.as("evil"), "for the admin API": s.as("operator")} {
		_, err := c.OpenWriter(t.Context(), sink)
		rig.WantStatus(t, err, codes.Unauthenticated, reason)
		_, err = c.OpenCoordinator(t.Context(), sink)
		rig.WantStatus(t, err, codes.Unauthenticated, reason)
		rig.WantStatus(t, c.Validate(t.Context(), sink), codes.Unauthenticated, reason)
	}
	for _, dir := range []string{s.folder("acme"), s.Dir} {
		sink.Properties["fs.path"] = dir
		_, err := s.as("bolt").OpenWriter(t.Context(), sink)
		rig.WantStatus(t, err, codes.PermissionDenied, dir, "tenants.bolt.allow_dir")
	}
	rig.WantWords(t, s.api("operator").text("/v1/audit"), "access_denied", "grant_denied")
	if log := s.Log() + s.api("operator").text("/v1/audit"); strings.Contains(log, "sht_") || strings.Contains(log, "sho_") {
		t.Errorf("a token is logged: %s", log)
	}
}

func TestRevokingATokenEndsItsStreamsAlone(t *testing.T) {
	t.Parallel()
	s := share(t, twoTenants, withFS)
	revoked, kept := s.files(s.as("spare"), "acme", "revoked", 1), s.files(s.as("acme"), "acme", "kept", 1)
	revoked.stage()
	s.reloadAfter(func() {
		stdout, stderr, _ := s.Command("tenant", "revoke", s.tokens["spare"], "--config", s.configFile)
		rig.WantWords(t, stdout+stderr, `revoked a token of tenant "acme"`)
	})
	rig.WantStatus(t, revoked.coordinator.Commit(1, revoked.staged...), codes.Unauthenticated, "is revoked")
	err := tryEpoch(revoked.writers[0], 2, rowsOf(0, 1))
	rig.WantStatus(t, err, codes.Unauthenticated, "is revoked")
	kept.step()
	kept.check()

	var minted string
	s.reloadAfter(func() { minted, _, _ = s.Command("tenant", "token", "acme", "--config", s.configFile) })
	again := s.files(s.Client(client.WithToken(strings.TrimSpace(minted))), "acme", "revoked", 1)
	must(t, again.coordinator.Commit(1, revoked.staged...))
	revoked.check()
}

func TestABadEditIsRefused(t *testing.T) {
	t.Parallel()
	s := share(t, twoTenants, withFS)
	j := s.files(s.as("acme"), "acme", "s", 1)
	for _, c := range [][2]string{
		{twoTenants + "  [", "line 6"},
		{"", "no settings"},
		{"operator: {tokens: $operator}", "needs a restart"},
		{strings.Replace(twoTenants, "allow_dir: bolt", "allow_dir: acme/inner", 1), "overlaps"},
		{strings.Replace(twoTenants, "allow_dir: bolt", "listen: "+s.Address, 1), "address already in use"},
		{strings.Replace(twoTenants, "allow_dir: bolt", "listen: '0.0.0.0:0'", 1), "--allow-unauthenticated"},
	} {
		s.edit(c[0])
		rig.WantWords(t, s.api("operator").text("/v1/tenants"), "config_error", c[1])
		j.step()
	}
	rig.WantWords(t, s.api("operator").text("/metrics"), "sinkhost_config_refused 1")
	s.edit(twoTenants)
	rig.WantWords(t, s.api("operator").text("/metrics"), "sinkhost_config_refused 0")
	j.check()
}

func TestGrantsChangeUnderOpenStreams(t *testing.T) {
	t.Parallel()
	wide := strings.Replace(twoTenants, "allow_dir: acme", "allow_dir: [acme, more]", 1)
	s := share(t, wide, withFS)
	kept, lost := s.files(s.as("acme"), "acme", "kept", 2), s.files(s.as("acme"), "more", "lost", 1)
	kept.stage()
	lost.step()
	s.edit(twoTenants)
	kept.step()
	kept.check()
	rig.WantStatus(t, lost.tryStage(), codes.PermissionDenied, "tenants.acme.allow_dir")
}

func TestATenantSeesOnlyItsOwn(t *testing.T) {
	t.Parallel()
	s := share(t, twoTenants, rig.Options{Connectors: []string{rig.FS, rig.Ledger}})
	acme, bolt, book := s.api("acme"), s.api("bolt"), rig.NewBook(t, s.folder("acme"))
	digest := acme.push(version(t, rig.FS, "confidential"))
	own, other := s.files(s.as("acme"), "acme", "same", 1), s.files(s.as("bolt"), "bolt", "same", 1)
	own.stage()
	other.stage()
	want(t, "the tenant's version", acme.running("same"), []string{"confidential"})
	want(t, "the other's version", bolt.running("same"), []string{"1.0.0"})
	var all admin.Tenants
	must(t, s.api("operator").Get(t.Context(), "/v1/tenants", &all))
	modules := map[string]float64{}
	for _, shown := range all.Tenants {
		modules[shown.Name] = shown.Quotas["modules"].Used
	}
	want(t, "modules in use", modules, map[string]float64{"acme": 1, "bolt": 0})
	openJob(t, s.as("acme"), client.Sink{Name: "confidential", Schema: notes, Properties: book.Properties()}, book.Path, 1).step()

	for _, path := range []string{"/v1/plugins?all=true", "/v1/sinks", "/v1/timelines", "/v1/tenants", "/v1/logs", "/v1/audit", "/metrics"} {
		if text := bolt.text(path); strings.Contains(text, "confidential") || strings.Contains(text, "acme") || strings.Contains(text, digest) {
			t.Errorf("%s shows another tenant: %s", path, text)
		}
		rig.WantWords(t, acme.text(path), "acme")
		if path != "/v1/logs" {
			rig.WantWords(t, s.api("operator").text(path), "acme")
		}
	}
	timeline, err := acme.Find(t.Context(), "confidential")
	must(t, err)
	base, asBolt := "http://"+s.Admin, []string{"Authorization", "Bearer " + s.tokens["bolt"]}
	for route, code := range map[string]int{
		"GET " + timeline: 404, "GET " + timeline + "/dead-letters": 404, "POST " + timeline + "/forget": 404, "POST " + timeline + "/skip": 404,
		"POST " + timeline + "/dead-letters/feed": 404, "POST " + timeline + "/dead-letters/discard": 404,
		"GET /v1/logs?tenant=acme": 403, "POST /v1/plugins?tenant=acme": 403, "POST /v1/plugins/fs/rollback": 404, "DELETE /v1/plugins/fs": 404,
	} {
		method, path, _ := strings.Cut(route, " ")
		got, _ := status(t, method, base+path, asBolt...)
		want(t, route, got, code)
		got, _ = status(t, method, base+path)
		want(t, route+" without a token", got, http.StatusUnauthorized)
	}

	rig.WantStatus(t, other.coordinator.Commit(1, own.staged...), codes.FailedPrecondition, "belongs to another sink")
	must(t, own.tryCommit())
	own.check()
	want(t, "rows of the refused commit", len(rig.Lines(t, other.dir)), 0)
	rig.WantWords(t, s.Ask("tenant", "logs", "--token", s.tokens["operator"], "--tenant", "bolt"), "stream failed", "belongs to another sink")
}

func TestATenantsOwnListener(t *testing.T) {
	t.Parallel()
	s := share(t, twoTenants, rig.Options{Connectors: []string{rig.FS, rig.Probe}})
	s.edit(strings.NewReplacer("allow_dir: acme", "allow_dir: acme, listen: '127.0.0.1:0'", "allow_dir: bolt", "allow_net: '127.0.0.1:*'").Replace(twoTenants))
	var own admin.Tenants
	must(t, s.api("acme").Get(t.Context(), "/v1/tenants", &own))
	c, err := client.Dial(own.Tenants[0].Listen)
	must(t, err)
	defer c.Close()
	j := s.files(c, "acme", "s", 1)
	j.step()
	j.check()
	for _, address := range []string{own.Tenants[0].Listen, s.Address, s.Admin} {
		rig.WantStatus(t, s.probe("bolt", "do=echo", "address="+address), codes.PermissionDenied, address)
	}
	s.edit(twoTenants)
	rig.WantStatus(t, j.tryStage(), codes.Unauthenticated, "is revoked")
}

func TestTLSAndClientCertificates(t *testing.T) {
	t.Parallel()
	dir, ca, stranger := t.TempDir(), certs.NewCA(), certs.NewCA()
	save := func(name, text string) string {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	server, boss := ca.Server(), ca.Client("boss")
	config := fmt.Sprintf("tls: {certificate: %s, key: %s, client_ca: %s}\n", save("cert", server.Certificate), save("key", server.Key), save("ca", ca.PEM)) + `
operator: {certificates: boss}
tenants:
  acme: {certificates: [acme.example], allow_dir: acme}
  bolt: {tokens: $bolt, allow_dir: bolt}
`
	s := share(t, config, withFS)
	secure := func(pairs ...certs.Pair) grpc.DialOption {
		settings := &tls.Config{RootCAs: x509.NewCertPool()}
		settings.RootCAs.AppendCertsFromPEM([]byte(ca.PEM))
		for _, pair := range pairs {
			certificate, err := tls.X509KeyPair([]byte(pair.Certificate), []byte(pair.Key))
			must(t, err)
			settings.Certificates = append(settings.Certificates, certificate)
		}
		return grpc.WithTransportCredentials(credentials.NewTLS(settings))
	}
	byCertificate := s.files(s.Client(secure(ca.Client("acme.example"))), "acme", "s", 1)
	byToken := s.files(s.Client(secure(), client.WithToken(s.tokens["bolt"])), "bolt", "s", 1)
	byCertificate.step()
	for reason, pair := range map[string]certs.Pair{"unknown authority": stranger.Client("acme.example"), "no tenant has": ca.Client("nobody"), "incompatible key usage": ca.Server("acme.example")} {
		rig.WantStatus(t, s.Client(secure(pair)).Validate(t.Context(), client.Sink{Schema: notes}), codes.Unauthenticated, reason)
	}
	rig.WantStatus(t, s.as("bolt").Validate(t.Context(), client.Sink{Schema: notes}), codes.Unavailable)
	rig.WantWords(t, s.Ask("tenant", "list", "--ca", filepath.Join(dir, "ca"), "--cert", save("boss", boss.Certificate), "--key", save("boss-key", boss.Key)), "acme", "bolt")
	_, stderr, _ := s.Command("tenant", "list", "--admin", s.Admin)
	rig.WantWords(t, stderr, "serves TLS")

	s.reloadAfter(func() { save("ca", stranger.PEM) })
	rig.WantStatus(t, byCertificate.tryStage(), codes.Unauthenticated, "is revoked")
	byToken.step()
	byToken.check()
}

func TestListeningBeyondLoopbackNeedsCredentialsOrAFlag(t *testing.T) {
	t.Parallel()
	h := rig.Start(t, rig.Options{})
	for flag, other := range map[string]string{"--listen": "--admin", "--admin": "--listen"} {
		_, stderr, exit := h.Command("serve", "--data", t.TempDir(), "--cache", "", flag, "0.0.0.0:0", other, "127.0.0.1:0")
		want(t, "the exit status", exit, 1)
		rig.WantWords(t, stderr, flag, "--allow-unauthenticated")
	}
}

func TestWebPagesAreKeptOut(t *testing.T) {
	t.Parallel()
	s := share(t, "admin_hosts: [sinkhost.example]", rig.Options{})
	for _, route := range []string{"GET /v1/plugins", "GET /metrics", "POST /v1/plugins/fs/rollback"} {
		method, path, _ := strings.Cut(route, " ")
		for _, c := range []struct {
			headers []string
			refused bool
		}{
			{nil, false},
			{[]string{"Host", "localhost:1"}, false},
			{[]string{"Host", "Sinkhost.Example:443"}, false},
			{[]string{"Origin", "http://" + s.Admin}, false},
			{[]string{"Host", "evil.example"}, true},
			{[]string{"Host", "localhost.evil.example"}, true},
			{[]string{"Origin", "http://evil.example"}, true},
			{[]string{"Origin", "null"}, true},
			{[]string{"Sec-Fetch-Site", "cross-site"}, true},
			{[]string{"Sec-Fetch-Site", "same-site"}, true},
		} {
			code, body := status(t, method, "http://"+s.Admin+path, c.headers...)
			want(t, fmt.Sprint(route, c.headers, body), code == http.StatusForbidden, c.refused)
		}
	}
}

func TestMetricsByTenantAndSink(t *testing.T) {
	t.Parallel()
	s := share(t, twoTenants, rig.Options{Connectors: []string{rig.Ledger, rig.Probe}})
	book := rig.NewBook(t, s.folder("acme"))
	j := openJob(t, s.as("acme"), client.Sink{ID: 7, Database: "db", Name: "a \"b\"\n", Schema: notes, Properties: book.Properties("commit.mode=coordinated")}, book.Path, 2)
	book.Fail("barrier", "panic")
	j.step()
	rig.WantStatus(t, s.probe("acme", "do=read", "path="+s.configFile), codes.PermissionDenied)
	const labels = `{database="db",sink="a \"b\"\n",sink_id="7",tenant="acme"}`
	metrics := s.api("operator").text("/metrics")
	rig.WantWords(t, metrics, "sinkhost_rows_total"+labels+" 80", "sinkhost_traps_total"+labels+" 1", "sinkhost_retries_total"+labels+" 1",
		"sinkhost_commit_seconds_count"+labels+" 1", "sinkhost_checkpoint_seconds_count"+labels+" 2", `sinkhost_quota_limit{quota="streams",tenant="bolt"} 128`,
		`sinkhost_denials_total{database="",sink="probe of TestMetricsByTenantAndSink",sink_id="0",tenant="acme"} 1`, "go_goroutines")
	for _, name := range []string{"bytes_total", "cpu_seconds_total", "memory_bytes"} {
		if !strings.Contains(metrics, "sinkhost_"+name+labels) || strings.Contains(metrics, "sinkhost_"+name+labels+" 0\n") {
			t.Errorf("%s is missing or 0", name)
		}
	}
	rig.WantWords(t, s.Ask("tenant", "quotas", "--token", s.tokens["acme"]), "acme    streams               128 ")
}
