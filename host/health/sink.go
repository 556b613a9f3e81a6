package health

import (
	"fmt"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline/outlet"
	"github.com/sinkhost/sinkhost/host/sink"
)

const (
	// flowingFor is how long after its last rows a sink counts as flowing.
	flowingFor = 10 * time.Second
	// slowAfter is how long one open, write, checkpoint or commit may take, or a tenant wait for a quota, before it is reported.
	slowAfter = 15 * time.Second
	// overdueAfter is the same for staged rows that no commit names. It is also how long a sink that is open again stays failed.
	overdueAfter = time.Minute
)

// State is what a sink is doing.
type State string

// The states. All but the first three are problems.
const (
	Flowing State = "flowing"
	// Idle: it is open, and gets no rows.
	Idle State = "idle"
	// Closed: it has no stream on this host.
	Closed State = "closed"
	// Healing: it tries again after a failure that may pass.
	Healing State = "healing"
	// Stuck: a commit has failed, and holds up all later ones.
	Stuck State = "stuck"
	// Failed: an error has ended a stream, and nothing was committed since.
	Failed State = "failed"
	// Slow: one call has taken long, and goes on.
	Slow State = "slow"
	// Waiting: rows are staged, and no commit comes for them.
	Waiting State = "waiting"
)

// Troubled reports whether the state is a problem.
func (s State) Troubled() bool { return s != Flowing && s != Idle && s != Closed }

// Sink is what the journal knows of a sink, and what this host has seen of it since it started.
type Sink struct {
	journal.Sink
	Label string `json:"label"`
	// Pipeline is set for one that a pipeline writes.
	Pipeline  string `json:"pipeline,omitempty"`
	State     State  `json:"state"`
	Connector string `json:"connector,omitempty"`
	// Versions are those that its open streams run.
	Versions     []string `json:"versions,omitempty"`
	Writers      int      `json:"writers"`
	Coordinators int      `json:"coordinators"`
	Rows         int64    `json:"rows"`
	Bytes        int64    `json:"bytes"`
	Commits      uint64   `json:"commits"`
	// CommitSeconds is the time of all those commits together.
	CommitSeconds float64   `json:"commit_seconds"`
	LastCommit    time.Time `json:"last_commit,omitzero"`
	// StagedSeconds is the age of the oldest rows that are staged and not visible.
	StagedSeconds float64       `json:"staged_seconds"`
	LastError     *sink.Setback `json:"last_error,omitempty"`
}

// presence is a sink on this host.
type presence struct {
	stats   *sink.Stats
	streams []*sink.Stream
}

// view is all sinks on this host.
type view struct {
	of   map[journal.Identity]presence
	open []journal.Sink
}

func look(h *sink.Host, tenant string) view {
	v := view{of: map[journal.Identity]presence{}}
	for _, t := range h.Tenants.Tenants() {
		for _, stats := range h.Stats(t.Name) {
			v.of[stats.Identity] = presence{stats: stats}
		}
	}
	for _, stream := range h.Streams() {
		s := stream.Sink()
		others := v.of[s.Identity].streams
		if len(others) == 0 && (tenant == "" || s.Identity.Tenant == tenant) {
			v.open = append(v.open, journal.Sink{Identity: s.Identity, Timeline: s.Timeline.ID})
		}
		v.of[s.Identity] = presence{s.Stats, append(others, stream)}
	}
	return v
}

// examineSink takes the time of the last commit on any host, and the digests of the active versions.
func (r *Report) examineSink(stored journal.Sink, here presence, backlog journal.Backlog, committed time.Time, active map[string]bool) {
	s := Sink{Sink: stored, Label: sink.Label(stored.Identity), StagedSeconds: backlog.Age.Seconds()}
	if owner, owned := outlet.Owner(stored.Identity); owned {
		s.Pipeline = owner
	}
	signs := signs{now: r.Time, backlog: backlog, open: len(here.streams) > 0, piped: s.Pipeline != ""}
	if stats := here.stats; stats != nil {
		signs.Condition = stats.Condition()
		s.Rows, s.Bytes, s.LastCommit, s.LastError = stats.Rows.Load(), stats.Bytes.Load(), signs.Committed, signs.Setback
		s.Commits, s.CommitSeconds, _ = stats.Commits.Read()
	}
	if committed.After(signs.Committed) {
		signs.Committed = committed
	}
	if !signs.Calling.IsZero() {
		signs.longestCall = r.Time.Sub(signs.Calling)
	}
	for _, stream := range here.streams {
		manifest := stream.Sink().Plugin.Manifest
		if s.Connector = manifest.Name; !slices.Contains(s.Versions, manifest.Version) {
			s.Versions = append(s.Versions, manifest.Version)
		}
		if stream.Role == abi.WriterRole {
			s.Writers++
		} else {
			s.Coordinators++
		}
	}
	report := func(p Problem) {
		p.Kind, p.Tenant, p.Name, p.Timeline = OfSink, s.Tenant, s.Label, s.Timeline
		r.add(p)
	}
	verdict := signs.judge()
	if s.State = State(verdict.State); s.State.Troubled() {
		report(verdict)
	}
	if s.DeadLetters > 0 {
		report(Problem{State: "dead letters", Reason: fmt.Sprintf("rows that the target refused are set aside: %d", s.DeadLetters), Remedy: "Feed them back or discard them, with `sinkhost sink dead-letters`."})
	}
	if back := s.Rejection; active[back.Digest] && signs.open {
		report(Problem{State: "went back", Reason: fmt.Sprintf("version %.12s has failed it: %s", back.Digest, back.Reason), Remedy: "It runs the version before. Push a mended one, or roll the connector back."})
	}
	r.Sinks = append(r.Sinks, s)
}

// signs are what a sink's state is judged by.
type signs struct {
	sink.Condition
	now         time.Time
	backlog     journal.Backlog
	longestCall time.Duration
	open, piped bool
}

// judge names the cause before its effects: a target that is away also makes calls slow, and rows wait.
func (s signs) judge() Problem {
	staged, failure := s.now.Add(-s.backlog.Age), s.Failure
	switch {
	case s.Healing:
		return Problem{State: string(Healing), Since: s.Setback.At, Reason: s.Setback.Error, Remedy: "It tries again by itself, until its retry.timeout."}
	case s.backlog.Failure != "":
		return Problem{
			State: string(Stuck), Since: staged, Reason: fmt.Sprintf("the commit of epoch %d: %s", s.backlog.Epoch, s.backlog.Failure),
			Remedy: "Later epochs wait. The next coordinator tries again, unless `sinkhost sink skip` gives the epoch up.",
		}
	case failure != nil && s.Committed.Before(failure.At) && (s.Opened.Before(failure.At) || s.now.Sub(failure.At) < overdueAfter):
		return Problem{State: string(Failed), Since: failure.At, Reason: failure.Error, Remedy: "Mend that, and have the client connect again. `sinkhost sink forget` removes a sink that was dropped."}
	case s.longestCall >= slowAfter:
		return Problem{State: string(Slow), Since: s.now.Add(-s.longestCall), Reason: "an open, a write or a commit has not returned yet", Remedy: "Look for locks or load at the target, and at the tenant's quotas."}
	case s.backlog.Age >= overdueAfter && !s.piped: // a pipeline has a state of its own
		return Problem{
			State: string(Waiting), Since: staged, Reason: fmt.Sprintf("epoch %d is staged, and no coordinator has committed it", s.backlog.Epoch),
			Remedy: "See that the client's checkpoints complete. A client without a coordinator must not set commit.mode = coordinated. `sinkhost sink forget` removes a sink that was dropped.",
		}
	case !s.open:
		return Problem{State: string(Closed)}
	case s.now.Sub(s.Received) < flowingFor || s.now.Sub(s.Committed) < flowingFor && s.Received.IsZero():
		return Problem{State: string(Flowing)}
	}
	return Problem{State: string(Idle)}
}
