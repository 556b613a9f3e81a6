// Command orders streams a sample order table into a running sinkhost, through several writers and
// a coordinator. Its arguments are the sink's properties:
//
//	go run ./examples/orders connector=fs fs.path=out
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/client"
)

const (
	writers         = 3
	checkpoints     = 4
	rowsPerInterval = 250 // from each writer
)

var schema = batch.Schema{
	Columns: []batch.Field{
		batch.Col("order_id", batch.Int64),
		batch.Col("customer", batch.Varchar),
		batch.Col("total", batch.Decimal),
		batch.Col("paid", batch.Boolean),
		batch.Col("placed_at", batch.Timestamptz),
	},
	Key: []int{0},
}

func main() {
	log.SetFlags(0)
	address := flag.String("address", "127.0.0.1:50051", "where sinkhost serves gRPC")
	id := flag.Uint("id", 1, "the sink's id; each has its own run of epochs")
	flag.Parse()
	sink := client.Sink{ID: uint32(*id), Database: "shop", Name: "orders", Type: abi.AppendOnly, Schema: schema, Properties: map[string]string{
		"commit.mode": "coordinated", // writers only stage their rows, and the coordinator's commit publishes them
	}}
	for _, arg := range flag.Args() {
		name, value, ok := strings.Cut(arg, "=")
		if !ok {
			log.Fatalf("orders: %q is not a property such as connector=fs", arg)
		}
		sink.Properties[name] = value
	}
	if err := stream(context.Background(), *address, sink); err != nil {
		log.Fatal("orders: ", err)
	}
}

func stream(ctx context.Context, address string, sink client.Sink) error {
	var options []grpc.DialOption
	if token := os.Getenv("SINKHOST_TOKEN"); token != "" { // for a host that has tenants
		options = append(options, client.WithToken(token))
	}
	host, err := client.Dial(address, options...)
	if err != nil {
		return err
	}
	defer host.Close()
	if err := host.Validate(ctx, sink); err != nil {
		return err
	}
	coordinator, err := host.OpenCoordinator(ctx, sink)
	if err != nil {
		return err
	}
	var open [writers]*client.Writer
	for i := range open {
		if open[i], err = host.OpenWriter(ctx, sink); err != nil {
			return err
		}
	}
	epoch, _ := coordinator.LastCommitted() // epochs must rise, also from one run to the next
	for range checkpoints {
		epoch++
		var staged [writers]client.Metadata
		for i, writer := range open {
			if staged[i], err = writeEpoch(writer, epoch, i); err != nil {
				return err
			}
		}
		// An engine makes its own checkpoint, with this metadata in it, durable at this point.
		if err := coordinator.Commit(epoch, staged[:]...); err != nil {
			return err
		}
		fmt.Printf("epoch %d: committed %d rows from %d writers\n", epoch, writers*rowsPerInterval, writers)
	}
	for _, writer := range open {
		err = errors.Join(err, writer.Close())
	}
	return errors.Join(err, coordinator.Close())
}

func writeEpoch(writer *client.Writer, epoch uint64, number int) (client.Metadata, error) {
	chunk, err := client.NewChunk(&schema)
	if err != nil {
		return nil, err
	}
	opening := time.Date(2026, 4, 1, 9, 0, 0, 0, time.UTC)
	first := (int(epoch-1)*writers+number)*rowsPerInterval + 1
	for id := first; id < first+rowsPerInterval; id++ {
		customer, total := fmt.Sprintf("customer-%03d", id*37%500), fmt.Sprintf("%d.%02d", 5+id*13%200, id*7%100)
		if err := chunk.Insert(id, customer, total, id%4 != 0, opening.Add(time.Duration(id)*time.Second)); err != nil {
			return nil, err
		}
	}
	if err := writer.Write(epoch, chunk.Batch()); err != nil {
		return nil, err
	}
	return writer.Checkpoint(epoch)
}
