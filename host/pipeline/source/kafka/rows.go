package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/pipeline/source/jsonrow"
)

// errTruncate is a record that asks for something other than rows.
var errTruncate = errors.New("it truncates the table, which has no place in the order of several partitions; truncate the target yourself")

// rowMaker turns records into rows of one schema.
type rowMaker struct {
	parser  *parser
	decoder *jsonrow.Decoder
	rows    *batch.Builder
	// unchanged says that the sink takes values that an update left out.
	unchanged bool

	keyNames [][]byte
	// keys holds two keys while they are compared.
	keys       *batch.Builder
	keyDecoder *jsonrow.Decoder
	// recordKey, oldKey and newKey are reused for each record.
	recordKey, oldKey, newKey []jsonrow.Member
	// deleted is the key of the record before, if that was Debezium's delete.
	deleted []byte
}

func newRowMaker(s settings, schema *batch.Schema, unchanged bool) *rowMaker {
	m := &rowMaker{parser: newParser(s.format), decoder: jsonrow.NewDecoder(schema, s.options), rows: batch.NewBuilder(schema), unchanged: unchanged}
	key := &batch.Schema{}
	for i, k := range schema.Key {
		key.Columns, key.Key = append(key.Columns, schema.Columns[k]), append(key.Key, i)
		m.keyNames = append(m.keyNames, []byte(schema.Columns[k].Name))
	}
	if len(key.Key) > 0 {
		m.keys, m.keyDecoder = batch.NewBuilder(key), jsonrow.NewDecoder(key, s.options)
	}
	return m
}

// add adds all of a record's rows, or none.
func (m *rowMaker) add(record *kgo.Record) error {
	before, deleted := m.rows.Len(), m.deleted
	m.deleted = nil
	c, err := m.parser.parse(record)
	switch {
	case err != nil:
	case m.parser.format == plain:
		err = m.decoder.AppendMembers(m.rows, batch.Insert, c.row)
	case c.action == truncate:
		err = errTruncate
	case c.action == tombstone && m.parser.format == debezium:
		// It only repeats the delete before it, unless compaction has removed that.
		if key := m.keyOfRecord(c); key != nil && !bytes.Equal(deleted, record.Key) {
			err = m.decoder.AppendMembers(m.rows, batch.Delete, key)
		}
	case c.action == tombstone || c.action == remove:
		if err = m.remove(c); err == nil {
			m.deleted = bytes.Clone(record.Key)
		}
	default:
		err = m.write(c)
	}
	if err != nil {
		m.rows.Truncate(before)
	}
	return err
}

// remove emits the key alone: Debezium fills the rest of an old row that it lacks with zeros.
func (m *rowMaker) remove(c *change) error {
	key := m.keyIn(&m.oldKey, c.old)
	if key == nil {
		key = m.keyOfRecord(c)
	}
	if key == nil {
		return fmt.Errorf("it deletes a row, and has no value for the key %s; the sink's primary_key must be what the records' keys hold", m.spellKey())
	}
	return m.decoder.AppendMembers(m.rows, batch.Delete, key)
}

func (m *rowMaker) write(c *change) error {
	recordKey := m.keyOfRecord(c)
	for _, member := range recordKey {
		if own := memberNamed(c.row, string(member.Name)); own == nil {
			c.row = append(c.row, member)
		} else if own.Value == nil {
			own.Value = member.Value
		}
	}
	key := m.keyIn(&m.newKey, c.row)
	if key == nil {
		return fmt.Errorf("it has no value for the key %s", m.spellKey())
	}
	if m.parser.format == upsert && recordKey != nil {
		if same, err := m.sameKey(recordKey, key); err != nil {
			return fmt.Errorf("its key: %w; if the records' keys are not the rows', set the source's format to plain", err)
		} else if !same {
			return fmt.Errorf("its key and its value disagree about %s, so a tombstone would miss the row; if the records' keys are not the rows', set the source's format to plain", m.spellKey())
		}
	}
	kept, err := m.leaveOldKey(c, key, recordKey != nil)
	if err != nil {
		return err
	}
	if (!kept || !m.unchanged) && slices.ContainsFunc(c.row, func(m jsonrow.Member) bool { return m.Value == nil }) {
		return m.addWithoutValue(c.row)
	}
	return m.decoder.AppendMembers(m.rows, batch.Insert, c.row)
}

// leaveOldKey deletes the old row of an update that changes the key, and reports one that does not.
func (m *rowMaker) leaveOldKey(c *change, key []jsonrow.Member, isRecordKey bool) (kept bool, err error) {
	if c.action != update {
		return false, nil
	}
	old := m.keyIn(&m.oldKey, c.old)
	if old == nil && !isRecordKey && len(c.key) > 0 {
		return false, fmt.Errorf("it updates a row without saying what %s was before; make the sink's primary_key the table's own, or set REPLICA IDENTITY FULL", m.spellKey())
	} else if old == nil {
		return true, nil
	} else if kept, err = m.sameKey(old, key); err != nil || kept {
		return kept, err
	}
	return false, m.decoder.AppendMembers(m.rows, batch.Delete, old)
}

// addWithoutValue takes a row with placeholders only if none of them has a column.
func (m *rowMaker) addWithoutValue(row []jsonrow.Member) error {
	if err := m.decoder.AppendMembers(m.rows, batch.Insert, row); err != nil {
		return err
	}
	rows := m.rows.Batch()
	for i, column := range rows.Schema().Columns {
		if rows.Column(i).IsUnchanged(rows.Len() - 1) {
			return fmt.Errorf("column %.100q has Debezium's placeholder for a value that it could not read, and the sink cannot keep the old value here; set REPLICA IDENTITY FULL on the table", column.Name)
		}
	}
	return nil
}

// keyOfRecord returns the row's key as the record's key has it, or nil.
func (m *rowMaker) keyOfRecord(c *change) []jsonrow.Member {
	if c.bareKey && len(m.keyNames) == 1 {
		c.key[0].Name = m.keyNames[0]
	}
	return m.keyIn(&m.recordKey, c.key)
}

// keyIn returns the key among members, under the columns' names, or nil if a part is missing or null.
func (m *rowMaker) keyIn(key *[]jsonrow.Member, members []jsonrow.Member) []jsonrow.Member {
	*key = (*key)[:0]
	for _, name := range m.keyNames {
		member := memberNamed(members, string(name))
		if member == nil || isNull(member.Value) {
			return nil
		}
		*key = append(*key, jsonrow.Member{Name: name, Value: member.Value})
	}
	return *key
}

func (m *rowMaker) sameKey(a, b []jsonrow.Member) (bool, error) {
	if slices.EqualFunc(a, b, func(a, b jsonrow.Member) bool { return bytes.Equal(a.Value, b.Value) }) {
		return true, nil
	}
	m.keys.Truncate(0)
	if err := errors.Join(m.keyDecoder.AppendMembers(m.keys, batch.Insert, a), m.keyDecoder.AppendMembers(m.keys, batch.Insert, b)); err != nil {
		return false, err
	}
	var first, second [64]byte
	return bytes.Equal(m.keys.Batch().Row(0).AppendKey(first[:0]), m.keys.Batch().Row(1).AppendKey(second[:0])), nil
}

func (m *rowMaker) spellKey() string {
	return fmt.Sprintf("(%s)", bytes.Join(m.keyNames, []byte(", ")))
}
