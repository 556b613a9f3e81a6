package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/admin/remote"
	"github.com/sinkhost/sinkhost/host/tenant"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/hostproc"
	"github.com/sinkhost/sinkhost/test/rig"
)

func (b *bench) push(p *hostproc.Process, connector, version string) {
	must(remote.Client{Address: p.Admin}.ChangePlugins(b.ctx, http.MethodPost, "", must(built.Version(connector, version))))
}

// swaps compares two epochs that take turns, each from its first row to its commit: one as it is, and
// one in which both the writer and the coordinator change their version.
func (b *bench) swaps() {
	const count = 15
	t, rows := b.newTable(""), orders(256)
	defer t.close()
	for _, connector := range []string{"fs", "postgres"} {
		b.report("the pause that a swap adds, `"+connector+"`", "100 ms", func(engine string) (string, bool) {
			sink, dir := client.Sink{Schema: *withoutKey(rows.Schema()), Properties: t.properties("commit.mode=coordinated")}, b.scratch()
			if t.exec("TRUNCATE orders"); connector == "fs" {
				sink.Properties = map[string]string{"connector": "fs", "fs.path": dir, "commit.mode": "coordinated"}
			}
			p := b.host(engine, "plugins/"+connector)
			defer p.Kill()
			c := must(client.Dial(p.Address))
			defer c.Close()
			coordinator, w, epoch := must(c.OpenCoordinator(b.ctx, sink)), must(c.OpenWriter(b.ctx, sink)), uint64(0)
			step := func() time.Duration {
				began := time.Now()
				epoch++
				check(w.Write(epoch, rows))
				check(coordinator.Commit(epoch, must(w.Checkpoint(epoch))))
				return time.Since(began)
			}
			step()
			var plain, swapping []time.Duration
			for i := range count {
				step()
				plain = append(plain, step())
				b.push(p, "plugins/"+connector, fmt.Sprint("v", i))
				swapping = append(swapping, step())
			}
			arrived("the target", takeLines(dir)+must(strconv.Atoi(t.text("SELECT count(*)::text FROM orders"))), int(epoch)*rows.Len())
			added := median(swapping) - median(plain)
			return fmt.Sprintf("%d ms (at most %d)", added.Milliseconds(), (slices.Max(swapping) - median(plain)).Milliseconds()), added < 100*time.Millisecond
		})
	}
}

// neighbour compares a tenant's speed beside one that spins on four streams with its speed alone.
func (b *bench) neighbour() {
	const rows = 1 << 21
	l := newLoad(orders(poolRows), 256, rows)
	l.schema = withoutKey(l.schema)
	b.report("into `fs` beside a tenant that spins on a quarter of a core", "0.8x its speed alone", func(engine string) (string, bool) {
		token, hash, err := tenant.Mint("spinner")
		config := filepath.Join(b.scratch(), "sinkhost.yaml")
		check(err)
		check(os.WriteFile(config, fmt.Appendf(nil, `tenants:
  default: {listen: "127.0.0.1:0", quotas: {cpu: unlimited}}
  spinner: {tokens: %s, quotas: {cpu: 0.25, call_time: 1h}}
operator: {tokens: %s}`, hash, operatorHash), 0o600))
		p := b.hostWith([]string{"--config", config}, engine, rig.FS, rig.Probe)
		defer p.Kill()
		c := must(client.Dial(p.Address, client.WithToken(token)))
		defer c.Close()
		address, _ := b.tenantOf(p, "default")
		alone := func() time.Duration { return b.intoFiles(l, rows, address) }
		var shares []float64
		times := alternate(alone, func() time.Duration {
			defer b.spin(c)()
			_, before := b.tenantOf(p, "spinner")
			began, took := time.Now(), alone()
			_, after := b.tenantOf(p, "spinner")
			shares = append(shares, (after-before)/time.Since(began).Seconds())
			return took
		})
		kept := times[0].Seconds() / times[1].Seconds()
		return fmt.Sprintf("%.2fx; the other got %.2f cores", kept, median(shares)), kept >= 0.8
	})
}

var operatorToken, operatorHash, _ = tenant.Mint("")

// tenantOf returns a tenant's own listener, and the seconds of CPU that it has used.
func (b *bench) tenantOf(p *hostproc.Process, name string) (listener string, cpu float64) {
	var all admin.Tenants
	check(remote.Client{Address: p.Admin, Token: operatorToken, Tenant: name}.Get(b.ctx, "/v1/tenants", &all))
	return all.Tenants[0].Listen, all.Tenants[0].Quotas["cpu"].Used
}

// spin returns once four streams have spun for long enough to have nothing saved up.
func (b *bench) spin(c *client.Client) (stop func()) {
	ctx, cancel := context.WithCancel(b.ctx)
	var spinning sync.WaitGroup
	rows := orders(1)
	for range 4 {
		w := must(c.OpenWriter(ctx, client.Sink{Schema: *withoutKey(rows.Schema()), Properties: map[string]string{"connector": "probe", "do": "spin"}}))
		check(w.Write(1, rows))
		spinning.Go(func() { _, _ = w.Checkpoint(1) })
	}
	time.Sleep(500 * time.Millisecond)
	return func() {
		cancel()
		spinning.Wait()
		time.Sleep(4500 * time.Millisecond) // a cancelled call has four seconds to end by itself
	}
}

// churn starts and stops instances of ten modules, 20 at a time.
func (b *bench) churn() {
	b.report("2,000 instances of ten modules, 20 at a time", "memory levels off", func(engine string) (string, bool) {
		p := b.fsHost(engine)()
		defer p.Kill()
		c := must(client.Dial(p.Address))
		defer c.Close()
		for i := range 10 {
			named := func(m *abi.Manifest) { m.Name, m.Aliases = fmt.Sprint("fs", i), nil }
			must(remote.Client{Address: p.Admin}.ChangePlugins(b.ctx, http.MethodPost, "", must(built.Version(rig.FS, "1", named))))
		}
		var resident []float64
		for range 100 {
			var starting sync.WaitGroup
			errs := make([]error, 20)
			for i := range errs {
				sink := client.Sink{Schema: *withoutKey(orders(0).Schema()), Properties: map[string]string{"connector": fmt.Sprint("fs", i%10), "fs.path": b.dir}}
				starting.Go(func() { errs[i] = c.Validate(b.ctx, sink) })
			}
			starting.Wait()
			check(errors.Join(errs...))
			resident = append(resident, memory(p, "VmRSS"))
		}
		early, late := median(resident[25:50]), median(resident[75:])
		return fmt.Sprintf("%.0f MiB by 1,000; %.0f by 2,000", early, late), late < 1.1*early
	})
}
