package soak

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/client"
	"github.com/sinkhost/sinkhost/test/engine"
	"github.com/sinkhost/sinkhost/test/rig"
)

// job is a gRPC client of one sink.
type job struct {
	*engine.Engine
	owner *account
	route engine.Route
	every time.Duration
	// lastCheck, if set, follows the engine's own.
	lastCheck func() error
	// exit is how the present session is to end.
	exit atomic.Pointer[func(*engine.Session, context.CancelFunc) error]
	// checkpoints counts those of the present session.
	sessions, checkpoints atomic.Int64
}

func (s *soak) addJobs(owner *account) {
	add := func(name, mode string, writers int, to destination) *job {
		j := &job{owner: owner, route: engine.To(s.host.Address), every: commitEvery, Engine: &engine.Engine{
			Sink:   client.Sink{Name: name, Schema: engine.Schema, Properties: rig.With(to.properties, "commit.mode="+mode)},
			Random: rand.New(rand.NewPCG(*seed, uint64(len(s.jobs)+1))), Audit: engine.Audit{Target: to.Target, Local: mode == "local"},
			Writers: writers, Dial: []grpc.DialOption{client.WithToken(owner.api.Token)},
		}}
		if *minutes == 0 {
			j.every /= 2 // each fault waits for checkpoints
		} else if j.Audit.Local { // it has no history to fill
			j.every *= 4
		}
		s.jobs = append(s.jobs, j)
		return j
	}
	add("files", "coordinated", 2, s.folder(owner, "files")).Ahead = 1
	add("ledger", "coordinated", 1, s.ledger(owner))
	if slices.Index(s.tenants, owner)%2 == 0 { // coordinated commits into Postgres are most of the load
		add("letters", "coordinated", 1, s.table(owner, "letters", "")).spoil()
	} else {
		add("upserts", "coordinated", 1, s.table(owner, "upserts", "PRIMARY KEY")).upsert()
	}
	add("local_pair", "local", 2, s.folder(owner, "local_pair"))
	add("local_files", "local", 1, s.folder(owner, "local_files"))
	add("local_parallel", "local", 3, s.folder(owner, "local_parallel")).Parallel = true
	add("local_appends", "local", 1, unstaged(s.table(owner, "local_appends", "")))
	add("local_upserts", "local", 1, unstaged(s.table(owner, "local_upserts", "PRIMARY KEY"))).upsert()
}

// localTable has no table for staging.
type localTable struct{ engine.Target }

func (localTable) Staged() ([]string, error) { return nil, nil }

func unstaged(d destination) destination { return destination{localTable{d.Target}, d.properties} }

// upsert makes each row the last of several changes. The audit refuses the run of any other.
func (j *job) upsert() {
	j.Sink.Schema.Key = []int{0}
	j.Append = func(rows *batch.Builder, r engine.Row) error {
		return errors.Join(rows.Append(batch.Insert, r.ID, 0, "first"), rows.Append(batch.Delete, r.ID, 0, "first"),
			rows.Append(batch.Insert, r.ID, 0, "second"), rows.Append(batch.UpdateDelete, r.ID, 0, "second"),
			rows.Append(batch.UpdateInsert, r.ID, r.Run, "last"))
	}
}

// work recovers from every failure but a violation, and commits all that it has sent once ctx ends.
func (j *job) work(ctx context.Context) error {
	ticker := time.NewTicker(j.every)
	defer ticker.Stop()
	for {
		err := j.session(ctx, ticker)
		if err == nil && j.lastCheck != nil {
			return j.lastCheck()
		} else if err == nil || errors.Is(err, engine.ErrViolation) || errors.Is(err, errUnfinished) {
			return err
		}
		<-ticker.C
	}
}

var (
	errVanished   = errors.New("the client has vanished")
	errUnfinished = errors.New("cannot finish, although the faults are over")
)

// hangLimit only guards against a host that never answers.
const hangLimit = 3 * time.Minute

func (j *job) session(ctx context.Context, ticker *time.Ticker) (err error) {
	streams, drop := context.WithCancel(context.WithoutCancel(ctx))
	defer j.Settle()
	defer drop()
	if ctx.Err() != nil {
		defer func() {
			if err != nil {
				err = errors.Join(errUnfinished, err)
			}
		}()
	}
	guard := time.AfterFunc(hangLimit, drop)
	defer func() {
		if !guard.Stop() {
			err = errors.Join(engine.ErrViolation, errors.New("the host does not answer"), err)
		}
	}()
	j.checkpoints.Store(0)
	j.sessions.Add(1)
	s, err := j.Start(streams, streams, j.route)
	for err == nil && tick(ctx, ticker) {
		guard.Reset(hangLimit)
		if exit := j.exit.Swap(nil); exit != nil {
			return errors.Join(errVanished, (*exit)(s, drop))
		}
		if err = s.Advance(1); err == nil {
			j.checkpoints.Add(1)
		}
	}
	if err != nil {
		return err
	}
	return s.Finish()
}
