package main

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

func TestTLSModes(t *testing.T) {
	tb := newLog(t, "user=guarded", "password=")
	tb.exec("CREATE USER IF NOT EXISTS guarded@localhost REQUIRE SSL; GRANT INSERT ON $t TO guarded@localhost")
	own, other, base := "ssl.root.cert="+tb.server.CA.PEM, certs.NewCA(), tb.Sink.Properties
	stranger := other.Client("guarded")
	for _, c := range []struct {
		set     []string
		refusal string
	}{
		{nil, ""},
		{[]string{"ssl_mode=require"}, ""},
		{[]string{"ssl_mode=verify-ca", own}, ""},
		{[]string{"ssl_mode=verify-full", own}, ""},
		{[]string{"ssl_mode=disable"}, "Access denied"},
		{[]string{"ssl_mode=verify-full"}, "certificate"},
		{[]string{"ssl_mode=require", "ssl.root.cert=" + other.PEM}, "certificate"},
		{[]string{"ssl_mode=prefer", own}, "would not use TLS"},
		{[]string{"ssl_mode=verify-ca"}, "ssl.root.cert"},
		{[]string{"ssl.cert=" + stranger.Certificate}, "together"},
	} {
		tb.Sink.Properties = rig.With(rig.With(tb.server.Properties(tb.name), "user="+base["user"], "password="), c.set...)
		if err := tb.try(abi.Local, ins(1)); c.refusal == "" {
			rig.Must(t, err)
		} else {
			suite.WantError(t, err, abi.InvalidConfig, c.refusal)
		}
	}
}

// A user's first login takes the full exchange: the password itself over TLS, and otherwise RSA.
func TestCachingSHA2(t *testing.T) {
	if shared.Get(t).MariaDB {
		t.Skip("MariaDB has no caching_sha2_password; set SINKHOST_MYSQLD to a mysqld")
	}
	for _, mode := range []string{"disable", "require"} {
		tb := newLog(t, "ssl_mode="+mode, "password=secret")
		tb.Sink.Properties["user"] = tb.name
		tb.exec("CREATE USER $t@localhost IDENTIFIED WITH caching_sha2_password BY 'secret'; GRANT INSERT ON $t TO $t@localhost")
		tb.send(abi.Local, ins(1))
		tb.send(abi.Local, ins(2))
		tb.want(ins(1), ins(2))
	}
}

func TestPrivileges(t *testing.T) {
	tb := newTable(t, "(id int PRIMARY KEY, n int)", "id int32 key, n int32", "password=")
	tb.Sink.Properties["user"] = tb.name
	tb.exec("CREATE USER $t@localhost")
	for _, privilege := range []string{"INSERT", "SELECT", "UPDATE", "DELETE"} {
		suite.WantError(t, tb.Validate(), abi.TargetMismatch)
		tb.exec("GRANT " + privilege + " ON $t TO $t@localhost")
	}
	tb.send(abi.Local, ins(1, 1), ins(2, 2), del(2, 2))

	tb.exec("CREATE DATABASE $t; GRANT SELECT, INSERT, UPDATE, DELETE ON $t.* TO $t@localhost")
	tb.Sink.Mode, tb.Sink.Properties["staging.database"] = abi.Coordinated, tb.name
	suite.WantError(t, tb.Validate(), abi.TargetMismatch, "staging.database", "CREATE")
	manual, err := os.ReadFile("../../docs/connectors/mysql.md")
	rig.Must(t, err)
	_, sql, _ := strings.Cut(string(manual), "```sql\nCREATE TABLE sinkhost.")
	sql, _, _ = strings.Cut(sql, "GRANT")
	tb.exec("CREATE TABLE $t." + strings.ReplaceAll(sql, " sinkhost.", " $t."))
	rig.Must(t, tb.Validate())
	tb.send(abi.Coordinated, ins(3, 3))
	tb.want(ins(1, 1), ins(3, 3))
}

func TestTheServerCannotAskForFiles(t *testing.T) {
	tb := newTable(t, "(line text)", "line varchar")
	path := filepath.Join(t.TempDir(), "local")
	rig.Must(t, os.WriteFile(path, []byte("private\n"), 0o600))
	s := session.New(session.Options{
		Address: tb.server.Address, User: tb.Sink.Properties["user"], Password: tb.Sink.Properties["password"], ConnectTimeout: time.Minute, IdleTimeout: time.Minute,
	})
	defer s.Close()
	err := s.Transact(t.Context(), func(tx *session.Tx) error {
		_, err := tx.Exec("LOAD DATA LOCAL INFILE '" + path + "' INTO TABLE shop." + tb.name)
		return err
	})
	if session.Code(err) == 0 {
		t.Errorf("the server should see that the client offers no files: %v", err)
	}
	tb.want()
}

func TestPeersThatAreNoUsableServer(t *testing.T) {
	packet := func(payload string) string {
		return string(binary.LittleEndian.AppendUint32(nil, uint32(len(payload)))) + payload
	}
	for _, c := range []struct {
		says  string
		kind  abi.ErrorKind
		words string
	}{
		{packet("\x0a8.0\x00" + strings.Repeat("\x00", 13) + "\x00\x02"), abi.InvalidConfig, "offers no TLS"},
		{packet("\xff\x10\x04Too many connections"), abi.Retryable, "Too many"},
		{"SSH-2.0-OpenSSH\r\n", abi.InvalidConfig, "does not speak"},
		{"", abi.Retryable, "within 300ms"},
	} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		rig.Must(t, err)
		received := make(chan []byte)
		go func() {
			var heard []byte
			if conn, err := listener.Accept(); err == nil {
				_, _ = io.WriteString(conn, c.says)
				heard, _ = io.ReadAll(conn)
				_ = conn.Close()
			}
			received <- heard
		}()
		address := fmt.Sprintf("jdbc:mysql://%s/d?user=u&password=p&sslMode=REQUIRED", listener.Addr())
		if c.says == "" {
			address += "&connectTimeout=300"
		}
		err = sinktest.New(t, factory{}, abi.Sink{Schema: suite.Columns("n int32"), Properties: map[string]string{"jdbc.url": address, "table": "t"}}).Validate()
		suite.WantError(t, err, c.kind, c.words)
		if heard := <-received; len(heard) > 0 {
			t.Errorf("the peer that said %q was sent %q", c.says, heard)
		}
		_ = listener.Close()
	}
}

func TestJDBCURLs(t *testing.T) {
	for text, want := range map[string]login{
		"jdbc:mysql://db/shop":                                          {Host: "db", Database: "shop"},
		"jdbc:mysql://[::1]:03307/a%20b?user=u&password=p%26+q":         {Host: "::1", Port: "3307", Database: "a b", User: "u", Password: "p& q"},
		"jdbc:mariadb://db/?password=p%26+q&useSsl=true":                {Host: "db", Password: "p%26+q", SSLMode: "verify-full"},
		"jdbc:mariadb://db?useSsl=true&trustServerCertificate=true":     {Host: "db", SSLMode: "require"},
		"jdbc:mysql://db?useSSL=false&serverTimezone=UTC":               {Host: "db", SSLMode: "disable"},
		"jdbc:mysql://db?useSSL=true&connectTimeout=1500":               {Host: "db", SSLMode: "require", connectTimeout: 1500 * time.Millisecond},
		"jdbc:mysql://db?sslMode=VERIFY_IDENTITY&useSSL=false":          {Host: "db", SSLMode: "verify-full"},
		"jdbc:mysql://db?verifyServerCertificate=true&useUnicode=true&": {Host: "db", SSLMode: "verify-ca"},
	} {
		if got, err := parseJDBC(text); err != nil || got != want {
			t.Errorf("%s gives %+v, %v", text, got, err)
		}
	}
	for _, text := range []string{
		"mysql://db/hush", "jdbc:mysql:replication://db/hush", "jdbc:mysql://a,b/hush", "jdbc:mysql://u:hush@db/d", "jdbc:mysql://db:0/hush", "jdbc:mysql://db:hush/d",
		"jdbc:mysql://db/d?password=a&hush", "jdbc:mysql://db/d?password=hush%", "jdbc:mysql://db/d?serverTimezone=hush", "jdbc:mysql://db/d?allowLoadLocalInfile=true",
		"jdbc:mysql://db/d;password=hush", "jdbc:mysql://db/d?sslMode=hush", "jdbc:mysql://db/d?useSSL=hush",
	} {
		if _, err := parseJDBC(text); err == nil || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s gives the error %v", text, err)
		}
	}
	if err := (&login{User: "a"}).takeURL("jdbc:mysql://db?user=b"); err == nil {
		t.Error("a user that the URL contradicts is taken")
	}
}

func FuzzJDBCURL(f *testing.F) {
	f.Add("//db:3306/shop?user=u&useSSL=true", "p&=%+")
	f.Add("//[::1]/", "")
	f.Fuzz(func(t *testing.T, rest, password string) {
		if _, err := parseJDBC("jdbc:mysql:" + rest); err != nil {
			return
		}
		joint := "?"
		if strings.Contains(rest, "?") {
			joint = "&"
		}
		if l, err := parseJDBC("jdbc:mysql:" + rest + joint + "password=" + url.QueryEscape(password)); err != nil || l.Password != password || l.Host == "" {
			t.Errorf("got %+v, %v", l, err)
		}
	})
}
