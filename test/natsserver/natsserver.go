// Package natsserver runs throwaway NATS servers on loopback, from what scripts/nats.sh installs.
package natsserver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/daemon"
)

// Lines for a configuration.
const (
	JetStream = `jetstream { store_dir: "store" }`
	// TLS demands it of every client, and MutualTLS also a certificate from the server's CA.
	TLS       = `tls { cert_file: "cert.pem", key_file: "key.pem", timeout: 60 }`
	MutualTLS = `tls { cert_file: "cert.pem", key_file: "key.pem", timeout: 60, ca_file: "ca.pem", verify: true }`
)

// Server keeps its streams when it is killed and started again.
type Server struct {
	daemon.Process
	Address string
	// CA has signed the server's certificate.
	CA *certs.CA
}

// Launch starts a new server with these lines in its configuration.
func Launch(config ...string) (*Server, error) {
	home, err := daemon.Installed("nats", "nats-server")
	if err != nil {
		return nil, err
	}
	s := &Server{CA: certs.NewCA()}
	if s.Dir, err = os.MkdirTemp("", "sinkhost-nats-"); err != nil {
		return nil, err
	}
	s.Command = func() *exec.Cmd { return exec.Command(filepath.Join(home, "nats-server"), "--config", "nats.conf") }
	s.Ready = func() error { return daemon.Listening(s.Address) }
	if err = s.launch(config); err != nil { // someone may have taken the port
		err = s.launch(config)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) launch(config []string) error {
	if err := daemon.FreeAddresses(&s.Address); err != nil {
		return err
	}
	pair := s.CA.Server()
	for name, text := range map[string]string{
		"ca.pem": s.CA.PEM, "cert.pem": pair.Certificate, "key.pem": pair.Key,
		"nats.conf": fmt.Sprintf("listen: %q\n%s\n", s.Address, strings.Join(config, "\n")),
	} {
		if err := os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	return s.Start()
}
