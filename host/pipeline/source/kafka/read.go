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
	marked := 0
	for i, record := range records {
		err := t.maker.add(record)
		if err != nil {
			// What came before is committed even if this record stops the pipeline, so that an operator
			// can step over it, and so that the next sample starts with it.
			if err := t.mark(t.before(record, records[marked:i])); err != nil {
				return err
			}
			marked, err = i, t.setAside(record, err)
		} else if i%16 == 0 && t.maker.rows.Batch().Size() >= emitBytes {
			err = t.emit()
		}
		if err != nil {
			return err
		}
	}
	return t.mark(next)
}

// before returns the positions at a record, given those that were taken since the last mark.
func (t *task) before(record *kgo.Record, taken []*kgo.Record) positions {
	id := t.source.opened.identity()
	at := positions{record.Partition: {record.Offset, noEpoch, id}}
	for _, r := range taken {
		if r.Partition != record.Partition || r.Offset+1 == record.Offset {
			at[r.Partition] = position{r.Offset + 1, r.LeaderEpoch, id}
		}
	}
	return at
}

// setAside deals with a record that gave no rows.
func (t *task) setAside(record *kgo.Record, reason error) error {
	// The columns of a record that was in the sample cannot get any wider.
	if _, unknown := errors.AsType[*jsonrow.UnknownFieldError](reason); unknown && record.Offset >= t.source.sampled[record.Partition].Offset {
		return source.ErrReopen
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
