package main

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/hostproc"
	"github.com/sinkhost/sinkhost/test/rig"
)

// connectors has the part "to-NAME" of each connector that is measured against its own native build.
// A connector's file adds it from init: it starts the server and calls againstNative.
var connectors = map[string]func(*bench){}

func (b *bench) connectorParts() (parts []part) {
	for _, name := range slices.Sorted(maps.Keys(connectors)) {
		parts = append(parts, part{"to-" + name, func() { connectors[name](b) }})
	}
	return parts
}

// workload is one line of a connector.
type workload struct {
	// what follows the connector's name, as in "upsert".
	what string
	// rows is a multiple of 1,024 that takes a few seconds. They are those of orders, all inserts of new keys.
	rows int
	// keyed makes the sink an upsert sink with the key id.
	keyed bool
	// prepare empties the target before a run. It returns the connector's own properties, and what counts
	// the rows there afterwards.
	prepare func() (properties map[string]string, count func() int)
}

// againstNative measures the connector in plugins/NAME, whose manifest must have a batch size, and
// whose sdk.Factory must be factory{}.
func (b *bench) againstNative(name string, granted []string, workloads ...workload) {
	const chunkRows = 256
	native := b.native("plugins/"+name, "factory{}")
	defer native.Kill()
	var flags []string
	for _, address := range granted {
		flags = append(flags, "--allow-net", address)
	}
	var hosts []*hostproc.Process
	for _, engine := range b.engines {
		h := b.hostWith(slices.Clone(flags), engine, "plugins/"+name)
		defer func() { _ = h.Stop() }()
		hosts = append(hosts, h)
	}
	for _, w := range workloads {
		rows := max(shrunk(w.rows)/chunkRows, 1) * chunkRows
		l := newLoad(orders(rows), chunkRows, rows)
		if !w.keyed {
			l.schema = withoutKey(l.schema)
		}
		into := func(p *hostproc.Process) arm {
			return func() time.Duration {
				properties, count := w.prepare()
				took := l.send(b.ctx, p.Address, rig.With(maps.Clone(properties), "connector="+name))
				arrived("the target", count(), rows)
				return took
			}
		}
		b.compare("the same connector built natively", chunkRows, rows, into(native), contest{"into `" + name + "`, " + w.what, 0.6, onEach(hosts, into)})
	}
}

// native builds a connector's own source for this machine, with one more file that serves its factory.
func (b *bench) native(connector, factory string) *hostproc.Process {
	dir, source := b.scratch(), filepath.Join(built.Root(), connector)
	added, overlay := filepath.Join(dir, "serve.go"), filepath.Join(dir, "overlay.json")
	check(os.WriteFile(added, []byte(`package main
		import "github.com/sinkhost/sinkhost/test/bench/peer"
		func init() { peer.ServeNatively(`+factory+`) }`), 0o644))
	check(os.WriteFile(overlay, must(json.Marshal(map[string]any{"Replace": map[string]string{filepath.Join(source, "zserve.go"): added}})), 0o644))
	return must(hostproc.Start(must(built.Program(connector, "-overlay="+overlay)), []string{"MANIFEST=" + filepath.Join(source, "connector.yaml")}))
}
