package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/proxy"
	"github.com/sinkhost/sinkhost/test/rig"
)

// target is where rows go. None has a key, since an upsert would hide a doubled row.
type target interface {
	// options returns what a host needs for it, given the folder that the host grants.
	options() rig.Options
	properties() map[string]string
	// take removes and returns the visible rows, like a reader that moves on what it has read.
	take() ([]row, error)
	staged() ([]string, error)
}

// replyLoser is a target that can commit and lose the reply.
type replyLoser interface {
	loseReply()
	lostReply() bool
}

type folder struct {
	t            testing.TB
	granted, dir string
	names        map[string]bool
}

func newFolder(t testing.TB, granted string) *folder {
	return &folder{t: t, granted: granted, dir: filepath.Join(granted, "out"), names: map[string]bool{}}
}

func (f *folder) options() rig.Options {
	return rig.Options{Connectors: []string{rig.FS}, Dir: f.granted}
}

func (f *folder) properties() map[string]string {
	return map[string]string{"connector": "fs", "fs.path": f.dir, "max_row_count": "10"}
}

func (f *folder) take() (rows []row, err error) {
	committed, _ := rig.Files(f.t, f.dir)
	for _, path := range committed {
		if f.names[path] {
			return nil, fmt.Errorf("the name %s is used again", path)
		}
		f.names[path] = true
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(text) {
			var r row
			if err := json.Unmarshal(line, &r); err != nil {
				return nil, fmt.Errorf("%s is not complete: %w", path, err)
			}
			rows = append(rows, r)
		}
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (f *folder) staged() ([]string, error) {
	_, staging := rig.Files(f.t, f.dir)
	return staging, nil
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
	l.dir = l.book.Path
	return l
}

func (l *ledger) options() rig.Options {
	return rig.Options{Connectors: []string{rig.Ledger}, Dir: l.granted}
}

func (l *ledger) properties() map[string]string { return l.book.Properties("defect=" + l.defect) }

func (l *ledger) loseReply() { l.book.Fail("applied", "outcome_unknown") }

func (l *ledger) lostReply() bool { return len(l.book.Unfired()) == 0 }

type table struct {
	db    *pgserver.TestDatabase
	conn  *pgx.Conn
	proxy *proxy.Proxy
}

func newTable(t testing.TB) *table {
	db := pgserver.NewDatabase(t)
	db.Exec(`CREATE TABLE arrivals (id bigint, run int, note text)`)
	return &table{db: db, conn: db.Conn(), proxy: proxy.New(t, db.Server.Address())}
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

func (p *table) take() ([]row, error) {
	rows, _ := p.conn.Query(context.Background(), `DELETE FROM arrivals RETURNING id, run`)
	return pgx.CollectRows(rows, pgx.RowToStructByPos[row])
}

func (p *table) staged() ([]string, error) {
	rows, _ := p.conn.Query(context.Background(), `SELECT DISTINCT stage::text FROM _sinkhost_staged`)
	return pgx.CollectRows(rows, pgx.RowTo[string])
}

// loseReply picks the transaction that copies rows into the table and removes them from staging.
func (p *table) loseReply() { p.proxy.LoseReply("DELETE ", "COMMIT") }

func (p *table) lostReply() bool { return p.proxy.Lost() == 1 }
