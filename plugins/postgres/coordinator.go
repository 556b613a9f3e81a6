package main

import (
	"context"
	"errors"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

type coordinator struct {
	*endpoint
	// generation is 0 for an instance that only aborts, which must work even if the table is gone.
	generation uint64
}

// open fences first, since the coordinator that it replaces may hold a lock on the table.
func (c *coordinator) open(ctx context.Context) error {
	if c.generation == 0 {
		return nil
	}
	for _, step := range []func(*session.Tx) error{
		c.area.Open,
		func(tx *session.Tx) error { return c.area.Fence(tx, c.generation) },
	} {
		if err := c.session.Transact(ctx, step); err != nil {
			return invisible(err)
		}
	}
	return c.openTarget(ctx)
}

func (c *coordinator) Commit(ctx context.Context, commit abi.Commit) (abi.Committed, error) {
	if c.generation == 0 {
		return abi.Committed{}, errors.New("a coordinator of generation 0 can only abort")
	}
	return c.area.Commit(ctx, c.session, c.target, c.generation, commit)
}

func (c *coordinator) Abort(ctx context.Context, abort abi.Abort) error {
	return invisible(c.session.Transact(ctx, func(tx *session.Tx) error { return c.area.Abort(tx, c.generation, abort) }))
}
