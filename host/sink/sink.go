// Package sink joins a client's description of a sink with a connector, the grants and the journal.
// Its subpackages writer and coordinator drive the connector; every way into the host uses them.
package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// DefaultTenant owns the sinks of clients that show no identity.
const DefaultTenant = "default"

// Host is what all sinks share.
type Host struct {
	Registry *registry.Registry
	Journal  *journal.Journal
	Grants   *grant.Grants
	// Limits bounds each instance; a sink's commit.timeout takes the place of Stall.
	Limits sandbox.Limits
	// SpoolDir takes temporary files.
	SpoolDir string
	Log      *slog.Logger

	activity activity
}

// Sink is one stream's view of a sink.
type Sink struct {
	Host     *Host
	Identity journal.Identity
	Plugin   *registry.Plugin
	Options  Options
	// Spec is what the connector is told, but for its role.
	Spec abi.Sink
	// Timeline is nil before Attach.
	Timeline *journal.Timeline
	Log      *slog.Logger

	definition Definition
}

// String names the sink for people.
func (s *Sink) String() string { return Label(s.Identity) }

// Label names a sink for people, as in "shop.orders#7".
func Label(id journal.Identity) string {
	name := id.Name
	if id.Database != "" {
		name = id.Database + "." + name
	}
	if name = fmt.Sprintf("%s#%d", name, id.ID); id.Feed {
		name += " (dead letters fed back)"
	}
	return name
}

// Validate asks the connector whether the target fits.
func (s *Sink) Validate(ctx context.Context) error {
	instance, err := s.start(ctx)
	if err != nil {
		return err
	}
	defer instance.Close()
	return instance.Validate(ctx, s.Spec)
}

// Attach finds the sink's timeline. It leaves the definition there, without its secrets, so that an
// operator can clean up after the sink when no client opens it any more.
func (s *Sink) Attach(ctx context.Context) error {
	public := s.definition
	public.Properties = maps.Clone(public.Properties)
	maps.DeleteFunc(public.Properties, func(name, _ string) bool { return manifest.IsSecret(s.Plugin.Manifest.Properties, name) })
	public.Withheld = slices.DeleteFunc(slices.Sorted(maps.Keys(s.definition.Properties)), func(name string) bool {
		_, kept := public.Properties[name]
		return kept
	})
	public.Properties["connector"] = s.Plugin.Manifest.Name // an alias may depend on a secret
	definition, err := json.Marshal(public)
	if err != nil {
		return err
	}
	if s.Timeline, err = s.Host.Journal.Attach(ctx, s.Identity, definition); err == nil {
		s.Spec.Timeline = s.Timeline.ID
	}
	return err
}

// Open starts an instance of the connector in a role.
func (s *Sink) Open(ctx context.Context, role abi.Role, generation uint64) (*sandbox.Instance, abi.Opened, error) {
	instance, err := s.start(ctx)
	if err != nil {
		return nil, abi.Opened{}, err
	}
	spec := s.Spec
	spec.Role, spec.Generation = role, generation
	opened, err := instance.Open(ctx, spec)
	if err != nil {
		instance.Close()
		return nil, opened, err
	}
	return instance, opened, nil
}

func (s *Sink) start(ctx context.Context) (*sandbox.Instance, error) {
	module, err := s.Host.Registry.Module(ctx, s.Plugin)
	if err != nil {
		return nil, err
	}
	limits := s.Host.Limits
	limits.Stall = s.Options.CommitTimeout
	return module.Start(ctx, sandbox.Config{Grants: s.Host.Grants, Limits: limits, Log: s.Log})
}
