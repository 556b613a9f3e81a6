// Package wasi is the part of WASI preview 1 that a connector gets: clocks, randomness, standard
// output, the granted folders, and the sockets that the sandbox opens for it. Both engines use it,
// so that a connector cannot tell them apart.
package wasi

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"time"

	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sandbox/engine"
)

// Module is the module name of the imports.
const Module = "wasi_snapshot_preview1"

// Meter is told how a call spends its time, and what it uses.
type Meter interface {
	// Wait runs block, which may sleep until the channel it is given closes.
	Wait(block func(interrupted <-chan struct{}))
	// Progress notes that a file changed, and Moved that bytes were read or written.
	Progress()
	Moved(n int)
	// End ends the instance, and does not return, unless the refusal of a quota is nil.
	End(refusal error)
	// Store takes room on the disk, or else ends the instance.
	Store(n int64)
	// Denied notes an address or a path that was refused. Any goroutine may call it.
	Denied(denial error)
}

// System is the outside world of one instance.
type System struct {
	grants      *grant.Grants
	folders     *grant.Folders
	account     *quota.Account
	meter       Meter
	descriptors []descriptor
	network     network
	started     time.Time
	denial      error
	deniedPath  string
}

// New returns a system with standard input, output and error, and the root folder, as descriptors
// 0 to 3.
func New(grants *grant.Grants, account *quota.Account, meter Meter, stdout, stderr io.Writer) *System {
	s := &System{grants: grants, folders: grants.Folders(), account: account, meter: meter, started: time.Now()}
	s.descriptors = []descriptor{&stream{}, &stream{stdout}, &stream{stderr}, &folder{path: "/", preopened: true}}
	s.network.ctx, s.network.cancel = context.WithCancel(context.Background())
	s.network.changed = make(chan struct{}, 1)
	return s
}

// TakeDenial returns the latest refusal of a path, which a guest sees only as an errno, and forgets it.
func (s *System) TakeDenial() error {
	denial := s.denial
	s.denial = nil
	return denial
}

// Close closes every descriptor and waits for the sockets' goroutines.
func (s *System) Close() {
	for _, d := range s.descriptors {
		if d != nil {
			_ = s.close(d)
		}
	}
	s.descriptors = nil
	s.folders.Close()
	s.network.close()
}

// Exit is the panic value by which proc_exit ends a call.
type Exit uint32

func (e Exit) Error() string { return fmt.Sprintf("it exited with status %d", uint32(e)) }

// Function is one import. All return an Errno, except proc_exit.
type Function struct {
	Name, Params string
	Call         func(s *System, m engine.Memory, args []uint64) Errno
}

// Functions lists all of preview 1, so that any module links. What is left out fails with ENOSYS.
var Functions = []Function{
	{"args_get", "ii", succeed},
	{"args_sizes_get", "ii", noStrings},
	{"environ_get", "ii", succeed},
	{"environ_sizes_get", "ii", noStrings},
	{"clock_res_get", "ii", clockResGet},
	{"clock_time_get", "iIi", (*System).clockTimeGet},
	{"random_get", "ii", randomGet},
	{"sched_yield", "", succeed},
	{"proc_exit", "i", func(_ *System, _ engine.Memory, a []uint64) Errno { panic(Exit(a[0])) }},
	{"proc_raise", "i", absent},
	{"poll_oneoff", "iiii", (*System).pollOneoff},
	{"fd_advise", "iIIi", succeed},
	{"fd_allocate", "iII", absent},
	{"fd_close", "i", (*System).fdClose},
	{"fd_datasync", "i", (*System).fdSync},
	{"fd_fdstat_get", "ii", (*System).fdFdstatGet},
	{"fd_fdstat_set_flags", "ii", (*System).fdFdstatSetFlags},
	{"fd_fdstat_set_rights", "iII", absent},
	{"fd_filestat_get", "ii", (*System).fdFilestatGet},
	{"fd_filestat_set_size", "iI", (*System).fdFilestatSetSize},
	{"fd_filestat_set_times", "iIIi", absent},
	{"fd_pread", "iiiIi", (*System).fdPread},
	{"fd_prestat_get", "ii", (*System).fdPrestatGet},
	{"fd_prestat_dir_name", "iii", (*System).fdPrestatDirName},
	{"fd_pwrite", "iiiIi", (*System).fdPwrite},
	{"fd_read", "iiii", (*System).fdRead},
	{"fd_readdir", "iiiIi", (*System).fdReaddir},
	{"fd_renumber", "ii", absent},
	{"fd_seek", "iIii", (*System).fdSeek},
	{"fd_sync", "i", (*System).fdSync},
	{"fd_tell", "ii", (*System).fdTell},
	{"fd_write", "iiii", (*System).fdWrite},
	{"path_create_directory", "iii", (*System).pathCreateDirectory},
	{"path_filestat_get", "iiiii", (*System).pathFilestatGet},
	{"path_filestat_set_times", "iiiiIIi", absent},
	{"path_link", "iiiiiii", (*System).pathLink},
	{"path_open", "iiiiiIIii", (*System).pathOpen},
	{"path_readlink", "iiiiii", absent},
	{"path_remove_directory", "iii", (*System).pathRemoveDirectory},
	{"path_rename", "iiiiii", (*System).pathRename},
	{"path_symlink", "iiiii", absent},
	{"path_unlink_file", "iii", (*System).pathUnlinkFile},
	{"sock_accept", "iii", absent},
	{"sock_recv", "iiiiii", (*System).sockRecv},
	{"sock_send", "iiiii", (*System).sockSend},
	{"sock_shutdown", "ii", (*System).sockShutdown},
}

func succeed(*System, engine.Memory, []uint64) Errno { return success }

func absent(*System, engine.Memory, []uint64) Errno { return enosys }

func noStrings(_ *System, m engine.Memory, a []uint64) Errno {
	m.PutUint32(a[0], 0)
	m.PutUint32(a[1], 0)
	return success
}

func randomGet(_ *System, m engine.Memory, a []uint64) Errno {
	_, _ = rand.Read(m.Bytes(a[0], a[1])) // crypto/rand never fails
	return success
}

const (
	clockRealtime  = 0
	clockMonotonic = 1
)

func clockResGet(_ *System, m engine.Memory, a []uint64) Errno {
	if a[0] > clockMonotonic {
		return einval
	}
	m.PutUint64(a[1], 1)
	return success
}

func (s *System) clockTimeGet(m engine.Memory, a []uint64) Errno {
	if a[0] > clockMonotonic {
		return einval
	}
	m.PutUint64(a[2], s.now(a[0]))
	return success
}

func (s *System) now(clock uint64) uint64 {
	if clock == clockRealtime {
		return uint64(time.Now().UnixNano())
	}
	return uint64(time.Since(s.started)) + 1 // Go's runtime takes a clock at 0 for a broken one
}
