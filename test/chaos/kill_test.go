package chaos

import (
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/test/engine"
	"github.com/sinkhost/sinkhost/test/rig"
)

var kills = flag.Int("kills", 25, "how often TestRandomKills kills the host")

// TestRandomKills runs the binary as it is released, with two sinks at once. The seed fixes after how
// many requests and microseconds each kill comes; what the host is doing then is up to the scheduler.
func TestRandomKills(t *testing.T) {
	files := newFolder(t, t.TempDir())
	options := files.options()
	engines := []*engine.Engine{newEngine("files", files, 1)}
	if !testing.Short() {
		rows := newTable(t)
		options.Connectors, options.Args = append(options.Connectors, rig.Postgres), rows.options().Args
		engines = append(engines, newEngine("table", rows, 2))
	}
	h, random := rig.Start(t, options), rand.New(rand.NewPCG(*seed, 0))
	for _, e := range engines {
		e.Parallel, e.Sink.Properties["write.batch.size"] = true, "600" // several batches an epoch
		rig.Must(t, e.Run(t.Context(), engine.To(h.Address), 1))        // compiles the connector
	}
	recovered := map[string]int{}
	for kill := 1; kill <= *kills; kill++ {
		// One of the sinks sets the moment, so that the slower one is not always caught starting up.
		trigger := engines[random.IntN(len(engines))]
		var stepsLeft atomic.Int64
		stepsLeft.Store(1 + random.Int64N(30))
		delay := time.Duration(random.IntN(8000)) * time.Microsecond
		process := h.Process
		var running sync.WaitGroup
		errs := make([]error, len(engines))
		for i, e := range engines {
			e.Ahead, e.AbortEvery, e.OnStep = random.IntN(3), []int{0, 0, 2, 3}[random.IntN(4)], nil
			if e == trigger {
				e.OnStep = func() {
					if stepsLeft.Add(-1) == 0 {
						time.AfterFunc(delay, process.Kill)
					}
				}
			}
			running.Go(func() {
				errs[i] = e.Run(t.Context(), engine.To(process.Address), math.MaxInt)
				process.Kill() // after a violation, the other sink must stop too
			})
		}
		running.Wait()
		for i, e := range engines {
			if err := errors.Join(errs[i], e.Audit.Check()); errors.Is(err, engine.ErrViolation) || stepsLeft.Load() > 0 {
				t.Fatalf("seed %d, kill %d, sink %s: %v", *seed, kill, e.Sink.Name, errors.Join(append(errs, err)...))
			}
			for line := range strings.Lines(h.Log()) {
				if strings.Contains(line, "finishing a prepared commit") && strings.Contains(line, e.Sink.Name+"#") {
					recovered[e.Sink.Name]++
				}
			}
		}
		if h.Launch(); kill%100 == 0 {
			t.Logf("%d kills", kill)
		}
	}
	for _, e := range engines {
		e.OnStep = nil
		rig.Must(t, e.Finish(t.Context(), engine.To(h.Address)))
		t.Logf("%s: %d rows exactly once through %d kills; %d restarts had a prepared commit to finish",
			e.Sink.Name, e.Audit.Verified(), *kills, recovered[e.Sink.Name])
	}
}
