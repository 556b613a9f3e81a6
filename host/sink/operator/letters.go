package operator

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/internal/badrow"
	"github.com/sinkhost/sinkhost/internal/rowsize"
)

// Letter is a dead letter as operators read and edit it.
type Letter struct {
	ID     string `json:"id"`
	Epoch  uint64 `json:"epoch,string"`
	Column string `json:"column,omitempty"`
	Reason string `json:"reason"`
	Op     string `json:"op"`
	// Row is an object in the JSON of the fs connector.
	Row json.RawMessage `json:"row"`
}

// eachLetter visits the sink's dead letters, oldest first.
func (s *Subject) eachLetter(ctx context.Context, visit func(journal.Letter, badrow.Row) error) error {
	for after := (journal.Letter{}); ; {
		page, err := s.timeline.Letters(ctx, after)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, after = range page {
			row, err := sink.ReadLetter(after.Body)
			if err == nil {
				err = visit(after, row)
			}
			if err != nil {
				return fmt.Errorf("dead letter %s: %w", after.ID, err)
			}
		}
	}
}

// Export passes the sink's dead letters, oldest first.
func (s *Subject) Export(ctx context.Context, emit func(Letter) error) error {
	return s.eachLetter(ctx, func(stored journal.Letter, row badrow.Row) error {
		text, err := rowJSON(row.Row)
		if err != nil {
			return err
		}
		return emit(Letter{ID: stored.ID, Epoch: stored.Epoch, Column: row.Column, Reason: row.Reason, Op: row.Op().String(), Row: text})
	})
}

func rowJSON(row batch.Row) ([]byte, error) {
	if _, _, heavy := rowsize.Heavy(row.Batch, row.Index, row.Index+1); heavy {
		return []byte("null"), nil // it can still be fed back as it is, or discarded
	}
	encoder, err := encode.New(row.Batch.Schema(), encode.Options{})
	if err != nil {
		return nil, err
	}
	return encoder.AppendRow(nil, row.Batch, row.Index), nil
}

// Discard removes the given dead letters, or all if only is nil, and returns how many there were.
func (s *Subject) Discard(ctx context.Context, only []Letter) (removed int64, err error) {
	chosen, err := byID(only)
	if err != nil {
		return 0, err
	}
	var ids []string
	err = s.eachLetter(ctx, func(stored journal.Letter, _ badrow.Row) error {
		if _, ok := chosen[stored.ID]; ok || only == nil {
			ids = append(ids, stored.ID)
		}
		return nil
	})
	for some := range slices.Chunk(ids, 1000) {
		if err == nil {
			var n int64
			n, err = s.timeline.Discard(ctx, some)
			removed += n
		}
	}
	return removed, err
}

func byID(letters []Letter) (map[string]Letter, error) {
	found := map[string]Letter{}
	for i, letter := range letters {
		if _, twice := found[letter.ID]; twice || !sink.IsID(letter.ID) {
			return nil, abi.Errorf(abi.BadData, "letter %d: its id %.40q is repeated, or is not one that an export gave", i+1, letter.ID)
		}
		found[letter.ID] = letter
	}
	return found, nil
}
