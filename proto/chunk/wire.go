package chunk

import (
	"encoding/binary"
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"

	pb "github.com/sinkhost/sinkhost/proto/connectorpb"
)

// The field numbers of the messages that make up a chunk, as in data.proto and common.proto.
const (
	chunkCardinality = 1
	chunkOps         = 2
	chunkColumns     = 3

	arrayType       = 1
	arrayNullBitmap = 2
	arrayValues     = 3
	arrayStructData = 4
	arrayListData   = 5

	structChildren = 1
	structTypes    = 2

	listOffsets   = 1
	listValue     = 2
	listValueType = 3
	listElemSize  = 4

	bufferCompression = 1
	bufferBody        = 2
)

const (
	// dayOf1970 is the wire's number for 1970-01-01.
	dayOf1970 = 719163
	// wideTimestamp is the bit that is flipped in the seconds of a 12-byte timestamp. That makes the
	// two top bits differ, which they never do in the microseconds of an 8-byte one.
	wideTimestamp = 1 << 62
)

var (
	be = binary.BigEndian
	le = binary.LittleEndian

	errMalformed = errors.New("the protobuf message is cut short or malformed")
)

func topBitsDiffer(x uint64) bool { return x>>63 != x>>62&1 }

// fields reads a protobuf message in place: for f.next() { ... }, then look at f.err.
type fields struct {
	rest   []byte
	number protowire.Number
	kind   protowire.Type
	varint uint64
	body   []byte
	err    error
}

func (f *fields) next() bool {
	if len(f.rest) == 0 || f.err != nil {
		return false
	}
	var n int
	if f.number, f.kind, n = protowire.ConsumeTag(f.rest); n >= 0 {
		f.rest = f.rest[n:]
		switch f.kind {
		case protowire.VarintType:
			f.varint, n = protowire.ConsumeVarint(f.rest)
		case protowire.BytesType:
			f.body, n = protowire.ConsumeBytes(f.rest)
		default:
			n = protowire.ConsumeFieldValue(f.number, f.kind, f.rest)
		}
	}
	if n < 0 {
		f.err = errMalformed
		return false
	}
	f.rest = f.rest[n:]
	return true
}

// uint returns the current field, which must be a varint.
func (f *fields) uint() uint64 {
	if f.kind != protowire.VarintType {
		f.err = errMalformed
	}
	return f.varint
}

// bytes returns the current field, which must be bytes or a message. The result is never nil.
func (f *fields) bytes() []byte {
	if f.kind != protowire.BytesType {
		f.err = errMalformed
		return []byte{}
	}
	return f.body
}

// once stores the current field, a message that may not be repeated. Protobuf would merge the
// repeats, which cannot be done in place and which no serializer produces.
func (f *fields) once(message *[]byte) {
	if *message != nil {
		f.err = errMalformed
	}
	*message = f.bytes()
}

// varints reads a repeated integer field of a message, in any mix of packed and unpacked.
type varints struct {
	fields
	want   protowire.Number
	packed []byte
}

func newVarints(message []byte, number protowire.Number) varints {
	return varints{fields: fields{rest: message}, want: number}
}

func (v *varints) read() (value uint64, ok bool) {
	for len(v.packed) == 0 {
		switch {
		case !v.next():
			return 0, false
		case v.number != v.want:
		case v.kind == protowire.VarintType:
			return v.varint, true
		default:
			v.packed = v.bytes()
		}
	}
	value, n := uint64(v.packed[0]), 1
	if value >= 0x80 {
		if value, n = protowire.ConsumeVarint(v.packed); n < 0 {
			v.err = errMalformed
			return 0, false
		}
	}
	v.packed = v.packed[n:]
	return value, true
}

// readBuffer returns the body of a Buffer message.
func readBuffer(message []byte) (body []byte, err error) {
	f, compression := fields{rest: message}, uint64(0)
	for f.next() {
		switch f.number {
		case bufferCompression:
			compression = f.uint()
		case bufferBody:
			body = f.bytes()
		}
	}
	if f.err == nil && compression > uint64(pb.Buffer_NONE) {
		return nil, fmt.Errorf("compression type %d is not supported", compression)
	}
	return body, f.err
}

// messageWriter appends protobuf whose lengths are not known in advance.
type messageWriter struct{ buf []byte }

func (w *messageWriter) varint(number protowire.Number, v uint64) {
	w.buf = protowire.AppendVarint(protowire.AppendTag(w.buf, number, protowire.VarintType), v)
}

// open starts a length-delimited field and returns what close needs to end it.
func (w *messageWriter) open(number protowire.Number) (start int) {
	w.buf = append(protowire.AppendTag(w.buf, number, protowire.BytesType), 0)
	return len(w.buf)
}

func (w *messageWriter) close(start int) {
	size := len(w.buf) - start
	if extra := protowire.SizeVarint(uint64(size)) - 1; extra > 0 {
		w.buf = append(w.buf, make([]byte, extra)...)
		copy(w.buf[start+extra:], w.buf[start:])
	}
	binary.PutUvarint(w.buf[start-1:], uint64(size))
}

// closeUnlessEmpty is close for bytes and packed fields, which proto3 leaves out when empty.
func (w *messageWriter) closeUnlessEmpty(start int) {
	if len(w.buf) == start {
		w.buf = w.buf[:start-2] // the length, and a tag that is always one byte here
		return
	}
	w.close(start)
}

// buffer writes a Buffer message around whatever body appends.
func (w *messageWriter) buffer(number protowire.Number, body func()) {
	outer := w.open(number)
	w.varint(bufferCompression, uint64(pb.Buffer_NONE))
	inner := w.open(bufferBody)
	body()
	w.closeUnlessEmpty(inner)
	w.close(outer)
}
