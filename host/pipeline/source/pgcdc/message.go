package pgcdc

import (
	"encoding/binary"
	"fmt"

	"github.com/jackc/pglogrepl"
)

// parseMessage reads the body of an XLogData. The library trusts the lengths in a message, and so
// panics on a short one.
func parseMessage(data []byte) (message pglogrepl.Message, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	logged, err := pglogrepl.ParseXLogData(data)
	if err != nil {
		return nil, err
	}
	if size := claimed(logged.WALData); size > len(logged.WALData) {
		return nil, fmt.Errorf("it has %d bytes, and claims at least %d", len(logged.WALData), size)
	}
	return pglogrepl.Parse(logged.WALData)
}

// claimed adds up the lengths that the library would make room for before it looks for their bytes.
func claimed(message []byte) (size int) {
	be := binary.BigEndian
	switch pglogrepl.MessageType(message[0]) {
	case pglogrepl.MessageTypeTruncate:
		return 4 * int(be.Uint32(message[1:]))
	case pglogrepl.MessageTypeInsert, pglogrepl.MessageTypeUpdate, pglogrepl.MessageTypeDelete:
	default:
		return 0
	}
	// After the type and the table come one or two rows, each a tag, a count and the values.
	for size = 5; size < len(message); {
		count := int(be.Uint16(message[size+1:]))
		for size += 3; count > 0 && size < len(message); count-- {
			kind := message[size]
			if size++; kind == pglogrepl.TupleDataTypeText || kind == pglogrepl.TupleDataTypeBinary {
				size += 4 + int(be.Uint32(message[size:]))
			}
		}
	}
	return size
}
