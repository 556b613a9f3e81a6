// Package broker produces to one topic, and ends transactions.
//
// franz-go carries the requests, logs in and agrees on versions. Its producer is not used: that takes
// many times the CPU in a guest, and cannot leave a transaction for another process to commit.
package broker

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/retry"
	"github.com/sinkhost/sinkhost/sdk"
)

const dialTimeout = 10 * time.Second

// Cluster is a client of the brokers. It connects when it needs to.
type Cluster struct {
	config
	client *kgo.Client
}

// New checks the sink's properties.
func New(sink *sdk.Sink) (*Cluster, error) {
	c := &Cluster{}
	if err := sink.Decode(&c.config); err != nil {
		return nil, err
	}
	dialer, err := c.dialer()
	if err = errors.Join(c.check(), err); err != nil {
		return nil, err
	}
	// Later versions belong to the second protocol of transactions, in which ending one changes the
	// producer's epoch and partitions join by themselves. Every broker still has the first.
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Produce.Int16(), 11)
	versions.SetMaxKeyVersion(kmsg.AddPartitionsToTxn.Int16(), 3)
	versions.SetMaxKeyVersion(kmsg.EndTxn.Int16(), 4)
	options := []kgo.Opt{
		kgo.SeedBrokers(c.seeds()...), kgo.ClientID(c.ClientID), kgo.MaxVersions(versions), kgo.DisableClientMetrics(), kgo.RequestRetries(0),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.Dialer(func(ctx context.Context, network, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, dialTimeout)
			defer cancel()
			return dialer.DialContext(ctx, network, address)
		}),
	}
	if c.User != "" {
		options = append(options, c.login())
	}
	if c.client, err = kgo.NewClient(options...); err != nil {
		return nil, abi.Errorf(abi.InvalidConfig, "%w", err)
	}
	return c, nil
}

// Close closes the connections.
func (c *Cluster) Close() { c.client.Close() }

// patience counts down the time for which failures that can pass are tried again.
type patience struct {
	retry.Backoff
	limit time.Duration
	since time.Time
}

func (c *Cluster) newPatience(limit time.Duration) patience {
	return patience{Backoff: retry.Backoff{Left: math.MaxInt, Next: c.RetryInterval}, limit: limit}
}

// endures waits after an error that explain has given its kind, if trying again can help.
func (p *patience) endures(ctx context.Context, err error) bool {
	if p.since.IsZero() {
		p.since = time.Now()
	}
	p.Next = min(p.Next, max(time.Second, p.limit/10))
	return abi.KindOf(err) == abi.Retryable && time.Since(p.since) < p.limit && p.Wait(ctx, 0)
}

// persist runs a step that is safe to repeat.
func (c *Cluster) persist(ctx context.Context, patience patience, step func() error) error {
	for {
		if err := c.explain(step()); err == nil || !patience.endures(ctx, err) {
			return err
		}
	}
}

// explain gives an error its kind and its remedy. Retryable says only that it can pass.
func (c *Cluster) explain(err error) error {
	if err == nil {
		return nil
	}
	kind, remedy := abi.Retryable, ""
	own, isOwn := errors.AsType[*abi.Error](err)
	refusal, isRefusal := errors.AsType[*kerr.Error](err)
	_, hungUp := errors.AsType[*kgo.ErrFirstReadEOF](err)
	switch text := err.Error(); {
	case isOwn:
		kind, err = own.Kind, own
	case refusal == kerr.SaslAuthenticationFailed:
		kind, remedy = abi.InvalidConfig, "check properties.sasl.username and properties.sasl.password"
	case refusal == kerr.UnsupportedSaslMechanism:
		kind, remedy = abi.InvalidConfig, "check properties.sasl.mechanism"
	case refusal == kerr.IllegalSaslState || strings.Contains(text, "tls alert"):
		kind, remedy = abi.InvalidConfig, "check properties.security.protocol"
	case refusal == kerr.InvalidTransactionTimeout:
		kind, remedy = abi.InvalidConfig, "lower properties.transaction.timeout.ms"
	case refusal == kerr.TopicAuthorizationFailed:
		kind, remedy = abi.TargetMismatch, "grant the user Write on the topic"
	case refusal == kerr.TransactionalIDAuthorizationFailed:
		kind, remedy = abi.TargetMismatch, fmt.Sprintf("grant the user Write on the transactional ids that start with %q, or set commit.mode = local", c.IDPrefix)
	case strings.Contains(text, "broker is too old"):
		kind, remedy = abi.TargetMismatch, "coordinated commits need Kafka 3.0 or later; set commit.mode = local"
	case isRefusal && needsNewProducer[refusal]:
		kind = abi.OutcomeUnknown
	case isRefusal && !refusal.Retriable && refusal != kerr.ConcurrentTransactions && refusal != kerr.UnknownServerError:
		kind = abi.TargetMismatch
	case hungUp:
		remedy = "if the broker is running, check properties.security.protocol"
	}
	if remedy != "" {
		remedy = "; " + remedy
	}
	return abi.Errorf(kind, "topic %q at %s: %w%s", c.Topic, c.Servers, err, remedy)
}

// needsNewProducer are the refusals that last until the host heals, with a new producer id and transaction.
var needsNewProducer = map[*kerr.Error]bool{
	kerr.OutOfOrderSequenceNumber: true, kerr.UnknownProducerID: true, kerr.InvalidProducerEpoch: true, kerr.ProducerFenced: true,
	kerr.InvalidProducerIDMapping: true, kerr.InvalidTxnState: true, kerr.TransactionAbortable: true,
}
