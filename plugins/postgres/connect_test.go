package main

import (
	"net/url"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/pgserver"
)

// sessionTable records what kind of session wrote each row.
const sessionTable = `CREATE FUNCTION secure() RETURNS bool LANGUAGE sql AS 'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()';
	CREATE TABLE t (n int, secure bool DEFAULT secure()); GRANT ALL ON t TO PUBLIC;`

func TestSSLModes(t *testing.T) {
	t.Parallel()
	server := pgserver.Private(t, pgserver.Options{
		CertificateHosts: []string{"127.0.0.1"},
		HBA:              []string{"hostnossl all tls_only all reject", "hostssl all plain_only all reject", "hostssl all ann all cert"},
	})
	secure := fixtureIn(t, server.NewDatabase(t), abi.Local, sessionTable+`CREATE ROLE ann LOGIN;
		CREATE ROLE tls_only LOGIN PASSWORD '`+server.Password+`'; CREATE ROLE plain_only LOGIN PASSWORD '`+server.Password+`'`, schemaOf("n int32"))
	plain := fixtureIn(t, pgserver.Private(t, pgserver.Options{Settings: []string{"ssl = off"}}).NewDatabase(t), abi.Local, sessionTable, schemaOf("n int32"))
	ca, otherCA, ann, bob := server.CA.PEM, certs.NewCA().PEM, server.CA.Client("ann"), server.CA.Client("bob")
	for _, c := range []struct {
		f    *fixture
		mode string
		more []string
		// want is "t" or "f" for a session with or without TLS, or else part of the error.
		want string
	}{
		{secure, "", nil, "t"},
		{secure, "disable", nil, "f"},
		{secure, "disable", []string{"user", "tls_only"}, "pg_hba.conf"},
		{secure, "allow", nil, "f"},
		{secure, "allow", []string{"user", "tls_only"}, "t"},
		{secure, "prefer", []string{"user", "plain_only"}, "f"},
		{secure, "require", nil, "t"},
		{secure, "require", []string{"user", "plain_only"}, "pg_hba.conf"},
		{secure, "require", []string{"ssl.root.cert", otherCA}, "unknown authority"},
		{secure, "verify-ca", []string{"ssl.root.cert", ca, "host", "localhost"}, "t"},
		{secure, "verify-ca", []string{"ssl.root.cert", otherCA}, "unknown authority"},
		{secure, "verify-full", []string{"ssl.root.cert", ca}, "t"},
		{secure, "verify-full", []string{"ssl.root.cert", ca, "host", "localhost"}, "localhost"},
		{secure, "verify-full", nil, "certificate"},
		{secure, "require", []string{"user", "ann", "password", "", "ssl.cert", ann.Certificate, "ssl.key", ann.Key}, "t"},
		{secure, "require", []string{"user", "ann", "ssl.cert", bob.Certificate, "ssl.key", bob.Key}, "certificate authentication failed"},
		{secure, "require", []string{"user", "ann"}, "client certificate"},
		{plain, "prefer", nil, "f"},
		{plain, "require", nil, "TLS switched off"},
		{plain, "verify-full", nil, "TLS switched off"},
	} {
		f := c.f
		f.host.Sink.Properties = f.Properties("t")
		f.set(append(c.more, "ssl_mode", c.mode)...)
		t.Logf("ssl_mode %q with %.20q", c.mode, c.more)
		if len(c.want) > 1 {
			wantError(t, f.host.Validate(), abi.InvalidConfig, c.want)
			continue
		}
		f.send(ins(1))
		f.reopen()
		f.want("DELETE FROM t RETURNING secure", c.want)
	}
}

func TestWrongLoginIsAConfigurationErrorWithoutThePassword(t *testing.T) {
	f := keylessFixture(t)
	for _, c := range [][3]string{
		{"password", "hunter2", "password authentication failed"},
		{"user", "nobody", `"nobody"`},
		{"database", "nowhere", `database "nowhere" does not exist`},
	} {
		f.host.Sink.Properties = f.Properties("t")
		f.set(c[0], c[1])
		err := f.host.Validate()
		if wantError(t, err, abi.InvalidConfig, c[2]); strings.Contains(err.Error(), f.host.Sink.Properties["password"]) {
			t.Errorf("the error has the password: %v", err)
		}
	}
}

func TestEnvironmentIsIgnored(t *testing.T) {
	f := newFixture(t, abi.Local, "CREATE TABLE t (n int)", schemaOf("n int32"))
	t.Setenv("PGPASSWORD", f.Server.Password)
	t.Setenv("PGOPTIONS", "-c default_transaction_read_only=on")
	t.Setenv("PGSSLMODE", "verify-full")
	t.Setenv("PGTARGETSESSIONATTRS", "standby")
	f.must(f.host.Validate())
	delete(f.host.Sink.Properties, "password")
	wantError(t, f.host.Validate(), abi.InvalidConfig, "password authentication failed")
}

func TestJDBCProperties(t *testing.T) {
	t.Parallel()
	f := newFixture(t, abi.Local, "CREATE SCHEMA shop; CREATE TABLE shop.t (n int, app text DEFAULT current_setting('application_name'))", schemaOf("n int32"))
	const password = "p&ss wörd=%"
	f.asRole("ALTER USER ROLE PASSWORD '" + password + "'; GRANT ALL ON SCHEMA shop TO ROLE; GRANT ALL ON shop.t TO ROLE")
	f.host.Sink.Properties = map[string]string{
		"jdbc.url": "jdbc:postgresql://" + f.Server.Address() + "/" + f.Name + "?currentSchema=Shop,public&ssl=true&ApplicationName=feed&password=" + url.QueryEscape(password),
		"user":     f.host.Sink.Properties["user"], "table.name": "t", "database.name": f.Name, "ssl.root.cert": f.Server.CA.PEM,
		"jdbc.query.timeout": "60", "jdbc.auto.commit": "true", "batch.insert.rows": "0", "tcp.keepalive.enable": "true", "tcp.keepalive.idle": "30",
	}
	f.send(ins(1))
	f.want("TABLE shop.t", "1|feed")
}

// Each of these fails before it would connect.
func TestBadProperties(t *testing.T) {
	for want, changed := range map[string]map[string]string{
		`"host" is required`:     {"host": ""},
		"without a port":         {"host": "127.0.0.1:1"},
		`"user" is required`:     {"user": ""},
		`"database" is required`: {"database": ""},
		"ssl.root.cert":          {"ssl_mode": "verify-ca"},
		"go together":            {"ssl.cert": certs.NewCA().PEM},
		"zero byte":              {"user": "a\x00options"},
		"at most 63 bytes":       {"table": strings.Repeat("t", 64)},
		`property "database"`:    {"jdbc.url": "jdbc:postgresql://127.0.0.1/other"},
		"needs a key":            {},
	} {
		sink := abi.Sink{Schema: schemaOf("n int32"), Type: abi.Upsert, Properties: changed}
		if want != "needs a key" {
			sink.Schema.Key = []int{0}
		}
		for name, value := range map[string]string{"host": "127.0.0.1", "user": "u", "database": "d", "table": "t"} {
			if _, ok := changed[name]; !ok {
				changed[name] = value
			}
		}
		wantError(t, sinktest.New(t, factory{}, sink).Validate(), abi.InvalidConfig, want)
	}
}
