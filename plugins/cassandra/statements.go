package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/cassandra/internal/session"
	"github.com/sinkhost/sinkhost/sdk"
)

// What the server adds to the values when it weighs a batch.
const rowOverhead, cellOverhead = 40, 20

// statement is one row's insert or delete.
type statement struct {
	session.Bound
	// key has those of the values that are the primary key, and stamp is that of the timestamp.
	key   []session.Value
	stamp session.Value
	size  int

	row int

	timestamp int64
	failures  int
	// refused is the server's answer to this statement alone, if that was final.
	refused error
}

// statements converts a run of rows. It keeps its memory from one run to the next.
type statements struct {
	*plan
	maxRowSize int

	all    []statement
	data   []byte
	values []session.Value
}

// convert returns the statements of the rows from..to, which are valid until the next call.
func (s *statements) convert(ctx context.Context, rows *batch.Batch, from, to int) ([]statement, error) {
	s.values = slices.Grow(s.values[:0], (to-from)*(len(s.bindings)+1))
	s.all, s.data = slices.Grow(s.all[:0], to-from), slices.Grow(s.data[:0], 1)
	for i := from; i < to; i++ {
		if column, reason := s.add(rows.Row(i)); reason != nil {
			if err := sdk.Reject(ctx, rows.Row(i), column, reason); err != nil {
				return nil, err
			}
		}
	}
	return s.all, nil
}

// add appends a row's statement, or returns the column that prevents it and why.
func (s *statements) add(row batch.Row) (column string, err error) {
	st := statement{Bound: session.Bound{Text: s.insert}, row: row.Index}
	removes := row.Op().Removes()
	firstValue, firstByte := len(s.values), len(s.data)
	if removes {
		st.Text, st.stamp = s.remove, s.push(append(s.data, make([]byte, 8)...))
	}
	if column, err := s.addKey(row); err != nil {
		return column, err
	}
	st.key = s.values[len(s.values)-s.keys:]
	if !removes {
		s.dropOldHalf(row, st.key)
		if column, err := s.addValues(row); err != nil {
			return column, err
		}
		st.stamp = s.push(append(s.data, make([]byte, 8)...))
	}
	size := len(s.data) - firstByte
	if size > s.maxRowSize {
		return "", fmt.Errorf("the row has %d bytes, which is more than cassandra.max_row_size", size)
	}
	st.Values, st.size = s.values[firstValue:], size+rowOverhead+cellOverhead*(len(s.values)-firstValue-s.keys-1)
	s.all = append(s.all, st)
	return "", nil
}

// push takes data with one more value at its end, and makes that the next of the statement.
func (s *statements) push(data []byte) session.Value {
	value := data[len(s.data):]
	s.data, s.values = data, append(s.values, value)
	return value
}

func (s *statements) addKey(row batch.Row) (column string, err error) {
	compound := s.keys > 1 && s.bindings[1].kind == partitionKey
	size := 0
	for n := range s.keys {
		b := &s.bindings[n]
		if row.IsNull(b.source) {
			return b.name, errors.New("it is NULL, and in the primary key")
		}
		data, err := b.encode(s.data, row.Batch.Column(b.source), row.Index)
		if err != nil {
			return b.name, err
		}
		if b.kind == clustering && b.position == 0 {
			size = 0
		}
		if size += len(s.push(data)); compound && b.kind == partitionKey {
			size += 3 // each part has a length and an end mark
		}
		if size == 0 && n == 0 {
			return b.name, errors.New("it is empty, which a partition key cannot be")
		} else if size > math.MaxUint16 {
			return b.name, fmt.Errorf("it makes the partition key or the clustering key longer than %d bytes", math.MaxUint16)
		}
	}
	return "", nil
}

// dropOldHalf keeps an update from deleting the row whose key it keeps, and with that the columns that the stream lacks.
func (s *statements) dropOldHalf(row batch.Row, key []session.Value) {
	n := len(s.all) - 1
	if n >= 0 && s.all[n].row == row.Index-1 && row.Op() == batch.UpdateInsert && row.Batch.Op(row.Index-1) == batch.UpdateDelete &&
		slices.EqualFunc(s.all[n].key, key, func(a, b session.Value) bool { return bytes.Equal(a, b) }) {
		s.all = s.all[:n]
	}
}

func (s *statements) addValues(row batch.Row) (column string, err error) {
	for n := s.keys; n < len(s.bindings); n++ {
		b := &s.bindings[n]
		if row.IsNull(b.source) {
			s.values = append(s.values, nil)
			continue
		}
		data, err := b.encode(s.data, row.Batch.Column(b.source), row.Index)
		if err != nil {
			return b.name, err
		}
		s.push(data)
	}
	return "", nil
}

// setStamp writes the timestamp of the next attempt.
//
// A list that is not frozen gets new cells from each attempt, and loses only those with an older
// timestamp. So there each attempt has one of its own, still below that of the next row.
func (st *statement) setStamp(listed bool) {
	timestamp := st.timestamp
	if listed {
		timestamp += int64(st.failures)
	}
	binary.BigEndian.PutUint64(st.stamp, uint64(timestamp))
}
