package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/plugins/redis/internal/nodes"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/redisserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

// Field case 13, through the host.
func TestCartsInManySlots(t *testing.T) {
	cluster := sharedCluster.Get(t)
	var changes []change
	var want []string
	for id := 1; id <= 50; id++ {
		if changes = append(changes, ins(id, "old"), from(id, "old"), to(id, "new")); id != 7 {
			want = append(want, fmt.Sprint("cart:", id), "new")
		}
	}
	changes = append(changes, del(7, nil))
	deliver := func(t *testing.T, engine string, granted []string) (*sink, error) {
		s, args := newClusterSink(t, "id int32 key, note varchar", "connector=redis", "key_format=cart:{id}", "value_format={note}"), []string{"--engine", engine}
		for _, address := range granted {
			args = append(args, "--allow-net", address)
		}
		host := rig.Start(t, rig.Options{Connectors: []string{"plugins/redis"}, Build: []string{"-tags=faults"}, Args: args})
		s.Sink.Properties["redis.url"] = `["` + cluster.Nodes[0].URL() + `"]`
		w, err := host.Client().OpenWriter(t.Context(), client.Sink{ID: 1, Name: "carts", Schema: s.Sink.Schema, Properties: s.Sink.Properties})
		if err != nil {
			return s, err
		}
		defer w.Close()
		if err = w.Write(1, suite.Batch(t, s.Sink.Schema, changes...)); err == nil {
			_, err = w.Checkpoint(1)
		}
		return s, err
	}
	for _, engine := range sandbox.Engines() {
		s, err := deliver(t, engine, cluster.Addresses())
		rig.Must(t, err)
		s.want(want...)
	}
	s, err := deliver(t, sandbox.Engines()[0], cluster.Addresses()[:2])
	rig.WantStatus(t, err, codes.PermissionDenied, "--allow-net "+cluster.Addresses()[2])
	s.want()
}

func TestSlotsAreTheServers(t *testing.T) {
	node := sharedCluster.Get(t).Nodes[0]
	for _, key := range []string{"", "123456789", "{a}b", "{}a", "{}{a}", "a{{b}}", "}{a", "a{b}{c}", "\xff\x00ü"} {
		if want := node.Client.ClusterKeySlot(t.Context(), key).Val(); int64(nodes.Slot([]byte(key))) != want {
			t.Errorf("the slot of %q is %d, want %d", key, nodes.Slot([]byte(key)), want)
		}
	}
}

// move takes the slot of the tag {b} from one node to another, as redis-cli does.
type move struct {
	cluster  *redisserver.Cluster
	from, to *redisserver.Server
}

var movingSlot = nodes.Slot([]byte("b"))

func (m move) setSlot(on *redisserver.Server, state string, of *redisserver.Server) error {
	ctx := context.Background()
	return on.Client.Do(ctx, "cluster", "setslot", movingSlot, state, of.Client.ClusterMyID(ctx).Val()).Err()
}

func (m move) begin() error {
	if err := m.setSlot(m.to, "importing", m.from); err != nil {
		return err
	}
	return m.setSlot(m.from, "migrating", m.to)
}

func (m move) key(key string) error {
	host, port, _ := net.SplitHostPort(m.to.Address)
	return m.from.Client.Do(context.Background(), "migrate", host, port, key, 0, 10_000, "auth", redisserver.Password).Err()
}

func (m move) finish() error {
	for {
		keys, err := m.from.Client.ClusterGetKeysInSlot(context.Background(), movingSlot, 1).Result()
		if err == nil && len(keys) == 0 {
			break
		} else if err == nil {
			err = m.key(keys[0])
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(m.setSlot(m.to, "node", m.to), m.setSlot(m.from, "node", m.to), m.cluster.AwaitAgreement())
}

// moves returns the move to the node that has no slots, and the one back.
func moves(cluster *redisserver.Cluster) (away, back move) {
	home, empty := cluster.Nodes[0], cluster.Nodes[len(cluster.Nodes)-1]
	return move{cluster, home, empty}, move{cluster, empty, home}
}

// hasReplied reports whether a server has sent an error since its statistics were reset.
func hasReplied(s *sink, server *redisserver.Server, word string) bool {
	return strings.Contains(server.Client.Info(s.t.Context(), "errorstats").Val(), "errorstat_"+word)
}

func TestASlotMoves(t *testing.T) {
	for kind, c := range map[string]struct {
		properties []string
		// want has the contents of the keys 1 to 3 at the end.
		want [3]string
	}{
		"string": {[]string{"key_format={name}", "value_format={n}"}, [3]string{"4", "NULL", "4"}},
		"hash":   {[]string{"key_format={name}"}, [3]string{"map[n:4 name:{b}1]", "map[name:{b}2]", "map[n:4 name:{b}3]"}},
		"stream": {[]string{"stream_column=name", "key_format=n", "value_format={n}"}, [3]string{"[n=1 n=2 n=3 n=4]", "[n=1 n=2 n=NULL]", "[n=2 n=3 n=4]"}},
	} {
		t.Run(kind, func(t *testing.T) {
			s := newClusterSink(t, "name varchar key, n int32", append(c.properties, "redis_value_type="+kind)...)
			s.Sink.Type = abi.AppendOnly
			s.do("config", "resetstat")
			away, back := moves(sharedCluster.Get(t))
			s.send(ins("{b}1", 1), ins("{b}2", 1))
			rig.Must(t, away.begin())
			rig.Must(t, away.key("{b}2"))
			// 1 is still at home, 2 has gone ahead, and 3 is new.
			s.send(ins("{b}1", 2), ins("{b}2", 2), ins("{b}3", 2), ins("{b}2", nil))
			rig.Must(t, away.finish())
			s.send(ins("{b}1", 3), ins("{b}3", 3), ins("{b}1", 4), ins("{b}3", 4))
			if !hasReplied(s, away.from, "ASK") || !hasReplied(s, away.from, "MOVED") {
				t.Error("the writer should have met both ASK and MOVED")
			}
			rig.Must(t, back.begin())
			rig.Must(t, back.finish())
			s.want("{b}1", c.want[0], "{b}2", c.want[1], "{b}3", c.want[2])
		})
	}
}

func TestStreamsKeepTheirOrderWhileASlotKeepsMoving(t *testing.T) {
	s := newClusterSink(t, "name varchar, n int32", "redis_value_type=stream", "stream_column=name", "key_format=n", "value_format={n}")
	away, back := moves(sharedCluster.Get(t))
	moved := make(chan struct{})
	var mover sync.WaitGroup
	defer mover.Wait()
	mover.Go(func() {
		defer close(moved)
		for _, m := range []move{away, back, away, back, away, back} {
			err := m.begin()
			if err == nil {
				err = m.finish()
			}
			if err != nil {
				t.Error(err)
			}
		}
	})
	random, model := rand.New(rand.NewPCG(1, 2)), map[string][]string{}
	for n, moving := 0, true; moving; {
		var changes []change
		for range 30 {
			name := fmt.Sprint([]string{"{b}", "elsewhere"}[random.IntN(2)], random.IntN(12))
			n++
			changes, model[name] = append(changes, ins(name, n)), append(model[name], fmt.Sprint("n=", n))
		}
		s.send(changes...)
		select {
		case <-moved:
			moving = false
		default:
		}
	}
	var want []string
	for name, entries := range model {
		want = append(want, name, fmt.Sprint(entries))
	}
	s.want(want...)
}

func TestANodeThatIsAway(t *testing.T) {
	s := newClusterSink(t, "name varchar", "redis_value_type=stream", "stream_column=name", "key_format=n", "value_format=x", "retry.max=1")
	home := s.servers[0]
	s.send(ins("b"))
	home.Crash()
	// Only b is on that node, which also comes first in redis.url.
	onlyThere, alsoElsewhere := s.try(ins("b")), s.try(ins("b"), ins("a"))
	rig.Must(t, home.Start())
	suite.WantError(t, onlyThere, abi.Retryable, home.Address)
	suite.WantError(t, alsoElsewhere, abi.OutcomeUnknown, home.Address)
	// A node that has just started refuses writes for a while.
	s.Sink.Properties["retry.max"] = "12"
	s.send(ins("b"), ins("a"), ins("b"))
	s.want("a", "[n=x n=x]", "b", "[n=x n=x n=x]")
}

// The nodes have no replicas, so what shows is that each takes the write before WAIT.
func TestWaitingOnEachNode(t *testing.T) {
	s := newClusterSink(t, "name varchar key", "key_format={name}", "wait.replicas=1", "wait.timeout=1ms")
	away, back := moves(sharedCluster.Get(t))
	rig.Must(t, away.begin())
	for _, name := range []string{"a", "b", "c"} {
		suite.WantError(t, s.try(del(name)), abi.OutcomeUnknown, "0 replicas")
	}
	rig.Must(t, errors.Join(away.finish(), back.begin(), back.finish()))
	s.want()
}
