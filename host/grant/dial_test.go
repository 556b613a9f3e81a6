package grant

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
)

// zone is a resolver that asks no one.
type zone map[string]string

func (z zone) resolve(_ context.Context, name string) (found []netip.Addr, err error) {
	for text := range strings.FieldsSeq(z[normalName(name)]) {
		found = append(found, netip.MustParseAddr(text))
	}
	if found == nil {
		return nil, errors.New("no answer")
	}
	return found, nil
}

func newGrants(t *testing.T, rules string, names zone) *Grants {
	t.Helper()
	g, err := New(Config{Net: strings.Fields(rules), OwnPort: func(port uint16) bool { return port == 50051 }, Resolve: names.resolve})
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestAddressRules(t *testing.T) {
	names := zone{
		"localhost": "127.0.0.1 ::1", "pub.a.test": "192.0.2.1", "a.test": "192.0.2.1", "xa.test": "192.0.2.1",
		"private.a.test": "10.0.0.5", "shared.a.test": "100.64.0.1", "loop.a.test": "::ffff:127.0.0.1",
		"link.a.test": "169.254.7.7", "mixed.a.test": "127.0.0.1 192.0.2.1",
	}
	for _, c := range []struct{ rules, address, want string }{
		{"", "127.0.0.1:1", "denied 127.0.0.1:1"},
		{"", "pub.a.test:1", "denied pub.a.test:1"},
		{"127.0.0.1:1", "127.0.0.1:1", "[127.0.0.1:1]"},
		{"127.0.0.1:1", "127.0.0.1:2", "denied 127.0.0.1:2"},
		{"127.0.0.1:1", "[::ffff:127.0.0.1]:1", "[127.0.0.1:1]"},
		{"127.0.0.1:1", "localhost:1", "[127.0.0.1:1]"},
		{"127.0.0.1:1", "unknown.test:1", "denied unknown.test:1"},
		{"localhost:*", "LOCALHOST.:7", "[127.0.0.1:7 [::1]:7]"},
		{"10.0.0.0/8:1", "private.a.test:1", "[10.0.0.5:1]"},
		{"10.0.0.0/8:1", "11.0.0.1:1", "denied 11.0.0.1:1"},
		{"[2001:db8::/32]:1", "[2001:db8::1]:1", "[[2001:db8::1]:1]"},
		{"private.a.test:1", "private.a.test:1", "[10.0.0.5:1]"},
		{"private.a.test:1", "10.0.0.5:1", "denied 10.0.0.5:1"},
		{"loop.a.test:1", "loop.a.test:1", "denied 127.0.0.1:1"},
		{"link.a.test:1", "link.a.test:1", "denied 169.254.7.7:1"},
		{"mixed.a.test:1", "mixed.a.test:1", "[192.0.2.1:1]"},
		{"unknown.test:1", "unknown.test:1", "retryable"},
		{"*.a.test:1", "pub.a.test:1", "[192.0.2.1:1]"},
		{"*.a.test:1", "a.test:1", "denied a.test:1"},
		{"*.a.test:1", "xa.test:1", "denied xa.test:1"},
		{"*.a.test:1", "private.a.test:1", "denied 10.0.0.5:1"},
		{"*.a.test:1", "shared.a.test:1", "denied 100.64.0.1:1"},
		{"*:*", "private.a.test:1", "[10.0.0.5:1]"},
		{"*:*", "link.a.test:1", "denied 169.254.7.7:1"},
		{"*:*", "[::ffff:169.254.7.7]:1", "denied [::ffff:169.254.7.7]:1"},
		{"*:*", "[fe80::1]:1", "denied [fe80::1]:1"},
		{"*:*", "0.0.0.0:1", "denied 0.0.0.0:1"},
		{"169.254.7.7:1", "169.254.7.7:1", "[169.254.7.7:1]"},
		{"*:* localhost:* 127.0.0.0/8:50051", "127.0.0.1:50051", "denied 127.0.0.1:50051"},
		{"0.0.0.0:*", "0.0.0.0:50051", "denied 0.0.0.0:50051"},
		{"*:*", "198.51.100.77:50051", "[198.51.100.77:50051]"},
		{"127.0.0.1:50051", "127.0.0.1:50051", "[127.0.0.1:50051]"},
		{"*:*", "a.test", "invalid_config"},
		{"*:*", "a.test:0", "invalid_config"},
		{"*:*", ":1", "invalid_config"},
		{"*:*", "a b:1", "invalid_config"},
	} {
		allowed, err := newGrants(t, c.rules, names).addresses(t.Context(), c.address)
		got := fmt.Sprint(allowed)
		if err != nil {
			_, proposed, _ := strings.Cut(err.Error(), "--allow-net")
			if got = string(abi.KindOf(err)) + proposed; proposed != "" {
				if _, err := newGrants(t, c.rules+proposed, names).addresses(t.Context(), c.address); abi.KindOf(err) == abi.Denied && c.address != "unknown.test:1" {
					t.Errorf("%s is denied even with the proposed%s", c.address, proposed)
				}
			}
		}
		if got != c.want {
			t.Errorf("%s under %q: got %s, want %s", c.address, c.rules, got, c.want)
		}
	}
}

func TestNamesAreCheckedAtEveryConnect(t *testing.T) {
	names := zone{}
	g := newGrants(t, "10.0.0.0/8:1", names)
	for _, step := range []struct {
		answer string
		want   abi.ErrorKind
	}{{"", abi.Denied}, {"10.0.0.5", ""}, {"", abi.Retryable}, {"192.0.2.1", abi.Denied}} {
		names["db.test"] = step.answer
		if _, err := g.addresses(t.Context(), "db.test:1"); (err == nil) != (step.want == "") || err != nil && abi.KindOf(err) != step.want {
			t.Errorf("with the answer %q: got %v, want %q", step.answer, err, step.want)
		}
	}
}

func TestDialByName(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := strings.Replace(listener.Addr().String(), "127.0.0.1", "db.test", 1)
	g := newGrants(t, listener.Addr().String(), zone{"db.test": "127.0.0.1"})
	conn, err := g.Dial(t.Context(), address, &abi.KeepAlive{IdleSeconds: 1, IntervalSeconds: 1, Count: 1})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = conn.Close(), listener.Close()
	if _, err := g.Dial(t.Context(), address, nil); abi.KindOf(err) != abi.Retryable || !strings.Contains(err.Error(), address) {
		t.Errorf("a refused connection gives %v", err)
	}
}

func TestBadRules(t *testing.T) {
	for _, rule := range []string{"", "db", "db:", ":1", "db:0", "db:65536", "::1:1", "a*b:1", "*.:1", "10.0.0.0/33:1", "http://db:1"} {
		if _, err := New(Config{Net: []string{rule}}); err == nil || !strings.Contains(err.Error(), "--allow-net") {
			t.Errorf("rule %q: %v", rule, err)
		}
	}
}
