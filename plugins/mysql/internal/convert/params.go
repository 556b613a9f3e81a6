package convert

import (
	"database/sql/driver"
	"math"
	"unsafe"
)

// Params collects the arguments of a statement.
//
// The driver wants each as an interface value, and making one the usual way allocates, which in the
// sandbox costs more than all else that is done for a value. So the interfaces here point into slices
// that are used again. They are valid until Reset.
type Params struct {
	Values []driver.Value
	// Size is at least what the values take in a packet.
	Size int

	words []uint64
	texts []string
	// spelled holds the bytes of texts that are not in the batch.
	spelled []byte
}

// perValue covers a value's type and its length or number.
const perValue = 12

var (
	anInt   = driver.Value(int64(0))
	aUint   = driver.Value(uint64(0))
	aFloat  = driver.Value(float64(0))
	aString = driver.Value("")
)

// add appends an interface with the type of like and the value at data.
func (p *Params) add(like driver.Value, data unsafe.Pointer) {
	(*[2]unsafe.Pointer)(unsafe.Pointer(&like))[1] = data
	p.Values = append(p.Values, like)
	p.Size += perValue
}

func (p *Params) word(like driver.Value, bits uint64) {
	p.words = append(p.words, bits)
	p.add(like, unsafe.Pointer(&p.words[len(p.words)-1]))
}

func (p *Params) int(v int64)     { p.word(anInt, uint64(v)) }
func (p *Params) uint(v uint64)   { p.word(aUint, v) }
func (p *Params) float(v float64) { p.word(aFloat, math.Float64bits(v)) }

// Text adds a string without copying it.
func (p *Params) Text(v string) {
	p.texts = append(p.texts, v)
	p.add(aString, unsafe.Pointer(&p.texts[len(p.texts)-1]))
	p.Size += len(v)
}

// Null adds a NULL.
func (p *Params) Null() {
	p.Values = append(p.Values, nil)
	p.Size += perValue
}

// keep takes p.spelled with more bytes appended, and returns those as a string.
func (p *Params) keep(grown []byte) string {
	added := grown[len(p.spelled):]
	p.spelled = grown
	return unsafe.String(unsafe.SliceData(added), len(added))
}

// Reset forgets the values and keeps the memory.
func (p *Params) Reset() {
	p.Values, p.words, p.texts, p.spelled, p.Size = p.Values[:0], p.words[:0], p.texts[:0], p.spelled[:0], 0
}
