package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/manifest"
)

// A compiler can be neither interrupted nor limited, and a few kilobytes can keep it busy for hours.
// So a stranger's module is first compiled by a child process, which can be killed. That fills the
// cache; and without one, it shows that the host's own compiler will finish.

// rehearsalVariable holds, in that child, the engine's name and the cache's folder.
const rehearsalVariable = "SINKHOST_REHEARSAL"

// Budget is what one compilation may take.
type Budget struct {
	Memory int64
	CPU    time.Duration
}

// Rehearse compiles a module in a copy of this program, which must call ActIfRehearsing as it starts.
// It fails only if the budget runs out or the child does: Compile reports what is wrong with a module.
func (r *Runtime) Rehearse(ctx context.Context, wasm []byte, budget Budget) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	self := "/proc/self/exe" // which is still this program after an upgrade has replaced its file
	if _, err := os.Stat(self); err != nil {
		self, _ = os.Executable()
	}
	var report bytes.Buffer
	child := exec.CommandContext(ctx, self)
	child.Env, child.Stderr = []string{rehearsalVariable + "=" + r.name + " " + r.cacheDir}, &report
	input, err := child.StdinPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return fmt.Errorf("starting a compiler: %w", err)
	}
	exited := make(chan error)
	go func() {
		_, _ = fmt.Fprintln(input, len(wasm))
		_, _ = input.Write(wasm) // it stays open, and its end tells the child that the host has died
		exited <- child.Wait()
	}()
	for {
		select {
		case err := <-exited:
			if err != nil {
				first, _, _ := strings.Cut(report.String(), "\n")
				return cmp.Or(context.Cause(ctx), abi.Errorf(abi.InvalidConfig, "the compiler failed: %w: %.300s", err, first))
			}
			return nil
		case <-time.After(20 * time.Millisecond):
			if err := budget.check(child.Process.Pid); err != nil {
				stop(err)
			}
		}
	}
}

func (b Budget) check(pid int) error {
	const userTime, systemTime, residentPages, tick = 11, 12, 21, 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= residentPages {
		return nil
	}
	number := func(i int) int64 {
		n, _ := strconv.ParseInt(fields[i], 10, 64)
		return n
	}
	switch {
	case number(residentPages)*int64(os.Getpagesize()) > b.Memory:
		return abi.Errorf(abi.Exhausted, "compiling the module takes more than %d MiB (quota memory)", b.Memory>>20)
	case time.Duration(number(userTime)+number(systemTime))*tick > b.CPU:
		return abi.Errorf(abi.Exhausted, "compiling the module takes more than %s of CPU, which is the limit for its size", b.CPU)
	}
	return nil
}

// ActIfRehearsing does not return in a child of Rehearse.
func ActIfRehearsing() {
	name, cacheDir, rehearsing := strings.Cut(os.Getenv(rehearsalVariable), " ")
	if !rehearsing {
		return
	}
	if err := act(name, cacheDir); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func act(name, cacheDir string) error {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // if memory runs out, this goes before the host
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_ = syscall.Setpriority(syscall.PRIO_PROCESS, id, 5)
	}
	var size int
	if _, err := fmt.Fscanln(os.Stdin, &size); err != nil {
		return err
	}
	wasm := make([]byte, size)
	_, err := io.ReadFull(os.Stdin, wasm)
	r, startErr := NewRuntime(name, cacheDir)
	if err := errors.Join(err, startErr); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(1)
	}()
	_, _ = r.engine.Compile(wasm, manifest.CodeDigest(wasm))
	return nil
}
