package kafkaserver

import "syscall"

// endWithParent kills the broker when this process dies, however it dies. Its own process group keeps
// Ctrl-C from reaching it before its clients have finished.
func endWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
