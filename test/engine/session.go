package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/sdk/client"
)

// Session is one run of the engine.
type Session struct {
	*Engine
	state
	// patience ends the waiting for answers, and leaves the streams as they are.
	patience    context.Context
	coordinator *client.Coordinator
	open        []*client.Writer
	carried     []client.Metadata
}

// request makes one call. A stream may end with UNAVAILABLE; any other status is a violation.
func (s *Session) request(call func() error) error {
	if s.OnStep != nil {
		s.OnStep()
	}
	result := make(chan error, 1)
	s.abandoned.Go(func() { result <- call() })
	select {
	case err := <-result:
		if code := status.Code(err); err != nil && code != codes.Unavailable && (code != codes.Canceled || s.patience.Err() == nil) {
			return violation("%v", err)
		}
		return err
	case <-s.patience.Done():
		return s.patience.Err()
	}
}

func (s *Session) together(work ...func() error) error {
	errs := make([]error, len(work))
	var running sync.WaitGroup
	for i, do := range work {
		running.Go(func() { errs[i] = do() })
		if !s.Parallel {
			if running.Wait(); errs[i] != nil {
				break
			}
		}
	}
	running.Wait()
	return errors.Join(errs...)
}

func (s *Session) eachWriter(do func(i int) error) error {
	var work []func() error
	for i := range s.open {
		work = append(work, func() error { return do(i) })
	}
	return s.together(work...)
}

// Dangle begins an epoch at every writer, with a row that must never arrive. Only the session's end may follow.
func (s *Session) Dangle() error {
	rows := batch.NewBuilder(&Schema)
	if err := s.append(rows, Row{s.nextRow, -s.runs}); err != nil {
		return err
	}
	s.highEpoch = max(s.highEpoch, s.epoch+1)
	return s.eachWriter(func(i int) error {
		return s.request(func() error { return s.open[i].Write(s.epoch+1, rows.Batch()) })
	})
}

// Stage takes every writer through one checkpoint barrier.
func (s *Session) Stage() error {
	first := s.epoch + 1
	chunks := make([][]*batch.Batch, len(s.open))
	if s.epoch++; s.Parallel {
		s.epoch += uint64(s.Random.IntN(2)) // a barrier that is no checkpoint comes first
	}
	s.highEpoch = max(s.highEpoch, s.epoch)
	for i := range chunks {
		count := 1
		if s.Parallel {
			count = s.Random.IntN(4)
		}
		for range count {
			rows := batch.NewBuilder(&Schema)
			for range 1 + s.Random.IntN(12) {
				if err := s.append(rows, Row{s.nextRow, s.runs}); err != nil {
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

// Complete makes the engine's own checkpoint durable.
func (s *Session) Complete() {
	s.pending = append(s.pending, checkpoint{epoch: s.epoch, end: s.nextRow, run: s.runs, metadata: s.carried})
	s.carried, s.durable = nil, state{s.epoch, s.nextRow, slices.Clone(s.pending)}
}

// Commit commits all but the newest keep checkpoints, and audits the target around each.
func (s *Session) Commit(keep int) error {
	for ; len(s.pending) > keep; s.pending = s.pending[1:] {
		c := s.pending[0]
		if err := s.Audit.Check(); err != nil {
			return err
		}
		s.Audit.allow(c)
		if !s.Audit.Local {
			if err := s.request(func() error { return s.coordinator.Commit(c.epoch, c.metadata...) }); err != nil {
				return err
			}
		}
		s.Audit.answered = max(s.Audit.answered, c.end)
		if err := s.Audit.Check(); err != nil {
			return err
		}
	}
	return nil
}

// Advance runs through a number of checkpoints.
func (s *Session) Advance(checkpoints int) error {
	for n := 1; n <= checkpoints; n++ {
		if err := s.together(func() error { return s.Commit(s.Ahead) }, s.Stage); err != nil {
			return err
		}
		if s.AbortEvery == 0 || n%s.AbortEvery != 0 {
			s.Complete()
		}
	}
	return nil
}

// Finish is that of the engine, on streams that are open.
func (s *Session) Finish() error {
	if err := s.Advance(2); err != nil {
		return err
	}
	s.epoch = s.highEpoch
	if err := s.Stage(); err != nil {
		return err
	}
	s.Complete()
	if err := s.Commit(0); err != nil {
		return err
	}
	if s.Audit.verified != s.nextRow {
		return violation("%d rows arrived of %d", s.Audit.verified, s.nextRow)
	}
	return s.Audit.CheckStaging()
}
