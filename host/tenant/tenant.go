// Package tenant knows who may use the host, and with which grants, quotas and secrets. It reads
// that from the configuration file, and follows the file while the host runs.
package tenant

import (
	"context"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// Default is the name of the anonymous tenant. A configured tenant of that name inherits its sinks.
const Default = "default"

// Tenant stays the same value through every change of the configuration.
type Tenant struct {
	Name    string
	Account *quota.Account
	// Log takes what the host says about the tenant, and GuestLog what its connectors say. Each has its
	// own allowance, so that a flood of the second cannot hide the first.
	Log, GuestLog *slog.Logger

	reads, orders *rate.Limiter
	logAccount    *quota.Account
	recent        recent
	audit         *audit.Log
	access        atomic.Pointer[Access]
}

// Access returns what the tenant may reach now.
func (t *Tenant) Access() *Access { return t.access.Load() }

// Pace slows a tenant that floods the admin API, which shares the journal and the audit log with all.
func (t *Tenant) Pace(ctx context.Context, order bool) error {
	if order {
		return t.orders.Wait(ctx)
	}
	return t.reads.Wait(ctx)
}

// Audit records an event of this tenant.
func (t *Tenant) Audit(event audit.Event) {
	event.Tenant = t.Name
	t.audit.Record(event)
}

// Access is a tenant's grants and secrets under one configuration.
type Access struct {
	Grants *grant.Grants
	// Revoked ends when a later configuration takes any of it away.
	Revoked context.Context

	revoke context.CancelCauseFunc
	spec   *spec
}

var errAccessChanged = abi.Errorf(abi.OutcomeUnknown, "the connector was stopped, since the tenant's grants or secrets have changed")

// succeed puts next in force. Running connectors are stopped only if they hold what it no longer gives.
func (t *Tenant) succeed(next *Access) {
	last := t.access.Load()
	if last != nil && last.Revoked.Err() == nil && next.keeps(last) {
		next.Revoked, next.revoke = last.Revoked, last.revoke
		t.access.Store(next)
		return
	}
	next.Revoked, next.revoke = context.WithCancelCause(context.Background())
	if t.access.Store(next); last != nil {
		last.revoke(errAccessChanged)
	}
}

func (a *Access) keeps(earlier *Access) bool {
	for name, was := range earlier.spec.secrets {
		is := a.spec.secrets[name]
		if is.value != was.value || (is.binding == nil) != (was.binding == nil) || !slices.Equal(is.addresses, was.addresses) {
			return false
		}
	}
	return a.Grants.Keeps(earlier.Grants)
}

var reference = regexp.MustCompile(`\$\{secret:([^{}]*)\}`)

// NamesSecret reports whether a property's value names a secret, and whether it is nothing else.
func NamesSecret(value string) (names, only bool) {
	found := reference.FindString(value)
	return found != "", found != "" && found == value
}

// Revealed is a sink's properties with the secrets that they name filled in.
type Revealed struct {
	Properties map[string]string
	// Secrets are the values that were filled in.
	Secrets []string
	// Grants are confined to the addresses that those are bound to.
	Grants *grant.Grants
}

// Reveal replaces each ${secret:NAME} in the properties.
func (a *Access) Reveal(properties map[string]string) (r Revealed, err error) {
	const maxRevealed = 16 << 20
	r = Revealed{Properties: map[string]string{}, Grants: a.Grants}
	used, size := map[string]bool{}, 0
	for _, property := range slices.Sorted(maps.Keys(properties)) {
		r.Properties[property] = reference.ReplaceAllStringFunc(properties[property], func(match string) string {
			name := reference.FindStringSubmatch(match)[1]
			s, ok := a.spec.secrets[name]
			switch size += len(s.value); {
			case err != nil:
				return ""
			case !ok:
				err = a.noSecret(property, name)
			case size > maxRevealed:
				err = abi.Errorf(abi.InvalidConfig, "the properties name more than %d MiB of secrets", maxRevealed>>20)
			case !used[name]:
				if used[name], r.Secrets = true, append(r.Secrets, s.value); s.binding != nil {
					r.Grants = r.Grants.Confine(s.binding)
				}
			}
			return s.value
		})
	}
	return r, err
}

func (a *Access) noSecret(property, name string) error {
	if len(a.spec.secrets) == 0 {
		return abi.Errorf(abi.InvalidConfig, "property %.100q names the secret %.100q, and the tenant has none; an operator gives it some in --config", property, name)
	}
	return abi.Errorf(abi.InvalidConfig, "property %.100q: the tenant has no secret %.100q; the nearest is %q",
		property, name, manifest.Nearest(name, slices.Sorted(maps.Keys(a.spec.secrets))))
}

// Description is all that may be shown of an Access.
type Description struct {
	AllowNet []string `json:"allow_net"`
	AllowDir []string `json:"allow_dir"`
	Secrets  []Secret `json:"secrets"`
}

// Secret is a secret without its value.
type Secret struct {
	Name string `json:"name"`
	// Addresses is absent unless the secret is bound.
	Addresses []string `json:"addresses,omitzero"`
}

// Describe returns the grants and the names of the secrets.
func (a *Access) Describe() Description {
	d := Description{AllowNet: append([]string{}, a.spec.net...), AllowDir: append([]string{}, a.spec.dirs...), Secrets: []Secret{}}
	for _, name := range slices.Sorted(maps.Keys(a.spec.secrets)) {
		shown := Secret{Name: name}
		if s := a.spec.secrets[name]; s.binding != nil {
			shown.Addresses = append([]string{}, s.addresses...)
		}
		d.Secrets = append(d.Secrets, shown)
	}
	return d
}
