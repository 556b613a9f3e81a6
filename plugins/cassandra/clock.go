package main

import (
	"cmp"
	"context"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/session"
)

// clock gives each statement a timestamp above that of all before it. Cassandra keeps the write with the
// highest, so statements can then be sent in any order and any number of times.
//
// Timestamps count from the cluster's clock, and none is sent before that has passed it. So the next
// writer, on whichever host, starts above this one.
type clock struct {
	// first is the first timestamp since the last reading, and last the latest. Both are in microseconds.
	first, last int64
	// reached is when the cluster's clock has passed first, unless it went back.
	reached time.Time
}

// stragglerWait is how long the other nodes get to answer after the first.
const stragglerWait = time.Second

// read takes the highest clock of the nodes that answer, since the writer before may have counted from any.
func (c *clock) read(ctx context.Context, s *session.Session, maxSkew time.Duration) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type reading struct {
		millis int64
		err    error
	}
	hosts, before := s.GetHosts(), time.Now()
	readings := make(chan reading, len(hosts))
	for _, host := range hosts {
		go func() {
			var r reading
			query := s.Query("SELECT toUnixTimestamp(now()) FROM system.local WHERE key = 'local'").SetHostID(host.HostID())
			r.err = lookUp(ctx, query, func() {}, &r.millis)
			readings <- r
		}()
	}
	var answered bool
	var skewed error
	failure := abi.Errorf(abi.OutcomeUnknown, "no node is up")
	for range hosts {
		r := <-readings
		if r.err != nil {
			failure = r.err
			continue
		} else if !answered {
			answered = true
			defer time.AfterFunc(stragglerWait, cancel).Stop()
		}
		skewed = cmp.Or(skewed, c.set(before, time.UnixMilli(r.millis), time.Now(), maxSkew))
	}
	if !answered {
		return failure
	}
	return skewed
}

// set takes a node's time, cut to a millisecond, and the host's before and after it was read.
func (c *clock) set(before, node, after time.Time, maxSkew time.Duration) error {
	if skew := max(before.Sub(node), node.Sub(after)); maxSkew > 0 && skew > maxSkew {
		return abi.Errorf(abi.Retryable, "a node's clock and the host's differ by %v, and a write with a wrong time can be lost or hide later ones; "+
			`set the clocks, or raise "cassandra.max_clock_skew"`, skew.Round(time.Millisecond))
	}
	c.last = max(c.last, node.Add(time.Millisecond).UnixMicro())
	c.first, c.reached = c.last, after.Add(time.Millisecond)
	return nil
}

// take returns the first of n new timestamps.
func (c *clock) take(n int64) int64 {
	c.last += n
	return c.last - n + 1
}

// await returns once a timestamp may be sent.
func (c *clock) await(timestamp int64) {
	time.Sleep(time.Until(c.reached.Add(time.Duration(timestamp-c.first) * time.Microsecond)))
}
