// Command demo is `make demo`: it starts sinkhost, runs examples/orders against it, and shows what
// arrived in a folder and in a throwaway Postgres. It runs from the top of a built checkout.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sinkhost/sinkhost/test/hostproc"
	"github.com/sinkhost/sinkhost/test/pgserver"
)

// sent is how many orders examples/orders sends.
const sent = 3000

func main() {
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal("demo: ", err)
	}
}

func run(ctx context.Context) (err error) {
	scratch, err := os.MkdirTemp("", "sinkhost-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	out := filepath.Join(scratch, "orders")
	args := []string{"--data", filepath.Join(scratch, "data"), "--allow-dir", out}
	postgres, noPostgres := pgserver.Launch(pgserver.Options{})
	if noPostgres == nil {
		defer postgres.Close()
		args = append(args, "--allow-net", postgres.Address())
	}
	host, err := hostproc.Start("bin/sinkhost", nil, args...)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, host.Stop()) }()
	fmt.Printf("sinkhost serves gRPC on %s. A connector's first use compiles it, which takes some seconds.\n", host.Address)

	fmt.Println("\n== Into files, through fs.wasm")
	if err := orders(host, "-id=1", "connector=fs", "fs.path="+out); err != nil {
		return err
	}
	if err := showFiles(out); err != nil {
		return err
	}
	fmt.Println("\n== Into Postgres, through postgres.wasm")
	if noPostgres != nil {
		fmt.Println("Left out:", noPostgres)
		return nil
	}
	return intoPostgres(ctx, host, postgres)
}

func orders(host *hostproc.Process, args ...string) error {
	cmd := exec.Command("go", append([]string{"run", "./examples/orders", "-address", host.Address}, args...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd.Run()
}

func showFiles(dir string) error {
	files, err := filepath.Glob(filepath.Join(dir, "[^._]*"))
	if err != nil {
		return err
	}
	rows, distinct := 0, map[int64]bool{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(text)) {
			var order struct {
				ID int64 `json:"order_id"`
			}
			if err := json.Unmarshal([]byte(line), &order); err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			if rows++; order.ID <= 3 {
				fmt.Print("  ", line)
			}
			distinct[order.ID] = true
		}
	}
	return verdict(fmt.Sprintf("%d files hold", len(files)), rows, len(distinct))
}

func intoPostgres(ctx context.Context, host *hostproc.Process, server *pgserver.Server) error {
	db, err := server.CreateDatabase(ctx)
	if err != nil {
		return err
	}
	args := []string{"-id=2", "connector=postgres", "create_table_if_not_exists=true"}
	for name, value := range db.Properties("orders") {
		args = append(args, name+"="+value)
	}
	if err := orders(host, args...); err != nil {
		return err
	}
	conn, err := db.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	var sample string
	var rows, distinct int
	err = conn.QueryRow(ctx, `SELECT string_agg('  ' || orders::text, E'\n' ORDER BY order_id) FILTER (WHERE order_id <= 3),
		count(*), count(DISTINCT order_id) FROM orders`).Scan(&sample, &rows, &distinct)
	if err != nil {
		return err
	}
	fmt.Println(sample)
	return verdict("The table holds", rows, distinct)
}

func verdict(where string, rows, distinct int) error {
	fmt.Printf("%s %d rows with %d different order ids; %d were sent.\n", where, rows, distinct, sent)
	if rows != sent || distinct != sent {
		return errors.New("rows were lost or doubled")
	}
	return nil
}
