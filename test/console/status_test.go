package console_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sinkhost/sinkhost/host/health"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

func fetch(t *testing.T, h *rig.Host, path string, headers ...string) (code int, header http.Header, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+h.Admin+path, nil)
	must(t, err)
	for name, value := range rig.With(map[string]string{}, headers...) {
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, response.Header, string(text)
}

func wantMetrics(t *testing.T, h *rig.Host, lines ...string) {
	t.Helper()
	_, _, body := fetch(t, h, "/metrics")
	rig.WantWords(t, body, lines...)
}

func TestStatusFollowsASinkThroughItsTroubles(t *testing.T) {
	t.Parallel()
	for journal, flags := range map[string][]string{"sqlite": nil, "postgres": {"--state", pgserver.NewDatabase(t).URL()}} {
		t.Run(journal, func(t *testing.T) {
			h := rig.Start(t, rig.Options{Connectors: []string{rig.Ledger}, Args: flags})
			rig.WantWords(t, h.Ask("status"), "No sinks or pipelines yet")
			book := rig.NewBook(t, h.Dir)
			sink := client.Sink{Name: "notes\x1b[2J", Schema: notes, Properties: book.Properties("commit.mode=coordinated", "reject=write", "on_error=dead-letter")}
			const label = "sink notes\x1b[2J#0 "
			c, w := h.Coordinator(sink), h.Writer(sink)
			first := staged(t, w, 1, change.Insert(1, "one"))
			rig.Eventually(t, "its staged rows have an age", func() bool { return statusOf(t, h).Sinks[0].StagedSeconds > 0 })

			book.Fail("commit", "retryable", "hold")
			committed := make(chan error)
			go func() { committed <- c.Commit(1, first) }()
			rig.WantWords(t, awaitProblems(t, h, label+"healing").Problems[0].Reason, "fails in commit")
			book.Release()
			must(t, <-committed)
			if s := awaitProblems(t, h).Sinks[0]; s.Rows != 1 || s.Commits != 1 || s.StagedSeconds != 0 || s.LastError == nil || s.State.Troubled() {
				t.Errorf("after healing it is %+v", s)
			}

			second := staged(t, w, 2, change.Insert(2, "bad"), change.Insert(3, "bad"), change.Insert(4, "four"))
			book.Fail("commit", "fatal")
			if c.Commit(2, second) == nil {
				t.Fatal("the commit has not failed")
			}
			h.Crash()
			awaitProblems(t, h, label+"stuck")
			wantMetrics(t, h, `state="stuck",tenant="default"} 1`, "sinkhost_journal_up 1")
			text, _, _ := h.Command("status", "--admin", h.Admin)
			if rig.WantWords(t, text, "STUCK: sink notes", "the commit of epoch 2", "sinkhost sink skip"); strings.Contains(text, "\x1b") {
				t.Errorf("a name steers the terminal: %q", text)
			}

			c = h.Coordinator(sink)
			timeline := awaitProblems(t, h, label+"dead letters").Sinks[0].Timeline
			wantMetrics(t, h, `sinkhost_dead_letters{`)
			for query, want := range map[string]int{"": 2, "?limit=1": 1, "?limit=2": 2} {
				if _, _, lines := fetch(t, h, "/v1/timelines/"+timeline+"/dead-letters"+query); strings.Count(lines, "\n") != want {
					t.Errorf("%q gives %s", query, lines)
				}
			}
			h.Sink("dead-letters", "discard", timeline, "--all")

			book.Fail("write", "fatal")
			if _, err := stage(h.Writer(sink), 3, change.Insert(5, "five")); err == nil {
				t.Fatal("the write has not failed")
			}
			awaitProblems(t, h, label+"failed")
			must(t, c.Commit(3, staged(t, h.Writer(sink), 3, change.Insert(5, "five"))))
			rig.WantWords(t, h.Ask("status"), "Nothing needs attention")
		})
	}
}

func TestStatusTellsOfPipelinesRefusalsAndTheJournal(t *testing.T) {
	t.Parallel()
	server := pgserver.Private(t, pgserver.Options{})
	h := rig.Start(t, rig.Options{Connectors: []string{rig.FS}, Args: []string{"--state", server.NewDatabase(t).URL()}})
	rows := write(t, h.Dir, "rows.csv", "id\n1\n")
	h.Ask("pipeline", "apply", write(t, t.TempDir(), "load.yaml",
		fmt.Sprintf("source: {connector: file, path: %s, columns: id int, watch: 20ms}\nsink: {connector: fs, fs.path: %s/out}\ncheckpoint_interval: 20ms", rows, h.Dir)))
	rig.Eventually(t, "the row has arrived", func() bool { return len(rig.Lines(t, h.Dir+"/out")) == 1 })
	if s := statusOf(t, h).Sinks[0]; s.Pipeline != "load" {
		t.Errorf("the sink is %+v", s)
	}
	for command, want := range map[string]string{"pipeline suspend": "load", "sink timeline": "load#0", "plugin rollback": "fs", "serve --engine": "wazero"} {
		offered, _, _ := h.Command(slices.Concat([]string{"__complete"}, strings.Fields(strings.Replace(command, " ", " --admin="+h.Admin+" ", 1)), []string{""})...)
		rig.WantWords(t, offered, want+"\n")
	}
	write(t, h.Dir, "rows.csv", "id\n1\nnone\n")
	rig.WantWords(t, awaitProblems(t, h, "pipeline load failed").Problems[0].Reason, "none")

	sink := client.Sink{Name: "notes", Schema: notes, Properties: map[string]string{"connector": "fs", "fs.path": h.Dir}}
	h.Writer(sink)
	sink.Properties["encod"] = "csv"
	_, _ = h.Client().OpenWriter(t.Context(), sink)
	rig.WantWords(t, awaitProblems(t, h, "stream refused", "pipeline load failed").Problems[0].Reason, `"encod"`)

	must(t, server.Stop())
	overview := statusOf(t, h)
	if overview.Problems[0].Kind != health.OfJournal || len(overview.Sinks) != 1 || overview.Sinks[0].Writers != 1 {
		t.Errorf("without the journal: %+v", overview)
	}
	wantMetrics(t, h, "sinkhost_journal_up 0")
	must(t, server.Start())
}

func TestTheConsoleIsGuardedLikeTheAPI(t *testing.T) {
	t.Parallel()
	config, tokens := configure(t, "tenants: {acme: {}, globex: {}}", "acme", "globex")
	h := rig.Start(t, rig.Options{Args: []string{"--config", config}})
	if _, header, page := fetch(t, h, "/"); !strings.Contains(header.Get("Content-Security-Policy"), "frame-ancestors 'none'") || !strings.Contains(page, "console/main.js") {
		t.Errorf("the page comes with %v: %s", header, page)
	}
	if log := h.Ask("audit", "--token", tokens[""]); strings.Contains(log, "denied") {
		t.Errorf("opening the page is in the audit log: %s", log)
	}
	acme := "Authorization=Bearer " + tokens["acme"]
	for _, c := range []struct {
		path    string
		headers []string
		want    int
	}{
		{"/", nil, 401}, {"/", []string{"Authorization=Bearer wrong"}, 401}, {"/", []string{acme}, 200}, {"/", []string{acme, "Host=rebound.example"}, 403},
		{"/console/main.js", nil, 200}, {"/console/main.js", []string{"Host=rebound.example"}, 403}, {"/console/types.d.ts", nil, 404}, {"/elsewhere", nil, 404},
		{"/v1/status", nil, 401}, {"/v1/status", []string{acme, "Sec-Fetch-Site=cross-site"}, 403}, {"/v1/status?tenant=globex", []string{acme}, 403},
	} {
		if code, _, _ := fetch(t, h, c.path, c.headers...); code != c.want {
			t.Errorf("%s with %v answers %d, and should answer %d", c.path, c.headers, code, c.want)
		}
	}
	_, _ = h.Client(client.WithToken(tokens["globex"])).OpenWriter(t.Context(), client.Sink{Schema: notes, Properties: map[string]string{"connector": "none"}})
	for tenant, want := range map[string]int{"acme": 0, "globex": 1, "": 1} {
		if problems := statusOf(t, h, "--token", tokens[tenant]).Problems; len(problems) != want {
			t.Errorf("%q sees %+v", tenant, problems)
		}
	}
}
