//go:build !linux

package kafkaserver

import "syscall"

// endWithParent has no parent-death signal to ask for here. Staying in this process's group at least
// lets Ctrl-C reach the broker.
func endWithParent() *syscall.SysProcAttr { return nil }
