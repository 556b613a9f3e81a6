package health

import (
	"fmt"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/tenant"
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
	OfQuota         Kind = "quota"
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
		if tenant == "" || t.Name == tenant {
			r.examineTenant(t, h.Refusal(t.Name))
		}
	}
}

func (r *Report) examineTenant(t *tenant.Tenant, refusal *sink.Setback) {
	if refusal != nil && r.Time.Sub(refusal.At) < refusalShown {
		r.add(Problem{Kind: OfStream, Tenant: t.Name, State: "refused", Since: refusal.At, Reason: refusal.Error, Remedy: "Mend that, and have the client connect again."})
	}
	for _, k := range []quota.Kind{quota.CPU, quota.Bytes} {
		if since, until := t.Account.Throttled(k); until.Sub(since) >= slowAfter {
			r.add(Problem{
				Kind: OfQuota, Tenant: t.Name, Name: k.String(), State: "throttled", Since: since.UTC(),
				Reason: "the tenant's streams and pipelines wait for this quota, or for the host's ceiling on it", Remedy: "No row is lost. To go faster, raise it in the --config file.",
			})
		}
	}
}

func (r *Report) examinePipeline(s pipeline.Status) {
	p := Problem{Kind: OfPipeline, Tenant: s.Tenant, Name: s.Name, State: string(pipeline.Retrying), Reason: s.Error, Remedy: "It tries again by itself."}
	failing := slices.IndexFunc(s.Groups, func(g pipeline.Group) bool { return g.Error != "" })
	switch {
	case s.State == pipeline.Failed:
		p.State, p.Remedy = string(s.State), "Mend that, and resume it."
	case s.State == pipeline.Unattended:
		p.State, p.Reason, p.Remedy = string(s.State), "no host is running it", "Start a host that has its tenant, or its `sinkhost run`; or terminate it."
	case s.State == pipeline.Retrying, s.State == pipeline.Starting && s.Error != "": // an attempt may last longer than the pause before it
	case failing >= 0:
		p.Reason = fmt.Sprintf("task group %d: %s", s.Groups[failing].ID, s.Groups[failing].Error)
	case s.Stall != "":
		p.State, p.Reason, p.Remedy = string(Slow), s.Stall, "Look for locks, long transactions or load at that end, and at the pipeline's log."
	default:
		return
	}
	r.add(p)
}
