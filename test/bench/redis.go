package main

import (
	"path/filepath"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/redisserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

func init() { connectors["redis"] = (*bench).toRedis }

func (b *bench) toRedis() {
	b.command(filepath.Join(built.Root(), "scripts", "redis.sh"))
	server := must(redisserver.Launch("--appendonly", "no"))
	defer server.Close()
	keys := func() int { return int(must(server.Client.DBSize(b.ctx).Result())) }
	entries := func() int { return int(must(server.Client.XLen(b.ctx, "orders").Result())) }
	with := func(count func() int, properties ...string) func() (map[string]string, func() int) {
		return func() (map[string]string, func() int) {
			check(server.Client.FlushAll(b.ctx).Err())
			return rig.With(map[string]string{"redis.url": server.URL()}, properties...), count
		}
	}
	b.againstNative("redis", []string{server.Address},
		workload{what: "JSON strings", rows: 1 << 19, keyed: true, prepare: with(keys)},
		workload{what: "hashes", rows: 1 << 18, keyed: true, prepare: with(keys, "redis_value_type=hash", "key_format=order:{id}")},
		workload{what: "a stream", rows: 1 << 18, prepare: with(entries, "redis_value_type=stream", "stream=orders")})
}
