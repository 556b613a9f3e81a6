package kafkaserver

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Committed returns what a reader with read_committed finds in a topic now, partition after partition.
// It fetches by itself, since a consumer cannot tell an aborted tail from records that are yet to come.
func Committed(ctx context.Context, client *kgo.Client, topic string) (records []*kgo.Record, err error) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if records, err = committed(ctx, client, topic); err == nil || time.Now().After(deadline) || ctx.Err() != nil {
			return records, err
		}
	}
}

func committed(ctx context.Context, client *kgo.Client, topic string) (records []*kgo.Record, err error) {
	topics, err := kadm.NewClient(client).ListTopicsWithInternal(ctx, topic)
	if err = errors.Join(err, topics.Error()); err != nil {
		return nil, err
	}
	for _, p := range topics[topic].Partitions.Sorted() {
		for offset, stable := int64(0), int64(1); offset < stable; {
			partition := kmsg.NewFetchRequestTopicPartition()
			partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = p.Partition, offset, 8<<20
			request := kmsg.NewPtrFetchRequest()
			request.IsolationLevel, request.SessionEpoch = 1, -1
			request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, TopicID: topics[topic].ID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
			response, err := request.RequestWith(ctx, client.Broker(int(p.Leader)))
			if err != nil {
				return nil, err
			}
			answer := &response.Topics[0].Partitions[0]
			options := kgo.ProcessFetchPartitionOpts{Topic: topic, Partition: p.Partition, Offset: offset, IsolationLevel: kgo.ReadCommitted()}
			fetched, next := kgo.ProcessFetchPartition(options, answer, kgo.DefaultDecompressor(), nil)
			if fetched.Err != nil {
				return nil, fetched.Err
			}
			records, offset, stable = append(records, fetched.Records...), next, answer.LastStableOffset
		}
	}
	return records, nil
}
