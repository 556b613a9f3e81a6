package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/client"
)

// This sends one epoch exactly once. Without the coordinator it would be at least once.
func Example() {
	address, stop, err := new(fakeHost).serve() // stands in for sinkhost serve
	if err != nil {
		log.Fatal(err)
	}
	defer stop()
	if err := sendOrders(context.Background(), address); err != nil {
		fmt.Println(err)
	}
	// Output: committed 3 rows in epoch 1
}

func sendOrders(ctx context.Context, address string) error {
	sink := client.Sink{
		ID:   1,
		Name: "orders",
		Schema: batch.Schema{
			Columns: []batch.Field{batch.Col("id", batch.Int64), batch.Col("price", batch.Decimal)},
			Key:     []int{0},
		},
		Properties: map[string]string{
			"connector": "postgres", "host": "127.0.0.1", "user": "app", "database": "shop", "table": "orders",
		},
	}
	c, err := client.Dial(address)
	if err != nil {
		return err
	}
	defer c.Close()
	coordinator, err := c.OpenCoordinator(ctx, sink)
	if err != nil {
		return err
	}
	defer coordinator.Close()
	writer, err := c.OpenWriter(ctx, sink)
	if err != nil {
		return err
	}
	defer writer.Close()

	rows, err := client.NewChunk(&sink.Schema)
	if err != nil {
		return err
	}
	if err := errors.Join(rows.Insert(1, "9.99"), rows.Update([]any{1, "9.99"}, []any{1, "7.50"})); err != nil {
		return err
	}
	last, _ := coordinator.LastCommitted()
	epoch := last + 1
	if err := writer.Write(epoch, rows.Batch()); err != nil {
		return err
	}
	metadata, err := writer.Checkpoint(epoch)
	if err != nil {
		return err
	}
	// Store the epoch and the metadata with the source's position here, to commit them after a crash.
	if err := coordinator.Commit(epoch, metadata); err != nil {
		return err
	}
	fmt.Println("committed", rows.Len(), "rows in epoch", epoch)
	return nil
}
