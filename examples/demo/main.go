// Command demo is `make demo`. Orders flow into files and into a throwaway Postgres while a connector is replaced
// and the host is killed, and then they are counted. It runs from the top of a built checkout.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sinkhost/sinkhost/test/pgserver"
)

const binary = "bin/sinkhost"

var stay = flag.Bool("stay", false, "keep orders flowing at the end, until Ctrl-C")

func main() {
	log.SetFlags(0)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	if stop(); err != nil {
		log.Fatal("demo: ", err)
	}
}

type demo struct {
	scratch string
	host    *host
	shop    *shop
	targets []target
}

func run(ctx context.Context) (err error) {
	d := &demo{}
	if d.scratch, err = os.MkdirTemp("", "sinkhost-demo-"); err != nil {
		return err
	}
	defer os.RemoveAll(d.scratch)
	d.shop, d.targets = &shop{dir: filepath.Join(d.scratch, "orders")}, []target{folder(filepath.Join(d.scratch, "out"))}
	d.host = &host{flags: []string{"--data", filepath.Join(d.scratch, "data"), "--allow-dir", d.shop.dir, "--allow-dir", filepath.Join(d.scratch, "out")}}
	if postgres, missing := pgserver.Launch(pgserver.Options{}); missing != nil {
		fmt.Println("Postgres is left out:", missing)
	} else {
		defer postgres.Close()
		into, err := table(ctx, postgres)
		if err != nil {
			return err
		}
		d.targets, d.host.flags = append(d.targets, into), append(d.host.flags, "--allow-net", postgres.Address())
	}
	if err := d.host.start(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.host.Stop()) }()
	defer d.shop.close()
	for _, step := range []func(context.Context) error{d.flow, d.swap, d.crash, d.count} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if *stay {
		fmt.Printf("\nOrders flow again. Look at http://%s, and end with Ctrl-C.\n", d.host.Admin)
		d.shop.open()
		<-ctx.Done()
	}
	return nil
}

func (d *demo) flow(ctx context.Context) error {
	fmt.Printf("== 1. Orders flow from CSV files through WebAssembly connectors\nThe console is at http://%s. A connector's first use compiles it, which takes some seconds.\n", d.host.Admin)
	file, err := d.writePipelines()
	if err == nil {
		err = d.host.command(ctx, "pipeline", "apply", file)
	}
	if err != nil {
		return err
	}
	d.shop.open()
	return d.watch(ctx)
}

func (d *demo) swap(ctx context.Context) error {
	fmt.Println("\n== 2. A connector is replaced while they flow: the same code, as version " + nextVersion)
	module, err := d.relabel(ctx)
	if err == nil {
		err = d.host.command(ctx, "plugin", "push", module)
	}
	if err == nil {
		err = d.host.awaitVersion(ctx, nextVersion)
	}
	if err == nil {
		err = d.watch(ctx)
	}
	if err != nil {
		return err
	}
	return d.host.command(ctx, "status")
}

func (d *demo) crash(ctx context.Context) error {
	fmt.Printf("\n== 3. The host is killed, with rows on their way\n$ kill -9 %d\n", d.host.PID())
	d.host.Kill()
	for range 2 {
		time.Sleep(time.Second)
		if _, err := d.progress(ctx); err != nil {
			return err
		}
	}
	fmt.Println("$ sinkhost serve")
	if err := d.host.start(); err != nil {
		return err
	}
	return d.watch(ctx)
}

// count stops the host before it judges, so that no repeat can come later.
func (d *demo) count(ctx context.Context) error {
	fmt.Println("\n== 4. The orders end, and are counted")
	placed, err := d.shop.close()
	if err == nil {
		err = d.await(ctx, placed)
	}
	if err == nil {
		err = d.host.Stop()
	}
	for _, t := range d.targets {
		got, countErr := t.count(ctx)
		fmt.Printf("%s: %d rows, %d different ids, from %d to %d\n", t.name, got.rows, got.distinct, got.lowest, got.highest)
		if err = errors.Join(err, countErr); err == nil && got != (tally{placed, placed, 1, placed}) {
			err = errors.New("rows were lost or doubled")
		}
	}
	if err != nil {
		return err
	}
	fmt.Printf("%d orders were placed. None is lost, and none is doubled.\n", placed)
	if *stay {
		return d.host.start()
	}
	return nil
}

// watch shows the counts for three seconds, and until the targets have all that was placed before.
func (d *demo) watch(ctx context.Context) error {
	time.Sleep(time.Second)
	due := d.shop.placed.Load()
	for range 2 {
		if _, err := d.progress(ctx); err != nil {
			return err
		}
		time.Sleep(time.Second)
	}
	return d.await(ctx, due)
}

func (d *demo) await(ctx context.Context, due int64) error {
	return poll(ctx, time.Second, "the rows do not arrive", func() (bool, error) {
		least, err := d.progress(ctx)
		return least >= due, err
	})
}

// progress prints a line of counts, and returns the least.
func (d *demo) progress(ctx context.Context) (least int64, err error) {
	line := ""
	for i, t := range d.targets {
		got, err := t.count(ctx)
		if err != nil {
			return 0, err
		}
		if line += fmt.Sprintf("   %s %6d", t.name, got.rows); i == 0 || got.rows < least {
			least = got.rows
		}
	}
	fmt.Printf("  placed %6d%s\n", d.shop.placed.Load(), line)
	return least, nil
}

func poll(ctx context.Context, pause time.Duration, failure string, done func() (bool, error)) error {
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(pause) {
		if ok, err := done(); ok || err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	return errors.New(failure)
}
