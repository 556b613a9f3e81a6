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
			w.Command("del")
			w.Arg(e.name)
		case s.config.Type == hashType:
			s.hash(w, e)
		default:
			w.Command("set")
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
		e := &s.entries[i]
		if e.next != 0 || e.removes != removes {
			continue
		}
		if keys++; keys == 1 {
			if w.Unit(e.name, i); removes {
				w.Command("del")
			} else {
				w.Command("mset")
			}
		}
		if w.Arg(e.name); !removes {
			s.row.Index = e.row
			w.Arg(s.valueOfRow())
		}
	}
}

// hash leaves alone the fields that are no columns, unless the row was deleted in between.
func (s *Shape) hash(w *nodes.Work, e *entry) {
	if e.afterRemove {
		w.Command("del")
		w.Arg(e.name)
	}
	set := 0
	for column, field := range s.fields {
		if text := s.text(column); text != nil {
			if set++; set == 1 {
				w.Command("hset")
				w.Arg(e.name)
			}
			w.Arg(field)
			w.Arg(text)
		}
	}
	if set == len(s.fields) || e.afterRemove {
		return
	}
	w.Command("hdel")
	w.Arg(e.name)
	for column, field := range s.fields {
		if s.text(column) == nil {
			w.Arg(field)
		}
	}
}

func (s *Shape) geo(w *nodes.Work, e *entry) {
	if e.removes {
		w.Command("zrem")
		w.Arg(e.name)
	} else {
		w.Command("geoadd")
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
			w.Command("publish")
			w.Arg(e.name)
		} else {
			w.Command("xadd")
			w.Arg(e.name)
			w.Arg(newID)
			w.Arg(s.keep(s.field.Append(s.bytes, s.row, s.text)))
		}
		if w.Arg(s.valueOfRow()); e.next == 0 {
			return
		}
	}
}
