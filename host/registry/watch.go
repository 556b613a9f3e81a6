package registry

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/host/audit"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

const (
	lookEvery = 200 * time.Millisecond
	// patience is how long a file that looks unfinished may stand still before it is refused. It is read
	// again when it changes, also after that.
	patience = 5 * time.Second
)

// change is a file that differs from what was last taken in. A missing one has no rank.
type change struct {
	sighting
	due time.Time
	// waited says that it has had its patience.
	waited bool
}

func (r *Registry) watchFolders() {
	changes := map[string]*change{}
	for r.sleep(lookEvery) {
		r.forgetRefusals()
		now := map[string]sighting{}
		for i, dir := range r.Dirs {
			if look(dir, i+1, now) != nil { // a folder that is away for a moment has not lost its modules
				for path, s := range r.seen {
					if filepath.Dir(path) == dir {
						now[path] = s
					}
				}
			}
		}
		paths := slices.Concat(slices.Collect(maps.Keys(now)), slices.Collect(maps.Keys(r.seen)), slices.Collect(maps.Keys(changes)))
		// Oldest first, so that the newest arrives last, and what is gone after what replaces it.
		slices.SortFunc(paths, func(a, b string) int {
			return cmp.Or(cmp.Compare(uint64(now[a].stamp.Modified-1), uint64(now[b].stamp.Modified-1)), cmp.Compare(a, b))
		})
		for _, path := range slices.Compact(paths) {
			switch c := changes[path]; {
			case now[path] == r.seen[path]:
				delete(changes, path)
			case c == nil || c.sighting != now[path]:
				changes[path] = &change{sighting: now[path]}
			case time.Now().After(c.due):
				r.takeIn(path, c)
			}
		}
	}
}

// forgetRefusals has the files read again whose signer has come to be trusted.
func (r *Registry) forgetRefusals() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for path, reason := range r.refusals {
		if p := Distrusted(reason); p != nil && r.Permit("", p) == nil {
			r.seen[path] = sighting{rank: r.seen[path].rank}
		}
	}
}

func (r *Registry) takeIn(path string, c *change) {
	var f *file
	var refusal, err error
	if c.rank > 0 {
		if f, refusal = c.read(path); errors.Is(refusal, manifest.ErrUnfinished) && !c.waited {
			c.due, c.waited = time.Now().Add(patience), true
			return
		} else if refusal == nil {
			refusal = r.admit(f)
		}
	}
	if refusal == nil {
		if err = r.replace(path, f); errors.Is(err, ErrUnfit) {
			refusal, err = fmt.Errorf("%s: %w", path, err), nil
		}
	}
	if err != nil {
		if c.due = time.Now().Add(patience); r.life.Err() == nil {
			r.Log.Warn("cannot take in a change of the connectors yet", "file", path, "error", err)
		}
		return
	}
	if r.seen[path] = c.sighting; c.rank == 0 {
		delete(r.seen, path)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.refusals, path); refusal != nil {
		r.refusals[path] = refusal
		r.refuseFile(path, refusal)
	}
	r.publish()
}

// replace makes a path hold another module, or with nil none.
func (r *Registry) replace(path string, next *file) error {
	r.mu.Lock()
	last := r.files[path]
	var unstored []byte
	if last != nil {
		unstored = last.wasm
	}
	r.mu.Unlock()
	switch {
	case next == nil:
		return r.remove(path, last)
	case last != nil && last.plugin.Digest == next.plugin.Digest: // copying the same bytes again undoes no rollback
		return nil
	}
	defer r.Hold(next.plugin)()
	if _, err := r.compile(r.life, next.plugin, next.wasm); err != nil {
		return err
	}
	if unstored != nil { // for a rollback
		if err := r.store(r.life, last.plugin, unstored); err != nil {
			return err
		}
	}
	err := r.Journal.AmendWith(r.life, next.plugin.Digest, next.wasm, func(c *journal.Catalog, bytes journal.Bytes) error {
		c.Store(next.plugin.Version, bytes)
		c.Arrive(next.plugin.Version)
		return nil
	})
	if err != nil {
		return err
	}
	r.Audit.Record(next.plugin.event(audit.Loaded, path))
	return r.changed(r.life, func() { r.files[path] = next })
}

func (r *Registry) remove(path string, last *file) error {
	if last == nil {
		return nil
	}
	r.mu.Lock()
	moved := slices.ContainsFunc(r.sortedFiles(), func(f *file) bool { return f != last && f.plugin.Digest == last.plugin.Digest })
	r.mu.Unlock()
	err := r.Journal.Amend(r.life, func(c *journal.Catalog) error {
		for _, v := range c.Versions {
			if v.Scope == "" && v.Name == last.plugin.Name && v.State == journal.FromFile && v.Path == path && (!moved || v.Digest != last.plugin.Digest) {
				c.SetState(v, journal.Removed)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	r.Audit.Record(last.plugin.event(audit.Removed, path))
	return r.changed(r.life, func() { delete(r.files, path) })
}
