package risingwave

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/textvalue"
)

const batchSize = 1 << 20

var errHalfUpdate = errors.New("the server has sent half of an update")

// run is rows that are being gathered.
type run struct {
	rows *batch.Builder
	size int
}

// epochRows turns the rows of one epoch after another into batches.
//
// An epoch comes in the order of the table's key. Where the sink has another key, a row can come before
// the removal of the one that it replaces, which would then remove it. So there all removals go first.
type epochRows struct {
	schema  *batch.Schema
	parsers []textvalue.Parser
	out     source.Output
	// otherKey has the columns of the sink's key, if that leaves out any of the table's.
	otherKey []int

	ready run
	// held waits for the epoch's end. Only the last of them has room.
	held   []*run
	memory quota.Hold
	// old is the first half of an update.
	old [][]byte
	// sent says that the output has rows that no mark has followed.
	sent bool
}

func newEpochRows(env *source.Env, schema *batch.Schema, out source.Output) *epochRows {
	e := &epochRows{schema: schema, out: out, ready: run{rows: batch.NewBuilder(schema)}, memory: env.Account.Hold(quota.Memory)}
	for _, column := range schema.Columns {
		e.parsers = append(e.parsers, textvalue.For(column.Type))
	}
	for _, name := range env.Sink.Key {
		e.otherKey = append(e.otherKey, schema.Index(name))
	}
	if len(schema.Key) > 0 && !slices.ContainsFunc(schema.Key, func(i int) bool { return !slices.Contains(e.otherKey, i) }) {
		e.otherKey = nil
	}
	return e
}

// add takes a row of the epoch with a timestamp, which is 0 for the snapshot.
func (e *epochRows) add(op string, values [][]byte, timestamp int64) (err error) {
	if (op == "UpdateInsert") != (e.old != nil) {
		return errHalfUpdate
	}
	writes := &e.ready
	if e.otherKey != nil && timestamp != 0 {
		if writes, err = e.room(); err != nil {
			return err
		}
	}
	switch op {
	case "UpdateDelete":
		for _, value := range values {
			e.old = append(e.old, bytes.Clone(value))
		}
		return nil
	case "UpdateInsert":
		if slices.ContainsFunc(e.otherKey, func(i int) bool {
			return i < 0 || !bytes.Equal(e.old[i], values[i]) || (e.old[i] == nil) != (values[i] == nil)
		}) {
			err = errors.Join(e.parse(&e.ready, batch.Delete, e.old), e.parse(writes, batch.Insert, values))
		} else {
			err = errors.Join(e.parse(writes, batch.UpdateDelete, e.old), e.parse(writes, batch.UpdateInsert, values))
		}
		if e.old = nil; err != nil { // half an update cannot be set aside
			return abi.Errorf(abi.BadData, "an update at %s %d: %w", offsetKey, timestamp, err)
		}
	case "Insert":
		err = e.parse(writes, batch.Insert, values)
	case "Delete":
		err = e.parse(&e.ready, batch.Delete, values)
	default:
		return fmt.Errorf("the server has sent the unknown op %.30q", op)
	}
	if err != nil {
		return e.reject(op, values, timestamp, err)
	} else if e.ready.size >= batchSize {
		return e.emit(&e.ready)
	}
	return nil
}

func (e *epochRows) room() (*run, error) {
	if n := len(e.held); n > 0 && e.held[n-1].size < batchSize {
		return e.held[n-1], nil
	} else if n > 0 {
		// A builder's buffers are up to twice as large as what they hold.
		if err := e.memory.Set(context.Background(), e.memory.Size()+2*int64(e.held[n-1].size)); err != nil {
			return nil, fmt.Errorf("an epoch is held in memory because the sink's primary_key is not the table's key: %w", err)
		}
	}
	e.held = append(e.held, &run{rows: batch.NewBuilder(e.schema)})
	return e.held[len(e.held)-1], nil
}

func (e *epochRows) parse(to *run, op batch.Op, values [][]byte) error {
	to.rows.AppendOp(op)
	for i, value := range values {
		if to.size += 8 + len(value); value == nil {
			to.rows.Column(i).AppendNull()
		} else if err := e.parsers[i](to.rows.Column(i), value); err != nil {
			to.rows.Truncate(to.rows.Len() - 1)
			return fmt.Errorf("column %q: %w", e.schema.Columns[i].Name, err)
		}
	}
	return nil
}

func (e *epochRows) reject(op string, values [][]byte, timestamp int64, cause error) error {
	row := map[string]any{}
	for i, value := range values {
		if row[e.schema.Columns[i].Name] = nil; value != nil {
			row[e.schema.Columns[i].Name] = string(value)
		}
	}
	record, _ := json.Marshal(map[string]any{"op": op, "row": row})
	where := fmt.Sprintf("a change at %s %d", offsetKey, timestamp)
	if e.sent = true; timestamp == 0 {
		where = "a row of the snapshot"
	}
	return e.out.Reject(0, record, fmt.Errorf("%s: %w", where, cause))
}

func (e *epochRows) emit(r *run) error {
	if r.rows.Len() == 0 {
		return nil
	}
	e.sent = true
	err := e.out.Emit(0, r.rows.Batch())
	r.rows.Truncate(0)
	r.size = 0
	return err
}

// finish emits the rest of an epoch.
func (e *epochRows) finish() error {
	if e.old != nil {
		return errHalfUpdate
	}
	for _, r := range slices.Insert(e.held, 0, &e.ready) {
		if err := e.emit(r); err != nil {
			return err
		}
	}
	e.held = nil
	e.memory.Release()
	return nil
}
