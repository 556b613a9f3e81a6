package sandbox_test

import (
	"context"
	"errors"
	"io"
	"net"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
)

func TestCrashEndsOneInstance(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		bystander := r.open(props{"do": "hoard", "count": "1"})
		for part, p := range map[string]props{
			"panic: out of cheese": {"do": "panic", "text": "out of cheese"},
			"exited with status 3": {"do": "exit", "count": "3"},
			"exited with status 0": {"do": "exit"},
			"stack":                {"do": "recurse"},
		} {
			instance := r.open(p)
			for range 2 {
				_, err := r.act(instance)
				if wantError(t, err, abi.Fatal, "sink_barrier", part); !errors.Is(err, sandbox.ErrCrashed) {
					t.Errorf("%v is not a crash", err)
				}
			}
			instance.Close()
			if saw, err := r.act(bystander); err != nil || saw != "1" {
				t.Errorf("after %q another instance says %q, %v", part, saw, err)
			}
		}
		if r.log.count("call drop") != 0 || r.log.count("main.(*probe).panic") != 1 {
			t.Errorf("want the panic's stack and no sink_drop in the log:\n%s", r.log)
		}
	})
}

func TestMemoryCap(t *testing.T) {
	onEachEngine(t, func(t *testing.T, r *rig) {
		r.limits.Memory = 64 << 20
		r.sees(props{"do": "hoard", "count": "32"}, "32")
		r.fails(props{"do": "hoard", "count": "64"}, abi.Exhausted, "64 MiB", "--max-memory")

		r.limits.Memory = 32 << 20
		_, err := r.open(nil).Write(t.Context(), r.ids(make([]int64, 4<<20)...))
		wantError(t, err, abi.Exhausted, "sink_write", "--max-memory")

		r.limits.Memory = 1 << 20
		_, err = probeModule(t, r.engine).Start(t.Context(), r.config())
		wantError(t, err, abi.Exhausted, "starts with", "--max-memory")
	})
}

func TestComputeDeadline(t *testing.T) {
	slowOnEachEngine(t, func(t *testing.T, r *rig) {
		var others sync.WaitGroup
		defer others.Wait()
		// Stopping one instance must not stop another that is computing too.
		dir := t.TempDir()
		r.grants.Dirs = []string{dir}
		bystander := r.open(props{"do": "plod", "count": "2500", "path": filepath.Join(dir, "f")})
		others.Go(func() {
			if saw, err := r.act(bystander); err != nil || saw != "done" {
				t.Errorf("another instance says %q, %v", saw, err)
			}
		})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		others.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
				runtime.GC()
			}
		})
		r.limits.Compute = 2 * time.Second
		r.fails(props{"do": "spin"}, abi.Exhausted, "sink_barrier", "--call-timeout")
		if r.log.count("about to spin") != 1 {
			t.Error("what the guest printed is lost")
		}
	})
}

func TestWaitingIsNotComputing(t *testing.T) {
	slowOnEachEngine(t, func(t *testing.T, r *rig) {
		r.limits.Compute, r.limits.Stall = 2*time.Second, 2500*time.Millisecond
		_, err := r.do(props{"do": "sleep", "count": "3600000"})
		if wantError(t, err, abi.OutcomeUnknown, "commit.timeout"); !errors.Is(err, sandbox.ErrStalled) {
			t.Errorf("%v is not a stall", err)
		}
	})
}

func TestProgressExtendsTheDeadlines(t *testing.T) {
	slowOnEachEngine(t, func(t *testing.T, r *rig) {
		dir := t.TempDir()
		r.grants.Dirs, r.limits.Compute, r.limits.Stall = []string{dir}, 2*time.Second, 2*time.Second
		r.sees(props{"do": "plod", "count": "2500", "path": filepath.Join(dir, "f")}, "done")
	})
}

// silent returns a server that never answers, and a context that ends once it has heard a byte.
func (r *rig) silent() (address string, heard context.Context) {
	heard, cancel := context.WithCancel(r.t.Context())
	r.t.Cleanup(cancel)
	return r.serve(func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 1))
		cancel()
		_, _ = io.Copy(io.Discard, conn)
	}), heard
}

func TestCancelledCallIsStillDropped(t *testing.T) {
	slowOnEachEngine(t, func(t *testing.T, r *rig) {
		address, ctx := r.silent()
		instance := r.open(props{"do": "listen", "address": address, "text": "x"})
		_, err := instance.Barrier(ctx, abi.Epoch{})
		wantError(t, err, abi.Fatal, "the host closed the connection")
		if instance.Close(); r.log.count("call drop") != 1 {
			t.Error("sink_drop did not run")
		}
	})
}

func TestCancellationReachesABlockedIdleCall(t *testing.T) {
	slowOnEachEngine(t, func(t *testing.T, r *rig) {
		address, ctx := r.silent()
		instance := r.open(props{"idle": "10", "on_idle": "listen", "address": address, "text": "x"})
		<-ctx.Done()
		_, err := instance.Barrier(ctx, abi.Epoch{})
		check(t, err) // and not the stall of the idle call
	})
}

func TestCancellationStopsAGuestThatIgnoresIt(t *testing.T) {
	slowOnEachEngine(t, func(t *testing.T, r *rig) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := r.open(props{"do": "sleep", "count": "3600000"}).Barrier(ctx, abi.Epoch{})
		if wantError(t, err, abi.OutcomeUnknown, "stopped"); !errors.Is(err, context.Canceled) {
			t.Errorf("%v does not name the cancellation", err)
		}
	})
}
