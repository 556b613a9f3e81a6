package main

import (
	"path/filepath"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/mysqlserver"
)

func init() { connectors["mysql"] = (*bench).toMySQL }

func (b *bench) toMySQL() {
	b.command(filepath.Join(built.Root(), "scripts", "mariadb.sh"))
	server := must(mysqlserver.Launch("--innodb-buffer-pool-size=512M"))
	defer server.Close()
	with := func(key string) func() (map[string]string, func() int) {
		return func() (map[string]string, func() int) {
			must(server.DB.Exec("DROP TABLE IF EXISTS orders; CREATE TABLE orders (id bigint " + key +
				", quantity int, customer varchar(64), price decimal(12,2), weight double, paid boolean, placed_at datetime(6), note varchar(200))"))
			return server.Properties("orders"), func() (rows int) {
				check(server.DB.QueryRow("SELECT COUNT(*) FROM orders").Scan(&rows))
				return rows
			}
		}
	}
	b.againstNative("mysql", []string{server.Address},
		workload{what: "append", rows: 1 << 19, prepare: with("")},
		workload{what: "upsert", rows: 1 << 19, keyed: true, prepare: with("PRIMARY KEY")})
}
