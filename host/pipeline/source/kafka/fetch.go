package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
)

const (
	// A request asks for what should take answerBytes once it is unpacked, within these bounds. A larger
	// batch comes all the same.
	minFetchBytes, fetchBytes = 128 << 10, 1 << 20
	answerBytes               = 2 << 20
	// inflatedBytes is how much of one response is decompressed; the rest is fetched again.
	inflatedBytes = 8 << 20
	// recordBytes is about what a record takes beside its key and value.
	recordBytes   = 200
	maxWaitMillis = 500
)

// fetched is one broker's answer.
type fetched struct {
	// records are committed ones, in order within each partition.
	records []*kgo.Record
	// next has the positions that changed. Markers and aborted records move them too.
	next positions
	// charged is the memory that the receiver gives back.
	charged int64
	err     error
}

// consume passes on the records from the positions, which it keeps up to date. With ends, it returns
// when every partition has reached its own.
func (c *cluster) consume(ctx context.Context, at positions, ends map[int32]int64, take func([]*kgo.Record, positions) error) error {
	for tries := newPatience(); ; {
		var refused error
		err := c.follow(ctx, at, ends, func(f fetched) error {
			if len(f.next) > 0 {
				refused = take(f.records, f.next)
			}
			maps.Copy(at, f.next)
			tries = newPatience()
			return refused
		})
		if err == nil || refused != nil {
			return err
		} else if !tries.again(ctx, err) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return err
		}
	}
}

// follow fetches from the present leaders. Each request names the leader's epoch, so any change of
// leader ends it, and the positions are verified again before the next record is read.
func (c *cluster) follow(ctx context.Context, at positions, ends map[int32]int64, take func(fetched) error) error {
	l, err := c.layout(ctx)
	if err == nil {
		err = c.verify(ctx, l, at)
	}
	if err != nil {
		return err
	}
	var fetchers sync.WaitGroup
	defer fetchers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers, brokers := make(chan fetched), l.byBroker(at.partitions())
	for broker, led := range brokers {
		f := &fetcher{cluster: c, layout: l, broker: broker, partitions: led, at: maps.Clone(at), ends: ends, asking: minFetchBytes}
		fetchers.Go(func() { f.run(ctx, answers) })
	}
	for left := len(brokers); left > 0; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case answer := <-answers:
			if err = answer.err; err == nil {
				err = take(answer)
			}
			if c.env.Account.Give(quota.Memory, answer.charged); errors.Is(err, errFetched) {
				left--
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

var errFetched = errors.New("the broker's partitions have reached their ends")

// fetcher reads from one broker, one answer ahead of its task.
type fetcher struct {
	*cluster
	layout     layout
	broker     int32
	partitions []int32
	at         positions
	ends       map[int32]int64
	asking     int32
	// inflated counts the bytes that were decompressed from the present answer.
	inflated int
}

func (f *fetcher) run(ctx context.Context, answers chan<- fetched) {
	for {
		answer := f.fetch(ctx)
		select {
		case answers <- answer:
		case <-ctx.Done():
			f.env.Account.Give(quota.Memory, answer.charged)
			return
		}
		if answer.err != nil {
			return
		}
	}
}

func (f *fetcher) fetch(ctx context.Context) fetched {
	f.partitions = slices.DeleteFunc(f.partitions, func(p int32) bool { return f.ends != nil && f.at[p].Offset >= f.ends[p] })
	if len(f.partitions) == 0 {
		return fetched{err: errFetched}
	}
	response, err := f.ask(ctx, f.broker, f.request())
	if err != nil {
		return fetched{err: err}
	}
	answer, size := fetched{next: positions{}}, 0
	f.inflated = 0
	if code := response.(*kmsg.FetchResponse).ErrorCode; code != 0 {
		return fetched{err: f.refusal(f.partitions[0], code)}
	}
	for _, topic := range response.(*kmsg.FetchResponse).Topics {
		for i := range topic.Partitions {
			size += len(topic.Partitions[i].RecordBatches)
			if err := f.unpack(&topic.Partitions[i], &answer); err != nil {
				return fetched{err: err}
			}
		}
	}
	// A broker fills its answer in the order asked, so the partitions that were served go to the back.
	served := func(p int32) bool { _, ok := answer.next[p]; return ok }
	f.partitions = append(slices.DeleteFunc(f.partitions, served), answer.next.partitions()...)
	answer.charged = int64(size + f.inflated + recordBytes*len(answer.records))
	if size > 0 {
		f.asking = int32(min(max(int64(size)*answerBytes/answer.charged, minFetchBytes), fetchBytes))
	}
	if err := f.env.Account.Take(quota.Memory, answer.charged); err != nil {
		return fetched{err: err}
	}
	return answer
}

func (f *fetcher) request() *kmsg.FetchRequest {
	topic := kmsg.FetchRequestTopic{Topic: f.topic, TopicID: f.layout.id}
	for _, partition := range f.partitions {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.CurrentLeaderEpoch = partition, f.layout.leaders[partition].epoch
		p.FetchOffset, p.PartitionMaxBytes = f.at[partition].Offset, f.asking
		topic.Partitions = append(topic.Partitions, p)
	}
	request := kmsg.NewPtrFetchRequest()
	request.ReplicaID, request.SessionEpoch, request.IsolationLevel = -1, -1, committed
	request.MinBytes, request.MaxBytes, request.MaxWaitMillis = 1, f.asking, maxWaitMillis
	request.Topics = []kmsg.FetchRequestTopic{topic}
	return request
}

func (f *fetcher) unpack(raw *kmsg.FetchResponseTopicPartition, answer *fetched) error {
	from, asked := f.at[raw.Partition]
	if err := f.refusal(raw.Partition, raw.ErrorCode); err != nil || !asked {
		return err
	}
	unpacked, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Partition: raw.Partition, Offset: from.Offset, IsolationLevel: kgo.ReadCommitted(), KeepControlRecords: true,
	}, raw, f, nil)
	if unpacked.Err != nil && !errors.Is(unpacked.Err, errEnough) {
		return abi.Errorf(abi.BadData, "topic %q, partition %d: the records from offset %d cannot be read: %w", f.topic, raw.Partition, from.Offset, unpacked.Err)
	}
	if f.ends != nil {
		next = min(next, f.ends[raw.Partition])
	}
	to := position{next, noEpoch, f.layout.identity()}
	for _, record := range unpacked.Records {
		if record.Offset == next-1 {
			to.Epoch = record.LeaderEpoch
		}
		if record.Offset < next && !record.Attrs.IsControl() {
			answer.records = append(answer.records, record)
		}
	}
	if next > from.Offset {
		f.at[raw.Partition], answer.next[raw.Partition] = to, to
	}
	return nil
}

var errEnough = errors.New("enough has been decompressed")

// Decompress implements kgo.Decompressor.
func (f *fetcher) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if f.inflated >= inflatedBytes {
		return nil, errEnough
	}
	data, err := f.decompressor.Decompress(compressed, codec)
	f.inflated += len(data)
	return data, err
}
