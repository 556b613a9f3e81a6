package sink

import (
	"encoding/json"
	"fmt"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
)

const metadataVersion = 1

// metadata is what a client carries from a writer to the coordinator. It only points into the
// journal, where the connector's own metadata stays, so a client can neither read nor alter that.
type metadata struct {
	Version  int    `json:"sinkhost"`
	Timeline string `json:"timeline"`
	// Stage is empty if the writer had no rows.
	Stage string `json:"stage,omitempty"`
}

// Metadata returns the answer to a coordinated checkpoint.
func (s *Sink) Metadata(stage string) []byte {
	text, _ := json.Marshal(metadata{Version: metadataVersion, Timeline: s.Timeline.ID, Stage: stage})
	return text
}

// Stages returns the stage ids in a commit's metadata. A local writer's is empty, and names none.
// An item of another timeline is refused, and the other ids are returned all the same.
func (s *Sink) Stages(items [][]byte) (ids []string, refusal error) {
	for i, item := range items {
		if len(item) == 0 {
			continue
		}
		var m metadata
		switch err := json.Unmarshal(item, &m); {
		case err != nil || m.Version < 1 || !IsID(m.Timeline) || m.Stage != "" && !IsID(m.Stage):
			return nil, abi.Errorf(abi.BadData, "metadata item %d is not something that a sinkhost writer answered", i)
		case m.Version > metadataVersion:
			return nil, abi.Errorf(abi.BadData, "metadata item %d has version %d, from a newer sinkhost", i, m.Version)
		case m.Timeline != s.Timeline.ID:
			refusal = fmt.Errorf("%w metadata item %d: it belongs to another sink, or to a journal that this host does not share", journal.ErrRefused, i)
		case m.Stage != "":
			ids = append(ids, m.Stage)
		}
	}
	return ids, refusal
}

// IsID reports whether text has the form of a timeline or stage id.
func IsID(text string) bool {
	for _, c := range []byte(text) {
		if (c < '0' || c > '9') && (c < 'a' || c > 'f') {
			return false
		}
	}
	return len(text) == 32
}
