// Package health judges what on a host is flowing, what is held up, and why. The console, `sinkhost
// status` and the metrics all show its one answer.
package health

import (
	"context"
	"time"

	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/host/sink"
)

// journalPatience is short, since a journal that hangs is one of the things to report.
const journalPatience = 3 * time.Second

// Report is how a host stands, for one tenant or for all.
type Report struct {
	Time      time.Time         `json:"time"`
	Problems  []Problem         `json:"problems"`
	Pipelines []pipeline.Status `json:"pipelines"`
	Sinks     []Sink            `json:"sinks"`
}

// Examine reports on a tenant, or on the whole host if that is empty. Without the journal, it reports what is
// open on this host.
func Examine(ctx context.Context, h *sink.Host, pipelines *pipeline.Supervisor, tenant string) Report {
	ctx, cancel := context.WithTimeout(ctx, journalPatience)
	defer cancel()
	r := Report{Problems: []Problem{}, Pipelines: []pipeline.Status{}, Sinks: []Sink{}}
	var backlogs map[string]journal.Backlog
	var commits map[string]time.Time
	known, err := h.Journal.Sinks(ctx, tenant, "")
	if err == nil {
		backlogs, err = h.Journal.Backlogs(ctx, tenant)
	}
	if err == nil && h.Journal.Shared() {
		commits, err = h.Journal.LastCommits(ctx, tenant)
	}
	if err == nil {
		r.Pipelines, err = pipelines.List(ctx, tenant)
	}
	here := look(h, tenant)
	if r.Time = time.Now().UTC(); err != nil {
		r.add(Problem{Kind: OfJournal, State: "unreadable", Reason: err.Error(), Remedy: "Nothing is committed without it. Streams and pipelines go on once it is back."})
		known, r.Pipelines = here.open, []pipeline.Status{}
		for _, held := range pipelines.Held() {
			if tenant == "" || held.Tenant == tenant {
				r.Pipelines = append(r.Pipelines, held)
			}
		}
	}
	versions, refused := h.Registry.List(tenant)
	r.examineHost(h, tenant, refused)
	active := map[string]bool{}
	for _, v := range versions {
		active[v.Digest] = active[v.Digest] || v.Active
	}
	for _, p := range r.Pipelines {
		r.examinePipeline(p)
	}
	for _, stored := range known {
		r.examineSink(stored, here.of[stored.Identity], backlogs[stored.Timeline], commits[stored.Timeline], active)
	}
	return r
}
