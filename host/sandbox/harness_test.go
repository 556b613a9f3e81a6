package sandbox_test

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/redact"
	"github.com/sinkhost/sinkhost/test/built"
)

// forever guards against hangs and measures nothing.
const forever = 2 * time.Minute

func probeModule(t *testing.T, engine string) *sandbox.Module {
	t.Helper()
	file, err := built.Connector("test/connectors/probe")
	check(t, err)
	return built.Module(t, file, engine, abi.ExactlyOnce)
}

// rig holds the settings of the instances that a test starts.
type rig struct {
	t       *testing.T
	engine  string
	grants  grant.Config
	limits  sandbox.Limits
	schema  batch.Schema
	log     *logBuffer
	account *quota.Account
	secrets redact.Secrets
}

func onEachEngine(t *testing.T, test func(t *testing.T, r *rig)) {
	for _, engine := range sandbox.Engines() {
		t.Run(engine, func(t *testing.T) {
			test(t, &rig{
				t: t, engine: engine, log: &logBuffer{}, account: quota.NewHost(quota.Ceiling()).Tenant("t", quota.Ceiling(), nil, nil),
				limits: sandbox.Limits{Memory: 256 << 20, Compute: forever, Stall: forever},
				schema: batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int64)}, Key: []int{0}},
			})
		})
	}
}

// slowOnEachEngine is onEachEngine for a test that mostly waits.
func slowOnEachEngine(t *testing.T, test func(t *testing.T, r *rig)) {
	t.Parallel()
	onEachEngine(t, func(t *testing.T, r *rig) {
		t.Parallel()
		test(t, r)
	})
}

func (r *rig) config() sandbox.Config {
	grants, err := grant.New(r.grants)
	check(r.t, err)
	return sandbox.Config{
		Grants: grants, Limits: r.limits, Account: r.account, Counters: &sandbox.Counters{}, Secrets: r.secrets,
		Log: slog.New(slog.NewTextHandler(r.log, nil)), GuestLog: slog.New(slog.NewTextHandler(r.log, nil)),
	}
}

func (r *rig) start(module *sandbox.Module) *sandbox.Instance {
	r.t.Helper()
	instance, err := module.Start(r.t.Context(), r.config())
	check(r.t, err)
	r.t.Cleanup(instance.Close)
	return instance
}

type props = map[string]string

// open returns a probe that is open as a writer.
func (r *rig) open(p props) *sandbox.Instance {
	r.t.Helper()
	instance := r.start(probeModule(r.t, r.engine))
	_, err := instance.Open(r.t.Context(), abi.Sink{Role: abi.WriterRole, Schema: r.schema, Properties: p})
	check(r.t, err)
	return instance
}

// act runs an open probe's action.
func (r *rig) act(instance *sandbox.Instance) (string, error) {
	saw, err := instance.Barrier(r.t.Context(), abi.Epoch{})
	return string(saw), err
}

// do runs an action in a probe of its own.
func (r *rig) do(p props) (string, error) {
	r.t.Helper()
	instance := r.open(p)
	defer instance.Close()
	return r.act(instance)
}

func (r *rig) sees(p props, want string) {
	r.t.Helper()
	if saw, err := r.do(p); err != nil || saw != want {
		r.t.Errorf("%s: got %.200q, %v; want %.200q", p["do"], saw, err, want)
	}
}

func (r *rig) fails(p props, kind abi.ErrorKind, parts ...string) {
	r.t.Helper()
	_, err := r.do(p)
	wantError(r.t, err, kind, parts...)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, kind abi.ErrorKind, parts ...string) {
	t.Helper()
	if err == nil || abi.KindOf(err) != kind {
		t.Errorf("got %s error %v; want %s with %q", abi.KindOf(err), err, kind, parts)
		return
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(forever); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func asJSON(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logBuffer) count(part string) int { return strings.Count(l.String(), part) }
