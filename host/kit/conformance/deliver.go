package conformance

import (
	"errors"
	"fmt"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/internal/randomid"
)

// healFor is a sink's default retry.timeout.
const healFor = time.Minute

// heal tries again after the failures that a host heals, except for a crash: the kit gives no cause for one.
func (tb *table) heal(attempt func() error) error {
	deadline := time.Now().Add(tb.patience)
	for pause := time.Duration(0); ; pause = min(2*pause+20*time.Millisecond, 2*time.Second) {
		rejected := len(tb.rejected)
		err := attempt()
		kind := abi.KindOf(err)
		switch {
		case errors.Is(err, sandbox.ErrKilled):
		case kind != abi.Retryable && kind != abi.OutcomeUnknown, errors.Is(err, sandbox.ErrStalled):
			return err
		case tb.patience == 0:
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("%w, and still after %s of trying again", err, tb.patience)
		}
		tb.rejected = tb.rejected[:rejected]
		select {
		case <-tb.ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

func (tb *table) coordinated() bool { return tb.sink.Mode == abi.Coordinated }

// stages reports whether a failed epoch leaves something to abort.
func (tb *table) stages() bool {
	return tb.coordinated() || tb.Manifest.Guarantee == abi.ExactlyOnce && tb.Manifest.Staging.Local
}

func (tb *table) nextEpoch() uint64 {
	tb.epoch++
	return tb.epoch
}

// stage is an epoch of the table's own writer.
func (tb *table) stage(batches ...changes) abi.Stage {
	stage, err := tb.writer.stage(tb.nextEpoch(), batches...)
	tb.must(err)
	return stage
}

// try delivers an epoch.
func (tb *table) try(batches ...changes) error {
	stage, err := tb.writer.stage(tb.nextEpoch(), batches...)
	if err == nil {
		if err = tb.commit(stage); abi.KindOf(err) == abi.BadData { // which lets a host roll it back
			tb.garbage = append(tb.garbage, stage.ID)
		}
	}
	if err == nil || refusal(err) {
		return errors.Join(tb.tidy(), err)
	}
	return err
}

func (tb *table) deliver(batches ...changes) { tb.must(tb.try(batches...)) }

func (tb *table) send(rows ...change.Change) { tb.deliver(rows) }

// publish commits stages, which are in the order of their epochs, and tidies up.
func (tb *table) publish(stages ...abi.Stage) {
	tb.must(tb.commit(stages...))
	tb.must(tb.tidy())
}

// together delivers an epoch of two writers.
func (tb *table) together(other *writer, own, others changes) {
	first := tb.stage(own)
	second, err := other.stage(tb.epoch, others)
	tb.must(err)
	tb.publish(first, second)
}

// coordinate calls an export of the coordinator, which a killed one's successor does under a higher generation.
func (tb *table) coordinate(export string, call func(*sandbox.Instance) error) error {
	return tb.heal(func() (err error) {
		if tb.coordinator == nil {
			generation := tb.generation
			if !tb.coordinated() {
				generation = 0
			}
			tb.coordinator, _, err = tb.open(abi.CoordinatorRole, generation, &tb.meddler)
		}
		if err == nil {
			err = tb.meddler.during(export, func() error { return call(tb.coordinator) })
		}
		if err != nil {
			release(&tb.coordinator, err)
		}
		if errors.Is(err, sandbox.ErrKilled) {
			tb.generation++
		}
		return err
	})
}

// commit does nothing in local mode. It can be repeated until tidy.
func (tb *table) commit(stages ...abi.Stage) error {
	if !tb.coordinated() {
		return nil
	}
	return tb.coordinate(abi.ExportCommit, func(i *sandbox.Instance) error { return tb.commitOn(i, stages) })
}

func (tb *table) commitOn(coordinator *sandbox.Instance, stages []abi.Stage) error {
	ctx, judge := tb.rejecting()
	_, err := coordinator.Commit(ctx, abi.Commit{Epoch: stages[len(stages)-1].Epoch, Stages: stages, Attempt: randomid.New()})
	return judge(err)
}

// tidy settles, and aborts the garbage.
func (tb *table) tidy() error {
	if tb.coordinated() && tb.module().Exports(abi.ExportSettle) {
		if err := tb.coordinate(abi.ExportSettle, func(i *sandbox.Instance) error { return i.Settle(tb.ctx) }); err != nil {
			return err
		}
	}
	garbage := tb.garbage
	if tb.garbage = nil; len(garbage) == 0 {
		return nil
	}
	return tb.abort(abi.Abort{Stages: garbage})
}

func (tb *table) abort(abort abi.Abort) error {
	return tb.coordinate(abi.ExportAbort, func(i *sandbox.Instance) error { return i.Abort(tb.ctx, abort) })
}

// restart is what the connector sees when its host is killed between two calls, and another takes over.
func (tb *table) restart() {
	for _, w := range tb.writers {
		release(&w.instance, sandbox.ErrKilled)
	}
	release(&tb.coordinator, sandbox.ErrKilled)
	tb.generation++
}
