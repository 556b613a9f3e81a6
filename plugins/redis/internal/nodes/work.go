package nodes

import "strconv"

// Work is commands that are to be delivered, in units. Units must not depend on each other's order, since
// each goes to its own node and is sent again by itself.
type Work struct {
	units []unit
	// wire has the commands as the protocol spells them.
	wire []byte
}

type unit struct {
	key []byte
	tag int
	// Its commands are wire[from:to]. Several of them are sent as a transaction.
	from, to, commands int
}

// Unit begins one. In a cluster, its commands must all be about the key, which is borrowed until Reset. The
// tag names the unit in a Refusal.
func (w *Work) Unit(key []byte, tag int) {
	w.units = append(w.units, unit{key: key, tag: tag, from: len(w.wire)})
}

// Command begins one in the current unit. Exactly so many calls of Arg must follow, and at least one.
func (w *Work) Command(name string, args int) {
	w.units[len(w.units)-1].commands++
	w.wire = appendBulk(appendSize(w.wire, '*', 1+args), name)
}

// Arg adds an argument, which may hold any bytes.
func (w *Work) Arg(bytes []byte) {
	w.wire = appendBulk(w.wire, bytes)
	w.units[len(w.units)-1].to = len(w.wire)
}

// Reset forgets all units and keeps the memory.
func (w *Work) Reset() { w.units, w.wire = w.units[:0], w.wire[:0] }

func appendBulk[T string | []byte](dst []byte, text T) []byte {
	return append(append(appendSize(dst, '$', len(text)), text...), '\r', '\n')
}

// appendSize spells the usual sizes itself, since a call costs more than that in the sandbox.
func appendSize(dst []byte, kind byte, n int) []byte {
	switch {
	case n < 10:
		return append(dst, kind, byte('0'+n), '\r', '\n')
	case n < 100:
		return append(dst, kind, byte('0'+n/10), byte('0'+n%10), '\r', '\n')
	case n < 1000:
		return append(dst, kind, byte('0'+n/100), byte('0'+n/10%10), byte('0'+n%10), '\r', '\n')
	}
	return append(strconv.AppendInt(append(dst, kind), int64(n), 10), '\r', '\n')
}

// spell returns a command that is no part of a unit.
func spell(words ...string) []byte {
	wire := appendSize(nil, '*', len(words))
	for _, word := range words {
		wire = appendBulk(wire, word)
	}
	return wire
}
