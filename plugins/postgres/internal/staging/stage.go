package staging

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"unsafe"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/rowset"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/apply"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

var be = binary.BigEndian

// Stage is what one writer has staged in one epoch, as pieces numbered from 0. As JSON it is the
// barrier's metadata, which has all that a commit needs even if the sink has changed since.
type Stage struct {
	ID     string `json:"-"`
	Format int    `json:"format"`
	apply.Stream
	Pieces int `json:"pieces"`
	// Removes is whether any piece may delete a key.
	Removes bool `json:"removes"`
	// Checked is the digest of the plan that every piece was checked under, if there was only one.
	Checked string `json:"checked,omitempty"`
	// Alter is set in place of pieces.
	Alter *abi.Alteration `json:"alter,omitempty"`
}

// NewStage returns a stage without pieces.
func NewStage(id string, stream apply.Stream) *Stage {
	return &Stage{ID: id, Format: format, Stream: stream}
}

// Store writes rows as the stage's next piece. Call Stored once the transaction has committed.
func (a Area) Store(tx *session.Tx, s *Stage, rows *batch.Batch, rejected rowset.Set) error {
	field := func(dst, value []byte) []byte { return append(be.AppendUint32(dst, uint32(len(value))), value...) }
	laidOut := rows.Bytes()
	head := field(field(be.AppendUint16(nil, 6), []byte(a.Timeline)), []byte(s.ID))
	head = field(field(head, be.AppendUint64(nil, uint64(s.Pieces))), be.AppendUint32(nil, format))
	// COPY lets the batch go from where it is to the socket, without a copy of it in memory.
	parts := [][]byte{be.AppendUint32(field(head, rejected), uint32(len(laidOut))), laidOut, nil}
	err := tx.Copy(a.staged()+" (timeline, stage, seq, format, rejected, batch)", func() (part []byte, _ error) {
		part, parts = parts[0], parts[1:]
		return part, nil
	})
	if abi.KindOf(err) == abi.BadData {
		return abi.Errorf(abi.Fatal, "cannot stage rows in %s: %w", a.staged(), err)
	}
	return err
}

// Stored counts a piece, which was checked under the plan.
func (s *Stage) Stored(rows *batch.Batch, plan *apply.Plan) {
	if s.Pieces++; s.Pieces == 1 {
		s.Checked = plan.Digest
	} else if s.Checked != plan.Digest {
		s.Checked = ""
	}
	var old, next []byte
	for i := 0; i < rows.Len() && !s.Removes; i++ {
		if s.Removes = rows.Op(i).Removes(); rows.Op(i) == batch.UpdateDelete && i+1 < rows.Len() && rows.Op(i+1) == batch.UpdateInsert {
			old, next = rows.Row(i).AppendKey(old[:0]), rows.Row(i+1).AppendKey(next[:0])
			s.Removes = !slices.Equal(old, next)
		}
	}
}

// parseStage takes empty metadata for that of a local writer, which stages nothing.
func parseStage(given abi.Stage) (*Stage, error) {
	s := &Stage{ID: given.ID}
	if len(given.Metadata) == 0 {
		return s, nil
	}
	err := json.Unmarshal(given.Metadata, s)
	switch {
	case s.Format > format:
		return nil, fmt.Errorf("stage %s has format %d and this connector reads format %d; use the connector that staged it", s.ID, s.Format, format)
	case err == nil && (s.Format != format || s.Pieces < 0 || s.Keyed && len(s.Schema.Key) == 0):
		err = fmt.Errorf("it was not made by this connector")
	case err == nil:
		err = s.Schema.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("the metadata of stage %s is damaged: %w", s.ID, err)
	}
	return s, nil
}

// verify fails unless exactly the stage's pieces are there.
func (a Area) verify(tx *session.Tx, s *Stage) error {
	rows, err := tx.Query(`SELECT count(*), count(*) FILTER (WHERE seq BETWEEN 0 AND $3::int8 - 1 AND format = $4 AND batch IS NOT NULL)
		FROM `+a.staged()+` WHERE timeline = $1 AND stage = $2`, a.Timeline, s.ID, strconv.Itoa(s.Pieces), strconv.Itoa(format))
	if want := strconv.Itoa(s.Pieces); err == nil && (rows[0][0] != want || rows[0][1] != want) {
		return fmt.Errorf("the staged rows are missing: stage %s had %s pieces, and %s has %s of them in %s rows; nothing was applied or deleted",
			s.ID, want, a.staged(), rows[0][1], rows[0][0])
	}
	return err
}

// read returns a piece, and the rows that its writer rejected. It fetches the batch in slices, so
// that only one copy of it is in memory.
func (a Area) read(tx *session.Tx, s *Stage, seq int) (*batch.Batch, rowset.Set, error) {
	var laidOut []byte
	var rejected rowset.Set
	tx.Queue(`SELECT length(batch), CASE WHEN at = 1 THEN rejected END, substring(batch FROM at FOR 1000000)
		FROM `+a.staged()+`, generate_series(1, length(batch), 1000000) at WHERE timeline = $1 AND stage = $2 AND seq = $3`,
		[][]byte{[]byte(a.Timeline), []byte(s.ID), be.AppendUint64(nil, uint64(seq))},
		func(values [][]byte) {
			if laidOut == nil {
				words := make([]uint64, min(be.Uint32(values[0]), batch.MaxSize)/8+1) // a batch must be aligned
				laidOut, rejected = unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 8*len(words))[:0], slices.Clone(values[1])
			}
			laidOut = append(laidOut, values[2]...)
		})
	if err := tx.Wait(); err != nil {
		return nil, nil, err
	}
	rows := batch.New(&s.Schema)
	err := rows.Load(laidOut)
	if err == nil {
		err = rows.Verify(0, rows.Len())
	}
	if err != nil {
		return nil, nil, fmt.Errorf("piece %d of stage %s in %s is missing or damaged: %w", seq, s.ID, a.staged(), err)
	}
	return rows, rejected, nil
}

func (a Area) queueDelete(tx *session.Tx, stage string) {
	tx.Queue("DELETE FROM "+a.staged()+" WHERE timeline = $1 AND stage = $2", [][]byte{[]byte(a.Timeline), []byte(stage)}, nil)
}
