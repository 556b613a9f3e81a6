package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/test/pgserver"
)

// newSource returns an empty table on a server of its own, so that its slots need not read the target's log.
func (b *bench) newSource() (source table, properties map[string]string, stop func()) {
	server := must(pgserver.Launch(pgserver.Options{Settings: []string{"wal_level = logical", "max_wal_size = 16GB", "checkpoint_timeout = 1h"}}))
	source = b.newTableOn(server, "PRIMARY KEY")
	return source, map[string]string{
			"connector": "postgres-cdc", "hostname": pgserver.Host, "port": fmt.Sprint(server.Port), "username": pgserver.User, "password": server.Password,
			"database.name": source.Name, "table.name": "orders", "ssl.mode": "disabled",
		}, func() {
			source.close()
			_ = server.Close()
		}
}

// insertOrders adds the rows with the ids from $1 to $2, which look like those of orders.
const insertOrders = `INSERT INTO orders SELECT id, random() * 100, 'user' || lpad((id * 7919 % 1000000)::text, 6, '0') || '@example.com',
	round((random() * 10000)::numeric, 2), round(random() * 1e6) / 1000, random() < 0.5, '2023-11-14'::timestamptz + random() * interval '1000 days',
	CASE WHEN id % 10 > 0 THEN left('leave the parcel with the neighbour at number twelve if nobody answers the door', 35 + (id % 35)::int) END
	FROM generate_series($1::bigint, $2::bigint) id`

func (b *bench) snapshot() {
	rows := shrunk(1 << 21)
	source, properties, stop := b.newSource()
	defer stop()
	must(source.conn.Exec(b.ctx, insertOrders, 1, rows))
	source.exec("VACUUM (FREEZE, ANALYZE) orders", "CHECKPOINT")
	wanted, t := source.state(), b.newTable("PRIMARY KEY")
	defer t.close()
	compared := func(copyAll arm) arm {
		return func() time.Duration {
			t.exec("TRUNCATE orders", "CHECKPOINT")
			took := copyAll()
			arrived("the table", t.state(), wanted)
			return took
		}
	}
	// Counting all the while would take much of a core, so it starts once a row of every stretch is there.
	probe := fmt.Sprintf("SELECT bool_and((SELECT true FROM orders WHERE id = n) IS NOT NULL)::text FROM generate_series(%d, 1, -50000) n", rows)
	var arms []arm
	for _, engine := range b.engines {
		arms = append(arms, compared(func() (took time.Duration) {
			p := b.newPipeline(engine, properties, t.properties())
			r := p.start()
			defer r.kill()
			r.until(20*time.Millisecond, func() bool {
				probed := t.text(probe) == "true"
				took = time.Since(r.began)
				return probed && t.text("SELECT count(*)::text FROM orders") == fmt.Sprint(rows)
			})
			r.interrupt()
			p.unprofiled().start("--terminate").wait()
			return took
		}))
	}
	b.compare("`psql`, binary COPY piped into COPY", 0, rows, compared(func() time.Duration { return pipeCopy(source, t) }),
		contest{"the snapshot of `postgres-cdc` into `postgres`", 0.6, arms})
}

func pipeCopy(from, to table) time.Duration {
	out, in := from.psqlCommand("disable", "-c", "COPY orders TO STDOUT (FORMAT binary)"), to.psqlCommand("disable", "-c", "COPY orders FROM STDIN (FORMAT binary)")
	reader, writer, err := os.Pipe()
	check(err)
	var messages [2]bytes.Buffer
	out.Stdout, in.Stdin, out.Stderr, in.Stderr = writer, reader, &messages[0], &messages[1]
	began := time.Now()
	check(errors.Join(out.Start(), in.Start(), writer.Close(), reader.Close()))
	if err := errors.Join(out.Wait(), in.Wait()); err != nil {
		check(fmt.Errorf("psql: %w: %s%s", err, &messages[0], &messages[1]))
	}
	return time.Since(began)
}

const (
	// The source commits a transaction of so many rows at this pace.
	transactionRows = 10
	pace            = 10 * time.Millisecond
)

func (b *bench) latency() {
	source, properties, stop := b.newSource()
	defer stop()
	for _, interval := range []time.Duration{time.Second, 100 * time.Millisecond} {
		work := fmt.Sprintf("from a commit at the source until `postgres-cdc` has it in `postgres`, with a checkpoint every %s", interval)
		b.report(work, fmt.Sprintf("a mean under %s", 2*interval), func(engine string) (string, bool) {
			t := b.newTable("PRIMARY KEY")
			defer t.close()
			source.exec("TRUNCATE orders")
			p := b.newPipeline(engine, properties, t.properties(), "checkpoint_interval="+interval.String())
			r := p.start()
			defer r.kill()
			mean, longest := b.delays(r, source, t, shrunk(int(30*time.Second/pace)))
			r.interrupt()
			p.unprofiled().start("--terminate").wait()
			arrived("the table", t.state(), source.state())
			return fmt.Sprintf("%d ms (at most %d)", mean.Milliseconds(), longest.Milliseconds()), mean < 2*interval
		})
	}
}

// delays times transactions from when their commit is sent until a query of the target sees them.
func (b *bench) delays(r *running, source, target table, transactions int) (mean, longest time.Duration) {
	visible := func() (n int) {
		check(target.conn.QueryRow(b.ctx, "SELECT coalesce(max(id), 0) FROM orders").Scan(&n))
		return n / transactionRows
	}
	write := func(n int) error {
		_, err := source.conn.Exec(b.ctx, insertOrders, n*transactionRows+1, (n+1)*transactionRows)
		return err
	}
	// The first may come with the snapshot. The second shows that the stream has begun.
	const warmUp = 2
	for n := range warmUp {
		check(write(n))
		r.until(pace, func() bool { return visible() > n })
	}

	sent, seen := make([]time.Time, transactions), make([]time.Time, 0, transactions)
	var writer sync.WaitGroup
	defer writer.Wait()
	failed := make(chan error, 1)
	writer.Go(func() {
		for n, tick := 0, time.Tick(pace); n < transactions; n++ {
			<-tick
			sent[n] = time.Now()
			if err := write(warmUp + n); err != nil {
				failed <- err
				return
			}
		}
	})
	r.until(2*time.Millisecond, func() bool {
		if len(failed) > 0 {
			check(<-failed)
		}
		for n := visible() - warmUp; len(seen) < n; {
			seen = append(seen, time.Now())
		}
		return len(seen) == transactions
	})
	writer.Wait()
	for n := range transactions {
		delay := seen[n].Sub(sent[n])
		mean, longest = mean+delay/time.Duration(transactions), max(longest, delay)
	}
	return mean, longest
}
