package sink

import (
	"maps"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/tenant"
	"github.com/sinkhost/sinkhost/internal/manifest"
	"github.com/sinkhost/sinkhost/internal/redact"
)

// settings is what a sink's properties come to under one Access of its tenant.
type settings struct {
	access *tenant.Access
	// all are the resolved properties, and own those that the connector is told.
	all, own map[string]string
	grants   *grant.Grants
	secrets  redact.Secrets
}

func (s *Sink) settle() (settings, error) {
	declared, common := s.Plugin.Manifest.Properties, HostProperties(s.Plugin.Manifest.Buffer)
	for name, value := range s.definition.Properties {
		if names, _ := tenant.NamesSecret(value); names && (declares(common, name) || !manifest.IsText(declared, name)) {
			return settings{}, abi.Errorf(abi.InvalidConfig, "property %.100q cannot name a secret: only a connector's own text, address and PEM properties can", name)
		}
	}
	access := s.Tenant.Access()
	revealed, err := access.Reveal(s.definition.Properties)
	if err != nil {
		return settings{}, err
	}
	values := revealed.Secrets
	for name, value := range revealed.Properties {
		if manifest.IsSecret(declared, name) {
			values = append(values, value)
		}
	}
	grants, err := revealed.Grants.With(s.definition.Granted)
	if err != nil {
		return settings{}, err
	}
	folders := grants.Folders()
	defer folders.Close()
	all, err := manifest.Resolve(slices.Concat(common, declared), revealed.Properties, folders)
	if err = redact.New(values...).Error(err); err != nil {
		if abi.KindOf(err) == abi.Denied {
			s.denied(err)
		}
		return settings{}, err
	}
	own := maps.Clone(all)
	for name, value := range all {
		if manifest.IsSecret(declared, name) { // a key that was read from a file
			values = append(values, value)
		}
		if declares(common, name) && !declares(declared, name) {
			delete(own, name)
		}
	}
	return settings{access: access, all: all, own: own, grants: grants, secrets: redact.New(values...)}, nil
}

func declares(properties []abi.Property, name string) bool {
	return slices.ContainsFunc(properties, func(p abi.Property) bool { return p.Name == name })
}
