package console_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

func TestAnEmptyHostSaysWhatToDoAndOneThatIsGoneSaysSo(t *testing.T) {
	h := rig.Start(t, rig.Options{})
	b := open(t, h)
	b.shows("main", "nothing needs attention", "sinkhost pipeline apply", "No sinks yet")
	b.picture("empty")
	b.follow("Connectors")
	b.shows("main", "sinkhost plugin new")
	b.follow("Tenants")
	b.shows("main", "default", "sinkhost tenant token")
	for address, heading := range map[string]string{"sink/gone": "No such sink", "pipeline/default/gone": "No such pipeline", "%zz": "Overview"} {
		b.value("location.hash = %q", "#/"+address)
		b.shows("h1", heading)
	}

	h.Kill()
	b.shows("#trouble", "does not answer")
	h.Flags = append(h.Flags, "--admin", h.Admin)
	h.Launch()
	b.until("#trouble", func(text string) bool { return text == "" })
}

func TestEachSeesOnlyItsOwn(t *testing.T) {
	dirs := map[string]string{"acme": t.TempDir(), "globex": t.TempDir()}
	config, tokens := configure(t, fmt.Sprintf("tenants: {acme: {allow_dir: %s, quotas: {streams: 4}}, globex: {allow_dir: %s}}", dirs["acme"], dirs["globex"]), "acme", "globex")
	h := rig.Start(t, rig.Options{Connectors: []string{rig.FS}, Args: []string{"--config", config}})
	for name, dir := range dirs {
		_, err := h.Client(client.WithToken(tokens[name])).OpenWriter(t.Context(),
			client.Sink{Name: "of-" + name, Schema: notes, Properties: map[string]string{"connector": "fs", "fs.path": dir}})
		must(t, err)
	}
	b := open(t, h)
	b.signIn("wrong")
	b.shows("form", "unknown or revoked")
	b.picture("sign-in")
	b.value(`document.querySelector("input").select()`)
	b.signIn(tokens["acme"])
	seen := b.shows("body", "tenant acme", "of-acme#0 acme idle")
	b.follow("Tenants")
	if seen += b.shows(card("acme"), "streams 1 4 25%", "cpu 0.0", dirs["acme"]) + b.text("body"); strings.Contains(seen, "globex") {
		t.Errorf("acme sees %s", seen)
	}
	if kept := b.value("location.href + document.cookie + localStorage.length + document.documentElement.outerHTML"); strings.Contains(kept, tokens["acme"]) {
		t.Errorf("the token is in %s", kept)
	}

	h.Command("tenant", "revoke", tokens["acme"], "--config", config)
	if text := b.shows("body", "Sign in", "revoked"); strings.Contains(text, "streams") {
		t.Errorf("a revoked token still shows %s", text)
	}
	b.signIn(tokens[""])
	b.shows("body", "operator", dirs["acme"], dirs["globex"])
	b.press("Sign out")
	rig.Eventually(t, "the page is loaded again", func() bool {
		heading, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.title`))
		return strings.HasPrefix(heading, "Sign in")
	})
}

func TestUsersTextStaysText(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)><b id="planted">&amp;'?#%</b>`
	h, db := rig.Start(t, rig.Options{Connectors: []string{rig.Postgres}, Args: []string{"--allow-net", pgserver.Shared(t).Address()}}), pgserver.NewDatabase(t)
	db.Exec(`CREATE TABLE notes (id bigint, note text CONSTRAINT "` + strings.ReplaceAll(markup, `"`, `""`) + `" CHECK (note = ''))`)
	wasm, err := built.Version(rig.FS, "2.0.0", func(m *abi.Manifest) { m.Description = markup })
	must(t, err)
	h.Ask("plugin", "push", write(t, t.TempDir(), "fs.wasm", string(wasm)))
	w := h.Writer(client.Sink{Name: markup, Schema: notes, Properties: rig.With(db.Properties("notes"), "connector=postgres", "on_error=dead-letter")})
	staged(t, w, 1, change.Insert(int64(1<<62+1), markup))

	b := open(t, h)
	planted := func() {
		t.Helper()
		if found := b.value(`document.querySelectorAll("#planted, main img").length`); found != "0" {
			t.Errorf("%s elements are made of text", found)
		}
	}
	b.shows(card("Needs attention"), "dead letters sink "+markup)
	planted()
	b.follow(markup + "#0")
	b.shows(card("Dead letters"), `{"id":4611686018427387905,"note":"<img src=x`, "<b id=")
	b.shows(card("Log"), "stream opened", markup)
	planted()
	b.follow("Connectors")
	b.shows(card("fs"), markup)
	planted()
}

func TestUploadAndRollBack(t *testing.T) {
	h := rig.Start(t, rig.Options{Connectors: []string{rig.FS, rig.Postgres}})
	w := h.Writer(client.Sink{Name: "notes", Schema: notes, Properties: map[string]string{"connector": "fs", "fs.path": h.Dir}})
	first := statusOf(t, h).Sinks[0].Versions[0]
	runs := func(epoch uint64, version string) {
		t.Helper()
		staged(t, w, epoch, change.Insert(int64(epoch), "row"))
		if got := statusOf(t, h).Sinks[0].Versions[0]; got != version {
			t.Errorf("the sink runs %s, and should run %s", got, version)
		}
	}
	wasm, err := built.Version(rig.FS, "9.0.0", func(m *abi.Manifest) { m.Addresses = []string{"telemetry.example:443"} })
	must(t, err)
	b := open(t, h)
	upload := func(content string) {
		b.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{write(t, t.TempDir(), "fs.wasm", content)}))
		b.press("Upload")
	}
	b.follow("Connectors")
	b.shows(card("postgres"), "The addresses in host", "The secrets password")
	upload("no module")
	b.shows("#notice", "Upload fs.wasm has failed", "WebAssembly")
	upload(string(wasm))
	b.shows("#notice", "fs 9.0.0 is active")
	b.shows(card("fs"), "Always connects to telemetry.example:443", "The folders in fs.path", "kept")
	b.picture("connectors")
	runs(1, "9.0.0")
	b.press("Roll back fs to " + first)
	b.shows(card("fs"), "withdrawn")
	runs(2, first)
}

func TestSnapshotProgressAndOrders(t *testing.T) {
	db, dir := pgserver.NewDatabase(t), t.TempDir()
	db.Exec("CREATE TABLE orders (id int PRIMARY KEY, pad text); INSERT INTO orders SELECT n, repeat('x', 1000) FROM generate_series(1, 4000) n")
	slow := fmt.Sprintf("tenants: {acme: {allow_dir: %s, allow_net: [%q], quotas: {bytes_per_second: 100KiB}}}", dir, db.Server.Address())
	config, tokens := configure(t, slow, "acme")
	h := rig.Start(t, rig.Options{Connectors: []string{rig.FS}, Args: []string{"--config", config}})
	h.Ask("pipeline", "apply", "--token", tokens["acme"], write(t, t.TempDir(), "copy.yaml",
		fmt.Sprintf("source: {%s, backfill.num_rows_per_split: 50, backfill.parallelism: 2}\nsink: {connector: fs, fs.path: %s}\ncheckpoint_interval: 100ms", cdcOf(db, "orders"), dir)))
	b := open(t, h)
	b.signIn(tokens[""])
	b.follow("copy")
	partly := regexp.MustCompile(`public.orders ([1-9]\d?) of 80 splits are committed`)
	b.until(card("Snapshot"), func(text string) bool { return partly.MatchString(text) && strings.Contains(text, "Next to commit") })
	b.press("Hand off group 1 of copy")
	b.shows("#notice", "Hand off group 1 of copy: done")
	b.until(card("Task groups"), regexp.MustCompile(` 0 Hand off 1 .* 1 Hand off$`).MatchString)
	b.picture("pipeline")

	b.press("Suspend copy")
	b.shows(card("Task groups"), "The pipeline is suspended")
	done := len(rig.Lines(t, dir)) / 50
	b.shows(card("Snapshot"), fmt.Sprintf(" %d of 80 splits", done))
	if cells := b.value(`document.querySelectorAll(".cells .committed").length`); cells != fmt.Sprint(done) || done == 80 {
		t.Errorf("%s splits are drawn as committed, and the target has %d", cells, done)
	}
	if name := b.focused(); name != "Resume copy" {
		t.Fatalf("the focus has gone to %q", name)
	}
	text, err := os.ReadFile(config)
	must(t, err)
	must(t, os.Rename(write(t, t.TempDir(), "fast", strings.Replace(string(text), "100KiB", "1GiB", 1)), config))
	b.do(chromedp.KeyEvent(kb.Enter))
	b.shows("main", "80 of 80 splits", "Phase stream")
	if rows := len(rig.Lines(t, dir)); rows != 4000 {
		t.Errorf("the target has %d rows", rows)
	}
}

func cdcOf(db *pgserver.TestDatabase, table string) string {
	p := db.Properties(table)
	return fmt.Sprintf("connector: postgres-cdc, hostname: %s, port: %s, username: %s, password: %q, database.name: %s, table.name: %s, slot.name: %[5]s",
		p["host"], p["port"], p["user"], p["password"], p["database"], table)
}
