package health

import (
	"fmt"
	"time"

	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sink"
)

// refusalShown is how long a refused stream stays a problem, since nothing tells that its client has been mended.
const refusalShown = 5 * time.Minute

// Kind is what has a problem.
type Kind string

// The kinds.
const (
	OfSink          Kind = "sink"
	OfPipeline      Kind = "pipeline"
	OfStream        Kind = "stream"
	OfModule        Kind = "module"
	OfConfiguration Kind = "configuration"
	OfJournal       Kind = "journal"
)

// Problem is something that needs a person, or soon may.
type Problem struct {
	Kind   Kind   `json:"kind"`
	Tenant string `json:"tenant,omitempty"`
	Name   string `json:"name,omitempty"`
	// Timeline is set for a sink.
	Timeline string    `json:"timeline,omitempty"`
	State    string    `json:"state"`
	Since    time.Time `json:"since,omitzero"`
	Reason   string    `json:"reason"`
	Remedy   string    `json:"remedy"`
}

func (r *Report) add(p Problem) { r.Problems = append(r.Problems, p) }

func (r *Report) examineHost(h *sink.Host, tenant string, refused []registry.Refusal) {
	if err := h.Tenants.Refusal(); err != nil && tenant == "" {
		r.add(Problem{Kind: OfConfiguration, State: "refused", Reason: err.Error(), Remedy: "Mend the file. Its last good contents are in force."})
	}
	for _, module := range refused {
		if tenant == "" || module.Scope == tenant {
			r.add(Problem{Kind: OfModule, Tenant: module.Scope, Name: module.Name, State: "refused", Reason: module.Reason, Remedy: "Replace or remove the module."})
		}
	}
	for _, t := range h.Tenants.Tenants() {
		if last := h.Refusal(t.Name); last != nil && r.Time.Sub(last.At) < refusalShown && (tenant == "" || t.Name == tenant) {
			r.add(Problem{Kind: OfStream, Tenant: t.Name, State: "refused", Since: last.At, Reason: last.Error, Remedy: "Mend that, and have the client connect again."})
		}
	}
}

func (r *Report) examinePipeline(s pipeline.Status) {
	p := Problem{Kind: OfPipeline, Tenant: s.Tenant, Name: s.Name, State: string(s.State), Reason: s.Error, Remedy: "It tries again by itself."}
	switch s.State {
	case pipeline.Failed:
		p.Remedy = "Mend that, and resume it."
	case pipeline.Unattended:
		p.Reason, p.Remedy = "no host is running it", "Start a host that has its tenant, or its `sinkhost run`; or terminate it."
	case pipeline.Retrying:
	default:
		p.State, p.Reason = string(pipeline.Retrying), ""
		for _, g := range s.Groups {
			if g.Error != "" {
				p.Reason = fmt.Sprintf("task group %d: %s", g.ID, g.Error)
			}
		}
		if p.Reason == "" {
			return
		}
	}
	r.add(p)
}
