// Package sink joins a client's description of a sink with a connector, a tenant and the journal.
// Its subpackages writer and coordinator drive the connector; every way into the host uses them.
package sink

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/tenant"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// Host is what all sinks share.
type Host struct {
	Registry *registry.Registry
	Journal  *journal.Journal
	Tenants  *tenant.Directory
	Audit    *audit.Log
	// SpoolDir takes temporary files.
	SpoolDir string
	Log      *slog.Logger

	activity activity
}

// Sink is one stream's view of a sink, under one version of its connector.
type Sink struct {
	Host     *Host
	Tenant   *tenant.Tenant
	Identity journal.Identity
	Plugin   *registry.Plugin
	Options  Options
	// Spec is what the connector is told, but for its role and its properties, which may hold secrets.
	Spec abi.Sink
	// Timeline is nil before Attach.
	Timeline *journal.Timeline
	Stats    *Stats
	Log      *slog.Logger

	definition Definition
	settings   settings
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
	instance, spec, err := s.start(ctx)
	if err != nil {
		return err
	}
	defer instance.Close()
	return instance.Validate(ctx, spec)
}

// Describe asks the connector what it can tell of the target.
func (s *Sink) Describe(ctx context.Context) (abi.Described, error) {
	instance, spec, err := s.start(ctx)
	if err != nil {
		return abi.Described{}, err
	}
	defer instance.Close()
	return instance.Describe(ctx, spec)
}

// public returns the definition without its secrets.
func (s *Sink) public() Definition {
	public := s.definition
	public.Properties = maps.Clone(public.Properties)
	maps.DeleteFunc(public.Properties, func(name, value string) bool {
		_, onlyNames := tenant.NamesSecret(value)
		return !onlyNames && manifest.IsSecret(s.Plugin.Manifest.Properties, name)
	})
	public.Withheld = slices.DeleteFunc(slices.Sorted(maps.Keys(s.definition.Properties)), func(name string) bool {
		_, kept := public.Properties[name]
		return kept
	})
	if s.fromPath() {
		return public
	}
	if public.Properties["connector"] = s.Plugin.Name; s.pinned() { // an alias may depend on a secret
		public.Properties["connector"] += "@sha256:" + s.Plugin.Digest
	}
	return public
}

// fingerprint changes with the sink's properties.
func (s *Sink) fingerprint() string {
	text, _ := json.Marshal(s.public().Properties)
	return sandbox.Digest(text)
}

// Attach finds the sink's timeline. It leaves the definition there, without its secrets, so that an
// operator can clean up after the sink when no client opens it any more.
func (s *Sink) Attach(ctx context.Context) error {
	definition, err := json.Marshal(s.public())
	if err != nil {
		return err
	}
	timeline, err := s.Host.Journal.Attached(ctx, s.Identity, definition)
	if err == nil && timeline == nil { // a tenant whose disk is full can still open what it has
		if err = s.Keep(ctx, definition); err == nil {
			timeline, err = s.Host.Journal.Attach(ctx, s.Identity, definition)
		}
	}
	if err == nil {
		s.Join(timeline)
	}
	return err
}

// Join is Attach to a timeline that is known, which leaves the journal's definition as it is.
func (s *Sink) Join(timeline *journal.Timeline) {
	s.Timeline, s.Spec.Timeline, s.Stats = timeline, timeline.ID, s.Host.activity.statsOf(s.Identity)
}

// Keep charges the tenant for rows that the journal is about to take.
func (s *Sink) Keep(ctx context.Context, rows ...[]byte) error {
	size := 0
	for _, row := range rows {
		size += journal.RowCost + len(row)
	}
	return s.Tenant.Account.Store(ctx, int64(size))
}

// Open starts an instance of the connector in a role.
func (s *Sink) Open(ctx context.Context, role abi.Role, generation uint64) (*sandbox.Instance, abi.Opened, error) {
	instance, spec, err := s.start(ctx)
	if err != nil {
		return nil, abi.Opened{}, err
	}
	spec.Role, spec.Generation = role, generation
	defer s.Stats.Call()()
	opened, err := instance.Open(ctx, spec)
	if err != nil {
		instance.Close()
		return nil, opened, err
	}
	return instance, opened, nil
}

func (s *Sink) start(ctx context.Context) (instance *sandbox.Instance, spec abi.Sink, err error) {
	if err := s.Permit(); err != nil {
		return nil, spec, err
	}
	release := s.Host.Registry.Hold(s.Plugin)
	defer func() {
		if err != nil {
			release()
		}
	}()
	module, err := s.Host.Registry.Module(ctx, s.Plugin)
	if err != nil {
		return nil, spec, err
	}
	given := s.settings
	if given.access != s.Tenant.Access() {
		if given, err = s.settle(); err != nil {
			return nil, spec, err
		}
	}
	spec, account := s.Spec, s.Tenant.Account
	spec.Properties = given.own
	instance, err = module.Start(ctx, sandbox.Config{
		Grants: given.grants, Revoked: given.access.Revoked, Secrets: given.secrets, Denied: s.denied,
		Account: account, Counters: &s.Stats.Counters, Closed: release,
		Limits: sandbox.Limits{Memory: account.Limit(quota.InstanceMemory), Compute: time.Duration(account.Limit(quota.CallTime)), Stall: s.Options.CommitTimeout},
		Log:    s.Log, GuestLog: s.named(s.Tenant.GuestLog),
	})
	return instance, spec, err
}

func (s *Sink) named(log *slog.Logger) *slog.Logger {
	return log.With("sink", s.String(), "connector", s.Plugin.Name)
}

func (s *Sink) event(kind string, detail error) audit.Event {
	return audit.Event{Kind: kind, Sink: s.String(), Connector: s.Plugin.Name, Version: s.Plugin.Manifest.Version, SHA256: s.Plugin.Digest, Detail: detail.Error()}
}

func (s *Sink) denied(denial error) { s.Tenant.Audit(s.event(audit.GrantDenied, denial)) }
