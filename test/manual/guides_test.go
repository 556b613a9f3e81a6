package manual_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/sinkhost/sinkhost/test/ociserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

func readme(p *page) {
	p.atTheTop()
	p.toolchain("c")
	p.quickly("arrive")
	p.substitute("./examples/orders ", "./examples/orders -address $GRPC ", "--lang go", "--lang c") // test/authors has Go's scaffold
	shop, replica, topic := p.database("shop"), p.database("copy"), p.topic(1)

	load := p.upTo("--to out")
	for range 2 {
		p.run(load)
		want(p, "rows in out", p.lines("out"), 3)
	}

	shop.asApp("CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1), (2)")
	command := p.upTo("--from postgres://")
	follow := p.start(command).await("the table is copied", func() bool { return replica.count("orders") == 2 })
	shop.Exec("INSERT INTO orders VALUES (3)")
	follow.await("a change follows", func() bool { return replica.count("orders") == 3 }).interrupt()
	const slots = "pg_replication_slots WHERE database = current_database()"
	want(p, "slots", len(shop.Rows("SELECT FROM "+slots)), 1)
	p.run(command + " --terminate")
	want(p, "slots after --terminate", len(shop.Rows("SELECT FROM "+slots)), 0)

	topic.Values(0, `{"id":1}`, `{"id":2}`)
	command = p.upTo("--from kafka://")
	p.start(command).await("the topic is copied", func() bool { return p.lines("out/orders") == 2 }).interrupt()
	p.run(command + " --terminate")

	p.through("--to iceberg", "3 rows")
	p.run("ls warehouse/shop/orders/metadata", ".metadata.json")

	host := p.serve(p.upTo("sinkhost serve"))
	p.through("head ", `"order_id":`)
	want(p, "rows in out/sample", p.lines("out/sample"), 3000)
	p.through("sinkhost status", "shop.orders#1", "shop.orders#2", "Nothing needs attention")
	want(p, "rows in Postgres", shop.count("sample_orders"), 3000)

	p.bringVersion("my-fs.wasm", "fs", "9.0.0")
	p.through("plugin push", "9.0.0")
	p.through("plugin rollback", "fs")
	host.interrupt()

	host = p.serve(p.upTo("sinkhost serve"))
	p.through("tenant quotas", "acme", "0.25")
	want(p, "rows in out/acme", p.lines("out/acme"), 3000)

	p.through("plugin test", " 0 failed")
	p.through("plugin push", "acme")
	host.interrupt()
}

func installing(p *page) {
	root := p.t.TempDir()
	p.substitute("-o sinkhost", fmt.Sprint("-o ", os.Getuid()), "-g sinkhost", fmt.Sprint("-g ", os.Getgid()), "/var/cache/sinkhost", `"$SINKHOST_CACHE"`)
	for _, folder := range []string{"/usr/local", "/etc", "/srv", "/var"} {
		p.substitute(folder+"/", root+folder+"/")
	}
	rig.Must(p.t, os.MkdirAll(root+"/usr/local", 0o755))
	p.export("PATH", root+"/usr/local/bin:"+os.Getenv("PATH"))
	p.run("ln -s '" + release.dist + "'/* .")
	p.through("sinkhost version", "ABI 1")

	p.through("systemctl enable")
	config := root + "/etc/sinkhost/sinkhost.yaml"
	rig.Must(p.t, os.WriteFile(config, []byte(strings.ReplaceAll(read(p.t, config), "/srv/", root+"/srv/")), 0o640))
	unit := regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(read(p.t, root, "etc/systemd/system/sinkhost.service"))
	host := p.serve(p.adapt(unit[1]))
	p.through("sinkhost status", "No sinks or pipelines yet")
	p.run("sinkhost plugin list", "postgres")
	host.interrupt()
}

func pipelines(p *page) {
	shop := p.database("shop")
	p.export("PGPASSWORD", "secret")
	p.bringScaffold()
	p.bring("orders.yaml", p.block("yaml", "name: orders"))
	p.bring("exports/1.csv", "id,customer,zip,total,placed\n9,Ada,01234,1.50,2026-03-01\n")
	p.bringSample("orders.csv")
	p.bringSample("rows.csv")

	p.through("--to out")
	want(p, "rows in out", p.lines("out"), 3)
	p.through("exports/")
	want(p, "rows from the folder", shop.count("orders"), 1)
	p.through("run orders.yaml")
	want(p, "rows from both", shop.count("orders"), 4)

	p.run("rm -r out")
	p.start(p.upTo("acme.wasm")).await("the module writes", func() bool {
		files, _ := filepath.Glob(filepath.Join(p.dir, "out", "*.json"))
		return len(files) > 0
	}).interrupt()
	p.run("cat out/*.json", "Harbour Books")

	p.export("PGPASSWORD", "")
	p.run("echo 4,Bo,01234,2.50,2026-03-04 >> orders.csv")
	host := p.serve(p.upTo("sinkhost serve"))
	p.through("pipeline status", "orders")
	host.await("the new row arrives", func() bool { return shop.count("orders") == 5 }).interrupt()
}

func console(p *page) {
	host := p.serve("sinkhost serve")
	p.through("sinkhost status", "No sinks or pipelines yet")
	host.interrupt()
}

func delivery(p *page) {
	shop := p.database("shop")
	shop.asApp("CREATE TABLE orders (id int, total int CONSTRAINT positive CHECK (total > 0))")
	p.bring("orders.csv", "id,total\n1,5\n2,-1\n3,7\n")
	p.bring("orders.yaml", p.adapt("source: {connector: file, path: orders.csv}\n"+
		"sink: {connector: postgres, host: 127.0.0.1, user: app, password: secret, database: shop, table: orders, on_error: dead-letter}\n"))
	p.run("sinkhost run orders.yaml")
	want(p, "good rows", shop.count("orders"), 2)
	host := p.serve(p.adapt("sinkhost serve --allow-net 127.0.0.1:5432"))

	p.through("export")
	p.run("cat bad.jsonl", `"id"`, `"epoch"`, `"reason"`, `"op"`, `"row"`, "positive")
	shop.Exec("ALTER TABLE orders DROP CONSTRAINT positive")
	p.through("feed", "fed 1 ")
	p.through("discard", "discarded 0 ")
	want(p, "all rows", shop.count("orders"), 3)
	p.run("sinkhost sink timeline orders", "last committed epoch", "0 dead letters", "EPOCH  STATE      STAGES  ROWS  CHANGED")
	host.interrupt()
}

func tenants(p *page) {
	host := p.serve(p.upTo("sinkhost serve"))
	p.run("sinkhost tenant list", "acme")
	host.interrupt()
}

func versions(p *page) {
	host := p.serve("sinkhost serve")
	for _, version := range []string{"1.1.0", "1.2.0", "1.3.0"} {
		p.bringVersion("new.wasm", "postgres", version)
		p.run("sinkhost plugin push new.wasm")
	}
	p.through("list --all", "1.1.0", "1.2.0", "1.3.0")
	p.through("rollback postgres", "1.2.0")
	p.through("rollback postgres@", "1.2.0")
	p.through("remove")
	want(p, "1.3.0 is listed", strings.Contains(p.run("sinkhost plugin list --all", "1.2.0"), "1.3.0"), false)
	host.interrupt()
}

func conformance(p *page) {
	scratch := p.database("scratch")
	p.bringScaffold()
	p.quickly("arrive")
	p.substitute("--set host=127.0.0.1", fmt.Sprint("--set host=127.0.0.1 --set port=", scratch.Server.Port))
	p.run(`PATH="$PATH:` + scratch.Server.Bin + `"`) // for psql
	p.bring("postgres.wasm", read(p.t, release.top, "lib/sinkhost/plugins/postgres.wasm"))
	p.through("acme.wasm", " 0 failed, 0 unproven")
	p.through("postgres.wasm", " 0 failed, 0 unproven")
}

func distribution(p *page) {
	p.substitute("registry.example.com", ociserver.Start(p.t, false).Address)
	p.bringScaffold()
	p.through("publish", "@sha256:")
	p.run("rm acme.wasm")
	p.through("inspect", "ed25519:")
	host := p.serve(p.upTo("sinkhost serve"))
	p.run("sinkhost plugin list", "\nacme ")
	host.interrupt()
}
