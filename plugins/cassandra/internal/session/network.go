package session

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/sdk"
)

// network dials for one session. It keeps the errors, which the driver only logs or turns into text.
type network struct {
	options Options
	// names has the contact points by the IP address and port that they led to.
	names map[string]string

	mu     sync.Mutex
	open   map[*conn]bool
	closed bool
	// lasting is the first failure that waiting will not mend, and passing the last of the others.
	lasting, passing error
	// elsewhere is the datacenter of a node that was passed over for it.
	elsewhere string
	// reached has the usable nodes that the driver has logged in to, by address. One is nil once it has a pipe.
	reached map[string]*gocql.HostInfo
}

func newNetwork(o Options) *network {
	return &network{options: o, names: map[string]string{}, open: map[*conn]bool{}, reached: map[string]*gocql.HostInfo{}}
}

// resolve returns the IP addresses of the contact points that answer. Given a name, the driver would look it up itself.
func (n *network) resolve(ctx context.Context) (addresses []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var dials sync.WaitGroup
	for _, contact := range n.options.Contacts {
		dials.Go(func() {
			c, err := sdk.Dialer{}.DialContext(ctx, "tcp", contact)
			if n.note(err); err != nil {
				return
			}
			defer c.Close()
			n.mu.Lock()
			defer n.mu.Unlock()
			n.names[c.RemoteAddr().String()], addresses = contact, append(addresses, c.RemoteAddr().String())
		})
	}
	if dials.Wait(); n.lasting != nil || len(addresses) == 0 {
		return nil, cmp.Or(n.lasting, n.passing)
	}
	return addresses, nil
}

// DialHost reaches a contact point by its name, which is what the grant and the certificate have.
func (n *network) DialHost(ctx context.Context, host *gocql.HostInfo) (*gocql.DialedHost, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	address := host.ConnectAddressAndPort()
	dialled, err := sdk.Dialer{TLS: n.options.TLS}.DialContext(ctx, "tcp", cmp.Or(n.names[address], address))
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: dialled, network: n}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil, errors.Join(net.ErrClosed, dialled.Close())
	}
	n.open[c] = true
	return &gocql.DialedHost{Conn: c, DisableCoalesce: true}, nil
}

// Accept implements gocql.HostFilter.
func (n *network) Accept(host *gocql.HostInfo) bool {
	if datacenter := host.DataCenter(); datacenter != n.options.Datacenter {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.elsewhere = datacenter
		return false
	}
	return n.options.DiscoverPeers || n.isContact(host)
}

// isContact ignores the port, which the driver does not keep for the node that it asks about the others.
func (n *network) isContact(host *gocql.HostInfo) bool {
	for address := range n.names {
		if ip, _, _ := net.SplitHostPort(address); ip == host.ConnectAddress().String() {
			return true
		}
	}
	return false
}

// ObserveConnect implements gocql.ConnectObserver.
func (n *network) ObserveConnect(attempt gocql.ObservedConnect) {
	address := attempt.Host.ConnectAddressAndPort()
	if attempt.Err != nil {
		n.note(explainConnect(address, attempt.Err))
	} else if attempt.Host.DataCenter() != "" && n.Accept(attempt.Host) { // a contact point has none at first
		n.mu.Lock()
		defer n.mu.Unlock()
		if _, known := n.reached[address]; !known {
			n.reached[address] = attempt.Host
		}
	}
}

// takeReached returns the nodes that have no pipe yet.
func (n *network) takeReached() (hosts []*gocql.HostInfo) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for address, host := range n.reached {
		if host != nil {
			hosts, n.reached[address] = append(hosts, host), nil
		}
	}
	return hosts
}

// forget leaves a node that got no pipe until the driver reaches it again.
func (n *network) forget(host *gocql.HostInfo, err error) {
	n.note(explainConnect(host.ConnectAddressAndPort(), err))
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.reached, host.ConnectAddressAndPort())
}

func (n *network) note(err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if abi.KindOf(err) == abi.Retryable {
		n.passing = err
	} else if n.lasting == nil {
		n.lasting = err
	}
}

// refused returns why a node cannot be used although it may be up. Going on with the others would hide
// that until they fail.
func (n *network) refused() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.lasting
}

// explain returns why the driver made no session.
func (n *network) explain(err error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.lasting == nil && n.passing == nil && n.elsewhere != "" {
		return abi.Errorf(abi.InvalidConfig, `property "cassandra.datacenter" is %q, but the node is in %q`, n.options.Datacenter, n.elsewhere)
	}
	return cmp.Or(n.lasting, n.passing, abi.Errorf(abi.Retryable, "%w", err))
}

func (n *network) anyClosed() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for c := range n.open {
		if sandboxed, ok := c.Conn.(interface{ PeerClosed() bool }); ok && sandboxed.PeerClosed() {
			return true
		}
	}
	return false
}

func (n *network) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	for c := range n.open {
		_ = c.Conn.Close()
	}
}
