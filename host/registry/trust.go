package registry

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/trust"
)

type untrusted struct {
	error
	plugin *Plugin
}

func (u untrusted) Unwrap() error { return u.error }

// Distrusted returns the version that an error refuses for its signatures, or nil.
func Distrusted(err error) *Plugin {
	u, _ := errors.AsType[untrusted](err)
	return u.plugin
}

func (r *Registry) policy() trust.Policy {
	if r.Policy == nil {
		return trust.Policy{}
	}
	return r.Policy()
}

// Permit returns why a tenant may not run a version under the keys of this moment, or nil. An empty
// tenant stands for the host's rule alone.
func (r *Registry) Permit(tenant string, p *Plugin) error {
	policy := r.policy()
	byHost, byTenant := policy.Host.Admits(p.Signers), policy.Tenants[tenant].Admits(p.Signers)
	if byHost && byTenant {
		return nil
	} else if _, bundled := r.bundled.Load(p.Digest); bundled {
		return nil
	}
	whose, where := "this host", "--trust-key or trust_keys in --config"
	if byHost {
		whose, where = fmt.Sprintf("tenant %q", tenant), "the tenant's trust_keys in --config"
	}
	return untrusted{abi.Errorf(abi.Denied, "%s is not trusted by %s: %w; sign it with a trusted key (`sinkhost plugin sign`), or add a signer's key to %s",
		p, whose, trust.Explain(p.Signers, p.Flaw), where), p}
}

// permitted leaves out the versions that a tenant may not run, or with an empty one, that their own scopes may not.
func (r *Registry) permitted(tenant string, versions []*Plugin) []*Plugin {
	return slices.DeleteFunc(slices.Clone(versions), func(p *Plugin) bool {
		if tenant == "" {
			return r.Permit(p.Scope, p) != nil
		}
		return r.Permit(tenant, p) != nil
	})
}

// admit checks a file that has just been read. A bundled one is as trusted as the binary beside it.
func (r *Registry) admit(f *file) error {
	if f.rank <= r.Bundled {
		r.bundled.Store(f.plugin.Digest, true)
	}
	if err := r.Permit("", f.plugin); err != nil {
		return fmt.Errorf("%s: %w", f.plugin.Path, err)
	}
	return nil
}

// checkSigners holds the bytes to what the journal says of them, since another host may have written that.
func checkSigners(p *Plugin, wasm []byte) error {
	signers, _ := trust.Signers(wasm)
	if slices.ContainsFunc(p.Signers, func(key trust.Key) bool { return !slices.Contains(signers, key) }) {
		return abi.Errorf(abi.InvalidConfig, "%s %w: the journal lists a signer that has not signed it", p, ErrUnfit)
	}
	return nil
}

// Reconsider follows a change of Config.Policy.
func (r *Registry) Reconsider() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.publish()
}

// choose fills in what runs under the policy, and what would run but for it. The latter is audited once.
func (r *Registry) choose(last, next *view) {
	next.active, next.ruled, next.distrusted = r.activate(last, "", next.versions), map[string][]*Plugin{}, map[key]bool{}
	note := func(tenant string, p *Plugin) {
		err, k := r.Permit(tenant, p), key{tenant, p.Digest}
		if file := Distrusted(r.refusals[p.Path]); err == nil || next.distrusted[k] || file != nil && file.key() == k {
			return
		}
		next.distrusted[k], next.refused = true, append(next.refused, Refusal{Scope: tenant, Name: p.Name, Reason: err.Error(), distrusted: p})
		if event := p.event(audit.Refused, p.Path); !last.distrusted[k] {
			event.Tenant = tenant
			r.refuse(event, err)
		}
	}
	for _, p := range r.candidates(next.versions) {
		note(p.Scope, p)
	}
	for _, tenant := range slices.Sorted(maps.Keys(r.policy().Tenants)) {
		next.ruled[tenant] = r.activate(last, tenant, visible(next.versions, tenant))
		for _, p := range visible(next.active, tenant) {
			note(tenant, p)
		}
	}
}

// activeFor returns the active versions, among which a tenant's are those that it sees.
func (v *view) activeFor(tenant string) []*Plugin {
	if own, ruled := v.ruled[tenant]; ruled {
		return own
	}
	return v.active
}

// runs reports whether a version is the active one for anyone.
func (v *view) runs(k key) bool {
	is := func(p *Plugin) bool { return p.key() == k }
	for _, own := range v.ruled {
		if slices.ContainsFunc(own, is) {
			return true
		}
	}
	return slices.ContainsFunc(v.active, is) || slices.ContainsFunc(slices.Collect(maps.Values(v.builds)), is)
}
