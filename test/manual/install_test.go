package manual_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

var ready = flag.String("dist", "", "for TestPages, the `folder` in which make dist has left one tarball, to save the build")

// release is made once in a run. The clone that it came from is gone by the time that a test sees it.
var release struct {
	once sync.Once
	err  error

	scratch string
	// prefix is where the files of `make install` were moved to, dist has the tarball, and top is that unpacked.
	prefix, dist, top string

	demo     string
	demoErr  error
	demoTook time.Duration
}

// junk is what a maintainer's checkout may hold, and a tarball must not.
var junk = []string{"sdk/rust/target/junk", "sdk/flink/target/junk", "examples/nats/nats.wasm", "examples/nats/sinkhost-data/junk", "examples/webhook/junk.key"}

func install(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("builds and installs the product")
	}
	postgres := pgserver.Shared(t).Bin // or else `make demo` would install one
	release.once.Do(func() { release.err = makeRelease(t, postgres) })
	rig.Must(t, release.err)
}

// environ is that of the tests, without what they and make have added for themselves.
func environ() []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return slices.ContainsFunc([]string{"SINKHOST_", "MAKE", "MFLAGS", "PG", "AWS_", "DOCKER_", "DESTDIR="}, func(start string) bool { return strings.HasPrefix(entry, start) })
	})
	return append(env, "SINKHOST_CACHE="+built.Cache(), "SINKHOST_LISTEN=127.0.0.1:0", "SINKHOST_ADMIN=127.0.0.1:0", "CARGO_NET_OFFLINE=true")
}

func output(dir, program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = dir, environ()
	said, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", cmd, err, said)
	}
	return string(said), err
}

func makeRelease(t *testing.T, postgres string) (err error) {
	r := &release
	if r.scratch, err = os.MkdirTemp("", "sinkhost-manual-"); err != nil {
		return err
	}
	if r.dist = *ready; r.dist == "" {
		r.prefix, r.dist = filepath.Join(r.scratch, "moved"), filepath.Join(r.scratch, "dist")
		if err := build(t, postgres); err != nil {
			return err
		}
	}
	top, err := output(r.scratch, "sh", "-ec", `tar -xzf "$0"/sinkhost-*.tar.gz; cd sinkhost-*/; pwd`, r.dist)
	r.top = strings.TrimSpace(top)
	return err
}

func build(t *testing.T, postgres string) error {
	r := &release
	clone, prefix := filepath.Join(r.scratch, "clone"), filepath.Join(r.scratch, "first prefix")
	timed := func(args ...string) (string, time.Duration, error) {
		start := time.Now()
		said, err := output(clone, "env", append([]string{"SINKHOST_PG_BIN=" + postgres, "GZIP=-1", "make"}, args...)...)
		t.Logf("make %s took %.0f seconds", args[0], time.Since(start).Seconds())
		return said, time.Since(start), err
	}
	err := cloneCheckout(clone)
	for _, name := range junk {
		err = errors.Join(err, write(filepath.Join(clone, name), nil, 0o644))
	}
	if err == nil {
		_, _, err = timed("install", "-j2", "PREFIX="+prefix)
	}
	if err != nil {
		return err
	}
	var demo sync.WaitGroup // it mostly waits, while gzip has a core
	demo.Go(func() { r.demo, r.demoTook, r.demoErr = timed("demo") })
	_, _, err = timed("dist")
	if demo.Wait(); err != nil {
		return err
	}
	return errors.Join(os.Rename(prefix, r.prefix), os.Rename(filepath.Join(clone, "dist"), r.dist), os.RemoveAll(clone))
}

// cloneCheckout includes the changes that are not committed.
func cloneCheckout(clone string) error {
	files, err := unbuilt(built.Root())
	if _, missing := os.Stat(filepath.Join(built.Root(), ".git")); missing == nil {
		var changed string
		changed, err = output(built.Root(), "sh", "-ec",
			`git clone -q . "$0" 2>/dev/null; git diff -z --name-only --no-renames HEAD; git ls-files -z --others --exclude-standard`, clone)
		files = strings.FieldsFunc(changed, func(r rune) bool { return r == 0 })
	}
	for _, name := range files {
		from, to := filepath.Join(built.Root(), name), filepath.Join(clone, name)
		if info, missing := os.Stat(from); missing != nil {
			err = errors.Join(err, os.RemoveAll(to))
		} else if info.Mode().IsRegular() {
			content, readErr := os.ReadFile(from)
			err = errors.Join(err, readErr, write(to, content, info.Mode()))
		}
	}
	if _, missing := os.Stat(filepath.Join(clone, ".git")); missing == nil && err == nil {
		_, err = output(clone, "git", "add", "--all")
	}
	return err
}

func write(path string, content []byte, mode os.FileMode) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, mode))
}
