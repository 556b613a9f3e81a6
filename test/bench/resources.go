package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/hostproc"
	"github.com/sinkhost/sinkhost/test/rig"
)

// memory returns a field of the process's status, VmRSS or its peak VmHWM, in MiB.
func memory(p *hostproc.Process, field string) float64 { return must(memoryOf(p.PID(), field)) }

func memoryOf(pid int, field string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), field+":")
	var kB float64
	_, err = fmt.Sscan(rest, &kB)
	return kB / 1024, err
}

// cpuTime returns what the processes have used so far.
func cpuTime(pids ...int) (used time.Duration) {
	for _, pid := range pids {
		stat := string(must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))))
		fields := strings.Fields(stat[strings.LastIndexByte(stat, ')'):])
		used += time.Duration(must(strconv.Atoi(fields[12]))+must(strconv.Atoi(fields[13]))) * 10 * time.Millisecond
	}
	return used
}

// share returns the percentage of a core that the process takes while during runs.
func share(p *hostproc.Process, during func()) float64 {
	before, began := cpuTime(p.PID()), time.Now()
	during()
	return 100 * (cpuTime(p.PID()) - before).Seconds() / time.Since(began).Seconds()
}

// warmHost starts a host whose connector is in the compile cache.
func (b *bench) warmHost(engine, connector string, properties map[string]string) func() *hostproc.Process {
	first := b.host(engine, connector)
	defer first.Kill()
	c := must(client.Dial(first.Address))
	defer c.Close()
	check(c.Validate(b.ctx, client.Sink{Schema: *withoutKey(orders(0).Schema()), Properties: properties}))
	return func() *hostproc.Process { return b.host(engine, connector) }
}

func (b *bench) fsHost(engine string) func() *hostproc.Process {
	return b.warmHost(engine, rig.FS, map[string]string{"connector": "fs", "fs.path": b.dir})
}

// openSinks opens a writer for each of n sinks, and delivers one chunk through it. They last as long
// as ctx.
func (b *bench) openSinks(ctx context.Context, p *hostproc.Process, n int) (writers []*client.Writer, took time.Duration) {
	c, rows, dir := must(client.Dial(p.Address)), orders(256), b.scratch()
	context.AfterFunc(ctx, func() { _ = c.Close() })
	began := time.Now()
	for id := range n {
		w := must(c.OpenWriter(ctx, client.Sink{ID: uint32(id), Schema: *withoutKey(rows.Schema()), Properties: map[string]string{"connector": "fs", "fs.path": dir}}))
		check(w.Write(1, rows))
		must(w.Checkpoint(1))
		writers = append(writers, w)
	}
	took = time.Since(began)
	arrived("the folder", takeLines(dir), n*rows.Len())
	return writers, took
}

func (b *bench) idle() {
	const seconds = 5
	beating := map[string]float64{}
	b.report("1,000 idle `fs` writers that have each written a chunk", "1,536 MiB, 5% of a core", func(engine string) (string, bool) {
		p := b.fsHost(engine)()
		defer p.Kill()
		ctx, cancel := context.WithCancel(b.ctx)
		defer cancel()
		writers, _ := b.openSinks(ctx, p, 1000)
		time.Sleep(3 * time.Second)
		cpu := share(p, func() { time.Sleep(seconds * time.Second) })
		resident := memory(p, "VmRSS")
		beating[engine] = share(p, func() {
			for epoch := range uint64(seconds) {
				next := time.After(time.Second)
				var barriers sync.WaitGroup
				errs := make([]error, len(writers))
				for i, w := range writers {
					barriers.Go(func() { _, errs[i] = w.Checkpoint(2 + epoch) })
				}
				barriers.Wait()
				check(errors.Join(errs...))
				<-next
			}
		})
		return fmt.Sprintf("%.0f MiB (peak %.0f), %.1f%%", resident, memory(p, "VmHWM"), cpu), resident < 1536 && cpu < 5
	})
	b.report("the same, answering a checkpoint every second", "5% of a core", func(engine string) (string, bool) {
		return fmt.Sprintf("%.1f%%", beating[engine]), beating[engine] < 5
	})
}

func (b *bench) startUp() {
	t := b.newTable("")
	defer t.close()
	l := newLoad(orders(256), 256, 256)
	l.schema = withoutKey(l.schema)
	for _, connector := range []string{"fs", "postgres"} {
		b.report("start to first coordinated commit, `"+connector+"`", "300 ms", func(engine string) (string, bool) {
			properties, dir := t.properties("commit.mode=coordinated"), b.scratch()
			if connector == "fs" {
				properties = map[string]string{"connector": "fs", "fs.path": dir, "commit.mode": "coordinated"}
			}
			start := b.warmHost(engine, "plugins/"+connector, properties)
			took := alternate(func() time.Duration {
				t.exec("TRUNCATE orders")
				began := time.Now()
				p := start()
				defer p.Kill()
				l.send(b.ctx, p.Address, properties)
				took := time.Since(began)
				arrived("the target", takeLines(dir)+must(strconv.Atoi(t.text("SELECT count(*)::text FROM orders"))), 256)
				return took
			})[0]
			return fmt.Sprintf("%d ms", took.Milliseconds()), took < 300*time.Millisecond
		})
	}
}

func (b *bench) scale() {
	pool := orders(poolRows)
	stream := func(rows, every int) func(*hostproc.Process) time.Duration {
		l := newLoad(pool, 256, rows)
		l.schema, l.every = withoutKey(l.schema), every
		return func(p *hostproc.Process) time.Duration {
			return b.intoFiles(l, rows, p.Address, "commit.mode=coordinated")
		}
	}
	for _, c := range []struct {
		work string
		flat bool
		at   func(factor int) func(*hostproc.Process) time.Duration
	}{
		{"ten times 262,144 rows in one epoch, `fs`", true, func(factor int) func(*hostproc.Process) time.Duration {
			return stream(factor<<18, factor<<10)
		}},
		{"ten times 100 epochs, `fs`", true, func(factor int) func(*hostproc.Process) time.Duration { return stream(factor*100*256, 1) }},
		{"ten times 20 sinks, `fs`", false, func(factor int) func(*hostproc.Process) time.Duration {
			return func(p *hostproc.Process) time.Duration {
				ctx, cancel := context.WithCancel(b.ctx)
				defer cancel()
				_, took := b.openSinks(ctx, p, factor*20)
				return took
			}
		}},
	} {
		b.report(c.work, map[bool]string{true: "11x the time, flat memory", false: "11x the time"}[c.flat], func(engine string) (string, bool) {
			start, peaks := b.fsHost(engine), map[int][]float64{}
			fresh := func(factor int) arm {
				work := c.at(factor)
				return func() time.Duration {
					p := start()
					defer p.Kill()
					stream(256, 1)(p) // loads the connector
					took := work(p)
					peaks[factor] = append(peaks[factor], memory(p, "VmHWM"))
					return took
				}
			}
			times := alternate(fresh(1), fresh(10))
			longer, small, large := times[1].Seconds()/times[0].Seconds(), median(peaks[1]), median(peaks[10])
			return fmt.Sprintf("%.1fx; %.0f → %.0f MiB", longer, small, large), longer <= 11 && (!c.flat || large < 1.25*small)
		})
	}
}

// hugeEpoch runs once for each connector, on the first engine only, since it takes minutes.
func (b *bench) hugeEpoch() {
	t := b.newTable("")
	defer t.close()
	l := newLoad(orders(poolRows), 1024, 0)
	l.count = 5e9/len(l.chunks[0]) + 1
	l.schema, l.every = withoutKey(l.schema), l.count
	for _, connector := range []string{"fs", "postgres"} {
		b.report("one coordinated epoch of 5 GB, `"+connector+"`", "512 MiB", func(engine string) (string, bool) {
			if engine != b.engines[0] {
				return "not run", true
			}
			p := b.warmHost(engine, "plugins/"+connector, map[string]map[string]string{"fs": {"connector": "fs", "fs.path": b.dir}, "postgres": t.properties()}[connector])()
			defer p.Kill()
			if connector == "fs" {
				b.intoFiles(l, l.count*1024, p.Address, "commit.mode=coordinated")
			} else {
				l.send(b.ctx, p.Address, t.properties("commit.mode=coordinated"))
				arrived("the table", t.text("SELECT count(*)::text FROM orders"), strconv.Itoa(l.count*1024))
			}
			peak := memory(p, "VmHWM")
			return fmt.Sprintf("%.0f MiB at most", peak), peak < 512
		})
	}
}
