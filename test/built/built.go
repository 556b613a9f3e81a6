// Package built compiles the binary and the connectors that tests run, from the checkout as it is.
// Each is built once in a process. The results lie in the checkout's ignored cache folder under
// names that follow their contents, so that test processes running side by side can share them.
package built

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sinkhost/sinkhost/host/kit"
	"github.com/sinkhost/sinkhost/host/sandbox"
)

// Root returns the top of the checkout.
var Root = sync.OnceValue(func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("not inside the checkout")
})

// Cache returns the folder in which tests keep compiled WebAssembly.
func Cache() string {
	dir := filepath.Join(Root(), ".cache", "compiled")
	_ = os.MkdirAll(dir, 0o700) // a host does without it
	return dir
}

var results sync.Map

// once builds into a scratch file, and returns the path at which that content is kept as name.
func once(key, name string, build func(output string) error) (string, error) {
	result, _ := results.LoadOrStore(key, sync.OnceValues(func() (string, error) {
		base := filepath.Join(Root(), ".cache", "built")
		if err := os.MkdirAll(base, 0o755); err != nil {
			return "", err
		}
		prune(base)
		return shared(base, key, func() (string, error) { return keep(base, name, build) })
	}))
	return result.(func() (string, error))()
}

// shared lets only the first of the processes with one SINKHOST_TEST_RUN build a key, since Go links anew each time.
func shared(base, key string, build func() (string, error)) (string, error) {
	run := os.Getenv("SINKHOST_TEST_RUN")
	if run == "" {
		return build()
	}
	record, err := os.OpenFile(filepath.Join(base, "run-"+sandbox.Digest([]byte(run + " " + key))[:16]), os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return "", err
	}
	defer record.Close()
	if err := syscall.Flock(int(record.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if path, err := io.ReadAll(record); err != nil || len(path) > 0 {
		return string(path), err
	}
	path, err := build()
	if err == nil {
		_, err = record.WriteString(path)
	}
	return path, err
}

func keep(base, name string, build func(output string) error) (string, error) {
	scratch, err := os.MkdirTemp(base, "scratch-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	if err := build(filepath.Join(scratch, name)); err != nil {
		return "", err
	}
	content, err := os.ReadFile(filepath.Join(scratch, name))
	if err != nil {
		return "", err
	}
	dir := filepath.Join(base, sandbox.Digest(content)[:16])
	_ = os.Rename(scratch, dir) // fails if the same content is there already
	return filepath.Join(dir, name), os.Chtimes(dir, time.Now(), time.Now())
}

func prune(base string) {
	entries, _ := os.ReadDir(base)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 3*time.Hour {
			_ = os.RemoveAll(filepath.Join(base, entry.Name()))
		}
	}
}

// Program builds the main package in a folder of the checkout. Each setting is an environment
// variable, such as CGO_ENABLED=0, or a flag of go build, such as -tags=faults.
func Program(dir string, settings ...string) (string, error) {
	return once(dir+" "+strings.Join(settings, " "), filepath.Base(dir), func(output string) error {
		cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", output)
		cmd.Dir = filepath.Join(Root(), dir)
		cmd.Env = cmd.Environ()
		for _, setting := range settings {
			if strings.HasPrefix(setting, "-") {
				cmd.Args = append(cmd.Args, setting)
			} else {
				cmd.Env = append(cmd.Env, setting)
			}
		}
		if messages, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building %s: %w\n%s", dir, err, messages)
		}
		return nil
	})
}

// Connector builds the connector in a folder of the checkout. The module is alone in its folder,
// which can therefore be given to --plugins.
func Connector(dir string) (string, error) {
	return once(dir, filepath.Base(dir)+".wasm", func(output string) error {
		var messages bytes.Buffer
		if _, err := kit.Build(context.Background(), filepath.Join(Root(), dir), output, &messages); err != nil {
			return fmt.Errorf("building %s: %w\n%s", dir, err, &messages)
		}
		return nil
	})
}
