package grant

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/transport"
)

// Dial connects to the first granted address that HOST:PORT leads to and that answers.
func (g *Grants) Dial(ctx context.Context, address string, keepAlive *abi.KeepAlive) (net.Conn, error) {
	allowed, err := g.addresses(ctx, address)
	if err != nil {
		return nil, err
	}
	var first error
	for _, to := range allowed {
		conn, err := transport.Dial(ctx, to.String(), keepAlive)
		if err == nil {
			return conn, nil
		}
		if first == nil {
			if first = err; to.String() != address {
				first = fmt.Errorf("%s: %w", address, err)
			}
		}
	}
	return nil, first
}

// addresses returns the granted ones among the addresses that HOST:PORT leads to now. Those very
// addresses are dialled, so a name cannot change between the check and the connect.
func (g *Grants) addresses(ctx context.Context, address string) ([]netip.AddrPort, error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return nil, abi.Errorf(abi.InvalidConfig, "address %.300q is not HOST:PORT", address)
	}
	port, err := parsePort(portText)
	if err != nil {
		return nil, abi.Errorf(abi.InvalidConfig, "address %.300q: %w", address, err)
	}
	if err := g.checkBindings(address, host, port); err != nil {
		return nil, err
	}
	name := normalName(host)
	named := slices.ContainsFunc(g.rules, func(r netRule) bool { return r.hasPort(port) && r.hasName(name) })
	var candidates []netip.Addr
	if addr, err := netip.ParseAddr(host); err == nil {
		candidates, name, named = []netip.Addr{addr}, "", false
	} else if !isName(name) {
		return nil, abi.Errorf(abi.InvalidConfig, "%.300q is not a host name or an IP address", host)
	} else if named || slices.ContainsFunc(g.rules, func(r netRule) bool { return r.hasPort(port) && r.name == "" }) {
		if candidates, err = g.resolve(ctx, host); err != nil && (named || g.grantsAnyHost(port) || g.reached.has(address)) {
			return nil, abi.Errorf(abi.Retryable, "cannot connect to %s: %w", address, err)
		}
	}
	var allowed []netip.AddrPort
	for _, addr := range candidates {
		to := netip.AddrPortFrom(plain(addr), port)
		ownPort := g.ownPort != nil && g.ownPort(port) && isLocal(to.Addr())
		if slices.ContainsFunc(g.rules, func(r netRule) bool { return r.covers(name, to, ownPort) }) {
			allowed = append(allowed, to)
		}
	}
	switch {
	case len(allowed) > 0:
		if name != "" {
			g.reached.add(address)
		}
		return allowed, nil
	case len(candidates) > 0 && name != "" && (named || g.grantsAnyHost(port)):
		to := netip.AddrPortFrom(plain(candidates[0]), port)
		return nil, abi.Errorf(abi.Denied, "%s leads to %s, which is not granted; %s", address, to, g.remedy("net", to.String()))
	}
	return nil, abi.Errorf(abi.Denied, "address %s is not granted; %s", address, g.remedy("net", address))
}

func (g *Grants) grantsAnyHost(port uint16) bool {
	return slices.ContainsFunc(g.rules, func(r netRule) bool { return r.hasPort(port) && r.prefix.Bits() == 0 })
}

// isLocal errs towards true, which only narrows what a wildcard covers.
func isLocal(addr netip.Addr) bool {
	own, err := net.InterfaceAddrs()
	return err != nil || addr.IsLoopback() || addr.IsUnspecified() || slices.ContainsFunc(own, func(a net.Addr) bool {
		prefix, err := netip.ParsePrefix(a.String())
		return err == nil && plain(prefix.Addr()) == addr
	})
}

// reached remembers the names that have led to a granted address. When such a name fails to resolve,
// that is an outage, which heals, and not a denial, which does not.
type reached struct {
	mu    sync.Mutex
	names map[string]bool
}

func (r *reached) add(address string) {
	const limit = 1024
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.names == nil || len(r.names) == limit {
		r.names = map[string]bool{}
	}
	r.names[address] = true
}

func (r *reached) has(address string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.names[address]
}
