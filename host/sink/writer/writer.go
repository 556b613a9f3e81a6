// Package writer takes one stream's rows to the connector: it gathers them into batches, keeps
// changes of one key in order, and heals failures by writing the open epoch again.
package writer

import (
	"context"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/internal/badrow"
)

// Writer is one of a sink's parallel writers. After an error it can only be closed.
//
// A span is everything between two checkpoints: one or more of the client's epochs, and one epoch of
// the connector's.
type Writer struct {
	*course
	stream     *sink.Stream
	versions   sink.Follower
	understudy *understudy
	trial      *trial
	rest       rest

	inSpan bool
	mode   abi.CommitMode
}

// Open starts the connector's writer for an attached sink.
func Open(ctx context.Context, s *sink.Sink) (*Writer, error) {
	w := &Writer{}
	s, err := w.versions.Open(ctx, s, abi.WriterRole, func(s *sink.Sink) (err error) {
		w.course, err = openCourse(ctx, s)
		return err
	})
	if err != nil {
		return nil, err
	}
	w.stream = s.Track(abi.WriterRole)
	if s.Options.Mode != abi.Coordinated { // no coordinator may ever come to do it
		w.delivery.sweep(ctx)
	}
	w.rest.arm()
	return w, nil
}

// Schema returns the schema of the rows.
func (w *Writer) Schema() *batch.Schema { return &w.sink.Spec.Schema }

// InSpan reports whether anything has arrived since the last checkpoint.
func (w *Writer) InSpan() bool { return w.inSpan }

// BeginEpoch opens an epoch. The first of a span settles the span's commit mode.
func (w *Writer) BeginEpoch(ctx context.Context, epoch uint64) error {
	if w.inSpan {
		return nil
	}
	w.follow(ctx)
	if err := w.sink.Permit(); err != nil {
		return err
	}
	if w.mode == "" || w.sink.Options.Mode == "" {
		choose := func() error { return w.chooseMode(ctx) }
		if err := w.sink.Heal(ctx, choose(), choose); err != nil {
			return err
		}
	}
	w.inSpan, w.received = true, 0
	w.delivery.startSpan(epoch, w.mode, w.versions.Rejected())
	return nil
}

// chooseMode also warns of the two settings under which a client gets less than it seems to expect.
func (w *Writer) chooseMode(ctx context.Context) error {
	mode := w.sink.Options.Mode
	if mode == abi.Local {
		w.mode = mode
		return nil
	}
	status, err := w.sink.Timeline.Coordination(ctx)
	switch {
	case err != nil:
		return err
	case mode == abi.Coordinated && status.Generation == 0:
		w.sink.Log.Warn("commit.mode is coordinated and the sink has never had a coordinator; no row is visible until one commits it")
	case mode == "" && status.Coordinated:
		mode = abi.Coordinated
	case mode == "":
		if mode = abi.Local; status.Generation > 0 && w.mode != abi.Local {
			w.sink.Log.Warn("the sink's coordinator is away, so epochs are committed locally, at least once; commit.mode = coordinated prevents that")
		}
	}
	w.mode = mode
	return nil
}

// Write takes the rows that fill appends to a builder. They reach the connector later, so a failure
// may come from this or any later call. If acknowledge is not nil, such a call may run it, once every
// row up to these is durable and visible.
func (w *Writer) Write(ctx context.Context, fill func(*batch.Builder) error, acknowledge func() error) error {
	defer w.sink.Stats.Call()()
	in := w.buffer.inbox()
	from := in.rows.Len()
	if err := fill(in.rows); err != nil {
		return abi.Errorf(abi.BadData, "%w", err)
	}
	count := in.rows.Len() - from
	if w.sink.Spec.Type == abi.AppendOnly {
		if err := w.checkInserts(in.rows.Batch(), from); err != nil {
			return err
		}
	}
	if count > 0 && w.received == 0 {
		w.rest.disarm()
		if err := w.claim(ctx, false); err != nil {
			return err
		}
		w.beginTrial()
	}
	if count > 0 && w.trial.running() {
		w.trial.add(ctx, w.buffer.inbox().rows.Batch(), from)
	}
	w.stream.Received(count)
	if err := w.orBack(ctx, w.take(ctx, from)); err != nil {
		return err
	}
	// A client that is told may send only the rest of the epoch again, and keyorder needs all of it.
	if w.flight != nil && w.buffer.empty() && w.order == nil && w.trial == nil {
		w.flight.acknowledge = acknowledge
	}
	return nil
}

// Busy returns a channel that closes when Collect has work that it need not wait for. It may be nil.
func (w *Writer) Busy() <-chan struct{} {
	if w.flight == nil {
		return w.rest.due
	}
	return w.flight.landed
}

// Collect waits for the batch that the connector is writing, if any, and returns its failure.
func (w *Writer) Collect(ctx context.Context) error {
	if w.flight == nil {
		w.restIfDue()
	}
	return w.orBack(ctx, w.land())
}

func (w *Writer) checkInserts(rows *batch.Batch, from int) error {
	for i := from; i < rows.Len(); i++ {
		if op := rows.Op(i); op != batch.Insert {
			return badrow.Row{
				Row: rows.Row(i), Number: w.received + int64(i-from) + 1,
				Reason: "its op is " + op.String() + ", and an append-only sink takes only inserts; set type = upsert",
			}.Err()
		}
	}
	return nil
}

// EndEpoch closes an epoch at a barrier that is no checkpoint.
func (w *Writer) EndEpoch() {
	if w.endEpoch(); w.trial.running() {
		w.trial.ends[len(w.trial.spool.pieces)] = true
	}
}

// Checkpoint closes the epoch and the span. In local mode the span's rows are then visible, and the
// metadata is nil. In coordinated mode they are staged, and the metadata is for the coordinator.
func (w *Writer) Checkpoint(ctx context.Context, epoch uint64) (metadata []byte, err error) {
	began := time.Now()
	defer w.sink.Stats.Call()()
	w.EndEpoch()
	stage, err := w.seal(ctx, epoch)
	if err != nil {
		if err = w.orBack(ctx, err); err == nil {
			stage, err = w.seal(ctx, epoch)
		}
	}
	if err != nil {
		return nil, err
	}
	if w.inSpan = false; w.received > 0 {
		w.rest.arm()
		w.endTrial(ctx, w.mode == abi.Local)
	}
	if w.mode == abi.Coordinated {
		metadata = w.sink.Metadata(stage)
	} else if w.received > 0 {
		w.sink.Stats.Committed(began)
	}
	w.follow(ctx)
	w.stream.Answered(epoch)
	w.sink.Stats.Checkpoints.Since(began)
	return metadata, nil
}

// Alter makes a whole span of an alteration, between two others. The metadata is as from Checkpoint.
func (w *Writer) Alter(ctx context.Context, epoch uint64, change abi.Alteration) (metadata []byte, err error) {
	if err := w.BeginEpoch(ctx, epoch); err != nil {
		return nil, err
	}
	w.rest.disarm()
	defer w.rest.arm()
	if err := w.claim(ctx, false); err != nil {
		return nil, err
	}
	if err := w.sink.Lacks(change.Needs()...); err != nil {
		return nil, err
	}
	w.delivery.epoch.Alter = &change
	return w.Checkpoint(ctx, epoch)
}

// Close drops the connector's writer and rolls back the open span.
func (w *Writer) Close(ctx context.Context) {
	w.rest.disarm()
	w.dismiss(ctx)
	w.close(ctx, nil)
	if w.trial != nil {
		w.trial.spool.release()
	}
	w.versions.Close()
	w.stream.Close()
}
