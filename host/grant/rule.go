package grant

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// netRule grants either names or addresses.
type netRule struct {
	name   string // an exact name, or a suffix that starts with a dot
	prefix netip.Prefix
	port   uint16 // 0 for any
}

func parseNetRule(text string) ([]netRule, error) {
	host, portText, err := net.SplitHostPort(text)
	if err != nil || host == "" {
		return nil, errors.New("write HOST:PORT, such as 127.0.0.1:5432, db.example.com:5432 or [::1]:*")
	}
	var port uint16
	if portText != "*" {
		if port, err = parsePort(portText); err != nil {
			return nil, err
		}
	}
	ranges := func(texts ...string) (rules []netRule) {
		for _, t := range texts {
			rules = append(rules, netRule{prefix: netip.MustParsePrefix(t), port: port})
		}
		return rules
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		addr = plain(addr)
		return []netRule{{prefix: netip.PrefixFrom(addr, addr.BitLen()), port: port}}, nil
	}
	if prefix, err := netip.ParsePrefix(host); err == nil {
		return []netRule{{prefix: prefix.Masked(), port: port}}, nil
	}
	switch name := normalName(host); {
	case host == "*":
		return ranges("0.0.0.0/0", "::/0"), nil
	case name == "localhost":
		return ranges("127.0.0.1/32", "::1/128"), nil
	case strings.HasPrefix(name, "*.") && isName(name[2:]):
		return []netRule{{name: name[1:], port: port}}, nil
	case isName(name):
		return []netRule{{name: name, port: port}}, nil
	}
	return nil, errors.New("the host must be a name, *.domain, an IP address, a CIDR range or *")
}

func parsePort(text string) (uint16, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil || port == 0 {
		return 0, errors.New("the port must be a number from 1 to 65535")
	}
	return uint16(port), nil
}

func normalName(host string) string { return strings.TrimSuffix(strings.ToLower(host), ".") }

func isName(name string) bool {
	return name != "" && name[0] != '.' && len(name) <= 253 && !strings.ContainsFunc(name, func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789-_.", r)
	})
}

// plain gives an address one spelling, so that ::ffff:127.0.0.1 cannot pass for something else.
func plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }

func (r netRule) hasPort(port uint16) bool { return r.port == 0 || r.port == port }

func (r netRule) hasName(name string) bool {
	return r.name != "" && (r.name == name || r.name[0] == '.' && strings.HasSuffix(name, r.name))
}

// sharedRange is private in effect: carriers, VPNs and some clouds' own services use it.
var sharedRange = netip.MustParsePrefix("100.64.0.0/10")

// covers reports whether the rule allows the address that name led to. Whoever controls a name
// controls its addresses, so a name never reaches into this machine, and a wildcard name reaches
// public addresses only.
func (r netRule) covers(name string, to netip.AddrPort, ownPort bool) bool {
	addr := to.Addr()
	special := addr.IsLinkLocalUnicast() || addr.IsUnspecified() || addr.IsMulticast()
	switch {
	case !r.hasPort(to.Port()):
		return false
	case r.name == "" && r.prefix.IsSingleIP():
		return r.prefix.Addr() == addr && (!ownPort || r.port != 0)
	case special || ownPort:
		return false
	case r.name == "":
		return r.prefix.Contains(addr)
	default:
		return r.hasName(name) && !addr.IsLoopback() && (r.name == name || !addr.IsPrivate() && !sharedRange.Contains(addr))
	}
}
