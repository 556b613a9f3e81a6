package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/test/child"
	"github.com/sinkhost/sinkhost/test/rig"
)

const patience = 3 * time.Minute

// harmless keeps the commands of root from acting on this machine.
const harmless = `sudo() { "$@"; }; useradd() { :; }; systemctl() { :; }` + "\n"

// terminal has the installed binary on its PATH. Its folder and exported variables last from one command to the next.
type terminal struct {
	t          *testing.T
	dir, files string
	env        []string
}

func newTerminal(t *testing.T) *terminal {
	s := &terminal{t: t, dir: t.TempDir(), files: t.TempDir(), env: environ()}
	s.export("PATH", filepath.Join(release.top, "bin")+":"+os.Getenv("PATH"))
	s.export("DOCKER_CONFIG", s.files)
	return s
}

func (s *terminal) export(name, value string) { s.env = append(s.env, name+"="+value) }

// job is a command that has been started. It ends with the test at the latest.
type job struct {
	t            *testing.T
	command, log string
	cmd          *exec.Cmd
	exited       chan struct{}
}

func (s *terminal) launch(command, script string) *job {
	s.t.Helper()
	log, err := os.CreateTemp(s.files, "log")
	rig.Must(s.t, err)
	defer log.Close()
	j := &job{t: s.t, command: command, log: log.Name(), cmd: exec.Command("bash", "-e", "-o", "pipefail", "-c", script, s.files)}
	j.cmd.Dir, j.cmd.Env, j.cmd.Stdout, j.cmd.Stderr = s.dir, s.env, log, log
	j.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	j.exited, err = child.Start(j.cmd, syscall.SIGKILL, func() { _ = j.cmd.Wait() })
	rig.Must(s.t, err)
	s.t.Cleanup(func() {
		j.signal(syscall.SIGKILL)
		<-j.exited
	})
	return j
}

// run wants a command to work, and to print the words.
func (s *terminal) run(command string, words ...string) string {
	s.t.Helper()
	if strings.HasSuffix(command, "&") {
		s.t.Fatalf("the next command would race with %s", command)
	}
	said := s.launch(command, harmless+command+"\n"+`pwd >"$0/dir"; env -0 >"$0/env"`).wait()
	s.dir, s.env = strings.TrimSpace(read(s.t, s.files, "dir")), strings.FieldsFunc(read(s.t, s.files, "env"), func(r rune) bool { return r == 0 })
	rig.WantWords(s.t, said, words...)
	return said
}

// start is for a command that runs until Ctrl-C, as if in another terminal.
func (s *terminal) start(command string) *job {
	s.t.Helper()
	return s.launch(command, "exec "+command)
}

var serving = regexp.MustCompile(`msg=serving .*listen=(\S+) .*admin=(\S+)`)

// serve starts a host on free ports. Later commands have those as SINKHOST_ADMIN and GRPC.
func (s *terminal) serve(command string) *job {
	s.t.Helper()
	s.export("SINKHOST_ADMIN", "127.0.0.1:0")
	host := s.start(command)
	host.await("it serves", func() bool { return serving.MatchString(host.said()) })
	addresses := serving.FindStringSubmatch(host.said())
	s.export("GRPC", addresses[1])
	s.export("SINKHOST_ADMIN", addresses[2])
	return host
}

func (j *job) said() string { return read(j.t, j.log) }

func (j *job) running() bool {
	select {
	case <-j.exited:
		return false
	default:
		return true
	}
}

func (j *job) signal(signal syscall.Signal) {
	if j.running() {
		_ = syscall.Kill(-j.cmd.Process.Pid, signal)
	}
}

// await wants something to happen while the command runs.
func (j *job) await(what string, done func() bool) *job {
	j.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if !j.running() || time.Now().After(deadline) {
			j.t.Fatalf("waited in vain until %s:\n$ %s\n%s", what, j.command, j.said())
		}
	}
	return j
}

func (j *job) wait() string {
	j.t.Helper()
	select {
	case <-j.exited:
	case <-time.After(patience):
		j.t.Fatalf("it does not end:\n$ %s\n%s", j.command, j.said())
	}
	if j.t.Logf("$ %s\n%s", j.command, j.said()); !j.cmd.ProcessState.Success() {
		j.t.Fatal(j.cmd.ProcessState)
	}
	return j.said()
}

// interrupt is Ctrl-C, after which the command must exit with 0.
func (j *job) interrupt() {
	j.t.Helper()
	j.signal(syscall.SIGINT)
	j.wait()
}
