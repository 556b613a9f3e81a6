package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/test/rig"
)

func TestTheConnectorGetsItsBuckets(t *testing.T) {
	h := ledgerHost(t)
	sink, book := ledgerSink(t, h, "bucket_by=note")
	_, err := tryEpoch(h.Writer(sink), 1, inserts(t, -1, 2), inserts(t, -3), inserts(t, -4))
	must(t, err)
	want(t, "writes", book.Calls("write"), []string{"write 3 rows in bucket 1", "write 1 rows in bucket 2"})
	wantIDs(t, book.Path, 1, 3, 4, 2)
}

func TestTheConnectorComputesItsBuckets(t *testing.T) {
	h := ledgerHost(t)
	divide := func(book *rig.Book, modulus string) {
		must(t, os.WriteFile(filepath.Join(book.Control, "modulus"), []byte(modulus), 0o666))
	}
	t.Run("rows gather by bucket", func(t *testing.T) {
		sink, book := ledgerSink(t, h)
		divide(book, "3")
		_, err := tryEpoch(h.Writer(sink), 1, inserts(t, 1, 2, 3), inserts(t, 4, 7), inserts(t, 5))
		must(t, err)
		want(t, "questions", book.Calls("bucket"), []string{"bucket 6 rows"})
		want(t, "writes", book.Calls("write"), []string{"write 3 rows in bucket 1", "write 2 rows in bucket 2", "write 1 rows in bucket 3"})
		wantIDs(t, book.Path, 1, 4, 7, 2, 5, 3)
	})
	t.Run("a large chunk is asked about in parts", func(t *testing.T) {
		sink, book := ledgerSink(t, h, "discard=true", "write.batch.size=8MiB")
		divide(book, "2")
		_, err := tryEpoch(h.Writer(sink), 1, inserts(t, span(0, abi.MaxBucketRows+1)...))
		must(t, err)
		want(t, "questions", book.Calls("bucket"), []string{"bucket 32768 rows", "bucket 2 rows"})
		want(t, "writes", book.Calls("write"), []string{"write 16385 rows in bucket 1", "write 16385 rows in bucket 2"})
	})
	t.Run("the halves of an update stay together", func(t *testing.T) {
		sink, book := ledgerSink(t, h, "type=upsert", "primary_key=id", "write.batch.size=1")
		divide(book, "2")
		_, err := tryEpoch(h.Writer(sink), 1, changes(t, &notes, change{batch.Insert, 2, "a"}, change{batch.UpdateDelete, 1, "b"}),
			changes(t, &notes, change{batch.UpdateInsert, 1, "c"}))
		must(t, err)
		want(t, "writes", book.Calls("write"), []string{"write 1 rows in bucket 1", "write 2 rows in bucket 2"})
	})
	t.Run("a trap while computing heals", func(t *testing.T) {
		sink, book := ledgerSink(t, h, "write.batch.size=1")
		divide(book, "1")
		book.Fail("bucket", "panic", "pass", "pass", "panic")
		_, err := tryEpoch(h.Writer(sink), 1, threeBatches(t)...)
		must(t, err)
		wantIDs(t, book.Path, span(1, 5)...)
		wantStaged(t, book.Path, 0)
	})
	t.Run("rows are not written by another rule than they were sorted by", func(t *testing.T) {
		sink, book := ledgerSink(t, h)
		divide(book, "2")
		w := h.Writer(sink)
		divide(book, "3")
		book.Fail("write", "retryable")
		_, err := tryEpoch(w, 1, threeBatches(t)...)
		rig.WantStatus(t, err, codes.Unavailable, "changed how it divides rows")
		wantIDs(t, book.Path)
	})
}
