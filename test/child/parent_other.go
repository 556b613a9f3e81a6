//go:build !linux

package child

import "syscall"

// endWithParent has no such signal to ask for here. Staying in this process's group at least lets Ctrl-C
// reach the child.
func endWithParent(attributes *syscall.SysProcAttr, _ syscall.Signal) { attributes.Setpgid = false }
