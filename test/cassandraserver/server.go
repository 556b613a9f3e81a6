// Package cassandraserver runs a throwaway Apache Cassandra for tests and benchmarks: one node on
// loopback that asks for a password. scripts/cassandra.sh installs it.
package cassandraserver

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/daemon"
)

// What every server has. User is its superuser.
const (
	User       = "cassandra"
	Password   = "cassandra"
	Datacenter = "datacenter1"
	Keyspace   = "shop"
)

// Server is one node in a temporary folder. It syncs each write before it answers.
type Server struct {
	daemon.Process
	// Address is HOST:PORT. It takes plain connections, and TLS with a client certificate.
	Address string
	// CA signed the server's certificate, and the server trusts it for client certificates.
	CA *certs.CA
	// Session belongs to User. Each start replaces it.
	Session *gocql.Session
}

// quickStart suits a server that lives for seconds.
var quickStart = []string{"-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}

// Launch makes a server and starts it. Flags for the JVM replace those that make it small and quick to start.
func Launch(flags ...string) (*Server, error) {
	home, err := daemon.Installed("cassandra", "jdk/bin/java")
	if err != nil {
		return nil, err
	} else if len(flags) == 0 {
		flags = quickStart
	}
	s := &Server{CA: certs.NewCA()}
	if s.Dir, err = os.MkdirTemp("", "cassandraserver-"); err != nil {
		return nil, err
	}
	s.Command = func() *exec.Cmd {
		return exec.Command(filepath.Join(home, "jdk", "bin", "java"), slices.Concat(flags, javaFlags(home, s.Dir))...)
	}
	s.Ready = s.logIn
	for range 2 { // another process may take a port before the server does
		if err = s.configure(); err == nil {
			err = s.Start()
		}
		if err == nil {
			err = s.Session.Query("CREATE KEYSPACE " + Keyspace + " WITH replication = {'class': 'NetworkTopologyStrategy', '" + Datacenter + "': 1}").Exec()
			break
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Properties returns those of a sink into a table of Keyspace.
func (s *Server) Properties(table string) map[string]string {
	return map[string]string{
		"cassandra.url": s.Address, "cassandra.datacenter": Datacenter, "cassandra.keyspace": Keyspace, "cassandra.table": table,
		"cassandra.username": User, "cassandra.password": Password,
	}
}

func (s *Server) logIn() (err error) {
	s.logOut()
	if err := daemon.Listening(s.Address); err != nil {
		return err
	}
	cluster := gocql.NewCluster(s.Address)
	cluster.Authenticator = gocql.PasswordAuthenticator{Username: User, Password: Password}
	cluster.ProtoVersion, cluster.NumConns, cluster.Timeout = 4, 1, time.Minute
	cluster.DisableInitialHostLookup, cluster.Metadata.CacheMode = true, gocql.Disabled
	s.Session, err = cluster.CreateSession()
	return err
}

func (s *Server) logOut() {
	if s.Session != nil {
		s.Session.Close()
		s.Session = nil
	}
}

// Close stops the server and removes its folder.
func (s *Server) Close() error {
	s.logOut()
	return s.Process.Close()
}
