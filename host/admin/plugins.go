package admin

import (
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/trust"
)

// Plugins is the answer of every route under /v1/plugins.
type Plugins struct {
	Plugins []Plugin           `json:"plugins"`
	Refused []registry.Refusal `json:"refused,omitempty"`
}

// Plugin is a version of a connector as the API and the command line show it.
type Plugin struct {
	*abi.Manifest
	SHA256 string `json:"sha256"`
	Size   int64  `json:"size"`
	// Signers are the keys whose signatures hold, trusted or not.
	Signers []trust.Key `json:"signers"`
	// Tenant is empty for a version that all tenants have.
	Tenant string `json:"tenant,omitempty"`
	// Path is shown to the operator alone.
	Path string `json:"path,omitempty"`
	// State is active, kept, withdrawn, removed or untrusted.
	State   string    `json:"state,omitempty"`
	Arrived time.Time `json:"arrived,omitzero"`
}

// DescribePlugin returns what is shown of a module file.
func DescribePlugin(p *registry.Plugin) Plugin {
	return Plugin{Manifest: p.Manifest, SHA256: p.Digest, Size: p.Size, Signers: append([]trust.Key{}, p.Signers...), Tenant: p.Scope, Path: p.Path, Arrived: p.Arrived}
}

// DescribePlugins returns what is shown of a registry's list.
func DescribePlugins(versions []registry.Listed, refused []registry.Refusal) Plugins {
	all := Plugins{Plugins: []Plugin{}, Refused: refused}
	for _, v := range versions {
		p := DescribePlugin(v.Plugin)
		if p.State = "kept"; v.Active {
			p.State = "active"
		} else if v.State == journal.Withdrawn || v.State == journal.Removed {
			p.State = string(v.State)
		} else if v.Untrusted {
			p.State = "untrusted"
		}
		all.Plugins = append(all.Plugins, p)
	}
	return all
}

func (a api) show(r *request, chosen func(registry.Listed) bool, withRefused bool) error {
	var versions []registry.Listed
	var refused []registry.Refusal
	allVersions, allRefused := a.Host.Registry.List(r.tenant)
	for _, v := range allVersions {
		if (v.Scope == "" || r.sees(v.Scope)) && chosen(v) {
			versions = append(versions, v)
		}
	}
	for _, refusal := range allRefused {
		if withRefused && r.sees(refusal.Scope) {
			refused = append(refused, refusal)
		}
	}
	shown := DescribePlugins(versions, refused)
	for i := range shown.Plugins {
		if r.session.Tenant != nil {
			shown.Plugins[i].Path = ""
		}
	}
	return reply(r.w, shown)
}

func (a api) showOne(r *request, p *registry.Plugin) error {
	return a.show(r, func(v registry.Listed) bool { return v.Scope == p.Scope && v.Digest == p.Digest }, false)
}

func (a api) plugins(r *request) error {
	all := r.URL.Query().Get("all") == "true"
	return a.show(r, func(v registry.Listed) bool { return all || v.Active }, true)
}

func (a api) push(r *request) error {
	limit := registry.MaxSize
	tooLarge := func() error { return abi.Errorf(abi.BadData, "a module has at most %d MiB", limit>>20) }
	if r.tenant != "" {
		t, err := a.named(r)
		if err != nil {
			return err
		}
		limit = t.Account.Limit(quota.ModuleSize)
		tooLarge = func() error { return t.Account.Check(quota.ModuleSize, quota.Unlimited) }
	}
	wasm, err := r.body(limit, tooLarge)
	if err != nil {
		return err
	}
	p, err := a.Host.Registry.Push(r.Context(), r.tenant, r.session.Actor, wasm)
	if err != nil {
		return err
	}
	return a.showOne(r, p)
}

func (a api) rollback(r *request) error {
	if err := r.hold(quota.Streams, 1); err != nil {
		return err
	}
	p, err := a.Host.Registry.Rollback(r.Context(), r.tenant, r.session.Actor, r.PathValue("name"), r.URL.Query().Get("to"))
	if err != nil {
		return err
	}
	return a.showOne(r, p)
}

func (a api) remove(r *request) error {
	removed, err := a.Host.Registry.Remove(r.Context(), r.tenant, r.session.Actor, r.PathValue("name"), r.URL.Query().Get("version"))
	if err != nil {
		return err
	}
	var shown Plugins
	for _, p := range removed {
		described := DescribePlugin(p)
		described.State = string(journal.Removed)
		shown.Plugins = append(shown.Plugins, described)
	}
	return reply(r.w, shown)
}
