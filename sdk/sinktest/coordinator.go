package sinktest

import (
	"cmp"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/randomid"
	"github.com/sinkhost/sinkhost/sdk"
)

// Coordinator drives the connector's coordinator.
type Coordinator struct {
	host  *Host
	inner sdk.Coordinator
	close func() error
}

// NewCoordinator opens a coordinator of a higher generation than the host's earlier ones.
func (h *Host) NewCoordinator() (*Coordinator, error) {
	sink, err := h.resolve(abi.CoordinatorRole)
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	h.generation++
	sink.Generation = h.generation
	h.mu.Unlock()
	inner, err := h.factory.NewCoordinator(h.context(), sink)
	if err != nil {
		return nil, err
	}
	return &Coordinator{host: h, inner: inner, close: h.closer(inner.Close)}, nil
}

// Commit publishes the stages. Every call reaches the connector, so calling it twice is what the
// connector sees when the host dies just after a commit.
func (c *Coordinator) Commit(epoch uint64, stages ...abi.Stage) (abi.Committed, error) {
	stages = slices.DeleteFunc(slices.Clone(stages), func(s abi.Stage) bool { return s.ID == "" })
	if len(stages) == 0 {
		return abi.Committed{}, nil
	}
	slices.SortStableFunc(stages, func(a, b abi.Stage) int { return cmp.Compare(a.Epoch, b.Epoch) })
	return c.inner.Commit(c.host.context(), abi.Commit{Epoch: epoch, Stages: stages, Attempt: randomid.New()})
}

// Settle tells an sdk.Settler that no commit so far will be repeated.
func (c *Coordinator) Settle() error {
	if s, ok := c.inner.(sdk.Settler); ok {
		return s.Settle(c.host.context())
	}
	return nil
}

// Abort rolls stages back.
func (c *Coordinator) Abort(abort abi.Abort) error { return c.inner.Abort(c.host.context(), abort) }

// Close closes the connector's coordinator.
func (c *Coordinator) Close() error { return c.close() }
