package record

import (
	"fmt"
	"time"

	"github.com/sinkhost/sinkhost/abi/encode"
	"github.com/sinkhost/sinkhost/sdk"
)

// envelope writes the payload of Debezium's change events.
type envelope struct {
	// source is that field without its time, and tail all that follows the op.
	source, tail, scratch []byte
}

func newEnvelope(sink *sdk.Sink) *envelope {
	source := encode.AppendJSONString([]byte(`"source":{"db":`), sink.Database)
	return &envelope{source: encode.AppendJSONString(append(source, `,"table":`...), sink.Name)}
}

func (e *envelope) stamp(now time.Time) {
	e.tail = fmt.Appendf(e.tail[:0], `","ts_ms":%d,%s,"ts_ms":%[1]d}}`, now.UnixMilli(), e.source)
}

// of returns an event, which is valid until the next one.
func (e *envelope) of(op byte, before, after []byte) []byte {
	event := appendOrNull(append(e.scratch[:0], `{"before":`...), before)
	event = appendOrNull(append(event, `,"after":`...), after)
	e.scratch = append(append(append(event, `,"op":"`...), op), e.tail...)
	return e.scratch
}

func appendOrNull(dst, object []byte) []byte {
	if object == nil {
		return append(dst, "null"...)
	}
	return append(dst, object...)
}
