package kafka

import (
	"context"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

// refresh is how soon a new partition is found.
const refresh = 5 * time.Second

// topic is an open source. Nothing in it changes once it is open.
type topic struct {
	settings
	*cluster
	opened layout
	// ends are the last stable offsets at the start, if the read is bounded.
	ends map[int32]int64
	// schema is nil if nothing was there to learn it from.
	schema *batch.Schema
	// sampled has the offsets below which the columns were learned.
	sampled positions
}

func open(ctx context.Context, env *source.Env, stored source.Positions) (_ source.Source, err error) {
	t := &topic{}
	if t.settings, err = readSettings(env); err != nil {
		return nil, err
	} else if t.cluster, err = connect(env); err != nil {
		return nil, err
	}
	at, err := t.start(ctx, stored)
	if err == nil {
		err = t.findColumns(ctx, at)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// start returns the positions. At the first start it stores them before anything is read, so that
// "latest" means the same after a crash.
func (t *topic) start(ctx context.Context, stored source.Positions) (positions, error) {
	at, err := readPositions(stored)
	if err != nil {
		return nil, err
	}
	err = t.withLayout(ctx, func(l layout) (err error) {
		if t.opened = l; len(stored) == 0 {
			at, err = t.starts(ctx, l, t.startAt)
		} else {
			for _, partition := range l.partitions() {
				at[partition] = at.of(partition, l.identity())
			}
			err = t.verify(ctx, l, at)
		}
		if err == nil && t.bounded {
			t.ends, err = t.offsets(ctx, l, l.partitions(), latest, committed)
		}
		return err
	})
	if err == nil && len(stored) == 0 && !t.env.Check {
		err = t.env.Store.Initialize(ctx, at.stored())
	}
	return at, err
}

func (t *topic) Tables() []source.Table {
	if t.schema == nil {
		return nil
	}
	table := source.Table{Schema: *t.schema, Changes: abi.Upsert}
	if t.format == plain {
		table.Changes = abi.AppendOnly
	}
	if id := t.opened.identity(); id != "" {
		table.ID = "kafka:" + id
	}
	return []source.Table{table}
}

func (t *topic) Plan(ctx context.Context, stored source.Positions) (plan source.Plan, err error) {
	at, err := readPositions(stored)
	if err != nil || t.schema == nil {
		return plan, err
	}
	l := t.opened
	if !t.bounded {
		plan.Refresh = refresh
		err = t.withLayout(ctx, func(fresh layout) error {
			l = fresh
			return nil
		})
	}
	for _, partition := range l.partitions() {
		if !t.bounded || at[partition].Offset < t.ends[partition] {
			plan.Partitions = append(plan.Partitions, partitionName(partition))
		}
	}
	if len(l.leaders) == 1 {
		plan.Tasks = 1 // which may then truncate
	}
	return plan, err
}

func (t *topic) Progress(ctx context.Context, stored source.Positions) (source.Progress, error) {
	progress := source.Progress{Unit: source.Records, Lag: map[string]int64{}, Ends: t.bounded}
	at, err := readPositions(stored)
	ends := t.ends
	if err == nil && !t.bounded {
		var l layout
		if l, err = t.layout(ctx); err == nil {
			ends, err = t.offsets(ctx, l, l.partitions(), latest, committed)
		}
	}
	for partition, end := range ends {
		progress.Lag[partitionName(partition)] = max(end-at[partition].Offset, 0)
	}
	return progress, err
}
