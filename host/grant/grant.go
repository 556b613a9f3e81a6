// Package grant says what a tenant's connectors may reach. Nothing is reachable until granted, and
// every denial names the flag that would allow it.
package grant

import (
	"context"
	"fmt"
	"net"
	"net/netip"
)

// Config lists what is granted and what never is.
type Config struct {
	// Net holds HOST:PORT rules. HOST is a name, *.domain, an IP address, a CIDR range or *; PORT is a
	// number or *.
	Net []string
	// Dirs are folders, with everything below them.
	Dirs []string
	// OwnPorts are the ports that this process listens on.
	OwnPorts []uint16
	// OwnDirs are folders of this process that a grant of a folder above them does not cover.
	OwnDirs []string
	// Resolve replaces the system's name resolution.
	Resolve func(ctx context.Context, name string) ([]netip.Addr, error)
}

// Grants is a checked Config.
type Grants struct {
	rules    []netRule
	dirs     []string
	ownPorts []uint16
	ownDirs  []string
	resolve  func(ctx context.Context, name string) ([]netip.Addr, error)
	reached  reached
}

// New checks the configuration.
func New(config Config) (*Grants, error) {
	g := &Grants{ownPorts: config.OwnPorts, resolve: config.Resolve}
	if g.resolve == nil {
		g.resolve = func(ctx context.Context, name string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", name)
		}
	}
	for _, text := range config.Net {
		rules, err := parseNetRule(text)
		if err != nil {
			return nil, fmt.Errorf("--allow-net %q: %w", text, err)
		}
		g.rules = append(g.rules, rules...)
	}
	var err error
	if g.dirs, err = spellings(config.Dirs); err != nil {
		return nil, fmt.Errorf("--allow-dir: %w", err)
	}
	g.ownDirs, err = spellings(config.OwnDirs)
	return g, err
}
