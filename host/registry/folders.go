package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/internal/filestamp"
)

// file is a good module in one of the folders.
type file struct {
	plugin *Plugin
	// rank is its folder's place in Config.Dirs, from 1.
	rank     int
	modified int64
	// wasm is kept until the journal has it, since the file can be overwritten at any moment. That of a
	// bundled module is not.
	wasm []byte
}

// sighting is a module file that has not been read.
type sighting struct {
	rank  int
	stamp filestamp.Stamp
}

// look adds the module files of a folder.
func look(dir string, rank int, into map[string]sighting) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".wasm") && !strings.HasPrefix(name, ".") {
			into[filepath.Join(dir, name)] = sighting{rank, filestamp.Of(filepath.Join(dir, name))}
		}
	}
	return err
}

func (s sighting) read(path string) (*file, error) {
	p, wasm, err := Read(path)
	return &file{plugin: p, rank: s.rank, modified: s.stamp.Modified, wasm: wasm}, err
}

// precedence puts the file that wins first.
func precedence(a, b *file) int {
	return cmp.Or(cmp.Compare(b.rank, a.rank), cmp.Compare(b.modified, a.modified), cmp.Compare(b.plugin.Path, a.plugin.Path))
}

func (r *Registry) sortedFiles() []*file { return slices.SortedFunc(maps.Values(r.files), precedence) }

func (r *Registry) readFolders() (seen map[string]sighting, files map[string]*file, refusals map[string]error, err error) {
	seen, files, refusals = map[string]sighting{}, map[string]*file{}, map[string]error{}
	for i, dir := range r.Dirs {
		if err := look(dir, i+1, seen); err != nil {
			return nil, nil, nil, fmt.Errorf("cannot list connectors: %w", err)
		}
	}
	for path, s := range seen {
		read := s.read
		if s.rank <= r.Bundled {
			read = func(path string) (*file, error) { return s.readBundled(path, r.Cache) }
		}
		if f, err := read(path); err != nil {
			refusals[path] = err
		} else {
			files[path] = f
		}
	}
	// The bundled ones first, since a copy of one is as good as it.
	for _, f := range slices.Backward(slices.SortedFunc(maps.Values(files), precedence)) {
		if err := r.admit(f); err != nil {
			refusals[f.plugin.Path] = err
			delete(files, f.plugin.Path)
		}
	}
	return seen, files, refusals, nil
}

// Scan lists, by name, what a host with a new journal would run of the modules in the folders. Of the
// configuration it needs Dirs, Bundled and Policy.
func Scan(config Config) (active []Listed, refused []Refusal, err error) {
	r := &Registry{Config: config}
	if _, r.files, r.refusals, err = r.readFolders(); err != nil {
		return nil, nil, err
	}
	for _, f := range r.sortedFiles() {
		if !slices.ContainsFunc(active, func(l Listed) bool { return l.Name == f.plugin.Name }) {
			active = append(active, Listed{Plugin: f.plugin, Active: true})
		}
	}
	slices.SortFunc(active, func(a, b Listed) int { return strings.Compare(a.Name, b.Name) })
	return active, r.refused(), nil
}

func (r *Registry) refused() (all []Refusal) {
	for _, path := range slices.Sorted(maps.Keys(r.refusals)) {
		refusal := Refusal{Name: strings.TrimSuffix(filepath.Base(path), ".wasm"), Path: path, Reason: r.refusals[path].Error()}
		if p := Distrusted(r.refusals[path]); p != nil {
			refusal.Name, refusal.distrusted = p.Name, p
		}
		all = append(all, refusal)
	}
	for _, p := range r.versions(r.catalog) {
		if reason := r.unfit[p.key()]; reason != nil {
			all = append(all, Refusal{Scope: p.Scope, Name: p.Name, Path: p.Path, Reason: reason.Error()})
		}
	}
	return all
}

func (r *Registry) refuseFile(path string, reason error) {
	event := audit.Event{Kind: audit.Refused, Actor: path}
	if p := Distrusted(reason); p != nil {
		event = p.event(audit.Refused, path)
	}
	r.refuse(event, reason)
}

// loadFolders enters the files that are new since the last start. They are compiled on first use.
func (r *Registry) loadFolders(ctx context.Context) (err error) {
	for i, dir := range r.Dirs {
		if r.Dirs[i], err = filepath.Abs(dir); err != nil {
			return err
		}
	}
	if r.seen, r.files, r.refusals, err = r.readFolders(); err != nil {
		return err
	}
	for path, reason := range r.refusals {
		r.refuseFile(path, reason)
	}
	known, _, err := r.Journal.Versions(ctx)
	if err != nil {
		return err
	}
	var arrivals []*Plugin
	for _, f := range slices.Backward(r.sortedFiles()) {
		i := slices.IndexFunc(known, func(v journal.Version) bool { return v.Scope == "" && v.Digest == f.plugin.Digest })
		if i < 0 || known[i].State == journal.Removed {
			arrivals = append(arrivals, f.plugin)
		}
	}
	r.keepLastGood(known)
	if len(arrivals) > 0 && !r.Passive {
		err = r.Journal.Amend(ctx, func(c *journal.Catalog) error {
			for _, p := range arrivals {
				c.Arrive(p.Version)
			}
			return nil
		})
		for _, p := range arrivals {
			r.Audit.Record(p.event(audit.Loaded, p.Path))
		}
	}
	return errors.Join(err, r.Refresh(ctx))
}

// keepLastGood lets a refused file stand for what it held before, as it would had the host been running.
func (r *Registry) keepLastGood(known []journal.Version) {
	for _, v := range known {
		if r.refusals[v.Path] != nil && r.files[v.Path] == nil && v.Stored && (v.State == journal.FromFile || v.State == journal.Ordered) {
			if p := (&Plugin{Version: v}); json.Unmarshal(v.Manifest, &p.Manifest) == nil && p.Manifest != nil {
				r.files[v.Path] = &file{plugin: p, rank: r.seen[v.Path].rank}
			}
		}
	}
}
