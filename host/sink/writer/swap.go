package writer

import (
	"context"
	"errors"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sink"
)

// understudy is the next version, opening in the background while a span is still open.
type understudy struct {
	digest string
	cancel context.CancelFunc
	opened chan struct{}
	course *course
	err    error
}

// Changed returns a channel that closes when it is time to call Prepare.
func (w *Writer) Changed() <-chan struct{} { return w.versions.Changed() }

// Prepare gets a new version ready, so that the checkpoint need not wait for it.
func (w *Writer) Prepare(ctx context.Context) {
	if !w.versions.Heard(w.sink) {
		return
	}
	if w.dismiss(ctx); !w.inSpan {
		w.follow(ctx)
		return
	}
	if next := w.versions.Next(ctx, w.sink); next != w.sink {
		w.versions.Later()
		ctx, cancel := context.WithCancel(ctx)
		u := &understudy{digest: next.Plugin.Digest, cancel: cancel, opened: make(chan struct{})}
		w.understudy = u
		go func() {
			defer close(u.opened)
			u.course, u.err = openCourse(ctx, next)
		}()
	}
}

func (w *Writer) dismiss(ctx context.Context) {
	if u := w.understudy; u != nil {
		u.cancel()
		if <-u.opened; u.course != nil {
			u.course.close(ctx, nil)
		}
		w.understudy = nil
	}
}

func (w *Writer) open(ctx context.Context, next *sink.Sink) (*course, error) {
	u := w.understudy
	if u == nil || u.digest != next.Plugin.Digest {
		w.dismiss(ctx)
		return openCourse(ctx, next)
	}
	<-u.opened
	u.cancel()
	w.understudy = nil
	return u.course, u.err
}

// follow moves a writer that is between spans to the version that it should run. The old instance
// stays until the new one is open, so a version that will not open costs nothing.
func (w *Writer) follow(ctx context.Context) {
	defer w.dismiss(ctx)
	defer func() {
		if !w.sink.Permitted() { // it has nowhere to go, and its next epoch will be refused
			w.delivery.disconnect()
		}
	}()
	next := w.versions.Next(ctx, w.sink)
	if next == w.sink {
		return
	}
	if stager := next.Plugin.Stager(); w.sink.Options.Mode != abi.Local && !stager.Mixes(w.sink.Plugin.Stager()) {
		if obstructed, err := w.sink.Timeline.Obstructed(ctx, stager); obstructed || err != nil {
			w.versions.Later()
			return
		}
		// No other version could commit what this one stages.
		if err := w.checkCoordinator(ctx, next); err != nil {
			w.versions.NotOpened(ctx, next.Plugin, w.sink, err)
			return
		}
	}
	if c, err := w.open(ctx, next); err != nil {
		w.versions.NotOpened(ctx, next.Plugin, w.sink, err)
	} else {
		w.change(ctx, c)
	}
}

func (w *Writer) checkCoordinator(ctx context.Context, next *sink.Sink) error {
	if w.mode == abi.Local || next.Options.Mode == abi.Local {
		return nil
	}
	instance, _, err := next.Open(ctx, abi.CoordinatorRole, 0)
	if err == nil {
		instance.Close()
	}
	return err
}

func (w *Writer) change(ctx context.Context, next *course) {
	if next.sink.Options.Mode != w.sink.Options.Mode && !w.inSpan {
		w.mode = ""
	}
	w.close(ctx, next)
	w.course = next
	w.stream.Runs(next.sink)
	if !w.inSpan {
		w.rest.disarm()
		w.rest.arm()
	}
}

// claim has the journal record a coordinated span's stage, before any row depends on the version. If
// the sink has uncommitted data that does not mix with this version's, the span goes to the version
// that staged that. If it must stay, it can do so only in a later epoch than that data's.
func (w *Writer) claim(ctx context.Context, stay bool) error {
	if w.mode != abi.Coordinated {
		return nil
	}
	request := func() error {
		err := w.delivery.request(ctx, stay)
		if blocked, ok := errors.AsType[*journal.Blocked](err); ok && !stay {
			w.join(ctx, blocked.By)
			err = w.delivery.request(ctx, true)
		}
		if blocked, ok := errors.AsType[*journal.Blocked](err); ok {
			return abi.Errorf(abi.Retryable, "%w; have epoch %d committed, or go on with a later one", blocked, blocked.Epoch)
		}
		return err
	}
	return w.sink.Heal(ctx, request(), request)
}

// join takes the span's first rows, which are still in the inbox, to the version that is in the way,
// unless that has failed the sink or cannot serve it.
func (w *Writer) join(ctx context.Context, stager journal.Stager) {
	other := w.sink.Staging(ctx, stager)
	if other == nil || stager.Digest == w.versions.Rejected() || other.Plugin.State == journal.Withdrawn {
		return
	}
	c, err := openCourse(ctx, other)
	if err != nil {
		other.Log.Warn("cannot open the version that the sink's staged data is waiting for", "error", err)
		return
	}
	rows := w.buffer.inbox().rows.Batch()
	c.buffer.inbox().rows.AppendRows(rows, 0, rows.Len())
	c.delivery.startSpan(w.delivery.epoch.Number, w.mode, w.versions.Rejected())
	w.change(ctx, c)
	w.versions.Later()
}
