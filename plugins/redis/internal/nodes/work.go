package nodes

import "unsafe"

// Work is commands that are to be delivered, in units. Units must not depend on each other's order, since
// each goes to its own node and is sent again by itself. The commands of one unit are a transaction.
//
// Work borrows the bytes that it is given, until Reset.
type Work struct {
	units []unit
	// starts has where each command begins in args.
	starts []int
	args   []any
	// texts is what args point to, since an interface that holds a string itself would be allocated.
	texts []string
}

type unit struct {
	key   []byte
	tag   int
	first int
}

// Unit begins one. In a cluster, its commands must all be about the key. The tag names it in a Refusal.
func (w *Work) Unit(key []byte, tag int) { w.units = append(w.units, unit{key, tag, len(w.starts)}) }

// Command begins one in the current unit.
func (w *Work) Command(name any) {
	w.starts, w.args = append(w.starts, len(w.args)), append(w.args, name)
}

// Arg adds an argument to the current command.
func (w *Work) Arg(bytes []byte) {
	w.texts = append(w.texts, unsafe.String(unsafe.SliceData(bytes), len(bytes)))
	w.args = append(w.args, &w.texts[len(w.texts)-1])
}

// Reset forgets all units and keeps the memory.
func (w *Work) Reset() {
	w.units, w.starts, w.args, w.texts = w.units[:0], w.starts[:0], w.args[:0], w.texts[:0]
}

// commands returns the range of a unit's.
func (w *Work) commands(unit int) (from, to int) {
	if unit+1 == len(w.units) {
		return w.units[unit].first, len(w.starts)
	}
	return w.units[unit].first, w.units[unit+1].first
}

func (w *Work) command(i int) []any {
	if i+1 == len(w.starts) {
		return w.args[w.starts[i]:]
	}
	return w.args[w.starts[i]:w.starts[i+1]]
}
