package main

import (
	"net/http"
	"path/filepath"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/searchserver"
)

func init() { connectors["elasticsearch"] = (*bench).toElasticsearch }

func (b *bench) toElasticsearch() {
	b.command(filepath.Join(built.Root(), "scripts", "opensearch.sh"))
	server := must(searchserver.Launch("-Xms1g", "-Xmx1g"))
	defer server.Close()
	prepare := func() (map[string]string, func() int) {
		check(server.Do(http.MethodPut, "/orders", "", nil))
		return map[string]string{"url": "http://" + server.Address, "index": "orders"}, func() int {
			var reply struct{ Count int }
			check(server.Do(http.MethodPost, "/orders/_refresh", "", nil))
			check(server.Do(http.MethodGet, "/orders/_count", "", &reply))
			check(server.Do(http.MethodDelete, "/orders", "", nil))
			return reply.Count
		}
	}
	b.againstNative("elasticsearch", []string{server.Address}, workload{what: "upsert", rows: 1 << 16, keyed: true, prepare: prepare})
}
