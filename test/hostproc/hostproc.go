// Package hostproc runs the real sinkhost binary on loopback, for tests, the demo and benchmarks.
package hostproc

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sinkhost/sinkhost/test/child"
)

// Process is a running sinkhost.
type Process struct {
	// Address and Admin are HOST:PORT.
	Address, Admin string

	cmd             *exec.Cmd
	exited, serving chan struct{}
	err             error

	mu  sync.Mutex
	log strings.Builder
}

// Start runs `binary serve` on free ports, which args may override, and waits until it serves.
func Start(binary string, env []string, args ...string) (*Process, error) {
	p, err := Launch(binary, env, append([]string{"serve", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--log-format", "json"}, args...)...)
	if err != nil {
		return nil, err
	}
	select {
	case <-p.serving:
		return p, nil
	case <-p.exited:
		return nil, fmt.Errorf("sinkhost did not start: %w\n%s", p.err, p.Log())
	case <-time.After(time.Minute):
		p.Kill()
		return nil, fmt.Errorf("sinkhost did not start within a minute:\n%s", p.Log())
	}
}

// Launch starts the binary with any arguments. What it prints goes into its log too.
func Launch(binary string, env []string, args ...string) (*Process, error) {
	p := &Process{serving: make(chan struct{})}
	p.cmd = exec.Command(binary, args...)
	p.cmd.Env = append(p.cmd.Environ(), env...)
	stderr, err := p.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	p.cmd.Stdout = p.cmd.Stderr
	p.exited, err = child.Start(p.cmd, syscall.SIGKILL, func() {
		p.follow(stderr)
		p.err = p.cmd.Wait()
	})
	return p, err
}

func (p *Process) follow(stderr io.Reader) {
	for lines := bufio.NewReader(stderr); ; {
		line, err := lines.ReadString('\n')
		p.mu.Lock()
		p.log.WriteString(line)
		p.mu.Unlock()
		var record struct{ Msg, Listen, Admin string }
		if p.Address == "" && json.Unmarshal([]byte(line), &record) == nil && record.Msg == "serving" {
			p.Address, p.Admin = record.Listen, record.Admin
			close(p.serving)
		}
		if err != nil {
			return
		}
	}
}

// Log returns what the process has written to standard error.
func (p *Process) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// ExitCode returns that of a process that has ended, which is -1 after a signal.
func (p *Process) ExitCode() int { return p.cmd.ProcessState.ExitCode() }

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill sends SIGKILL and waits.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Stop shuts the process down gracefully, and reports any exit status but 0.
func (p *Process) Stop() error {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
		return p.err
	case <-time.After(time.Minute):
		p.Kill()
		return errors.New("sinkhost did not stop within a minute")
	}
}
