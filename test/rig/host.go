// Package rig is what the end-to-end tests stand on: a real sinkhost process that lasts as long as
// a test, and ways to look at its targets.
package rig

import (
	"bytes"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/hostproc"
)

// The folders of the connectors that tests load.
const (
	FS       = "plugins/fs"
	Postgres = "plugins/postgres"
	Kafka    = "plugins/kafka"
	Ledger   = "test/connectors/ledger"
	Probe    = "test/connectors/probe"
)

// Options say how to start a host.
type Options struct {
	// Connectors are folders of the checkout.
	Connectors []string
	// Build holds settings for built.Program.
	Build []string
	// Args are more flags for serve. Env is for the first start only.
	Args, Env []string
	// Dir is granted to connectors. The default is a new folder.
	Dir string
}

// Host is a sinkhost process that can be restarted on the same data. Its methods fail the test.
type Host struct {
	*hostproc.Process
	Binary, Data, Dir string
	// Flags are those of serve that `sinkhost sink` takes too.
	Flags []string
	t     testing.TB
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Start builds what is needed and starts a host, which is killed when the test ends.
func Start(t testing.TB, options Options) *Host {
	t.Helper()
	binary, err := built.Program("cmd/sinkhost", options.Build...)
	Must(t, err)
	h := &Host{Binary: binary, Data: t.TempDir(), Dir: options.Dir, t: t}
	if h.Dir == "" {
		h.Dir = t.TempDir()
	}
	h.Flags = slices.Concat([]string{"--data", h.Data, "--allow-dir", h.Dir, "--cache", built.Cache()}, options.Args)
	for _, dir := range options.Connectors {
		module, err := built.Connector(dir)
		Must(t, err)
		h.Flags = append(h.Flags, "--plugins", filepath.Dir(module))
	}
	h.Launch(options.Env...)
	t.Cleanup(func() {
		h.Kill()
		if log := h.Log(); t.Failed() {
			t.Logf("the host's log ends:\n%s", log[max(0, len(log)-4000):])
		}
	})
	return h
}

// Launch starts the host again after it has ended, on new ports.
func (h *Host) Launch(env ...string) {
	h.t.Helper()
	process, err := hostproc.Start(h.Binary, env, h.Flags...)
	Must(h.t, err)
	h.Process = process
}

// Crash kills the host and starts it again.
func (h *Host) Crash() {
	h.t.Helper()
	h.Kill()
	h.Launch()
}

// Client connects to the present process.
func (h *Host) Client(options ...grpc.DialOption) *client.Client {
	h.t.Helper()
	c, err := client.Dial(h.Address, options...)
	Must(h.t, err)
	h.t.Cleanup(func() { _ = c.Close() })
	return c
}

// Conn connects to the present process, for tests that speak gRPC themselves.
func (h *Host) Conn() *grpc.ClientConn {
	h.t.Helper()
	conn, err := grpc.NewClient(h.Address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	Must(h.t, err)
	h.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// Writer opens a writer.
func (h *Host) Writer(sink client.Sink) *client.Writer {
	h.t.Helper()
	w, err := h.Client().OpenWriter(h.t.Context(), sink)
	Must(h.t, err)
	return w
}

// Coordinator opens a coordinator.
func (h *Host) Coordinator(sink client.Sink) *client.Coordinator {
	h.t.Helper()
	c, err := h.Client().OpenCoordinator(h.t.Context(), sink)
	Must(h.t, err)
	return c
}

// Command runs the binary, and returns what it printed and its exit status.
func (h *Host) Command(args ...string) (stdout, stderr string, exit int) {
	h.t.Helper()
	var out, errOut bytes.Buffer
	cmd := exec.CommandContext(h.t.Context(), h.Binary, args...)
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); cmd.ProcessState == nil {
		h.t.Fatal(err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

// Ask runs a command against the running host and returns what it printed.
func (h *Host) Ask(args ...string) string {
	h.t.Helper()
	stdout, stderr, exit := h.Command(slices.Concat(args, []string{"--admin", h.Admin})...)
	if exit != 0 {
		h.t.Fatalf("sinkhost %s: exit status %d: %s", strings.Join(args, " "), exit, stderr)
	}
	return stdout
}

// Sink is Ask for `sinkhost sink …`.
func (h *Host) Sink(args ...string) string {
	h.t.Helper()
	return h.Ask(append([]string{"sink"}, args...)...)
}

// WantStatus checks an error's gRPC code, and that its message holds each of the words.
func WantStatus(t testing.TB, err error, code codes.Code, words ...string) {
	t.Helper()
	if status.Code(err) != code {
		t.Fatalf("got %v, want %s", err, code)
	}
	WantWords(t, status.Convert(err).Message(), words...)
}

// WantWords checks that text holds each of the words.
func WantWords(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Fatalf("%q is not in: %s", word, text)
		}
	}
}

// Eventually waits for something that another process does. Its limit only guards against a hang.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
