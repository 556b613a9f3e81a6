package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/hostproc"
)

const (
	// busySinks commit without a pause, beside idleSinks that only have their row.
	busySinks, idleSinks = 8, 10_000
	// history is how many commits of a sink the journal keeps. After that many, each also prunes one.
	history = 1000
)

// sharedJournal measures what docs/scaling.md reckons with: two hosts on one Postgres journal, and a
// connector that does nothing.
func (b *bench) sharedJournal() {
	for _, writers := range []int{1, 4} {
		b.report(fmt.Sprintf("commits through a Postgres journal, writers: %d", writers), "none", func(engine string) (string, bool) {
			if engine != b.engines[0] {
				return "not run", true
			}
			return b.commitCosts(engine, writers), true
		})
	}
}

func (b *bench) commitCosts(engine string, writers int) string {
	t := b.newTable("")
	defer t.close()
	j := must(journal.Open(b.ctx, journal.Config{Dir: b.scratch(), Postgres: t.URL(), Log: slog.Default()}))
	for id := range uint32(shrunk(idleSinks)) {
		must(j.Attach(b.ctx, journal.Identity{Tenant: "default", Name: "idle", ID: id}, make([]byte, 500)))
	}
	check(j.Close())
	hosts := make([]*hostproc.Process, 2)
	for i := range hosts {
		hosts[i] = b.hostWith([]string{"--state", t.URL()}, engine, "test/connectors/discard")
		defer hosts[i].Kill()
	}
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	commit := committing(ctx, hosts, writers)
	number := func(query string) float64 { return must(strconv.ParseFloat(t.text("SELECT ("+query+")::text"), 64)) }
	const transactions = "SELECT xact_commit + xact_rollback FROM pg_stat_database WHERE datname = current_database()"
	const written = "pg_current_wal_lsn() - '0/0'"

	commit(shrunk(history))
	t.exec("VACUUM ANALYZE")
	stored := number("pg_total_relation_size('sinkhost_stages') + pg_total_relation_size('sinkhost_commits')") / busySinks

	// A backend reports its counts when it has been idle for up to ten seconds.
	time.Sleep(11 * time.Second)
	const idleSeconds = 20
	before := number(transactions)
	time.Sleep(idleSeconds * time.Second)
	idle := (number(transactions) - before) / idleSeconds / float64(len(hosts))

	var server []int
	check(t.conn.QueryRow(b.ctx, "SELECT array_agg(pid) FROM pg_stat_activity WHERE backend_type <> 'autovacuum worker'").Scan(&server))
	const epochs = 200
	commits := float64((1 + *runs) * epochs * busySinks)
	before, wal, serverCPU, hostCPU := number(transactions), number(written), cpuTime(server...), cpuTime(hosts[0].PID(), hosts[1].PID())
	took := alternate(func() time.Duration { return commit(epochs) })[0]
	wal, serverCPU, hostCPU = number(written)-wal, cpuTime(server...)-serverCPU, cpuTime(hosts[0].PID(), hosts[1].PID())-hostCPU
	time.Sleep(11 * time.Second)
	return fmt.Sprintf("%.0f a second; each takes %.1f transactions, %.1f kB of WAL, %.1f ms of the server's CPU and %.1f ms of the hosts'; "+
		"a sink's history takes %.1f MB; an idle host makes %.1f transactions a second",
		epochs*busySinks/took.Seconds(), (number(transactions)-before)/commits, wal/commits/1000, serverCPU.Seconds()*1000/commits, hostCPU.Seconds()*1000/commits,
		stored/1e6, idle)
}

// committing opens the busy sinks, with their streams spread over the hosts. Its result has each of them
// commit that many more epochs, of one row from each writer.
func committing(ctx context.Context, hosts []*hostproc.Process, writers int) func(epochs int) time.Duration {
	var clients []*client.Client
	for _, p := range hosts {
		c := must(client.Dial(p.Address))
		context.AfterFunc(ctx, func() { _ = c.Close() })
		clients = append(clients, c)
	}
	row := orders(1)
	var sinks []func(epoch uint64) error
	for id := range busySinks {
		sink := client.Sink{ID: uint32(id), Schema: *withoutKey(row.Schema()), Properties: map[string]string{"connector": "discard", "commit.mode": "coordinated"}}
		coordinator, streams := must(clients[id%len(clients)].OpenCoordinator(ctx, sink)), make([]*client.Writer, writers)
		for i := range streams {
			streams[i] = must(clients[(id+i+1)%len(clients)].OpenWriter(ctx, sink))
		}
		sinks = append(sinks, func(epoch uint64) (err error) {
			staged := make([]client.Metadata, writers)
			for i, w := range streams {
				if err = w.Write(epoch, row); err != nil {
					return err
				} else if staged[i], err = w.Checkpoint(epoch); err != nil {
					return err
				}
			}
			return coordinator.Commit(epoch, staged...)
		})
	}
	done := 0
	return func(epochs int) time.Duration {
		var running sync.WaitGroup
		errs, began := make([]error, len(sinks)), time.Now()
		for i, commit := range sinks {
			running.Go(func() {
				for epoch := done + 1; epoch <= done+epochs && errs[i] == nil; epoch++ {
					errs[i] = commit(uint64(epoch))
				}
			})
		}
		running.Wait()
		check(errors.Join(errs...))
		done += epochs
		return time.Since(began)
	}
}
