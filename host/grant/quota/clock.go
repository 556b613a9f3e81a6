package quota

import (
	"time"

	"golang.org/x/sys/unix"
)

// ThreadTime is the clock for the CPU quota, for a goroutine that is locked to its thread. Time on the
// wall would charge a tenant for its neighbours' load.
func ThreadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now)
	return time.Duration(now.Nano())
}
