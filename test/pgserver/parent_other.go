//go:build !linux

package pgserver

import "syscall"

// endWithParent has no parent-death signal to ask for here. Staying in this process's group at
// least lets Ctrl-C reach the server.
func endWithParent(attributes *syscall.SysProcAttr) { attributes.Setpgid = false }
