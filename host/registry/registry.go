// Package registry finds connector modules, chooses one for a sink, and compiles it on first use.
package registry

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// ErrUnknown is in the chain of Find's error when no connector serves a sink.
var ErrUnknown = errors.New("unknown connector")

// Plugin is one module file.
type Plugin struct {
	Manifest *abi.Manifest
	// Digest is the SHA-256 of the file, in hex.
	Digest string
	Path   string
	Size   int

	wasm     []byte // until compiled
	start    sync.Once
	compiled chan struct{}
	module   *sandbox.Module
	err      error
}

// Read reads a module file and its manifest.
func Read(path string) (*Plugin, error) {
	wasm, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	m, err := manifest.Extract(wasm)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &Plugin{Manifest: m, Digest: sandbox.Digest(wasm), Path: path, Size: len(wasm), wasm: wasm, compiled: make(chan struct{})}, nil
}

// Registry holds the connectors of a host.
type Registry struct {
	runtime *sandbox.Runtime
	log     *slog.Logger
	plugins map[string]*Plugin
	// precedence lists the plugins of later folders first, for aliases that several claim.
	precedence []*Plugin
	refused    map[string]error // by file name without .wasm
}

// Load reads the *.wasm files of each folder. A connector in a later folder replaces one of the same
// name. A file that is not a connector is logged and left out. The runtime may be nil for listing.
func Load(runtime *sandbox.Runtime, dirs []string, log *slog.Logger) (*Registry, error) {
	r := &Registry{runtime: runtime, log: log, plugins: map[string]*Plugin{}, refused: map[string]error{}}
	for _, dir := range dirs {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, fmt.Errorf("cannot list connectors: %w", err)
		}
		for _, entry := range entries {
			if name, ok := strings.CutSuffix(entry.Name(), ".wasm"); ok && !strings.HasPrefix(name, ".") {
				if err := r.add(filepath.Join(dir, entry.Name())); err != nil {
					log.Error("a connector is refused", "error", err)
					r.refused[name] = err
				}
			}
		}
	}
	return r, nil
}

func (r *Registry) add(path string) error {
	plugin, err := Read(path)
	if err != nil {
		return err
	}
	earlier := r.plugins[plugin.Manifest.Name]
	if earlier != nil && earlier.Path != path && filepath.Dir(earlier.Path) == filepath.Dir(path) {
		return fmt.Errorf("%s and %s both hold the connector %q; the first is used", earlier.Path, path, plugin.Manifest.Name)
	}
	r.plugins[plugin.Manifest.Name] = plugin
	r.precedence = slices.Insert(slices.DeleteFunc(r.precedence, func(p *Plugin) bool { return p == earlier }), 0, plugin)
	return nil
}

// Plugins lists the connectors by name.
func (r *Registry) Plugins() []*Plugin {
	return slices.SortedFunc(maps.Values(r.plugins), func(a, b *Plugin) int { return strings.Compare(a.Manifest.Name, b.Manifest.Name) })
}

// Find returns the connector that a name, or an alias together with the properties, selects.
func (r *Registry) Find(name string, properties map[string]string) (*Plugin, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	if plugin := r.plugins[name]; plugin != nil {
		return plugin, nil
	}
	var near []abi.Alias
	for _, plugin := range r.precedence {
		for _, alias := range plugin.Manifest.Aliases {
			if alias.Name == name && strings.HasPrefix(properties[alias.Property], alias.Prefix) {
				return plugin, nil
			} else if alias.Name == name {
				near = append(near, alias)
			}
		}
	}
	switch {
	case len(near) > 0:
		return nil, unmatchedAlias(near, properties)
	case r.refused[name] != nil:
		return nil, fmt.Errorf("%w %q: its module was refused: %w", ErrUnknown, name, r.refused[name])
	case len(r.plugins) == 0:
		return nil, fmt.Errorf("%w %.100q; this host has none, so give it a folder of them with --plugins", ErrUnknown, name)
	}
	return nil, fmt.Errorf("%w %.100q; this host has %s", ErrUnknown, name, strings.Join(slices.Sorted(maps.Keys(r.plugins)), ", "))
}

// schemePattern matches all that may be shown of a URL, whose rest may hold a password.
var schemePattern = regexp.MustCompile(`^(?i:jdbc:)?[A-Za-z][A-Za-z0-9+.-]*:`)

func unmatchedAlias(aliases []abi.Alias, properties map[string]string) error {
	name, property := aliases[0].Name, aliases[0].Property
	if properties[property] == "" {
		return abi.Errorf(abi.InvalidConfig, "connector %q needs the property %q", name, property)
	}
	var prefixes []string
	for _, alias := range aliases {
		prefixes = append(prefixes, alias.Prefix)
	}
	err := fmt.Errorf("%w: %s is served where %s starts with %s", ErrUnknown, name, property, strings.Join(prefixes, " or "))
	if scheme := schemePattern.FindString(properties[property]); scheme != "" {
		return fmt.Errorf("%w, not %.40q", err, scheme)
	}
	return err
}

// Module returns the plugin's compiled code. Compiling cannot be interrupted, so it goes on after
// ctx ends, for the next caller.
func (r *Registry) Module(ctx context.Context, p *Plugin) (*sandbox.Module, error) {
	p.start.Do(func() {
		go func() {
			defer close(p.compiled)
			began := time.Now()
			if p.module, p.err = r.runtime.Compile(p.wasm, p.Digest, p.Manifest.Guarantee); p.err != nil {
				p.err = fmt.Errorf("connector %q (%s): %w", p.Manifest.Name, p.Path, p.err)
				return
			}
			p.wasm = nil
			r.log.Info("connector ready", "connector", p.Manifest.Name, "version", p.Manifest.Version, "took", time.Since(began).Round(time.Millisecond))
		}()
	})
	select {
	case <-p.compiled:
		return p.module, p.err
	case <-ctx.Done():
		return nil, abi.Errorf(abi.Retryable, "connector %q is still being compiled: %w", p.Manifest.Name, ctx.Err())
	}
}

// Close frees the compiled code and the runtime, once every instance is closed. It gives up when ctx
// ends before a compilation does, which only an exiting process can afford.
func (r *Registry) Close(ctx context.Context) {
	for _, p := range r.plugins {
		p.start.Do(func() {
			p.err = abi.Errorf(abi.Retryable, "sinkhost is shutting down")
			close(p.compiled)
		})
		select {
		case <-p.compiled:
		case <-ctx.Done():
			return
		}
		if p.module != nil {
			p.module.Close()
		}
	}
	if r.runtime != nil {
		r.runtime.Close()
	}
}
