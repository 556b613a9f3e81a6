// Package chunk converts between RisingWave's wire forms and batches: schemas, the StreamChunk, and
// the JSON payload of old engines. The wire's oddities end here.
package chunk

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi/batch"
)

const (
	// MaxMessageSize is the size in bytes of the largest gRPC message of the protocol.
	MaxMessageSize = 128 << 20
	// maxDecodedSize bounds what one chunk adds to a batch. It is half of the largest batch, so that
	// any chunk fits into a batch that is no more than half full.
	maxDecodedSize = batch.MaxSize / 2
	// maxJSONDepth is how many arrays and objects of a jsonb value may lie inside one another.
	maxJSONDepth = 1000
)

var (
	errTooLarge = fmt.Errorf("the rows would take more than the limit of %d MiB; send fewer at a time", maxDecodedSize>>20)
	errTooDeep  = fmt.Errorf("the JSON is nested more than the limit of %d levels deep", maxJSONDepth)
	errNotUTF8  = errors.New("the text is not valid UTF-8")
)

// placedError says where in a column an error occurred.
type placedError struct {
	path []string // from the innermost field out to the column
	slot int      // of the innermost field, or -1
	err  error
}

func atSlot(slot int, err error) error { return &placedError{slot: slot, err: err} }

// inField adds the name of a field, or finally of the column, to the place of err.
func inField(name string, err error) error {
	placed, ok := errors.AsType[*placedError](err)
	if !ok {
		placed = &placedError{slot: -1, err: err}
	}
	placed.path = append(placed.path, name)
	return placed
}

func (e *placedError) Error() string {
	path := slices.Clone(e.path)
	slices.Reverse(path)
	place, unit := fmt.Sprintf("column %q", path[0]), "row"
	if len(path) > 1 {
		place, unit = fmt.Sprintf("%s, field %q", place, strings.Join(path[1:], ".")), "slot"
	}
	if e.slot >= 0 {
		place = fmt.Sprintf("%s, %s %d", place, unit, e.slot)
	}
	return place + ": " + e.err.Error()
}

func (e *placedError) Unwrap() error { return e.err }
