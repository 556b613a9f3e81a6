// Package coordinator publishes what a sink's writers staged, exactly once.
//
// A commit is three steps, each durable before the next: the journal records it as prepared, the
// connector commits it at the target, and the journal records that. Whoever finds a prepared commit
// repeats the second step, which connectors make safe, before doing anything newer.
package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/internal/badrow"
	"github.com/sinkhost/sinkhost/internal/faultpoint"
	"github.com/sinkhost/sinkhost/internal/randomid"
)

// Coordinator is one generation of a sink's coordinator.
type Coordinator struct {
	// wanted is the sink under the version that it should run, and sink under the one that runs: a
	// commit may need the version that staged it.
	wanted, sink *sink.Sink
	versions     sink.Follower
	stream       *sink.Stream
	generation   uint64
	// instance is nil until it is needed, and again after it has failed.
	instance *sandbox.Instance
}

// Open takes over from any earlier coordinator of an attached sink, and finishes what that began.
func Open(ctx context.Context, s *sink.Sink) (*Coordinator, error) {
	generation, err := s.Timeline.Coordinate(ctx)
	if err != nil {
		return nil, err
	}
	c := &Coordinator{sink: s, generation: generation, stream: s.Track(abi.CoordinatorRole)}
	if err := c.recover(ctx); err != nil {
		c.Close(ctx)
		return nil, err
	}
	return c, nil
}

// Generation returns the coordinator's generation.
func (c *Coordinator) Generation() uint64 { return c.generation }

func (c *Coordinator) recover(ctx context.Context) (err error) {
	c.wanted, err = c.versions.Open(ctx, c.sink, abi.CoordinatorRole, func(s *sink.Sink) error {
		if c.run(s); s.Options.Mode == abi.Local {
			return nil
		}
		return c.connect(ctx) // which fences the earlier coordinator at the target too
	})
	if err != nil {
		return err
	}
	defer c.sink.Stats.Call()()
	pending, err := c.sink.Timeline.Pending(ctx, c.generation)
	if err != nil {
		return err
	}
	if pending != nil {
		c.sink.Log.Info("finishing a prepared commit", "epoch", pending.Epoch)
		return c.persist(ctx, false, func() error { return c.finish(ctx, pending) })
	}
	garbage, err := c.sink.Timeline.Garbage(ctx)
	if err == nil {
		c.tidy(ctx, garbage)
	}
	return err
}

func (c *Coordinator) connect(ctx context.Context) (err error) {
	if !c.sink.Permitted() {
		c.disconnect()
	}
	if c.instance == nil {
		c.instance, _, err = c.sink.Open(ctx, abi.CoordinatorRole, c.generation)
	}
	return err
}

func (c *Coordinator) disconnect() {
	if c.instance != nil {
		c.instance.Close()
		c.instance = nil
	}
}

// Commit publishes the stages that the metadata names, or answers a repeat.
func (c *Coordinator) Commit(ctx context.Context, epoch uint64, metadata [][]byte) error {
	began := time.Now()
	defer c.sink.Stats.Call()()
	c.follow(ctx)
	ids, err := c.sink.Stages(metadata)
	if err == nil {
		err = c.commit(ctx, epoch, ids)
	}
	if errors.Is(err, journal.ErrRefused) {
		if skipped, _ := c.sink.Timeline.Skipped(ctx, epoch, ids); skipped {
			c.sink.Log.Warn("answering the commit of a skipped epoch", "epoch", epoch, "refusal", err)
			err = nil
		}
	}
	if err == nil {
		faultpoint.Reach(faultpoint.BeforeReply)
		c.stream.Answered(epoch)
		c.sink.Stats.Committed(began)
	}
	return err
}

// Decide returns the commit of the metadata, for a caller that has the journal prepare it together with
// something else, and then calls Commit.
func (c *Coordinator) Decide(metadata [][]byte) (journal.Decision, error) {
	ids, err := c.sink.Stages(metadata)
	return journal.Decision{Timeline: c.sink.Timeline, Generation: c.generation, Stages: ids}, err
}

func (c *Coordinator) commit(ctx context.Context, epoch uint64, ids []string) error {
	return c.persist(ctx, true, func() error {
		for {
			next, own, err := c.sink.Timeline.Prepare(ctx, c.generation, epoch, ids)
			if err == nil && next != nil {
				faultpoint.Reach(faultpoint.AfterPrepare)
				err = c.finish(ctx, next)
			}
			if err != nil || own {
				return err
			}
		}
	})
}

// Failure is a connector's failure to commit. The commit stays prepared.
type Failure struct {
	Epoch uint64
	Cause error

	commit *journal.Commit
}

func (f *Failure) Error() string { return fmt.Sprintf("committing epoch %d: %v", f.Epoch, f.Cause) }

func (f *Failure) Unwrap() error { return f.Cause }

// withoutEffect are the failures after which the target is known not to have taken the attempt. Being fenced
// is none: that can happen while a connector looks up what became of the attempt.
var withoutEffect = []abi.ErrorKind{abi.BadData, abi.Retryable, abi.TargetMismatch}

func (c *Coordinator) finish(ctx context.Context, commit *journal.Commit) error {
	attempt := randomid.New()
	appliedBy, err := c.apply(ctx, commit, attempt)
	if err != nil {
		c.disconnect()
		noting, cancel := sink.Detach(ctx)
		defer cancel()
		if !slices.Contains(withoutEffect, abi.KindOf(err)) {
			attempt = ""
		}
		_ = c.sink.Timeline.Failed(noting, commit, err, attempt) // no guarantee depends on it
		return &Failure{Epoch: commit.Epoch, Cause: err, commit: commit}
	}
	faultpoint.Reach(faultpoint.AfterTargetCommit)
	garbage, err := c.sink.Timeline.Finish(ctx, commit, appliedBy)
	if err != nil {
		return err
	}
	faultpoint.Reach(faultpoint.AfterFinish)
	if len(commit.Stages) > 0 {
		// A version that only committed another's stages has not shown that it can write.
		c.versions.Served(ctx, c.sink, slices.ContainsFunc(commit.Stagers, func(s journal.Stager) bool { return s.Digest == c.sink.Plugin.Digest }))
	}
	if len(commit.Stages) > 0 || len(garbage) > 0 {
		c.tidy(ctx, garbage)
	}
	return nil
}

// apply returns the attempt, this one or an earlier one, that the target took.
func (c *Coordinator) apply(ctx context.Context, commit *journal.Commit, attempt string) (string, error) {
	if len(commit.Stages) == 0 {
		return attempt, nil
	}
	committer, err := c.committer(ctx, commit)
	if err != nil {
		return "", err
	}
	c.run(committer)
	if err := c.connect(ctx); err != nil {
		return "", err
	}
	var tally sink.Tally
	var refused error
	committed, err := c.instance.Commit(badrow.WithHandler(ctx, func(row badrow.Row) error {
		letter, err := c.sink.SetAside(row, &tally)
		if err == nil {
			err = c.sink.Keep(ctx, letter)
		}
		if err == nil {
			err = c.sink.Timeline.RejectAtCommit(ctx, commit, attempt, letter)
		}
		if err != nil {
			refused = err
		}
		return err
	}), abi.Commit{Epoch: commit.Epoch, Stages: commit.Stages, Attempt: attempt})
	switch {
	case refused != nil && err == nil:
		return "", abi.Errorf(abi.Fatal, "the connector went on without a row that was not set aside: %w", refused)
	case refused != nil && abi.KindOf(refused) == abi.BadData:
		setting := "on_error = dead-letter"
		if c.sink.Options.DeadLetters {
			setting = "a higher dead_letter.max_rows"
		}
		return "", fmt.Errorf("%w; mend the target, or open the sink with %s, or give the epoch up with `sinkhost sink skip`", refused, setting)
	case refused != nil:
		return "", refused
	case committed.Attempt != "":
		return committed.Attempt, err
	}
	return attempt, err
}

// tidy removes what is no longer needed at the target. Nothing depends on it, and whatever it fails
// to do is tried again after the next commit.
func (c *Coordinator) tidy(ctx context.Context, garbage []journal.Garbage) {
	var err error
	if c.instance == nil {
		err = c.sink.Sweep(ctx)
	} else if err = c.instance.Settle(ctx); err == nil && len(garbage) > 0 {
		err = c.sink.Remove(ctx, c.instance, garbage)
	}
	if err != nil {
		c.sink.Log.Warn("cannot clean up staging yet", "error", err)
		c.disconnect()
	}
}

// Close ends this generation. A prepared commit stays for the next one.
func (c *Coordinator) Close(ctx context.Context) {
	ctx, cancel := sink.Detach(ctx)
	defer cancel()
	// Until this is recorded, writers without a commit.mode go on staging for a coordinator.
	resign := func() error { return c.sink.Timeline.Resign(ctx, c.generation) }
	if err := c.sink.Heal(ctx, resign(), resign); err != nil {
		c.sink.Log.Error("cannot record that the coordinator has closed", "error", err)
	}
	c.disconnect()
	c.versions.Close()
	c.stream.Close()
}
