package main

import (
	"fmt"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
)

func init() { connectors["kafka"] = (*bench).toKafka }

func (b *bench) toKafka() {
	b.command(filepath.Join(built.Root(), "scripts", "kafka.sh"))
	broker := must(kafkaserver.Launch("-Xmx512m"))
	defer broker.Close()
	client := must(broker.Client())
	defer client.Close()
	admin, topics := kadm.NewClient(client), 0
	with := func(codec string) func() (map[string]string, func() int) {
		return func() (map[string]string, func() int) {
			topics++
			topic := fmt.Sprint("orders-", topics)
			must(admin.CreateTopic(b.ctx, partitions, 1, nil, topic))
			return map[string]string{"properties.bootstrap.server": broker.Address, "topic": topic, "properties.compression.codec": codec}, func() (records int) {
				must(admin.ListEndOffsets(b.ctx, topic)).Each(func(end kadm.ListedOffset) { records += int(end.Offset) })
				must(admin.DeleteTopic(b.ctx, topic))
				return records
			}
		}
	}
	b.againstNative("kafka", []string{broker.Address},
		workload{what: "plain", rows: 1 << 20, prepare: with("none")},
		workload{what: "upsert, LZ4", rows: 1 << 20, keyed: true, prepare: with("lz4")})
}
