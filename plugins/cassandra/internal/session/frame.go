package session

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// The frames of version 4 of the native protocol, as far as writes need them.
const (
	version, headerSize = 4, 9
	// maxAnswer is far above the description of the widest table.
	maxAnswer = 16 << 20

	opError        = 0x00
	opStartup      = 0x01
	opReady        = 0x02
	opAuthenticate = 0x03
	opResult       = 0x08
	opPrepare      = 0x09
	opBatch        = 0x0d
	opAuthResponse = 0x0f
	opAuthSuccess  = 0x10

	resultVoid, resultPrepared = 1, 4
	flagPayload, flagWarnings  = 0x04, 0x08
)

var be = binary.BigEndian

// beginFrame appends a header, whose stream and length are filled in when it is sent.
func beginFrame(dst []byte, op byte) []byte { return append(dst, version, 0, 0, 0, op, 0, 0, 0, 0) }

func appendShort[T string | []byte](dst []byte, text T) []byte {
	return append(be.AppendUint16(dst, uint16(len(text))), text...)
}

func appendLong[T string | Value](dst []byte, text T) []byte {
	return append(be.AppendUint32(dst, uint32(len(text))), text...)
}

// appendBound appends a prepared statement of a batch.
func appendBound(dst, id []byte, values []Value) []byte {
	dst = be.AppendUint16(appendShort(append(dst, 1), id), uint16(len(values)))
	for _, value := range values {
		if value == nil {
			dst = append(dst, 0xff, 0xff, 0xff, 0xff)
		} else {
			dst = appendLong(dst, value)
		}
	}
	return dst
}

// answer is a node's frame.
type answer struct {
	stream uint16
	op     byte
	// result is the kind of a result, and id that of a prepared statement.
	result uint32
	id     []byte
	// err is a nodeError, or why there was no answer.
	err error
}

// nodeError is a gocql.RequestError.
type nodeError struct {
	code    int
	message string
}

func (e *nodeError) Code() int       { return e.code }
func (e *nodeError) Message() string { return e.message }
func (e *nodeError) Error() string   { return e.message }

var errDamaged = errors.New("the node's answer is damaged")

func readAnswer(r io.Reader) (a answer, err error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return a, err
	}
	size := be.Uint32(header[5:])
	if header[0] != 0x80|version || header[1]&^(flagPayload|flagWarnings) != 0 || size > maxAnswer {
		return a, fmt.Errorf("%w: its header is % x", errDamaged, header)
	}
	b := body{rest: make([]byte, size)}
	if _, err := io.ReadFull(r, b.rest); err != nil {
		return a, err
	}
	b.skipExtras(header[1])
	switch a.stream, a.op = be.Uint16(header[2:]), header[4]; a.op {
	case opError:
		a.err = &nodeError{int(b.number(4)), string(b.short())}
	case opResult:
		if a.result = b.number(4); a.result == resultPrepared {
			a.id = b.short()
		}
	}
	if b.damaged {
		return answer{}, errDamaged
	}
	return a, nil
}

// body reads a frame's fields. Beyond its end they are empty.
type body struct {
	rest    []byte
	damaged bool
}

func (b *body) take(n uint32) (field []byte) {
	if b.damaged = b.damaged || uint64(n) > uint64(len(b.rest)); !b.damaged {
		field, b.rest = b.rest[:n], b.rest[n:]
	}
	return field
}

func (b *body) number(size uint32) (n uint32) {
	for _, digit := range b.take(size) {
		n = n<<8 | uint32(digit)
	}
	return n
}

func (b *body) short() []byte { return b.take(b.number(2)) }

func (b *body) skipExtras(flags byte) {
	if flags&flagWarnings != 0 {
		for range b.number(2) {
			b.short()
		}
	}
	if flags&flagPayload != 0 {
		for range b.number(2) {
			b.short()
			b.take(uint32(max(int32(b.number(4)), 0)))
		}
	}
}
