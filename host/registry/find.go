package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
)

// ErrUnknown is in the chain of the error when there is no such connector or version.
var ErrUnknown = errors.New("unknown connector")

// ErrNoName is an ErrUnknown for a name that no module has, not even as an alias or in a refused file.
var ErrNoName = fmt.Errorf("%w", ErrUnknown)

var digestPattern = regexp.MustCompile(`^(?:sha256:([0-9a-f]{12,64})|([0-9a-f]{64}))$`)

// SplitPin splits the property connector into a name and the version or digest that it is pinned to.
// Either may be empty.
func SplitPin(connector string) (name, pin string) {
	if IsPath(connector) {
		return "", ""
	}
	name, pin, pinned := strings.Cut(strings.TrimSpace(connector), "@")
	if name = strings.ToLower(name); !pinned && digestPattern.MatchString(name) {
		return "", name
	}
	return name, pin
}

// answersTo reports whether a version or a digest, or the start of one, names the plugin.
func (p *Plugin) answersTo(pin string) bool {
	if digits := digestPattern.FindStringSubmatch(strings.ToLower(pin)); digits != nil {
		return strings.HasPrefix(p.Digest, digits[1]+digits[2])
	}
	return p.Manifest.Version == pin || len(pin) >= 12 && strings.HasPrefix(p.Digest, pin)
}

// visible returns what a tenant can use, its own first.
func visible(plugins []*Plugin, tenant string) (found []*Plugin) {
	for _, scope := range slices.Compact([]string{tenant, ""}) {
		for _, p := range plugins {
			if p.Scope == scope {
				found = append(found, p)
			}
		}
	}
	return found
}

// Find returns the version that the property connector, together with the others, selects for a tenant.
func (r *Registry) Find(tenant string, properties map[string]string) (*Plugin, error) {
	if IsPath(properties["connector"]) {
		return r.findBuild(tenant, properties["connector"])
	}
	v := r.view.Load()
	name, pin := SplitPin(properties["connector"])
	p, err := r.findActive(v, tenant, name, properties)
	if pin == "" {
		return p, err
	}
	if p = cmp.Or(p, Distrusted(err)); p != nil {
		name = p.Name
	}
	var known []string
	var withdrawn *Plugin
	var distrust error
	for _, p := range visible(v.versions, tenant) {
		switch {
		case name != "" && p.Name != name:
		case r.Permit(tenant, p) != nil:
			if distrust == nil && p.answersTo(pin) {
				distrust = r.Permit(tenant, p)
			}
		case !v.usable(p): // but a sink that is pinned to it may still have to commit
			if p.Stored && p.answersTo(pin) && withdrawn == nil {
				withdrawn = p
			}
		case !p.answersTo(pin):
			known = append(known, p.String())
		case p.State != journal.Withdrawn:
			return p, nil
		case withdrawn == nil:
			withdrawn = p
		}
	}
	switch {
	case withdrawn != nil:
		return withdrawn, nil
	case distrust != nil:
		return nil, distrust
	case len(known) == 0 && err != nil:
		return nil, err
	}
	return nil, fmt.Errorf("%w %.200q; this host has %s", ErrUnknown, properties["connector"], strings.Join(known[:min(len(known), 10)], ", "))
}

func (v *view) usable(p *Plugin) bool {
	return p.State != journal.Removed || slices.Contains(v.active, p)
}

func (r *Registry) findActive(v *view, tenant, name string, properties map[string]string) (*Plugin, error) {
	var names []string
	var aliased *Plugin
	var near []abi.Alias
	for _, p := range visible(v.activeFor(tenant), tenant) {
		if aliased != nil && aliased.Scope != p.Scope {
			break
		}
		if p.Name == name {
			return p, nil
		}
		if slices.Contains(names, p.Name) { // the tenant's own hides it, with its aliases
			continue
		}
		names = append(names, p.Name)
		for _, alias := range p.Manifest.Aliases {
			if alias.Name == name && !strings.HasPrefix(properties[alias.Property], alias.Prefix) {
				near = append(near, alias)
			} else if alias.Name == name && aliased == nil {
				aliased = p
			}
		}
	}
	refused := slices.IndexFunc(v.refused, func(r Refusal) bool { return r.answersTo(name, properties) && (r.Scope == "" || r.Scope == tenant) })
	var distrust error
	if refused >= 0 && v.refused[refused].distrusted != nil {
		distrust = r.Permit(tenant, v.refused[refused].distrusted)
	}
	switch {
	case aliased != nil:
		return aliased, nil
	case distrust != nil:
		return nil, distrust
	case len(near) > 0:
		return nil, unmatchedAlias(near, properties)
	case refused >= 0:
		return nil, fmt.Errorf("%w %q: its module was refused: %s", ErrUnknown, name, v.refused[refused].Reason)
	case len(names) == 0:
		return nil, fmt.Errorf("%w %.100q; this host has none, so push one or give it a folder of them with --plugins", ErrNoName, name)
	}
	return nil, fmt.Errorf("%w %.100q; this host has %s", ErrNoName, name, strings.Join(slices.Sorted(slices.Values(names)), ", "))
}

func (r Refusal) answersTo(name string, properties map[string]string) bool {
	return r.Name == name || r.distrusted != nil && slices.ContainsFunc(r.distrusted.Manifest.Aliases, func(alias abi.Alias) bool {
		return alias.Name == name && strings.HasPrefix(properties[alias.Property], alias.Prefix)
	})
}

// schemePattern matches all that may be shown of a URL, whose rest may hold a password.
var schemePattern = regexp.MustCompile(`^(?i:jdbc:)?[A-Za-z][A-Za-z0-9+.-]*:`)

func unmatchedAlias(aliases []abi.Alias, properties map[string]string) error {
	name, property := aliases[0].Name, aliases[0].Property
	if properties[property] == "" {
		return abi.Errorf(abi.InvalidConfig, "connector %q needs the property %q", name, property)
	}
	var prefixes []string
	for _, alias := range aliases {
		prefixes = append(prefixes, alias.Prefix)
	}
	slices.Sort(prefixes)
	err := fmt.Errorf("%w: %s is served where %s starts with %s", ErrUnknown, name, property, strings.Join(prefixes, " or "))
	if scheme := schemePattern.FindString(properties[property]); scheme != "" {
		return fmt.Errorf("%w, not %.40q", err, scheme)
	}
	return err
}

// ByDigest returns a version that the journal names for one of the tenant's sinks, or nil if it is gone. The
// tenant may no longer be permitted to run it.
func (r *Registry) ByDigest(ctx context.Context, tenant, digest string) *Plugin {
	for attempt := 0; digest != "" && attempt < 2; attempt++ {
		for _, p := range visible(r.view.Load().versions, tenant) {
			if p.Digest == digest {
				return p
			}
		}
		_ = r.follow(ctx) // another host may have just added it
	}
	return nil
}

// Listed is a version, and whether it is the one that its name stands for.
type Listed struct {
	*Plugin
	Active, Untrusted bool
}

// List returns the versions by scope and name, latest first, and the modules that were refused. The host's
// own versions are shown under a tenant's keys, unless that is empty.
func (r *Registry) List(tenant string) (versions []Listed, refused []Refusal) {
	v := r.view.Load()
	for _, p := range v.versions {
		user := cmp.Or(p.Scope, tenant)
		versions = append(versions, Listed{p, slices.ContainsFunc(v.activeFor(user), func(a *Plugin) bool { return a.key() == p.key() }), r.Permit(user, p) != nil})
	}
	slices.SortStableFunc(versions, func(a, b Listed) int { return strings.Compare(a.Scope+" "+a.Name, b.Scope+" "+b.Name) })
	return versions, v.refused
}
