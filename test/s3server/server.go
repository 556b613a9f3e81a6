// Package s3server runs a throwaway MinIO on loopback, from what scripts/s3.sh installs.
package s3server

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/daemon"
)

// What every server has.
const (
	AccessKey = "sinkhost-test"
	SecretKey = "open/sesame+1234"
	Region    = "eu-west-1"
	Bucket    = "lake"
)

// Server loses nothing when it is killed.
type Server struct {
	daemon.Process
	// Address speaks HTTP. MinIO cannot speak both, so TLSAddress is a proxy in front of it.
	Address, TLSAddress string
	// CA has signed the certificate of TLSAddress.
	CA *certs.CA

	secure *httptest.Server
}

// Launch starts a new server with an empty Bucket.
func Launch() (*Server, error) {
	home, err := daemon.Installed("s3", "bin/minio")
	if err != nil {
		return nil, err
	}
	s := &Server{CA: certs.NewCA()}
	if s.Dir, err = os.MkdirTemp(scratch(), "sinkhost-s3-"); err != nil {
		return nil, err
	}
	if err = s.launch(home); err != nil { // someone may have taken the port
		err = s.launch(home)
	}
	if err == nil {
		err = errors.Join(s.MakeBucket(Bucket), s.serveTLS())
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) launch(home string) error {
	if err := daemon.FreeAddresses(&s.Address); err != nil {
		return err
	}
	s.Command = func() *exec.Cmd {
		cmd := exec.Command(filepath.Join(home, "bin", "minio"), "server", "--quiet", "--address", s.Address, "--certs-dir", "certs", "data")
		// It has no console, and neither looks for updates nor reports to its makers. CI_CD lets it use the system's disk.
		cmd.Env = []string{
			"HOME=" + s.Dir, "MINIO_ROOT_USER=" + AccessKey, "MINIO_ROOT_PASSWORD=" + SecretKey, "MINIO_SITE_REGION=" + Region,
			"MINIO_BROWSER=off", "MINIO_UPDATE=off", "MINIO_CALLHOME_ENABLE=off", "MINIO_CI_CD=on", "MINIO_SCANNER_SPEED=slowest",
			"MINIO_API_REQUESTS_MAX=1000",
		}
		return cmd
	}
	s.Ready = func() error {
		_, err := s.Do(http.MethodGet, "", nil, nil)
		return err
	}
	return s.Start()
}

func (s *Server) serveTLS() error {
	pair := s.CA.Server()
	certificate, err := tls.X509KeyPair([]byte(pair.Certificate), []byte(pair.Key))
	if err != nil {
		return err
	}
	s.secure = httptest.NewUnstartedServer(s.forwarder())
	s.secure.TLS, s.secure.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{certificate}}, log.New(io.Discard, "", 0)
	s.secure.StartTLS()
	s.TLSAddress = s.secure.Listener.Addr().String()
	return nil
}

func (s *Server) forwarder() http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Address})
	proxy.ErrorLog = log.New(io.Discard, "", 0)
	return proxy
}

// Proxy returns the endpoint of a proxy for injecting faults, which lasts as long as the test. Its handler
// can pass a request on to the server. To lose the answer, it passes an httptest.ResponseRecorder and
// then panics with http.ErrAbortHandler.
func (s *Server) Proxy(t testing.TB, handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) string {
	server := s.forwarder()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, server) }))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

// Endpoint is the URL of Address.
func (s *Server) Endpoint() string { return "http://" + s.Address }

// Addresses are those that a connector needs for every login.
func (s *Server) Addresses() []string { return []string{s.Address, s.TLSAddress} }

// Properties are those with which a table connector reaches the server, and readers do.
func (s *Server) Properties() map[string]string {
	return map[string]string{"s3.endpoint": s.Endpoint(), "s3.region": Region, "s3.access.key": AccessKey, "s3.secret.key": SecretKey}
}

// Close stops the server and removes its files.
func (s *Server) Close() error {
	if s.secure != nil {
		s.secure.Close()
	}
	return s.Process.Close()
}

// scratch returns a folder in memory if one has ample room, or else none. MinIO makes several files and syncs for
// each object, which on a disk is much of the lake tables' tests. Tests kill its process, never the machine.
func scratch() string {
	const memory, ample = "/dev/shm", 8 << 30
	var room syscall.Statfs_t
	if syscall.Statfs(memory, &room) != nil || room.Bavail*uint64(room.Bsize) < ample {
		return ""
	}
	return memory
}
