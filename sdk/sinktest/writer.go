package sinktest

import (
	"slices"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/internal/keyorder"
	"github.com/sinkhost/sinkhost/internal/randomid"
	"github.com/sinkhost/sinkhost/sdk"
)

// Writer drives one of the connector's writers.
type Writer struct {
	host   *Host
	inner  sdk.Writer
	schema *batch.Schema
	order  *keyorder.Filter
	epoch  abi.Epoch
	close  func() error
	// buckets has the ids of the open epoch.
	buckets map[string]uint32
}

// NewWriter opens a writer whose epochs all take the given mode.
func (h *Host) NewWriter(mode abi.CommitMode) (*Writer, error) {
	sink, err := h.resolve(abi.WriterRole)
	if err != nil {
		return nil, err
	}
	sink.Mode = mode
	inner, err := h.factory.NewWriter(h.context(), sink)
	if err != nil {
		return nil, err
	}
	w := &Writer{host: h, inner: inner, schema: &sink.Schema, epoch: abi.Epoch{Mode: mode}, close: h.closer(inner.Close)}
	changelog, ok := inner.(sdk.ChangelogWriter)
	if len(sink.Schema.Key) > 0 && sink.Type != abi.AppendOnly && (!ok || !changelog.Changelog()) {
		w.order = keyorder.New(w.schema, "")
		h.t.Cleanup(w.order.Reset)
	}
	return w, nil
}

// Write passes the rows on as one batch, after beginning the epoch if this is its first. It does not
// gather rows into buckets, but for an sdk.BucketingWriter it ends a batch wherever the bucket changes.
func (w *Writer) Write(epoch uint64, rows *batch.Batch) error {
	if rows.Len() == 0 {
		return nil
	}
	for row := range rows.Rows {
		if w.host.Sink.Type == abi.AppendOnly && row.Op() != batch.Insert {
			return abi.Errorf(abi.BadData, "row %d is a %s, and the sink is append-only", row.Index+1, row.Op())
		}
	}
	if w.epoch.Stage == "" {
		w.epoch.Number, w.epoch.Stage, w.buckets = epoch, randomid.New(), map[string]uint32{}
		if err := w.inner.BeginEpoch(w.host.context(), w.epoch); err != nil {
			return err
		}
	}
	copied := batch.NewBuilder(w.schema)
	copied.AppendRows(rows, 0, rows.Len())
	if w.order != nil {
		if _, err := w.order.Apply(copied, 0); err != nil {
			return err
		}
	}
	if copied.Len() == 0 {
		return nil
	}
	if b, ok := w.inner.(sdk.BucketingWriter); ok && b.Bucketing() != "" {
		return w.giveRuns(b, copied.Batch())
	}
	return w.give(copied.Batch())
}

func (w *Writer) giveRuns(b sdk.BucketingWriter, rows *batch.Batch) error {
	values := make([]string, rows.Len())
	for row := range rows.Rows {
		if values[row.Index] = string(b.AppendBucket(nil, row)); w.buckets[values[row.Index]] == 0 {
			w.buckets[values[row.Index]] = uint32(len(w.buckets) + 1)
		}
	}
	for from, to := 0, 0; from < len(values); from = to {
		for to < len(values) && values[to] == values[from] {
			to++
		}
		run := batch.NewBuilder(w.schema)
		run.AppendRows(rows, from, to)
		run.SetBucket(w.buckets[values[from]])
		if err := w.give(run.Batch()); err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) give(rows *batch.Batch) error {
	// The memory is wiped afterwards, so that a connector that keeps it fails here as it would in
	// the sandbox.
	laidOut, loaded := rows.Bytes(), batch.New(w.schema)
	defer clear(laidOut)
	if err := loaded.Load(laidOut); err != nil {
		return err
	}
	return w.inner.Write(w.host.context(), loaded)
}

// Stage returns the id of the open epoch, or "" before its first Write.
func (w *Writer) Stage() string { return w.epoch.Stage }

// Checkpoint ends the epoch. The stage is zero if the epoch had no rows; Commit passes over those.
func (w *Writer) Checkpoint(epoch uint64) (abi.Stage, error) {
	if w.epoch.Stage == "" {
		return abi.Stage{}, nil
	}
	if w.order != nil {
		w.order.Reset()
	}
	w.epoch.Number = epoch
	metadata, err := w.inner.Barrier(w.host.context(), w.epoch)
	stage := abi.Stage{ID: w.epoch.Stage, Epoch: epoch, Metadata: metadata}
	w.epoch.Stage = ""
	return stage, err
}

// Alter makes a whole epoch of an alteration, after a Checkpoint. For rows with other columns, change the
// host's Sink and open new writers.
func (w *Writer) Alter(epoch uint64, change abi.Alteration) (abi.Stage, error) {
	for _, feature := range change.Needs() {
		if !slices.Contains(w.host.manifest.Features, feature) {
			return abi.Stage{}, abi.Errorf(abi.TargetMismatch, "the manifest does not declare the feature %s", feature)
		}
	}
	w.epoch.Number, w.epoch.Stage, w.epoch.Alter = epoch, randomid.New(), &change
	defer func() { w.epoch.Stage, w.epoch.Alter = "", nil }()
	if err := w.inner.BeginEpoch(w.host.context(), w.epoch); err != nil {
		return abi.Stage{}, err
	}
	return w.Checkpoint(epoch)
}

// Close closes the connector's writer.
func (w *Writer) Close() error { return w.close() }
