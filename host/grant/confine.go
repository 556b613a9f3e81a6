package grant

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
)

// Binding is the addresses that a secret is meant for.
type Binding struct {
	secret string
	rules  []netRule
}

// Bind reads HOST:PORT rules, as in Config.Net.
func Bind(secret string, addresses []string) (*Binding, error) {
	b := &Binding{secret: secret}
	for _, text := range addresses {
		rules, err := parseNetRule(text)
		if err != nil {
			return nil, fmt.Errorf("%q: %w", text, err)
		}
		b.rules = append(b.rules, rules...)
	}
	return b, nil
}

// Confine returns the grants of an instance that holds secrets: those that every binding allows too.
func (g *Grants) Confine(bindings ...*Binding) *Grants {
	confined := *g
	confined.bindings = slices.Concat(g.bindings, bindings)
	return &confined
}

// checkBindings runs before a name is resolved, since the look-up itself could carry the secret away.
// So a name passes only a rule of names, and an address only a rule of addresses.
func (g *Grants) checkBindings(address, host string, port uint16) error {
	name := normalName(host)
	addr, err := netip.ParseAddr(host)
	if name == "localhost" {
		addr, err = netip.AddrFrom4([4]byte{127, 0, 0, 1}), nil
	}
	for _, b := range g.bindings {
		if !slices.ContainsFunc(b.rules, func(r netRule) bool {
			return r.hasPort(port) && (err == nil && r.prefix.Contains(plain(addr)) || err != nil && r.hasName(name))
		}) {
			return abi.Errorf(abi.Denied, "address %.300s is not granted to a connector that holds the secret %q; allow it with that secret's addresses", address, b.secret)
		}
	}
	return nil
}
