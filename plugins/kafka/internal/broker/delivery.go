package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkhost/sinkhost/abi"
)

const (
	// roundSize is where a round takes no more batches. With the largest record it keeps a request
	// below the 100 MiB at which brokers hang up.
	roundSize = 16 << 20
	maxRecord = 64 << 20
	// longestAck is how long a leader may wait for its replicas.
	longestAck = 30 * time.Second
)

// queue has one partition's records, by their numbers.
type queue struct {
	partition int32
	records   []int32
	// done records are acknowledged or rejected, and the next sent are the batch in flight. Until it is
	// answered for good it is sent as it is, since that is how a broker knows a repeat.
	done, sent int
	// most, if set, bounds the records of a batch after one was refused.
	most   int
	answer error
}

// delivery empties the queues in rounds. A partition has one batch in a round, which keeps its order.
type delivery struct {
	*Producer
	records Records
	reject  func(record int, reason error) error
	stamp   int64
}

func (d *delivery) run(ctx context.Context) error {
	for patience := d.newPatience(d.MessageTimeout); ; {
		requests, round, err := d.nextRound()
		if err != nil || len(round) == 0 {
			return err
		}
		var sending sync.WaitGroup
		for leader, request := range requests {
			sending.Go(func() { d.send(ctx, leader, request) })
		}
		sending.Wait()
		var failure error
		for _, q := range round {
			if err := d.settle(q); abi.KindOf(err) == abi.Retryable {
				failure = err
			} else if err != nil {
				return err
			}
		}
		if failure == nil {
			patience = d.newPatience(d.MessageTimeout)
		} else if !patience.endures(ctx, failure) {
			return abi.Errorf(abi.OutcomeUnknown, "%w", failure)
		} else if err := d.explain(d.refresh(ctx)); err != nil && abi.KindOf(err) != abi.Retryable {
			return err
		}
	}
}

// nextRound returns a request for each leader, and the queues whose batches they hold.
func (d *delivery) nextRound() (requests map[int32]*kmsg.ProduceRequest, round []*queue, err error) {
	requests, d.batches = map[int32]*kmsg.ProduceRequest{}, d.batches[:0]
	for i := 0; i < len(d.queues) && len(d.batches) < roundSize; i++ {
		q := &d.queues[i]
		if q.done == len(q.records) {
			continue
		}
		round = append(round, q)
		if d.fill(q); len(d.plain) > maxRecord {
			q.answer = kerr.MessageTooLarge
			continue
		} else if i >= len(d.leaders) || d.leaders[i] < 0 {
			q.answer = kerr.LeaderNotAvailable
			continue
		}
		start := len(d.batches)
		if d.batches, err = d.appendBatch(d.batches, d.header(q)); err != nil {
			return nil, nil, err
		}
		if requests[d.leaders[i]] == nil {
			requests[d.leaders[i]] = d.newRequest()
		}
		topic := &requests[d.leaders[i]].Topics[0]
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: q.partition, Records: d.batches[start:]})
	}
	return requests, round, nil
}

// fill puts the records of a queue's next batch into d.plain.
func (d *delivery) fill(q *queue) {
	waiting := q.records[q.done:]
	waiting = waiting[:min(len(waiting), cmp.Or(q.sent, q.most, math.MaxInt))]
	plain := d.plain[:0]
	for q.sent = 0; q.sent < len(waiting); q.sent++ {
		record := int(waiting[q.sent])
		longer := appendRecord(plain, q.sent, d.records.Key(record), d.records.Value(record))
		if q.sent > 0 && headerSize+len(longer) > d.BatchSize {
			plain = longer[:len(plain)]
			break
		}
		plain = longer
	}
	d.plain = plain
}

func (d *delivery) header(q *queue) kmsg.RecordBatch {
	header := kmsg.RecordBatch{
		FirstTimestamp: d.stamp, ProducerID: d.current.Producer, ProducerEpoch: d.current.Epoch, FirstSequence: -1,
		NumRecords: int32(q.sent), Records: d.plain,
	}
	if d.current.Producer >= 0 {
		header.FirstSequence = d.current.next[q.partition]
	}
	if d.stage != "" {
		header.Attributes = transactionalBit
	}
	return header
}

func (d *delivery) newRequest() *kmsg.ProduceRequest {
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis = -1, int32(min(d.MessageTimeout, longestAck).Milliseconds())
	if request.Topics = []kmsg.ProduceRequestTopic{{Topic: d.Topic}}; d.stage != "" {
		request.TransactionID = &d.current.ID
	}
	return request
}

var errUnanswered = errors.New("the broker's answer leaves out a partition")

// send gives each queue of the request its answer.
func (d *delivery) send(ctx context.Context, leader int32, request *kmsg.ProduceRequest) {
	response, err := request.RequestWith(ctx, d.client.Broker(int(leader)))
	answers := map[int32]error{}
	for i := 0; err == nil && i < len(response.Topics); i++ {
		for _, p := range response.Topics[i].Partitions {
			if answers[p.Partition] = kerr.ErrorForCode(p.ErrorCode); p.ErrorCode != 0 && len(p.ErrorRecords) > 0 && p.ErrorRecords[0].ErrorMessage != nil {
				answers[p.Partition] = fmt.Errorf("%w (%s)", answers[p.Partition], *p.ErrorRecords[0].ErrorMessage)
			}
		}
	}
	for _, p := range request.Topics[0].Partitions {
		answer, answered := answers[p.Partition]
		if !answered {
			answer = cmp.Or(err, errUnanswered)
		}
		d.queues[p.Partition].answer = answer
	}
}

// settle acts on a queue's answer. A batch that is refused for what it holds has used no sequence
// number, and is halved until the record at fault is alone.
func (d *delivery) settle(q *queue) error {
	refusal, _ := errors.AsType[*kerr.Error](q.answer)
	switch {
	case q.answer == nil || refusal == kerr.DuplicateSequenceNumber:
		d.current.next[q.partition] = (d.current.next[q.partition] + int32(q.sent)) & math.MaxInt32
		if q.most < len(q.records) {
			q.most += q.most/4 + min(q.most, 1)
		}
	case refusal != kerr.MessageTooLarge && refusal != kerr.RecordListTooLarge && refusal != kerr.InvalidRecord:
		return d.explain(q.answer)
	case q.sent > 1:
		q.most, q.sent = q.sent/2, 0
	default:
		if err := d.reject(int(q.records[q.done]), fmt.Errorf("topic %q does not take its record: %w", d.Topic, q.answer)); err != nil {
			return err
		}
		q.most = 0
	}
	q.done, q.sent = q.done+q.sent, 0
	return nil
}
