// Package chaos proves exactly-once delivery against the real binary: by named faults, each of which
// must also catch a deliberately defective connector, and by killing the host at random.
package chaos

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/faultpoint"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/engine"
	"github.com/sinkhost/sinkhost/test/pgserver"
	"github.com/sinkhost/sinkhost/test/proxy"
	"github.com/sinkhost/sinkhost/test/rig"
)

var seed = flag.Uint64("seed", 1, "seed of the rows, the cuts and the moments of the faults")

func TestMain(m *testing.M) { os.Exit(pgserver.Main(m)) }

func newEngine(name string, to target, stream uint64) *engine.Engine {
	return &engine.Engine{
		Sink: client.Sink{
			ID: 1, Name: name, Type: abi.AppendOnly, Schema: engine.Schema,
			Properties: rig.With(to.properties(), "commit.mode=coordinated"),
		},
		Random: rand.New(rand.NewPCG(*seed, stream)), Audit: engine.Audit{Target: to}, Writers: 4, Ahead: 1,
	}
}

// trial is one scenario on one target. Its methods return violations, and fail the test themselves
// if a fault does not fire.
type trial struct {
	*engine.Engine
	t      *testing.T
	target target
}

func (tr trial) host(args ...string) *rig.Host {
	options := tr.target.options()
	options.Build, options.Args = []string{"-tags=faults"}, append(options.Args, args...)
	return rig.Start(tr.t, options)
}

// arm restarts the host with a fault at a visit of the point, after at least one whole commit.
func (tr trial) arm(h *rig.Host, action string, point faultpoint.Point) {
	visit := 2 + tr.Random.IntN(2)
	switch point {
	case faultpoint.AfterRequest, faultpoint.AfterWrite, faultpoint.AfterStaging, faultpoint.AfterHandOut:
		visit = (visit+1)*tr.Writers + 2 + tr.Random.IntN(tr.Writers-1) // and after another writer has staged
	case faultpoint.BeforeAbort, faultpoint.AfterAbort:
		visit = 1
	}
	h.Kill()
	h.Launch(fmt.Sprint("SINKHOST_FAULT=", action, " ", point, " ", visit))
}

func fired(h *rig.Host) bool { return strings.Contains(h.Log(), "fault fired") }

// interrupted takes the result of a run that a fault should have ended.
func (tr trial) interrupted(err error, fired func() bool) error {
	if errors.Is(err, engine.ErrViolation) {
		return err
	}
	if err == nil {
		tr.t.Fatal("the fault never fired")
	}
	rig.Eventually(tr.t, "the fault is reported", fired)
	return tr.Audit.Check()
}

func (tr trial) dieAt(h *rig.Host, point faultpoint.Point, r func() engine.Route) error {
	tr.arm(h, "kill", point)
	return tr.interrupted(tr.Run(tr.t.Context(), r(), 12), func() bool { return fired(h) })
}

type scenario struct {
	name string
	// defect is harmless without this scenario's fault, and must be caught with it.
	defect string
	run    func(tr trial) error
}

func killAt(point faultpoint.Point, defect string) scenario {
	return scenario{"killed " + string(point), defect, func(tr trial) error {
		h := tr.host()
		points := []faultpoint.Point{point}
		if point == faultpoint.BeforeAbort || point == faultpoint.AfterAbort {
			points = []faultpoint.Point{faultpoint.AfterStaging, point} // the first leaves something to abort
		}
		for _, point := range points {
			if err := tr.dieAt(h, point, func() engine.Route { return engine.To(h.Address) }); err != nil {
				return err
			}
		}
		h.Crash()
		return tr.Finish(tr.t.Context(), engine.To(h.Address))
	}}
}

var defectAt = map[faultpoint.Point]string{
	faultpoint.AfterRequest:      "never-aborts",
	faultpoint.AfterWrite:        "never-aborts",
	faultpoint.AfterStaging:      "never-aborts",
	faultpoint.AfterHandOut:      "never-aborts",
	faultpoint.AfterPrepare:      "wipes-staging",
	faultpoint.AfterTargetCommit: "applies-repeats",
	faultpoint.AfterFinish:       "wipes-staging",
	faultpoint.BeforeAbort:       "never-aborts",
	faultpoint.AfterAbort:        "never-aborts",
	faultpoint.BeforeReply:       "wipes-staging",
}

func rescale(from, onto int) scenario {
	return scenario{fmt.Sprintf("restart from %d writers with %d", from, onto), "wipes-staging", func(tr trial) error {
		h := tr.host()
		tr.Writers, tr.AbortEvery = from, 4 // the last epoch is staged and in no checkpoint
		if err := tr.Run(tr.t.Context(), engine.To(h.Address), 4); err != nil {
			return err
		}
		h.Crash()
		tr.Writers = onto
		return tr.Finish(tr.t.Context(), engine.To(h.Address))
	}}
}

// steady runs to the end on one host, after prepare has set the engine up.
func steady(prepare func(*engine.Engine)) func(trial) error {
	return func(tr trial) error {
		prepare(tr.Engine)
		s, err := tr.Start(tr.t.Context(), tr.t.Context(), engine.To(tr.host().Address))
		if err == nil {
			err = s.Advance(7)
		}
		if err == nil {
			err = s.Finish()
		}
		return err
	}
}

func targetLosesReply(tr trial) error {
	loser, ok := tr.target.(replyLoser)
	if !ok {
		tr.t.Skip("this target has no connection")
	}
	s, err := tr.Start(tr.t.Context(), tr.t.Context(), engine.To(tr.host().Address))
	if err != nil {
		return err
	}
	loser.loseReply()
	if err = s.Finish(); !loser.lostReply() {
		tr.t.Fatal("the fault never fired")
	}
	return err
}

func clientLosesReply(tr trial) error {
	h := tr.host()
	between := proxy.New(tr.t, h.Address)
	between.LoseReply("\x00\x00\x00\x00\x04\x12\x02\x08\x02") // a gRPC message: the commit response of epoch 2
	err := tr.Run(tr.t.Context(), engine.Route{Coordinator: between.Address, Writers: []string{h.Address}}, 12)
	if err := tr.interrupted(err, func() bool { return between.Lost() == 1 }); err != nil {
		return err
	}
	return tr.Finish(tr.t.Context(), engine.To(h.Address))
}

// twoHosts share a journal. The first has the coordinator, and both have writers.
func (tr trial) twoHosts() (first, second *rig.Host, both func() engine.Route) {
	state := pgserver.NewDatabase(tr.t).URL()
	first, second = tr.host("--state", state), tr.host("--state", state)
	return first, second, func() engine.Route {
		return engine.Route{Coordinator: first.Address, Writers: []string{second.Address, first.Address}}
	}
}

func otherHostFinishes(point faultpoint.Point) scenario {
	return scenario{"another host takes over " + string(point), defectAt[point], func(tr trial) error {
		first, second, both := tr.twoHosts()
		if err := tr.dieAt(first, point, both); err != nil {
			return err
		}
		return tr.Finish(tr.t.Context(), engine.To(second.Address))
	}}
}

func pausedHostWakes(point faultpoint.Point, defect string) scenario {
	return scenario{"a host paused " + string(point) + " wakes", defect, func(tr trial) error {
		first, second, both := tr.twoHosts()
		tr.arm(first, "stop", point)
		streams, closeStreams := context.WithCancel(tr.t.Context())
		defer closeStreams()
		patience, giveUp := context.WithCancel(streams)
		defer giveUp()
		go func() {
			for !fired(first) && patience.Err() == nil {
				time.Sleep(5 * time.Millisecond)
			}
			giveUp()
		}()
		s, err := tr.Start(streams, patience, both())
		if err == nil {
			err = s.Advance(24)
		}
		if err := tr.interrupted(err, func() bool { return fired(first) }); err != nil {
			return err
		}
		if err := tr.Run(tr.t.Context(), engine.To(second.Address), 4); err != nil {
			return err
		}
		// Its client is still waiting, so the woken host carries on with all that it had begun.
		first.Signal(syscall.SIGCONT)
		tr.Settle()
		closeStreams()
		rig.Must(tr.t, first.Stop())
		return tr.Finish(tr.t.Context(), engine.To(second.Address))
	}}
}

func scenarios() []scenario {
	all := []scenario{
		rescale(2, 4), rescale(4, 2),
		{"writers run ahead", "commits-all", steady(func(e *engine.Engine) { e.Ahead = 3 })},
		{"checkpoints are aborted", "last-epoch-only", steady(func(e *engine.Engine) { e.AbortEvery = 2 })},
		{"the target's reply is lost", "applies-repeats", targetLosesReply},
		{"the host's reply is lost", "wipes-staging", clientLosesReply},
		otherHostFinishes(faultpoint.AfterHandOut), otherHostFinishes(faultpoint.AfterPrepare), otherHostFinishes(faultpoint.AfterTargetCommit),
		pausedHostWakes(faultpoint.AfterRequest, "never-aborts"), pausedHostWakes(faultpoint.AfterPrepare, "applies-repeats"),
		pausedHostWakes(faultpoint.AfterTargetCommit, "applies-repeats"),
	}
	for _, point := range faultpoint.All {
		all = append(all, killAt(point, defectAt[point]))
	}
	return all
}

func try(t *testing.T, run func(trial) error, on target) error {
	return run(trial{Engine: newEngine("trial", on, 0), t: t, target: on})
}

func TestScenarios(t *testing.T) {
	for _, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) {
			t.Run("fs", func(t *testing.T) { rig.Must(t, try(t, s.run, newFolder(t, t.TempDir()))) })
			t.Run("postgres", func(t *testing.T) { rig.Must(t, try(t, s.run, newTable(t))) })
			t.Run("sound ledger", func(t *testing.T) { rig.Must(t, try(t, s.run, newLedger(t, "none"))) })
			t.Run("ledger that "+s.defect, func(t *testing.T) {
				err := try(t, s.run, newLedger(t, s.defect))
				if !errors.Is(err, engine.ErrViolation) {
					t.Fatalf("the defect was not caught: %v", err)
				}
				t.Log(err)
			})
		})
	}
}

// A defect that failed without any fault would prove nothing about the scenarios.
func TestDefectsAreHarmlessWithoutFaults(t *testing.T) {
	tried := map[string]bool{}
	for _, s := range scenarios() {
		if !tried[s.defect] {
			tried[s.defect] = true
			t.Run(s.defect, func(t *testing.T) {
				rig.Must(t, try(t, func(tr trial) error {
					session, err := tr.Start(t.Context(), t.Context(), engine.To(tr.host().Address))
					for n := 0; n < 4 && err == nil; n++ {
						if err = session.Stage(); err == nil {
							session.Complete()
							err = session.Commit(0)
						}
					}
					return errors.Join(err, tr.Audit.CheckStaging())
				}, newLedger(t, s.defect)))
			})
		}
	}
}
