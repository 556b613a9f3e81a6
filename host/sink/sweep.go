package sink

import (
	"context"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/faultpoint"
)

// Detach returns a context for tidying up after ctx, which may have ended.
func Detach(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
}

// Sweep removes from the target whatever the journal has rolled back, with an instance of its own.
// What it cannot remove stays listed for the next sweep.
func (s *Sink) Sweep(ctx context.Context) error {
	if s.Plugin.Manifest.Guarantee != abi.ExactlyOnce {
		return nil
	}
	garbage, err := s.Timeline.Garbage(ctx)
	if err != nil || len(garbage) == 0 {
		return err
	}
	instance, _, err := s.Open(ctx, abi.CoordinatorRole, 0)
	if err != nil {
		return err
	}
	defer instance.Close()
	return s.Remove(ctx, instance, garbage)
}

// Remove has a coordinator instance abort the garbage.
func (s *Sink) Remove(ctx context.Context, instance *sandbox.Instance, garbage []journal.Garbage) error {
	var abort abi.Abort
	for _, g := range garbage {
		abort.Stages = append(abort.Stages, g.ID)
	}
	faultpoint.Reach(faultpoint.BeforeAbort)
	if err := instance.Abort(ctx, abort); err != nil {
		return err
	}
	faultpoint.Reach(faultpoint.AfterAbort)
	return s.Timeline.Cleaned(ctx, garbage)
}
