package sandbox

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// Run is neighbouring rows of one bucket.
type Run struct {
	Rows  int
	Value []byte
}

// Bucket runs sink_bucket. The runs cover exactly the rows.
func (i *Instance) Bucket(ctx context.Context, rows *batch.Batch) ([]Run, error) {
	defer i.takeTurn(ctx)()
	if _, err := i.invoke(ctx, abi.ExportBucket, rows.Size(), func(buffer []byte) { rows.AppendTo(buffer[:0]) }); err != nil {
		return nil, err
	}
	return parseRuns(bytes.Clone(i.current.reply), rows.Len())
}

func parseRuns(reply []byte, rows int) (runs []Run, err error) {
	left := rows
	for len(reply) >= 8 {
		count, size := int(binary.LittleEndian.Uint32(reply)), int(binary.LittleEndian.Uint32(reply[4:]))
		if count <= 0 || count > left || size < 0 || size > min(abi.MaxBucketValue, len(reply)-8) {
			break
		}
		runs, reply, left = append(runs, Run{count, reply[8 : 8+size]}), reply[8+size:], left-count
	}
	if len(reply) > 0 || left > 0 {
		return nil, abi.Errorf(abi.Fatal, "the reply of %s is not valid after %d of %d rows: want runs that cover the rows, with values of up to %d bytes",
			abi.ExportBucket, rows-left, rows, abi.MaxBucketValue)
	}
	return runs, nil
}
