// Command bench is `make bench`. It measures the real binary against what people would run instead,
// on loopback, and prints the tables of docs/performance.md. It runs from the top of the checkout.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/hostproc"
	"github.com/sinkhost/sinkhost/test/pgserver"
)

var (
	only     = flag.String("only", "", "run only the parts that match this `pattern`: discard, fs, append, tls, upsert, idle, start, scale, huge, swap, neighbour, churn, kafka, snapshot, latency, iceberg, lake-epoch, flink, journal, and to-NAME for the other connectors")
	runs     = flag.Int("runs", 7, "timed runs of each arm, after one to warm up")
	engines  = flag.String("engines", strings.Join(sandbox.Engines(), ","), "the engines; the first is held to the targets")
	chunking = flag.String("chunks", "256,1024", "the numbers of rows in a chunk")
	shrink   = flag.Int("shrink", 1, "divide the rows of kafka, snapshot, iceberg, lake-epoch, flink, journal and to-NAME, and the time of latency, by this; for trying the parts out")
	profile  = flag.Bool("profile", false, "write a CPU profile of each host into .cache/profiles, and slow it a little")
)

// bench is what all parts share. A failure anywhere panics with a fatal, which ends the run.
type bench struct {
	ctx     context.Context
	dir     string
	engines []string
	server  *pgserver.Server
	// The two tables, as lines of Markdown.
	speeds, resources []string
}

// part is what -only selects.
type part struct {
	name string
	run  func()
}

type fatal struct{ error }

func check(err error) {
	if err != nil {
		panic(fatal{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	b := &bench{ctx: ctx, engines: strings.Split(*engines, ",")}
	defer func() {
		if b.server != nil {
			_ = b.server.Close()
		}
		_ = os.RemoveAll(b.dir)
		b.print()
		if p := recover(); p != nil {
			f, ok := p.(fatal)
			if !ok {
				panic(p)
			}
			err = f.error
		}
	}()
	b.dir = must(os.MkdirTemp("", "sinkhost-bench-"))
	pattern := must(regexp.Compile(*only))
	for _, part := range append([]part{
		{"discard", b.discard}, {"fs", b.files},
		{"append", func() { b.appends("disable") }}, {"tls", func() { b.appends("require") }}, {"upsert", b.upserts},
		{"idle", b.idle}, {"start", b.startUp}, {"scale", b.scale}, {"huge", b.hugeEpoch},
		{"swap", b.swaps}, {"neighbour", b.neighbour}, {"churn", b.churn},
		{"kafka", b.kafka}, {"snapshot", b.snapshot}, {"latency", b.latency}, {"iceberg", b.iceberg}, {"lake-epoch", b.hugeLakeEpoch},
		{"flink", b.flink}, {"journal", b.sharedJournal},
	}, b.connectorParts()...) {
		if pattern.MatchString(part.name) {
			part.run()
		}
	}
	return nil
}

func (b *bench) print() {
	engines, rule := strings.Join(b.engines, " | "), strings.Repeat("---|", len(b.engines))
	fmt.Printf("\n%d cores, %s, medians of %d.\n", runtime.NumCPU(), runtime.Version(), *runs)
	if len(b.speeds) > 0 {
		fmt.Printf("\n| Work | Against | Chunk | Its rows/s | Target | %s | Control |\n|---|---|---|---|---|%s---|\n%s\n", engines, rule, strings.Join(b.speeds, "\n"))
	}
	if len(b.resources) > 0 {
		fmt.Printf("\n| Work | Target | %s |\n|---|---|%s\n%s\n", engines, rule, strings.Join(b.resources, "\n"))
	}
}

// scratch returns a new folder, below the one that hosts are granted.
func (b *bench) scratch() string { return must(os.MkdirTemp(b.dir, "")) }

func (b *bench) postgres() *pgserver.Server {
	if b.server == nil {
		// A checkpoint in the middle of one arm would be that arm's bad luck.
		b.server = must(pgserver.Launch(pgserver.Options{Settings: []string{"max_wal_size = 16GB", "checkpoint_timeout = 1h"}}))
	}
	return b.server
}

func shrunk(n int) int { return n / *shrink }

// host starts sinkhost with the connectors in the given folders of the checkout.
func (b *bench) host(engine string, connectors ...string) *hostproc.Process {
	return b.hostWith(nil, engine, connectors...)
}

func (b *bench) hostWith(args []string, engine string, connectors ...string) *hostproc.Process {
	args = append(args, "--engine", engine, "--data", b.scratch(), "--allow-dir", b.dir, "--cache", built.Cache())
	if b.server != nil {
		args = append(args, "--allow-net", b.server.Address())
	}
	for _, dir := range connectors {
		args = append(args, "--plugins", filepath.Dir(must(built.Connector(dir))))
	}
	binary, env := program(engine + "-" + filepath.Base(connectors[0]))
	return must(hostproc.Start(binary, env, args...))
}

// program returns sinkhost, and the environment in which it writes the named profile if that is asked for.
func program(name string) (binary string, env []string) {
	if !*profile {
		return must(built.Program("cmd/sinkhost")), nil
	}
	path := filepath.Join(built.Root(), ".cache", "profiles", name+".prof")
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	return must(built.Program("cmd/sinkhost", "-tags=profile")), []string{"SINKHOST_PROFILE=" + path}
}
