package tenant

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/grant/quota"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func options(t *testing.T, text string) Config {
	dir, log := t.TempDir(), slog.New(slog.DiscardHandler)
	events, err := audit.Open(t.TempDir(), log)
	must(t, errors.Join(err, os.WriteFile(filepath.Join(dir, "sinkhost.yaml"), []byte(text), 0o640)))
	return Config{
		File: filepath.Join(dir, "sinkhost.yaml"), InstanceMemory: 512 << 20, CallTime: time.Minute, Audit: events, Log: log,
		Stored: func(context.Context, string) (int64, error) { return 0, nil },
	}
}

func open(t *testing.T, text string) *Directory {
	t.Helper()
	d, err := Open(options(t, text))
	must(t, err)
	return d
}

func (d *Directory) rewrite(t *testing.T, text string) {
	t.Helper()
	must(t, os.WriteFile(d.options.File, []byte(text), 0o600))
	d.reload(func() {})
	must(t, d.Refusal())
}

var someHash = hashOf(nil)

func TestBadConfigurations(t *testing.T) {
	withSecret := func(body string) string { return "tenants:\n  a:\n    secrets:\n      key: " + body }
	for text, words := range map[string]string{
		"tenant: {}":                      `line 1: there is no setting "tenant"; the nearest is "tenants"`,
		"# nothing":                       "no settings",
		"---":                             "no settings",
		"tenants:":                        "name a tenant",
		"tenants: [a]":                    "tenants: expected NAME: VALUE",
		"tenants: {Acme: }":               "lower-case",
		"tenants:\n  a:\n  a:":            `line 3: tenants: "a" is given twice`,
		"tenants: {a: }\n---\ntenants:":   "second document",
		"tenants: {a: {listen: 50061}}":   "write HOST:PORT",
		"tenants: {a: {allow_net: db}}":   `tenants.a.allow_net "db"`,
		"tenants: {a: {tokens: hunter2}}": "never the token",
		"tenants: {a: {allow_dir: x}, b: {allow_dir: x/y}}":                              "overlaps",
		"tenants: {a: {certificates: a}}":                                                "need tls",
		"tenants: {a: {quotas: {memroy: 1GiB}}}":                                         `the nearest is "memory"`,
		"tenants: {a: {quotas: {cpu: lots}}}":                                            "number of cores",
		"defaults: {instance_memory: 3GiB}":                                              "above the maximum of 2GiB",
		"ceiling: {memory: 1GiB}\ntenants: {a: {quotas: {memory: 2GiB}}}":                "tenants.a.quotas: memory of 2GiB is above the ceiling of 1GiB",
		"operator: {tokens: " + someHash + "}\ntenants: {a: {tokens: " + someHash + "}}": "the operator has this one too",
		"tls: {certificate: missing.pem, key: missing.pem}":                              "no such file",
		"tls: {key: '-----BEGIN hunter2'}":                                               "not its text",
		withSecret("hunter2"):                                                            "line 4: tenants.a.secrets.key: expected",
		withSecret("{hunter2}"):                                                          "unknown setting",
		withSecret("{value: *hunter2}"):                                                  "quote a value",
		withSecret("{value: &hunter2 }"):                                                 "quote a value",
		withSecret("{value: !hunter2 }"):                                                 "quote a value",
		withSecret("{value: [hunter2]}"):                                                 "expected one value",
		withSecret("{value: hunter2, env: X}"):                                           "one of value, file and env",
		withSecret("{env: SINKHOST_TEST_UNSET}"):                                         "not set",
		withSecret("{file: .}"):                                                          "not a regular file",
		withSecret("{value: hunter2, addresses: db}"):                                    "write HOST:PORT",
	} {
		if _, err := Open(options(t, text)); err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, words)
		}
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("admin_hosts: &a [x]\nceiling: {cpu: 2}\ntenants:\n  a: {allow_net: *a, quotas: {disk: 1GB}, secrets: {k: {value: v, addresses: ['a:1']}}}")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, `/\`) || strings.Contains(text, "..") {
			t.Skip("it could name a file")
		}
		c := newConfig()
		c.dir = "/nonexistent"
		if err := c.parse([]byte(text)); err != nil && err.Error() == "" {
			t.Error("an error without a reason")
		}
	})
}

func TestQuotasComeInLayers(t *testing.T) {
	d := open(t, "ceiling: {connections: 10}\ndefaults: {streams: 5}\ntenants: {a: , b: {quotas: {streams: 7, cpu: 0.25, disk: unlimited}}}")
	for _, c := range []struct {
		tenant string
		kind   quota.Kind
		want   int64
	}{
		{"a", quota.Streams, 5}, {"b", quota.Streams, 7}, {"a", quota.Connections, 10}, {"b", quota.CPU, 25e7},
		{"a", quota.Disk, 100 << 30}, {"b", quota.Disk, quota.Unlimited}, {"a", quota.CallTime, 60e9},
	} {
		if got := d.Named(c.tenant).Account.Limit(c.kind); got != c.want {
			t.Errorf("%s of %s is %d, want %d", c.kind, c.tenant, got, c.want)
		}
	}
	if d.Named(Default) != nil || open(t, "admin_hosts: []").Named(Default).Account.Limit(quota.Memory) != quota.Unlimited {
		t.Error("the anonymous tenant is there with tenants, or limited without")
	}
}

func TestOnlyWhatIsTakenAwayStopsConnectors(t *testing.T) {
	const base = "tenants: {b: , a: {allow_net: ['db:1'], allow_dir: [x], secrets: {k: {value: one, addresses: ['db:1']}}}}"
	for _, c := range []struct {
		from, to string
		revoked  bool
	}{
		{"allow_net: [", "allow_net: ['more:1', ", false}, {"[x]", "[x, y]", false}, {"secrets: {", "secrets: {j: {value: two}, ", false},
		{"b: ,", "b: {quotas: {streams: 1}},", false},
		{"allow_net: ['db:1']", "allow_net: []", true}, {"[x]", "[x/y]", true}, {"one", "two", true}, {"addresses: ['db:1']", "addresses: []", true},
		{" a:", " c:", true},
	} {
		d := open(t, base)
		access := d.Named("a").Access()
		d.rewrite(t, strings.Replace(base, c.from, c.to, 1))
		if revoked := access.Revoked.Err() != nil; revoked != c.revoked || d.Named("b").Access().Revoked.Err() != nil {
			t.Errorf("%q to %q: revoked is %t", c.from, c.to, revoked)
		}
	}
}

func TestTheConfigurationAndItsFilesAreNeverGranted(t *testing.T) {
	config := options(t, "tenants: {a: {allow_dir: ., secrets: {k: {file: key}}}}")
	dir := filepath.Dir(config.File)
	for _, name := range []string{"key", "other"} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte("\uFEFFhunter2\r\n"), 0o600))
	}
	d, err := Open(config)
	must(t, err)
	folders := d.Named("a").Access().Grants.Folders()
	defer folders.Close()
	for name, denied := range map[string]bool{"sinkhost.yaml": true, "key": true, "other": false} {
		if _, err := folders.ReadFile(filepath.Join(dir, name)); (abi.KindOf(err) == abi.Denied) != denied {
			t.Errorf("reading %s: %v", name, err)
		}
	}
	revealed, err := d.Named("a").Access().Reveal(map[string]string{"p": "${secret:k}/${secret:k} ${HOME} ${secret:"})
	if got := revealed.Properties["p"]; err != nil || got != "hunter2/hunter2 ${HOME} ${secret:" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTokensAreEditedInPlace(t *testing.T) {
	for _, text := range []string{
		"# kept", "# kept\ntenants:\n", "tenants: {} # kept", "tenants:\n  '123':\n    tokens: # kept\n", "tenants:\n  123: # kept\n", "# kept\ntenants: {'123': {tokens: " + someHash + "}}",
		"tenants:\n  '123':\n    tokens: [" + someHash + "]\n    # kept\n    secrets: {k: {value: '007'}}\n",
	} {
		config := options(t, text)
		token, hash, err := Mint("123")
		must(t, errors.Join(err, AddToken(config.File, "123", hash)))
		admitted := func() bool {
			d, err := Open(config)
			must(t, err)
			_, session, err := d.Admit(t.Context(), Proof{Authorization: "bearer " + token})
			return err == nil && session.Tenant.Name == "123"
		}
		edited, _ := os.ReadFile(config.File)
		if info, _ := os.Stat(config.File); !admitted() || !strings.Contains(string(edited), "# kept") || info.Mode().Perm() != 0o640 ||
			strings.Contains(text, someHash) != strings.Contains(string(edited), someHash) {
			t.Errorf("%q became %q", text, edited)
		}
		if _, err := RemoveToken(config.File, TokenID(hash)); err != nil || admitted() {
			t.Errorf("%q: the token is not revoked: %v", text, err)
		}
		if _, err := RemoveToken(config.File, token); err == nil {
			t.Error("a token was revoked twice")
		}
	}
}

func TestAnEditSaysWhenItCannotTakeEffect(t *testing.T) {
	const start = "tenants:\n  a:\n    tokens: HASH\n    secrets:\n      k:\n"
	for rest, words := range map[string]string{
		"        env: SINKHOST_TEST_UNSET\n":                          "",
		"        value: v\ndefaults: {strems: 3}\n":                   "a running host keeps its tokens",
		"        value: >\n          a\n            b\n          c\n": "edit it by hand",
	} {
		_, err := RemoveToken(options(t, strings.Replace(start, "HASH", someHash, 1)+rest).File, someHash)
		if (err == nil) != (words == "") || err != nil && !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want %q", rest, err, words)
		}
	}
}

func TestALogFloodIsDroppedAndSaysSo(t *testing.T) {
	var out strings.Builder
	config := options(t, "tenants: {a: {quotas: {log_bytes_per_second: 100}}, b: }")
	config.Log = slog.New(slog.NewTextHandler(&out, nil))
	d, err := Open(config)
	must(t, err)
	for range 10_000 {
		d.Named("a").GuestLog.Info("flood")
	}
	d.Named("a").Log.Info("from the host")
	d.Named("b").GuestLog.Info("from another")
	for _, words := range []string{"quota=log_bytes_per_second", "from the host", "from another"} {
		if !strings.Contains(out.String(), words) || strings.Count(out.String(), "flood") > 100 {
			t.Fatalf("%q is missing, or the flood is not: %.2000s", words, out.String())
		}
	}
	if own := d.Named("b").Recent(10); len(own) != 1 || !strings.Contains(string(own[0]), "from another") {
		t.Errorf("the other's own log is %s", own)
	}
}
