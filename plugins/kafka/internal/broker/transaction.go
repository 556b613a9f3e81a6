package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sinkhost/sinkhost/abi"
)

// Transaction is all that anyone needs to end one. Each stage has its own id, since initializing a
// producer aborts what is open under its id, and writers run ahead of commits.
type Transaction struct {
	ID       string `json:"id"`
	Producer int64  `json:"producer"`
	Epoch    int16  `json:"epoch"`
}

// toCoordinator has ask put a request to the coordinator of an id until that is answered for good.
// franz-go could find the coordinator too, but would remember every id for ever.
func (c *Cluster) toCoordinator(ctx context.Context, id string, ask func(*kgo.Broker) error) error {
	patience := c.newPatience(c.MessageTimeout)
	patience.Next = 2 * time.Millisecond // markers take about that long
	return c.persist(ctx, patience, func() error {
		find := kmsg.NewPtrFindCoordinatorRequest()
		find.CoordinatorType, find.CoordinatorKeys = 1, []string{id}
		found, err := find.RequestWith(ctx, c.client)
		if err != nil {
			return err
		} else if len(found.Coordinators) != 1 {
			return kerr.CoordinatorNotAvailable
		} else if err := kerr.ErrorForCode(found.Coordinators[0].ErrorCode); err != nil {
			return err
		}
		return ask(c.client.Broker(int(found.Coordinators[0].NodeID)))
	})
}

// initialize returns a new producer under an id, and aborts the transaction that the id has open.
func (c *Cluster) initialize(ctx context.Context, id string, timeout time.Duration) (t Transaction, err error) {
	err = c.toCoordinator(ctx, id, func(coordinator *kgo.Broker) (err error) {
		t, err = initializeAt(ctx, coordinator, &id, timeout)
		return err
	})
	t.ID = id
	return t, err
}

func initializeAt(ctx context.Context, broker kmsg.Requestor, id *string, timeout time.Duration) (Transaction, error) {
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID, request.TransactionTimeoutMillis = id, int32(timeout.Milliseconds())
	response, err := request.RequestWith(ctx, broker)
	if err != nil {
		return Transaction{}, err
	}
	return Transaction{Producer: response.ProducerID, Epoch: response.ProducerEpoch}, kerr.ErrorForCode(response.ErrorCode)
}

func (c *Cluster) addPartitions(ctx context.Context, t Transaction, partitions []int32) error {
	return c.toCoordinator(ctx, t.ID, func(coordinator *kgo.Broker) error {
		request := kmsg.NewPtrAddPartitionsToTxnRequest()
		request.TransactionalID, request.ProducerID, request.ProducerEpoch = t.ID, t.Producer, t.Epoch
		request.Topics = []kmsg.AddPartitionsToTxnRequestTopic{{Topic: c.Topic, Partitions: partitions}}
		response, err := request.RequestWith(ctx, coordinator)
		if err != nil {
			return err
		}
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				if p.ErrorCode != 0 && (err == nil || errors.Is(err, kerr.OperationNotAttempted)) {
					err = kerr.ErrorForCode(p.ErrorCode)
				}
			}
		}
		return err
	})
}

// end is answered again for a transaction that has ended that way, but only once its markers are written.
func (c *Cluster) end(ctx context.Context, t Transaction, commit bool) error {
	return c.toCoordinator(ctx, t.ID, func(coordinator *kgo.Broker) error {
		request := kmsg.NewPtrEndTxnRequest()
		request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Commit = t.ID, t.Producer, t.Epoch, commit
		response, err := request.RequestWith(ctx, coordinator)
		if err != nil {
			return err
		}
		return kerr.ErrorForCode(response.ErrorCode)
	})
}

// fate is what has become of a transaction.
type fate int

const (
	unknown fate = iota
	open
	committed
	aborted
)

var fates = map[string]fate{
	"Ongoing": open, "PrepareCommit": committed, "CompleteCommit": committed,
	"PrepareEpochFence": aborted, "PrepareAbort": aborted, "CompleteAbort": aborted,
}

func (c *Cluster) fateOf(ctx context.Context, t Transaction) (f fate, err error) {
	err = c.toCoordinator(ctx, t.ID, func(coordinator *kgo.Broker) error {
		request := kmsg.NewPtrDescribeTransactionsRequest()
		request.TransactionalIDs = []string{t.ID}
		response, err := request.RequestWith(ctx, coordinator)
		if err != nil {
			return err
		} else if len(response.TransactionStates) != 1 {
			return kerr.CoordinatorNotAvailable
		}
		state := response.TransactionStates[0]
		if err := kerr.ErrorForCode(state.ErrorCode); err != nil && !errors.Is(err, kerr.TransactionalIDNotFound) {
			return err
		} else if err == nil && state.ProducerID == t.Producer {
			f = fates[state.State]
		}
		return nil
	})
	return f, err
}

// CheckTransactions reports why the cluster or the user cannot have any.
func (c *Cluster) CheckTransactions(ctx context.Context) error {
	_, err := c.fateOf(ctx, Transaction{ID: c.IDPrefix + "check"})
	return err
}

// Commit publishes the transactions, unless one of them is lost already. It can be repeated.
func (c *Cluster) Commit(ctx context.Context, transactions []Transaction) error {
	byFate := map[fate][]Transaction{}
	for _, t := range transactions {
		f, err := c.fateOf(ctx, t)
		if err != nil {
			return unsure(err)
		}
		byFate[f] = append(byFate[f], t)
	}
	if gone := byFate[unknown]; len(gone) > 0 {
		return fmt.Errorf("the brokers at %s do not know the transaction %s: they are another cluster, or have forgotten it after their "+
			"transactional.id.expiration.ms; look in the topic for the epoch's rows, and give it up with `sinkhost sink skip`", c.Servers, gone[0].ID)
	} else if len(byFate[aborted]) > 0 {
		return c.expired(ctx, byFate)
	}
	for _, t := range slices.Concat(byFate[open], transactions) { // the second time waits until readers see it
		if err := c.end(ctx, t, true); err != nil {
			return unsure(err)
		}
	}
	return nil
}

// unsure keeps a failure from claiming that nothing of the commit is published, which an earlier call may have done.
func unsure(err error) error {
	if abi.KindOf(err) == abi.Retryable {
		return abi.Errorf(abi.OutcomeUnknown, "%w", err)
	}
	return err
}

// expired is the failure of a commit that has lost a transaction. If none is published, the kind lets the
// host roll the epoch back. The others are then aborted first, since a coordinator that has been replaced
// could still publish one.
func (c *Cluster) expired(ctx context.Context, byFate map[fate][]Transaction) error {
	cause := fmt.Sprintf("topic %q: the brokers aborted the transaction %s, which they do once it has been open for properties.transaction.timeout.ms",
		c.Topic, byFate[aborted][0].ID)
	if n := len(byFate[committed]); n > 0 {
		return fmt.Errorf("%s; %d of the commit's %d transactions are published already, so it can be neither finished nor undone",
			cause, n, n+len(byFate[open])+len(byFate[aborted]))
	}
	for _, t := range byFate[open] {
		if err := c.end(ctx, t, false); err != nil {
			return unsure(err)
		}
	}
	return abi.Errorf(abi.BadData, "%s; nothing of the commit is published, and its rows must be sent again", cause)
}

// Abort rolls back what a stage has open, and stops its writer from producing more.
func (c *Cluster) Abort(ctx context.Context, stage string) error {
	_, err := c.initialize(ctx, c.IDPrefix+stage, time.Second) // the sink's own timeout may be what the brokers refused
	return err
}
