package sdk

import (
	"bytes"
	"encoding/binary"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
)

// appendRuns appends the reply of sink_bucket.
func appendRuns(dst []byte, w BucketingWriter, rows *batch.Batch) (_ []byte, err error) {
	const whole = abi.MaxBucketValue - 32 // beyond which a digest follows
	var value, last []byte
	var count int // where the last run has its count
	for row := range rows.Rows {
		if value = w.AppendBucket(value[:0], row); row.Index > 0 && bytes.Equal(value, last) {
			binary.LittleEndian.PutUint32(dst[count:], binary.LittleEndian.Uint32(dst[count:])+1)
			continue
		}
		short := value
		if len(value) > whole {
			if short, err = Hash(value[:whole:whole], abi.SHA256, nil, value); err != nil {
				return nil, err
			}
		}
		count = len(dst)
		dst = append(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(dst, 1), uint32(len(short))), short...)
		value, last = last, value
	}
	return dst, nil
}
