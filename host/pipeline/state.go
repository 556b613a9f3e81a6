package pipeline

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
)

// A pipeline's positions in the journal are its source's, under a prefix, and three of its own.
const (
	sourcePrefix = "source/"
	headName     = "head"
	tablesName   = "tables"
	epochName    = "epoch"

	stateVersion = 1
)

// head says how the other positions are to be read.
type head struct {
	Version   int    `json:"version"`
	Connector string `json:"connector"`
	Format    int    `json:"format"`
}

func headOf(kind source.Kind) head { return head{stateVersion, kind.Name, kind.Format} }

// state is where a pipeline stands.
type state struct {
	head   head
	source source.Positions
	// tables have the columns of the last commit.
	tables []source.Table
	epoch  uint64
}

// loadState returns the committed state, and the one after the prepared checkpoint if there is one.
func loadState(ctx context.Context, j *journal.Journal, pipeline string) (committed state, prepared *state, err error) {
	positions, pending, err := j.Positions(ctx, pipeline)
	if err == nil {
		committed, err = stateOf(positions)
	}
	if err != nil || pending == nil {
		return committed, nil, err
	}
	source.Positions(positions).Apply(pending)
	next, err := stateOf(positions)
	return committed, &next, err
}

func stateOf(positions map[string]string) (s state, err error) {
	s.source = source.Positions{}
	for name, value := range positions {
		if own, ok := strings.CutPrefix(name, sourcePrefix); ok {
			s.source[own] = value
		}
	}
	for name, into := range map[string]any{headName: &s.head, tablesName: &s.tables, epochName: &s.epoch} {
		if text := positions[name]; text != "" && json.Unmarshal([]byte(text), into) != nil {
			return s, fmt.Errorf("the pipeline's position %q in the journal is damaged", name)
		}
	}
	return s, nil
}

// fits refuses positions that a source would misread.
func (s state) fits(kind source.Kind) error {
	switch {
	case len(s.source) == 0:
	case s.head.Connector != kind.Name:
		return abi.Errorf(abi.InvalidConfig, "the pipeline has positions of a %s source, and now names %s; give it another name, or start over with a reset", s.head.Connector, kind.Name)
	case s.head.Version > stateVersion || s.head.Format > kind.Format:
		return abi.Errorf(abi.InvalidConfig, "the pipeline's positions were stored by a newer sinkhost; run that")
	}
	return nil
}

// stored returns changes of a source's positions as the journal has them.
func stored(changes source.Positions) map[string]string {
	prefixed := make(map[string]string, len(changes)+3)
	for name, value := range changes {
		prefixed[sourcePrefix+name] = value
	}
	return prefixed
}

// cleared returns the changes that make a pipeline start over. Its epochs go on rising.
func (s state) cleared() map[string]string {
	gone := maps.Clone(s.source)
	for name := range gone {
		gone[name] = ""
	}
	changes := stored(gone)
	changes[tablesName] = ""
	return changes
}

func jsonOf(value any) string {
	text, _ := json.Marshal(value) // these are all plain data
	return string(text)
}
