// Package registry knows the versions of every connector, decides which one new epochs run, and keeps
// their compiled code while it is needed.
//
// The journal holds the catalog, so that it outlives the files and is the same for all hosts. Of each
// name, the version that arrived last is the active one.
package registry

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/trust"
	"github.com/sinkhost/sinkhost/internal/filestamp"
)

// Config is what a registry is made of.
type Config struct {
	// Runtime passes to the registry, which closes it.
	Runtime *sandbox.Runtime
	Journal *journal.Journal
	// Dirs are folders of modules. A later one overrides an earlier one by name.
	Dirs []string
	// Bundled is how many of the first Dirs came with the binary. Cache, if set, is a folder for memos of their modules.
	Bundled int
	Cache   string
	// Modules are the absolute paths of files that the sinks of the tenant Owner may name as their connector.
	// Reloads hears of each rebuild of one.
	Modules []string
	Owner   string
	Reloads *slog.Logger
	// Policy, if set, returns whose signatures are required now. Call Reconsider when that has changed.
	Policy func() trust.Policy
	// Passive keeps what is in Dirs from changing which versions the journal's hosts run.
	Passive bool
	// Account returns a tenant's account, or nil if this host does not have the tenant.
	Account func(tenant string) *quota.Account
	Audit   *audit.Log
	Log     *slog.Logger
}

// Registry holds the connectors of a host. It is safe for concurrent use.
type Registry struct {
	Config
	view atomic.Pointer[view]
	// life ends with Close, which waits for work.
	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	// seen is the files as they were when last taken in. It belongs to the goroutine that watches them.
	seen map[string]sighting
	// stamps is how Config.Modules were at Open.
	stamps map[string]filestamp.Stamp
	// bundled has the digests that the bundled folders have held, and built the paths and digests of builds.
	bundled, built sync.Map
	// reading is held from reading the catalog until it is in place, so that an older cannot win.
	reading sync.Mutex

	mu       sync.Mutex
	catalog  []*Plugin
	revision int64
	// files holds, by path, the last good module of each file, and refusals why the file as it is now is not.
	files    map[string]*file
	refusals map[string]error
	// unfit says why a version that entered the catalog unchecked turned out not to compile.
	unfit map[key]error
	codes map[key]*code
	// builds holds, by path, the last good module of each of Config.Modules.
	builds map[string]*Plugin
}

// view is what streams look at. It never changes.
type view struct {
	number uint64
	// superseded closes when the next is in place.
	superseded chan struct{}
	// versions and active have the latest first.
	versions, active []*Plugin
	refused          []Refusal
	// ruled is what is active for each tenant that requires keys of its own.
	ruled map[string][]*Plugin
	// distrusted has the versions that are refused for their signatures, by the scope that refuses them.
	distrusted map[key]bool
	builds     map[string]*Plugin
}

// Refusal is a module that does not run, and why.
type Refusal struct {
	// Scope is as in journal.Version.
	Scope  string `json:"tenant,omitempty"`
	Name   string `json:"name"`
	Path   string `json:"path,omitempty"`
	Reason string `json:"reason"`

	// distrusted is the module, if it lacks a signature.
	distrusted *Plugin
}

// Open reads the catalog and the folders. It compiles only Config.Modules.
func Open(ctx context.Context, config Config) (*Registry, error) {
	r := &Registry{Config: config, files: map[string]*file{}, refusals: map[string]error{}, unfit: map[key]error{}, codes: map[key]*code{}}
	r.stamps, r.builds = map[string]filestamp.Stamp{}, map[string]*Plugin{}
	r.life, r.end = context.WithCancel(context.Background())
	r.view.Store(&view{superseded: make(chan struct{})})
	err := r.loadFolders(ctx)
	if err == nil {
		err = r.loadBuilds()
	}
	if err != nil {
		r.Close(ctx)
		return nil, err
	}
	return r, nil
}

// Revision changes whenever a stream may have to change its version.
func (r *Registry) Revision() uint64 { return r.view.Load().number }

// Changed returns a channel that closes at the next Revision.
func (r *Registry) Changed() <-chan struct{} { return r.view.Load().superseded }

// Refresh reads the catalog.
func (r *Registry) Refresh(ctx context.Context) error { return r.refresh(ctx, nil) }

// refresh runs also, if that is set, in the same step as the catalog is put in place.
func (r *Registry) refresh(ctx context.Context, also func()) error {
	r.reading.Lock()
	defer r.reading.Unlock()
	versions, revision, err := r.Journal.Versions(ctx)
	if err != nil {
		return err
	}
	manifests := map[string]*abi.Manifest{}
	for _, p := range r.view.Load().versions {
		manifests[p.Digest] = p.Manifest
	}
	var catalog []*Plugin
	for _, v := range versions {
		p := &Plugin{Version: v, Manifest: manifests[v.Digest]}
		if p.Manifest == nil {
			if err := json.Unmarshal(v.Manifest, &p.Manifest); err != nil || p.Manifest == nil {
				return fmt.Errorf("the journal's manifest of %s (sha256:%.12s) is damaged", v.Name, v.Digest)
			}
		}
		catalog = append(catalog, p)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.catalog, r.revision = catalog, revision; also != nil {
		also()
	}
	r.publish()
	return nil
}

// publish makes a new view.
func (r *Registry) publish() {
	last := r.view.Load()
	next := &view{number: last.number + 1, superseded: make(chan struct{}), versions: r.versions(r.catalog), refused: r.refused(), builds: maps.Clone(r.builds)}
	r.choose(last, next)
	r.view.Store(next)
	close(last.superseded)
}

// activate returns the active versions under a tenant's keys, or with an empty one under those of their own
// scopes. A version whose predecessor is running, and may go on, is compiled before it takes over.
func (r *Registry) activate(last *view, tenant string, versions []*Plugin) (active []*Plugin) {
	before := r.permitted(tenant, last.activeFor(tenant))
	for _, p := range r.candidates(r.permitted(tenant, versions)) {
		if i := slices.IndexFunc(before, func(was *Plugin) bool { return was.line() == p.line() }); i >= 0 {
			if was := before[i]; r.compiled(was) && !r.compiled(p) {
				r.compileAhead(p)
				p = was
			} else if was.Digest != p.Digest && tenant == "" {
				r.Log.Info("a new version takes over", "scope", p.Scope, "connector", p.Name, "version", p.Manifest.Version, "sha256", p.Digest)
			}
		}
		active = append(active, p)
	}
	return active
}

// versions adds to the catalog those of this host's files that it lacks.
func (r *Registry) versions(catalog []*Plugin) []*Plugin {
	all := slices.Clone(catalog)
	for _, f := range r.sortedFiles() {
		i := slices.IndexFunc(all, func(p *Plugin) bool { return p.key() == f.plugin.key() })
		if i < 0 {
			all = append(all, f.plugin)
			continue
		}
		if all[i].Stored {
			f.wasm = nil
		}
		if len(all[i].Signers) < len(f.plugin.Signers) { // a release that knew no signatures has entered it
			all[i] = new(*all[i])
			all[i].Signers = f.plugin.Signers
		}
	}
	return all
}

// candidates returns the latest version of each line that this host may run.
func (r *Registry) candidates(versions []*Plugin) (found []*Plugin) {
	// The rank of a folder is its place in Dirs, from 1. Only the highest that has a name counts.
	ranks, top := map[key]int{}, map[line]int{}
	for _, p := range versions {
		for _, f := range r.files {
			if f.plugin.key() == p.key() && p.State != journal.Withdrawn && r.unfit[p.key()] == nil {
				ranks[p.key()], top[p.line()] = max(ranks[p.key()], f.rank), max(top[p.line()], f.rank)
			}
		}
	}
	taken := map[line]bool{}
	for _, p := range versions {
		here := top[p.line()] > 0 && ranks[p.key()] == top[p.line()]
		// Hosts differ in their files during an upgrade, and each then runs its own.
		elsewhere := top[p.line()] == 0 && p.State == journal.FromFile && p.Stored && r.Journal.Shared()
		if (here || elsewhere || p.State == journal.Ordered) && r.unfit[p.key()] == nil && !taken[p.line()] {
			taken[p.line()], found = true, append(found, p)
		}
	}
	return found
}

// Watch follows the folders and the journal, and frees what is no longer used, until Close.
func (r *Registry) Watch() {
	r.work.Go(r.watchFolders)
	for path, stamp := range r.stamps {
		r.work.Go(func() { r.watchBuild(path, stamp) })
	}
	r.work.Go(func() {
		for pruned := time.Now(); r.sleep(time.Second); {
			r.freeCode()
			err := r.follow(r.life)
			if err == nil && time.Since(pruned) > pruneEvery {
				pruned, err = time.Now(), r.prune(r.life)
			}
			if err != nil && r.life.Err() == nil {
				r.Log.Debug("cannot follow the catalog of connectors", "error", err) // the journal's lease reports an outage
			}
		}
	})
}

func (r *Registry) follow(ctx context.Context) error {
	if !r.Journal.Shared() {
		return nil
	}
	revision, err := r.Journal.Revision(ctx)
	r.mu.Lock()
	current := revision == r.revision
	r.mu.Unlock()
	if err != nil || current {
		return err
	}
	return r.Refresh(ctx)
}

// sleep reports whether the registry is still open after it.
func (r *Registry) sleep(d time.Duration) bool { return quota.Wait(r.life, d) == nil }

// Close frees the compiled code and the runtime, once every instance is closed. It gives up when ctx
// ends before a compilation does, which only an exiting process can afford.
func (r *Registry) Close(ctx context.Context) {
	r.mu.Lock()
	r.end()
	r.mu.Unlock()
	idle := make(chan struct{})
	go func() {
		r.work.Wait()
		close(idle)
	}()
	select {
	case <-idle:
	case <-ctx.Done():
		return
	}
	for _, c := range r.codes {
		c.free()
	}
	r.Runtime.Close()
}
