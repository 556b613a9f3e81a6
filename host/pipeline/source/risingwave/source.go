package risingwave

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

type subscriptionSource struct {
	env   *source.Env
	table source.Table
	// caughtUp says that the task's last fetch was empty.
	caughtUp atomic.Bool
}

func open(ctx context.Context, env *source.Env, stored source.Positions) (source.Source, error) {
	at, err := positionIn(stored)
	if err != nil {
		return nil, err
	}
	s, err := connect(ctx, env)
	if err != nil {
		return nil, err
	}
	defer s.close()
	found, err := s.findTable(ctx)
	if err != nil {
		return nil, err
	}
	table := source.Table{Namespace: s.schema, Name: s.table, Schema: found.schema, Changes: abi.Retract}
	if found.appendOnly {
		table.Changes = abi.AppendOnly
	}
	if at.Schema != nil { // Read goes from there to the present columns
		if _, err := alteration(at.Schema, &found.schema); err != nil {
			return nil, err
		}
		table.Schema = *at.Schema
	}
	if at.Subscription, err = s.subscribe(ctx, at.Subscription); err != nil {
		return nil, err
	}
	switch {
	case env.Check && at.Since != 0:
		err = s.declare(ctx, at.Since)
	case env.Check:
		_, err = s.durable(ctx, found.id)
	case at.Since == 0 && !env.Sink.Snapshot:
		// Stored at once, or a crash before the first commit would move the start.
		if at.Since, err = s.now(ctx, found.id); err == nil {
			at.Schema = &found.schema
			err = env.Store.Initialize(ctx, at.encode())
		}
	}
	if err != nil {
		return nil, err
	}
	return &subscriptionSource{env: env, table: table}, nil
}

func (s *subscriptionSource) Tables() []source.Table { return []source.Table{s.table} }

func (*subscriptionSource) Plan(context.Context, source.Positions) (source.Plan, error) {
	return source.Plan{Partitions: []string{partition}, Tasks: 1}, nil
}

func (s *subscriptionSource) Read(ctx context.Context, _ []string, from source.Positions, out source.Output) error {
	at, err := positionIn(from)
	if err != nil {
		return err
	} else if at.Schema == nil {
		at.Schema = &s.table.Schema
	}
	for {
		c := &cursor{source: s, out: out, at: at}
		err := c.follow(ctx)
		switch again := errors.Is(err, errAltered) || errors.Is(err, errCursorAged); {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errCursorAged) && c.at.Since == 0:
			return source.Bad("retention", "the snapshot has taken longer than the subscription keeps changes; use one with a longer retention")
		case again && c.rows != nil && c.rows.sent:
			return abi.Errorf(abi.Retryable, "%w, so the rows since the last whole epoch are read again", err)
		case !again:
			return err
		}
		at = c.at
	}
}

func (s *subscriptionSource) Progress(_ context.Context, stored source.Positions) (source.Progress, error) {
	at, err := positionIn(stored)
	progress := source.Progress{Unit: source.Seconds, Lag: map[string]int64{partition: 0}}
	if at.Since == 0 {
		progress.Phase = "snapshot"
	} else if !s.caughtUp.Load() {
		progress.Lag[partition] = max(int64(time.Since(time.UnixMilli(at.Since)).Seconds()), 0)
	}
	return progress, err
}

func (*subscriptionSource) Close() {}
