package sink

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/badrow"
)

const (
	letterVersion = 1
	// maxLetterBytes bounds the rejected rows that one epoch or attempt holds.
	maxLetterBytes = 256 << 20
)

// letter is a rejected row as the journal keeps it: as a batch, so that no value changes.
type letter struct {
	Version int           `json:"version"`
	Column  string        `json:"column,omitempty"`
	Reason  string        `json:"reason"`
	Schema  *batch.Schema `json:"schema"`
	Batch   []byte        `json:"batch"`
}

// Tally counts the rows that one epoch of a writer, or one attempt at a commit, has set aside.
type Tally struct {
	rows, bytes int
}

// SetAside returns the row as a dead letter, or the error with which it stops the sink.
func (s *Sink) SetAside(row badrow.Row, tally *Tally) ([]byte, error) {
	if !s.Options.DeadLetters {
		return nil, row.Err()
	}
	if tally.rows++; tally.rows > s.Options.MaxRejected {
		return nil, fmt.Errorf("more than %d rows of one epoch were rejected, which is the limit (dead_letter.max_rows); the last is %w", s.Options.MaxRejected, row.Err())
	}
	alone := batch.NewBuilder(row.Batch.Schema())
	alone.AppendRows(row.Batch, row.Index, row.Index+1)
	if tally.bytes += alone.Batch().Size(); tally.bytes > maxLetterBytes {
		return nil, fmt.Errorf("more than %d MiB of one epoch's rows were rejected, which is the limit; the last is %w", maxLetterBytes>>20, row.Err())
	}
	return json.Marshal(letter{Version: letterVersion, Column: row.Column, Reason: row.Reason, Schema: row.Batch.Schema(), Batch: alone.Batch().Bytes()})
}

// ReadLetter returns the rejected row that SetAside stored.
func ReadLetter(body []byte) (badrow.Row, error) {
	var l letter
	if err := json.Unmarshal(body, &l); err != nil || l.Version != letterVersion || l.Schema == nil || l.Schema.Validate() != nil {
		return badrow.Row{}, fmt.Errorf("it is damaged, or not of version %d", letterVersion)
	}
	rows := batch.New(l.Schema)
	if err := cmp.Or(rows.Load(l.Batch), rows.Verify(0, 1)); err != nil {
		return badrow.Row{}, fmt.Errorf("it is damaged: %w", err)
	}
	return badrow.Row{Row: rows.Row(0), Column: l.Column, Reason: l.Reason}, nil
}
