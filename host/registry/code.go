package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sandbox"
)

const (
	// linger is how long the code of a version that is not active outlives its last use.
	linger = 2 * time.Second
	// codeFactor is about how much larger than its module compiled code is.
	codeFactor = 4
)

// code is a version's compiled code. Its fields are guarded by the registry's lock.
type code struct {
	holders  int
	released time.Time
	// attempt is the compilation that is running or has succeeded.
	attempt *attempt
	// ahead says that compileAhead is at work, and failures how often it has been in vain.
	ahead    bool
	failures int
}

type attempt struct {
	done   chan struct{}
	module *sandbox.Module
	memory quota.Hold
	err    error
}

func (a *attempt) finished() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

func (c *code) free() {
	if a := c.attempt; a != nil && a.module != nil {
		if a.module.Close(); a.memory.Size() > 0 {
			a.memory.Release()
		}
	}
}

// Hold keeps a version, and its code once that is compiled, until the result is called.
func (r *Registry) Hold(p *Plugin) (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.hold(p)
}

func (r *Registry) hold(p *Plugin) (release func()) {
	c := r.codes[p.key()]
	if c == nil {
		c = &code{}
		r.codes[p.key()] = c
	}
	c.holders++
	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		c.holders, c.released = c.holders-1, time.Now()
	})
}

func (r *Registry) compiled(p *Plugin) bool {
	c := r.codes[p.key()]
	return c != nil && c.attempt != nil && c.attempt.finished()
}

// Ready reports whether Module would return at once. If not, it starts to compile, and the Revision
// changes when that is over.
func (r *Registry) Ready(p *Plugin) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.compiled(p) || r.unfit[p.key()] != nil {
		return true
	}
	r.compileAhead(p)
	return false
}

// Module returns the compiled code of a version that the caller holds. By then the journal has the
// module's bytes, so that whatever it stages can be committed after the file is gone, or elsewhere.
func (r *Registry) Module(ctx context.Context, p *Plugin) (*sandbox.Module, error) {
	return r.compile(ctx, p, nil)
}

// compile takes the bytes of a version that has not arrived yet. A compiler cannot be interrupted, so
// it goes on after ctx ends, for the next caller.
func (r *Registry) compile(ctx context.Context, p *Plugin, arriving []byte) (*sandbox.Module, error) {
	if err := r.Permit(p.Scope, p); err != nil {
		return nil, err
	}
	r.mu.Lock()
	c, unfit := r.codes[p.key()], r.unfit[p.key()]
	if unfit == nil && c.attempt == nil && r.life.Err() == nil {
		a, release := &attempt{done: make(chan struct{})}, r.hold(p)
		c.attempt = a
		r.work.Go(func() {
			defer release()
			r.run(c, a, p, arriving)
		})
	}
	a := c.attempt
	r.mu.Unlock()
	switch {
	case unfit != nil:
		return nil, unfit
	case a == nil:
		return nil, abi.Errorf(abi.Retryable, "sinkhost is shutting down")
	}
	select {
	case <-a.done:
		return a.module, a.err
	case <-ctx.Done():
		return nil, abi.Errorf(abi.Retryable, "connector %q is still being compiled: %w", p.Name, context.Cause(ctx))
	}
}

// ErrUnfit is in the chain of the error for a module that can never run.
var ErrUnfit = errors.New("is refused")

func (r *Registry) run(c *code, a *attempt, p *Plugin, arriving []byte) {
	began := time.Now()
	a.err = r.build(a, p, arriving)
	r.mu.Lock()
	defer r.mu.Unlock()
	close(a.done)
	switch {
	case a.err == nil:
		r.Log.Info("connector ready", "connector", p.Name, "version", p.Manifest.Version, "took", time.Since(began).Round(time.Millisecond))
		return
	case errors.Is(a.err, ErrUnfit) && arriving == nil:
		r.unfit[p.key()] = a.err
		r.refuse(p.event(audit.Refused, p.Path), a.err)
		defer r.publish()
	}
	c.attempt = nil
}

func (r *Registry) refuse(event audit.Event, reason error) {
	event.Detail = reason.Error()
	r.Audit.Record(event)
	if event.Tenant == "" { // a tenant hears of it in its answer, and could flood the log
		r.Log.Error("a connector is refused", "error", reason)
	}
}

func (r *Registry) build(a *attempt, p *Plugin, wasm []byte) (err error) {
	if p.Scope != "" {
		done, err := r.charge(a, p)
		if err != nil {
			return err
		}
		defer func() {
			if done(); a.module == nil {
				a.memory.Release()
			}
		}()
	}
	var storing sync.WaitGroup
	var storeErr error
	if wasm == nil {
		var stored bool
		if wasm, stored, err = r.bytesOf(p); err == nil {
			err = checkSigners(p, wasm)
		}
		if err != nil {
			return err
		} else if !stored {
			storing.Go(func() { storeErr = r.store(r.life, p, wasm) })
		}
	}
	if p.Scope != "" {
		if err := r.rehearse(p, wasm); err != nil {
			storing.Wait()
			return err
		}
	}
	module, err := r.Runtime.Compile(wasm, p.Manifest.Guarantee)
	switch storing.Wait(); {
	case err != nil:
		return abi.Errorf(abi.InvalidConfig, "%s %w: %w", p, ErrUnfit, err)
	case storeErr != nil:
		module.Close()
		return storeErr
	}
	a.module = module
	return nil
}

// charge takes a tenant's turn at the compilers, and its memory for the code.
func (r *Registry) charge(a *attempt, p *Plugin) (done func(), err error) {
	account := r.Account(p.Scope)
	if account == nil {
		return nil, abi.Errorf(abi.InvalidConfig, "this host has no tenant %q", p.Scope)
	}
	if usage := account.Usage()[quota.Memory]; codeFactor*p.Size > (usage.Limit-usage.Used)/2 {
		r.freeUnheld(func(k key, _ *code) bool { return k.scope == p.Scope })
	}
	a.memory = account.Hold(quota.Memory)
	if err = a.memory.Set(r.life, codeFactor*p.Size); err == nil {
		done, err = account.Compile(r.life)
	}
	if err != nil {
		a.memory.Release()
	}
	return done, err
}

// rehearse keeps a tenant's module from taking the host down while it is compiled.
func (r *Registry) rehearse(p *Plugin, wasm []byte) error {
	budget := sandbox.Budget{Memory: 1 << 30, CPU: time.Duration(30+10*(p.Size>>20)) * time.Second}
	if account := r.Account(p.Scope); account != nil {
		budget.Memory = max(budget.Memory, account.Limit(quota.Memory))
	}
	if err := r.Runtime.Rehearse(r.life, wasm, budget); err != nil {
		return fmt.Errorf("%s: %w", p, err)
	}
	return nil
}

// bytesOf reads a module from where it is nearest.
func (r *Registry) bytesOf(p *Plugin) (wasm []byte, stored bool, err error) {
	r.mu.Lock()
	var path string
	for _, f := range r.files {
		if f.plugin.key() == p.key() && wasm == nil {
			wasm, path = f.wasm, f.plugin.Path
		}
	}
	stored = slices.ContainsFunc(r.catalog, func(c *Plugin) bool { return c.key() == p.key() && c.Stored })
	r.mu.Unlock()
	if wasm != nil {
		return wasm, stored, nil
	}
	if wasm, err = ReadFile(path); err == nil && sandbox.Digest(wasm) == p.Digest {
		return wasm, stored, nil
	}
	if wasm, err = r.Journal.Module(r.life, p.Digest); err == nil && sandbox.Digest(wasm) != p.Digest {
		err = errors.New("the journal's copy is damaged")
	}
	if err != nil {
		return nil, false, fmt.Errorf("cannot load %s: %w", p, err)
	}
	return wasm, true, nil
}

func (r *Registry) store(ctx context.Context, p *Plugin, wasm []byte) error {
	err := r.Journal.AmendWith(ctx, p.Digest, wasm, func(c *journal.Catalog, bytes journal.Bytes) error {
		c.Store(p.Version, bytes)
		return nil
	})
	if err != nil {
		return err
	}
	return r.Refresh(ctx)
}

// compileAhead publishes again when the version is compiled, or has failed to.
func (r *Registry) compileAhead(p *Plugin) {
	if c := r.codes[p.key()]; c != nil && c.ahead || r.life.Err() != nil {
		return
	}
	release := r.hold(p)
	c := r.codes[p.key()]
	c.ahead = true
	failures := c.failures
	r.work.Go(func() {
		defer release()
		if _, err := r.Module(r.life, p); err != nil && !errors.Is(err, ErrUnfit) && r.life.Err() == nil {
			r.Log.Warn("cannot prepare a version of a connector yet", "scope", p.Scope, "connector", p.Name, "error", err)
			r.sleep(5 * time.Second << min(failures, 9))
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		c.ahead, c.failures = false, failures+1
		r.publish()
	})
}

func (r *Registry) freeCode() {
	v := r.view.Load()
	r.freeUnheld(func(k key, c *code) bool {
		return time.Since(c.released) > linger && !v.runs(k)
	})
}

func (r *Registry) freeUnheld(chosen func(key, *code) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for k, c := range r.codes {
		if c.holders == 0 && chosen(k, c) {
			c.free()
			delete(r.codes, k)
		}
	}
}

// Compiled returns how many versions have their code in memory.
func (r *Registry) Compiled() (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.codes {
		if c.attempt != nil {
			n++
		}
	}
	return n
}
