package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/spec"
	"github.com/sinkhost/sinkhost/host/tenant"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/internal/redact"
)

// maxPipelines is how many a tenant can have.
const maxPipelines = 1000

// withheld is the secret properties of a definition, which the journal keeps sealed.
type withheld struct {
	Source map[string]string `json:"source"`
	Sink   map[string]string `json:"sink"`
}

// Check validates both ends of a tenant's pipeline, and changes nothing.
func (s *Supervisor) Check(ctx context.Context, t *tenant.Tenant, definition spec.Spec) error {
	_, err := s.check(ctx, owner{tenant: t}, definition)
	return err
}

// Apply stores a pipeline that passes Check. One of that name commits, and goes on from its positions
// under the new definition.
func (s *Supervisor) Apply(ctx context.Context, t *tenant.Tenant, definition spec.Spec) error {
	others, err := s.Host.Journal.Pipelines(ctx, t.Name, "")
	if err != nil {
		return err
	} else if len(others) >= maxPipelines && !slices.ContainsFunc(others, func(p journal.Pipeline) bool { return p.Name == definition.Name }) {
		return abi.Errorf(abi.Exhausted, "a tenant has at most %d pipelines", maxPipelines)
	}
	if err := s.Check(ctx, t, definition); err != nil {
		return err
	}
	public, secrets, err := s.split(t, definition)
	if err == nil {
		err = t.Account.Store(ctx, int64(journal.RowCost+len(public)+len(secrets)))
	}
	if err != nil {
		return err
	}
	info, err := s.Host.Journal.Define(ctx, t.Name, definition.Name, public, secrets)
	if err == nil && !s.passive {
		_, err = s.adopt(ctx, info)
	}
	return err
}

func (s *Supervisor) split(t *tenant.Tenant, definition spec.Spec) (public, secrets []byte, err error) {
	kind, err := source.Named(s.Sources, definition.Source["connector"])
	if err != nil {
		return nil, nil, err
	}
	plugin, err := s.Host.Find(t, definition.Sink)
	if err != nil {
		return nil, nil, err
	}
	shown := definition.Clone()
	hidden := withheld{hide(kind.Properties, shown.Source), hide(plugin.Manifest.Properties, shown.Sink)}
	if len(hidden.Source)+len(hidden.Sink) > 0 {
		secrets = []byte(jsonOf(hidden))
	}
	return []byte(jsonOf(shown)), secrets, nil
}

// hide takes the secrets out of properties, and returns them.
func hide(declared []abi.Property, properties map[string]string) map[string]string {
	secrets := map[string]string{}
	for name, value := range properties {
		if _, onlyNames := tenant.NamesSecret(value); !onlyNames && manifest.IsSecret(declared, name) {
			secrets[name], properties[name] = value, redact.Mark
		}
	}
	return secrets
}

// definition returns what Apply has stored.
func (s *Supervisor) definition(ctx context.Context, info journal.Pipeline) (spec.Spec, error) {
	public, unseal, err := s.Host.Journal.Definition(ctx, info)
	if err != nil {
		return spec.Spec{}, err
	}
	var whole spec.Spec
	if err := json.Unmarshal(public, &whole); err != nil {
		return whole, fmt.Errorf("the journal's definition of the pipeline is damaged: %w", err)
	}
	secrets, err := unseal()
	var hidden withheld
	if err == nil && secrets != nil {
		err = json.Unmarshal(secrets, &hidden)
	}
	maps.Copy(whole.Source, hidden.Source)
	maps.Copy(whole.Sink, hidden.Sink)
	return whole, err
}
