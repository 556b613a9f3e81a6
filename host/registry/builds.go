package registry

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/internal/filestamp"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// A build is the module in one of Config.Modules. Only a sink that names the file runs it. The journal
// has it as removed, so it is kept while it has staged something, and no host takes it for a release.

// IsPath reports whether the property connector names a module's file.
func IsPath(connector string) bool {
	return strings.HasSuffix(connector, ".wasm") && !strings.Contains(connector, "://") &&
		(strings.Contains(connector, "/") || !strings.Contains(connector, "@"))
}

func (r *Registry) findBuild(tenant, path string) (*Plugin, error) {
	p := r.view.Load().builds[path]
	if p == nil {
		return nil, abi.Errorf(abi.InvalidConfig, "the connector %.200q is a path, which only `sinkhost run` takes; "+
			"load the module with `sinkhost plugin push` or --plugins, and give its name", path)
	} else if err := r.Permit(tenant, p); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return p, nil
}

// Held reports whether a file of Config.Modules has held a version since the registry was opened.
func (r *Registry) Held(path string, p *Plugin) bool {
	_, held := r.built.Load([2]string{path, p.Digest})
	return held
}

func (r *Registry) loadBuilds() error {
	for _, path := range r.Modules {
		r.stamps[path] = filestamp.Of(path)
		p, wasm, err := Read(path)
		if err == nil {
			err = r.takeBuild(p, wasm, nil)
		}
		if err != nil {
			r.Audit.Record(audit.Event{Kind: audit.Refused, Actor: path, Detail: err.Error()})
			return err
		}
	}
	return nil
}

// takeBuild makes a module the one that its path stands for, once it has passed every check.
func (r *Registry) takeBuild(p *Plugin, wasm []byte, last *Plugin) error {
	// A new position gives bytes that have failed a sink before another try.
	p.State, p.Position = journal.Removed, time.Now().UnixNano()
	defer r.Hold(p)()
	err := r.Permit(r.Owner, p)
	if err == nil && last != nil && last.Name != p.Name {
		err = fmt.Errorf("its name has changed from %s to %s, which needs a new run", last.Name, p.Name)
	}
	if err == nil {
		_, err = r.compile(r.life, p, wasm)
	}
	if err == nil {
		err = r.store(r.life, p, wasm)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", p.Path, err)
	}
	r.built.Store([2]string{p.Path, p.Digest}, true)
	r.Audit.Record(p.event(audit.Loaded, p.Path))
	return r.changed(r.life, func() { r.builds[p.Path] = p })
}

// watchBuild reads a file once it has stood still from one look to the next.
func (r *Registry) watchBuild(path string, taken filestamp.Stamp) {
	log := r.Reloads.With("file", filepath.Base(path))
	for seen, since := taken, time.Now(); r.sleep(lookEvery); {
		if now := filestamp.Of(path); now != seen {
			seen, since = now, time.Now()
			continue
		} else if now == taken {
			continue
		}
		last := r.view.Load().builds[path]
		p, wasm, err := Read(path)
		if (errors.Is(err, manifest.ErrUnfinished) || errors.Is(err, fs.ErrNotExist)) && time.Since(since) < patience {
			continue
		} else if taken = seen; err == nil && p.Digest == last.Digest {
			continue
		} else if err == nil {
			err = r.takeBuild(p, wasm, last)
		}
		if err == nil {
			log.Info(fmt.Sprintf("reloaded %s, which takes over at the next checkpoint", p))
		} else if r.life.Err() == nil {
			r.Audit.Record(audit.Event{Kind: audit.Refused, Actor: path, Detail: err.Error()})
			log.Error("the rebuilt module is refused, and the last one goes on", "error", err)
		}
	}
}
