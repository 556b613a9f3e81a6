package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

// keepUp calls step five times a second until the test ends, with a number of rows that swells and ebbs.
func keepUp(t *testing.T, most float64, step func(round, rows int) error) {
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for round := 1; ctx.Err() == nil; round++ {
			if err := step(round, int(most*(0.7+0.3*math.Sin(float64(round)/(most/40+8))))); err != nil && ctx.Err() == nil {
				t.Error(err)
				return
			}
			time.Sleep(200 * time.Millisecond)
		}
	})
	t.Cleanup(func() {
		stop()
		running.Wait()
	})
}

// The README's picture is this test's: go test ./test/console -run OnePage -screenshots DIR
func TestOnePageTellsWhatFlowsAndWhatIsStuck(t *testing.T) {
	shop, lake, dir := pgserver.NewDatabase(t), pgserver.NewDatabase(t), t.TempDir()
	shop.Exec("CREATE TABLE orders (id bigserial PRIMARY KEY, note text)")
	lake.Exec("CREATE TABLE payments (id bigint CONSTRAINT known_account CHECK (id < 9000), note text)")
	config, tokens := configure(t, fmt.Sprintf("tenants: {acme: {allow_net: [%q]}, globex: {allow_dir: %s}}", shop.Server.Address(), dir), "acme", "globex")
	h := rig.Start(t, rig.Options{Connectors: []string{rig.FS, rig.Postgres}, Args: []string{"--config", config}})
	connect := func(tenant, name string, properties map[string]string) (*client.Writer, *client.Coordinator) {
		c, sink := h.Client(client.WithToken(tokens[tenant])), client.Sink{ID: 1, Database: "shop", Name: name, Schema: notes, Properties: rig.With(properties, "commit.mode=coordinated")}
		coordinator, err := c.OpenCoordinator(t.Context(), sink)
		must(t, err)
		w, err := c.OpenWriter(t.Context(), sink)
		must(t, err)
		return w, coordinator
	}

	target, _ := json.Marshal(rig.With(lake.Properties("orders"), "connector=postgres", "create_table_if_not_exists=true"))
	h.Ask("pipeline", "apply", "--token", tokens["acme"], write(t, t.TempDir(), "orders.yaml", fmt.Sprintf("source: {%s}\nsink: %s", cdcOf(shop, "orders"), target)))
	keepUp(t, 300, func(_, rows int) error {
		return shop.Run(t.Context(), fmt.Sprintf("INSERT INTO orders (note) SELECT 'order' FROM generate_series(1, %d)", rows))
	})
	clicks, clicksCoordinator := connect("globex", "clicks", map[string]string{"connector": "fs", "fs.path": dir})
	keepUp(t, 900, func(round, rows int) error {
		metadata, err := stage(clicks, uint64(round), change.Notes(0, rows, "click")...)
		if err != nil {
			return err
		}
		return clicksCoordinator.Commit(uint64(round), metadata)
	})
	payments, coordinator := connect("acme", "payments", rig.With(lake.Properties("payments"), "connector=postgres"))
	for epoch := range uint64(41) {
		must(t, coordinator.Commit(epoch+1, staged(t, payments, epoch+1, change.Notes(0, 100, "paid")...)))
	}
	if coordinator.Commit(42, staged(t, payments, 42, change.Insert(9001, "paid"))) == nil {
		t.Fatal("the table has taken the row")
	}
	staged(t, payments, 43, change.Insert(1, "later"))

	b := open(t, h)
	b.signIn(tokens[""])
	b.shows(card("Needs attention"), "stuck sink shop.payments#1 acme", "epoch 42", "known_account", "sinkhost sink skip")
	b.until(card("Sinks"), regexp.MustCompile(`letters shop.payments#1 acme stuck .* shop.clicks#1 globex flowing fs \S+ 1 [1-9]\S* [\d.]+ m?s `).MatchString)
	b.until(card("Pipelines"), regexp.MustCompile(`orders acme running stream [1-9]\S* [\d.]+ \w*B [\d.]+ m?s `).MatchString)
	drawn := func() {
		t.Helper()
		rig.Eventually(t, "three charts are drawn", func() bool { return b.value(`document.querySelectorAll("figure polyline").length`) == "3" })
	}
	if drawn(); *screenshots != "" {
		time.Sleep(45 * time.Second)
	}
	b.picture("overview")

	b.reach("Filter by name, tenant or state")
	b.do(chromedp.KeyEvent("globex"))
	b.until(card("Sinks"), func(text string) bool { return strings.Contains(text, "clicks") && !strings.Contains(text, "payments") })
	b.shows(card("Pipelines"), "None has")
	b.value(`document.activeElement.select()`)
	b.do(chromedp.KeyEvent("a"))
	b.follow("orders")
	drawn()
	b.shows(card("Definition"), "postgres-cdc")
	if text := b.text("main"); strings.Contains(text, shop.Server.Password) {
		t.Errorf("the password is in %s", text)
	}
	b.follow("Overview")
	b.follow("shop.payments#1")
	b.until(card("Epochs"), regexp.MustCompile(`Note 42 prepared 1 1 .*known_account.* 43 inflight 1 1 .* 41 committed 1 100 `).MatchString)
	b.shows(card("On this host"), "4,102 rows", "committing epoch 42")
	b.shows(card("Log"), "stream failed")
	b.picture("sink")
	b.follow("Tenants")
	b.shows(card("globex"), "cores", "KiB/s")
	b.picture("tenants")
}
