package operator

import (
	"context"
	"errors"
	"maps"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/registry"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/sink/coordinator"
	"github.com/sinkhost/sinkhost/host/sink/writer"
	"github.com/sinkhost/sinkhost/internal/badrow"
)

// lettersPerEpoch keeps each of the journal's transactions short.
const lettersPerEpoch = 1000

// Feed delivers dead letters to the sink's target, oldest first, and removes them. If only is not
// nil it takes just those, with their rows as they are given; ones that are gone are passed over.
//
// The rows travel on a side timeline, so that the sink's own client and epochs are not disturbed.
// Where the sink is coordinated, the record of their commit removes the letters, and so each is
// delivered exactly once. A row that is rejected again ends the feed and stays a dead letter.
func (s *Subject) Feed(ctx context.Context, only []Letter, set map[string]string) (fed int64, err error) {
	chosen, err := byID(only)
	if err != nil {
		return 0, err
	}
	f, err := s.openFeed(ctx, set)
	if err != nil {
		return 0, err
	}
	defer f.close(ctx)
	err = s.eachLetter(ctx, func(stored journal.Letter, row badrow.Row) error {
		edited, ok := chosen[stored.ID]
		if !ok && only != nil {
			return nil
		}
		return f.add(ctx, stored.ID, row.Row, edited)
	})
	if err == nil {
		err = f.commit(ctx)
	}
	return f.fed, err
}

type feed struct {
	letters     *journal.Timeline
	sink        *sink.Sink
	coordinator *coordinator.Coordinator
	writer      *writer.Writer
	epoch       uint64
	ids         []string // in the open epoch
	fed         int64
}

func (s *Subject) openFeed(ctx context.Context, set map[string]string) (*feed, error) {
	definition, err := s.definition(set)
	if err != nil {
		return nil, err
	}
	maps.Copy(definition.Properties, map[string]string{"on_error": "fail", "retry.timeout": "5s"})
	if s.Rejection.Digest != "" && set["connector"] == "" { // the active version has failed the sink
		name, _ := registry.SplitPin(definition.Properties["connector"])
		definition.Properties["connector"] = name + "@sha256:" + s.Module
	}
	identity := s.Identity
	identity.Feed = true
	f := &feed{letters: s.timeline}
	if f.sink, err = s.resolve(ctx, identity, definition); err == nil && f.sink.Options.Mode == "" {
		// As the sink's own rows travel, and whatever becomes of this feed's coordinator.
		if definition.Properties["commit.mode"] = string(abi.Local); s.Generation > 0 {
			definition.Properties["commit.mode"] = string(abi.Coordinated)
		}
		f.sink, err = s.resolve(ctx, identity, definition)
	}
	if err != nil {
		return nil, err
	}
	if err := f.sink.Attach(ctx); err != nil {
		return nil, err
	}
	// This also finishes a feed that was cut short, and so removes its letters before any is read.
	if f.coordinator, err = coordinator.Open(ctx, f.sink); f.giveUp(ctx, err) {
		f.coordinator, err = coordinator.Open(ctx, f.sink)
	}
	if err != nil {
		return nil, err
	}
	status, err := f.sink.Timeline.Status(ctx)
	if err == nil {
		f.writer, err = writer.Open(ctx, f.sink)
	}
	if err != nil {
		f.coordinator.Close(ctx)
		return nil, err
	}
	if f.epoch = 1; status.LastCommitted != nil {
		f.epoch += *status.LastCommitted
	}
	return f, nil
}

func (f *feed) add(ctx context.Context, id string, row batch.Row, edited Letter) error {
	if len(f.ids) == lettersPerEpoch {
		if err := f.commit(ctx); err != nil {
			return err
		}
	}
	op, values, err := applyEdits(row, edited, f.writer.Schema())
	if err != nil {
		return abi.Errorf(abi.BadData, "%w", err)
	}
	if err := f.writer.BeginEpoch(ctx, f.epoch); err != nil {
		return err
	}
	f.ids = append(f.ids, id)
	err = f.writer.Write(ctx, func(rows *batch.Builder) error { return rows.Append(op, values...) }, nil)
	f.writer.EndEpoch() // letters come from many epochs, and are applied one by one
	return err
}

func (f *feed) commit(ctx context.Context) error {
	if len(f.ids) == 0 {
		return nil
	}
	metadata, err := f.writer.Checkpoint(ctx, f.epoch)
	if err != nil {
		return err
	}
	if metadata == nil {
		_, err = f.letters.Discard(ctx, f.ids)
	} else {
		err = f.commitStage(ctx, metadata)
	}
	if err == nil {
		f.fed, f.ids, f.epoch = f.fed+int64(len(f.ids)), nil, f.epoch+1
	}
	return err
}

func (f *feed) commitStage(ctx context.Context, metadata []byte) error {
	stages, err := f.sink.Stages([][]byte{metadata})
	if err != nil {
		return err
	}
	if err := f.sink.Timeline.Feed(ctx, f.coordinator.Generation(), f.ids, stages[0]); err != nil {
		return err
	}
	err = f.coordinator.Commit(ctx, f.epoch, [][]byte{metadata})
	if rejected, ok := errors.AsType[*abi.Error](err); ok && f.giveUp(ctx, err) {
		_ = f.sink.Sweep(ctx) // or else the next feed does
		return rejected       // without the advice on stuck epochs
	}
	return err
}

// giveUp skips a commit that the target rejected, and reports whether err was that. Nothing is lost,
// since its letters are still there.
func (f *feed) giveUp(ctx context.Context, err error) bool {
	failure, ok := errors.AsType[*coordinator.Failure](err)
	if !ok || abi.KindOf(err) != abi.BadData {
		return false
	}
	_, err = f.sink.Timeline.Skip(ctx, failure.Epoch, false)
	return err == nil
}

func (f *feed) close(ctx context.Context) {
	f.writer.Close(ctx)
	f.coordinator.Close(ctx)
}
