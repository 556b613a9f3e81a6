package flink_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/test/built"
	"github.com/sinkhost/sinkhost/test/certs"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

// The README's statements run as they are, but for the addresses and the login.
func TestTheManualsUpsertsAndRetractions(t *testing.T) {
	c, db := newCluster(t), pgserver.NewDatabase(t)
	host := rig.Start(t, rig.Options{Connectors: []string{rig.FS, rig.Postgres}, Args: []string{"--allow-net", db.Server.Address()}})
	manual, err := os.ReadFile(filepath.Join(built.Root(), "sdk", "flink", "README.md"))
	rig.Must(t, err)
	login := db.Properties("")
	text := strings.NewReplacer("host1:50051,host2:50051", "127.0.0.1:1,"+host.Address, "db.internal", login["host"], "5432", login["port"],
		"'app'", "'"+login["user"]+"'", "'secret'", "'"+login["password"]+"'", "'shop'", "'"+login["database"]+"'",
	).Replace(string(regexp.MustCompile("(?s)```sql\n(.*?);\n```").FindSubmatch(manual)[1]))
	keyed := "customer BIGINT, orders BIGINT, PRIMARY KEY (customer) NOT ENFORCED"
	const rare = "SELECT * FROM (SELECT customer, COUNT(*) AS n FROM orders GROUP BY customer) WHERE n <> 3 OR customer < 50"
	c.start(c.newJob(4, slices.Concat(
		[]string{"CREATE VIEW orders AS SELECT id % 100 AS customer, CAST(id AS DECIMAL(10, 2)) AS amount FROM lanes"}, strings.Split(text, ";\n\n"),
		[]string{table("log", keyed, options("connector=fs", "fs.path="+host.Dir, "type=retract"), host), "INSERT INTO log " + rare},
		[]string{table("rare", keyed, rig.With(db.Properties("rare"), "connector=postgres", "create_table_if_not_exists=true", "sink.parallelism=3"), host), "INSERT INTO rare " + rare},
	)...))
	c.feed(200)
	c.do("checkpoint", nil)
	c.finish(300)
	var totals []string
	for customer := range 100 {
		totals = append(totals, fmt.Sprintf("%d|3|%d.00", customer, 3*customer+300))
	}
	arrives(t, func() []string { return db.Rows("SELECT customer, orders, total FROM totals") }, totals)
	arrives(t, func() []string { return db.Rows("SELECT customer, orders FROM rare") }, spelled("%d|3", 0, 50))
	for customer, last := range map[int]string{7: "UpdateDelete 2 UpdateInsert 3", 77: "Delete 2"} {
		var got []string
		for _, line := range rig.Lines(t, host.Dir) {
			if match := regexp.MustCompile(fmt.Sprintf(`"op":"(\w+)","customer":%d,"orders":(\d)`, customer)).FindStringSubmatch(line); match != nil {
				got = append(got, match[1:]...)
			}
		}
		if want := "Insert 1 UpdateDelete 1 UpdateInsert 2 " + last; strings.Join(got, " ") != want {
			t.Errorf("the changes of %d are %q, and should be %q", customer, got, want)
		}
	}
}

// The join sends each count of a key through another subtask, so the changes overtake each other.
func TestAKeyThatIsNotTheQuerys(t *testing.T) {
	c, db := newCluster(t), pgserver.NewDatabase(t)
	host := rig.Start(t, rig.Options{Connectors: []string{rig.Postgres}, Args: []string{"--allow-net", db.Server.Address()}})
	for _, kind := range []string{"retract", "upsert"} {
		c.do("submit", c.newJob(4,
			table(kind+"s", "k BIGINT, n BIGINT, PRIMARY KEY (k) NOT ENFORCED", rig.With(db.Properties(kind+"s"), "connector=postgres", "create_table_if_not_exists=true", "type="+kind), host),
			"INSERT INTO "+kind+`s SELECT k, n FROM (SELECT id % 100 AS k, COUNT(*) AS n FROM lanes GROUP BY id % 100) counts
				JOIN (SELECT MAX(id) AS m FROM lanes WHERE id < 20 GROUP BY id) small ON n = m ON CONFLICT DO DEDUPLICATE`))
		c.finish(1000)
		arrives(t, func() []string { return db.Rows("SELECT k, n FROM " + kind + "s") }, spelled("%d|10", 0, 100))
	}
}

func TestOldRowsOutlastARescaling(t *testing.T) {
	c, host := newCluster(t), startHost(t)
	sql := []string{
		table("log", "k BIGINT PRIMARY KEY NOT ENFORCED, id BIGINT", options("connector=fs", "fs.path="+host.Dir, "type=retract"), host),
		"INSERT INTO log SELECT id % 8, id FROM lanes",
	}
	job := func(parallelism int) job {
		return c.newJob(parallelism, sql...).with("table.exec.sink.upsert-materialize=NONE", "table.exec.sink.require-on-conflict=false")
	}
	c.start(job(2))
	c.feed(8)
	c.start(job(4).from(c.save("stop")))
	c.finish(16)
	var want []string
	for k := range 8 {
		for op, id := range map[string]int{"Insert": k, "UpdateDelete": k, "UpdateInsert": k + 8} {
			want = append(want, fmt.Sprintf(`{"op":%q,"k":%d,"id":%d}`, op, k, id))
		}
	}
	arrives(t, func() []string { return rig.Lines(t, host.Dir) }, want)
}

// Its rows come from all subtasks and are not shuffled by any operator before the sink.
func TestEachKeyHasOneWriter(t *testing.T) {
	c, host := newCluster(t), startHost(t)
	c.start(c.newJob(4, table("keyed", "k BIGINT PRIMARY KEY NOT ENFORCED", options("connector=fs", "fs.path="+host.Dir), host),
		"INSERT INTO keyed SELECT id / 8 FROM lanes").with("table.exec.sink.keyed-shuffle=NONE", "table.exec.sink.upsert-materialize=NONE", "table.exec.sink.require-on-conflict=false"))
	c.finish(800)
	files, _ := rig.Files(t, host.Dir)
	keys := 0
	for _, file := range files {
		text, _ := os.ReadFile(file)
		keys += len(slices.Compact(slices.Sorted(strings.Lines(string(text)))))
	}
	if len(files) != 4 || keys != 100 || len(rig.Lines(t, host.Dir)) != 800 {
		t.Errorf("%d files have %d keys between them", len(files), keys)
	}
}

func TestAnAtLeastOnceConnectorIsLocal(t *testing.T) {
	var mu sync.Mutex
	var lines []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		lines = append(lines, strings.Fields(string(body))...)
	}))
	defer server.Close()
	c := newCluster(t)
	host := rig.Start(t, rig.Options{Connectors: []string{"examples/webhook"}, Args: []string{"--allow-net", server.Listener.Addr().String()}})
	sql := func(pairs ...string) []string {
		return []string{table("hook", "id BIGINT", options(append(pairs, "connector=webhook", "url="+server.URL, "write.batch.size=1")...), host), "INSERT INTO hook SELECT id FROM lanes"}
	}
	c.fails("submit", c.newJob(2, sql("commit.mode=coordinated")...), "at-least-once")
	c.start(c.newJob(2, sql()...))
	c.feed(30_000)
	c.do("checkpoint", nil)
	c.finish(30_010)
	mu.Lock()
	defer mu.Unlock()
	arrives(t, func() []string { return lines }, spelled(`{"id":%d}`, 0, 30_010))
}

func TestPlanningRefuses(t *testing.T) {
	c, f := newCluster(t), folder{t, startHost(t)}
	for pair, words := range map[string][]string{
		"encod=csv":                      {`"encod"`, `"encode"`},
		"fs.path=/not/granted":           {"--allow-dir"},
		"connector=nothing":              {`"nothing"`},
		"sinkhost.name=":                 {"'sinkhost.name' is required"},
		"sinkhost.adresses=x":            {"no option 'sinkhost.adresses'", "sinkhost.addresses"},
		"sinkhost.addresses=nowhere":     {"HOST:PORT"},
		"sinkhost.addresses=127.0.0.1:1": {"UNAVAILABLE", "127.0.0.1:1"},
		"primary_key=id":                 {"PRIMARY KEY"},
	} {
		if said := c.fails("submit", c.newJob(1, f.sql(pair, "sinkhost.token=hush-hush")...), words...); strings.Contains(said, "hush-hush") {
			t.Errorf("the token is in %s", said)
		}
	}
	own := options("connector=fs", "fs.path="+f.host.Dir)
	c.fails("submit", c.newJob(1, f.sql()[0], "INSERT INTO ids SELECT COUNT(*) FROM lanes"), "doesn't support consuming update changes")
	c.fails("submit", c.newJob(1, table("odd", "id BIGINT, v VARIANT", own, f.host), "INSERT INTO odd SELECT id, PARSE_JSON('1') FROM lanes"), `column "v"`, "VARIANT")
	c.fails("submit", c.newJob(1, append(f.sql(), table("twin", "id BIGINT", rig.With(own, "sinkhost.name=ids"), f.host), "INSERT INTO twin SELECT id FROM lanes")...), "sinkhost ids")
}

func TestTokenAndTLS(t *testing.T) {
	c, ca, dir := newCluster(t), certs.NewCA(), t.TempDir()
	server, client, out := ca.Server(), ca.Client("etl"), t.TempDir()
	for name, text := range map[string]string{
		"ca.pem": ca.PEM, "other.pem": certs.NewCA().PEM, "server.pem": server.Certificate, "server.key": server.Key, "client.pem": client.Certificate, "client.key": client.Key,
		"config.yaml": "tls: {certificate: server.pem, key: server.key, client_ca: ca.pem}\ntenants: {acme: {certificates: [etl], allow_dir: [" + out + "]}}\n",
	} {
		rig.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	token, _, _ := startHost(t).Command("tenant", "token", "acme", "--config", dir+"/config.yaml")
	f := folder{t, startHost(t, "--config", dir+"/config.yaml")}
	f.host.Dir = out
	trusting := "sinkhost.tls.ca=" + dir + "/ca.pem"
	c.fails("submit", c.newJob(1, f.sql(trusting)...), "UNAUTHENTICATED")
	c.fails("submit", c.newJob(1, f.sql(trusting, "sinkhost.token=wrong")...), "UNAUTHENTICATED")
	c.fails("submit", c.newJob(1, f.sql("sinkhost.tls.ca="+dir+"/other.pem", "sinkhost.token="+token)...), "PKIX")
	c.do("submit", c.newJob(2, f.sql(trusting, "sinkhost.token="+token)...))
	c.finish(10)
	c.do("submit", c.newJob(2, f.sql(trusting, "sinkhost.tls.certificate="+dir+"/client.pem", "sinkhost.tls.key="+dir+"/client.key")...))
	c.finish(10)
	f.has([2]int{0, 10}, [2]int{0, 10})
}

func TestBackPressureMetricsAndIdleFailover(t *testing.T) {
	c, journal, dir := newCluster(t), pgserver.NewDatabase(t), t.TempDir()
	start := func() *rig.Host {
		return rig.Start(t, rig.Options{Connectors: []string{rig.FS}, Dir: dir, Args: []string{"--state", journal.URL()}})
	}
	a, b := start(), start()
	const rows = 60_000
	c.start(c.newJob(2, table("wide", "id BIGINT, pad STRING", options("connector=fs", "fs.path="+dir, "encode=parquet"), a, b),
		"INSERT INTO wide SELECT id, REPEAT('x', 4000) FROM lanes"))

	a.Signal(syscall.SIGSTOP)
	b.Signal(syscall.SIGSTOP)
	c.do("limit", rows)
	last := -1
	c.until("the source stands still", func(s status) bool {
		time.Sleep(300 * time.Millisecond)
		defer func() { last = s.Sent }()
		return s.Sent == last && last > 0
	})
	if last > rows/4 {
		t.Errorf("the sink took %d rows while no host read any", last)
	}
	a.Signal(syscall.SIGCONT)
	b.Signal(syscall.SIGCONT)
	c.feed(rows)
	c.do("checkpoint", nil)
	var counters map[string]int
	rig.Eventually(t, "the commit is counted", func() bool {
		rig.Must(t, c.try("counters", nil, &counters))
		return counters["successfulCommittables"] == 1
	})
	if _, timed := counters["currentSendTime"]; counters["numRecordsSend"] != rows || counters["numBytesSend"] < 4000*rows || counters["numRecordsSendErrors"] != 0 || !timed {
		t.Errorf("the metrics are %v", counters)
	}

	t.Log("writers and a committer that hold nothing move to another host, and the job is not restarted")
	a.Kill()
	b.Kill()
	b.Flags = append(b.Flags, "--listen", b.Address)
	b.Launch()
	c.finish(rows + 10)
	rig.WantWords(t, strings.Join(strings.Fields(b.Sink("timeline", "wide")), " "), "committed 2 60000", "committed 2 10 ")
}
