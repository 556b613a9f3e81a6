package shape

import (
	"github.com/sinkhost/sinkhost/plugins/redis/internal/nodes"
)

var newID = []byte("*")

// commands gives each identity one unit, so that no redirection or retry can reorder its changes.
func (s *Shape) commands(w *nodes.Work) {
	if s.inBulk() {
		s.manyStrings(w, true)
		s.manyStrings(w, false)
		return
	}
	logs := s.config.logs()
	for i := range s.entries {
		e := &s.entries[i]
		if logs && !e.first || !logs && e.next != 0 {
			continue
		}
		w.Unit(e.name, i)
		switch s.row.Index = e.row; {
		case logs:
			s.log(w, e)
		case s.config.Type == geoType:
			s.geo(w, e)
		case e.removes:
			w.Command("DEL", 1)
			w.Arg(e.name)
		case s.config.Type == hashType:
			s.hash(w, e)
		default:
			w.Command("SET", 2)
			w.Arg(e.name)
			w.Arg(s.valueOfRow())
		}
	}
}

func (s *Shape) valueOfRow() []byte {
	if s.value == nil {
		return s.rowJSON.Record(s.row.Index)
	}
	return s.keep(s.value.Append(s.bytes, s.row, s.text))
}

// inBulk reports whether a run's keys go in one MSET and one DEL, which a cluster would refuse.
func (s *Shape) inBulk() bool { return s.config.Type == stringType && !s.cluster }

func (s *Shape) manyStrings(w *nodes.Work, removes bool) {
	keys := 0
	for i := range s.entries {
		if e := &s.entries[i]; e.next == 0 && e.removes == removes {
			keys++
		}
	}
	if keys == 0 {
		return
	}
	if w.Unit(nil, 0); removes {
		w.Command("DEL", keys)
	} else {
		w.Command("MSET", 2*keys)
	}
	for i := range s.entries {
		if e := &s.entries[i]; e.next == 0 && e.removes == removes {
			if w.Arg(e.name); !removes {
				s.row.Index = e.row
				w.Arg(s.valueOfRow())
			}
		}
	}
}

// hash leaves alone the fields that are no columns, unless the row was deleted in between.
func (s *Shape) hash(w *nodes.Work, e *entry) {
	nulls := 0
	for column := range s.values {
		if s.values[column] = s.texts.Value(e.row, column); s.values[column] == nil {
			nulls++
		}
	}
	if e.afterRemove {
		w.Command("DEL", 1)
		w.Arg(e.name)
	}
	w.Command("HSET", 1+2*(len(s.fields)-nulls))
	w.Arg(e.name)
	for column, value := range s.values {
		if value != nil {
			w.Arg(s.fields[column])
			w.Arg(value)
		}
	}
	if nulls == 0 || e.afterRemove {
		return
	}
	w.Command("HDEL", 1+nulls)
	w.Arg(e.name)
	for column, value := range s.values {
		if value == nil {
			w.Arg(s.fields[column])
		}
	}
}

func (s *Shape) geo(w *nodes.Work, e *entry) {
	if e.removes {
		w.Command("ZREM", 2)
		w.Arg(e.name)
	} else {
		w.Command("GEOADD", 4)
		w.Arg(e.name)
		w.Arg(e.longitude)
		w.Arg(e.latitude)
	}
	w.Arg(e.member)
}

// log adds e and the entries that follow it in its stream or channel.
func (s *Shape) log(w *nodes.Work, e *entry) {
	for ; ; e = &s.entries[e.next] {
		if s.row.Index = e.row; s.field == nil {
			w.Command("PUBLISH", 2)
			w.Arg(e.name)
		} else {
			w.Command("XADD", 4)
			w.Arg(e.name)
			w.Arg(newID)
			w.Arg(s.keep(s.field.Append(s.bytes, s.row, s.text)))
		}
		if w.Arg(s.valueOfRow()); e.next == 0 {
			return
		}
	}
}
