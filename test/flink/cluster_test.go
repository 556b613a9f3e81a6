// Package flink_test runs the shaded jar on a real MiniCluster, whose class path has no connector, against real hosts.
package flink_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/test/child"
	"github.com/sinkhost/sinkhost/test/daemon"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

var shared = daemon.Shared[*driver]{Launch: launch}

func TestMain(m *testing.M) { os.Exit(shared.Main(func() int { return pgserver.Main(m) })) }

// driver is the JVM of java/Driver.java.
type driver struct {
	home    string
	dir     string
	orders  io.WriteCloser
	answers *json.Decoder
	process *os.Process
	exited  chan struct{}
}

func launch() (d *driver, err error) {
	home, err := daemon.Installed("flink", "sinkhost-flink.jar")
	if err != nil {
		return nil, err
	}
	d = &driver{home: home}
	if d.dir, err = os.MkdirTemp("", "sinkhost-flink-"); err != nil {
		return nil, err
	}
	classPath := fmt.Sprintf("%s:%s/sinkhost-flink.jar:%[2]s/lib/*", d.dir, home)
	if err = compile(home, classPath, d.dir, "java"); err != nil {
		return nil, err
	}
	services := filepath.Join(d.dir, "META-INF", "services")
	err = errors.Join(os.MkdirAll(services, 0o755), os.WriteFile(services+"/org.apache.flink.metrics.reporter.MetricReporterFactory", []byte("io.sinkhost.flink.Counters\n"), 0o644))
	cmd := exec.Command(home+"/jdk/bin/java", append(jvmFlags(classPath, d.dir), "io.sinkhost.flink.Driver")...)
	cmd.Stderr = os.Stderr
	orders, inErr := cmd.StdinPipe()
	answers, outErr := cmd.StdoutPipe()
	if err = errors.Join(err, inErr, outErr); err != nil {
		return nil, err
	}
	d.exited, err = child.Start(cmd, syscall.SIGKILL, func() { _ = cmd.Wait() })
	d.orders, d.answers, d.process = orders, json.NewDecoder(answers), cmd.Process
	return d, err
}

func compile(home, classPath, into, folder string) error {
	sources, _ := filepath.Glob(folder + "/*.java")
	compiler := exec.Command(home+"/jdk/bin/javac", append([]string{"-J-XX:TieredStopAtLevel=1", "-proc:none", "-cp", classPath, "-d", into}, sources...)...)
	if said, err := compiler.CombinedOutput(); err != nil {
		return fmt.Errorf("javac: %w\n%s", err, said)
	}
	return nil
}

func jvmFlags(classPath, temp string) []string {
	return []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms512m", "-Xmx2g", "-Djava.io.tmpdir=" + temp, "-cp", classPath}
}

func (d *driver) Close() error {
	_ = d.process.Kill()
	<-d.exited
	return os.RemoveAll(d.dir)
}

// cluster is one test's use of it. Such tests are not parallel.
type cluster struct {
	*driver
	t *testing.T
}

func newCluster(t *testing.T) cluster {
	c := cluster{shared.Get(t), t}
	c.do("reset", nil)
	t.Cleanup(func() { _ = c.try("reset", nil, nil) })
	return c
}

// try ends the JVM if an order hangs, which fails this test and the rest at once.
func (c cluster) try(verb string, argument, result any) error {
	defer time.AfterFunc(3*time.Minute, func() { _ = c.process.Kill() }).Stop()
	answer := struct {
		Value any
		Error string
	}{Value: result}
	if err := json.NewEncoder(c.orders).Encode(map[string]any{"verb": verb, "argument": argument}); err != nil {
		return err
	} else if err := c.answers.Decode(&answer); err != nil {
		return fmt.Errorf("%s: %w", verb, err)
	} else if answer.Error != "" {
		return fmt.Errorf("%s: %s", verb, answer.Error)
	}
	return nil
}

func (c cluster) do(verb string, argument any) {
	c.t.Helper()
	rig.Must(c.t, c.try(verb, argument, nil))
}

func (c cluster) fails(verb string, argument any, words ...string) string {
	c.t.Helper()
	err := c.try(verb, argument, nil)
	if err == nil {
		c.t.Fatalf("%s should fail", verb)
	}
	rig.WantWords(c.t, err.Error(), words...)
	return err.Error()
}

// job is what the driver submits.
type job struct {
	SQL       []string          `json:"sql"`
	Config    map[string]string `json:"config"`
	Lanes     bool              `json:"lanes"`
	Savepoint string            `json:"savepoint"`
}

// newJob returns one that reads lanes, takes checkpoints only on order, and is never restarted.
func (c cluster) newJob(parallelism int, sql ...string) job {
	return job{SQL: sql, Lanes: true, Config: map[string]string{
		"parallelism.default": fmt.Sprint(parallelism), "restart-strategy.type": "none", "execution.buffer-timeout.interval": "5ms",
		"execution.checkpointing.interval": "1000h", "execution.checkpointing.min-pause": "999h",
		"execution.checkpointing.dir": "file://" + c.t.TempDir(), "execution.checkpointing.tolerable-failed-checkpoints": "100",
	}}
}

func (j job) with(pairs ...string) job {
	rig.With(j.Config, pairs...)
	return j
}

func (j job) restarting() job {
	return j.with("restart-strategy.type=fixed-delay", "restart-strategy.fixed-delay.attempts=20", "restart-strategy.fixed-delay.delay=100ms")
}

func (j job) from(savepoint string) job {
	j.Savepoint = savepoint
	return j
}

type status struct {
	Running, Ended          bool
	Attempt, Finished, Sent int
}

func (c cluster) status() (s status) {
	c.t.Helper()
	rig.Must(c.t, c.try("status", nil, &s))
	return s
}

// until fails with the job's own error if that ends.
func (c cluster) until(what string, done func(status) bool) {
	c.t.Helper()
	rig.Eventually(c.t, what, func() bool {
		time.Sleep(15 * time.Millisecond)
		s := c.status()
		if s.Ended {
			c.t.Fatalf("the job ended before %s: %v", what, c.try("await", nil, nil))
		}
		return done(s)
	})
}

func (c cluster) start(j job) {
	c.t.Helper()
	c.do("submit", j)
	c.until("the job runs", func(s status) bool { return s.Running })
}

// feed returns once the source has sent the ids below n.
func (c cluster) feed(n int) {
	c.t.Helper()
	c.do("limit", n)
	c.until("the rows are sent", func(s status) bool { return s.Running && s.Sent == n })
}

// finish ends the input after the ids below n.
func (c cluster) finish(n int) {
	c.t.Helper()
	c.do("limit", n)
	c.do("end", 100)
	c.do("await", nil)
}

// save takes a savepoint, with the verb "savepoint", "stop" or "drain". Flink tells no committer of the first kind.
func (c cluster) save(verb string) (path string) {
	c.t.Helper()
	rig.Must(c.t, c.try(verb, "file://"+c.t.TempDir(), &path))
	return path
}
