package pipeline

import (
	"context"
	"time"

	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/spec"
)

// lagEvery is how often the source is asked for its lag.
const lagEvery = time.Second

// Lag is how much of its source a pipeline has yet to read, over the partitions.
type Lag struct {
	Unit    source.Unit `json:"unit"`
	Max     int64       `json:"max"`
	Total   int64       `json:"total"`
	Average float64     `json:"average"`
	// Ends says that the phase is over when the total is 0.
	Ends bool `json:"ends"`
}

func lagOf(progress source.Progress) *Lag {
	lag := &Lag{Unit: progress.Unit, Ends: progress.Ends}
	for _, n := range progress.Lag {
		lag.Max, lag.Total = max(lag.Max, n), lag.Total+max(n, 0)
	}
	lag.Average = float64(lag.Total) / float64(max(len(progress.Lag), 1))
	return lag
}

// watchLag leaves the lag unknown while the source cannot tell it. Asking also finds a source that has
// stopped answering, which to the tasks is one that has no news.
func (r *run) watchLag(ctx context.Context) {
	const silent = "its source does not tell what is left to read"
	r.board.expect(silent)
	defer r.board.expect("")
	for {
		asking, cancel := context.WithTimeout(ctx, 10*lagEvery)
		var progress source.Progress
		err := r.contained(func() (err error) {
			progress, err = r.source.Progress(asking, r.positions())
			return err
		})
		if cancel(); ctx.Err() != nil {
			return
		} else if err == nil {
			r.board.expect(silent)
		}
		r.board.change(func(s *Status) {
			if s.Lag = nil; err == nil {
				s.Phase, s.Lag = progress.Phase, lagOf(progress)
			} else {
				r.board.stall = silent + ": " + err.Error()
			}
		})
		select {
		case <-ctx.Done():
			return
		case <-time.After(lagEvery):
		}
	}
}

// scaler chooses the count of task groups.
type scaler struct {
	spec.Scaling
	tasks int
	// side is 1 while the lag is high and -1 while it is low, as it has been since then.
	side  int
	since time.Time
}

// observe reports whether the count has changed. More tasks than partitions would be no use.
func (s *scaler) observe(now time.Time, lag *Lag, partitions int) bool {
	side, wanted := 0, s.tasks
	switch {
	case s.Max == 0 || lag == nil:
	case lag.Total > s.Up:
		side, wanted = 1, max(min(2*s.tasks, s.Max, partitions), s.tasks)
	case lag.Total <= s.Down:
		side, wanted = -1, max(s.tasks-1, s.Min)
	}
	if side != s.side {
		s.side, s.since = side, now
	}
	if wanted == s.tasks || now.Sub(s.since) < s.Cooldown {
		return false
	}
	s.tasks, s.since = wanted, now
	return true
}

func (r *run) scale() error {
	if r.plan.Tasks > 0 || !r.scaler.observe(time.Now(), r.board.status().Lag, len(r.plan.Partitions)) {
		return nil
	}
	r.env.Log.Info("scaling", "tasks", r.scaler.tasks)
	return r.redeal()
}
