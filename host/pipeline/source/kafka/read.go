package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/jsonrow"
)

// emitBytes is the size at which rows are passed on before their answer's end.
const emitBytes = 1 << 20

// task is one Read.
type task struct {
	source *topic
	maker  *rowMaker
	out    source.Output
	// alone says that the topic has one partition, and so one order.
	alone bool
}

func (t *topic) Read(ctx context.Context, partitions []string, from source.Positions, out source.Output) error {
	stored, err := readPositions(from)
	if err != nil {
		return err
	}
	at := positions{}
	for _, name := range partitions {
		partition, _ := partitionNamed(name)
		at[partition] = stored.of(partition, t.opened.identity())
	}
	// A broker answers a connection's requests in order, so a task that waits for records needs its own.
	c, err := connect(t.env)
	if err != nil {
		return err
	}
	defer c.Close()
	task := &task{source: t, maker: newRowMaker(t.settings, t.schema, t.env.Sink.Unchanged), out: out}
	if t.format == debezium {
		err = c.withLayout(ctx, func(l layout) error {
			task.alone = len(l.leaders) == 1
			return nil
		})
	}
	if err != nil {
		return err
	}
	return c.consume(ctx, at, t.ends, task.take)
}

func (t *task) take(records []*kgo.Record, next positions) error {
	for i, record := range records {
		err := t.maker.add(record)
		if _, unknown := errors.AsType[*jsonrow.UnknownFieldError](err); unknown && record.Offset >= t.source.sampled[record.Partition].Offset {
			return t.stopBefore(records[:i], record)
		} else if err != nil {
			err = t.setAside(record, err)
		} else if i%16 == 0 && t.maker.rows.Batch().Size() >= emitBytes {
			err = t.emit()
		}
		if err != nil {
			return err
		}
	}
	return t.mark(next)
}

// stopBefore has the source opened again at a record with a new field, which the next sample then starts with.
func (t *task) stopBefore(taken []*kgo.Record, record *kgo.Record) error {
	next := positions{record.Partition: {record.Offset, noEpoch, t.source.opened.identity()}}
	for _, r := range taken {
		if r.Partition != record.Partition || r.Offset+1 == record.Offset {
			next[r.Partition] = position{r.Offset + 1, r.LeaderEpoch, t.source.opened.identity()}
		}
	}
	if err := t.mark(next); err != nil {
		return err
	}
	return source.ErrReopen
}

// setAside deals with a record that gave no rows.
func (t *task) setAside(record *kgo.Record, reason error) error {
	if err := t.emit(); err != nil {
		return err
	} else if errors.Is(reason, errTruncate) && t.alone {
		return t.out.Alter(0, *t.source.schema, abi.Alteration{Truncate: true})
	}
	content := record.Value
	if content == nil {
		content = record.Key
	}
	return t.out.Reject(0, content, t.source.misfit(record, reason))
}

func (t *topic) misfit(record *kgo.Record, reason error) error {
	if errors.Is(reason, jsonrow.ErrNoUnit) {
		reason = fmt.Errorf("%w; set the source's %s", reason, propertyUnit)
	}
	return fmt.Errorf("topic %q, partition %d, offset %d: %w", t.topic, record.Partition, record.Offset, reason)
}

func (t *task) emit() error {
	if t.maker.rows.Len() == 0 {
		return nil
	}
	defer t.maker.rows.Truncate(0)
	return t.out.Emit(0, t.maker.rows.Batch())
}

func (t *task) mark(next positions) error {
	if err := t.emit(); err != nil {
		return err
	}
	return t.out.Mark(next.stored())
}
