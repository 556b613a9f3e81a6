package pgserver

import "syscall"

// endWithParent asks for an immediate shutdown when this process dies, however it dies.
func endWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGQUIT }
