package pipeline

import (
	"context"
	"maps"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline/outlet"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

// output is one task's source.Output.
type output struct {
	run *run
	// ctx is the task's. A checkpoint ends it with the gate closed, so it takes effect at a mark.
	ctx    context.Context
	router outlet.Router
	// inside says that the task holds the gate, with so many rows since its last mark.
	inside bool
	rows   int64
	marks  int
	// cpu is the thread's clock when the tenant last paid, or 0 if it need not.
	cpu time.Duration
}

func (o *output) enter() error {
	if !o.inside {
		o.run.gate.RLock()
		if err := o.ctx.Err(); err != nil {
			o.run.gate.RUnlock()
			return err
		}
		o.inside = true
	}
	return o.ctx.Err()
}

func (o *output) leave() {
	o.inside = false
	o.run.gate.RUnlock()
}

// sunk fails the run at once if the sink has, whatever the source makes of the error.
func (o *output) sunk(err error) error {
	if err != nil {
		o.run.fail(err)
	}
	return err
}

// pace waits for the tenant's share of CPU, and for the sink's limit on rows.
func (o *output) pace(rows int) error {
	if o.cpu > 0 {
		now := quota.ThreadTime()
		debt := o.run.tenant.Account.Spend(quota.CPU, int64(now-o.cpu))
		if o.cpu = now; quota.Wait(o.ctx, debt) != nil {
			return o.ctx.Err()
		}
	}
	for limiter := o.run.limiter; limiter != nil && rows > 0; rows -= limiter.Burst() {
		if err := limiter.WaitN(o.ctx, min(rows, limiter.Burst())); err != nil {
			return err
		}
	}
	return nil
}

func (o *output) Emit(table int, rows *batch.Batch) error {
	if rows.Len() == 0 {
		return o.ctx.Err()
	}
	if err := o.pace(rows.Len()); err != nil {
		return err
	}
	if err := o.enter(); err != nil {
		return err
	}
	o.rows += int64(rows.Len())
	o.run.board.read.Add(int64(rows.Len()))
	return o.sunk(o.run.outlets[table].Write(o.run.ctx, o.run.epoch, &o.router, rows))
}

// Reject, like Alter, refuses before it enters, so that what was marked before can still be committed.
func (o *output) Reject(table int, record []byte, reason error) error {
	reason = o.run.secrets.Error(reason)
	if err := o.run.outlets[table].Refusal(reason); err != nil {
		return err
	}
	if err := o.enter(); err != nil {
		return err
	}
	return o.sunk(o.run.outlets[table].Reject(o.run.ctx, record, reason))
}

func (o *output) Alter(table int, schema batch.Schema, change abi.Alteration) error {
	change, err := o.run.outlets[table].Admit(change)
	if err == nil {
		err = o.enter()
	}
	if err != nil {
		return err
	}
	return o.sunk(o.run.alter(table, schema, change))
}

func (r *run) alter(table int, schema batch.Schema, change abi.Alteration) error {
	r.epoch += 2
	return r.outlets[table].Alter(r.ctx, r.epoch-2, schema, change)
}

func (o *output) Mark(changes source.Positions) error {
	if err := o.enter(); err != nil {
		return err
	}
	r := o.run
	r.mu.Lock()
	maps.Copy(r.changes, changes)
	r.marked.Apply(changes)
	r.rows, o.rows = r.rows+o.rows, 0
	r.mu.Unlock()
	o.marks++
	o.leave()
	return o.pace(0)
}
