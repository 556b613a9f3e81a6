package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

// Verb says what an order is.
type Verb string

// The orders.
const (
	Suspend      Verb = "suspend"
	Resume       Verb = "resume"
	Terminate    Verb = "terminate"
	Checkpoint   Verb = "checkpoint"
	Handoff      Verb = "handoff"
	Reset        Verb = "reset"
	ResetOffsets Verb = "reset-offsets"
	// reload follows a new definition.
	reload Verb = "reload"
)

// forcedWait is how long a forced order waits for each step at the target.
const forcedWait = 5 * time.Second

// Verbs lists the orders that the API takes.
var Verbs = []Verb{Suspend, Resume, Terminate, Checkpoint, Handoff, Reset, ResetOffsets}

// Order is something that an operator or a tenant wants of a pipeline.
type Order struct {
	Verb Verb `json:"verb"`
	Arguments
}

// Arguments is the body of an order.
type Arguments struct {
	// Groups are for Checkpoint and Handoff.
	Groups []int `json:"task_groups,omitempty"`
	// Offsets are for ResetOffsets.
	Offsets map[string]Offset `json:"offsets,omitempty"`
	// Force lets Reset and Terminate go on although an end cannot be reached, or a checkpoint finished.
	Force bool `json:"force,omitempty"`
}

// Offset is text, which JSON may also spell as a number.
type Offset string

// UnmarshalJSON keeps a number's digits.
func (o *Offset) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		return json.Unmarshal(text, (*string)(o))
	}
	return json.Unmarshal(text, (*json.Number)(o))
}

func (o Order) names(group int) bool { return slices.Contains(o.Groups, group) }

func (o Order) check() error {
	switch {
	case len(o.Groups) > 0 && o.Verb != Checkpoint && o.Verb != Handoff:
		return abi.Errorf(abi.InvalidConfig, "%s takes no task_groups", o.Verb)
	case len(o.Groups) == 0 && o.Verb == Handoff:
		return abi.Errorf(abi.InvalidConfig, "handoff needs the task_groups that are to roll over")
	case len(o.Offsets) > 0 && o.Verb != ResetOffsets:
		return abi.Errorf(abi.InvalidConfig, "%s takes no offsets; reset-offsets does", o.Verb)
	case len(o.Offsets) == 0 && o.Verb == ResetOffsets:
		return abi.Errorf(abi.InvalidConfig, "reset-offsets needs offsets; reset starts over")
	}
	return nil
}

// do hands an order to the runner or to its run, and waits for the outcome.
func (r *runner) do(ctx context.Context, order Order) error {
	to, asked := r.orders, request{order, make(chan error, 1)}
	forRun := order.Verb == Checkpoint || order.Verb == Handoff
	if forRun {
		to = r.requests
	}
	for sent := false; !sent; {
		if state := r.board.status().State; forRun && (state != Running && state != Starting || r.passive) {
			return abi.Errorf(abi.TargetMismatch, "the pipeline is not running, so there is nothing to commit")
		}
		select {
		case to <- asked:
			sent = true
		case <-time.After(100 * time.Millisecond):
		case <-r.ended:
			return abi.Errorf(abi.Retryable, "the pipeline has just left this host; try again")
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	select {
	case err := <-asked.done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (r *runner) obey(ctx context.Context, order Order) (err error) {
	if order.Verb == Resume && r.outcome != nil {
		return nil
	}
	grace := shutdownGrace
	if order.Force {
		grace = forcedWait
	}
	if r.outcome != nil {
		defer time.AfterFunc(grace, r.abortRun).Stop()
	}
	if err := r.halt(); err != nil { // and whatever it left prepared is finished by who comes next
		r.log.Warn("the pipeline stopped without a last commit", "error", err)
	}
	switch order.Verb {
	case Suspend, Resume:
		if err = r.lease.Load().Suspend(ctx, order.Verb == Suspend); err == nil {
			r.suspended = order.Verb == Suspend
		}
	case Reset, ResetOffsets, Terminate:
		err = r.amend(ctx, order)
	}
	if err == nil && order.Verb != reload {
		r.log.Info("carried out an order", "order", order.Verb)
	}
	if r.failures = 0; r.suspended {
		r.show(Suspended, nil)
	} else {
		r.show(Starting, nil)
		r.startSoon(0)
	}
	if r.Host.Journal.Shared() && !r.passive {
		_ = r.report(ctx) // or else within a second
	}
	return err
}

// amend changes the positions of a pipeline that stands still. A prepared checkpoint comes first, since
// its rows may be at the target already.
func (r *runner) amend(ctx context.Context, order Order) error {
	// unless lets a forced order go on after a step that has failed.
	unless := func(err error) error {
		switch {
		case err == nil || order.Verb == ResetOffsets || errors.Is(err, journal.ErrLeaseLost):
			return err
		case !order.Force:
			return fmt.Errorf("%w; with --force, %s goes on without that", err, order.Verb)
		}
		r.log.Warn("a forced order goes on after a failure", "order", order.Verb, "error", err)
		return nil
	}
	b, lease, err := r.bound(ctx)
	if err != nil && (lease == nil || order.Verb != Terminate) {
		return err
	}
	if err == nil {
		settling, cancel := order.patience(ctx)
		_, err = b.settle(settling, r.Host.Journal, lease)
		cancel()
	}
	if err != nil {
		if err = unless(err); err == nil {
			err = giveUp(ctx, lease)
		}
		if err != nil {
			return err
		}
	}
	if b == nil {
		return lease.Remove(ctx)
	}
	at, _, err := loadState(ctx, r.Host.Journal, r.info.ID)
	if err != nil {
		return err
	}
	changes := at.cleared()
	if order.Verb == ResetOffsets {
		changes, err = b.offsets(ctx, at, order.Offsets)
	} else {
		err = unless(b.release(ctx, at))
	}
	switch {
	case err != nil:
		return err
	case order.Verb != Terminate:
		return lease.Prepare(ctx, journal.Checkpoint{Changes: changes})
	}
	forgetting, cancel := order.patience(ctx)
	defer cancel()
	if leftover := b.target.Forget(forgetting); leftover != nil {
		r.log.Warn("something is left of a terminated pipeline", "error", leftover)
	}
	return lease.Remove(ctx)
}

// patience keeps a forced order from waiting long for a target.
func (o Order) patience(ctx context.Context) (context.Context, context.CancelFunc) {
	if o.Force {
		return context.WithTimeout(ctx, forcedWait)
	}
	return context.WithCancel(ctx)
}

// giveUp ends a prepared checkpoint that cannot be finished.
func giveUp(ctx context.Context, lease *journal.Lease) error {
	_, err := lease.RollBack(ctx, true)
	if err == nil {
		_, err = lease.Conclude(ctx)
	}
	return err
}

// offsets returns the changes that merge the given offsets over the stored ones.
func (b *binding) offsets(ctx context.Context, at state, offsets map[string]Offset) (map[string]string, error) {
	given := map[string]string{}
	for name, offset := range offsets {
		given[name] = string(offset)
	}
	if err := at.fits(b.kind); err != nil {
		return nil, err
	}
	var merged source.Positions
	err := b.contained(func() (err error) {
		merged, err = b.kind.Offsets(ctx, b.envAt(at, nowhere{}), maps.Clone(at.source), given)
		return err
	})
	changes := stored(merged)
	changes[headName] = jsonOf(headOf(b.kind))
	return changes, err
}

func (b *binding) release(ctx context.Context, at state) error {
	if b.kind.Release == nil || len(at.source) > 0 && at.head.Connector != b.kind.Name {
		return nil
	}
	return b.contained(func() error { return b.kind.Release(ctx, b.envAt(at, nowhere{}), at.source) })
}
