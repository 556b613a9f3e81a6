package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sinkhost/sinkhost/test/pgserver"
)

// target is where a pipeline delivers. None has a key, which would hide a repeat.
type target struct {
	name       string
	properties map[string]string
	count      func(context.Context) (tally, error)
}

// tally is of the rows' ids.
type tally struct{ rows, distinct, lowest, highest int64 }

// folder reads each file once, since a committed one never changes.
func folder(dir string) target {
	var sum tally
	read, seen := map[string]bool{}, map[int64]bool{}
	add := func(file string) error {
		text, err := os.ReadFile(file)
		for line := range bytes.Lines(text) {
			var order struct{ ID int64 }
			if err := json.Unmarshal(line, &order); err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			if seen[order.ID] = true; sum.rows == 0 {
				sum.lowest = order.ID
			}
			sum = tally{sum.rows + 1, int64(len(seen)), min(sum.lowest, order.ID), max(sum.highest, order.ID)}
		}
		return err
	}
	return target{"files", map[string]string{"connector": "fs", "fs.path": dir}, func(context.Context) (tally, error) {
		files, err := filepath.Glob(filepath.Join(dir, "[^._]*"))
		for _, file := range files {
			if !read[file] && err == nil {
				read[file], err = true, add(file)
			}
		}
		return sum, err
	}}
}

func table(ctx context.Context, server *pgserver.Server) (target, error) {
	db, err := server.CreateDatabase(ctx)
	if err != nil {
		return target{}, err
	}
	properties := db.Properties("orders")
	properties["connector"] = "postgres"
	return target{"postgres", properties, func(ctx context.Context) (sum tally, err error) {
		conn, err := db.Connect(ctx)
		if err != nil {
			return sum, err
		}
		defer conn.Close(ctx)
		err = conn.QueryRow(ctx, "SELECT count(*), count(DISTINCT id), coalesce(min(id), 0), coalesce(max(id), 0) FROM orders").Scan(&sum.rows, &sum.distinct, &sum.lowest, &sum.highest)
		return sum, err
	}}, db.Run(ctx, "CREATE TABLE orders (id bigint, customer text, total numeric)")
}
