package sandbox

import (
	"fmt"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// maxHandles is how many encoders an instance may have open, and how many decoders.
const maxHandles = 1024

// schemaWeight is about how many bytes an encoder or a decoder takes for each byte of its request.
const schemaWeight = 8

// handles numbers an instance's encoders, or its decoders.
type handles[T any] map[int32]*T

func (h handles[T]) add(item *T) int64 {
	handle := int32(1)
	for h[handle] != nil {
		handle++
	}
	h[handle] = item
	return int64(handle)
}

func (h handles[T]) get(handle uint64, what string) (*T, error) {
	if item := h[int32(handle)]; item != nil {
		return item, nil
	}
	return nil, fmt.Errorf("%d is not an open %s", int32(handle), what)
}

func mayOpen(open int, what string, schema *batch.Schema) error {
	if open == maxHandles {
		return abi.Errorf(abi.Exhausted, "the connector has %d %s open, which is the limit", maxHandles, what)
	}
	return schema.Validate()
}

// share is the host's memory that one handle holds. All of an instance's together may hold as much as its
// own memory may.
type share struct {
	owner *Instance
	// held is all of it, and working the part that work has asked for.
	held, working int64
}

func (s *share) hold(size int64) error {
	if s.owner.codecBytes+size > s.owner.config.Limits.Memory {
		return s.owner.config.overMemory("the connector's encoders and decoders, with their unread output, take more than")
	}
	s.owner.meter.End(s.owner.meter.hold(size))
	s.held += size
	s.owner.codecBytes += size
	return nil
}

func (s *share) release(size int64) {
	_ = s.owner.meter.hold(-size)
	s.held -= size
	s.owner.codecBytes -= size
}

// work comes before each short stretch of a Parquet writer's or reader's work, with the memory that it needs.
func (s *share) work(size int64) (err error) {
	s.owner.meter.pace()
	if size < s.working {
		s.release(s.working - size)
	} else if size > s.working {
		err = s.hold(size - s.working)
	}
	if err == nil {
		s.working = size
	}
	return err
}
