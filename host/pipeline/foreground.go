package pipeline

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline/spec"
	"github.com/sinkhost/sinkhost/host/tenant"
)

// Foreground is a pipeline that the operator runs by hand. What its properties name is granted, and the
// journal keeps its positions but not its definition.
type Foreground struct {
	config Config
	owner  owner
	spec   spec.Spec
	runner atomic.Pointer[runner]
}

// Foreground checks a definition as far as that reaches neither end.
func (c Config) Foreground(t *tenant.Tenant, s spec.Spec, stdin io.Reader) (*Foreground, error) {
	f := &Foreground{config: c, owner: owner{tenant: t, operator: true, stdin: stdin}, spec: s}
	_, err := c.bind(f.owner, "", s, true)
	return f, err
}

// Name returns the pipeline's.
func (f *Foreground) Name() string { return f.spec.Name }

// Piped reports whether the source is standard input, of which each run loads all.
func (f *Foreground) Piped() bool { return f.spec.Source["path"] == "-" }

// Check validates both ends, and writes nothing.
func (f *Foreground) Check(ctx context.Context) ([]Route, error) {
	return f.config.check(ctx, f.owner, f.spec)
}

// Status may be called at any time.
func (f *Foreground) Status() Status {
	if r := f.runner.Load(); r != nil {
		return r.board.status()
	}
	return Status{Name: f.spec.Name, State: Unattended}
}

// claim waits while another host of a shared journal runs the pipeline.
func (f *Foreground) claim(ctx context.Context) (*runner, error) {
	j := f.config.Host.Journal
	for waited := false; ; waited = true {
		info, err := j.Define(ctx, f.owner.tenant.Name, f.spec.Name, nil, nil)
		if err != nil {
			return nil, err
		}
		lease, err := j.Claim(ctx, info.ID)
		switch {
		case err == nil:
			r := f.config.newRunner(f.owner, info, lease)
			r.definition = func(context.Context) (spec.Spec, error) { return f.spec, nil }
			return r, nil
		case !errors.Is(err, journal.ErrLeaseLost):
			return nil, err
		case !waited:
			f.owner.log(f.spec.Name).Warn("another host runs the pipeline; this one takes over when that ends")
		}
		if err := quota.Wait(ctx, time.Second/2); err != nil {
			return nil, err
		}
	}
}

// Do carries out Reset, ResetOffsets or Terminate, while the pipeline is not running.
func (f *Foreground) Do(ctx context.Context, order Order) error {
	if err := order.check(); err != nil {
		return err
	}
	r, err := f.claim(ctx)
	if err != nil {
		return err
	}
	r.passive = true
	defer r.resign(ctx)
	return r.amend(ctx, order)
}

// Run returns nil once a bounded source is committed, or once ctx has ended and what was read is.
func (f *Foreground) Run(ctx context.Context) error {
	for {
		r, err := f.claim(ctx)
		if err == nil {
			f.runner.Store(r)
			err = r.attend(context.WithoutCancel(ctx), ctx)
		} else if ctx.Err() != nil {
			return nil //nolint:nilerr // it was stopped before it began
		}
		if !errors.Is(err, journal.ErrLeaseLost) {
			return err
		}
	}
}

// DeadLetters counts those of the sinks that the pipeline has opened.
func (f *Foreground) DeadLetters(ctx context.Context) (total int64) {
	for _, timeline := range f.Status().Sinks {
		if found, _ := f.config.Host.Journal.Sinks(ctx, "", timeline); len(found) > 0 {
			total += found[0].DeadLetters
		}
	}
	return total
}
