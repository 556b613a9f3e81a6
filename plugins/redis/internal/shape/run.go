package shape

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"unsafe"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/internal/numbers"
	"github.com/sinkhost/sinkhost/plugins/redis/internal/nodes"
	"github.com/sinkhost/sinkhost/sdk"
)

// run is the rows that are being turned into commands. What it holds lasts until the next Build.
type run struct {
	// row is the one that text reads from.
	row     batch.Row
	entries []entry
	// last has the newest entry of each identity.
	last  map[string]int
	bytes []byte
}

// entry is a row that is to be written.
type entry struct {
	row int
	// identity is the name, and for geospatial also the member and the name's size.
	name, member, identity []byte
	longitude, latitude    []byte
	// removes says that it deletes. afterRemove says that an earlier entry of its identity does.
	removes, afterRemove bool
	// next is the entry that follows it under its identity, or 0. first says that it follows none.
	next  int
	first bool
}

// keep takes s.bytes with more appended, and returns what was added.
func (s *Shape) keep(grown []byte) []byte {
	added := grown[len(s.bytes):len(grown):len(grown)]
	s.bytes = grown
	return added
}

func (s *Shape) text(column int) []byte { return s.texts.Value(s.row.Index, s.textAt[column]) }

// Build fills work for the rows from..to, which must not part the halves of an update. It rejects the
// rows that cannot be written.
func (s *Shape) Build(ctx context.Context, rows *batch.Batch, from, to int, work *nodes.Work) error {
	for _, records := range s.records {
		if err := records.Encode(rows, from, to); err != nil {
			return err
		}
	}
	if s.last == nil {
		s.last = map[string]int{}
	}
	clear(s.last)
	s.entries, s.bytes, s.row.Batch = s.entries[:0], s.bytes[:0], rows
	// One MSET takes a key twice, and keeps the later value.
	links := !s.inBulk()
	for row := from; row < to && !links; row++ {
		links = rows.Op(row).Removes()
	}
	for row := from; row < to; row++ {
		e := entry{row: row, removes: rows.Op(row).Removes() && !s.config.logs()}
		column, reason := s.identify(&e)
		if reason == nil && e.removes && s.keepsPlace(&e, to) {
			continue
		} else if reason == nil {
			column, reason = s.checkValue(&e)
		}
		if reason == nil && links {
			s.add(&e)
		} else if reason == nil {
			s.entries = append(s.entries, e)
		} else if err := sdk.Reject(ctx, rows.Row(row), column, reason); err != nil {
			return err
		}
	}
	work.Reset()
	s.commands(work)
	return nil
}

// identify makes the entry's row the current one, and finds where it goes.
func (s *Shape) identify(e *entry) (column string, reason error) {
	if s.row.Index = e.row; s.keyJSON != nil {
		e.name = s.keyAsJSON(e.row)
		e.identity = e.name
		return "", nil
	}
	grown, at, reason := s.name.Append(s.bytes, s.row, s.text)
	nameSize := len(grown) - len(s.bytes)
	if s.member.Template != nil && reason == nil {
		grown, at, reason = s.member.Append(grown, s.row, s.text)
		grown = binary.LittleEndian.AppendUint32(grown, uint32(nameSize))
	}
	if reason != nil {
		return s.schema.Columns[at].Name, reason
	}
	e.identity = s.keep(grown)
	e.name, e.member = e.identity[:nameSize], e.identity[nameSize:max(len(e.identity)-4, nameSize)]
	return "", nil
}

func (s *Shape) keyAsJSON(row int) []byte {
	if len(s.keyJSON) == 1 && !numbers.HasSpellings(s.schema.Columns[s.schema.Key[0]].Kind) {
		return s.keyJSON[0].Record(row)
	}
	grown, joint := s.bytes, byte('{')
	for i, part := range s.keyJSON {
		field, kind := part.Record(row), s.schema.Columns[s.schema.Key[i]].Kind
		field = field[1 : len(field)-1]
		if grown, joint = append(grown, joint), ','; !numbers.HasSpellings(kind) {
			grown = append(grown, field...)
			continue
		}
		// A number has no colon, and may be in quotes.
		unquoted := bytes.TrimSuffix(field, []byte(`"`))
		start := bytes.LastIndexAny(unquoted, `:"`) + 1
		grown = append(append(grown, field[:start]...), numbers.Canonical(kind, unquoted[start:])...)
		grown = append(grown, field[len(unquoted):]...)
	}
	return s.keep(append(grown, '}'))
}

// keepsPlace reports whether e is the old half of an update whose new half goes to the same place. It then
// deletes nothing, even if the new half is rejected.
func (s *Shape) keepsPlace(e *entry, to int) bool {
	rows, next := s.row.Batch, entry{row: e.row + 1}
	if rows.Op(e.row) != batch.UpdateDelete || next.row == to || rows.Op(next.row) != batch.UpdateInsert {
		return false
	}
	_, reason := s.identify(&next)
	s.row.Index = e.row
	return reason == nil && bytes.Equal(e.identity, next.identity)
}

func (s *Shape) checkValue(e *entry) (column string, reason error) {
	if column, reason = s.lossy.Lossy(s.row); reason != nil || e.removes {
		return column, reason
	}
	if s.config.Type == hashType && s.allNull() {
		return "", errors.New("every column is NULL, and Redis has no hash without fields")
	} else if s.config.Type != geoType {
		return "", nil
	}
	if e.longitude, reason = s.coordinate(s.longitude, maxLongitude); reason != nil {
		return s.config.Longitude, reason
	}
	e.latitude, reason = s.coordinate(s.latitude, maxLatitude)
	return s.config.Latitude, reason
}

func (s *Shape) allNull() bool {
	for column := range s.schema.Columns {
		if !s.row.IsNull(column) {
			return false
		}
	}
	return true
}

func (s *Shape) add(e *entry) {
	identity := unsafe.String(unsafe.SliceData(e.identity), len(e.identity))
	before, known := s.last[identity]
	if e.first = !known; known {
		earlier := &s.entries[before]
		earlier.next, e.afterRemove = len(s.entries), earlier.removes || earlier.afterRemove
	}
	s.last[identity] = len(s.entries)
	s.entries = append(s.entries, *e)
}

// Refuse rejects the rows of a unit from the last Build.
func (s *Shape) Refuse(ctx context.Context, refusal nodes.Refusal) error {
	e := &s.entries[refusal.Tag]
	reason := fmt.Errorf("the Redis key %.200q holds another type: %w", e.name, refusal.Reason)
	if s.name.Template != nil && len(s.name.Columns()) == 0 { // no row could ever be written
		return abi.Errorf(abi.TargetMismatch, "%w", reason)
	}
	for ; ; e = &s.entries[e.next] {
		if err := sdk.Reject(ctx, s.row.Batch.Row(e.row), "", reason); err != nil || e.next == 0 {
			return err
		}
	}
}
