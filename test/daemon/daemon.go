// Package daemon runs the throwaway servers of tests and benchmarks: a process on loopback that can be
// killed and started again, and that does not outlive the one that started it.
package daemon

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/sinkhost/sinkhost/test/child"
)

// ErrNotInstalled is the error of Installed.
var ErrNotInstalled = errors.New("the server is not installed")

// Installed returns the folder .cache/NAME of the checkout, if scripts/NAME.sh has put the named file there.
func Installed(name, file string) (string, error) {
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		home := filepath.Join(dir, ".cache", name)
		if _, err := os.Stat(filepath.Join(home, file)); err == nil {
			return home, nil
		}
	}
	return "", errors.Join(fmt.Errorf("%w in .cache/%s; run `make test` or scripts/%[2]s.sh", ErrNotInstalled, name), err)
}

// FreeAddresses sets each to another HOST:PORT on loopback. Someone else may take one before the server
// does, so a first start is worth a second try.
func FreeAddresses(addresses ...*string) error {
	for _, address := range addresses {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer listener.Close()
		*address = listener.Addr().String()
	}
	return nil
}

// Listening reports whether every address takes a connection.
func Listening(addresses ...string) error {
	for _, address := range addresses {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		_ = conn.Close()
	}
	return nil
}

// Process is a server that runs in Dir. Start, Crash and Close must not overlap.
type Process struct {
	// Dir is the working folder, which gets the file "log".
	Dir string
	// Command returns a new command for each start.
	Command func() *exec.Cmd
	// Ready is asked until it returns nil.
	Ready func() error

	process *os.Process
	exited  chan struct{}
}

// Start starts a stopped server and waits until it is ready.
func (p *Process) Start() error {
	log, err := os.OpenFile(filepath.Join(p.Dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := p.Command()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	// Its own process group keeps Ctrl-C from reaching it before its clients have finished.
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setpgid = p.Dir, log, log, true
	if p.exited, err = child.Start(cmd, syscall.SIGKILL, func() { _ = cmd.Wait() }); err != nil {
		return err
	}
	p.process = cmd.Process
	if err := p.awaitReady(); err != nil {
		p.Crash()
		return fmt.Errorf("%s did not start: %w\n%s", filepath.Base(cmd.Path), err, p.Log())
	}
	return nil
}

func (p *Process) awaitReady() error {
	for deadline := time.After(4 * time.Minute); ; {
		err := p.Ready()
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return errors.New("it exited")
		case <-deadline:
			return err
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Crash sends the server SIGKILL and waits. It does nothing to a stopped one.
func (p *Process) Crash() {
	if p.process != nil {
		_ = p.process.Kill()
		<-p.exited
		p.process = nil
	}
}

// Close stops the server and removes its folder.
func (p *Process) Close() error {
	p.Crash()
	return os.RemoveAll(p.Dir)
}

// Log returns the end of what the server has printed.
func (p *Process) Log() string {
	text, _ := os.ReadFile(filepath.Join(p.Dir, "log")) // without a log there is nothing to show
	return string(text[max(0, len(text)-8192):])
}
