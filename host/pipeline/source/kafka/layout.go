package kafka

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
)

// The times that stand for the two ends of a partition.
const (
	earliest = -2
	latest   = -1
)

// The isolation levels.
const (
	uncommitted = 0
	committed   = 1
)

// layout is the topic as the brokers describe it at one moment.
type layout struct {
	// id is zero before Kafka 2.8.
	id      [16]byte
	leaders map[int32]leader
}

type leader struct{ broker, epoch int32 }

// identity spells the topic's id as Kafka's tools do. It is empty if there is none.
func (l layout) identity() string {
	if l.id == [16]byte{} {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(l.id[:])
}

func (l layout) partitions() []int32 { return slices.Sorted(maps.Keys(l.leaders)) }

func (l layout) byBroker(partitions []int32) map[int32][]int32 {
	led := map[int32][]int32{}
	for _, p := range partitions {
		led[l.leaders[p].broker] = append(led[l.leaders[p].broker], p)
	}
	return led
}

// errNoTopic may pass, since a broker that has just started can be behind the others.
var errNoTopic = errors.New("there is no such topic")

func (c *cluster) layout(ctx context.Context) (layout, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &c.topic}}
	var response *kmsg.MetadataResponse
	var err error
	for range len(c.SeedBrokers()) + 1 { // each try goes to another broker
		response, err = request.RequestWith(ctx, c)
		if err = c.explain(err); abi.KindOf(err) != abi.Retryable {
			break
		}
	}
	switch {
	case err != nil:
		return layout{}, err
	case len(response.Topics) != 1 || response.Topics[0].ErrorCode == kerr.UnknownTopicOrPartition.Code:
		return layout{}, abi.Errorf(abi.TargetMismatch, "topic %q at %s: %w; create it, or correct the source's topic", c.topic, c.env.Properties[propertyServers], errNoTopic)
	}
	topic := response.Topics[0]
	l := layout{id: topic.TopicID, leaders: map[int32]leader{}}
	for _, p := range topic.Partitions {
		l.leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch}
	}
	return l, c.explain(kerr.ErrorForCode(topic.ErrorCode))
}

func (c *cluster) ask(ctx context.Context, broker int32, request kmsg.Request) (kmsg.Response, error) {
	if broker < 0 {
		return nil, c.explain(kerr.LeaderNotAvailable)
	}
	response, err := c.Broker(int(broker)).Request(ctx, request)
	return response, c.explain(err)
}

func (c *cluster) refusal(partition int32, code int16) error {
	if code == 0 {
		return nil
	}
	return c.explain(fmt.Errorf("partition %d: %w", partition, kerr.ErrorForCode(code)))
}

// offsets returns for each partition the first offset at or after a time, or -1 if there is none.
func (c *cluster) offsets(ctx context.Context, l layout, partitions []int32, at int64, isolation int8) (map[int32]int64, error) {
	found := map[int32]int64{}
	for broker, led := range l.byBroker(partitions) {
		topic := kmsg.ListOffsetsRequestTopic{Topic: c.topic}
		for _, p := range led {
			topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{Partition: p, CurrentLeaderEpoch: l.leaders[p].epoch, Timestamp: at, MaxNumOffsets: 1})
		}
		request := kmsg.NewPtrListOffsetsRequest()
		request.IsolationLevel, request.Topics = isolation, []kmsg.ListOffsetsRequestTopic{topic}
		response, err := c.ask(ctx, broker, request)
		if err != nil {
			return nil, err
		}
		for _, topic := range response.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range topic.Partitions {
				if err := c.refusal(p.Partition, p.ErrorCode); err != nil {
					return nil, err
				}
				found[p.Partition] = p.Offset
			}
		}
	}
	if len(found) != len(partitions) {
		return nil, c.explain(errors.New("a broker left a partition out of its answer"))
	}
	return found, nil
}

// patience outlasts a change of leader, and leaves longer waits to the pipeline, which reports them.
type patience struct {
	since    time.Time
	failures int
}

func newPatience() patience { return patience{since: time.Now()} }

// again reports, after a pause, whether to try again.
func (p *patience) again(ctx context.Context, err error) bool {
	if p.failures++; p.failures > 4 || time.Since(p.since) > dialTimeout {
		return false
	}
	return (abi.KindOf(err) == abi.Retryable || errors.Is(err, errNoTopic)) && quota.Wait(ctx, 50*time.Millisecond<<p.failures) == nil
}

// withLayout does something with a fresh layout, and again if it fails in a way that may pass.
func (c *cluster) withLayout(ctx context.Context, do func(layout) error) error {
	for tries := newPatience(); ; {
		l, err := c.layout(ctx)
		if err == nil {
			err = do(l)
		}
		if err == nil || !tries.again(ctx, err) {
			return err
		}
	}
}
