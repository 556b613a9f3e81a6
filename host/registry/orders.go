package registry

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/journal"
)

// Push makes a module the active version for a tenant, or with an empty scope for all. It returns once
// the module is compiled and stored, or with the reason why it is refused.
func (r *Registry) Push(ctx context.Context, scope, actor string, wasm []byte) (*Plugin, error) {
	p, err := parse(wasm)
	if err != nil {
		err = abi.Errorf(abi.InvalidConfig, "the module %w: %w", ErrUnfit, err)
		r.refuse(audit.Event{Kind: audit.Refused, Tenant: scope, Actor: actor}, err)
		return nil, err
	}
	p.Scope, p.State = scope, journal.Ordered
	if err := r.push(ctx, p, wasm); err != nil {
		r.refuse(p.event(audit.Refused, actor), err)
		return nil, err
	}
	r.Audit.Record(p.event(audit.Loaded, actor))
	return p, nil
}

func (r *Registry) push(ctx context.Context, p *Plugin, wasm []byte) error {
	if err := r.Permit(p.Scope, p); err != nil {
		return err
	}
	if err := r.prune(ctx); err != nil {
		return err
	}
	var known []journal.Version
	for _, other := range r.view.Load().versions {
		known = append(known, other.Version)
	}
	if err := r.checkQuotas(p, known); err != nil {
		return err
	}
	defer r.Hold(p)()
	if _, err := r.compile(ctx, p, wasm); err != nil {
		return err
	}
	err := r.Journal.AmendWith(ctx, p.Digest, wasm, func(c *journal.Catalog, bytes journal.Bytes) error {
		c.Store(p.Version, bytes)
		c.Arrive(p.Version)
		return r.checkQuotas(p, c.Versions)
	})
	if err != nil {
		return err
	}
	return r.changed(ctx, nil)
}

func (r *Registry) checkQuotas(p *Plugin, catalog []journal.Version) error {
	if p.Scope == "" {
		return nil
	}
	account, count := r.Account(p.Scope), int64(1)
	if account == nil {
		return abi.Errorf(abi.InvalidConfig, "this host has no tenant %q", p.Scope)
	}
	for _, v := range catalog {
		if v.Scope == p.Scope && v.Digest != p.Digest {
			count++
		}
	}
	if err := account.Check(quota.Modules, count); err != nil {
		return fmt.Errorf("%w; make room with `sinkhost plugin remove`", err)
	}
	return account.Check(quota.ModuleSize, p.Size)
}

// ofLine returns a line's versions, latest first, and the one that this host would run.
func (r *Registry) ofLine(ctx context.Context, l line) (versions []*Plugin, active *Plugin, err error) {
	if err := r.Refresh(ctx); err != nil {
		return nil, nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	versions = slices.DeleteFunc(r.versions(r.catalog), func(p *Plugin) bool { return p.line() != l })
	if candidates := r.candidates(r.permitted("", versions)); len(candidates) > 0 {
		active = candidates[0]
	}
	versions = slices.DeleteFunc(versions, func(p *Plugin) bool { return p.State == journal.Removed && p != active })
	switch {
	case len(versions) > 0:
		return versions, active, nil
	case l.scope != "":
		return nil, nil, fmt.Errorf("%w %.100q: tenant %q has pushed none of that name", ErrUnknown, l.name, l.scope)
	}
	return nil, nil, fmt.Errorf("%w %.100q", ErrUnknown, l.name)
}

// Rollback withdraws the active version of a connector in favour of the one before it. Given a
// version or a digest, it goes to that one instead, which may also be a later one.
func (r *Registry) Rollback(ctx context.Context, scope, actor, name, to string) (*Plugin, error) {
	versions, active, err := r.ofLine(ctx, line{scope, name})
	if err != nil {
		return nil, err
	}
	fits := func(p *Plugin) bool {
		if to != "" {
			return p.answersTo(to)
		}
		return active != nil && p != active && p.Position <= active.Position && p.State != journal.Withdrawn && r.available(p)
	}
	i := slices.IndexFunc(versions, func(p *Plugin) bool { return fits(p) && r.Permit(scope, p) == nil })
	if other := slices.IndexFunc(versions, fits); i < 0 && other >= 0 {
		if err := r.Permit(scope, versions[other]); err != nil {
			r.refuse(versions[other].event(audit.Refused, actor), err)
			return nil, err
		}
	}
	switch {
	case i < 0 && to != "":
		return nil, fmt.Errorf("%w: %s has no version %.100q; `sinkhost plugin list` shows the ones it has", ErrUnknown, name, to)
	case i < 0 && scope != "":
		return nil, abi.Errorf(abi.TargetMismatch, "the tenant has no earlier version of %s; `sinkhost plugin remove` goes back to the host's", name)
	case i < 0:
		return nil, abi.Errorf(abi.TargetMismatch, "%s has no earlier version to go back to", name)
	}
	target := versions[i]
	if target == active && target.State == journal.Ordered {
		return target, nil
	}
	defer r.Hold(target)()
	if _, err := r.Module(ctx, target); err != nil {
		return nil, err
	}
	err = r.Journal.Amend(ctx, func(c *journal.Catalog) error {
		if !slices.ContainsFunc(c.Versions, func(v journal.Version) bool { return v.Scope == scope && v.Digest == target.Digest && v.Stored }) {
			return abi.Errorf(abi.TargetMismatch, "%s was freed meanwhile", target)
		}
		// Whatever it passes over is withdrawn, so that a second rollback goes further back.
		for _, p := range versions[:i] {
			if target.State != journal.Withdrawn {
				c.SetState(p.Version, journal.Withdrawn)
			}
		}
		ordered := target.Version
		ordered.State = journal.Ordered
		c.Arrive(ordered)
		return nil
	})
	if err != nil {
		return nil, err
	}
	r.Audit.Record(target.event(audit.RolledBack, actor))
	return target, r.changed(ctx, nil)
}

// available reports whether a version's bytes can be had, and have not failed to compile.
func (r *Registry) available(p *Plugin) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unfit[p.key()] == nil && (p.Stored || r.fileOf(p) != nil)
}

func (r *Registry) fileOf(p *Plugin) *file {
	for _, f := range r.files {
		if f.plugin.key() == p.key() {
			return f
		}
	}
	return nil
}

// Remove takes away a connector's versions, or those that answer to a version or a digest. Streams
// that have no other to go to keep running theirs, and what one has staged can still be committed.
func (r *Registry) Remove(ctx context.Context, scope, actor, name, only string) (removed []*Plugin, err error) {
	versions, _, err := r.ofLine(ctx, line{scope, name})
	if err != nil {
		return nil, err
	}
	err = fmt.Errorf("%w: %s has no version %.100q", ErrUnknown, name, only)
	r.mu.Lock()
	for _, p := range versions {
		if f := r.fileOf(p); (only == "" || p.answersTo(only)) && f != nil {
			err = abi.Errorf(abi.TargetMismatch, "%s comes from %s; delete that file instead", p, f.plugin.Path)
		} else if only == "" || p.answersTo(only) {
			removed = append(removed, p)
		}
	}
	r.mu.Unlock()
	if len(removed) == 0 {
		return nil, err
	}
	err = r.Journal.Amend(ctx, func(c *journal.Catalog) error {
		for _, p := range removed {
			c.SetState(p.Version, journal.Removed)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, p := range removed {
		r.Audit.Record(p.event(audit.Removed, actor))
	}
	return removed, r.changed(ctx, nil)
}

// changed follows a change of the catalog, which may go together with one of the files.
func (r *Registry) changed(ctx context.Context, files func()) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute) // the change is made, whoever still waits
	defer cancel()
	if err := r.refresh(ctx, files); err != nil {
		return err
	}
	if err := r.prune(ctx); err != nil {
		r.Log.Warn("cannot free unused versions yet", "error", err)
	}
	return nil
}
