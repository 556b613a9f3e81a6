// Package child starts processes that do not outlive the one that runs the tests.
package child

import (
	"os/exec"
	"runtime"
	"syscall"
)

// Start starts a command that gets a signal when this process dies, however it dies. The channel closes
// once wait has returned, which is to wait for the command.
func Start(cmd *exec.Cmd, signal syscall.Signal, wait func()) (exited chan struct{}, err error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	endWithParent(cmd.SysProcAttr, signal)
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// The signal is sent when the starting thread ends, so that thread must stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		if started <- err; err == nil {
			wait()
		}
	}()
	return exited, <-started
}
