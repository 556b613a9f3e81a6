package conformance

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/change"
	"github.com/sinkhost/sinkhost/internal/randomid"
)

// emptyEpochs sends what those leave a connector to see: instances that get nothing to do, gaps in the
// numbers, and changes that come to nothing.
func emptyEpochs(t *trial) {
	tb := t.notesTable(t.plainType())
	t.must(tb.writer.connect())
	if tb.stages() {
		t.must(tb.abort(abi.Abort{Stages: []string{randomid.New()}}))
	}
	tb.close()
	tb.want("after a writer without epochs")
	t.must(tb.newWriter().connect())
	var rows changes
	for i, epoch := range []uint64{1 << 32, 1<<53 + 1, 1<<63 - 2} {
		tb.epoch, rows = epoch-1, append(rows, change.Insert(i, fmt.Sprint("epoch ", epoch)))
		tb.send(rows[i])
	}
	tb.want("after epochs with large gaps between them", rows...)

	if t.keyedType() != "" {
		tb = t.notesTable(t.keyedType())
		tb.send(change.Delete(1, "never there"))
		tb.send(change.Insert(2, "brief"), change.Delete(2, "brief"))
		tb.send(change.Insert(3, "stays"))
		tb.want("after two epochs that change nothing", change.Insert(3, "stays"))
	}
}

func hugeEpoch(t *trial) {
	count, long := 200_000, 500_000
	if t.config.Quick {
		count, long = 5000, 200_000
	}
	tb := t.notesTable(t.plainType())
	rows := make(changes, count)
	for id := range rows {
		rows[id] = change.Insert(id, fmt.Sprintf("row %d of a huge epoch", id))
	}
	tb.deliver(slices.Collect(slices.Chunk(rows, abi.MaxBucketRows))...)
	large := change.Insert(-1, strings.Repeat("long ", long/5))
	if err := tb.try(changes{large}); abi.KindOf(err) == abi.BadData && !t.exact() {
		t.note("a value of %d bytes is refused: %v", long, err)
	} else {
		t.must(err)
		rows = append(rows, large)
	}
	tb.want(fmt.Sprintf("after an epoch of %d rows", count), rows...)
	t.note("%d rows", count)
}

func equalRows(t *trial) {
	tb := t.notesTable(abi.AppendOnly)
	rows := changes{change.Insert(1, "same"), change.Insert(1, "same"), change.Insert(1, "other")}
	tb.deliver(rows)
	tb.deliver(rows)
	tb.want("after two equal epochs that hold equal rows", slices.Concat(rows, rows)...)
}

// memoryLevelsOff compares what the instances hold after an epoch with what they held after the first 40% of
// the epochs. A buffer that doubles is level for at most 50%, and a collector or a pool of connections gets more
// epochs to reach its level.
func memoryLevelsOff(t *trial) {
	const rowsEach, rowSize = 32, 8 << 10
	tb := t.notesTable(t.plainType())
	var history []sandbox.Usage
	for epochs := 25; ; epochs *= 2 {
		for len(history) < epochs {
			first := len(history) * rowsEach
			tb.deliver(change.Notes(first, first+rowsEach, strings.Repeat(randomid.New(), rowSize/32)))
			usage := tb.writer.instance.Usage()
			if tb.coordinator != nil {
				more := tb.coordinator.Usage()
				usage.Memory, usage.Handles = usage.Memory+more.Memory, usage.Handles+more.Handles
			}
			history = append(history, usage)
		}
		since := epochs * 2 / 5
		then, now, window := history[since-1], history[epochs-1], epochs-since
		leaksMemory, leaksHandles := now.Memory-then.Memory > int64(window*rowsEach*rowSize/8), now.Handles-then.Handles > window/2
		switch {
		case !leaksMemory && !leaksHandles:
			t.note("%.1f MiB and %d descriptors after %d epochs", float64(now.Memory)/(1<<20), now.Handles, epochs)
			return
		case epochs < 200:
		case leaksHandles:
			t.fail("from epoch %d to %d, open descriptors, encoders and decoders grew from %d to %d", since, epochs, then.Handles, now.Handles)
		default:
			t.fail("from epoch %d to %d, of %d KiB each, memory grew from %d to %d MiB", since, epochs, rowsEach*rowSize>>10, then.Memory>>20, now.Memory>>20)
		}
	}
}
