package daemon

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"testing"
)

// Shared is the one server of a test package, which starts on first use.
type Shared[S io.Closer] struct {
	Launch func() (S, error)

	hooked, started bool
	once            sync.Once
	server          S
	err             error
}

// Main runs a package's tests and then removes the server, if it was started:
//
//	func TestMain(m *testing.M) { os.Exit(shared.Main(m.Run)) }
func (s *Shared[S]) Main(run func() int) int {
	s.hooked = true
	code := run()
	if s.started {
		if err := s.server.Close(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
	}
	return code
}

// Get returns the server. A test that crashes it must not be parallel, and must start it again.
//
// It skips the test under -short, and when the server is not installed unless CI is "true".
func (s *Shared[S]) Get(t testing.TB) S {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a server, which -short leaves out")
	} else if !s.hooked {
		t.Fatal("call the server's Main from this package's TestMain, so that it is removed")
	}
	s.once.Do(func() {
		s.server, s.err = s.Launch()
		s.started = s.err == nil
	})
	switch {
	case errors.Is(s.err, ErrNotInstalled) && os.Getenv("CI") != "true":
		t.Skip(s.err)
	case s.err != nil:
		t.Fatal(s.err)
	}
	return s.server
}
