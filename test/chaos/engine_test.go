package chaos

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/client"
)

var schema = batch.Schema{Columns: []batch.Field{batch.Col("id", batch.Int64), batch.Col("run", batch.Int32), batch.Col("note", batch.Varchar)}}

// checkpoint covers the rows below end that no earlier one does.
type checkpoint struct {
	epoch    uint64
	end      int64
	run      int32
	metadata []client.Metadata
}

// state is what a stream engine keeps in its own checkpoint.
type state struct {
	epoch   uint64
	nextRow int64
	pending []checkpoint
}

// engine is a client that does what exactly-once delivery asks of one: it commits only what its own
// checkpoint holds, and after a failure goes back to that checkpoint and commits it again.
type engine struct {
	sink   client.Sink
	random *rand.Rand
	audit  audit

	writers int
	// ahead is how many checkpoints the writers are ahead of the commits.
	ahead int
	// abortEvery, if set, is how often a checkpoint is aborted and its metadata carried to the next.
	abortEvery int
	// parallel overlaps the writers with each other and with the commit, and cuts epochs at random.
	parallel bool
	// onStep, if set, is called before each request.
	onStep func()

	durable   state
	runs      int32
	highEpoch uint64
	// abandoned are requests that a run stopped waiting for.
	abandoned sync.WaitGroup
}

// route says which hosts a run talks to. Writers take turns over theirs.
type route struct {
	coordinator string
	writers     []string
}

func to(address string) route { return route{address, []string{address}} }

// session is one run of the engine.
type session struct {
	*engine
	state
	// patience ends the waiting for answers, and leaves the streams as they are.
	patience    context.Context
	coordinator *client.Coordinator
	open        []*client.Writer
	carried     []client.Metadata
}

// request makes one call. A stream may end with UNAVAILABLE; any other status is a violation.
func (s *session) request(call func() error) error {
	if s.onStep != nil {
		s.onStep()
	}
	result := make(chan error, 1)
	s.abandoned.Go(func() { result <- call() })
	select {
	case err := <-result:
		if err != nil && status.Code(err) != codes.Unavailable {
			return violation("%v", err)
		}
		return err
	case <-s.patience.Done():
		return s.patience.Err()
	}
}

// start goes back to the last durable checkpoint. The streams last as long as ctx.
func (e *engine) start(ctx, patience context.Context, r route) (*session, error) {
	e.runs++
	s := &session{engine: e, state: e.durable, patience: patience, open: make([]*client.Writer, e.writers)}
	s.pending = slices.Clone(s.pending)
	if e.parallel && e.random.IntN(2) == 0 { // engines replay under the same epochs, or under new ones
		s.epoch = e.highEpoch
	}
	hosts := map[string]*client.Client{}
	for _, address := range append([]string{r.coordinator}, r.writers...) {
		c, err := client.Dial(address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = c.Close() })
		hosts[address] = c
	}
	err := s.request(func() (err error) {
		s.coordinator, err = hosts[r.coordinator].OpenCoordinator(ctx, e.sink)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, s.eachWriter(func(i int) error {
		return s.request(func() (err error) {
			s.open[i], err = hosts[r.writers[i%len(r.writers)]].OpenWriter(ctx, e.sink)
			return err
		})
	})
}

func (s *session) together(work ...func() error) error {
	errs := make([]error, len(work))
	var running sync.WaitGroup
	for i, do := range work {
		running.Go(func() { errs[i] = do() })
		if !s.parallel {
			if running.Wait(); errs[i] != nil {
				break
			}
		}
	}
	running.Wait()
	return errors.Join(errs...)
}

func (s *session) eachWriter(do func(i int) error) error {
	var work []func() error
	for i := range s.open {
		work = append(work, func() error { return do(i) })
	}
	return s.together(work...)
}

// stage takes every writer through one checkpoint barrier.
func (s *session) stage() error {
	first := s.epoch + 1
	chunks := make([][]*batch.Batch, len(s.open))
	if s.epoch++; s.parallel {
		s.epoch += uint64(s.random.IntN(2)) // a barrier that is no checkpoint comes first
	}
	s.highEpoch = max(s.highEpoch, s.epoch)
	for i := range chunks {
		count := 1
		if s.parallel {
			count = s.random.IntN(4)
		}
		for range count {
			rows := batch.NewBuilder(&schema)
			for range 1 + s.random.IntN(12) {
				if err := rows.Append(batch.Insert, s.nextRow, s.runs, "some text to give the row a size"); err != nil {
					return err
				}
				s.nextRow++
			}
			chunks[i] = append(chunks[i], rows.Batch())
		}
	}
	metadata, last := make([]client.Metadata, len(s.open)), s.epoch
	err := s.eachWriter(func(i int) error {
		return s.request(func() (err error) {
			for _, rows := range chunks[i] {
				err = cmp.Or(err, s.open[i].Write(first, rows))
			}
			if first != last {
				err = cmp.Or(err, s.open[i].Barrier(first))
			}
			if err == nil {
				metadata[i], err = s.open[i].Checkpoint(last)
			}
			return err
		})
	})
	if err == nil {
		s.carried = append(s.carried, metadata...)
	}
	return err
}

// complete makes the engine's own checkpoint durable.
func (s *session) complete() {
	s.pending = append(s.pending, checkpoint{epoch: s.epoch, end: s.nextRow, run: s.runs, metadata: s.carried})
	s.carried, s.durable = nil, state{s.epoch, s.nextRow, slices.Clone(s.pending)}
}

// commit commits all but the newest keep checkpoints, and audits the target around each.
func (s *session) commit(keep int) error {
	for ; len(s.pending) > keep; s.pending = s.pending[1:] {
		c := s.pending[0]
		if err := s.audit.check(); err != nil {
			return err
		}
		s.audit.allow(c)
		if err := s.request(func() error { return s.coordinator.Commit(c.epoch, c.metadata...) }); err != nil {
			return err
		}
		s.audit.answered = max(s.audit.answered, c.end)
		if err := s.audit.check(); err != nil {
			return err
		}
	}
	return nil
}

// advance runs through a number of checkpoints.
func (s *session) advance(checkpoints int) error {
	for n := 1; n <= checkpoints; n++ {
		if err := s.together(func() error { return s.commit(s.ahead) }, s.stage); err != nil {
			return err
		}
		if s.abortEvery == 0 || n%s.abortEvery != 0 {
			s.complete()
		}
	}
	return nil
}

// run advances and then drops its streams as a failed job does, with commits outstanding.
func (e *engine) run(ctx context.Context, r route, checkpoints int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := e.start(ctx, ctx, r)
	if err != nil {
		return err
	}
	return s.advance(checkpoints)
}

// finish commits everything, under an epoch above all that were ever used, and makes the last audit.
func (e *engine) finish(ctx context.Context, r route) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := e.start(ctx, ctx, r)
	if err == nil {
		err = s.finish()
	}
	return err
}

func (s *session) finish() error {
	if err := s.advance(2); err != nil {
		return err
	}
	s.epoch = s.highEpoch
	if err := s.stage(); err != nil {
		return err
	}
	s.complete()
	if err := s.commit(0); err != nil {
		return err
	}
	if s.audit.verified != s.nextRow {
		return violation("%d rows arrived of %d", s.audit.verified, s.nextRow)
	}
	return s.audit.checkStaging()
}
