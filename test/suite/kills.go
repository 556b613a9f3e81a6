package suite

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/internal/faultpoint"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/rig"
)

const writers = 4

// The steps that a kill at a random moment is aimed at.
const (
	staging    = "staging"
	committing = "committing"
)

// Kills drives an append-only and a keyed sink, each with four writers that run ahead of their commits,
// through SIGKILLs of the host: at every fault point, and at random moments of staging and committing.
// After each, the target must show what was committed and nothing else.
//
// It needs only the target's Connector, Addresses or Dir, and Create, and heeds InOrderOfArrival and Gradual.
// The columns are id int64, part int32 and note varchar. A key, which is id, keeps its part, of which there
// are three. SINKHOST_KILLS is the number of random kills, 6 by default, and SINKHOST_SEED their seed.
func Kills(t *testing.T, target Target) {
	r := newRun(t, target, sandbox.Engines()[0])
	seed := uint64(setting(t, "SINKHOST_SEED", 1))
	random := rand.New(rand.NewPCG(seed, 0))
	var victims []*victim
	for _, columns := range []string{"id int64, part int32, note varchar", "id int64 key, part int32, note varchar"} {
		s := r.newStream(t, abi.Coordinated, columns)
		v := &victim{stream: s, run: r, random: random, took: map[string]time.Duration{}}
		v.history = history{keyed: len(s.sink.Schema.Key) > 0, moves: !r.InOrderOfArrival, random: random}
		victims = append(victims, v)
	}
	for i, point := range faultpoint.All {
		victims[(i+int(seed))%2].killAt(point)
		if point == faultpoint.AfterTargetCommit {
			victims[(i+int(seed)+1)%2].killAt(point)
		}
	}
	for i := range setting(t, "SINKHOST_KILLS", 6) {
		victims[i%2].killWhile([]string{committing, committing, staging}[i%3])
	}
	r.host.Crash()
	for _, v := range victims {
		v.finish()
	}
}

func setting(t *testing.T, name string, otherwise int) int {
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.Atoi(os.Getenv(name))
	rig.Must(t, err)
	return n
}

// checkpoint is one that the client has made durable.
type checkpoint struct {
	epoch    uint64
	metadata []client.Metadata
	// table is what the target has once it is committed.
	table []Change
}

// victim is a client that does its part, of one sink whose host keeps dying.
type victim struct {
	*stream
	run     *run
	random  *rand.Rand
	history history
	writers []*client.Writer

	// answered is the last checkpoint whose commit was. Of those that follow, the first may be in doubt.
	answered checkpoint
	pending  []checkpoint
	inDoubt  bool

	// took has how long each step last did, and before is called ahead of one.
	took   map[string]time.Duration
	before func(step string)
}

func (v *victim) killAt(point faultpoint.Point) {
	visit := 1
	if slices.Index(faultpoint.All, point) <= slices.Index(faultpoint.All, faultpoint.AfterHandOut) {
		visit += v.random.IntN(2 * writers)
	}
	v.t.Logf("%s is killed at visit %d of %s", v, visit, point)
	v.run.arm("kill", point, visit)
	v.before = func(string) {}
	err := v.live(point == faultpoint.BeforeAbort || point == faultpoint.AfterAbort)
	v.t.Log(err)
	v.run.awaitFault(v.t)
	v.check()
}

// killWhile aims with the time that the step took before, but any moment is a fair one.
func (v *victim) killWhile(step string) {
	v.t.Logf("%s is killed while %s", v, step)
	v.host.Crash()
	var killer sync.WaitGroup
	defer killer.Wait()
	var fired atomic.Bool
	share, skip, process := v.random.Float64(), 1, v.host.Process
	v.before = func(next string) {
		if next != step {
			return
		}
		// The first of a life may be a repeat, or be slowed by opening the connector.
		if skip--; skip == -1 {
			delay := time.Duration(share * float64(v.took[step]))
			killer.Go(func() {
				time.Sleep(delay)
				fired.Store(true)
				process.Kill()
			})
		}
	}
	if err := v.live(v.random.IntN(3) == 0); !fired.Load() {
		v.t.Fatalf("the sink failed before it was killed: %v", err)
	}
	v.check()
}

func (v *victim) String() string {
	if v.history.keyed {
		return "the keyed sink"
	}
	return "the append-only sink"
}

// live works until the host dies. It may first give up a checkpoint, whose stages must then be aborted.
func (v *victim) live(abandon bool) error {
	defer v.disconnect()
	err := v.recover()
	if err == nil && abandon {
		_, err = v.stageAll()
	}
	for deadline := time.Now().Add(2 * time.Minute); err == nil; {
		if time.Now().After(deadline) {
			v.t.Fatal("the kill never fired")
		}
		if err = v.checkpoint(); err == nil {
			err = v.commitUntil(v.random.IntN(3))
		}
	}
	return err
}

// recover sends the commits of the client's checkpoints again, and sometimes one that was answered too.
func (v *victim) recover() (err error) {
	connection := v.host.Client()
	if v.coordinator, err = connection.OpenCoordinator(v.t.Context(), v.sink); err != nil {
		return err
	}
	if v.random.IntN(2) == 0 && v.answered.epoch > 0 && !v.inDoubt {
		if err := v.coordinator.Commit(v.answered.epoch, v.answered.metadata...); err != nil {
			return err
		}
	}
	if err := v.commitUntil(0); err != nil {
		return err
	}
	for range writers {
		w, err := connection.OpenWriter(v.t.Context(), v.sink)
		if err != nil {
			return err
		}
		v.writers = append(v.writers, w)
	}
	return nil
}

func (v *victim) disconnect() {
	for _, w := range v.writers {
		_ = w.Close()
	}
	v.writers = nil
	v.stream.disconnect()
}

func (v *victim) timed(step string, work func() error) error {
	v.before(step)
	start := time.Now()
	err := work()
	if err == nil {
		v.took[step] = time.Since(start)
	}
	return err
}

// stageAll has every writer stage its share of an epoch that follows the last checkpoint.
func (v *victim) stageAll() (checkpoint, error) {
	last := v.answered
	if len(v.pending) > 0 {
		last = v.pending[len(v.pending)-1]
	}
	v.epoch++
	shares, table := v.history.next(v.epoch, last.table)
	c := checkpoint{epoch: v.epoch, metadata: make([]client.Metadata, writers), table: table}
	return c, v.timed(staging, func() error {
		var running sync.WaitGroup
		failures := make([]error, writers)
		for i, w := range v.writers {
			first, second := Batch(v.t, v.sink.Schema, shares[i][0]...), Batch(v.t, v.sink.Schema, shares[i][1]...)
			running.Go(func() {
				if failures[i] = errors.Join(w.Write(c.epoch, first), w.Write(c.epoch, second)); failures[i] == nil {
					c.metadata[i], failures[i] = w.Checkpoint(c.epoch)
				}
			})
		}
		running.Wait()
		return errors.Join(failures...)
	})
}

func (v *victim) checkpoint() error {
	c, err := v.stageAll()
	if err != nil {
		return err
	}
	// As after a checkpoint that the client aborted, one commit sometimes carries two epochs.
	if n := len(v.pending); n > 0 && v.random.IntN(4) == 0 {
		c.metadata, v.pending = append(v.pending[n-1].metadata, c.metadata...), v.pending[:n-1]
	}
	v.pending = append(v.pending, c)
	return nil
}

func (v *victim) commitUntil(ahead int) error {
	for len(v.pending) > ahead {
		c := v.pending[0]
		v.inDoubt = true
		if err := v.timed(committing, func() error { return v.coordinator.Commit(c.epoch, c.metadata...) }); err != nil {
			return err
		}
		v.answered, v.pending, v.inDoubt = c, v.pending[1:], false
	}
	return nil
}

// check reads the target while no host runs.
func (v *victim) check() {
	v.host.Kill()
	got, before := change.Spell(v.Rows()), change.Spell(change.Values(v.answered.table))
	wrong := change.Difference(got, before)
	if wrong != "" && v.inDoubt {
		after := change.Spell(change.Values(v.pending[0].table))
		if v.run.Gradual {
			got, after = v.partly(got, before, after)
		}
		wrongAfter := change.Difference(got, after)
		if wrongAfter == "" {
			return
		}
		wrong = fmt.Sprintf("without commit %d, %s\nand with it, %s", v.pending[0].epoch, wrong, wrongAfter)
	}
	if wrong != "" {
		v.t.Fatalf("%s, after commit %d: %s", v, v.answered.epoch, wrong)
	}
}

// partly leaves out of the comparison what a half-done commit may or may not show. Each row of an append-only
// sink is unique, so it can be there once or not yet. A key can be at any step on its way.
func (v *victim) partly(got, before, after []string) (_, _ []string) {
	if v.history.keyed {
		kept := slices.DeleteFunc(before, func(line string) bool { return !slices.Contains(after, line) })
		return slices.DeleteFunc(got, func(line string) bool { return !slices.Contains(kept, line) }), kept
	}
	return got, slices.DeleteFunc(after, func(line string) bool { return !slices.Contains(before, line) && !slices.Contains(got, line) })
}

// finish commits one more epoch, which rolls back whatever the kills have left.
func (v *victim) finish() {
	defer v.disconnect()
	v.before = func(string) {}
	rig.Must(v.t, v.recover())
	rig.Must(v.t, v.checkpoint())
	v.want(v.answered.table...)
	rig.Must(v.t, v.commitUntil(0))
	v.want(v.answered.table...)
	if v.Litter != nil {
		var litter []string
		defer func() {
			if len(litter) > 0 {
				v.t.Log("left behind:", litter)
			}
		}()
		rig.Eventually(v.t, "nothing is left staged", func() bool { litter = v.Litter(); return len(litter) == 0 })
		v.want(v.answered.table...)
	}
}
