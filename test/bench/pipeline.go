package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/rig"
)

// pipeline is a file for `sinkhost run`, and the folder of its state.
type pipeline struct {
	bench *bench
	args  []string
	env   []string
	// program is built beforehand, so that a launch can be timed.
	program string
}

// newPipeline goes into a table. Settings are NAME=VALUE.
func (b *bench) newPipeline(engine string, source, sink map[string]string, settings ...string) pipeline {
	definition := map[string]any{"name": "orders", "source": source, "sink": sink}
	for name, value := range rig.With(map[string]string{}, settings...) {
		definition[name] = value
	}
	file := filepath.Join(b.scratch(), "orders.yaml")
	check(os.WriteFile(file, must(json.Marshal(definition)), 0o600))
	p := pipeline{bench: b, args: []string{
		"run", file, "--engine", engine, "--data", b.scratch(), "--cache", built.Cache(), "--plugins", filepath.Dir(must(built.Connector(rig.Postgres))),
	}}
	p.program, p.env = program(engine + "-" + source["connector"] + source["format"])
	return p
}

// unprofiled is for a launch that is not to replace the profile of another.
func (p pipeline) unprofiled() pipeline {
	p.env = []string{"SINKHOST_PROFILE=" + os.DevNull}
	return p
}

// running is one launch of a pipeline.
type running struct {
	cmd    *exec.Cmd
	began  time.Time
	exited chan struct{}
	// These are set once it has exited. The peak is of its resident memory, in MiB.
	took time.Duration
	peak float64
	err  error
}

func (p pipeline) start(more ...string) *running {
	var output bytes.Buffer
	r := &running{cmd: exec.CommandContext(p.bench.ctx, p.program, append(p.args, more...)...), began: time.Now(), exited: make(chan struct{})}
	r.cmd.Env, r.cmd.Stdout, r.cmd.Stderr = append(r.cmd.Environ(), p.env...), &output, &output
	check(r.cmd.Start())
	waited := make(chan error)
	go func() { waited <- r.cmd.Wait() }()
	go func() {
		defer close(r.exited)
		// The peak is watched, since what wait4 reports starts from the memory of this process.
		for watch := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-watch:
				peak, _ := memoryOf(r.cmd.Process.Pid, "VmHWM") // fails once it has ended
				r.peak = max(r.peak, peak)
			case err := <-waited:
				if r.took = time.Since(r.began); err != nil {
					r.err = fmt.Errorf("sinkhost run: %w\n%s", err, &output)
				}
				return
			}
		}
	}()
	return r
}

func (r *running) wait() {
	<-r.exited
	check(r.err)
}

// interrupt is Ctrl-C.
func (r *running) interrupt() {
	_ = r.cmd.Process.Signal(os.Interrupt) // wait says why it has ended already
	r.wait()
}

func (r *running) kill() {
	_ = r.cmd.Process.Kill()
	<-r.exited
}

// until asks at intervals, for as long as the pipeline runs.
func (r *running) until(every time.Duration, done func() bool) {
	for deadline := time.After(10 * time.Minute); !done(); {
		select {
		case <-r.exited:
			check(fmt.Errorf("the pipeline ended before its rows arrived: %w", r.err))
		case <-deadline:
			check(fmt.Errorf("the rows did not arrive within %s", time.Since(r.began).Round(time.Second)))
		case <-time.After(every):
		}
	}
}
