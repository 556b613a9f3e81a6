// Package pgserver runs a throwaway Postgres for tests, demos and benchmarks. The server has stock
// settings (fsync on, no prepared transactions), SCRAM passwords and TLS, and listens on loopback.
//
// A test package calls Main from its TestMain, and each test calls NewDatabase. Other programs call
// Launch.
package pgserver

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/child"
	"github.com/sinkhost/sinkhost/test/daemon"
)

// Host is the address that every server listens on, and User its superuser.
const (
	Host = "127.0.0.1"
	User = "sinkhost"
)

// Options change a server from the stock one.
type Options struct {
	// Settings are lines for postgresql.conf, such as "wal_level = logical".
	Settings []string
	// HBA are lines for pg_hba.conf. They come before the one that asks everyone for a password.
	HBA []string
	// CertificateHosts replace localhost and 127.0.0.1 as the names in the server's certificate.
	CertificateHosts []string
}

// Server is one Postgres cluster in a temporary folder. Start, Stop, Crash, Restart and Close must
// not overlap.
type Server struct {
	Port     int
	Password string
	// CA signed the server's certificate, and the server trusts it for client certificates.
	CA *certs.CA
	// Bin is the folder of the server's programs.
	Bin string

	dir       string
	owner     *syscall.Credential
	process   *os.Process
	exited    chan struct{}
	databases atomic.Int64
}

// Launch makes a cluster and starts it. The error is ErrNoBinaries if Postgres is not installed.
func Launch(options Options) (*Server, error) {
	s := &Server{Password: rand.Text(), CA: certs.NewCA()}
	var err error
	if s.Bin, err = findBinaries(); err != nil {
		return nil, err
	}
	if s.owner, err = daemon.Unprivileged(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "pgserver-"); err != nil {
		return nil, err
	}
	if err = s.initialize(options); err == nil {
		err = s.startOnFreePort()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// startOnFreePort tries a few times, since another process may take the port before Postgres does.
func (s *Server) startOnFreePort() error {
	for attempt := 1; ; attempt++ {
		listener, err := net.Listen("tcp", Host+":0")
		if err != nil {
			return err
		}
		s.Port = listener.Addr().(*net.TCPAddr).Port
		_ = listener.Close()
		if err := s.Start(); err == nil || attempt == 3 {
			return err
		}
	}
}

// Address returns HOST:PORT.
func (s *Server) Address() string { return net.JoinHostPort(Host, strconv.Itoa(s.Port)) }

// Start starts a stopped server on its old port, and waits until it accepts connections.
func (s *Server) Start() error {
	if s.process != nil {
		return errors.New("the server is already running")
	}
	log, err := os.OpenFile(s.path("log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.command("postgres", "-D", s.path("data"), "-p", strconv.Itoa(s.Port))
	cmd.Stdout, cmd.Stderr = log, log
	exited, err := child.Start(cmd, syscall.SIGQUIT, func() { _ = cmd.Wait() }) // which is an immediate shutdown
	if err != nil {
		return s.explain(err)
	}
	s.process, s.exited = cmd.Process, exited
	if err := s.awaitReady(); err != nil {
		return errors.Join(fmt.Errorf("postgres did not start: %w\n%s", err, s.Log()), s.Crash())
	}
	return nil
}

func (s *Server) awaitReady() error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		conn, err := s.database("postgres").Connect(ctx)
		if err == nil {
			return conn.Close(ctx)
		}
		select {
		case <-s.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return err
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Stop ends all sessions and shuts the server down cleanly. It does nothing to a stopped server.
func (s *Server) Stop() error { return s.signal(syscall.SIGINT) }

// Crash stops the server without a checkpoint, so that the next Start recovers from its log.
func (s *Server) Crash() error { return s.signal(syscall.SIGQUIT) }

// Restart is Stop, then Start.
func (s *Server) Restart() error {
	if err := s.Stop(); err != nil {
		return err
	}
	return s.Start()
}

// Close stops the server and removes its folder.
func (s *Server) Close() error { return errors.Join(s.Crash(), os.RemoveAll(s.dir)) }

func (s *Server) signal(signal syscall.Signal) error {
	if s.process == nil {
		return nil
	}
	process := s.process
	s.process = nil
	if err := process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	select {
	case <-s.exited:
		return nil
	case <-time.After(2 * time.Minute):
		_ = process.Kill()
		<-s.exited
		return fmt.Errorf("postgres ignored the signal %q and was killed", signal)
	}
}

// Log returns the end of the server's log.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.path("log")) // without a log there is nothing to show
	return string(text[max(0, len(text)-8192):])
}

func (s *Server) path(name ...string) string { return filepath.Join(s.dir, filepath.Join(name...)) }

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.Bin, program), args...)
	cmd.Dir = s.dir
	// Its own process group keeps Ctrl-C from reaching the server before its clients have finished.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner, Setpgid: true}
	cmd.Env = []string{"LC_ALL=C"}
	for _, variable := range os.Environ() {
		if !strings.HasPrefix(variable, "PG") && !strings.HasPrefix(variable, "LC_ALL=") {
			cmd.Env = append(cmd.Env, variable)
		}
	}
	return cmd
}
