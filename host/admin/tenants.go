package admin

import (
	"encoding/json"
	"errors"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/tenant"
)

// Tenants is the answer of GET /v1/tenants.
type Tenants struct {
	Tenants []Tenant `json:"tenants"`
	// ConfigError tells the operator why the configuration file as it is now is not in force.
	ConfigError string `json:"config_error,omitempty"`
}

// Tenant is what a tenant has and uses.
type Tenant struct {
	Name   string `json:"name"`
	Listen string `json:"listen,omitempty"`
	tenant.Description
	Quotas map[string]Quota `json:"quotas"`
}

// Quota is in bytes, seconds, cores or a count.
type Quota struct {
	// Limit is absent if there is none.
	Limit *float64 `json:"limit,omitempty"`
	// Used is what is held now, or of a rate all that was ever spent.
	Used    float64 `json:"used"`
	Reached int64   `json:"reached"`
}

func (a api) visibleTenants(r *request) (visible []*tenant.Tenant) {
	for _, t := range a.Host.Tenants.Tenants() {
		if r.sees(t.Name) {
			visible = append(visible, t)
		}
	}
	return visible
}

func (a api) tenants(r *request) error {
	all, modules := Tenants{Tenants: []Tenant{}}, a.modulesByScope()
	for _, t := range a.visibleTenants(r) {
		shown := Tenant{Name: t.Name, Listen: a.Host.Tenants.Listener(t.Name), Description: t.Access().Describe(), Quotas: map[string]Quota{}}
		for k, usage := range t.Account.Usage() {
			kind := quota.Kind(k)
			if kind == quota.Modules {
				usage.Used = modules[t.Name]
			}
			q := Quota{Used: kind.Natural(usage.Used), Reached: usage.Reached}
			if usage.Limit != quota.Unlimited {
				q.Limit = new(kind.Natural(usage.Limit))
			}
			shown.Quotas[kind.String()] = q
		}
		all.Tenants = append(all.Tenants, shown)
	}
	if err := a.Host.Tenants.Refusal(); err != nil && r.session.Tenant == nil {
		all.ConfigError = err.Error()
	}
	return reply(r.w, all)
}

func (a api) modulesByScope() map[string]int64 {
	counts := map[string]int64{}
	versions, _ := a.Host.Registry.List("")
	for _, v := range versions {
		counts[v.Scope]++
	}
	return counts
}

// Logs is the answer of GET /v1/logs.
type Logs struct {
	Lines []json.RawMessage `json:"lines"`
}

func (a api) logs(r *request) error {
	if all := a.visibleTenants(r); len(all) == 1 {
		r.tenant = all[0].Name
	} else if r.tenant == "" {
		return abi.Errorf(abi.BadData, "name a tenant")
	}
	t, err := a.named(r)
	limit, limitErr := r.limit()
	if err = errors.Join(err, limitErr); err != nil {
		return err
	}
	return reply(r.w, Logs{t.Recent(limit)})
}

// Audit is the answer of GET /v1/audit.
type Audit struct {
	Events []audit.Event `json:"events"`
}

func (a api) audit(r *request) error {
	limit, err := r.limit()
	if err = errors.Join(err, r.hold(quota.Streams, 1)); err != nil {
		return err
	}
	events, err := a.Host.Audit.Last(limit, func(e audit.Event) bool { return r.sees(e.Tenant) })
	if err != nil {
		return err
	}
	return reply(r.w, Audit{append([]audit.Event{}, events...)})
}
