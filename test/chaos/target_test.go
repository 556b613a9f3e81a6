package chaos

import (
	"maps"
	"net"
	"path/filepath"
	"testing"

	"github.com/sinkhost/sinkhost/test/engine"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/proxy"
	"github.com/sinkhost/sinkhost/test/rig"
)

// target is where rows go. None has a key, since an upsert would hide a doubled row.
type target interface {
	engine.Target
	// options returns what a host needs for it, given the folder that the host grants.
	options() rig.Options
	properties() map[string]string
}

// replyLoser is a target that can commit and lose the reply.
type replyLoser interface {
	loseReply()
	lostReply() bool
}

type folder struct {
	*engine.Folder
	granted string
}

func newFolder(t testing.TB, granted string) *folder {
	return &folder{engine.NewFolder(t, filepath.Join(granted, "out")), granted}
}

func (f *folder) options() rig.Options {
	return rig.Options{Connectors: []string{rig.FS}, Dir: f.granted}
}

func (f *folder) properties() map[string]string {
	return map[string]string{"connector": "fs", "fs.path": f.Dir, "max_row_count": "10"}
}

// ledger is the test connector, with a defect.
type ledger struct {
	*folder
	book   *rig.Book
	defect string
}

func newLedger(t testing.TB, defect string) *ledger {
	l := &ledger{folder: newFolder(t, t.TempDir()), defect: defect}
	l.book = rig.NewBook(t, l.granted)
	l.Dir = l.book.Path
	return l
}

func (l *ledger) options() rig.Options {
	return rig.Options{Connectors: []string{rig.Ledger}, Dir: l.granted}
}

func (l *ledger) properties() map[string]string { return l.book.Properties("defect=" + l.defect) }

func (l *ledger) loseReply() { l.book.Fail("applied", "outcome_unknown") }

func (l *ledger) lostReply() bool { return len(l.book.Unfired()) == 0 }

type table struct {
	engine.Table
	db    *pgserver.TestDatabase
	proxy *proxy.Proxy
}

func newTable(t testing.TB) *table {
	db := pgserver.NewDatabase(t)
	db.Exec(`CREATE TABLE arrivals (id bigint, run int, note text)`)
	return &table{Table: engine.Table{Conn: db.Conn(), Schema: "public"}, db: db, proxy: proxy.New(t, db.Server.Address())}
}

func (p *table) options() rig.Options {
	return rig.Options{Connectors: []string{rig.Postgres}, Args: []string{"--allow-net", p.proxy.Address}}
}

func (p *table) properties() map[string]string {
	properties := p.db.Properties("arrivals")
	_, port, _ := net.SplitHostPort(p.proxy.Address)
	maps.Copy(properties, map[string]string{"connector": "postgres", "port": port, "ssl_mode": "disable"})
	return properties
}

// loseReply picks the transaction that copies rows into the table and removes them from staging.
func (p *table) loseReply() { p.proxy.LoseReply("DELETE ", "COMMIT") }

func (p *table) lostReply() bool { return p.proxy.Lost() == 1 }
