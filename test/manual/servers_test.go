package manual_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/readers"
	"github.com/sinkhost/sinkhost/test/rig"
)

// database stands for one that the manual calls name. It belongs to the role app, whose password is secret.
type database struct{ *pgserver.TestDatabase }

func (p *page) database(name string) database {
	db := database{pgserver.NewDatabase(p.t)}
	db.Exec("DO $$ BEGIN CREATE ROLE app LOGIN REPLICATION PASSWORD 'secret'; EXCEPTION WHEN duplicate_object OR unique_violation THEN END $$")
	db.Exec("ALTER DATABASE " + db.Name + " OWNER TO app")
	address, port := db.Server.Address(), fmt.Sprint(db.Server.Port)
	for _, host := range []string{"localhost", "127.0.0.1", "db.example"} {
		p.substitute("@"+host+"/"+name, "@"+address+"/"+db.Name)
	}
	p.substitute("127.0.0.1:5432", address, "port=5432", "port="+port, "database="+name, "database="+db.Name, "database: "+name, "port: "+port+", database: "+db.Name)
	return db
}

func (db database) asApp(sql string) { db.Exec("SET ROLE app; " + sql + "; RESET ROLE") }

// count returns 0 for a table that is missing.
func (db database) count(table string) (rows int) {
	if db.Rows("SELECT to_regclass('" + table + "')")[0] != "NULL" {
		_, _ = fmt.Sscan(db.Rows("SELECT count(*) FROM " + table)[0], &rows)
	}
	return rows
}

// topic stands for the manual's orders.
func (p *page) topic(partitions int32) *kafkaserver.Topic {
	topic := kafkaserver.NewTopic(p.t, partitions)
	address := topic.Server.Address
	p.substitute("localhost:9092/orders", address+"/"+topic.Name, "127.0.0.1:9092/orders", address+"/"+topic.Name,
		"127.0.0.1:9092", address, "topic: orders", "topic: "+topic.Name)
	return topic
}

// launch starts a server that only this page uses.
func launch[S io.Closer](p *page, start func() (S, error)) S {
	shared := &daemon.Shared[S]{Launch: start}
	shared.Main(func() int { return 0 }) // the cleanup below stands in for it
	server := shared.Get(p.t)
	p.t.Cleanup(func() { rig.Must(p.t, server.Close()) })
	return server
}

// python has the readers of lake tables.
func (p *page) python() {
	readers.Need(p.t)
	p.substitute("python -c", filepath.Join(built.Root(), ".cache", "readers", "bin", "python")+" -c")
}

// toolchain puts that of a language on the PATH.
func (p *page) toolchain(language string) {
	built.NeedToolchain(p.t, language)
	p.export("PATH", filepath.Join(release.top, "bin")+":"+os.Getenv("PATH"))
	p.export("CARGO_TARGET_DIR", p.t.TempDir())
	p.export("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0") // which takes a fraction of the time
	p.export("CARGO_PROFILE_RELEASE_LTO", "off")
}

// bringScaffold brings acme.wasm, in C since that compiles in no time.
func (p *page) bringScaffold() {
	p.toolchain("c")
	p.run("sinkhost plugin new acme --lang c; sinkhost plugin build acme -o .")
}

// bringVersion brings an installed connector under another version, which needs no compiling.
func (p *page) bringVersion(file, connector, version string) {
	wasm := []byte(read(p.t, release.top, "lib/sinkhost/plugins", connector+".wasm"))
	m, err := manifest.Extract(wasm)
	rig.Must(p.t, err)
	m.Version = version
	wasm, err = manifest.Embed(wasm, m)
	rig.Must(p.t, err)
	p.bring(file, string(wasm))
}

// quickly shortens the kit's runs, which test/authors and each connector's tests make in full.
func (p *page) quickly(checks string) {
	p.substitute("plugin test ", "plugin test --quick --strict --engine "+sandbox.Engines()[0]+" --only '"+checks+"' ")
}
