// Package console_test looks at a real host as an operator does: through the console in headless Chromium, and
// through `sinkhost status`.
package console_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/host/tenant"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

func TestMain(m *testing.M) {
	os.Exit(chromium.Main(func() int { return pgserver.Main(m, "wal_level = logical") }))
}

var (
	must  = rig.Must
	notes = change.Columns("id int64, note varchar")
)

func write(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// configure writes a configuration, and returns its path and the tokens of its tenants. The operator's has no name.
func configure(t *testing.T, text string, tenants ...string) (path string, tokens map[string]string) {
	path, tokens = write(t, t.TempDir(), "sinkhost.yaml", text), map[string]string{}
	for _, name := range append(tenants, "") {
		token, hash, err := tenant.Mint(name)
		must(t, err)
		must(t, tenant.AddToken(path, name, hash))
		tokens[name] = token
	}
	return path, tokens
}

func stage(w *client.Writer, epoch uint64, changes ...change.Change) (client.Metadata, error) {
	rows, err := change.Batch(&notes, changes...)
	if err == nil {
		err = w.Write(epoch, rows.Batch())
	}
	if err != nil {
		return nil, err
	}
	return w.Checkpoint(epoch)
}

func staged(t *testing.T, w *client.Writer, epoch uint64, changes ...change.Change) client.Metadata {
	t.Helper()
	metadata, err := stage(w, epoch, changes...)
	must(t, err)
	return metadata
}

// statusOf also checks that the exit status tells whether there are problems.
func statusOf(t *testing.T, h *rig.Host, flags ...string) (overview admin.Overview) {
	t.Helper()
	stdout, stderr, exit := h.Command(append([]string{"status", "--json", "--admin", h.Admin}, flags...)...)
	if err := json.Unmarshal([]byte(stdout), &overview); err != nil || exit != 3*min(len(overview.Problems), 1) {
		t.Fatalf("status exits with %d: %v\n%s%s", exit, err, stdout, stderr)
	}
	return overview
}

// awaitProblems waits until they are exactly those given, each as "KIND NAME STATE".
func awaitProblems(t *testing.T, h *rig.Host, want ...string) (overview admin.Overview) {
	t.Helper()
	var got []string
	defer func() {
		if t.Failed() {
			t.Logf("the problems are %+v", overview.Problems)
		}
	}()
	rig.Eventually(t, "the problems are "+strings.Join(want, ", "), func() bool {
		time.Sleep(100 * time.Millisecond)
		overview, got = statusOf(t, h), nil
		for _, p := range overview.Problems {
			got = append(got, strings.Join(strings.Fields(string(p.Kind)+" "+p.Name+" "+p.State), " "))
		}
		return change.Difference(got, want) == ""
	})
	return overview
}
