package suite

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/internal/faultpoint"
	"github.com/sinkhost/sinkhost/test/rig"
)

// arm starts the host again, to be killed or stopped at a point's nth visit.
func (r *run) arm(action string, point faultpoint.Point, visit int) {
	r.host.Kill()
	r.host.Launch(fmt.Sprintf("SINKHOST_FAULT=%s %s %d", action, point, visit))
}

func (r *run) awaitFault(t *testing.T) {
	t.Helper()
	rig.Eventually(t, "the fault fires", func() bool { return strings.Contains(r.host.Log(), "fault fired") })
}

// hostKilled appends, since upserts would hide a row that came twice. Its client does its part: it sends
// again what no checkpoint has covered, and commits again what one has.
func (r *run) hostKilled(t *testing.T, mode abi.CommitMode) {
	s, points := r.newStream(t, mode, "id int32, note varchar"), []faultpoint.Point{faultpoint.AfterWrite}
	if mode == abi.Coordinated {
		points = append(points, faultpoint.AfterStaging, faultpoint.AfterHandOut, faultpoint.AfterPrepare, faultpoint.AfterTargetCommit)
	}
	defer r.host.Crash()
	var delivered []Change
	for _, point := range points {
		t.Log("killed", point)
		rows := change.Notes(len(delivered), len(delivered)+50, string(point))
		s.disconnect()
		r.arm("kill", point, 1)
		epoch, metadata, staging := s.stage(rows[:20], rows[20:])
		if staging == nil && s.commit(epoch, metadata) == nil {
			t.Fatal("the epoch was acknowledged")
		}
		r.awaitFault(t)
		s.disconnect()
		r.host.Crash()
		if mode == abi.Coordinated && point != faultpoint.AfterTargetCommit {
			s.want(delivered...)
		}
		if staging != nil {
			s.send(rows...)
		} else {
			rig.Must(t, s.commit(epoch, metadata))
		}
		delivered = append(delivered, rows...)
		s.wantAfterFault(delivered...)
	}
	if mode == abi.Coordinated {
		r.killedAheadOfCommits(t, s, delivered)
	}
}

func (r *run) killedAheadOfCommits(t *testing.T, s *stream, delivered []Change) {
	t.Log("killed between two barriers and their commits")
	first, second := change.Notes(1000, 1050, "first"), change.Notes(2000, 2050, "second")
	epoch1, metadata1, err := s.stage(first)
	rig.Must(t, err)
	epoch2, metadata2, err := s.stage(second)
	rig.Must(t, err)
	r.host.Crash()
	s.disconnect()
	rig.Must(t, s.connect())
	s.want(delivered...)
	rig.Must(t, s.commit(epoch1, metadata1))
	s.want(slices.Concat(delivered, first)...)
	rig.Must(t, s.commit(epoch2, metadata2))
	rig.Must(t, s.commit(epoch2, metadata2))
	s.want(slices.Concat(delivered, first, second)...)
}

// targetRestarted kills the server once, under a sink of each engine, mode and type. Each has had an
// epoch acknowledged, and its connector has taken a batch of the next.
func targetRestarted(t *testing.T, runs []*run) {
	before, during, after := change.Notes(0, 100, "before"), change.Notes(100, 200, "during"), change.Notes(200, 300, "after")
	var streams []*stream
	for _, r := range runs {
		r.arm("stop", faultpoint.AfterWrite, 2*2*len(r.modes()))
		first := len(streams)
		for _, mode := range r.modes() {
			for _, columns := range []string{"id int32, note varchar", "id int32 key, note varchar"} {
				s := r.newStream(t, mode, columns, "retry.timeout=5m")
				s.send(before...)
				streams = append(streams, s)
			}
		}
		for _, s := range streams[first:] {
			rig.Must(t, s.write(during))
		}
		r.awaitFault(t)
	}
	runs[0].Crash()
	for _, r := range runs {
		r.host.Signal(syscall.SIGCONT)
	}
	results := make(chan error, len(streams))
	for _, s := range streams {
		go func() { results <- s.try(after) }()
	}
	time.Sleep(time.Second)
	early := len(results)
	if err := runs[0].Start(); err != nil {
		t.Error(err)
		for _, r := range runs {
			r.host.Kill()
		}
	}
	for range streams {
		if err := <-results; err != nil {
			t.Error(err)
		}
	}
	if early > 0 {
		t.Errorf("%d epochs ended while the server was away", early)
	}
	for _, s := range streams {
		s.wantAfterFault(slices.Concat(before, during, after)...)
	}
}
