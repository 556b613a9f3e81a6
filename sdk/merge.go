package sdk

import "github.com/sinkhost/sinkhost/abi/batch"

// Merger reduces changes to the last one for each key. Applying its deletes and upserts, in any
// order, ends in the same state as applying the changes one by one. It copies the rows, so it can
// hold a whole epoch; a connector that must bound its memory applies and resets it more often.
//
// A later change replaces an earlier one whole. So before adding a row with a value that is
// batch.Column.IsUnchanged, apply what the Merger holds and reset it.
type Merger struct {
	rows, spare *batch.Builder
	last        map[string]int
	replaced    []bool
	key         []byte
}

// NewMerger returns an empty Merger for a schema that has a key.
func NewMerger(schema *batch.Schema) *Merger {
	return &Merger{rows: batch.NewBuilder(schema), spare: batch.NewBuilder(schema), last: map[string]int{}}
}

// Add merges changes that follow the ones so far.
func (m *Merger) Add(changes *batch.Batch) {
	first := m.rows.Len()
	m.rows.AppendRows(changes, 0, changes.Len())
	for i := range changes.Len() {
		m.key = changes.Row(i).AppendKey(m.key[:0])
		if earlier, ok := m.last[string(m.key)]; ok {
			m.replaced[earlier] = true
		}
		m.last[string(m.key)] = first + i
		m.replaced = append(m.replaced, false)
	}
	if m.rows.Len() > 2*len(m.last)+1024 {
		m.compact()
	}
}

// compact keeps memory in step with the number of keys when a few keys change very often.
func (m *Merger) compact() {
	moved := make([]int, m.rows.Len())
	for i, replaced := range m.replaced {
		if !replaced {
			moved[i] = m.spare.Len()
			m.spare.AppendRows(m.rows.Batch(), i, i+1)
		}
	}
	for key, i := range m.last {
		m.last[key] = moved[i]
	}
	m.rows.Truncate(0)
	m.rows, m.spare = m.spare, m.rows
	m.replaced = m.replaced[:m.rows.Len()]
	clear(m.replaced)
}

// Len returns the number of keys.
func (m *Merger) Len() int { return len(m.last) }

// Deletes iterates over the keys that end up removed. Rows are valid until Add or Reset.
func (m *Merger) Deletes(yield func(batch.Row) bool) { m.each(true, yield) }

// Upserts iterates over the final rows of the other keys, in the order in which they were sent.
func (m *Merger) Upserts(yield func(batch.Row) bool) { m.each(false, yield) }

func (m *Merger) each(removes bool, yield func(batch.Row) bool) {
	for row := range m.rows.Batch().Rows {
		if !m.replaced[row.Index] && row.Op().Removes() == removes && !yield(row) {
			return
		}
	}
}

// Reset forgets all changes and keeps the memory.
func (m *Merger) Reset() {
	m.rows.Truncate(0)
	m.replaced = m.replaced[:0]
	clear(m.last)
}
