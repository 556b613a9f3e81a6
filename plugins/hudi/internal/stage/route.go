package stage

import (
	"bytes"
	"encoding/binary"

	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/plugins/hudi/internal/keys"
)

// router finds the place of each of a sink's rows.
type router struct {
	layout       keys.Layout
	speller      *keys.Speller
	keyed, roams bool
	// key is the record key of the row that was last looked at, and place is that row's.
	key              []byte
	place            Place
	folder, old, new []byte
}

// Bucketing implements sdk.BucketingWriter.
func (r *router) Bucketing() string {
	if !r.keyed && len(r.layout.Partition) == 0 {
		return ""
	}
	return r.layout.String()
}

// AppendBucket implements sdk.BucketingWriter, with a bucket for each file group, or without a key, each partition.
//
// Write tells an update that keeps its key by the halves being next to each other. So the old half of such an
// update follows the new one, even to another partition. Any other old half gets a bucket apart: else, of
// (1)→(2) and (3)→(1), the bucket of key 1 would show the pair (1)→(1).
func (r *router) AppendBucket(dst []byte, row batch.Row) []byte {
	if r.keepsKey(row) {
		row.Index++
	}
	bucket := 0
	if r.keyed {
		r.key, _ = r.speller.AppendKey(r.key[:0], row) // Write rejects a row that has a fault
		bucket = 2 * r.layout.Bucket(r.key)
	}
	if row.Op() == batch.UpdateDelete {
		bucket++
	}
	dst, _ = r.speller.AppendPartition(binary.LittleEndian.AppendUint32(dst, uint32(bucket)), row)
	return dst
}

// keepsKey reports whether the row is the old half of an update whose new half follows and has its key.
func (r *router) keepsKey(row batch.Row) bool {
	next := row.Index + 1
	if row.Op() != batch.UpdateDelete || next == row.Batch.Len() || row.Batch.Op(next) != batch.UpdateInsert {
		return false
	}
	r.old, r.new = row.AppendKey(r.old[:0]), row.Batch.Row(next).AppendKey(r.new[:0])
	return bytes.Equal(r.old, r.new)
}

// locate sets key and place.
func (r *router) locate(row batch.Row) (fault *keys.Fault) {
	r.place.Deletes = row.Op().Removes()
	if r.keyed {
		if r.key, fault = r.speller.AppendKey(r.key[:0], row); fault != nil {
			return fault
		}
		r.place.Bucket = r.layout.Bucket(r.key)
	}
	if r.folder = r.folder[:0]; !r.place.Deletes || !r.roams {
		r.folder, fault = r.speller.AppendPartition(r.folder, row)
	}
	if r.place.Partition != string(r.folder) {
		r.place.Partition = string(r.folder)
	}
	return fault
}
