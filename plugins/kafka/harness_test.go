package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

var (
	must               = rig.Must
	ins, del, from, to = suite.Insert, suite.Delete, suite.From, suite.To

	keyed, unkeyed = suite.Columns("id int32 key, v varchar"), suite.Columns("id int32, v varchar")
)

// fixture is a native sink into a topic of its own.
type fixture struct {
	t      *testing.T
	host   *sinktest.Host
	client *kgo.Client
	topic  string
}

func newFixture(t *testing.T, partitions int32, schema batch.Schema, properties ...string) *fixture {
	t.Helper()
	topic := kafkaserver.NewTopic(t, partitions)
	return fixtureAt(t, topic.Client, topic.Server.Address, topic.Name, schema, properties...)
}

func fixtureAt(t *testing.T, client *kgo.Client, address, topic string, schema batch.Schema, properties ...string) *fixture {
	t.Helper()
	own := map[string]string{"properties.bootstrap.server": address, "topic": topic, "properties.retry.interval": "5ms"}
	sink := abi.Sink{Name: "orders", Database: "shop", Schema: schema, Properties: rig.With(own, properties...)}
	return &fixture{t, sinktest.New(t, factory{}, sink), client, topic}
}

func (f *fixture) configure(name, value string) {
	f.t.Helper()
	admin := kadm.NewClient(f.client)
	altered, err := admin.AlterTopicConfigs(f.t.Context(), []kadm.AlterConfig{{Name: name, Value: &value}}, f.topic)
	must(f.t, err)
	must(f.t, altered[0].Err)
	rig.Eventually(f.t, "the broker has the setting", func() bool {
		described, err := admin.DescribeTopicConfigs(f.t.Context(), f.topic)
		return err == nil && slices.ContainsFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == name && c.MaybeValue() == value })
	})
}

func (f *fixture) writer(mode abi.CommitMode) *sinktest.Writer {
	f.t.Helper()
	w, err := f.host.NewWriter(mode)
	must(f.t, err)
	return w
}

func (f *fixture) coordinator() *sinktest.Coordinator {
	f.t.Helper()
	c, err := f.host.NewCoordinator()
	must(f.t, err)
	return c
}

func (f *fixture) write(w *sinktest.Writer, changes ...suite.Change) error {
	return w.Write(1, suite.Batch(f.t, f.host.Sink.Schema, changes...))
}

func (f *fixture) stage(w *sinktest.Writer, epoch uint64, changes ...suite.Change) abi.Stage {
	f.t.Helper()
	must(f.t, f.write(w, changes...))
	stage, err := w.Checkpoint(epoch)
	must(f.t, err)
	return stage
}

// send delivers a local epoch through a new writer.
func (f *fixture) send(changes ...suite.Change) {
	f.t.Helper()
	f.stage(f.writer(abi.Local), 1, changes...)
}

func (f *fixture) records() []*kgo.Record {
	f.t.Helper()
	records, err := kafkaserver.Committed(f.t.Context(), f.client, f.topic)
	must(f.t, err)
	return records
}

// lines spells each record as its key, a space and its value, with - for null.
func (f *fixture) lines() (lines []string) {
	f.t.Helper()
	spell := func(b []byte) string {
		if b == nil {
			return "-"
		}
		return string(b)
	}
	for _, record := range f.records() {
		lines = append(lines, spell(record.Key)+" "+spell(record.Value))
	}
	return lines
}

func (f *fixture) want(lines ...string) {
	f.t.Helper()
	if got := f.lines(); !slices.Equal(got, lines) {
		f.t.Fatalf("the topic has %d records and should have %d:\n got %.1500q\nwant %.1500q", len(got), len(lines), got[:min(len(got), 12)], lines[:min(len(lines), 12)])
	}
}

// numbered returns n inserts, and their records in a sink without a key.
func numbered(n int) (changes []suite.Change, lines []string) {
	for id := range n {
		changes, lines = append(changes, ins(id, "some text that repeats")), append(lines, fmt.Sprintf(`- {"id":%d,"v":"some text that repeats"}`, id))
	}
	return changes, lines
}
