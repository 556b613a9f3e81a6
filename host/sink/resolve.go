package sink

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/tenant"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/internal/redact"
)

const (
	// maxName is the longest sink or database name, in bytes.
	maxName          = 512
	maxProperties    = 1000
	maxPropertyBytes = 4 << 20
)

// Definition is a sink as a client describes it.
type Definition struct {
	// Type may be empty.
	Type       abi.SinkType      `json:"type"`
	Schema     batch.Schema      `json:"schema"`
	Properties map[string]string `json:"properties"`
	// Withheld names the secret properties that the journal's copy leaves out.
	Withheld []string `json:"withheld,omitempty"`
	// Needs lists the features without which a version cannot serve the sink.
	Needs []abi.Feature `json:"needs,omitempty"`
	// InOrder says that no update takes a key before another has left it.
	InOrder bool `json:"-"`
	// Granted is what the sink may reach beside all that its tenant may.
	Granted grant.Extra `json:"-"`
}

// Find returns the version that a tenant's properties select.
func (h *Host) Find(t *tenant.Tenant, properties map[string]string) (*registry.Plugin, error) {
	plugin, err := h.find(t, properties)
	if p := registry.Distrusted(err); p != nil {
		t.Audit(audit.Event{Kind: audit.Refused, Connector: p.Name, Version: p.Manifest.Version, SHA256: p.Digest, Detail: err.Error()})
	}
	return plugin, err
}

// find is Find for a stream that only looks for news, and so is refused nothing.
func (h *Host) find(t *tenant.Tenant, properties map[string]string) (*registry.Plugin, error) {
	if names, _ := tenant.NamesSecret(properties["connector"]); names {
		return nil, abi.Errorf(abi.InvalidConfig, `property "connector" cannot name a secret`)
	} else if properties["connector"] == "" {
		return nil, abi.Errorf(abi.InvalidConfig, `property "connector" is required`)
	}
	revealed, err := t.Access().Reveal(properties) // an alias may depend on one
	if err != nil {
		return nil, err
	}
	plugin, err := h.Registry.Find(t.Name, revealed.Properties)
	return plugin, redact.New(revealed.Secrets...).Error(err)
}

// Resolve chooses the connector and checks the definition, whose schema is valid, against its
// manifest. It runs no connector code. A sink that the active version refuses keeps the one it had.
func (h *Host) Resolve(ctx context.Context, t *tenant.Tenant, identity journal.Identity, definition Definition) (*Sink, error) {
	if err := checkSizes(identity, definition); err != nil {
		return nil, err
	}
	identity.Tenant = t.Name
	asked := &Sink{Host: h, Tenant: t, Identity: identity, Stats: &Stats{}, definition: definition}
	var err error
	if asked.Plugin, err = h.Find(t, definition.Properties); err != nil {
		return nil, err
	}
	s, err := asked.With(asked.Plugin)
	if asked.pinned() || err == nil && asked.Plugin.Manifest.Guarantee == abi.ExactlyOnce {
		return s, err
	}
	// The stream then decides, as if it had been open all along: it may not lose its guarantee either.
	if digest, _ := h.Journal.ModuleOf(ctx, identity); digest != asked.Plugin.Digest {
		if last := asked.predecessor(ctx, digest); last != nil && (err != nil || last.Manifest.Guarantee == abi.ExactlyOnce) {
			kept, unfit := asked.With(last)
			switch {
			case unfit != nil:
			case kept.Permitted():
				return kept, nil
			case err == nil && kept.Options.Mode != abi.Local:
				return nil, fmt.Errorf("%s is at-least-once, which needs commit.mode = local, and %w", asked.Plugin, kept.Permit())
			}
		}
	}
	return s, err
}

func checkSizes(identity journal.Identity, definition Definition) error {
	for _, name := range []string{identity.Database, identity.Name} {
		if len(name) > maxName || strings.ContainsRune(name, 0) {
			return abi.Errorf(abi.InvalidConfig, "the name %.60q is longer than %d bytes or holds a zero byte", name, maxName)
		}
	}
	size := 0
	for name, value := range definition.Properties {
		size += len(name) + len(value)
	}
	if size > maxPropertyBytes || len(definition.Properties) > maxProperties {
		return abi.Errorf(abi.InvalidConfig, "a sink has at most %d properties, of %d MiB together", maxProperties, maxPropertyBytes>>20)
	}
	return nil
}

// InOrder is that of the definition.
func (s *Sink) InOrder() bool { return s.definition.InOrder }

// pinned reports whether the sink names the one version that it runs.
func (s *Sink) pinned() bool {
	_, pin := registry.SplitPin(s.definition.Properties["connector"])
	return pin != ""
}

// fromPath reports whether the sink names its module's file.
func (s *Sink) fromPath() bool { return registry.IsPath(s.definition.Properties["connector"]) }

// Permitted reports whether the version has the signatures that are required now.
func (s *Sink) Permitted() bool { return s.Host.Registry.Permit(s.Tenant.Name, s.Plugin) == nil }

// Permit is Permitted for a caller that fails by the answer, which is audited.
func (s *Sink) Permit() error {
	err := s.Host.Registry.Permit(s.Tenant.Name, s.Plugin)
	if err != nil {
		s.Tenant.Audit(s.event(audit.Refused, err))
	}
	return err
}

// With returns the sink under a version of its connector.
func (s *Sink) With(plugin *registry.Plugin) (next *Sink, err error) {
	next = new(*s)
	next.Plugin = plugin
	next.Log = next.named(s.Tenant.Log)
	if next.settings, err = next.settle(); err != nil {
		return nil, err
	}
	if err := next.Lacks(s.definition.Needs...); err != nil {
		return nil, err
	}
	m, properties := plugin.Manifest, next.settings.all
	next.Options = optionsFrom(properties)
	next.Spec = abi.Sink{Name: s.Identity.Name, Database: s.Identity.Database, Timeline: s.Spec.Timeline, Schema: s.definition.Schema}
	if next.Spec.Schema.Key, err = keyOf(&s.definition.Schema, properties["primary_key"]); err != nil {
		return nil, err
	}
	if next.Spec.Type, err = typeOf(m, properties["type"], s.definition.Type, len(next.Spec.Schema.Key) > 0); err != nil {
		return nil, err
	}
	if m.Guarantee != abi.ExactlyOnce {
		if next.Options.Mode == abi.Coordinated {
			return nil, abi.Errorf(abi.InvalidConfig, `property "commit.mode": connector %q is at-least-once and cannot be coordinated`, m.Name)
		}
		next.Options.Mode = abi.Local
	}
	next.Spec.Mode = next.Options.Mode
	return next, nil
}

// Lacks refuses features that this version of the connector does not have.
func (s *Sink) Lacks(features ...abi.Feature) error {
	for _, feature := range features {
		if !slices.Contains(s.Plugin.Manifest.Features, feature) {
			return abi.Errorf(abi.TargetMismatch, "connector %q does not declare the feature %s", s.Plugin.Name, feature)
		}
	}
	return nil
}

// Unquote returns the column that an item of the property primary_key names if it is in SQL's quotes.
func Unquote(name string) string {
	if len(name) > 2 && name[0] == '"' && name[len(name)-1] == '"' {
		return strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
	}
	return name
}

// keyOf prefers the schema's key, which is what the engine made of the property.
func keyOf(schema *batch.Schema, property string) ([]int, error) {
	if len(schema.Key) > 0 || strings.TrimSpace(property) == "" {
		return schema.Key, nil
	}
	var key []int
	for name := range strings.SplitSeq(property, ",") {
		name = strings.TrimSpace(name)
		i := schema.Index(name)
		if i < 0 {
			i = schema.Index(Unquote(name))
		}
		if i < 0 {
			var names []string
			for _, column := range schema.Columns {
				names = append(names, column.Name)
			}
			return nil, abi.Errorf(abi.InvalidConfig, `property "primary_key": there is no column %.100q; the nearest is %q`, name, manifest.Nearest(name, names))
		}
		if !slices.Contains(key, i) {
			key = append(key, i)
		}
	}
	return key, nil
}

func typeOf(m *abi.Manifest, property string, sent abi.SinkType, keyed bool) (abi.SinkType, error) {
	t := cmp.Or(abi.SinkType(property), sent)
	switch {
	case t == "debezium":
		t = abi.Retract
	case t == "" && keyed:
		t = abi.Upsert
	case t == "":
		t = abi.AppendOnly
	}
	if t == abi.Retract && !slices.Contains(m.SinkTypes, t) && slices.Contains(m.SinkTypes, abi.Upsert) {
		t = abi.Upsert // which takes all four ops too
	}
	if !slices.Contains(m.SinkTypes, t) {
		return "", abi.Errorf(abi.InvalidConfig, `property "type": connector %q cannot serve a sink of type %s, only %v`, m.Name, t, m.SinkTypes)
	}
	return t, nil
}
