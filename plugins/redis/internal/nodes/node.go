package nodes

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

// The client logs only what it also returns.
func init() { logging.Disable() }

// node is the one connection to a server.
type node struct {
	address string
	options *Options
	// client is nil while there is no connection. alive says that it has answered since Set.Begin.
	client *redis.Client
	alive  bool

	// queue has the units for the next exchange.
	queue []attempt
}

// attempt is a unit on its way.
type attempt struct {
	unit int
	// askAt is the node that is importing the unit's key, if its owner has said so.
	askAt *node
	// refusal is why the node carried out none of it.
	refusal error
}

// open makes a client that never repeats a command by itself.
func (n *node) open() {
	o := n.options
	n.client = redis.NewClient(&redis.Options{
		Addr: n.address, Username: o.User, Password: o.Password, DB: o.Database, Dialer: sdk.Dialer{TLS: o.TLS}.DialContext,
		MaxRetries: -1, DialerRetries: 1, PoolSize: 1, PipelinePoolSize: -1, ConnMaxIdleTime: -1,
		DialTimeout: o.Timeout, WriteTimeout: o.Timeout, ReadTimeout: o.Timeout + o.WaitTimeout, WriteBufferSize: 128 << 10,
		Protocol: 2, DisableIdentity: true, MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
}

func (n *node) close() {
	if n.client != nil {
		_ = n.client.Close() // everything that was sent has been answered or given up
	}
	n.client, n.alive = nil, false
}

// ping connects, and replaces a connection that died while it was quiet. A write cannot be the one to
// find that out, since nobody could then tell whether it had been carried out.
func (n *node) ping(ctx context.Context) error {
	for !n.alive {
		fresh := n.client == nil
		if fresh {
			n.open()
		}
		err := n.client.Ping(ctx).Err()
		if n.alive = err == nil || code(err) == "NOPERM"; n.alive {
			break
		}
		if n.close(); fresh {
			kind := kindOf(err)
			if kind == abi.Fatal || kind == abi.TargetMismatch { // a refusal of AUTH or SELECT
				kind = abi.InvalidConfig
			}
			return abi.Errorf(kind, "cannot connect to Redis at %s: %s", n.address, describe(err))
		}
	}
	return nil
}

// exchange sends the queue as one pipeline, and marks the units that the node has refused as a whole.
// After an error, any of them may have been carried out.
func (n *node) exchange(ctx context.Context, w *Work) error {
	pipe := n.client.Pipeline()
	for _, a := range n.queue {
		from, to := w.commands(a.unit)
		if a.askAt != nil {
			pipe.Do(ctx, "asking")
		}
		if to-from > 1 {
			pipe.Do(ctx, "multi")
		}
		for i := from; i < to; i++ {
			pipe.Do(ctx, w.command(i)...)
		}
		if to-from > 1 {
			pipe.Do(ctx, "exec")
		}
	}
	var wait *redis.Cmd
	if o := n.options; o.WaitReplicas > 0 {
		wait = pipe.Do(ctx, "wait", o.WaitReplicas, o.WaitTimeout.Milliseconds())
	}
	replies, _ := pipe.Exec(ctx) // each reply has its own error
	anyDone := false
	for i := range n.queue {
		a := &n.queue[i]
		from, to := w.commands(a.unit)
		size := to - from
		if size > 1 {
			size += 2
		}
		if a.askAt != nil {
			if err := replyError(replies[0]); err != nil {
				return n.failure(err)
			}
			replies = replies[1:]
		}
		var err error
		if a.refusal, err = outcome(replies[:size]); err != nil {
			return n.failure(err)
		}
		replies, anyDone = replies[size:], anyDone || a.refusal == nil
	}
	if wait == nil || !anyDone {
		return nil
	}
	return n.checkReplicas(wait)
}

var errNoReply = errors.New("a command got an empty reply")

func replyError(reply redis.Cmder) error {
	value, err := reply.(*redis.Cmd).Result()
	if err == nil && value == nil {
		return errNoReply
	}
	return err
}

// outcome reads the replies to one unit. It returns a refusal if none of its commands changed anything,
// and an error if some may have and not all did.
func outcome(replies []redis.Cmder) (refusal, err error) {
	for _, reply := range replies {
		if err := replyError(reply); err != nil && code(err) == "" {
			return nil, err
		} else if refusal == nil {
			refusal = err
		}
	}
	if len(replies) == 1 {
		return refusal, nil
	}
	if err := replyError(replies[0]); err != nil { // so the commands ran one by one
		return nil, err
	}
	exec := replies[len(replies)-1].(*redis.Cmd)
	if exec.Err() != nil {
		return refusal, nil
	}
	results, _ := exec.Val().([]any)
	failed := 0
	for _, result := range results {
		if err, ok := result.(error); ok {
			failed, refusal = failed+1, err
		}
	}
	switch {
	case len(results) != len(replies)-2:
		return nil, fmt.Errorf("EXEC answered for %d of %d commands", len(results), len(replies)-2)
	case failed > 0 && failed < len(results):
		return nil, refusal
	}
	return refusal, nil
}

// failure is for an exchange whose units may or may not have been carried out.
func (n *node) failure(err error) error {
	n.close()
	kind := kindOf(err)
	if kind == abi.Retryable {
		kind = abi.OutcomeUnknown
	}
	return abi.Errorf(kind, "cannot write to Redis at %s: %s", n.address, describe(err))
}

func (n *node) checkReplicas(wait *redis.Cmd) error {
	have, err := wait.Int()
	if err == nil && have < n.options.WaitReplicas {
		err = fmt.Errorf("%d replicas confirmed the rows within wait.timeout, and wait.replicas is %d", have, n.options.WaitReplicas)
	}
	if err != nil {
		return n.failure(err)
	}
	return nil
}
