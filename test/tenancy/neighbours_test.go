package tenancy

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/rig"
)

const neighbours = `
operator: {tokens: $operator}
tenants:
  acme: {tokens: $acme, allow_dir: acme}
  bolt: {tokens: $bolt, allow_dir: bolt}
  evil:
    tokens: $evil
    allow_dir: evil
    allow_net: ['%s']
    quotas: {instance_memory: 96MiB, memory: 160MiB, call_time: 2s, cpu: 0.5, streams: 4, connections: 8, open_files: 32, disk: 24MiB,
      log_bytes_per_second: 1KiB, module_size: 12MiB}
`

// misdeed is one way to misbehave, and how its stream must end.
type misdeed struct {
	name string
	// barrier is the code of a handmade connector. Without it, the properties are the probe's.
	barrier    string
	properties []string
	code       codes.Code
	words      string
}

func (s *shared) misdeeds(granted, ungranted string) []misdeed {
	own, victim := s.folder("evil"), s.folder("acme")
	must(s.t, os.Symlink(victim, filepath.Join(own, "link")))
	probe := strings.Fields
	return []misdeed{
		{"endless loop", "(loop (br 0))", nil, codes.ResourceExhausted, "quota call_time"},
		{"loop-free recursion", "(call $tree (i32.const 200))", nil, codes.ResourceExhausted, "quota call_time"},
		{"endless recursion", "(call $tree (i32.const -1))", nil, codes.Internal, "crashed"},
		{"table growth", "(loop (br_if 0 (i32.ge_s (table.grow (ref.null func) (i32.const 99999)) (i32.const 0)))) unreachable", nil, codes.Internal, "crashed"},
		{"wild pointer", "(call $log (i32.const 0) (i32.const -8) (i32.const 16))", nil, codes.Internal, "outside the connector's memory"},
		{"wild length", "(i32.store (i32.const 4) (i32.const -1)) (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))", nil, codes.Internal, "outside the connector's memory"},
		{"memory growth", "", probe("do=hoard count=1000"), codes.ResourceExhausted, "quota instance_memory"},
		{"sleeping for ever", "", probe("do=sleep count=999999999 commit.timeout=1s"), codes.Unavailable, "commit.timeout"},
		{"flood of files", "", probe("do=grab count=1000 path=" + own + "/f"), codes.ResourceExhausted, "quota open_files"},
		{"flood of connections", "", probe("do=crowd address=" + granted), codes.ResourceExhausted, "quota connections"},
		{"flood of logs", "", probe("do=chatter count=3000"), codes.OK, ""},
		{"oversized metadata", "", probe("do=bloat count=13"), codes.Internal, "above the limit"},
		{"full disk, unseen", "", probe("do=fill count=100 text=unseen path=" + own + "/f"), codes.ResourceExhausted, "quota disk"},
		{"dots", "", probe("do=write path=" + own + "/../acme/x.json"), codes.PermissionDenied, "not in a granted folder"},
		{"symbolic link", "", probe("do=write path=" + own + "/link/x.json"), codes.PermissionDenied, "symbolic link"},
		{"the configuration", "", probe("do=read path=" + s.configFile), codes.PermissionDenied, "not in a granted folder"},
		{"an address", "", probe("do=echo address=" + ungranted), codes.PermissionDenied, "tenants.evil.allow_net"},
		{"a name that leads elsewhere", "", probe("do=echo address=" + strings.Replace(ungranted, "127.0.0.1", "localhost", 1)), codes.PermissionDenied, "not granted"},
	}
}

func (s *shared) misbehave(t *testing.T, m misdeed) {
	var err error
	if m.barrier == "" {
		err = s.probe("evil", m.properties...)
	} else { // under the name that the others use
		must(t, s.api("evil").tryPush(handmade(t, "fs", m.barrier)))
		err = s.probe("evil", "connector=fs@1", "commit.mode=local")
	}
	rig.WantStatus(t, err, m.code, m.words)
}

// evilUse returns how much of a quota the hostile tenant holds.
func (s *shared) evilUse(quota string) float64 {
	var all admin.Tenants
	must(s.t, s.api("evil").Get(s.t.Context(), "/v1/tenants", &all))
	return all.Tenants[0].Quotas[quota].Used
}

func TestGoodStreamsOutlastAHundredSwapsAndAHostileNeighbour(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine string) {
		t.Parallel()
		granted := echo(t)
		s := share(t, fmt.Sprintf(neighbours, granted), rig.Options{Connectors: []string{rig.FS, rig.Probe}, Args: []string{"--engine", engine}})
		must(t, s.probe("evil"))
		jobs := []*job{s.files(s.as("acme"), "acme", "first", 3), s.files(s.as("acme"), "acme", "second", 1), s.files(s.as("bolt"), "bolt", "third", 2)}
		ctx, stop := context.WithCancel(t.Context())
		var load sync.WaitGroup
		var stolen atomic.Value
		defer load.Wait()
		defer stop()
		for _, j := range jobs {
			load.Go(func() {
				for ctx.Err() == nil {
					err := j.tryStage()
					if err == nil && j.epoch%3 != 0 { // so that writers also run ahead of commits
						stolen.Store(j.staged[0])
						err = j.tryCommit()
					}
					if err != nil {
						t.Errorf("a good stream broke: %v", err)
						stop()
					}
				}
			})
		}
		var swaps sync.WaitGroup
		swaps.Go(func() {
			operator := s.api("operator")
			for i := 1; i <= 100 && ctx.Err() == nil; i++ {
				name := fmt.Sprint("v", i)
				operator.push(version(t, rig.FS, name))
				rig.Eventually(t, "all have moved", func() bool {
					return ctx.Err() != nil || slices.Equal(slices.Compact(slices.Concat(operator.running("first"), operator.running("second"), operator.running("third"))), []string{name})
				})
			}
		})
		for _, m := range s.misdeeds(granted, echo(t)) {
			t.Run(m.name, func(t *testing.T) { s.misbehave(t, m) })
		}
		t.Run("forged metadata", func(t *testing.T) { s.forge(t, stolen.Load().(client.Metadata)) })
		t.Run("streams and memory", s.hog)
		swaps.Wait()
		stop()
		load.Wait()

		for _, j := range jobs {
			j.step()
			j.check()
		}
		logged := s.Log()
		if chatter := len(regexp.MustCompile(`"msg":"chatter`).FindAllString(logged, -1)); chatter > 500 || strings.Contains(logged, "healing") {
			t.Errorf("%d lines of chatter got through, or a good stream was disturbed", chatter)
		}
		rig.WantWords(t, s.api("evil").text("/v1/audit?limit=1000"), "quota_denied", "grant_denied")
		rig.Eventually(t, "all that the neighbour held is given back", func() bool {
			return s.evilUse("streams")+s.evilUse("connections")+s.evilUse("open_files") == 0 && s.evilUse("memory") < 1<<20
		})
		rig.Eventually(t, "unused versions are freed", func() bool {
			modules, _ := os.ReadDir(filepath.Join(s.Data, "journal", "modules"))
			return len(modules) <= 12 && strings.Contains(s.api("operator").text("/metrics"), "sinkhost_compiled_modules 3\n")
		})
	})
}

// forge commits another tenant's metadata, as it is and bent to fit, in a sink of the same name.
func (s *shared) forge(t *testing.T, stolen client.Metadata) {
	dir := filepath.Join(s.folder("evil"), "forged")
	sink := client.Sink{Name: "first", Schema: notes, Properties: map[string]string{"connector": "fs@sha256:" + s.bundledDigest(), "fs.path": dir, "commit.mode": "coordinated"}}
	c := s.as("evil")
	defer c.Close()
	j := openJob(t, c, sink, dir, 1)
	j.stage()
	must(t, j.coordinator.Close())
	timeline := regexp.MustCompile(`"timeline":"\w+"`)
	for words, metadata := range map[string][]byte{
		"belongs to another sink": stolen,
		"does not know stage":     timeline.ReplaceAll(stolen, timeline.Find(j.staged[0])),
		"is not something":        []byte(`{"sinkhost":1,"timeline":"../acme","stage":"x"}`),
	} {
		coordinator, err := c.OpenCoordinator(t.Context(), sink)
		must(t, err)
		wantError(t, coordinator.Commit(1<<60, metadata), words)
	}
	want(t, "rows", len(rig.Lines(t, dir)), 0)
}

func (s *shared) bundledDigest() string {
	var all admin.Plugins
	must(s.t, s.api("operator").Get(s.t.Context(), "/v1/plugins?all=true", &all))
	return all.Plugins[slices.IndexFunc(all.Plugins, func(p admin.Plugin) bool { return p.Name == "fs" && p.Path != "" })].SHA256
}

// hog holds on to streams, and to memory in them, until each is refused.
func (s *shared) hog(t *testing.T) {
	rig.Eventually(t, "its streams have ended", func() bool { return s.evilUse("streams") == 0 })
	c := s.as("evil")
	defer c.Close()
	open := func() (*client.Writer, error) {
		return c.OpenWriter(t.Context(), client.Sink{Name: "hog", Schema: notes, Properties: map[string]string{"connector": "probe", "do": "hoard", "count": "50"}})
	}
	var writers []*client.Writer
	for range 4 {
		w, err := open()
		must(t, err)
		writers = append(writers, w)
	}
	_, err := open()
	rig.WantStatus(t, err, codes.ResourceExhausted, "quota streams of 4")
	for err = nil; err == nil && len(writers) > 0; writers = writers[1:] {
		err = tryEpoch(writers[0], 1, rowsOf(0, 1))
	}
	rig.WantStatus(t, err, codes.ResourceExhausted, "quota memory of 160MiB")
	must(t, c.Close())
	rig.Eventually(t, "its streams have ended", func() bool { return s.evilUse("streams") == 0 })
	wantError(t, s.api("evil").tryPush(make([]byte, 13<<20)), "quota module_size of 12MiB")
}

func TestASpinningGuestDoesNotStopAHostWithOneCPU(t *testing.T) {
	onEachEngine(t, func(t *testing.T, engine string) {
		t.Parallel()
		config := "operator: {tokens: $operator}\ntenants: {acme: {tokens: $acme, allow_dir: acme}, evil: {tokens: $evil, quotas: {call_time: 1h, cpu: unlimited}}}"
		s := share(t, config, rig.Options{Connectors: []string{rig.FS}, Args: []string{"--engine", engine}, Env: []string{"GOMAXPROCS=1", "GOGC=5"}})
		j := s.files(s.as("acme"), "acme", "s", 1)
		s.api("evil").push(handmade(t, "spinner", "(loop (br 0))"))
		ended := make(chan error)
		go func() { ended <- s.probe("evil", "connector=spinner", "commit.mode=local") }()
		collections := func() string {
			return regexp.MustCompile(`go_gc_duration_seconds_count \d+`).FindString(s.api("operator").text("/metrics"))
		}
		rig.Eventually(t, "it spins", func() bool { return s.evilUse("cpu") > 0.2 })
		before := collections()
		rig.Eventually(t, "garbage is collected", func() bool {
			j.step()
			return collections() != before
		})
		s.edit(strings.Replace(config, "tokens: $evil, ", "", 1))
		rig.WantStatus(t, <-ended, codes.Unauthenticated, "revoked")
		j.check()
	})
}

func TestRatesSlowATenantDownAndLoseNothing(t *testing.T) {
	t.Parallel()
	s := share(t, "tenants: {acme: {tokens: $acme, allow_dir: acme, quotas: {bytes_per_second: 2KiB, cpu: 0.01}}}", withFS)
	j := s.files(s.as("acme"), "acme", "s", 1)
	rig.Eventually(t, "both rates are reached", func() bool {
		j.step()
		var all admin.Tenants
		must(t, s.api("acme").Get(t.Context(), "/v1/tenants", &all))
		return all.Tenants[0].Quotas["bytes_per_second"].Reached > 0 && all.Tenants[0].Quotas["cpu"].Reached > 0
	})
	j.check()
}
