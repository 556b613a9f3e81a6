package registry

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/host/journal"
)

const (
	// keptVersions is how many of a connector's versions are kept for rollbacks and pins, of those from
	// files and of the others each.
	keptVersions = 5
	pruneEvery   = 10 * time.Second
)

// prune frees the versions that nothing needs.
func (r *Registry) prune(ctx context.Context) error {
	spare := r.spare()
	if len(spare) == 0 || r.Passive {
		return nil
	}
	uses, err := r.Journal.Uses(ctx)
	spare = slices.DeleteFunc(spare, func(p *Plugin) bool {
		return slices.ContainsFunc(uses, func(u journal.Use) bool { return u.Digest == p.Digest && (p.Scope == "" || p.Scope == u.Tenant) })
	})
	if err != nil || len(spare) == 0 {
		return err
	}
	err = r.Journal.Amend(ctx, func(c *journal.Catalog) error {
		for _, v := range c.Versions {
			if slices.ContainsFunc(spare, func(p *Plugin) bool { return p.key() == key{v.Scope, v.Digest} && p.Position == v.Position }) {
				c.Drop(v)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return r.refresh(ctx, func() {
		maps.DeleteFunc(r.unfit, func(k key, _ error) bool {
			return slices.ContainsFunc(spare, func(p *Plugin) bool { return p.key() == k })
		})
	})
}

// spare returns the versions that this host has no use for.
func (r *Registry) spare() (spare []*Plugin) {
	r.mu.Lock()
	defer r.mu.Unlock()
	type group struct {
		line
		fromFile bool
	}
	active, counts := r.candidates(r.versions(r.catalog)), map[group]int{}
	for _, p := range r.catalog {
		g := group{p.line(), p.State == journal.FromFile}
		if p.State != journal.Removed {
			counts[g]++
		}
		recent := p.State != journal.Removed && counts[g] <= keptVersions
		held := r.codes[p.key()] != nil && r.codes[p.key()].holders > 0
		if !recent && !held && r.fileOf(p) == nil && !slices.Contains(active, p) && !r.view.Load().runs(p.key()) {
			spare = append(spare, p)
		}
	}
	return spare
}
