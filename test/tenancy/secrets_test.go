package tenancy

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"net"
	neturl "net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

const secret = `s3cret/"Value"+of-the&tenant`

func TestSecretsGoNowhereButToTheConnector(t *testing.T) {
	t.Parallel()
	s := share(t, fmt.Sprintf(`
operator: {tokens: $operator}
tenants:
  acme: {tokens: $acme, allow_dir: acme, secrets: {key: {value: %q}}}
  bolt: {tokens: $bolt}
`, secret), rig.Options{Connectors: []string{rig.Probe, rig.Ledger}, Args: []string{"--log-level", "debug"}})
	path := filepath.Join(s.folder("acme"), "received")
	must(t, s.probe("acme", "do=write", "path="+path, "text=<${secret:key}>"))
	received, err := os.ReadFile(path)
	must(t, err)
	want(t, "what the connector got", string(received), "<"+secret+">")

	var said strings.Builder
	for _, c := range []struct {
		words      string
		properties []string
	}{
		{"log in with [secret]", []string{"do=tell", "to=error"}},
		{"log in with [secret]", []string{"do=tell", "to=panic"}},
		{"secret into its commit metadata", []string{"do=tell", "to=metadata"}},
		{"[secret]", []string{"rows=reject"}},
		{"[secret]", []string{"do=echo", "address=${secret:key}"}},
		{"[secret]", []string{"do=read", "path=/${secret:key}"}},
		{"not a valid int", []string{"count=${secret:key}"}},
		{"cannot name a secret", []string{"primary_key=${secret:key}"}},
		{"cannot name a secret", []string{"connector=${secret:key}"}},
		{`no secret "kye"; the nearest is "key"`, []string{"to=${secret:kye}"}},
	} {
		err := s.probe("acme", append(c.properties, "text=${secret:key}")...)
		wantError(t, err, c.words)
		said.WriteString(err.Error())
	}
	must(t, s.probe("acme", "rows=reject", "on_error=dead-letter", "commit.mode=local", "text=${secret:key}"))
	rig.WantStatus(t, s.probe("bolt", "text=${secret:key}"), codes.InvalidArgument, "the tenant has none")

	// A literal one is kept out just the same, and the journal can do with the name of one.
	book := rig.NewBook(t, s.folder("acme"))
	for i, token := range []string{secret, "${secret:key}"} {
		j := openJob(t, s.as("acme"), client.Sink{ID: uint32(i), Name: "s", Schema: notes, Properties: book.Properties("token="+token, "commit.mode=coordinated")}, book.Path, 1)
		j.stage()
		must(t, j.writers[0].Close())
		must(t, j.coordinator.Close())
	}
	_, stderr, _ := s.Command("sink", "forget", "s#0", "--admin", s.Admin, "--token", s.tokens["acme"])
	rig.WantWords(t, stderr, "--set token=")
	s.Sink("forget", "s#1", "--token", s.tokens["acme"])

	letters := s.Sink("dead-letters", "export", "probe of "+t.Name(), "--token", s.tokens["acme"])
	rig.WantWords(t, letters, "[secret]")
	said.WriteString(letters + s.Log())
	for _, path := range []string{"/v1/sinks", "/v1/timelines", "/v1/tenants", "/v1/logs?tenant=acme", "/v1/audit", "/metrics"} {
		said.WriteString(s.api("operator").text(path))
	}
	must(t, filepath.WalkDir(s.Data, func(path string, _ fs.DirEntry, err error) error {
		stored, _ := os.ReadFile(path)
		said.Write(stored)
		return err
	}))
	rig.WantWords(t, said.String(), "the text is [secret]")
	for _, part := range []string{"s3cret", "of-the", base64.StdEncoding.EncodeToString([]byte(secret))[:16]} {
		if at := strings.Index(said.String(), part); at >= 0 {
			t.Errorf("the secret got out: %q", said.String()[max(0, at-200):at+40])
		}
	}
}

// echo returns the address of a server that answers with what it is sent.
func echo(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				_, _ = conn.(*net.TCPConn).WriteTo(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func TestABoundSecretConfinesItsInstance(t *testing.T) {
	t.Parallel()
	meant, other := echo(t), echo(t)
	s := share(t, fmt.Sprintf(`
tenants:
  acme:
    tokens: $acme
    allow_net: ['127.0.0.1:*']
    secrets: {bound: {value: first-value, addresses: '%s'}, free: {value: second-value}, nowhere: {value: third-value, addresses: []}}
`, meant), rig.Options{Connectors: []string{rig.Probe}})
	dial := func(address, text string) error {
		return s.probe("acme", "do=echo", "count=10", "address="+address, "text="+text)
	}
	must(t, dial(meant, "${secret:bound}"))
	must(t, dial(other, "${secret:free}"))
	rig.WantStatus(t, dial(other, "${secret:free}${secret:bound}"), codes.PermissionDenied, other, `the secret "bound"`)
	rig.WantStatus(t, dial(meant, "${secret:bound}${secret:nowhere}"), codes.PermissionDenied, `the secret "nowhere"`)
}

func TestARotatedSecretReachesOpenStreams(t *testing.T) {
	t.Parallel()
	db, file := pgserver.NewDatabase(t), filepath.Join(t.TempDir(), "table")
	db.Exec("CREATE TABLE first_table (id int, note text); CREATE TABLE second_table (LIKE first_table)")
	must(t, os.WriteFile(file, []byte("first_table\n"), 0o600))
	login := db.Properties("")
	url := fmt.Sprintf("jdbc:postgresql://%s/%s?user=%s&password=%s", db.Server.Address(), db.Name, login["user"], neturl.QueryEscape(login["password"]))
	s := share(t, fmt.Sprintf(`
tenants:
  acme:
    tokens: $acme
    allow_net: '%s'
    secrets: {url: {value: '%s', addresses: '%[1]s'}, table: {file: %[3]s}}
`, db.Server.Address(), url, file), rig.Options{Connectors: []string{rig.Postgres}})
	j := openJob(t, s.as("acme"), client.Sink{Schema: notes, Properties: map[string]string{"connector": "jdbc", "jdbc.url": "${secret:url}", "table.name": "${secret:table}"}}, "", 1)
	j.step()
	s.reloadAfter(func() { must(t, os.WriteFile(file, []byte("second_table\n"), 0o600)) })
	j.step()
	want(t, "rows", db.Rows("SELECT (SELECT count(*) FROM first_table), (SELECT count(*) FROM second_table)"), []string{"40|40"})
}
