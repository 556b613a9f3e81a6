package kafka

import (
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
)

func deleteBefore(t *testing.T, topic *kafkaserver.Topic, partition int32, offset int64) {
	t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic.Name, partition, offset, noEpoch)
	deleted, err := topic.Admin.DeleteRecords(t.Context(), offsets)
	check(t, err)
	check(t, deleted.Error())
}

func TestOffsetLostToRetention(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 2)
	topic.Values(1, numbered(0, 3)...)
	deleteBefore(t, topic, 1, 1)
	p := reader(t, topic)
	expect(t, p, inserts(numbered(1, 3))...)
	topic.Values(1, numbered(3, 6)...)
	deleteBefore(t, topic, 1, 5)
	fails(t, p.Run(t.Context()), abi.TargetMismatch, "partition 1: offsets 3 to 4 were deleted before they were read",
		"`sinkhost pipeline reset-offsets test 1=earliest`", "`--reset-offsets 1=earliest`")
	check(t, p.SetOffsets(t.Context(), map[string]string{"1": "earliest"}))
	expect(t, p, `Insert {"n":5}`)
}

func TestOffsetLostWhileReading(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 1, kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range 5 { // an answer each, so the reader is never further than the second
		topic.Produce(&kgo.Record{Value: append([]byte(`{"n":0}`), slices.Repeat([]byte(" "), fetchBytes*3/4)...)})
	}
	p := reader(t, topic, "columns=n int")
	p.Marked = sync.OnceValue(func() error {
		deleteBefore(t, topic, 0, 4)
		return nil
	})
	fails(t, p.Run(t.Context()), abi.TargetMismatch, "to 3 were deleted before they were read")
}

func TestRecreatedTopic(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 3)
	topic.Values(0, `{"n":0}`)
	p := reader(t, topic, unbounded)
	p.Marked = sync.OnceValue(func() error {
		_, err := topic.Admin.DeleteTopic(t.Context(), topic.Name)
		return err
	})
	fails(t, p.Run(t.Context()), abi.TargetMismatch, "there is no such topic")
	topic.Create(2)
	topic.Values(0, numbered(1, 4)...)
	p.Env.Properties["scan.bounded.mode"] = "latest-offset"
	fails(t, p.Run(t.Context()), abi.TargetMismatch, "deleted and created again", "reset-offsets test 0=earliest 1=earliest`")
	check(t, p.SetOffsets(t.Context(), map[string]string{"1": "earliest"}))
	fails(t, p.Run(t.Context()), abi.TargetMismatch, "reset-offsets test 0=earliest`")
	check(t, p.SetOffsets(t.Context(), map[string]string{"0": "earliest"}))
	expect(t, p, inserts(numbered(1, 4))...)
}

func TestResetOffsets(t *testing.T) {
	t.Parallel()
	topic := kafkaserver.NewTopic(t, 2)
	topic.Values(0, numbered(0, 3)...)
	topic.Values(1, numbered(3, 5)...)
	p := reader(t, topic, propertyMode+"=latest")
	check(t, p.SetOffsets(t.Context(), map[string]string{topic.Name + ":0": "2"}))
	expect(t, p, `Insert {"n":2}`)
	before := p.Positions()
	for _, given := range [][2]string{{"2", "0"}, {"other:1", "0"}, {"-1", "0"}, {"1", "3"}, {"1", "-1"}, {"1", "first"}, {topic.Name + ":0", "1"}} {
		fails(t, p.SetOffsets(t.Context(), map[string]string{"0": "0", given[0]: given[1]}), abi.InvalidConfig, "partition")
	}
	if !maps.Equal(p.Positions(), before) {
		t.Errorf("refused offsets changed the positions to %v", p.Positions())
	}
	check(t, p.SetOffsets(t.Context(), map[string]string{"0": "latest", "1": "1"}))
	expect(t, p, `Insert {"n":4}`)
}

// TestBrokerThatLostItsTail is not parallel, since it crashes the shared broker.
func TestBrokerThatLostItsTail(t *testing.T) {
	topic := kafkaserver.NewTopic(t, 1)
	segment := topic.Server.FirstSegment(topic.Name, 0)
	topic.Values(0, `{"n":0}`)
	kept, err := os.Stat(segment)
	check(t, err)
	unharmed, p := reader(t, topic), reader(t, topic, unbounded)
	expect(t, unharmed, `Insert {"n":0}`)
	topic.Values(0, numbered(1, 3)...)
	p.Marked = func() error {
		topic.Server.Crash()
		return nil
	}
	fails(t, p.Run(t.Context()), abi.Retryable, "cannot connect to "+topic.Server.Address)
	if err := os.Truncate(segment, kept.Size()); err != nil {
		t.Error(err)
	}
	check(t, topic.Server.Start())
	topic.Await(1)

	p.Marked, p.Env.Properties["scan.bounded.mode"] = nil, "latest-offset"
	fails(t, p.Run(t.Context()), abi.TargetMismatch, "partition 0", "read up to 3")
	topic.Client = topic.NewClient()
	topic.Values(0, numbered(10, 14)...)
	fails(t, p.Run(t.Context()), abi.TargetMismatch, "its log was cut back to offset 1 after it was read up to 3", "reset-offsets test 0=1`")
	check(t, p.SetOffsets(t.Context(), map[string]string{"0": "1"}))
	expect(t, p, inserts(numbered(10, 14))...)
	expect(t, unharmed, inserts(numbered(10, 14))...)
}

// TestLeadersThatMove uses franz-go's fake, since it takes several brokers.
func TestLeadersThatMove(t *testing.T) {
	t.Parallel()
	const partitions, rounds = 6, 8
	brokers, err := kfake.NewCluster(kfake.NumBrokers(3), kfake.SeedTopics(partitions, "moving"))
	check(t, err)
	defer brokers.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(brokers.ListenAddrs()...), kgo.DefaultProduceTopic("moving"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(10*time.Millisecond), kgo.RetryBackoffFn(func(int) time.Duration { return 10 * time.Millisecond }))
	check(t, err)
	defer producer.Close()
	p, sent := readerAt(t, brokers.ListenAddrs()[0], "moving", unbounded, "columns=n int"), 0
	p.Marked = func() error {
		if len(p.Events()) < sent {
			return nil
		} else if sent == partitions*rounds {
			return errCrash
		}
		for i, value := range numbered(sent, sent+partitions) {
			check(t, brokers.MoveTopicPartition("moving", int32(i), int32(i+sent/partitions)%3))
			check(t, producer.ProduceSync(t.Context(), &kgo.Record{Partition: int32(i), Value: []byte(value)}).FirstErr())
		}
		sent += partitions
		return nil
	}
	check(t, p.Marked())
	err = p.Run(t.Context())
	got := p.Events()
	if slices.SortFunc(got, func(a, b string) int { return number(a) - number(b) }); !slices.Equal(got, inserts(numbered(0, partitions*rounds))) {
		t.Errorf("got %v, %v", got, err)
	}
}
