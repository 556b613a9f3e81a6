// Package nodes delivers commands to one Redis server or to a cluster.
//
// go-redis opens each connection, logs in and reads the cluster's layout. The writes do not go through it:
// its cluster client sends a pipeline again after a lost connection, which would double a stream's entries
// unseen, and in the sandbox its objects for each command and argument take longer than Redis does.
package nodes

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/internal/retry"
)

// Options says how to reach Redis.
type Options struct {
	// Addresses has one, unless it is a cluster.
	Addresses      []string
	Cluster        bool
	User, Password string
	Database       int
	TLS            *abi.TLS
	Timeout        time.Duration
	// WaitReplicas is how many replicas must confirm each write, within WaitTimeout.
	WaitReplicas int
	WaitTimeout  time.Duration
	// Backoff paces the units that a server has refused for now.
	Backoff retry.Backoff
}

// Set is the connections of one writer.
type Set struct {
	options Options
	nodes   map[string]*node
	// owners has a node or nil for each slot of a cluster.
	owners []*node
	// sent says that a unit has been carried out since Begin.
	sent bool
}

// Refusal is a unit whose key holds another type.
type Refusal struct {
	Tag    int
	Reason error
}

// Open connects to the server, or to each primary of the cluster that can be reached.
func Open(ctx context.Context, options Options) (*Set, error) {
	s := &Set{options: options, nodes: map[string]*node{}}
	check := s.checkServer
	if options.Cluster {
		s.owners, check = make([]*node, slotCount), s.checkCluster
	}
	if err := check(ctx); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Set) checkServer(ctx context.Context) error {
	n := s.node(s.options.Addresses[0])
	if err := n.ping(ctx); err != nil {
		return err
	}
	// A user who may not ask learns it from the first write.
	if strings.Contains(n.client.Info(ctx, "cluster").Val(), "cluster_enabled:1") {
		return n.isCluster()
	}
	return nil
}

func (n *node) isCluster() error {
	return abi.Errorf(abi.InvalidConfig, `Redis at %s is part of a cluster; give redis.url as a JSON array, such as ["redis://%[1]s/"]`, n.address)
}

// checkCluster finds a primary that is not granted, or that refuses the login, before any row does.
func (s *Set) checkCluster(ctx context.Context) error {
	if err := s.readSlots(ctx); err != nil {
		return err
	}
	tried := map[*node]bool{nil: true}
	for slot, owner := range s.owners {
		if slot > 0 && owner == s.owners[slot-1] || tried[owner] {
			continue
		}
		tried[owner] = true
		if err := owner.ping(ctx); err != nil && abi.KindOf(err) != abi.Retryable {
			return err
		}
	}
	return nil
}

func (s *Set) node(address string) *node {
	if s.nodes[address] == nil {
		s.nodes[address] = &node{address: address, options: &s.options}
	}
	return s.nodes[address]
}

// Close ends all connections.
func (s *Set) Close() error {
	for _, n := range s.nodes {
		n.close()
	}
	return nil
}

// Begin starts a call of the connector, before which any connection may have died.
func (s *Set) Begin() {
	s.sent = false
	for _, n := range s.nodes {
		n.alive = false
	}
}

// freeRedirects is how many rounds go on without a pause, as long as the nodes only point to each other.
// A unit can meet MOVED and then ASK.
const freeRedirects = 3

// Deliver returns once every unit has been carried out, except the refused ones. It sends a unit again
// only if a node has said that it did none of it.
func (s *Set) Deliver(ctx context.Context, w *Work) (refused []Refusal, err error) {
	pending := make([]attempt, len(w.units))
	for i := range pending {
		pending[i].unit = i
	}
	for number, backoff := 0, s.options.Backoff; len(pending) > 0; number++ {
		r := round{Set: s, work: w, refused: refused}
		if err := r.run(ctx, pending); err != nil {
			return nil, err
		}
		pending, refused = r.again, r.refused
		if len(pending) > 0 && (r.troubled || number >= freeRedirects) && !backoff.Wait(ctx, 0) {
			if s.sent {
				return nil, abi.Errorf(abi.OutcomeUnknown, "%w", r.cause)
			}
			return nil, r.cause
		}
		if s.options.Cluster && r.stale {
			if err := s.readSlots(ctx); err != nil && abi.KindOf(err) != abi.Retryable {
				return nil, err
			}
		}
	}
	return refused, nil
}

// round sends units once, and sorts them by their replies.
type round struct {
	*Set
	work    *Work
	again   []attempt
	refused []Refusal
	// cause is why the last unit is in again. troubled says that one is there for more than a redirection, and
	// stale that the owners of slots may have changed.
	cause           error
	troubled, stale bool
}

func (r *round) run(ctx context.Context, pending []attempt) error {
	used := r.route(pending)
	unreached, failed := make([]error, len(used)), make([]error, len(used))
	var running sync.WaitGroup
	for i, n := range used {
		if r.options.WaitReplicas > 0 {
			r.chooseProbe(n, r.work.units[n.queue[0].unit].key)
		}
		running.Go(func() {
			if unreached[i] = n.ping(ctx); unreached[i] == nil {
				failed[i] = n.exchange(r.work)
			}
		})
	}
	running.Wait()
	for i, n := range used {
		if failed[i] != nil {
			return failed[i]
		} else if unreached[i] != nil && abi.KindOf(unreached[i]) != abi.Retryable {
			return unreached[i]
		}
		for _, a := range n.queue {
			if unreached[i] != nil {
				r.later(a, unreached[i])
			} else if err := r.sort(n, a); err != nil {
				return err
			}
		}
	}
	return nil
}

// route fills the queues, and returns the nodes that have one.
func (r *round) route(pending []attempt) (used []*node) {
	for _, n := range r.nodes {
		n.queue = n.queue[:0]
	}
	only := r.node(r.options.Addresses[0])
	for _, a := range pending {
		n := a.askAt
		if !r.options.Cluster {
			n = only
		} else if n == nil {
			n = r.owners[Slot(r.work.units[a.unit].key)]
		}
		if n == nil {
			r.later(a, abi.Errorf(abi.Retryable, "no node of the cluster serves slot %d", Slot(r.work.units[a.unit].key)))
			continue
		}
		if n.queue = append(n.queue, a); len(n.queue) == 1 {
			used = append(used, n)
		}
	}
	return used
}

func (r *round) later(a attempt, cause error) {
	r.again, r.cause, r.troubled, r.stale = append(r.again, attempt{unit: a.unit}), cause, true, true
}

func (r *round) sort(n *node, a attempt) error {
	if a.refusal == nil {
		r.sent = true
		return nil
	}
	err := abi.Errorf(kindOf(a.refusal), "Redis at %s refuses to write: %s", n.address, describe(a.refusal))
	switch word := code(a.refusal); {
	case !r.options.Cluster && (word == "MOVED" || word == "ASK" || word == "CROSSSLOT"):
		return n.isCluster()
	case word == "MOVED":
		r.again, r.cause = append(r.again, attempt{unit: a.unit}), err
		r.owners[Slot(r.work.units[a.unit].key)] = r.redirected(n, a.refusal)
	case word == "ASK":
		r.again, r.cause = append(r.again, attempt{unit: a.unit, askAt: r.redirected(n, a.refusal)}), err
	case word == "WRONGTYPE":
		r.refused = append(r.refused, Refusal{r.work.units[a.unit].tag, a.refusal})
	case abi.KindOf(err) == abi.Retryable:
		// The address may lead to another server by the next time.
		n.close()
		r.later(a, err)
	default:
		return err
	}
	return nil
}
