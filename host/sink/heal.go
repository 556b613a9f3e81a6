package sink

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
)

const (
	firstBackoff = 50 * time.Millisecond
	lastBackoff  = 3 * time.Second
	// maxCrashes in a row show a fault of the connector that waiting will not cure.
	maxCrashes = 4
)

// Heal follows a failure by calling again, with backoff, until that succeeds, fails in a way that
// cannot heal, or the sink's time for healing is over.
func (s *Sink) Heal(ctx context.Context, err error, again func() error) error {
	limit, setting := s.Options.RetryTimeout, "retry.timeout"
	if s.Options.CommitTimeout < limit {
		limit, setting = s.Options.CommitTimeout, "commit.timeout"
	}
	deadline, crashes := time.Now().Add(limit), 0
	for backoff := firstBackoff; Healable(err) && limit > 0 && ctx.Err() == nil; backoff = min(2*backoff, lastBackoff) {
		if errors.Is(err, sandbox.ErrCrashed) {
			if crashes++; crashes == maxCrashes {
				return fmt.Errorf("%w (%d times in a row)", err, crashes)
			}
		}
		left := time.Until(deadline)
		if left <= 0 {
			return fmt.Errorf("%w (still failing after %s, which is the %s)", err, limit, setting)
		}
		s.Log.Warn("healing", "error", err)
		done := s.Stats.heals(err)
		select {
		case <-ctx.Done():
			done()
			return err
		case <-time.After(min(backoff/2+rand.N(backoff/2), left)):
		}
		s.Stats.Retries.Add(1)
		err = again()
		done()
	}
	return err
}

// OnTrial marks the failure of a version that the sink can go back from: a crash is not worth healing.
func OnTrial(err error) error {
	if errors.Is(err, sandbox.ErrCrashed) {
		return final{err}
	}
	return err
}

// Final marks a failure that a new stream could get past, and a new instance could not.
func Final(err error) error { return final{err} }

type final struct{ error }

func (f final) Unwrap() error { return f.error }

// Healable reports whether a new instance could get past the failure.
func Healable(err error) bool {
	if _, ok := errors.AsType[final](err); ok {
		return false
	}
	kind := abi.KindOf(err)
	return errors.Is(err, sandbox.ErrCrashed) ||
		(kind == abi.Retryable || kind == abi.OutcomeUnknown) && !errors.Is(err, sandbox.ErrStalled)
}
