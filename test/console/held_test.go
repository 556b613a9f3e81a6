package console_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

// valve passes bytes on, except while it is locked.
type valve struct {
	io.Writer
	shut *sync.RWMutex
}

func (v valve) Write(data []byte) (int, error) {
	v.shut.RLock()
	defer v.shut.RUnlock()
	return v.Writer.Write(data)
}

// relay returns an address that leads to a server, whose answers wait while shut is locked.
func relay(t *testing.T, server string, shut *sync.RWMutex) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	var running sync.WaitGroup
	pass := func(to io.Writer, from, other net.Conn) {
		running.Go(func() {
			_, _ = io.Copy(to, from)
			_, _ = from.Close(), other.Close()
		})
	}
	running.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := new(net.Dialer).DialContext(t.Context(), "tcp", server); err == nil {
				pass(far, near, far)
				pass(valve{near, shut}, far, near)
			}
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return listener.Addr().String()
}

// All of them hang at once, since each takes 15 seconds to show.
func TestStatusTellsOfWhatHangs(t *testing.T) {
	t.Parallel()
	var shut sync.RWMutex
	db := pgserver.NewDatabase(t)
	db.Exec("CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1)")
	source := relay(t, db.Server.Address(), &shut)
	h := rig.Start(t, rig.Options{Connectors: []string{rig.Ledger, rig.FS}, Args: []string{"--allow-net", source}})
	apply := func(name, source string, sink map[string]string) {
		target, _ := json.Marshal(sink)
		h.Ask("pipeline", "apply", write(t, t.TempDir(), name+".yaml", fmt.Sprintf("source: {%s}\nsink: %s\ncheckpoint_interval: 100ms", source, target)))
	}
	var books []*rig.Book
	holding := func(call string, properties ...string) map[string]string {
		book := rig.NewBook(t, h.Dir)
		book.Fail(call, "hold")
		books = append(books, book)
		return book.Properties(properties...)
	}
	folder := func(name string) map[string]string {
		return map[string]string{"connector": "fs", "fs.path": h.Dir + "/" + name}
	}

	_, port, _ := net.SplitHostPort(source)
	apply("reads", strings.Replace(cdcOf(db, "orders"), "port: "+db.Properties("orders")["port"], "port: "+port, 1), folder("reads"))
	rig.Eventually(t, "the snapshot is over", func() bool { return statusOf(t, h).Pipelines[0].Phase == "stream" })
	shut.Lock()
	reopen := sync.OnceFunc(shut.Unlock)
	defer reopen()
	apply("empty", fmt.Sprintf("connector: file, path: %s/*.jsonl, watch: 100ms", h.Dir), folder("empty"))
	checked := rig.NewBook(t, h.Dir)
	checked.Fail("open", "pass", "hold") // the first is that of the check
	books = append(books, checked)
	apply("starts", "connector: file, path: "+write(t, h.Dir, "rows.csv", "id\n1\n"), checked.Properties())

	done := make(chan error, 3)
	checkpointing := h.Writer(client.Sink{Name: "checkpoint", Schema: notes, Properties: holding("write")})
	go func() {
		_, err := stage(checkpointing, 1, change.Insert(1, "one"))
		done <- err
	}()
	rows, err := change.Batch(&notes, change.Insert(1, "one"))
	must(t, err)
	must(t, h.Writer(client.Sink{Name: "batch", Schema: notes, Properties: holding("write", "write.batch.size=1")}).Write(1, rows.Batch()))
	c, writer, coordinator := h.Client(), client.Sink{Name: "writer", Schema: notes, Properties: holding("open")}, client.Sink{Name: "coordinator", Schema: notes, Properties: holding("open")}
	go func() {
		_, err := c.OpenWriter(t.Context(), writer)
		done <- err
	}()
	go func() {
		_, err := c.OpenCoordinator(t.Context(), coordinator)
		done <- err
	}()

	awaitProblems(t, h, "pipeline reads slow", "pipeline starts slow", "sink pipeline.starts#0 slow", "sink checkpoint#0 slow", "sink batch#0 slow", "sink writer#0 slow", "sink coordinator#0 slow")
	wantMetrics(t, h, `sinkhost_pipeline_trouble{pipeline="reads",state="slow",tenant="default"} 1`)
	t.Run("in a narrow window", func(t *testing.T) {
		b := open(t, h)
		b.do(chromedp.EmulateViewport(420, 700))
		b.shows(card("Pipelines"), "reads default slow", "empty default starting")
		if lines := b.value(`Math.max(...[...document.querySelectorAll("td a")].map((a) => a.getClientRects().length))`); lines != "1" && lines != "2" {
			t.Errorf("a name takes %s lines", lines)
		}
		b.picture("narrow")
	})
	reopen()
	for _, book := range books {
		book.Release()
	}
	for range cap(done) {
		must(t, <-done)
	}
	awaitProblems(t, h)
}

func TestStatusTellsOfATenantAtItsQuotas(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	config, tokens := configure(t, fmt.Sprintf("tenants: {acme: {allow_dir: %s, quotas: {streams: 1, bytes_per_second: 1KiB}}, globex: {}}", dir), "acme", "globex")
	h := rig.Start(t, rig.Options{Connectors: []string{rig.FS}, Args: []string{"--config", config}})
	c, sink := h.Client(client.WithToken(tokens["acme"])), client.Sink{Name: "notes", Schema: notes, Properties: map[string]string{"connector": "fs", "fs.path": dir}}
	w, err := c.OpenWriter(t.Context(), sink)
	must(t, err)
	if _, err := c.OpenWriter(t.Context(), sink); err == nil {
		t.Fatal("a second stream has opened")
	}
	rows, err := change.Batch(&notes, change.Insert(1, strings.Repeat("x", 200<<10)))
	must(t, err)
	must(t, w.Write(1, rows.Batch()))
	rig.Eventually(t, "both quotas are problems", func() bool { return len(statusOf(t, h, "--token", tokens[""]).Problems) == 2 })
	text, _, _ := h.Command("status", "--admin", h.Admin, "--token", tokens["acme"])
	rig.WantWords(t, text, "REFUSED: stream", "quota streams of 1", "THROTTLED: quota bytes_per_second of tenant acme")
	if problems := statusOf(t, h, "--token", tokens["globex"]).Problems; len(problems) > 0 {
		t.Errorf("globex sees %+v", problems)
	}
}

func TestAFailureEndsWithACommitOnAnotherHost(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	options := rig.Options{Connectors: []string{rig.Ledger}, Args: []string{"--state", pgserver.NewDatabase(t).URL(), "--allow-dir", dir}}
	first, second, book := rig.Start(t, options), rig.Start(t, options), rig.NewBook(t, dir)
	sink := client.Sink{Name: "notes", Schema: notes, Properties: book.Properties("commit.mode=coordinated")}
	c, w := first.Coordinator(sink), first.Writer(sink)
	must(t, c.Commit(1, staged(t, w, 1, change.Insert(1, "one"))))
	book.Fail("write", "fatal")
	if _, err := stage(w, 2, change.Insert(2, "two")); err == nil {
		t.Fatal("the write has not failed")
	}
	awaitProblems(t, first, "sink notes#0 failed")
	c = second.Coordinator(sink)
	must(t, c.Commit(2, staged(t, second.Writer(sink), 2, change.Insert(2, "two"))))
	awaitProblems(t, first)
}
