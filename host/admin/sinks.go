package admin

import (
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
)

// Sinks is the answer of GET /v1/sinks.
type Sinks struct {
	Sinks []*Sink `json:"sinks"`
}

// Sink is a sink with the streams that it has open on this host.
type Sink struct {
	journal.Identity
	Timeline     string   `json:"timeline"`
	Connector    string   `json:"connector"`
	Writers      []Stream `json:"writers"`
	Coordinators []Stream `json:"coordinators"`
}

// Stream is an open writer or coordinator.
type Stream struct {
	// SHA256 is that of the module file that the stream runs.
	SHA256  string    `json:"sha256"`
	Version string    `json:"version"`
	Opened  time.Time `json:"opened"`
	Rows    int64     `json:"rows"`
	// Epoch is the last one answered.
	Epoch uint64 `json:"epoch,string"`
}

func (a api) sinks(r *request) error {
	sinks, byTimeline := []*Sink{}, map[string]*Sink{}
	for _, open := range a.Host.Streams() {
		of := open.Sink()
		if !r.sees(of.Tenant.Name) {
			continue
		}
		s := byTimeline[of.Timeline.ID]
		if s == nil {
			s = &Sink{Identity: of.Identity, Timeline: of.Timeline.ID, Connector: of.Plugin.Manifest.Name, Writers: []Stream{}, Coordinators: []Stream{}}
			sinks, byTimeline[of.Timeline.ID] = append(sinks, s), s
		}
		stream := Stream{SHA256: of.Plugin.Digest, Version: of.Plugin.Manifest.Version, Opened: open.Opened}
		stream.Rows, stream.Epoch = open.Progress()
		if open.Role == abi.WriterRole {
			s.Writers = append(s.Writers, stream)
		} else {
			s.Coordinators = append(s.Coordinators, stream)
		}
	}
	return reply(r.w, Sinks{sinks})
}
