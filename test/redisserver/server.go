// Package redisserver runs throwaway Redis servers and clusters on loopback, from what scripts/redis.sh installs.
package redisserver

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/daemon"
)

// Password is the default user's.
const Password = "open-sesame"

// Server writes its log of commands before it answers, so it loses nothing when it is killed.
type Server struct {
	daemon.Process
	// TLSAddress checks a client's certificate if one is shown.
	Address, TLSAddress string
	// CA has signed the server's certificate, and is trusted for those of clients.
	CA     *certs.CA
	Client *redis.Client

	// busAddress is where the other nodes of a cluster reach it.
	busAddress string
}

// Launch starts a new server. Settings are further arguments, such as "--appendonly", "no".
func Launch(settings ...string) (*Server, error) {
	logging.Disable()
	home, err := daemon.Installed("redis", "redis-server")
	if err != nil {
		return nil, err
	}
	s := &Server{CA: certs.NewCA()}
	if s.Dir, err = os.MkdirTemp("", "sinkhost-redis-"); err != nil {
		return nil, err
	}
	pair := s.CA.Server()
	for name, text := range map[string]string{"ca.pem": s.CA.PEM, "cert.pem": pair.Certificate, "key.pem": pair.Key} {
		err = errors.Join(err, os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600))
	}
	if err == nil {
		if err = s.launch(home, settings); err != nil { // someone may have taken a port
			err = s.launch(home, settings)
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func port(address string) string {
	_, port, _ := net.SplitHostPort(address) // FreeAddresses gives valid ones
	return port
}

func (s *Server) launch(home string, settings []string) error {
	if err := daemon.FreeAddresses(&s.Address, &s.TLSAddress, &s.busAddress); err != nil {
		return err
	}
	args := append([]string{
		"--bind", "127.0.0.1", "--port", port(s.Address), "--cluster-port", port(s.busAddress), "--requirepass", Password, "--masterauth", Password,
		"--tls-port", port(s.TLSAddress), "--tls-ca-cert-file", "ca.pem", "--tls-cert-file", "cert.pem", "--tls-key-file", "key.pem", "--tls-auth-clients", "optional",
		"--save", "", "--appendonly", "yes", "--repl-diskless-sync-delay", "0",
	}, settings...)
	s.Command = func() *exec.Cmd {
		cmd := exec.Command(filepath.Join(home, "redis-server"), args...)
		cmd.Env = daemon.Environ(home)
		return cmd
	}
	s.Client = redis.NewClient(&redis.Options{Addr: s.Address, Password: Password, Protocol: 2})
	s.Ready = func() error {
		if err := daemon.Listening(s.Address); err != nil {
			return err
		}
		// Any other refusal, as of a server with its own password, shows that it is up.
		err := s.Client.Ping(context.Background()).Err()
		if _, answered := errors.AsType[redis.Error](err); answered && !redis.IsLoadingError(err) {
			return nil
		}
		return err
	}
	return s.Start()
}

// URL has the password.
func (s *Server) URL() string { return "redis://:" + Password + "@" + s.Address + "/" }

// Close stops the server and removes its files.
func (s *Server) Close() error {
	if s.Client != nil {
		_ = s.Client.Close()
	}
	return s.Process.Close()
}
