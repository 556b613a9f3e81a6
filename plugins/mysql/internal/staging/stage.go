package staging

import (
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/apply"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
)

// Stage is what one writer has staged in one epoch. As JSON it is the barrier's metadata.
type Stage struct {
	ID     string `json:"-"`
	Format int    `json:"format"`
	apply.Stream
	Pieces []Piece `json:"pieces"`
	// Alter is set in place of pieces.
	Alter *abi.Alteration `json:"alter,omitempty"`
}

// Piece describes one batch. It is stored in the ABI's layout, followed by the set of the rows that its
// writer rejected, and cut into parts that fit a packet.
type Piece struct {
	Size         int `json:"size"`
	RejectedSize int `json:"rejected_size,omitempty"`
	// Removes counts its deletes.
	Removes int `json:"removes,omitempty"`
}

// NewStage returns a stage without pieces.
func NewStage(epoch abi.Epoch, stream apply.Stream) *Stage {
	return &Stage{ID: epoch.Stage, Format: format, Stream: stream, Alter: epoch.Alter}
}

// Store writes rows as the stage's next piece. Add that to Pieces once the transaction has committed.
func (a Area) Store(tx *session.Tx, s *Stage, rows *batch.Batch, rejected rowset.Set) (Piece, error) {
	laidOut, number := rows.Bytes(), int64(0)
	for _, bytes := range [][]byte{laidOut, rejected} {
		for part := range slices.Chunk(bytes, min(tx.MaxPacket/8, 1<<20)) {
			_, err := tx.Exec("INSERT INTO "+a.staged()+" (timeline, stage, piece, part, bytes) VALUES (?, ?, ?, ?, ?)",
				a.Timeline, s.ID, int64(len(s.Pieces)), number, part)
			if abi.KindOf(err) == abi.BadData { // and no row is to blame
				err = abi.Errorf(abi.Fatal, "%w", err)
			}
			if err != nil {
				return Piece{}, fmt.Errorf("cannot stage rows in %s: %w", a.staged(), err)
			}
			number++
		}
	}
	return Piece{Size: len(laidOut), RejectedSize: len(rejected)}, nil
}

func parseStage(given abi.Stage) (*Stage, error) {
	s := &Stage{ID: given.ID}
	if len(given.Metadata) == 0 { // from a local writer
		return s, nil
	}
	err := json.Unmarshal(given.Metadata, s)
	if s.Format > format {
		return nil, fmt.Errorf("stage %s has format %d, which is newer than this connector's %d; commit it with the connector that staged it", s.ID, s.Format, format)
	}
	if err == nil {
		err = s.check()
	}
	if err != nil {
		return nil, fmt.Errorf("the metadata of stage %s is damaged: %w", s.ID, err)
	}
	return s, nil
}

func (s *Stage) check() error {
	impossible := func(p Piece) bool {
		return min(p.Size-1, p.RejectedSize, p.Removes) < 0 || max(p.Size, p.RejectedSize, p.Removes) > batch.MaxSize
	}
	if s.Format != format || s.Keyed && len(s.Schema.Key) == 0 || slices.ContainsFunc(s.Pieces, impossible) {
		return errors.New("this connector did not write it")
	}
	return s.Schema.Validate()
}

// read returns a piece, and the rows that its writer rejected.
func (a Area) read(tx *session.Tx, s *Stage, piece int) (*batch.Batch, rowset.Set, error) {
	size, total := s.Pieces[piece].Size, s.Pieces[piece].Size+s.Pieces[piece].RejectedSize
	aligned := make([]uint64, total/8+1)
	stored, found := unsafe.Slice((*byte)(unsafe.Pointer(&aligned[0])), total), 0
	err := tx.Scan("SELECT bytes FROM "+a.staged()+" WHERE timeline = ? AND stage = ? AND piece = ? ORDER BY part",
		[]driver.Value{a.Timeline, s.ID, int64(piece)}, func(row []driver.Value) {
			part, _ := row[0].([]byte)
			copy(stored[min(found, total):], part)
			found += len(part)
		})
	if err != nil {
		return nil, nil, err
	}
	rows := batch.New(&s.Schema)
	if found != total {
		err = fmt.Errorf("it has %d of %d bytes", found, total)
	} else if err = rows.Load(stored[:size]); err == nil {
		err = rows.Verify(0, rows.Len())
	}
	if err != nil {
		return nil, nil, abi.Errorf(abi.Fatal, "piece %d of stage %s in %s is missing or damaged, so nothing was applied or deleted: %w", piece, s.ID, a.staged(), err)
	}
	return rows, slices.Clone(stored[size:]), nil
}
