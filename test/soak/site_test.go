package soak

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/host/admin/remote"
	"github.com/sinkhost/sinkhost/host/tenant"
	"github.com/sinkhost/sinkhost/test/engine"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/proxy"
	"github.com/sinkhost/sinkhost/test/rig"
)

// site is the host with its tenants and their targets.
type site struct {
	t            *testing.T
	host         *rig.Host
	db           *pgserver.TestDatabase
	configFile   string
	operator     remote.Client
	operatorHash string
	tenants      []*account
}

// account is a tenant. It has a folder, and its own way to Postgres.
type account struct {
	name, hash, dir string
	api             remote.Client
	proxy           *proxy.Proxy
	book            *rig.Book
	// rotations is the value of one of its secrets.
	rotations int
}

func newSite(t *testing.T) *site {
	s := &site{t: t, db: pgserver.NewDatabase(t), configFile: filepath.Join(t.TempDir(), "sinkhost.yaml")}
	var err error
	s.operator.Token, s.operatorHash, err = tenant.Mint("")
	rig.Must(t, err)
	names := []string{"acme", "bolt", "crux", "dune", "echo"}
	if *minutes == 0 {
		names = names[:2]
	}
	for _, name := range names {
		a := &account{name: name, dir: t.TempDir(), proxy: proxy.New(t, s.db.Server.Address())}
		a.api.Token, a.hash, err = tenant.Mint(name)
		rig.Must(t, err)
		a.book, s.tenants = rig.NewBook(t, a.dir), append(s.tenants, a)
	}
	s.configure()
	s.host = rig.Start(t, rig.Options{Args: []string{"--config", s.configFile}})
	s.operator.Address = s.host.Admin
	for _, a := range s.tenants {
		a.api.Address = s.host.Admin
	}
	return s
}

func (s *site) configure() {
	var text strings.Builder
	fmt.Fprintf(&text, "operator: {tokens: [%q]}\ntenants:\n", s.operatorHash)
	for _, a := range s.tenants {
		fmt.Fprintf(&text, "  %s: {tokens: [%q], allow_dir: %q, allow_net: %q, secrets: {pg: {value: %q}, rotated: {value: rotation-%d}}}\n",
			a.name, a.hash, a.dir, a.proxy.Address, s.db.Server.Password, a.rotations)
	}
	rig.Must(s.t, os.WriteFile(s.configFile+".new", []byte(text.String()), 0o600))
	rig.Must(s.t, os.Rename(s.configFile+".new", s.configFile))
}

// destination is a target, and the properties of a sink that fills it.
type destination struct {
	engine.Target
	properties map[string]string
}

func (s *site) folder(owner *account, name string) destination {
	dir := filepath.Join(owner.dir, name)
	return destination{engine.NewFolder(s.t, dir), map[string]string{"connector": "fs", "fs.path": dir}}
}

func (s *site) ledger(owner *account) destination {
	return destination{engine.NewFolder(s.t, owner.book.Path), owner.book.Properties("token=${secret:rotated}")}
}

func (s *site) table(owner *account, name, constraint string) destination {
	schema := owner.name + "_" + name
	s.db.Exec(fmt.Sprintf(`CREATE SCHEMA %s; CREATE TABLE %[1]s.arrivals (id bigint %s, run int, note varchar(40))`, schema, constraint))
	conn, err := s.db.Connect(s.t.Context())
	rig.Must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close(context.Background()) })
	_, port, _ := net.SplitHostPort(owner.proxy.Address)
	return destination{engine.Table{Conn: conn, Schema: schema}, rig.With(s.db.Properties("arrivals"),
		"connector=postgres", "schema="+schema, "port="+port, "password=${secret:pg}", "ssl_mode=disable")}
}

// until waits for the proof that a fault fired, and gives up once a client has failed.
func (s *site) until(what string, done func() bool) {
	s.t.Helper()
	rig.Eventually(s.t, what, func() bool { return s.t.Failed() || done() })
}
