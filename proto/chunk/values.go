package chunk

import (
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/sinkhost/sinkhost/abi/batch"
)

// packedWidth returns the bytes of one value of a packed kind other than Timestamp.
func packedWidth(kind batch.Kind) int {
	if kind == batch.Decimal {
		return decimalWidth
	}
	return kind.Width()
}

// atValue places an error at the slot of the value that has i values before it.
func (n *node) atValue(i int, err error) error { return atSlot(n.present.nth(i), err) }

func (n *node) checkPacked() error {
	kind, count := n.field.Kind, n.slots-n.nulls
	if kind == batch.Timestamp {
		return n.checkTimestamps(count)
	}
	if len(n.values) != count*packedWidth(kind) {
		return fmt.Errorf("%d bytes do not make %d values of type %s", len(n.values), count, kind)
	}
	switch kind {
	case batch.Date:
		for i := range count {
			if day := int32(be.Uint32(n.values[4*i:])); day < math.MinInt32+dayOf1970 {
				return n.atValue(i, fmt.Errorf("day number %d is out of range", day))
			}
		}
	case batch.Time:
		for i := range count {
			if nanos := be.Uint64(n.values[8*i:]); nanos >= uint64(24*time.Hour) {
				return n.atValue(i, fmt.Errorf("%d nanoseconds are not a time of day", nanos))
			}
		}
	case batch.Decimal:
		for i := range count {
			size, err := checkDecimal((*decimal)(n.values[decimalWidth*i:]))
			if err != nil {
				return n.atValue(i, err)
			}
			n.textSize += size
		}
	}
	return nil
}

// timestampWidth returns the bytes of the timestamp that starts values, which has at least 8.
func timestampWidth(values []byte) int {
	if topBitsDiffer(be.Uint64(values)) {
		return 12
	}
	return 8
}

func (n *node) checkTimestamps(count int) error {
	rest := n.values
	for i := range count {
		if len(rest) < 8 || len(rest) < timestampWidth(rest) {
			return n.atValue(i, errors.New("the timestamp is cut short"))
		}
		width := timestampWidth(rest)
		if width == 12 && be.Uint32(rest[8:]) >= 1e9 {
			return n.atValue(i, fmt.Errorf("%d nanoseconds are not a fraction of a second", be.Uint32(rest[8:])))
		}
		rest = rest[width:]
	}
	if len(rest) > 0 {
		return fmt.Errorf("%d bytes are left over after %d timestamps", len(rest), count)
	}
	return nil
}

// item returns the value that has i values before it, in the layout of offsets and data.
func (n *node) item(i int) []byte {
	return n.data[be.Uint64(n.values[8*i:]):be.Uint64(n.values[8*i+8:])]
}

func (n *node) checkItems() error {
	count := n.slots - n.nulls
	if len(n.values) != 8*(count+1) {
		return fmt.Errorf("%d bytes do not make the offsets of %d values", len(n.values), count)
	}
	start, size := be.Uint64(n.values), uint64(len(n.data))
	if start != 0 {
		return fmt.Errorf("the offsets start at %d instead of 0", start)
	}
	// All values are UTF-8 if the whole is and none starts in the middle of a character.
	text := n.field.Kind == batch.Varchar
	suspect := text && !utf8.Valid(n.data)
	for i := range count {
		end := be.Uint64(n.values[8*i+8:])
		switch {
		case end < start:
			return n.atValue(i, fmt.Errorf("the offsets fall from %d to %d", start, end))
		case end > size:
			return n.atValue(i, fmt.Errorf("offset %d lies beyond the %d bytes of data", end, size))
		case suspect && !utf8.Valid(n.data[start:end]), text && !suspect && end < size && !utf8.RuneStart(n.data[end]):
			return n.atValue(i, errNotUTF8)
		}
		start = end
	}
	if start != size {
		return fmt.Errorf("%d bytes are left over after %d values", size-start, count)
	}
	if n.field.Kind != batch.JSONB {
		n.textSize = len(n.data)
		return nil
	}
	for i := range count {
		size, err := checkJSONBItem(n.item(i))
		if err != nil {
			return n.atValue(i, err)
		}
		n.textSize += size
	}
	return nil
}

// isDocument tells the two forms of a jsonb item apart: a version byte and text, or a jsonbb
// document of its own. A document ends with an entry that has a zero byte if it is a scalar's and
// a top bit set if it is a container's; JSON text can end with neither.
func isDocument(item []byte) bool {
	return len(item) >= 4 && (item[len(item)-1] >= 0x80 || item[len(item)-2] == 0)
}

// checkJSONBItem returns the size of what appendJSONBItem appends.
func checkJSONBItem(item []byte) (size int, err error) {
	if isDocument(item) {
		root, err := jsonbbReader{}.root(item)
		if err != nil {
			return 0, err
		}
		return jsonbbReader{}.check(root, 0)
	}
	if len(item) == 0 || item[0] != 1 {
		return 0, errors.New("the jsonb value does not start with version 1")
	}
	return checkJSON(item[1:])
}

func appendJSONBItem(dst, item []byte) []byte {
	if isDocument(item) {
		root, _ := jsonbbReader{}.root(item)
		return jsonbbReader{}.appendText(dst, root)
	}
	return appendSpaced(dst, item[1:])
}

func (n *node) checkDocument() error {
	root, err := jsonbbReader{}.root(n.values)
	if err != nil {
		return err
	}
	if root.kind != jsonbbArray {
		return errors.New("the jsonb document is not an array of the column's values")
	}
	if n.data, n.values, err = root.parts(); err != nil {
		return err
	}
	if len(n.values) != 4*n.slots {
		return fmt.Errorf("the jsonb document has %d values for %d slots", len(n.values)/4, n.slots)
	}
	// The old number tags are tried second, and only the first reading's error is worth showing.
	if err = n.checkDocumentValues(); err != nil {
		if n.jsonbb.oldNumbers = true; n.checkDocumentValues() == nil {
			return nil
		}
	}
	return err
}

func (n *node) checkDocumentValues() error {
	n.textSize = 0
	unused := len(n.data)
	for i := range n.slots {
		size, err := n.jsonbb.checkEntry(n.data, le.Uint32(n.values[4*i:]), &unused, 0)
		if err != nil {
			return atSlot(i, err)
		}
		if n.present.get(i) {
			n.textSize += size
		}
	}
	if unused > 0 {
		return errJSONBBUnused
	}
	return nil
}
