package nodes

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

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
	*link

	// queue has the units for the next exchange.
	queue []attempt
	// probe is a key that is set and deleted before WAIT. askProbe says that its slot is only being imported.
	probe    string
	askProbe bool
}

// link is a client's one connection, which exchange uses while the client is idle. Each client has its
// own, since one that has been closed may still be dialling.
type link struct {
	dialer sdk.Dialer
	socket net.Conn
	in     replies
	out    *bufio.Writer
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
	n.link = &link{dialer: sdk.Dialer{TLS: o.TLS}}
	n.client = redis.NewClient(&redis.Options{
		Addr: n.address, Username: o.User, Password: o.Password, DB: o.Database, Dialer: n.dial,
		MaxRetries: -1, DialerRetries: 1, PoolSize: 1, PipelinePoolSize: -1, ConnMaxIdleTime: -1,
		DialTimeout: o.Timeout, WriteTimeout: o.Timeout, ReadTimeout: o.Timeout,
		Protocol: 2, DisableIdentity: true, MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})
}

func (l *link) dial(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := l.dialer.DialContext(ctx, network, address)
	if err == nil {
		l.socket, l.in, l.out = socket, replies{bufio.NewReaderSize(socket, 64<<10)}, bufio.NewWriterSize(socket, 64<<10)
	}
	return socket, err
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

var asking, multi, exec = spell("ASKING"), spell("MULTI"), spell("EXEC")

// exchange sends the queue as one pipeline, and marks the units that the node has refused as a whole.
// After an error, any of them may have been carried out.
func (n *node) exchange(w *Work) error {
	err := n.socket.SetDeadline(time.Now().Add(n.options.Timeout + n.options.WaitTimeout))
	if err == nil {
		err = n.send(w)
	}
	if err == nil {
		err = n.receive(w)
	}
	if err == nil {
		return nil
	}
	n.close()
	kind := kindOf(err)
	if kind == abi.Retryable {
		kind = abi.OutcomeUnknown
	}
	return abi.Errorf(kind, "cannot write to Redis at %s: %s", n.address, describe(err))
}

// send need not read meanwhile, since the server keeps any number of replies.
func (n *node) send(w *Work) error {
	// A bufio.Writer keeps its first error for Flush.
	put := func(wire []byte) { _, _ = n.out.Write(wire) }
	for i := range n.queue {
		u := &w.units[n.queue[i].unit]
		if n.queue[i].askAt != nil {
			put(asking)
		}
		if u.commands == 1 {
			put(w.wire[u.from:u.to])
			continue
		}
		put(multi)
		put(w.wire[u.from:u.to])
		put(exec)
	}
	if o := n.options; o.WaitReplicas > 0 {
		// WAIT covers the connection's last write that changed something, and a repeated delete changes nothing.
		for _, command := range [][]byte{spell("SET", n.probe, ""), spell("DEL", n.probe)} {
			if n.askProbe {
				put(asking)
			}
			put(command)
		}
		put(spell("WAIT", strconv.Itoa(o.WaitReplicas), strconv.FormatInt(o.WaitTimeout.Milliseconds(), 10)))
	}
	return n.out.Flush()
}

func (n *node) receive(w *Work) (err error) {
	anyDone := false
	for i := range n.queue {
		a := &n.queue[i]
		if a.askAt != nil {
			if err := n.in.ok(); err != nil {
				return err
			}
		}
		if commands := w.units[a.unit].commands; commands == 1 {
			a.refusal, err = n.in.one()
		} else {
			a.refusal, err = n.in.transaction(commands)
		}
		if err != nil {
			return err
		}
		anyDone = anyDone || a.refusal == nil
	}
	if n.options.WaitReplicas == 0 {
		return nil
	}
	probes := 2
	if n.askProbe {
		probes = 4
	}
	unprobed, _, err := n.in.several(probes)
	if err != nil {
		return err
	}
	have, refusal, err := n.in.number(':')
	switch {
	case err != nil || !anyDone:
		return err
	case unprobed != nil:
		return fmt.Errorf("wait.replicas needs to write the key %s: %w", n.probe, unprobed)
	case refusal == nil && have < n.options.WaitReplicas:
		return fmt.Errorf("%d replicas confirmed the rows within wait.timeout, and wait.replicas is %d", have, n.options.WaitReplicas)
	}
	return refusal
}
