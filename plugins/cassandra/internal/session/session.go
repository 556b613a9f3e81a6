// Package session connects the driver to a cluster through the host, and gives its errors a kind.
package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sinkhost/sinkhost/abi"
)

const connectTimeout = 10 * time.Second

// Options say where to connect and how.
type Options struct {
	// Contacts are HOST:PORT pairs.
	Contacts           []string
	Datacenter         string
	DiscoverPeers      bool
	Username, Password string
	TLS                *abi.TLS
	Consistency        gocql.Consistency
	Timeout            time.Duration
}

// Session is the driver's. Its goroutines stand still between calls, so they cannot be relied on to
// mend it: replace one that is Broken or has failed.
type Session struct {
	*gocql.Session
	network *network
	// pipes has one for each node that the driver has reached, and turn counts their requests.
	pipes []*pipe
	turn  atomic.Uint64
}

// Connect returns a session that has a connection to at least one node of the datacenter.
func Connect(ctx context.Context, o Options) (*Session, error) {
	n := newNetwork(o)
	cluster := gocql.NewCluster()
	var err error
	if cluster.Hosts, err = n.resolve(ctx); err != nil {
		return nil, err
	}
	cluster.HostDialer, cluster.HostFilter, cluster.ConnectObserver, cluster.RegisteredTypes = n, n, n, rawTypes()
	// Version 5 would add checksums, which are slow in the sandbox.
	cluster.ProtoVersion, cluster.NumConns, cluster.Consistency = 4, 1, o.Consistency
	cluster.Timeout, cluster.ConnectTimeout, cluster.DefaultTimestamp = o.Timeout, connectTimeout, false
	cluster.ReconnectionPolicy = &gocql.ConstantReconnectionPolicy{MaxRetries: 1}
	cluster.Metadata.CacheMode, cluster.Events.DisableSchemaEvents = gocql.Disabled, true
	if o.Username != "" {
		cluster.Authenticator = gocql.PasswordAuthenticator{Username: o.Username, Password: o.Password}
	}
	driver, err := cluster.CreateSession()
	if err != nil {
		n.close()
		return nil, n.explain(err)
	}
	s := &Session{Session: driver, network: n}
	if err := cmp.Or(n.refused(), s.Widen(ctx)); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Widen opens pipes to the nodes that the driver has reached since the last call, and passes over one that
// has gone again. No Execute may be under way.
func (s *Session) Widen(ctx context.Context) error {
	for _, host := range s.network.takeReached() {
		dialled, err := s.network.DialHost(ctx, host)
		if err == nil {
			var p *pipe
			if p, err = openPipe(dialled.Conn, &s.network.options); err == nil {
				s.pipes = append(s.pipes, p)
				continue
			}
		}
		s.network.forget(host, err)
	}
	if len(s.pipes) == 0 {
		return s.network.explain(errors.New("no node of the datacenter takes connections"))
	}
	return s.network.refused()
}

// Execute sends statements as one unlogged batch, to each node in turn. It is safe for concurrent use.
func (s *Session) Execute(statements []*Bound) error {
	return s.pipes[s.turn.Add(1)%uint64(len(s.pipes))].execute(statements)
}

// Broken reports whether a node has closed a connection, or one that joined cannot be used.
func (s *Session) Broken() bool {
	return s.network.refused() != nil || s.network.anyClosed() || slices.ContainsFunc(s.pipes, (*pipe).broken)
}

// Close ends the connections first, so that the driver waits for none of them.
func (s *Session) Close() {
	for _, p := range s.pipes {
		p.close()
	}
	s.network.close()
	s.Session.Close()
}
