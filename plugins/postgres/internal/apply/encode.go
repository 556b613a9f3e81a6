package apply

import (
	"encoding/binary"
	"fmt"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

var be = binary.BigEndian

const (
	// statementSize is the bytes of values after which a statement is sent. The server then works on
	// it while the next is encoded.
	statementSize = 256 << 10
	// arrayHeader is the size of a one-dimensional array without its elements.
	arrayHeader = 20
)

// arrays holds the parameters of one statement, in memory that is used again.
type arrays struct {
	columns    []*column
	buffers    [][]byte
	rows, size int
}

func (a *arrays) begin(columns []*column) *arrays {
	a.columns, a.rows, a.size = columns, 0, 0
	for len(a.buffers) < len(columns) {
		a.buffers = append(a.buffers, nil)
	}
	for i, c := range columns {
		if cap(a.buffers[i]) > 4*statementSize {
			a.buffers[i] = nil // one huge value must not hold its memory for good
		}
		a.buffers[i] = beginArray(a.buffers[i][:0], c.codec.Wire.OID)
	}
	return a
}

func beginArray(dst []byte, element uint32) []byte {
	const dimensions, mayHaveNulls, lowerBound = 1, 1, 1
	for _, word := range [...]uint32{dimensions, mayHaveNulls, element, 0, lowerBound} {
		dst = be.AppendUint32(dst, word)
	}
	return dst
}

func finishArray(array []byte, length int) []byte {
	be.PutUint32(array[12:arrayHeader], uint32(length))
	return array
}

func (a *arrays) add(rows *batch.Batch, row int) error {
	for i, c := range a.columns {
		buffer, err := c.codec.AppendField(a.buffers[i], rows.Column(c.at), row)
		if err != nil {
			return fmt.Errorf("column %s: %w", c.name(), err)
		}
		a.size += len(buffer) - len(a.buffers[i])
		a.buffers[i] = buffer
	}
	a.rows++
	return nil
}

func (a *arrays) finish() [][]byte {
	params := a.buffers[:len(a.columns):len(a.columns)]
	for _, array := range params {
		finishArray(array, a.rows)
	}
	return params
}

// params returns the parameters for all of list. They are valid until the plan encodes again.
func (c *Changes) params(columns []*column, list []change) ([][]byte, error) {
	a := c.plan.arrays.begin(columns)
	for _, change := range list {
		if err := a.add(c.rows, int(change.row)); err != nil {
			return nil, err
		}
	}
	return a.finish(), nil
}

// send queues a statement for list, as many times as its size calls for.
func (c *Changes) send(tx *session.Tx, s statement, list []change) error {
	return c.sendFor(tx, s, list, nil)
}

// sendNew is send for a statement that may insert keyed rows. A row that its defaults put outside
// the partial unique index could never be found again, and so would be doubled.
func (c *Changes) sendNew(tx *session.Tx, s statement, list []change) error {
	if !c.plan.watchesScope() {
		return c.send(tx, s, list)
	}
	outside := false
	if err := c.sendFor(tx, s, list, func(values [][]byte) { outside = outside || values[0][0] == 0 }); err != nil {
		return err
	}
	if err := tx.Wait(); err != nil || !outside {
		return err
	}
	return abi.Errorf(abi.TargetMismatch, "table %s: new rows fall outside the unique index on the key, which covers only %s; "+
		"change the defaults of those columns, or add an index without a predicate", c.plan.name, c.plan.scope)
}

func (c *Changes) sendFor(tx *session.Tx, s statement, list []change, onRow func([][]byte)) error {
	for s.text != "" && len(list) > 0 {
		a := c.plan.arrays.begin(s.columns)
		for ; len(list) > 0 && a.size < statementSize; list = list[1:] {
			if err := a.add(c.rows, int(list[0].row)); err != nil {
				return err
			}
		}
		tx.Queue(s.text, a.finish(), onRow)
		tx.Grew(a.rows)
	}
	return nil
}
