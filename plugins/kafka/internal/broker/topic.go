package broker

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkhost/sinkhost/abi"
)

// topic is what the brokers say of the sink's.
type topic struct {
	// id is zero before Kafka 2.8.
	id [16]byte
	// leaders has the broker of each partition, which is negative where none leads it.
	leaders []int32
}

func (c *Cluster) describe(ctx context.Context, create bool) (topic, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &c.Topic}}, create
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return topic{}, err
	} else if len(response.Topics) != 1 {
		return topic{}, fmt.Errorf("the broker described %d topics in place of one", len(response.Topics))
	}
	described := &response.Topics[0]
	if err := kerr.ErrorForCode(described.ErrorCode); err != nil {
		return topic{}, err
	} else if len(described.Partitions) == 0 {
		return topic{}, kerr.LeaderNotAvailable
	}
	t := topic{described.TopicID, slices.Repeat([]int32{-1}, len(described.Partitions))}
	for _, p := range described.Partitions {
		if p.Partition >= 0 && int(p.Partition) < len(t.leaders) {
			t.leaders[p.Partition] = p.Leader
		}
	}
	return t, nil
}

var errNoTopic = errors.New("there is no topic")

// find is describe at the start of a stream, which waits only as long as a broker may take to hear of a
// new topic, or as it takes to try every seed.
func (c *Cluster) find(ctx context.Context, create bool) (t topic, err error) {
	patience := c.newPatience(time.Second)
	if create {
		patience.limit = 10 * time.Second
	}
	err = c.persist(ctx, patience, func() (err error) {
		for range c.seeds() {
			if t, err = c.describe(ctx, create); abi.KindOf(err) != abi.Retryable {
				break
			}
		}
		return err
	})
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		err = abi.Errorf(abi.TargetMismatch, "%w %q at %s; create it", errNoTopic, c.Topic, c.Servers)
	}
	return t, err
}

// TopicID returns the abi.Described.ID of the topic, or why that cannot be reached. It is empty for one
// that a writer is yet to create.
func (c *Cluster) TopicID(ctx context.Context) (string, error) {
	t, err := c.find(ctx, false)
	if c.AutoCreate && errors.Is(err, errNoTopic) {
		return "", nil
	} else if t.id == [16]byte{} {
		return "", err
	}
	return "kafka:" + base64.RawURLEncoding.EncodeToString(t.id[:]), nil
}
