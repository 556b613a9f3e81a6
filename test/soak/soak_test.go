// Package soak keeps one host busy with 50 sinks of five tenants, through swaps and faults. No row may be
// lost or doubled, and in a long run the host's use of the machine must level off.
package soak

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/host/admin"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/rig"
)

var (
	minutes = flag.Float64("minutes", 0, "how long TestSoak runs; 0 for one round of its faults")
	seed    = flag.Uint64("seed", 1, "seed of the rows, and of the order and victims of the faults")
)

const (
	// A run of fewer minutes is not judged by its gauges, which are still filling up.
	judgedFrom = 10
	// What the journal keeps of each sink, and of each connector.
	keptCommits, keptVersions = 1000, 5
	// commitEvery lets a sink reach keptCommits within ten minutes.
	commitEvery = 500 * time.Millisecond
	faultEvery  = time.Second
)

// The server is never crashed, so it need not sync.
func TestMain(m *testing.M) { os.Exit(pgserver.Main(m, "max_connections=300", "fsync=off")) }

// soak is a run. Its methods are for the test's goroutine, unless they say otherwise.
type soak struct {
	*site
	random    *rand.Rand
	jobs      []*job
	pipelines []*feed
	lines     []*line
	fired     map[string]int
}

func TestSoak(t *testing.T) {
	s := &soak{site: newSite(t), random: rand.New(rand.NewPCG(*seed, 0)), fired: map[string]int{}}
	s.loadConnectors()
	for _, owner := range s.tenants {
		s.addJobs(owner)
		s.addPipelines(owner)
	}
	console, began, length := &console{site: s.site}, time.Now(), time.Duration(*minutes*float64(time.Minute))
	stop := s.start(console)
	defer stop()

	// A slow machine makes the warm-up longer, and leaves what is judged as long as it was.
	judged := *minutes >= judgedFrom
	s.disturb(func() bool { return time.Since(began) >= length/2 && (!judged || s.warm()) })
	warm := time.Now()
	if length > 0 {
		s.disturb(func() bool { return time.Since(warm) >= length/2 })
	}
	end := time.Now()
	if stop(); t.Failed() {
		t.Fatalf("seed %d, after %s and these faults: %v", *seed, end.Sub(began).Round(time.Second), s.fired)
	}

	for _, f := range s.faults() {
		if s.fired[f.name] == 0 {
			t.Errorf("the fault %q never fired", f.name)
		}
	}
	var rows int64
	for _, j := range s.jobs {
		rows += j.Audit.Verified()
	}
	for _, p := range s.pipelines {
		rows += p.finish(t)
	}
	t.Logf("%d sinks delivered %d rows in %s, of which %s were warm-up; the host took %.2f cores", len(s.jobs)+len(s.pipelines), rows,
		end.Sub(began).Round(time.Second), warm.Sub(began).Round(time.Second), s.metric("process_cpu_seconds_total")/time.Since(began).Seconds())
	t.Logf("%.0f swaps of streams; faults: %v", s.metric("sinkhost_swaps_total"), s.fired)
	if length > 0 {
		table, err := judge(console.between(warm, end))
		if t.Log("\n" + table); judged && err != nil {
			t.Error(err)
		}
	}
	rig.Must(t, s.host.Stop())
}

// start sets the clients, the feeds and the console to work. stop lets them finish, and waits for that.
func (s *soak) start(c *console) (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	spawn := func(name string, work func(context.Context) error) {
		running.Go(func() {
			if err := work(ctx); err != nil {
				s.t.Errorf("%s: %v", name, err)
			}
		})
	}
	spawn("the console", c.poll)
	for _, j := range s.jobs {
		spawn(j.owner.name+"'s "+j.Sink.Name, j.work)
	}
	for _, p := range s.pipelines {
		spawn(p.owner.name+"'s "+p.name, p.work)
	}
	return func() {
		cancel()
		running.Wait()
	}
}

// disturb fires whole rounds of the faults, each in a new order, so that all kinds fire however slow the machine is.
func (s *soak) disturb(done func() bool) {
	for {
		round := s.faults()
		s.random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
		for _, f := range round {
			if s.t.Failed() {
				return
			}
			f.fire()
			if s.fired[f.name]++; *minutes > 0 {
				time.Sleep(faultEvery)
			}
		}
		if done() {
			return
		}
	}
}

// warm reports whether the journal holds as many versions and commits as it ever will.
func (s *soak) warm() bool {
	for _, l := range s.lines {
		if l.pushes <= keptVersions {
			return false
		}
	}
	var all admin.Timelines
	rig.Must(s.t, s.operator.Get(s.t.Context(), "/v1/timelines", &all))
	for _, sink := range all.Sinks {
		if sink.LastCommitted == nil {
			continue
		}
		var timeline admin.Timeline
		rig.Must(s.t, s.operator.Get(s.t.Context(), "/v1/timelines/"+sink.Timeline, &timeline))
		if n := len(timeline.Epochs); n > 0 && n < keptCommits {
			s.t.Logf("still warming up: %s's %s has %d commits", sink.Tenant, sink.Name, n)
			return false
		}
	}
	return true
}

// tick waits for a ticker, and reports whether the work goes on.
func tick(ctx context.Context, ticker *time.Ticker) bool {
	select {
	case <-ticker.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }
