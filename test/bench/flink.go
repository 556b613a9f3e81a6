package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/hostproc"
	"github.com/sinkhost/sinkhost/test/rig"
)

// flink runs flink/FlinkJob.java into Flink's JDBC connector and into sinkhost.
func (b *bench) flink() {
	stored, rows := shrunk(1<<17), shrunk(1<<19)
	b.command("scripts/flink.sh")
	home, connector := must(daemon.Installed("flink", "sinkhost-flink.jar")), b.scratch()
	b.command("mvn", "-B", "-q", "-f", "test/bench/flink/pom.xml", "dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory="+connector)
	classPath := strings.Join([]string{connector, home + "/sinkhost-flink.jar", home + "/lib/*", connector + "/*", b.driver()}, ":")
	b.command(home+"/jdk/bin/javac", "-proc:none", "-cp", classPath, "-d", connector, "test/bench/flink/FlinkJob.java")

	t := b.newTable("PRIMARY KEY")
	defer t.close()
	hosts, stop := b.hosts(rig.Postgres)
	defer stop()
	newLoad(orders(stored), 1024, stored).send(b.ctx, hosts[0].Address, t.properties())
	// The JDBC connector has no type for timestamptz.
	t.exec("SET timezone = 'UTC'", "ALTER TABLE orders ALTER placed_at TYPE timestamp", "CREATE TABLE stored AS TABLE orders")
	java := b.startJava(home+"/jdk/bin/java", "-Xms3g", "-Xmx3g", "-XX:+UseParallelGC", "-Duser.timezone=UTC", "-cp", classPath, "FlinkJob",
		b.changesFile(mixedChanges(stored, rows)), b.scratch(), "2")
	defer java.stop()

	compared := t.fromStored()
	into := func(options map[string]string) arm {
		var pairs []string
		for _, name := range slices.Sorted(maps.Keys(options)) {
			pairs = append(pairs, fmt.Sprintf("'%s' = '%s'", name, options[name]))
		}
		return compared(func() time.Duration { return java.ask(strings.Join(pairs, ", ")) })
	}
	ours := contest{"Flink into `postgres`, upsert, exactly once", 1.5, onEach(hosts, func(p *hostproc.Process) arm {
		return into(t.properties("connector=sinkhost", "sinkhost.connector=postgres", "sinkhost.name=orders", "sinkhost.addresses="+p.Address))
	})}
	jdbc := func(more ...string) arm {
		return into(rig.With(map[string]string{"connector": "jdbc", "table-name": "orders", "url": t.jdbcURL()}, more...))
	}
	b.compare("Flink's JDBC connector", 0, rows, jdbc(), ours)
	b.compare("the same, tuned", 0, rows, jdbc("sink.buffer-flush.max-rows=4096", "url="+t.jdbcURL()+"&reWriteBatchedInserts=true"), ours)
}
