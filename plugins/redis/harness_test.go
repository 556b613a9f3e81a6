package main

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk/sinktest"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/redisserver"
	"github.com/sinkhost/sinkhost/test/rig"
	"github.com/sinkhost/sinkhost/test/suite"
)

var (
	shared        = daemon.Shared[*redisserver.Server]{Launch: func() (*redisserver.Server, error) { return redisserver.Launch() }}
	sharedCluster = daemon.Shared[*redisserver.Cluster]{Launch: func() (*redisserver.Cluster, error) { return redisserver.LaunchCluster(3) }}
)

func TestMain(m *testing.M) { os.Exit(shared.Main(func() int { return sharedCluster.Main(m.Run) })) }

var ins, del, from, to = suite.Insert, suite.Delete, suite.From, suite.To

type change = suite.Change

// sink is one on servers that were emptied for it.
type sink struct {
	*sinktest.Host
	t       *testing.T
	servers []*redisserver.Server
	// Client is the first server's.
	*redis.Client
	writer *sinktest.Writer
}

func newSink(t *testing.T, columns string, properties ...string) *sink {
	t.Helper()
	server := shared.Get(t)
	return sinkOn(t, server.URL(), []*redisserver.Server{server}, columns, properties)
}

func newClusterSink(t *testing.T, columns string, properties ...string) *sink {
	t.Helper()
	cluster := sharedCluster.Get(t)
	return sinkOn(t, cluster.URL(), cluster.Nodes, columns, properties)
}

func sinkOn(t *testing.T, url string, servers []*redisserver.Server, columns string, properties []string) *sink {
	t.Helper()
	for _, server := range servers {
		rig.Must(t, server.Client.FlushAll(t.Context()).Err())
	}
	host := sinktest.New(t, factory{}, abi.Sink{Schema: suite.Columns(columns), Properties: rig.With(map[string]string{"redis.url": url}, properties...)})
	return &sink{Host: host, t: t, servers: servers, Client: servers[0].Client}
}

// onBoth runs a test on a server and on a cluster.
func onBoth(t *testing.T, test func(t *testing.T, open func(*testing.T, string, ...string) *sink)) {
	t.Run("server", func(t *testing.T) { test(t, newSink) })
	t.Run("cluster", func(t *testing.T) { test(t, newClusterSink) })
}

// try sends one batch, as an epoch. After a failure the next one gets a new writer, as from the host.
func (s *sink) try(changes ...change) (err error) {
	if s.writer == nil {
		if s.writer, err = s.NewWriter(abi.Local); err != nil {
			return err
		}
	}
	if err = s.writer.Write(1, suite.Batch(s.t, s.Sink.Schema, changes...)); err == nil {
		_, err = s.writer.Checkpoint(1)
	}
	if err != nil {
		s.writer = nil
	}
	return err
}

func (s *sink) send(changes ...change) {
	s.t.Helper()
	rig.Must(s.t, s.try(changes...))
}

// do runs a command on the first server.
func (s *sink) do(args ...any) {
	s.t.Helper()
	rig.Must(s.t, s.Do(s.t.Context(), args...).Err())
}

// contents spells each key of each server: a string as it is, and the others as fmt does a map or a list.
func (s *sink) contents() map[string]string {
	s.t.Helper()
	ctx, all := s.t.Context(), map[string]string{}
	for _, server := range s.servers {
		keys, err := server.Client.Keys(ctx, "*").Result()
		rig.Must(s.t, err)
		for _, key := range keys {
			if _, twice := all[key]; twice {
				s.t.Fatalf("two nodes have the key %q", key)
			}
			var value any
			switch c := server.Client; c.Type(ctx, key).Val() {
			case "hash":
				value = c.HGetAll(ctx, key).Val()
			case "zset":
				value = c.ZRange(ctx, key, 0, -1).Val()
			case "stream":
				var entries []any
				for _, entry := range c.XRange(ctx, key, "-", "+").Val() {
					for field, text := range entry.Values {
						entries = append(entries, fmt.Sprint(field, "=", text))
					}
				}
				value = entries
			default:
				value = c.Get(ctx, key).Val()
			}
			all[key] = fmt.Sprint(value)
		}
	}
	return all
}

// want takes each key and its contents in turn.
func (s *sink) want(pairs ...string) {
	s.t.Helper()
	want := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		want[pairs[i]] = pairs[i+1]
	}
	if got := s.contents(); !maps.Equal(got, want) {
		s.t.Fatalf("Redis has %d keys:\n%.2000s\nwant %d:\n%.2000s", len(got), fmt.Sprint(got), len(want), fmt.Sprint(want))
	}
}

// wantRejected takes the values and the column of each row that was set aside, as in "[1 a] name".
func (s *sink) wantRejected(want ...string) {
	s.t.Helper()
	var got []string
	for _, row := range s.Rejected() {
		got = append(got, strings.TrimSpace(fmt.Sprint(row.Values, " ", row.Column)))
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		s.t.Fatalf("set aside %q, want %q", got, want)
	}
}
