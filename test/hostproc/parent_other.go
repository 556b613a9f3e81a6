//go:build !linux

package hostproc

import "syscall"

func dieWithParent() *syscall.SysProcAttr { return nil }
