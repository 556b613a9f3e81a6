package main

import (
	"path/filepath"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/cassandraserver"
)

func init() { connectors["cassandra"] = (*bench).toCassandra }

func (b *bench) toCassandra() {
	b.command(filepath.Join(built.Root(), "scripts", "cassandra.sh"))
	// The commit log has Cassandra's stock settings, under which it is faster than in the tests.
	server := must(cassandraserver.Launch("-Xms2g", "-Xmx2g", "-XX:+UseParallelGC", "-Dcassandra.config.allow_system_properties=true",
		"-Dcassandra.settings.commitlog_sync=periodic", "-Dcassandra.settings.commitlog_sync_period=10s", "-Dcassandra.settings.commitlog_segment_size=32MiB"))
	defer server.Close()
	const table = cassandraserver.Keyspace + ".orders"
	check(server.Session.Query("CREATE TABLE " + table + ` (id bigint PRIMARY KEY, quantity int, customer text, price decimal, weight double,
		paid boolean, placed_at timestamp, note text)`).Exec())
	count := func() (rows int) {
		check(server.Session.Query("SELECT count(*) FROM " + table).Scan(&rows))
		return rows
	}
	prepare := func() (map[string]string, func() int) {
		check(server.Session.Query("TRUNCATE " + table).Exec())
		return server.Properties("orders"), count
	}
	b.againstNative("cassandra", []string{server.Address}, workload{what: "upsert", rows: 1 << 17, keyed: true, prepare: prepare})
}
