// Package operator carries out an operator's orders on a sink that the journal knows, whether or not
// a client has it open.
package operator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/sink/coordinator"
)

// ErrNoSink is the error for a timeline that the journal does not have.
var ErrNoSink = errors.New("the journal has no such sink")

// Subject is a sink that orders can be given on.
type Subject struct {
	journal.Sink
	// Granted is as in sink.Definition.
	Granted  grant.Extra
	host     *sink.Host
	timeline *journal.Timeline
}

// Find returns the sink that has the timeline id.
func Find(ctx context.Context, host *sink.Host, timeline string) (*Subject, error) {
	if !sink.IsID(timeline) {
		return nil, ErrNoSink
	}
	found, err := host.Journal.Sinks(ctx, "", timeline)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, ErrNoSink
	}
	return &Subject{Sink: found[0], host: host, timeline: host.Journal.Timeline(timeline)}, nil
}

// History lists the sink's epochs.
func (s *Subject) History(ctx context.Context) ([]journal.Entry, error) {
	return s.timeline.History(ctx)
}

// definition returns the sink as it was last opened, with set over its properties. The journal has
// no secrets, so set must supply them.
func (s *Subject) definition(set map[string]string) (d sink.Definition, err error) {
	if err := json.Unmarshal(s.Definition, &d); err != nil {
		return d, fmt.Errorf("the journal's description of the sink is damaged: %w", err)
	}
	var missing []string
	for _, name := range d.Withheld {
		if _, given := set[name]; !given {
			missing = append(missing, "--set "+name+"=…")
		}
	}
	if len(missing) > 0 {
		return d, abi.Errorf(abi.InvalidConfig, "the journal keeps no secrets; give the sink's with %s", strings.Join(missing, " "))
	}
	if registry.IsPath(d.Properties["connector"]) && s.Module != "" { // which only its own run could load
		d.Properties["connector"] = "sha256:" + s.Module
	}
	maps.Copy(d.Properties, set)
	d.Granted = s.Granted
	return d, nil
}

func (s *Subject) resolve(ctx context.Context, identity journal.Identity, definition sink.Definition) (*sink.Sink, error) {
	owner := s.host.Tenants.Named(s.Tenant)
	if owner == nil {
		return nil, abi.Errorf(abi.TargetMismatch, "the sink belongs to tenant %q, which this host's --config does not have", s.Tenant)
	}
	return s.host.Resolve(ctx, owner, identity, definition)
}

// log returns the log of the sink's tenant, if the host still has that.
func (s *Subject) log() *slog.Logger {
	if owner := s.host.Tenants.Named(s.Tenant); owner != nil {
		return owner.Log
	}
	return s.host.Log.With("tenant", s.Tenant)
}

// reopen returns the sink under the version that last served it, if that is still there.
func (s *Subject) reopen(ctx context.Context, set map[string]string) (*sink.Sink, error) {
	definition, err := s.definition(set)
	if err != nil {
		return nil, err
	}
	reopened, err := s.resolve(ctx, s.Identity, definition)
	if err != nil {
		return nil, err
	}
	reopened.Join(s.timeline)
	return cmp.Or(reopened.Staging(ctx, journal.Stager{Digest: s.Module}), reopened), nil
}

// Skip is journal.Timeline.Skip. It tries to remove the epoch's staged data at once, and returns as
// leftover why it could not; the sink's coordinator then does that later.
func (s *Subject) Skip(ctx context.Context, epoch uint64, set map[string]string, force bool) (rows int64, leftover, err error) {
	if rows, err = s.timeline.Skip(ctx, epoch, force); err != nil {
		return 0, nil, err
	}
	s.log().Warn("an operator skipped an epoch", "sink", sink.Label(s.Identity), "epoch", epoch, "rows", rows)
	reopened, leftover := s.reopen(ctx, set)
	if leftover == nil {
		leftover = reopened.Sweep(ctx)
	}
	return rows, leftover, nil
}

// Forget cleans up after a sink that no client will open again: it finishes a prepared commit,
// removes all other staged data and the sink's markers from the target, and then the sink from the
// journal. With force it gives up dead letters and goes on when the target cannot be cleaned, and
// returns as leftover why.
func (s *Subject) Forget(ctx context.Context, set map[string]string, force bool) (leftover, err error) {
	parts, err := s.withFeed(ctx)
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		if slices.ContainsFunc(s.host.Streams(), func(open *sink.Stream) bool { return open.Sink().Timeline.ID == part.Timeline }) {
			return nil, abi.Errorf(abi.TargetMismatch, "the sink has a stream open; stop its client first")
		}
		if err := part.timeline.CheckUnused(ctx); err != nil {
			return nil, err
		}
	}
	for _, part := range parts {
		if err := part.finishPrepared(ctx, set); err != nil && !force {
			return nil, fmt.Errorf("cannot finish a prepared commit: %w; --force forgets the sink anyway", err)
		} else if err != nil {
			leftover = err
		}
	}
	// Only now is the count final, since a commit keeps the rows that its epoch rejected.
	if now, err := Find(ctx, s.host, s.Timeline); err != nil {
		return nil, err
	} else if now.DeadLetters > 0 && !force {
		return nil, abi.Errorf(abi.TargetMismatch, "the sink has %d dead letters; feed or discard them first, or give them up with --force", now.DeadLetters)
	}
	for _, part := range parts {
		if err := part.clean(ctx, set); err != nil && !force {
			return nil, fmt.Errorf("cannot clean up the target: %w; --force forgets the sink anyway", err)
		} else if err != nil {
			leftover = err
		}
		if err := part.timeline.Forget(ctx); err != nil {
			return nil, err
		}
	}
	s.log().Info("a sink is forgotten", "sink", sink.Label(s.Identity))
	return leftover, nil
}

// withFeed returns the sink's side timeline, if it has one, and then the sink.
func (s *Subject) withFeed(ctx context.Context) ([]*Subject, error) {
	feed := s.Identity
	feed.Feed = true
	all, err := s.host.Journal.Sinks(ctx, s.Tenant, "")
	if i := slices.IndexFunc(all, func(other journal.Sink) bool { return other.Identity == feed }); i >= 0 && !s.Identity.Feed {
		side, err := Find(ctx, s.host, all[i].Timeline)
		if err == nil {
			side.Granted = s.Granted
		}
		return []*Subject{side, s}, err
	}
	return []*Subject{s}, err
}

func (s *Subject) finishPrepared(ctx context.Context, set map[string]string) error {
	history, err := s.History(ctx)
	if err != nil || !slices.ContainsFunc(history, func(e journal.Entry) bool { return e.State == journal.Prepared }) {
		return err
	}
	reopened, err := s.reopen(ctx, set)
	if err != nil {
		return err
	}
	c, err := coordinator.Open(ctx, reopened)
	if err == nil {
		c.Close(ctx)
	}
	return err
}

func (s *Subject) clean(ctx context.Context, set map[string]string) error {
	history, historyErr := s.History(ctx)
	left, err := s.timeline.Garbage(ctx)
	if err = errors.Join(historyErr, err); err != nil || len(history)+len(left) == 0 && s.Generation == 0 {
		return err // nothing is staged or marked
	}
	reopened, err := s.reopen(ctx, set)
	if err != nil || reopened.Plugin.Manifest.Guarantee != abi.ExactlyOnce {
		return err
	}
	// The instance comes first, so that nothing is rolled back while the target is out of reach.
	instance, _, err := reopened.Open(ctx, abi.CoordinatorRole, 0)
	if err != nil {
		return err
	}
	defer instance.Close()
	garbage, err := s.timeline.RollBackAll(ctx)
	if err != nil {
		return err
	}
	abort := abi.Abort{Stages: []string{}, Timeline: true}
	for _, g := range garbage {
		abort.Stages = append(abort.Stages, g.ID)
	}
	foreign := slices.DeleteFunc(garbage, func(g journal.Garbage) bool { return reopened.Plugin.Stager().CanRead(g.Stager) })
	if err := reopened.Remove(ctx, instance, foreign); err != nil {
		return err
	}
	return instance.Abort(ctx, abort)
}
