package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline/spec"
)

const (
	// lookEvery is how often the journal is asked for pipelines that need a host, and for mail.
	lookEvery = 500 * time.Millisecond
	// shutdownGrace is how long the last commits may take when the host shuts down.
	shutdownGrace = 25 * time.Second
)

// ErrUnknown is in the chain of the error for a pipeline that the journal does not have.
var ErrUnknown = errors.New("there is no such pipeline")

// Supervisor runs the stored pipelines that no other host does.
type Supervisor struct {
	Config
	passive bool

	hard, stop      context.Context
	abort, shutDown context.CancelFunc
	working         sync.WaitGroup

	mu      sync.Mutex
	runners map[string]*held
}

// held is a runner, and the revision of the definition that it was last told of.
type held struct {
	*runner
	revision int64
}

// Supervise returns a supervisor, to be closed. A passive one runs nothing, and carries out orders for
// the pipelines that no host holds.
func (c Config) Supervise(passive bool) *Supervisor {
	s := &Supervisor{Config: c, passive: passive, runners: map[string]*held{}}
	s.hard, s.abort = context.WithCancel(context.Background())
	if s.stop, s.shutDown = context.WithCancel(s.hard); !passive {
		s.working.Go(s.watch)
	}
	return s
}

// Close commits and stops every pipeline, and leaves them to other hosts.
func (s *Supervisor) Close() {
	s.mu.Lock()
	s.shutDown()
	s.mu.Unlock()
	defer time.AfterFunc(shutdownGrace, s.abort).Stop()
	s.working.Wait()
	s.abort()
}

func (s *Supervisor) watch() {
	pause := lookEvery
	if !s.Host.Journal.Shared() { // then only a tenant that appears can change anything unannounced
		pause *= 10
	}
	for complained := false; ; {
		err := s.look(s.stop)
		if err != nil && !complained && s.stop.Err() == nil {
			s.Host.Log.Warn("cannot look for pipelines", "error", err)
		}
		complained = err != nil
		select {
		case <-s.stop.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (s *Supervisor) look(ctx context.Context) error {
	all, err := s.Host.Journal.Pipelines(ctx, "", "")
	for _, info := range all {
		if !info.Foreground && s.Host.Tenants.Named(info.Tenant) != nil {
			_, err = s.adopt(ctx, info)
		}
	}
	if err == nil && len(all) > 0 && s.Host.Journal.Shared() {
		err = s.collect(ctx)
	}
	return err
}

// adopt returns the pipeline's runner, which it starts if no host has one, or nil if another has.
func (s *Supervisor) adopt(ctx context.Context, info journal.Pipeline) (*runner, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop.Err() != nil {
		return nil, abi.Errorf(abi.Retryable, "the host is shutting down")
	}
	if h := s.runners[info.ID]; h != nil {
		if info.Revision > h.revision {
			h.revision = info.Revision
			s.working.Go(func() { _ = h.do(s.stop, Order{Verb: reload}) })
		}
		return h.runner, nil
	} else if info.Held && !info.Mine {
		return nil, nil
	}
	t := s.Host.Tenants.Named(info.Tenant)
	if t == nil {
		return nil, abi.Errorf(abi.TargetMismatch, "the pipeline belongs to tenant %q, which this host's --config does not have", info.Tenant)
	}
	lease, err := s.Host.Journal.Claim(ctx, info.ID)
	if errors.Is(err, journal.ErrLeaseLost) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// Only under the lease does it stay true whether the pipeline is suspended.
	if info, err = s.find(ctx, info.Tenant, info.Name); err != nil {
		return nil, err
	}
	r := s.newRunner(owner{tenant: t}, info, lease)
	r.passive, r.definition = s.passive, func(ctx context.Context) (spec.Spec, error) { return s.definition(ctx, info) }
	s.runners[info.ID] = &held{r, info.Revision}
	s.working.Go(func() {
		if err := r.attend(s.hard, s.stop); err != nil && !errors.Is(err, errTerminated) {
			r.log.Warn("this host no longer runs the pipeline", "error", err)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.runners, info.ID)
	})
	return r, nil
}

func (s *Supervisor) runnerOf(id string) *runner {
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.runners[id]; h != nil {
		return h.runner
	}
	return nil
}

func (s *Supervisor) find(ctx context.Context, tenant, name string) (journal.Pipeline, error) {
	found, err := s.Host.Journal.Pipelines(ctx, tenant, name)
	switch {
	case err != nil:
		return journal.Pipeline{}, err
	case len(found) == 0 || name == "":
		return journal.Pipeline{}, fmt.Errorf("%.100q: %w", name, ErrUnknown)
	case len(found) > 1:
		return journal.Pipeline{}, abi.Errorf(abi.InvalidConfig, "several tenants have a pipeline %q; name one with --tenant", name)
	}
	return found[0], nil
}

// Do carries an order out, on whichever host holds the pipeline. The tenant may be empty if only one
// has a pipeline of that name.
func (s *Supervisor) Do(ctx context.Context, tenant, name string, order Order) error {
	if err := order.check(); err != nil {
		return err
	}
	info, err := s.find(ctx, tenant, name)
	if err != nil {
		return err
	} else if info.Foreground {
		return abi.Errorf(abi.TargetMismatch, "pipeline %q is one of `sinkhost run`, whose definition the journal does not have; add --reset, --reset-offsets or --terminate to that command", name)
	}
	r, err := s.adopt(ctx, info)
	switch {
	case err != nil:
		return err
	case r == nil:
		return s.send(ctx, info.ID, order)
	}
	return r.do(ctx, order)
}

// List returns the pipelines of a tenant, or of all.
func (s *Supervisor) List(ctx context.Context, tenant string) ([]Status, error) {
	all, err := s.Host.Journal.Pipelines(ctx, tenant, "")
	list := []Status{}
	for _, info := range all {
		list = append(list, s.statusOf(info))
	}
	return list, err
}

// Held returns the pipelines that this host holds.
func (s *Supervisor) Held() (list []Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.runners {
		list = append(list, h.board.status())
	}
	return list
}

func (s *Supervisor) statusOf(info journal.Pipeline) Status {
	if r := s.runnerOf(info.ID); r != nil && !s.passive && info.Mine {
		return r.board.status()
	}
	status := Status{State: Starting}
	_ = json.Unmarshal(info.Status, &status) // there is none before the first report
	status.Name, status.Tenant, status.Generation = info.Name, info.Tenant, info.Generation
	if !info.Held || info.Mine {
		if status.Groups, status.ActiveGroups, status.Lag, status.Stall = nil, 0, nil, ""; info.Suspended {
			status.State = Suspended
		} else if status.State != Finished && status.State != Failed {
			status.State = Unattended
		}
	}
	return status
}

// Describe returns all that is known of a pipeline.
func (s *Supervisor) Describe(ctx context.Context, tenant, name string) (Details, error) {
	info, err := s.find(ctx, tenant, name)
	if err != nil {
		return Details{}, err
	}
	details := Details{Status: s.statusOf(info), Offsets: map[string]json.RawMessage{}}
	if details.Definition, _, err = s.Host.Journal.Definition(ctx, info); err != nil {
		return details, err
	}
	at, _, err := loadState(ctx, s.Host.Journal, info.ID)
	for name, value := range at.source {
		if details.Offsets[name] = json.RawMessage(value); !json.Valid([]byte(value)) {
			details.Offsets[name] = json.RawMessage(jsonOf(value))
		}
	}
	return details, err
}
