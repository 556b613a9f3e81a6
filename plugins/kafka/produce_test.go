package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// The broker decompresses every batch to check it, so this also shows that Java reads each codec.
func TestCompression(t *testing.T) {
	changes, lines := numbered(20_000)
	sizes := map[string]int64{}
	for number, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} {
		f := newFixture(t, 1, unkeyed, "properties.compression.codec="+codec, "properties.batch.size=300KB")
		f.send(changes...)
		f.want(lines...)
		log, err := os.Stat(kafkaserver.Shared(t).FirstSegment(f.topic, 0))
		must(t, err)
		sizes[codec] = log.Size()
		if got := f.records()[0].Attrs.CompressionType(); int(got) != number || number > 0 && sizes[codec] > sizes["none"]/2 {
			t.Errorf("%s gives codec %d and the sizes %v", codec, got, sizes)
		}
	}
}

func TestRowsWithoutKeysSpreadOverThePartitions(t *testing.T) {
	f := newFixture(t, 4, unkeyed)
	w := f.writer(abi.Local)
	for epoch := range 4 {
		f.stage(w, uint64(epoch), ins(epoch, "alone"))
	}
	many, _ := numbered(4000)
	f.stage(w, 5, many...)
	counts := make([]int, 4)
	for _, record := range f.records() {
		counts[record.Partition]++
	}
	if !slices.Equal(counts, []int{1001, 1001, 1001, 1001}) {
		t.Errorf("the partitions have %v records", counts)
	}
}

func TestRecordsThatTheTopicRefuses(t *testing.T) {
	for _, mode := range []abi.CommitMode{abi.Local, abi.Coordinated} {
		f := newFixture(t, 1, unkeyed)
		f.configure("max.message.bytes", "3000")
		changes, lines := numbered(500)
		changes = slices.Insert(changes, 200, ins(-1, strings.Repeat(rand.Text(), 200)))
		f.host.SetAside = true
		_, err := f.coordinator().Commit(1, f.stageIn(mode, changes)...)
		must(t, err)
		f.want(lines...)
		if rejected := f.host.Rejected(); len(rejected) != 1 || rejected[0].Values[0] != int32(-1) {
			t.Errorf("the rejected rows are %.200v", rejected)
		}
		f.host.SetAside = false
		suite.WantError(t, f.write(f.writer(mode), changes[200]), abi.BadData, "MESSAGE_TOO_LARGE")
	}

	f := newFixture(t, 1, unkeyed)
	f.configure("cleanup.policy", "compact")
	suite.WantError(t, f.write(f.writer(abi.Local), ins(1, "a")), abi.BadData, "without key")
}

// stageIn returns what there is to commit of an epoch.
func (f *fixture) stageIn(mode abi.CommitMode, changes []suite.Change) []abi.Stage {
	if stage := f.stage(f.writer(mode), 1, changes...); mode == abi.Coordinated {
		return []abi.Stage{stage}
	}
	return nil
}

func TestMissingTopic(t *testing.T) {
	f := newFixture(t, 1, unkeyed, "topic=missing")
	suite.WantError(t, f.host.Validate(), abi.TargetMismatch, `there is no topic "missing"`)
	_, err := f.host.NewWriter(abi.Local)
	suite.WantError(t, err, abi.TargetMismatch, `there is no topic "missing"`)
}

func TestASeedMayBeAway(t *testing.T) {
	away, err := kfake.NewCluster(kfake.NumBrokers(1))
	must(t, err)
	address := away.ListenAddrs()[0]
	away.Close()
	f := newFixture(t, 1, unkeyed)
	f.host.Sink.Properties["properties.bootstrap.server"] = address + ", PLAINTEXT://" + kafkaserver.Shared(t).Address
	f.send(ins(1, "a"))
	f.want(`- {"id":1,"v":"a"}`)
}

// onFake uses franz-go's fake, for what takes several brokers or a refusal on demand.
func onFake(t *testing.T, schema batch.Schema, options []kfake.Opt, properties ...string) (*fixture, *kfake.Cluster) {
	brokers, err := kfake.NewCluster(append(options, kfake.NumBrokers(3))...)
	must(t, err)
	t.Cleanup(brokers.Close)
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers.ListenAddrs()...))
	must(t, err)
	t.Cleanup(client.Close)
	return fixtureAt(t, client, brokers.ListenAddrs()[0], "t", schema, properties...), brokers
}

func TestLeadersThatMove(t *testing.T) {
	const partitions = 6
	f, brokers := onFake(t, keyed, []kfake.Opt{kfake.SeedTopics(partitions, "t")}, "properties.batch.size=200")
	w, want := f.writer(abi.Local), map[string][]string{}
	for round := range 6 {
		var changes []suite.Change
		for i := range 60 {
			key := fmt.Sprintf(`{"id":%d}`, i%20)
			changes, want[key] = append(changes, ins(i%20, fmt.Sprint(round, i))), append(want[key], fmt.Sprintf(`{"id":%d,"v":"%d %d"}`, i%20, round, i))
		}
		must(t, brokers.MoveTopicPartition("t", int32(round), int32(round+1)%3))
		must(t, brokers.MoveTopicPartition("t", int32(round+3)%partitions, int32(round)%3))
		f.stage(w, uint64(round), changes...)
	}
	got := map[string][]string{}
	for _, record := range f.records() {
		got[string(record.Key)] = append(got[string(record.Key)], string(record.Value))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}

func TestEveryPartitionsAnswerIsChecked(t *testing.T) {
	for _, c := range []struct {
		answer *kerr.Error
		kind   abi.ErrorKind
		words  string
	}{
		{nil, abi.OutcomeUnknown, "leaves out a partition"},
		{kerr.NotEnoughReplicas, abi.OutcomeUnknown, "NOT_ENOUGH_REPLICAS"},
		{kerr.OutOfOrderSequenceNumber, abi.OutcomeUnknown, "OUT_OF_ORDER"},
		{kerr.TopicAuthorizationFailed, abi.TargetMismatch, "grant the user Write"},
	} {
		f, brokers := onFake(t, unkeyed, []kfake.Opt{kfake.SeedTopics(1, "t")}, "properties.message.timeout.ms=100", "properties.request.required.acks=0")
		var acks atomic.Int32
		brokers.ControlKey(kmsg.Produce.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			brokers.KeepControl()
			acks.Store(int32(request.(*kmsg.ProduceRequest).Acks))
			response := request.ResponseKind().(*kmsg.ProduceResponse)
			if c.answer != nil {
				response.Topics = []kmsg.ProduceResponseTopic{{Topic: "t", Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: c.answer.Code}}}}
			}
			return response, nil, true
		})
		suite.WantError(t, f.write(f.writer(abi.Local), ins(1, "a")), c.kind, c.words)
		if acks.Load() != -1 {
			t.Errorf("the request asked for %d acknowledgements", acks.Load())
		}
	}
}

func TestTopicIsCreatedOnRequest(t *testing.T) {
	f, _ := onFake(t, unkeyed, []kfake.Opt{kfake.AllowAutoTopicCreation()}, "properties.allow.auto.create.topics=true")
	must(t, f.host.Validate())
	if topics, err := kadm.NewClient(f.client).ListTopics(t.Context()); err != nil || topics.Has("t") {
		t.Fatalf("after a validation there are %v, %v", topics.Names(), err)
	}
	f.send(ins(1, "a"))
	rig.Eventually(t, "the record is there", func() bool { return len(f.records()) == 1 })
}
