package main

import (
	"context"
	"errors"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
)

type coordinator struct {
	*endpoint
	// generation is 0 for an instance that only aborts, which fences nobody and does not need the table.
	generation uint64
}

// takeOver fences in a transaction of its own, so that the fence stands even if the table does not fit.
func (c *coordinator) takeOver(ctx context.Context) error {
	if c.generation == 0 {
		return nil
	}
	err := c.repeatable(ctx, func(tx *session.Tx) error {
		if err := c.area.Open(tx, true); err != nil {
			return err
		}
		return c.area.Fence(tx, c.generation)
	})
	if err != nil {
		return err
	}
	return c.repeatable(ctx, func(tx *session.Tx) error { return c.target.Open(tx, &c.stream) })
}

func (c *coordinator) Commit(ctx context.Context, commit abi.Commit) (abi.Committed, error) {
	if c.generation == 0 {
		return abi.Committed{}, errors.New("a coordinator without a generation cannot commit")
	}
	return c.area.Commit(ctx, c.Session, c.target, c.generation, commit)
}

func (c *coordinator) Abort(ctx context.Context, abort abi.Abort) error {
	return c.repeatable(ctx, func(tx *session.Tx) error { return c.area.Abort(tx, c.generation, abort) })
}
