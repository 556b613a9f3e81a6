package sink

import (
	"context"
	"errors"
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

// Sweep removes from the target whatever the journal has rolled back, with instances of its own.
// What it cannot remove stays listed for the next sweep.
func (s *Sink) Sweep(ctx context.Context) error {
	if s.Plugin.Manifest.Guarantee != abi.ExactlyOnce {
		return nil
	}
	garbage, err := s.Timeline.Garbage(ctx)
	if err != nil {
		return err
	}
	return s.Remove(ctx, nil, garbage)
}

// Remove has the garbage aborted: by the version that staged it if this one does not read its format,
// and otherwise by a coordinator instance of this one, which may be nil.
func (s *Sink) Remove(ctx context.Context, instance *sandbox.Instance, garbage []journal.Garbage) (err error) {
	var own []journal.Garbage
	foreign := map[string][]journal.Garbage{}
	for _, g := range garbage {
		if s.Plugin.Stager().CanRead(g.Stager) {
			own = append(own, g)
		} else {
			foreign[g.Stager.Digest] = append(foreign[g.Stager.Digest], g)
		}
	}
	for _, some := range foreign {
		if stager := s.Staging(ctx, some[0].Stager); stager != nil {
			err = errors.Join(err, stager.abort(ctx, nil, some))
		} else {
			own = append(own, some...) // an abort needs only ids, so this one may still find them
		}
	}
	if len(own) > 0 {
		err = errors.Join(err, s.abort(ctx, instance, own))
	}
	return err
}

func (s *Sink) abort(ctx context.Context, instance *sandbox.Instance, garbage []journal.Garbage) (err error) {
	if instance == nil {
		if instance, _, err = s.Open(ctx, abi.CoordinatorRole, 0); err != nil {
			return err
		}
		defer instance.Close()
	}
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
