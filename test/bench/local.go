package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/hostproc"
	"github.com/sinkhost/sinkhost/test/rig"
)

// poolRows is how many different rows an append-only load goes round.
const poolRows = 1 << 16

// hosts starts one host for each engine. The result stops them.
func (b *bench) hosts(connector string) (hosts []*hostproc.Process, stop func()) {
	for _, engine := range b.engines {
		hosts = append(hosts, b.host(engine, connector))
	}
	return hosts, func() {
		for _, h := range hosts {
			_ = h.Stop()
		}
	}
}

func onEach(hosts []*hostproc.Process, armOf func(*hostproc.Process) arm) (arms []arm) {
	for _, h := range hosts {
		arms = append(arms, armOf(h))
	}
	return arms
}

var discarded = regexp.MustCompile(`"msg":"discarded".*"rows":"(\d+)"`)

func (b *bench) discard() {
	const rows = 1 << 23
	plain := must(hostproc.Start(must(built.Program("test/bench/receiver")), []string{"RECEIVE=generated"}))
	defer plain.Kill()
	tuned := must(hostproc.Start(must(built.Program("test/bench/receiver")), nil))
	defer tuned.Kill()
	hosts, stop := b.hosts("test/connectors/discard")
	defer stop()
	for _, size := range chunkSizes() {
		l := newLoad(orders(poolRows), size, rows)
		into := func(p *hostproc.Process) arm {
			return func() time.Duration {
				logged := len(p.Log())
				took := l.send(b.ctx, p.Address, map[string]string{"connector": "discard", "type": "append-only"})
				var count []string
				for tries := 0; count == nil && tries < 1000; tries++ {
					time.Sleep(time.Millisecond)
					count = discarded.FindStringSubmatch(p.Log()[logged:])
				}
				arrived("the count of discarded rows", append(count, "", "")[1], strconv.Itoa(rows))
				return took
			}
		}
		const work = "into a connector that discards"
		b.compare("a gRPC server that discards", size, rows, into(plain), contest{work, 0.7, onEach(hosts, into)})
		b.compare("that server with sinkhost's own receiving", size, rows, into(tuned), contest{work, 0, onEach(hosts, into)})
	}
}

// takeLines counts the rows in a folder's committed files, and removes it.
func takeLines(dir string) (lines int) {
	for _, path := range must(filepath.Glob(filepath.Join(dir, "[^._]*"))) {
		lines += bytes.Count(must(os.ReadFile(path)), []byte("\n"))
	}
	check(os.RemoveAll(dir))
	return lines
}

func (b *bench) intoFiles(l load, rows int, address string, properties ...string) time.Duration {
	dir := b.scratch()
	took := l.send(b.ctx, address, rig.With(map[string]string{"connector": "fs", "fs.path": dir}, properties...))
	arrived("the folder", takeLines(dir), rows)
	return took
}

func (b *bench) files() {
	const rows = 1 << 20
	native := b.native(rig.FS, "connector{}")
	defer native.Kill()
	hosts, stop := b.hosts(rig.FS)
	defer stop()
	for _, size := range chunkSizes() {
		l := newLoad(orders(poolRows), size, rows)
		l.schema = withoutKey(l.schema)
		into := func(p *hostproc.Process) arm { return func() time.Duration { return b.intoFiles(l, rows, p.Address) } }
		b.compare("the same connector built natively", size, rows, into(native), contest{"into `fs`, JSON", 0.85, onEach(hosts, into)})
	}
}
