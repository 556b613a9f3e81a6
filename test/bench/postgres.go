package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sinkhost/sinkhost/test/hostproc"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

// table is the table "orders" in a database of its own.
type table struct {
	*pgserver.Database
	bench *bench
	conn  *pgx.Conn
}

func (b *bench) newTable(key string) table { return b.newTableOn(b.postgres(), key) }

func (b *bench) newTableOn(server *pgserver.Server, key string) table {
	t := table{Database: must(server.CreateDatabase(b.ctx)), bench: b}
	t.conn = must(t.Connect(b.ctx))
	t.exec(`CREATE TABLE orders (id bigint ` + key + `, quantity int, customer text, price numeric, weight float8,
		paid bool, placed_at timestamptz, note text) WITH (autovacuum_enabled = false)`)
	return t
}

func (t table) close() {
	_ = t.conn.Close(t.bench.ctx)
	_ = t.Drop(t.bench.ctx)
}

func (t table) exec(statements ...string) {
	for _, sql := range statements {
		must(t.conn.Exec(t.bench.ctx, sql))
	}
}

func (t table) text(query string) (result string) {
	check(t.conn.QueryRow(t.bench.ctx, query).Scan(&result))
	return result
}

func (t table) state() string {
	return t.text("SELECT count(*) || ' rows with the checksum ' || coalesce(sum(hashtext(orders::text)), 0) FROM orders")
}

func (t table) properties(more ...string) map[string]string {
	return rig.With(rig.With(t.Properties("orders"), "connector=postgres", "ssl_mode=disable"), more...)
}

func (t table) psqlCommand(sslMode string, args ...string) *exec.Cmd {
	program := filepath.Join(t.Server.Bin, "psql")
	if _, err := exec.LookPath(program); err != nil {
		program = "psql"
	}
	cmd := exec.CommandContext(t.bench.ctx, program, "-X", "-v", "ON_ERROR_STOP=1", "-d",
		fmt.Sprintf("host=%s port=%d user=%s dbname=%s sslmode=%s", pgserver.Host, t.Server.Port, pgserver.User, t.Name, sslMode))
	cmd.Args, cmd.Env = append(cmd.Args, args...), append(cmd.Environ(), "PGPASSWORD="+t.Server.Password, "LC_ALL=C")
	return cmd
}

// psql runs a \copy, and returns the time that psql itself reports, which leaves out logging in.
func (t table) psql(sslMode, command string) time.Duration {
	output, err := t.psqlCommand(sslMode, "-c", `\timing on`, "-c", command).CombinedOutput()
	took := regexp.MustCompile(`Time: ([0-9.]+) ms`).FindSubmatch(output)
	if err != nil || took == nil {
		check(fmt.Errorf("psql: %w: %s", err, output))
	}
	return must(time.ParseDuration(string(took[1]) + "ms"))
}

func (b *bench) appends(sslMode string) {
	const rows = 1 << 20
	t := b.newTable("")
	defer t.close()
	hosts, stop := b.hosts(rig.Postgres)
	defer stop()
	work, file := "into `postgres`, append", filepath.Join(b.scratch(), "orders.bin")
	if sslMode != "disable" {
		work += ", TLS"
	}
	counted := func(fill arm) arm {
		return func() time.Duration {
			t.exec("TRUNCATE orders", "CHECKPOINT")
			took := fill()
			arrived("the table", t.text("SELECT count(*)::text FROM orders"), fmt.Sprint(rows))
			return took
		}
	}
	for _, size := range chunkSizes() {
		l := newLoad(orders(poolRows), size, rows)
		l.schema = withoutKey(l.schema)
		into := func(p *hostproc.Process) arm {
			return counted(func() time.Duration { return l.send(b.ctx, p.Address, t.properties("ssl_mode="+sslMode)) })
		}
		into(hosts[0])()
		t.psql(sslMode, `\copy orders to '`+file+`' binary`)
		baseline := counted(func() time.Duration { return t.psql(sslMode, `\copy orders from '`+file+`' binary`) })
		b.compare("`psql`, binary COPY", size, rows, baseline, contest{work, 0.8, onEach(hosts, into)})
	}
}

// fromStored returns what has an arm start from a copy of the table "stored", and end as the first did.
func (t table) fromStored() func(arm) arm {
	endState := ""
	return func(apply arm) arm {
		return func() time.Duration {
			t.exec("TRUNCATE orders", "INSERT INTO orders TABLE stored", "VACUUM ANALYZE", "CHECKPOINT")
			took := apply()
			state := t.state()
			endState = cmp.Or(endState, state)
			arrived("the table", state, endState)
			return took
		}
	}
}

func (b *bench) upserts() {
	const stored, rows = 1 << 17, 1 << 18
	t := b.newTable("PRIMARY KEY")
	defer t.close()
	hosts, stop := b.hosts(rig.Postgres)
	defer stop()
	newLoad(orders(stored), 1024, stored).send(b.ctx, hosts[0].Address, t.properties())
	t.exec("CREATE TABLE stored AS TABLE orders")
	changes := mixedChanges(stored, rows)
	java := b.startJava("java", "-cp", b.driver(), "test/bench/jdbc/JdbcSink.java", t.jdbcURL(), b.changesFile(changes))
	defer java.stop()
	compared := t.fromStored()
	for _, size := range chunkSizes() {
		l := newLoad(changes, size, rows)
		in := func(mode string) []arm {
			return onEach(hosts, func(p *hostproc.Process) arm {
				return compared(func() time.Duration { return l.send(b.ctx, p.Address, t.properties("commit.mode="+mode)) })
			})
		}
		baseline := compared(func() time.Duration { return java.ask(size) })
		b.compare("Java, JDBC batches", size, rows, baseline,
			contest{"into `postgres`, upsert", 2.5, in("local")}, contest{"into `postgres`, upsert, coordinated", 1.5, in("coordinated")})
	}
}
