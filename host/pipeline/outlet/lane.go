package outlet

import (
	"context"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/sink/writer"
	"github.com/sinkhost/sinkhost/internal/keyorder"
	"github.com/sinkhost/sinkhost/sdk"
)

// maxCompacted is the bytes of changes after which a compaction passes on what it has.
const maxCompacted = 32 << 20

// lane is a writer that tasks take turns at.
type lane struct {
	mu     sync.Mutex
	writer *writer.Writer
	// failed keeps the other tasks from a writer that can only be closed.
	failed     error
	compaction *compaction
}

// compaction keeps only each key's last change of an epoch, for force_compaction.
type compaction struct {
	in     *batch.Builder
	order  *keyorder.Filter
	merger *sdk.Merger
	held   quota.Hold
}

func openLane(ctx context.Context, s *sink.Sink, compact bool) (*lane, error) {
	if compact && s.Spec.Type == abi.Retract {
		return nil, abi.Errorf(abi.InvalidConfig, "force_compaction leaves out old rows, which a sink of type retract needs; set type = upsert")
	}
	w, err := writer.Open(ctx, s)
	l := &lane{writer: w}
	if schema := &s.Spec.Schema; compact && replaces(&s.Spec) {
		l.compaction = &compaction{batch.NewBuilder(schema), keyorder.New(schema, s.Host.SpoolDir), sdk.NewMerger(schema), s.Tenant.Account.Hold(quota.Memory)}
	}
	return l, err
}

func (l *lane) write(ctx context.Context, epoch uint64, fill func(*batch.Builder)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failed == nil && l.compaction != nil {
		l.failed = l.compact(ctx, epoch, fill)
	} else if l.failed == nil {
		l.failed = l.pass(ctx, epoch, fill)
	}
	return l.failed
}

func (l *lane) pass(ctx context.Context, epoch uint64, fill func(*batch.Builder)) error {
	if err := l.writer.BeginEpoch(ctx, epoch); err != nil {
		return err
	}
	return l.writer.Write(ctx, func(to *batch.Builder) error {
		fill(to)
		return nil
	}, nil)
}

func (l *lane) compact(ctx context.Context, epoch uint64, fill func(*batch.Builder)) error {
	c := l.compaction
	c.in.Truncate(0)
	fill(c.in)
	if _, err := c.order.Apply(c.in, 0); err != nil {
		return err
	}
	c.merger.Add(c.in.Batch())
	if err := c.held.Set(ctx, c.held.Size()+int64(c.in.Batch().Size())); err != nil || c.held.Size() < maxCompacted {
		return err
	}
	return l.drain(ctx, epoch)
}

func (l *lane) drain(ctx context.Context, epoch uint64) error {
	c := l.compaction
	defer c.held.Release()
	defer c.merger.Reset()
	return l.pass(ctx, epoch, func(to *batch.Builder) {
		for row := range c.merger.Deletes {
			to.AppendRows(row.Batch, row.Index, row.Index+1)
			to.SetOp(to.Len()-1, batch.Delete)
		}
		for row := range c.merger.Upserts {
			to.AppendRows(row.Batch, row.Index, row.Index+1)
		}
	})
}

func (l *lane) checkpoint(ctx context.Context, epoch uint64) (metadata []byte, err error) {
	if err = l.failed; err == nil && l.compaction != nil {
		l.compaction.order.Reset()
		err = l.drain(ctx, epoch)
	}
	if err == nil {
		err = l.writer.Collect(ctx) // in which a writer that has been idle gives its memory back
	}
	if err == nil {
		err = l.writer.BeginEpoch(ctx, epoch)
	}
	if err != nil {
		return nil, err
	}
	return l.writer.Checkpoint(ctx, epoch)
}

func (l *lane) close(ctx context.Context) {
	if l.writer.Close(ctx); l.compaction != nil {
		l.compaction.order.Release()
		l.compaction.held.Release()
	}
}
