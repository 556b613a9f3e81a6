package rwfake

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Column has its type as the catalog spells it.
type Column struct {
	Name, Type  string
	Key, Hidden bool
}

// Row has values as the server writes them, by the names of their columns. One that is missing is NULL.
type Row map[string]string

// Change is an insert if it has only New, a delete if it has only Old, and otherwise an update.
type Change struct{ Old, New Row }

type epoch struct {
	timestamp int64
	changes   []Change
}

type subscription struct {
	id int
	// created and retention are in milliseconds.
	created, retention int64
	definition         string
}

type table struct {
	columns       []Column
	appendOnly    bool
	epochs        []epoch
	subscriptions map[string]*subscription
	lastID        int
	// now is the clock, which only writes, checkpoints and Pass move. The epochs up to durable are so,
	// and those up to visible are known to the frontend.
	now, durable, visible int64
}

// keyOf orders integers as numbers.
func (t *table) keyOf(row Row) (key string) {
	for _, column := range t.columns {
		if column.Key {
			key += string(rune(len(row[column.Name]))) + row[column.Name]
		}
	}
	return key
}

func (t *table) write(changes []Change) int64 {
	changes = slices.Clone(changes)
	slices.SortStableFunc(changes, func(a, b Change) int {
		return cmp.Compare(max(t.keyOf(a.Old), t.keyOf(a.New)), max(t.keyOf(b.Old), t.keyOf(b.New)))
	})
	t.epochs = append(t.epochs, epoch{t.now, changes})
	t.now++
	return t.now - 1
}

func (t *table) checkpoint() {
	t.durable = t.now
	t.now++
}

func (t *table) flush() {
	t.checkpoint()
	t.visible = t.durable
}

// snapshot returns an insert for each row that the frontend sees.
func (t *table) snapshot() (inserts []Change) {
	rows := map[string]Row{}
	for _, e := range t.epochs {
		for _, change := range e.changes {
			if e.timestamp <= t.visible && change.New != nil {
				rows[t.keyOf(change.New)] = change.New
			} else if e.timestamp <= t.visible {
				delete(rows, t.keyOf(change.Old))
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(rows)) {
		inserts = append(inserts, Change{New: rows[key]})
	}
	return inserts
}

// Write makes an epoch that is not yet durable, with at most one change for each key, and returns its timestamp.
func (s *Server) Write(changes ...Change) (timestamp int64) {
	s.locked(func() { timestamp = s.write(changes) })
	return timestamp
}

// Checkpoint makes all epochs durable, without telling the frontend.
func (s *Server) Checkpoint() { s.locked(s.checkpoint) }

// Commit is Write of an epoch that cursors see at once.
func (s *Server) Commit(changes ...Change) (timestamp int64) {
	s.locked(func() {
		timestamp = s.write(changes)
		s.flush()
	})
	return timestamp
}

// Pass moves the clock, with a checkpoint at the end.
func (s *Server) Pass(d time.Duration) {
	s.locked(func() {
		s.now += d.Milliseconds()
		s.flush()
	})
}

// Alter gives the table other columns.
func (s *Server) Alter(columns ...Column) { s.locked(func() { s.columns = columns }) }

// SetAppendOnly has the catalog say that the table is.
func (s *Server) SetAppendOnly() { s.locked(func() { s.appendOnly = true }) }

// Subscriptions returns their definitions, sorted.
func (s *Server) Subscriptions() (definitions []string) {
	s.locked(func() {
		for _, sub := range s.subscriptions {
			definitions = append(definitions, sub.definition)
		}
	})
	slices.Sort(definitions)
	return definitions
}

// Exec runs a statement in a session of its own.
func (s *Server) Exec(statement string) error {
	_, err := (&session{Server: s}).run(statement)
	return err
}
