package broker

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/abi"
)

const (
	// metadataAge is how soon new partitions are noticed.
	metadataAge = time.Minute
	// shortestRun is how many records without keys stay together, at least.
	shortestRun = 256
)

// Records are what a Producer takes. A slice is valid until the next call, and nil is Kafka's null.
type Records interface {
	Len() int
	Key(record int) []byte
	Value(record int) []byte
}

// identity is a producer as the brokers know it. Without idempotence its number is -1.
type identity struct {
	Transaction
	// next has the sequence number of each partition that it has joined.
	next map[int32]int32
}

// Producer writes the epochs of one writer.
type Producer struct {
	*Cluster
	batcher
	leaders   []int32
	refreshed time.Time
	byKey     kgo.TopicPartitioner
	// turn is the partition of the last records without keys.
	turn int

	// current produces this epoch, and is nil until its first record. local lasts from one local epoch to the next.
	current, local *identity
	stage          string
	begun          time.Time

	queues         []queue
	plain, batches []byte
}

// NewProducer finds the topic's partitions.
func NewProducer(ctx context.Context, c *Cluster) (*Producer, error) {
	found, err := c.find(ctx, c.AutoCreate)
	return &Producer{
		Cluster: c, batcher: batcher{compression: c.Compression}, leaders: found.leaders, refreshed: time.Now(),
		byKey: kgo.StickyKeyPartitioner(nil).ForTopic(c.Topic), turn: rand.IntN(1 << 20),
	}, err
}

// Begin starts an epoch, which is a transaction if it has a stage.
func (p *Producer) Begin(ctx context.Context, stage string) error {
	if p.stage, p.current = stage, nil; stage == "" {
		p.current = p.local
	}
	if time.Since(p.refreshed) < metadataAge {
		return nil
	}
	return p.persist(ctx, p.newPatience(p.MessageTimeout), func() error { return p.refresh(ctx) })
}

func (p *Producer) refresh(ctx context.Context) error {
	found, err := p.describe(ctx, false)
	if err == nil {
		p.leaders, p.refreshed = found.leaders, time.Now()
	}
	return err
}

// Seal returns the epoch's transaction, if it has one. One that is close to its timeout would be lost
// before its commit, whereas now the host can still write the epoch again.
func (p *Producer) Seal() (*Transaction, error) {
	if p.stage == "" || p.current == nil {
		return nil, nil
	}
	if age := time.Since(p.begun); age > p.TransactionTimeout/4*3 {
		return nil, abi.Errorf(abi.Retryable, "the epoch's transaction has been open for %s, which leaves too little of properties.transaction.timeout.ms "+
			"for its commit; raise that, or checkpoint more often", age.Round(time.Millisecond))
	}
	return &p.current.Transaction, nil
}

// Produce returns once the brokers have acknowledged every record, or reject has set it aside.
func (p *Producer) Produce(ctx context.Context, records Records, reject func(record int, reason error) error) error {
	if records.Len() == 0 {
		return nil
	}
	p.deal(records)
	if err := p.join(ctx); err != nil {
		return err
	}
	return (&delivery{Producer: p, records: records, reject: reject, stamp: time.Now().UnixMilli()}).run(ctx)
}

// deal queues each record for its partition. A key goes where Java's producer would put it.
func (p *Producer) deal(records Records) {
	n, partitions := records.Len(), len(p.leaders)
	if len(p.queues) != partitions {
		p.queues = make([]queue, partitions)
	}
	for i := range p.queues {
		p.queues[i] = queue{partition: int32(i), records: p.queues[i].records[:0]}
	}
	run, keyed := max((n+partitions-1)/partitions, shortestRun), &kgo.Record{}
	for i := range n {
		var partition int
		if keyed.Key = records.Key(i); keyed.Key != nil {
			partition = p.byKey.Partition(keyed, partitions)
		} else {
			if i%run == 0 {
				p.turn = (p.turn + 1) % partitions
			}
			partition = p.turn
		}
		q := &p.queues[partition]
		q.records = append(q.records, int32(i))
	}
}

// join gives the epoch its producer, and the transaction the partitions that have records.
func (p *Producer) join(ctx context.Context) error {
	if p.current == nil {
		if err := p.identify(ctx); err != nil {
			return err
		}
	}
	var fresh []int32
	for i := range p.queues {
		if _, joined := p.current.next[int32(i)]; !joined && len(p.queues[i].records) > 0 {
			fresh, p.current.next[int32(i)] = append(fresh, int32(i)), 0
		}
	}
	if p.stage == "" || len(fresh) == 0 {
		return nil
	}
	return p.addPartitions(ctx, p.current.Transaction, fresh)
}

func (p *Producer) identify(ctx context.Context) (err error) {
	p.current = &identity{Transaction{Producer: -1, Epoch: -1}, map[int32]int32{}}
	if p.stage != "" {
		p.current.Transaction, err = p.initialize(ctx, p.IDPrefix+p.stage, p.TransactionTimeout)
		p.begun = time.Now()
		return err
	}
	if p.local = p.current; !p.Idempotent {
		return nil
	}
	return p.persist(ctx, p.newPatience(p.MessageTimeout), func() (err error) {
		p.current.Transaction, err = initializeAt(ctx, p.client, nil, 0)
		return err
	})
}
