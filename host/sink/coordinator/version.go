package coordinator

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sink"
)

// follow moves to the version that the sink should run. Its instance starts with the next commit.
func (c *Coordinator) follow(ctx context.Context) {
	if next := c.versions.Next(ctx, c.wanted); next != c.wanted {
		c.wanted = next
		c.run(next)
	}
	if !c.sink.Permitted() {
		c.disconnect()
	}
}

// Changed returns a channel that closes when it is time to call Prepare.
func (c *Coordinator) Changed() <-chan struct{} { return c.versions.Changed() }

// Prepare opens a new version between two commits, so that the next need not wait for it.
func (c *Coordinator) Prepare(ctx context.Context) {
	last, connected := c.wanted, c.instance != nil
	if !c.versions.Heard(last) {
		return
	}
	if c.follow(ctx); !connected {
		return
	}
	if err := c.connect(ctx); err != nil {
		c.versions.NotOpened(ctx, c.wanted.Plugin, last, err)
		c.wanted = last
		c.run(last)
	}
}

func (c *Coordinator) run(s *sink.Sink) {
	if s.Plugin.Digest != c.sink.Plugin.Digest {
		c.disconnect()
		c.sink = s
		c.stream.Runs(s)
	}
}

func mixes(s *sink.Sink, commit *journal.Commit) bool {
	return !slices.ContainsFunc(commit.Stagers, func(other journal.Stager) bool { return !s.Plugin.Stager().Mixes(other) })
}

// committer returns the version that is to commit. It prefers one that mixes with those that staged,
// since any of these may have to repeat the commit, and must then understand the marker it finds.
func (c *Coordinator) committer(ctx context.Context, commit *journal.Commit) (*sink.Sink, error) {
	if mixes(c.wanted, commit) {
		return c.wanted, nil
	}
	for _, stager := range commit.Stagers {
		if s := c.wanted.Staging(ctx, stager); s != nil && mixes(s, commit) {
			return s, nil
		}
	}
	for _, stager := range commit.Stagers {
		if !c.wanted.Plugin.Stager().CanRead(stager) {
			if err := c.wanted.Distrust(ctx, stager); err != nil {
				return nil, fmt.Errorf("its data is staged in format %d, which %s does not read, and %w", stager.Writes, c.wanted.Plugin, err)
			}
			return nil, abi.Errorf(abi.Fatal, "its data is staged in format %d of %s, which %s does not read; open the sink with connector = %s@sha256:%s",
				stager.Writes, stager.Connector, c.wanted.Plugin, stager.Connector, stager.Digest)
		}
	}
	return c.wanted, nil
}

// fallback returns the earlier version, if the commit is the first of a new one and that can repeat it.
func (c *Coordinator) fallback(commit *journal.Commit) *sink.Sink {
	back := c.versions.Fallback(c.sink)
	if back == nil || len(commit.Stages) == 0 || !mixes(back, commit) || !back.Plugin.Stager().Mixes(c.sink.Plugin.Stager()) {
		return nil
	}
	return back
}

// persist runs an attempt until it succeeds or cannot heal. If a new version is what fails it, the
// earlier one gets its turn.
func (c *Coordinator) persist(ctx context.Context, heal bool, attempt func() error) error {
	var back *sink.Sink
	run := func() error {
		err := attempt()
		if failure, ok := errors.AsType[*Failure](err); ok && abi.KindOf(err) != abi.Fenced {
			if back = c.fallback(failure.commit); back != nil {
				return sink.OnTrial(err)
			}
		}
		back = nil
		return err
	}
	cause := run()
	if heal {
		cause = c.sink.Heal(ctx, cause, run)
	}
	if cause == nil || back == nil || ctx.Err() != nil {
		return cause
	}
	c.sink.Log.Warn("a new version has failed; committing again with the earlier one", "error", cause)
	failed := c.sink.Plugin
	c.wanted = back
	c.run(back)
	err := attempt()
	if heal {
		err = c.sink.Heal(ctx, err, attempt)
	}
	if err == nil {
		c.versions.Failed(ctx, failed, back, cause)
	}
	return err
}
