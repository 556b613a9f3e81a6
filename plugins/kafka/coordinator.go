package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/kafka/internal/broker"
)

type coordinator struct {
	cluster *broker.Cluster
}

func (c *coordinator) Commit(ctx context.Context, commit abi.Commit) (abi.Committed, error) {
	var transactions []broker.Transaction
	for _, stage := range commit.Stages {
		var s staged
		if err := json.Unmarshal(stage.Metadata, &s); err != nil || s.Format != stagingFormat {
			return abi.Committed{}, fmt.Errorf("stage %s is not in format %d of the kafka connector", stage.ID, stagingFormat)
		}
		if s.Transaction != nil {
			transactions = append(transactions, *s.Transaction)
		}
	}
	return abi.Committed{}, c.cluster.Commit(ctx, transactions)
}

func (c *coordinator) Abort(ctx context.Context, abort abi.Abort) error {
	for _, stage := range abort.Stages {
		if err := c.cluster.Abort(ctx, stage); err != nil {
			return err
		}
	}
	return nil
}

func (c *coordinator) Close() error {
	c.cluster.Close()
	return nil
}
