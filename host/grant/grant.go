// Package grant says what a tenant's connectors may reach. Nothing is reachable until granted, and
// every denial names the flag or setting that would allow it.
package grant

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
)

// Config lists what is granted and what never is.
type Config struct {
	// Tenant is the tenant whose part of the configuration file this is. It is empty for the flags.
	Tenant string
	// Net holds HOST:PORT rules. HOST is a name, *.domain, an IP address, a CIDR range or *; PORT is a
	// number or *.
	Net []string
	// Dirs are folders, with everything below them.
	Dirs []string
	// OwnPort, if set, reports whether this process listens on a port.
	OwnPort func(port uint16) bool
	// OwnDirs are folders and files of this process that a grant of a folder above them does not cover.
	OwnDirs []string
	// PluginDirs are folders whose .wasm files no grant covers, since the host would run them.
	PluginDirs []string
	// Resolve replaces the system's name resolution.
	Resolve func(ctx context.Context, name string) ([]netip.Addr, error)
}

// Grants is a checked Config.
type Grants struct {
	tenant              string
	rules               []netRule
	bindings            []*Binding
	dirs                []string
	ownPort             func(port uint16) bool
	ownDirs, pluginDirs []string
	resolve             func(ctx context.Context, name string) ([]netip.Addr, error)
	reached             *reached
}

// New checks the configuration.
func New(config Config) (*Grants, error) {
	g := &Grants{tenant: config.Tenant, ownPort: config.OwnPort, resolve: config.Resolve, reached: &reached{}}
	if g.resolve == nil {
		g.resolve = func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		}
	}
	var errs [2]error
	g.ownDirs, errs[0] = spellings(config.OwnDirs)
	g.pluginDirs, errs[1] = spellings(config.PluginDirs)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return g.With(Extra{Net: config.Net, Dirs: config.Dirs})
}

// Extra is addresses and folders, as in Config.
type Extra struct{ Net, Dirs []string }

// With returns grants that allow more.
func (g *Grants) With(extra Extra) (*Grants, error) {
	if len(extra.Net)+len(extra.Dirs) == 0 {
		return g, nil
	}
	g = new(*g)
	for _, text := range extra.Net {
		rules, err := parseNetRule(text)
		if err != nil {
			return nil, fmt.Errorf("%s %q: %w", g.setting("net"), text, err)
		}
		g.rules = append(slices.Clip(g.rules), rules...)
	}
	for _, dir := range extra.Dirs {
		if dir == "" {
			return nil, fmt.Errorf("%s: the folder's name is empty", g.setting("dir"))
		}
		if info, err := os.Stat(dir); err == nil && !info.IsDir() {
			return nil, fmt.Errorf("%s: %s is not a folder", g.setting("dir"), dir)
		}
	}
	var err error
	g.dirs, err = spellings(slices.Concat(g.dirs, extra.Dirs))
	return g, err
}

// setting names the place where a grant of "net" or "dir" is made.
func (g *Grants) setting(of string) string {
	if g.tenant == "" {
		return "--allow-" + of
	}
	return "tenants." + g.tenant + ".allow_" + of
}

// remedy ends a denial.
func (g *Grants) remedy(of, value string) string {
	if g.tenant == "" {
		return "allow it with " + g.setting(of) + " " + value
	}
	return "an operator can allow it with " + value + " in " + g.setting(of)
}
