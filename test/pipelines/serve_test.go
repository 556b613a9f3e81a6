package pipelines

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/host/tenant"
	"github.com/sinkhost/sinkhost/test/kafkaserver"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

// served is a host, and one caller of its admin API.
type served struct {
	*rig.Host
	t     *testing.T
	token string
}

func serve(t *testing.T, dir string, args ...string) *served {
	t.Helper()
	return &served{t: t, Host: rig.Start(t, rig.Options{Connectors: []string{rig.FS, rig.Postgres}, Build: []string{faults}, Dir: dir, Args: args})}
}

func (s *served) call(method, path, body string) (int, string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.Admin+path, strings.NewReader(body))
	must(s.t, err)
	if s.token != "" {
		request.Header.Set("Authorization", "Bearer "+s.token)
	}
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, string(answer)
}

// post sends a definition or an order, whose answer must have a status and hold the words.
func (s *served) post(path, body string, status int, words ...string) {
	s.t.Helper()
	got, answer := s.call(http.MethodPost, "/v1/pipelines"+path, body)
	if got != status {
		s.t.Fatalf("POST %s: status %d, want %d: %s", path, got, status, answer)
	}
	rig.WantWords(s.t, answer, words...)
}

// until waits for a status of the pipeline "p", and returns it.
func (s *served) until(what string, done func(pipeline.Details) bool) (details pipeline.Details) {
	s.t.Helper()
	defer func() {
		if s.t.Failed() {
			s.t.Logf("the last status: %+v", details.Status)
		}
	}()
	rig.Eventually(s.t, what, func() bool {
		_, answer := s.call(http.MethodGet, "/v1/pipelines/p", "")
		details = pipeline.Details{}
		must(s.t, json.Unmarshal([]byte(answer), &details))
		return done(details)
	})
	return details
}

func (s *served) in(state pipeline.State) pipeline.Details {
	s.t.Helper()
	return s.until("the pipeline is "+string(state), func(d pipeline.Details) bool { return d.State == state })
}

func (s *served) groups(n int) pipeline.Details {
	s.t.Helper()
	return s.until(fmt.Sprint(n, " task groups are active"), func(d pipeline.Details) bool { return d.ActiveGroups == n })
}

func (s *served) ids() []string {
	return fields(s.t, rig.Lines(s.t, filepath.Join(s.Dir, "out")), "id")
}

func (s *served) arrived(n int) {
	s.t.Helper()
	rig.Eventually(s.t, fmt.Sprint(n, " rows have arrived"), func() bool { return len(s.ids()) >= n })
}

func idsFrom(topic *kafkaserver.Topic) props {
	return props{"connector": "kafka", "properties.bootstrap.server": topic.Server.Address, "topic": topic.Name, "columns": "id int"}
}

func produce(topic *kafkaserver.Topic, partition int32, from, to int) (ids []string) {
	var values []string
	for id := from; id <= to; id++ {
		ids, values = append(ids, strconv.Itoa(id)), append(values, fmt.Sprintf(`{"id": %d}`, id))
	}
	topic.Values(partition, values...)
	return ids
}

func TestOrders(t *testing.T) {
	topic := kafkaserver.NewTopic(t, 3)
	s := serve(t, "", "--allow-net", topic.Server.Address)
	out := intoFolder(filepath.Join(s.Dir, "out"))
	for partition := range int32(3) {
		produce(topic, partition, 10*int(partition)+1, 10*int(partition)+2)
	}
	s.post("?check=true", definition(idsFrom(topic), out), http.StatusOK, "checked")
	s.post("/p/suspend", "", http.StatusNotFound, "no such pipeline")
	s.post("", definition(idsFrom(topic), out, "task.count=2", "checkpoint_interval=1h"), http.StatusOK)
	status := s.until("all is read", func(d pipeline.Details) bool { return d.Read == 6 && d.Lag != nil && d.Lag.Total == 0 })
	want(t, "the groups' partitions", [][]string{status.Groups[0].Partitions, status.Groups[1].Partitions}, [][]string{{"0"}, {"1", "2"}})
	want(t, "the rows before a checkpoint", s.ids(), nil)

	s.post("/p/checkpoint", `{"task_groups": [7]}`, http.StatusBadRequest, "no active task group 7")
	s.post("/p/checkpoint", `{"task_groups": [0, 7]}`, http.StatusBadRequest, "no active task group 7")
	s.post("/p/handoff", `{"task_groups": [7]}`, http.StatusOK)
	want(t, "the rows after orders for an unknown group", s.ids(), nil)
	s.Ask("pipeline", "checkpoint", "p", "1")
	wantSame(t, "the rows after a checkpoint", s.ids(), []string{"1", "2", "11", "12", "21", "22"})

	produce(topic, 1, 13, 13)
	s.until("one more is read", func(d pipeline.Details) bool { return d.Read == 7 })
	s.Ask("pipeline", "handoff", "p", "1", "9")
	status = s.groups(2)
	want(t, "the rows and rollovers after a handoff", []int{len(s.ids()), status.Groups[0].Rollovers, status.Groups[1].Rollovers}, []int{7, 0, 1})

	produce(topic, 0, 3, 3)
	s.until("one more is read", func(d pipeline.Details) bool { return d.Read == 8 })
	rig.WantWords(t, s.Ask("pipeline", "suspend", "p"), "p: suspended")
	want(t, "the rows that a suspension commits", len(s.ids()), 8)
	s.post("/p/checkpoint", "", http.StatusConflict, "not running")
	s.Crash()
	s.in(pipeline.Suspended)

	s.post("/p/reset-offsets", `{"offsets": {"0": 0, "5": 0}}`, http.StatusBadRequest, "5")
	s.post("/p/reset-offsets", `{"offsets": {"stream": "0/0"}}`, http.StatusBadRequest)
	s.post("/p/reset", `{"offsets": {"0": 0}}`, http.StatusBadRequest, "takes no offsets")
	s.post("/p/reset-offsets", `{"offsets": {"1": 2}}`, http.StatusOK, "suspended")
	s.post("", definition(idsFrom(topic), out), http.StatusOK, "suspended")
	s.Ask("pipeline", "resume", "p")
	s.arrived(9)
	wantSame(t, "the rows after one partition went back", s.ids(), []string{"1", "2", "3", "11", "12", "13", "13", "21", "22"})
	rig.WantWords(t, s.Ask("pipeline", "status", "p"), "running", "1 active", "offsets")
	rig.WantWords(t, s.Ask("pipeline", "list"), "default", "running")
	_, metrics := s.call(http.MethodGet, "/metrics", "")
	rig.WantWords(t, metrics, `sinkhost_pipeline_task_groups{pipeline="p",tenant="default"} 1`)

	s.Ask("pipeline", "reset", "p")
	s.arrived(17)
	s.Crash()
	produce(topic, 2, 23, 23)
	s.arrived(18)

	must(t, s.Stop())
	stdout, _, _ := s.Command(append([]string{"pipeline", "list"}, s.Flags...)...)
	rig.WantWords(t, stdout, "unattended")
	stdout, stderr, _ := s.Command(append([]string{"pipeline", "terminate", "p"}, s.Flags...)...)
	rig.WantWords(t, stdout+stderr, "p: terminated")
	s.Launch()
	s.post("/p/resume", "", http.StatusNotFound)
	want(t, "the rows in the end", len(s.ids()), 18)
	want(t, "the lines of the list of sinks", strings.Count(s.Sink("list"), "\n"), 1)
}

func TestGroupsRollOverAndFollowTheLag(t *testing.T) {
	topic := kafkaserver.NewTopic(t, 4)
	s := serve(t, "", "--allow-net", topic.Server.Address)
	var all []string
	for partition := range int32(4) {
		all = append(all, produce(topic, partition, 1000*int(partition), 1000*int(partition)+499)...)
	}
	out := filepath.Join(s.Dir, "out")
	scaled := []string{"task.count.max=3", "scale.up.lag=100", "scale.down.lag=0", "scale.cooldown=10ms"}
	s.post("", definition(idsFrom(topic), intoFolder(out, "sink_rate_limit=1"), scaled...), http.StatusOK)
	lag := s.groups(3).Lag
	want(t, "the lag", *lag, pipeline.Lag{Unit: "records", Max: 500, Total: 2000, Average: 500})

	s.post("", definition(idsFrom(topic), intoFolder(out), append(scaled, "task.count=3", "task.count.min=2", "task.duration=100ms")...), http.StatusOK)
	s.arrived(len(all))
	s.groups(2)
	for id := 5000; id < 5010; id++ {
		all = append(all, produce(topic, int32(id%4), id, id)...)
		s.arrived(len(all))
	}
	s.until("the groups have rolled over", func(d pipeline.Details) bool { return d.Groups[0].Rollovers > 1 && d.Groups[1].Rollovers > 1 })
	wantSame(t, "the rows", s.ids(), all)
}

func TestFailuresAreRetriedOrWaitForAMend(t *testing.T) {
	server := pgserver.Private(t, pgserver.Options{})
	db := server.NewDatabase(t)
	db.Exec("CREATE TABLE t (id int CHECK (id < 3))")
	s := serve(t, "", "--allow-net", server.Address())
	add := func(id int) {
		must(t, os.WriteFile(filepath.Join(s.Dir, fmt.Sprint(id, ".csv")), fmt.Appendf(nil, "id\n%d\n", id), 0o644))
	}
	add(1)
	s.post("", definition(fromFiles(s.Dir, "watch=20ms"), intoTable(db, "missing")), http.StatusConflict, "does not exist")
	s.post("", definition(fromFiles(s.Dir, "watch=20ms"), intoTable(db, "t", "retry.timeout=0")), http.StatusOK)
	s.until("a row is committed", func(d pipeline.Details) bool { return d.Committed == 1 })

	must(t, server.Stop())
	add(2)
	s.until("it has started again twice", func(d pipeline.Details) bool { return d.Restarts >= 2 && strings.Contains(d.Error, server.Address()) })
	must(t, server.Start())
	restarts := s.until("the next row is committed", func(d pipeline.Details) bool { return d.Committed == 2 && d.Error == "" }).Restarts

	add(3)
	failed := s.in(pipeline.Failed)
	rig.WantWords(t, failed.Error, "id=3")
	want(t, "the restarts", failed.Restarts, restarts)
	db.Exec("ALTER TABLE t DROP CONSTRAINT t_id_check")
	s.post("/p/resume", "", http.StatusOK)
	s.until("the last row is committed", func(d pipeline.Details) bool { return d.Committed == 3 })
	want(t, "the rows", db.Rows("SELECT * FROM t ORDER BY id"), []string{"1", "2", "3"})

	// The password comes back after a restart, and is nowhere to be read.
	s.Crash()
	add(4)
	rig.Eventually(t, "a row has arrived after the restart", func() bool { return count(db, "t") == 4 })
	_, shown := s.call(http.MethodGet, "/v1/pipelines/p", "")
	rig.WantWords(t, shown, `"password": "[secret]"`)
	files, _ := rig.Files(t, s.Data)
	for _, path := range files {
		if text, _ := os.ReadFile(path); strings.Contains(string(text)+shown+s.Log(), server.Password) {
			t.Fatalf("the password is in %s, the status or the log", path)
		}
	}
}

func TestAnotherHostTakesOver(t *testing.T) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "paused": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCapture(t, `CREATE TABLE item (id serial PRIMARY KEY, n int); INSERT INTO item (n) VALUES (0)`)
			args := []string{"--state", pgserver.NewDatabase(t).URL(), "--allow-net", c.from.Server.Address()}
			first := serve(t, "", args...)
			first.post("", definition(c.source("item"), c.mirror("type=append-only")), http.StatusOK)
			second := serve(t, "", args...)
			generation := second.in(pipeline.Running).Generation

			// Orders reach the holder through the journal.
			second.post("/p/suspend", "", http.StatusOK, "suspended")
			first.in(pipeline.Suspended)
			second.post("/p/reset-offsets", `{"offsets": {"nonsense": 1}}`, http.StatusBadRequest, "nonsense")
			second.post("/p/resume", "", http.StatusOK)
			generation = first.until("it runs again", func(d pipeline.Details) bool { return d.State == pipeline.Running && d.Generation > generation }).Generation
			c.streaming(first.Process)
			want(t, "whether the second host has opened a sink", strings.Contains(second.Sink("streams"), "writer"), false)

			stop := keepWriting(t, c.from, 1, func(*rand.Rand, int, int) string { return "INSERT INTO item (n) VALUES (1)" })
			rig.Eventually(t, "rows are flowing", func() bool { return count(c.to, "item") > 20 })
			first.Signal(signal)
			second.until("the second host commits", func(d pipeline.Details) bool {
				return d.Generation > generation && d.Committed > 0 && strings.Contains(second.Sink("streams"), "writer")
			})
			if first.Signal(syscall.SIGCONT); signal == syscall.SIGSTOP {
				rig.Eventually(t, "the first host has noticed", func() bool { return strings.Contains(first.Log(), "no longer runs the pipeline") })
			}
			stop()
			c.converge(second.Process, "SELECT * FROM item ORDER BY id")
		})
	}
}

func TestSourcesObeyTheirTenant(t *testing.T) {
	c := newCapture(t, `CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)`)
	tokens, hashes := map[string]string{}, map[string]string{}
	for _, name := range []string{"acme", "other"} {
		var err error
		tokens[name], hashes[name], err = tenant.Mint(name)
		must(t, err)
	}
	configure := func(acme string) string {
		return c.Write("host.yaml", fmt.Sprintf("tenants:\n  acme: {tokens: [%q], allow_dir: %q, secrets: {pg: {file: %q}}, %s}\n  other: {tokens: [%q], allow_dir: %q}\n",
			hashes["acme"], c.Path("acme"), c.Write("password", c.from.Server.Password), acme, hashes["other"], c.Path("other")))
	}
	granted := fmt.Sprintf("allow_net: %q", c.from.Server.Address())
	acme := serve(t, "", "--config", configure(granted+", quotas: {connections: 1}"))
	acme.token = tokens["acme"]
	other := &served{acme.Host, t, tokens["other"]}

	c.Write("acme/a.csv", "id\n1\n")
	c.Write("other/own.csv", "id\n1\n")
	must(t, os.Symlink(c.Path("acme/a.csv"), c.Path("other/link.csv")))
	theirs := intoFolder(c.Path("other/out"))
	other.post("", definition(fromFiles(c.Path("acme/a.csv")), theirs), http.StatusForbidden, "not in a granted folder")
	other.post("", definition(fromFiles(c.Path("acme/*.csv")), theirs), http.StatusForbidden, "not in a granted folder")
	other.post("", definition(fromFiles(c.Path("other/link.csv")), theirs), http.StatusForbidden, "symbolic link")
	other.post("", definition(fromFiles("-"), theirs), http.StatusBadRequest, "standard input")
	other.post("", definition(fromFiles(c.Path("other/own.csv")), intoFolder(c.Path("acme/out"))), http.StatusForbidden, "not in a granted folder")
	other.post("", definition(c.source("item"), theirs), http.StatusForbidden, c.from.Server.Address()+" is not granted")
	other.post("", definition(fromFiles(c.Path("other/${HOME}")), theirs), http.StatusBadRequest, "${HOME}")

	mine := definition(c.source("item", "password=${secret:pg}"), intoFolder(c.Path("acme/out")))
	acme.post("", mine, http.StatusTooManyRequests, "connections")
	configure(granted)
	rig.Eventually(t, "the quota is lifted", func() bool {
		status, _ := acme.call(http.MethodPost, "/v1/pipelines", mine)
		return status == http.StatusOK
	})
	acme.until("a row is committed", func(d pipeline.Details) bool { return d.Committed == 1 })
	other.post("/p/suspend", "", http.StatusNotFound)
	_, listed := other.call(http.MethodGet, "/v1/pipelines", "")
	rig.WantWords(t, listed, `"pipelines": []`)

	configure("allow_net: []")
	rig.WantWords(t, acme.in(pipeline.Failed).Error, "is not granted")
	acme.post("/p/terminate", "", http.StatusForbidden, "--force")
	acme.post("/p/terminate", `{"force": true}`, http.StatusOK)
	_, metrics := acme.call(http.MethodGet, "/metrics", "")
	for _, quota := range []string{"connections", "streams", "open_files"} {
		rig.WantWords(t, metrics, `sinkhost_quota_used{quota="`+quota+`",tenant="acme"} 0`)
	}
}
