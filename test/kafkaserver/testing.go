package kafkaserver

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/test/daemon"
)

var (
	shared = daemon.Shared[*Server]{Launch: func() (*Server, error) { return Launch() }}
	topics atomic.Int64
)

// Main runs a package's tests and then removes the shared broker, if one was started:
//
//	func TestMain(m *testing.M) { os.Exit(kafkaserver.Main(m.Run)) }
//
// Beside Postgres, run is func() int { return pgserver.Main(m) }.
func Main(run func() int) int { return shared.Main(run) }

// Shared returns the test package's broker; see daemon.Shared.
func Shared(t testing.TB) *Server {
	t.Helper()
	return shared.Get(t)
}

// Topic is a topic of the shared broker that belongs to one test. Its methods fail that test, and are
// for the test's own goroutine.
type Topic struct {
	Server *Server
	Name   string
	// Client produces to the topic, and Admin uses the same connections.
	Client *kgo.Client
	Admin  *kadm.Client

	t testing.TB
}

// NewTopic returns an empty topic. The options are those of its Client.
func NewTopic(t testing.TB, partitions int32, options ...kgo.Opt) *Topic {
	t.Helper()
	return NewNamedTopic(t, fmt.Sprint("topic-", topics.Add(1)), partitions, options...)
}

// NewNamedTopic is NewTopic for a name that no other test uses.
func NewNamedTopic(t testing.TB, name string, partitions int32, options ...kgo.Opt) *Topic {
	t.Helper()
	topic := &Topic{Server: Shared(t), Name: name, t: t}
	topic.Client = topic.NewClient(options...)
	topic.Admin = kadm.NewClient(topic.Client)
	topic.Create(partitions)
	return topic
}

// NewClient returns another client that produces to the topic, until the test ends.
func (t *Topic) NewClient(options ...kgo.Opt) *kgo.Client {
	t.t.Helper()
	client, err := t.Server.Client(append(options, kgo.DefaultProduceTopic(t.Name), kgo.ProducerLinger(0))...)
	if err != nil {
		t.t.Fatal(err)
	}
	t.t.Cleanup(client.Close)
	return client
}

// Create makes the topic, which must not exist.
func (t *Topic) Create(partitions int32) {
	t.t.Helper()
	if _, err := t.Admin.CreateTopic(t.t.Context(), partitions, 1, nil, t.Name); err != nil {
		t.t.Fatal(err)
	}
	t.Await(partitions)
}

// Await waits until the broker leads so many partitions of the topic.
func (t *Topic) Await(partitions int32) {
	t.t.Helper()
	ctx, cancel := context.WithTimeout(t.t.Context(), time.Minute)
	defer cancel()
	for ; ; time.Sleep(20 * time.Millisecond) {
		t.Client.PurgeTopicsFromClient(t.Name)
		ends, err := t.Admin.ListEndOffsets(ctx, t.Name)
		if err = errors.Join(err, ends.Error()); err == nil && len(ends[t.Name]) == int(partitions) {
			return
		} else if ctx.Err() != nil {
			t.t.Fatalf("topic %s has not got %d partitions: %v", t.Name, partitions, err)
		}
	}
}

// Produce writes records, and waits until the broker has them.
func (t *Topic) Produce(records ...*kgo.Record) {
	t.t.Helper()
	if err := t.Client.ProduceSync(t.t.Context(), records...).FirstErr(); err != nil {
		t.t.Fatal(err)
	}
}

// Values writes records without keys to one partition.
func (t *Topic) Values(partition int32, values ...string) {
	t.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Partition: partition, Value: []byte(value)}
	}
	t.Produce(records...)
}
