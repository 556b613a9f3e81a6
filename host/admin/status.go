package admin

import "github.com/sinkhost/sinkhost/host/health"

// Overview is the answer of GET /v1/status.
type Overview struct {
	Version string `json:"version"`
	Engine  string `json:"engine"`
	// Caller is the tenant that asks. It is empty for the operator.
	Caller string `json:"caller,omitempty"`
	// Shared says that other hosts may use the journal, and so have streams of its sinks.
	Shared bool `json:"shared_journal"`
	health.Report
}

func (a api) status(r *request) error {
	overview := Overview{Version: a.Version, Engine: a.Engine, Shared: a.Host.Journal.Shared(), Report: health.Examine(r.Context(), a.Host, a.Pipelines, r.tenant)}
	if own := r.session.Tenant; own != nil {
		overview.Caller = own.Name
	}
	return reply(r.w, overview)
}
