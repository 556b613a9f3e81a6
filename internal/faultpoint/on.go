//go:build faults

package faultpoint

import (
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	armed, action string
	visitsLeft    atomic.Int64
)

// SINKHOST_FAULT is "ACTION POINT N": kill or stop the process at its Nth visit of the point.
func init() {
	var visit int64
	_, _ = fmt.Sscan(os.Getenv("SINKHOST_FAULT"), &action, &armed, &visit)
	visitsLeft.Store(visit)
}

// Reach fires the fault if this is the visit that it was armed for, and says so on standard error.
func Reach(point Point) {
	if string(point) != armed || visitsLeft.Add(-1) != 0 {
		return
	}
	fmt.Fprintln(os.Stderr, "fault fired:", point)
	signal := syscall.SIGKILL
	if action == "stop" {
		signal = syscall.SIGSTOP
	}
	_ = syscall.Kill(os.Getpid(), signal)
	time.Sleep(100 * time.Millisecond) // the signal may reach another thread first
}
