// Package ociserver runs throwaway OCI registries on loopback, from what scripts/registry.sh installs.
package ociserver

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/daemon"
)

// The login of a guarded server.
const (
	User         = "author"
	Password     = "open-sesame"
	passwordHash = "$2b$04$TK.5nBHrxNwMeX36uC3kmOL23xqZI.qpmu4zPAOlkJRnmdaVxO1xG"
)

// Server is a registry that lasts as long as a test.
type Server struct {
	daemon.Process
	Address string
	// CA is the file of the authority that has signed a guarded server's certificate.
	CA string
}

// Start starts a registry, which if it is guarded has TLS and asks for a login. It skips the test as
// daemon.Shared does.
func Start(t *testing.T, guarded bool) *Server {
	t.Helper()
	home, err := daemon.Installed("registry", "docker-registry")
	if testing.Short() {
		t.Skip("needs a server, which -short leaves out")
	} else if err != nil && os.Getenv("CI") != "true" {
		t.Skip(err)
	}
	s := &Server{Process: daemon.Process{Dir: t.TempDir()}}
	if err == nil {
		if err = s.launch(home, guarded); err != nil { // someone may have taken the port
			err = s.launch(home, guarded)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Crash)
	return s
}

func (s *Server) launch(home string, guarded bool) error {
	err := daemon.FreeAddresses(&s.Address)
	files := map[string]string{"config.yml": fmt.Sprintf("version: 0.1\nstorage: {filesystem: {rootdirectory: %q}}\nhttp:\n  addr: %s\n", s.Dir, s.Address)}
	if guarded {
		ca := certs.NewCA()
		pair := ca.Server()
		files["config.yml"] += "  tls: {certificate: cert.pem, key: key.pem}\nauth: {htpasswd: {realm: test, path: htpasswd}}\n"
		files["ca.pem"], files["cert.pem"], files["key.pem"], files["htpasswd"] = ca.PEM, pair.Certificate, pair.Key, User+":"+passwordHash+"\n"
		s.CA = filepath.Join(s.Dir, "ca.pem")
	}
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600))
	}
	if err != nil {
		return err
	}
	s.Command = func() *exec.Cmd {
		cmd := exec.Command(filepath.Join(home, "docker-registry"), "serve", "config.yml")
		cmd.Env = daemon.Environ(home)
		return cmd
	}
	s.Ready = func() error { return daemon.Listening(s.Address) }
	return s.Start()
}

// Blob returns the file in which the registry keeps the blob or manifest with a SHA-256, in hex.
func (s *Server) Blob(digest string) string {
	return filepath.Join(s.Dir, "docker/registry/v2/blobs/sha256", digest[:2], digest, "data")
}
