// Package searchserver runs a throwaway OpenSearch for tests and benchmarks: one node on loopback,
// without logins or TLS. scripts/opensearch.sh installs it.
package searchserver

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/sinkhost/sinkhost/test/daemon"
)

// Server is one node in a temporary folder.
type Server struct {
	daemon.Process
	// Address is HOST:PORT.
	Address string

	owner *syscall.Credential
}

// quickStart suits a server that lives for seconds.
var quickStart = []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}

// Launch makes a server and starts it. Flags for the JVM replace those that make it small and quick to start.
func Launch(flags ...string) (*Server, error) {
	prefix, err := daemon.Installed("opensearch", "installed")
	if err != nil {
		return nil, err
	} else if len(flags) == 0 {
		flags = quickStart
	}
	s := &Server{}
	if s.owner, err = daemon.Unprivileged(); err != nil {
		return nil, err
	}
	if s.Dir, err = os.MkdirTemp("", "searchserver-"); err != nil {
		return nil, err
	}
	if s.owner != nil && !reachable(prefix) {
		if prefix, err = bring(prefix, s.Dir); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	home := filepath.Join(prefix, "libexec", "opensearch")
	s.Command = func() *exec.Cmd {
		cmd := exec.Command(filepath.Join(prefix, "bin", "java"), slices.Concat(flags, javaFlags(home, s.Dir))...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.owner}
		return cmd
	}
	s.Ready = func() error {
		return s.Do(http.MethodGet, "/_cluster/health?wait_for_status=yellow&wait_for_no_initializing_shards=true&timeout=1s", "", nil)
	}
	for range 2 { // another process may take a port before the server does
		if err = s.configure(home); err == nil {
			err = s.Start()
		}
		if err == nil {
			return s, nil
		}
	}
	if s.owner != nil && errors.Is(err, os.ErrPermission) {
		err = fmt.Errorf("%w: OpenSearch does not run as root, so user nobody must be able to reach %s and %s", err, prefix, s.Dir)
	}
	return nil, errors.Join(err, s.Close())
}

// Do sends a request with a JSON body, which may be empty, and decodes the reply unless that is nil.
// Numbers become json.Number. A status other than 2xx is an error.
func (s *Server) Do(method, path, body string, reply any) error {
	request, err := http.NewRequest(method, "http://"+s.Address+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // a kept connection would not survive Crash
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		text, _ := io.ReadAll(response.Body) // the status is the news
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	} else if reply == nil {
		return nil
	}
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	return decoder.Decode(reply)
}
