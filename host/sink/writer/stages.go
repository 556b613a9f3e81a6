package writer

import (
	"context"
	"errors"

	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/internal/faultpoint"
	"github.com/sinkhost/sinkhost/internal/randomid"
)

// request gives the span a stage, unless it has one.
func (d *delivery) request(ctx context.Context, overtake bool) error {
	if d.epoch.Stage != "" {
		return nil
	}
	epoch := d.epoch
	if epoch.Stage = randomid.New(); d.staged() {
		err := d.sink.Timeline.Request(ctx, journal.Request{
			Epoch: epoch, Stager: d.sink.Plugin.Stager(), Finished: d.finished, Evict: d.evict, Overtake: overtake,
		})
		if err != nil {
			if _, refused := errors.AsType[*journal.Blocked](err); !refused { // it may be recorded all the same
				d.abandoned = append(d.abandoned, epoch.Stage)
			}
			return err
		}
		d.finished = ""
		faultpoint.Reach(faultpoint.AfterRequest)
	}
	d.epoch = epoch
	return nil
}

// disconnect ends the instance, so that nothing more is written under a stage that it has begun.
func (d *delivery) disconnect() {
	if d.instance != nil {
		d.instance.Close()
		d.instance = nil
	}
	if d.begun {
		d.giveUpStage()
	}
	d.dropLetters()
	d.tally = d.kept
}

func (d *delivery) giveUpStage() {
	if d.epoch.Stage != "" && d.staged() {
		d.abandoned = append(d.abandoned, d.epoch.Stage)
	}
	d.epoch.Stage, d.begun = "", false
}

func (d *delivery) abandon(ctx context.Context) error {
	for ; len(d.abandoned) > 0; d.abandoned = d.abandoned[1:] {
		if err := d.sink.Timeline.Abandon(ctx, d.abandoned[0]); err != nil {
			return err
		}
		d.littered = true
	}
	return nil
}

func (d *delivery) sweep(ctx context.Context) {
	err := d.abandon(ctx)
	if err == nil {
		err = d.sink.Sweep(ctx)
	}
	if d.littered = err != nil; d.littered {
		d.sink.Log.Warn("cannot clean up staging yet", "error", err)
	}
}

// bequeath leaves what is still to be recorded and cleaned up to the delivery that follows.
func (d *delivery) bequeath(next *delivery) {
	d.giveUpStage()
	next.abandoned, next.finished, next.littered = d.abandoned, d.finished, d.littered
}

func (d *delivery) close(ctx context.Context) {
	d.disconnect()
	d.giveUpStage()
	ctx, cancel := sink.Detach(ctx)
	defer cancel()
	err := d.abandon(ctx)
	if err == nil && d.finished != "" {
		err = d.sink.Timeline.Finished(ctx, d.finished)
	}
	if err != nil {
		d.sink.Log.Warn("cannot record the end of a writer; its stage is cleaned up later", "error", err)
	} else if d.littered {
		d.sweep(ctx)
	}
}
