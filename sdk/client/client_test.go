package client_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/proto/chunk"
	"github.com/sinkhost/sinkhost/sdk/client"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertStatus(t *testing.T, err error, code codes.Code, text string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %s with %q", err, code, text)
	}
}

func assertLog(t *testing.T, h *fakeHost, want ...string) {
	t.Helper()
	if got := h.lines(); !slices.Equal(got, want) {
		t.Errorf("the host saw\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func orders() client.Sink {
	return client.Sink{ID: 7, Name: "orders", Database: "shop", Properties: map[string]string{"connector": "fs"},
		Schema: batch.Schema{Columns: []batch.Field{
			batch.Col("id", batch.Int64), batch.Col("price", batch.Decimal), batch.Col("note", batch.Varchar),
		}}}
}

// ordersWith returns a chunk with an insert for each id.
func ordersWith(t *testing.T, note string, ids ...int) *client.Chunk {
	t.Helper()
	c, err := client.NewChunk(new(orders().Schema))
	check(t, err)
	for _, id := range ids {
		check(t, c.Insert(id, nil, note))
	}
	return c
}

func openWriter(t *testing.T, h *fakeHost, opts ...grpc.DialOption) *client.Writer {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // turns a deadlock into a failure
	t.Cleanup(cancel)
	w, err := h.dial(t, opts...).OpenWriter(ctx, orders())
	check(t, err)
	return w
}

func TestValidate(t *testing.T) {
	h := &fakeHost{}
	c, sink := h.dial(t), orders()
	check(t, c.Validate(t.Context(), sink))
	sink.Schema.Key = []int{0}
	check(t, c.Validate(t.Context(), sink))
	sink.Type, sink.Properties = abi.Retract, nil
	assertStatus(t, c.Validate(t.Context(), sink), codes.InvalidArgument, "no connector is named")
	sink.Type = "other"
	assertStatus(t, c.Validate(t.Context(), sink), codes.InvalidArgument, `sink type "other"`)
	assertStatus(t, c.Validate(t.Context(), client.Sink{}), codes.InvalidArgument, "no columns")
	assertLog(t, h, "validate 7 shop.orders SINK_TYPE_APPEND_ONLY key []",
		"validate 7 shop.orders SINK_TYPE_UPSERT key [0]", "validate 7 shop.orders SINK_TYPE_RETRACT key [0]")

	away := &fakeHost{failure: status.Error(codes.Unavailable, "shutting down")}
	assertStatus(t, away.dial(t).Validate(t.Context(), orders()), codes.Unavailable, "shutting down")
}

func TestWriterSendsEpochs(t *testing.T) {
	h := &fakeHost{acks: 1}
	w := openWriter(t, h)
	check(t, errors.Join(w.Write(5, ordersWith(t, "", 1, 2).Batch()), w.Write(5, ordersWith(t, "").Batch()), w.Barrier(5)))

	bad := ordersWith(t, "", 3)
	check(t, bad.Insert(4, strings.Repeat("9", 30), nil))
	if err := w.Write(6, bad.Batch()); err == nil || !strings.Contains(err.Error(), `column "price", row 1`) {
		t.Errorf("got error %v for a decimal of 30 digits", err)
	}

	check(t, w.Write(6, ordersWith(t, "", 3).Batch()))
	if metadata, err := w.Checkpoint(6); err != nil || string(metadata) != "staged 6" {
		t.Errorf("got %q, %v", metadata, err)
	}
	check(t, errors.Join(w.Close(), w.Close()))
	if err := w.Barrier(7); err == nil || !strings.Contains(err.Error(), "closed") {
		t.Errorf("got error %v after Close", err)
	}
	assertLog(t, h, "start", "epoch 5 batch 0: Insert 1 Insert 2", "epoch 5 batch 1:", "barrier 5 false",
		"epoch 6 batch 0: Insert 3", "barrier 6 true", "close")
}

// Both directions carry several times what their windows and buffers hold before the client waits
// for anything, so this ends only if it reads while it writes.
func TestBatchResponsesDoNotPileUp(t *testing.T) {
	w := openWriter(t, &fakeHost{acks: 100}, grpc.WithStaticStreamWindowSize(1<<16))
	rows := ordersWith(t, strings.Repeat("x", 1<<16), 1).Batch()
	for range 700 {
		check(t, w.Write(1, rows))
	}
	_, err := w.Checkpoint(1)
	check(t, errors.Join(err, w.Close()))
}

func TestWriteSplitsWhatPassesTheMessageLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("sends 144 MiB")
	}
	h, note := &fakeHost{}, strings.Repeat("x", 24<<20)
	w, rows := openWriter(t, h), ordersWith(t, note, 1, 2)
	check(t, rows.Update([]any{3, nil, note}, []any{3, nil, note}))
	check(t, errors.Join(rows.Insert(4, nil, note), rows.Insert(5, nil, note)))
	check(t, errors.Join(w.Write(1, rows.Batch()), w.Close()))
	assertLog(t, h, "start", "epoch 1 batch 0: Insert 1 Insert 2", "epoch 1 batch 1: UpdateDelete 3 UpdateInsert 3",
		"epoch 1 batch 2: Insert 4 Insert 5", "close")
}

func TestWriteRefusesARowThatFitsNoMessage(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a row of 128 MiB")
	}
	h := &fakeHost{}
	w := openWriter(t, h)
	err := w.Write(1, ordersWith(t, strings.Repeat("x", chunk.MaxMessageSize), 1).Batch())
	if err == nil || !strings.Contains(err.Error(), "one row takes") {
		t.Errorf("got error %v", err)
	}
	check(t, w.Close())
	assertLog(t, h, "start", "close")
}

func TestFailuresCarryTheStreamsStatus(t *testing.T) {
	denied := status.Error(codes.PermissionDenied, "not granted")
	for _, c := range []struct {
		failure error
		code    codes.Code
		text    string
	}{{denied, codes.PermissionDenied, "not granted"}, {nil, codes.Internal, "ended the stream early"}} {
		_, err := (&fakeHost{endAt: "start", failure: c.failure}).dial(t).OpenWriter(t.Context(), orders())
		assertStatus(t, err, c.code, c.text)

		w, rows := openWriter(t, &fakeHost{endAt: "epoch 1 batch 0: Insert 1", failure: c.failure}), ordersWith(t, "", 1)
		for err = nil; err == nil; {
			err = w.Write(1, rows.Batch())
		}
		assertStatus(t, err, c.code, c.text)
		assertStatus(t, w.Barrier(1), c.code, c.text)
		assertStatus(t, w.Close(), c.code, c.text)

		_, err = openWriter(t, &fakeHost{endAt: "barrier 1 true", failure: c.failure}).Checkpoint(1)
		assertStatus(t, err, c.code, c.text)

		co, err := (&fakeHost{endAt: "commit 1 []", failure: c.failure}).dial(t).OpenCoordinator(t.Context(), orders())
		check(t, err)
		assertStatus(t, co.Commit(1), c.code, c.text)
		assertStatus(t, co.Close(), c.code, c.text)
	}
	assertStatus(t, openWriter(t, &fakeHost{endAt: "close", failure: denied}).Close(), codes.PermissionDenied, "not granted")
}

func TestAnswerForAnotherEpochIsAnError(t *testing.T) {
	w := openWriter(t, &fakeHost{skew: 1})
	_, err := w.Checkpoint(4)
	assertStatus(t, err, codes.Internal, "checkpoint 4")
	assertStatus(t, w.Close(), codes.Internal, "checkpoint 4")

	co, err := (&fakeHost{skew: 1}).dial(t).OpenCoordinator(t.Context(), orders())
	check(t, err)
	assertStatus(t, co.Commit(4), codes.Internal, "commit 4")
}

func TestCancellingBreaksTheStream(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	w, err := (&fakeHost{}).dial(t).OpenWriter(ctx, orders())
	cancel()
	check(t, err)
	for epoch := uint64(1); err == nil; epoch++ {
		_, err = w.Checkpoint(epoch)
	}
	assertStatus(t, err, codes.Canceled, "")
}

func TestLastCommitted(t *testing.T) {
	for header, want := range map[string]uint64{"": 0, "0": 0, "18446744073709551615": 1<<64 - 1} {
		c := (&fakeHost{lastCommitted: header}).dial(t)
		w, err := c.OpenWriter(t.Context(), orders())
		check(t, err)
		co, err := c.OpenCoordinator(t.Context(), orders())
		check(t, err)
		for _, last := range []func() (uint64, bool){w.LastCommitted, co.LastCommitted} {
			if epoch, ok := last(); epoch != want || ok != (header != "") {
				t.Errorf("header %q: got %d, %v", header, epoch, ok)
			}
		}
	}
	_, err := (&fakeHost{lastCommitted: "soon"}).dial(t).OpenCoordinator(t.Context(), orders())
	assertStatus(t, err, codes.Internal, `"soon"`)
}

func TestCoordinatorCommits(t *testing.T) {
	h := &fakeHost{}
	co, err := h.dial(t).OpenCoordinator(t.Context(), orders())
	check(t, err)
	check(t, errors.Join(co.Commit(1, client.Metadata("a"), nil), co.Commit(2), co.Close()))
	assertLog(t, h, `commit 1 ["a" ""]`, "commit 2 []")
}

func TestChunk(t *testing.T) {
	if _, err := client.NewChunk(&batch.Schema{}); err == nil {
		t.Error("a schema without columns was accepted")
	}
	c := ordersWith(t, "", 9)
	c.Reset()
	check(t, errors.Join(c.Delete(1, "1.50", nil), c.Update([]any{2, nil, "old"}, []any{3, nil, "new"})))
	if err := c.Update([]any{4, nil, nil}, []any{"4", nil, nil}); err == nil || !strings.Contains(err.Error(), `the new row: column "id"`) {
		t.Errorf("got error %v", err)
	}
	data, err := c.MarshalBinary()
	check(t, err)
	decoded := batch.NewBuilder(c.Batch().Schema())
	check(t, chunk.NewDecoder(c.Batch().Schema()).Decode(decoded, data))
	if got, want := summary(decoded.Batch()), " Delete 1 UpdateDelete 2 UpdateInsert 3"; got != want || c.Len() != 3 {
		t.Errorf("got %d rows,%s; want%s", c.Len(), got, want)
	}
}
