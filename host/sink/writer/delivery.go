package writer

import (
	"context"
	"fmt"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/internal/badrow"
	"github.com/sinkhost/sinkhost/internal/faultpoint"
)

// delivery takes a span's batches to the connector. When an instance fails, a new one gets the
// span again under a new stage id, and the old stage is rolled back.
type delivery struct {
	sink     *sink.Sink
	instance *sandbox.Instance // nil after a failure, and while the writer rests
	spool    spool
	// bucketing is the rule that the first instance named, and that rows are sorted by.
	bucketing string

	// epoch is the span. Its stage is empty until it is requested, and begun says that the instance has it.
	epoch abi.Epoch
	begun bool
	// evict is as in journal.Request, and onTrial as in sink.OnTrial.
	evict   string
	onTrial bool
	// given has the numbers of the rows that a version on trial has taken. The first durableRanges are durable.
	given         []numberRange
	durableRanges int
	rows          int64 // taken by the connector in this span
	// durablePieces is how many of the spool's first batches need no replay.
	durablePieces int
	allDurable    bool
	// letters are rows that this instance rejected and that the journal does not have yet.
	letters     [][]byte
	lettersHeld quota.Hold
	tally, kept sink.Tally

	// abandoned are stages that the journal is yet to hear the end of; finished is one that was
	// published locally.
	abandoned []string
	finished  string
	littered  bool
}

func newDelivery(s *sink.Sink) *delivery {
	d := &delivery{sink: s, spool: newSpool(s), lettersHeld: s.Tenant.Account.Hold(quota.Memory)}
	if s.Options.RetryTimeout == 0 {
		d.spool.limit = 0
	}
	return d
}

func (d *delivery) connect(ctx context.Context) (opened abi.Opened, err error) {
	d.instance, opened, err = d.sink.Open(ctx, abi.WriterRole, 0)
	d.bucketing = opened.Bucketing
	return opened, err
}

func (d *delivery) reconnect(ctx context.Context) error {
	if d.instance != nil {
		return nil
	}
	instance, opened, err := d.sink.Open(ctx, abi.WriterRole, 0)
	if err == nil && opened.Bucketing != d.bucketing {
		instance.Close()
		return sink.Final(abi.Errorf(abi.Retryable, "the target has changed how it divides rows, such as into partitions; open the writer again"))
	}
	d.instance = instance
	return err
}

func (d *delivery) startSpan(epoch uint64, mode abi.CommitMode, evict string) {
	d.epoch, d.rows, d.allDurable = abi.Epoch{Number: epoch, Mode: mode}, 0, false
	d.tally, d.kept, d.evict = sink.Tally{}, sink.Tally{}, evict
	d.given, d.durableRanges = nil, 0
}

// durable reports whether the connector has made every batch so far durable and visible.
func (d *delivery) durable() bool { return d.allDurable }

// staged reports whether the span leaves something at the target that would have to be removed.
func (d *delivery) staged() bool {
	staging := d.sink.Plugin.Manifest.Staging
	return d.epoch.Mode == abi.Coordinated || staging != nil && staging.Local
}

func (d *delivery) write(ctx context.Context, b *bucket) error {
	defer d.sink.Stats.Call()()
	give := func() error { return d.give(ctx, b.rows.Batch(), b.numbers) }
	// A connector that did not finish with the last batch is unlikely to finish with this one, so this
	// is spooled while it is written.
	earlier := len(d.spool.pieces)
	var spooling sync.WaitGroup
	if earlier > 0 {
		spooling.Go(func() { d.spool.add(ctx, b) })
	}
	err := give()
	spooling.Wait()
	if err := d.heal(ctx, err, earlier, give); err != nil {
		return err
	}
	d.rows += int64(b.rows.Len())
	if d.onTrial && d.epoch.Mode == abi.Local {
		d.given = b.numbers.appendRanges(d.given, b.rows.Len())
	}
	if d.allDurable {
		d.durableRanges = len(d.given)
		d.emptySpool()
	} else if earlier == 0 {
		d.spool.add(ctx, b)
	}
	return nil
}

// barrier ends the span, and returns its stage if it had rows.
func (d *delivery) barrier(ctx context.Context, epoch uint64) (stage string, err error) {
	if d.rows == 0 && d.epoch.Alter == nil {
		return "", nil
	}
	seal := func() error { return d.seal(ctx, epoch) }
	if err := d.heal(ctx, seal(), len(d.spool.pieces), seal); err != nil {
		return "", err
	}
	stage, d.epoch.Stage, d.begun = d.epoch.Stage, "", false
	if d.epoch.Mode == abi.Local && d.staged() {
		d.finished = stage
	}
	d.emptySpool()
	if d.littered || len(d.abandoned) > 0 {
		d.sweep(ctx)
	}
	return stage, nil
}

func (d *delivery) emptySpool() {
	d.spool.reset()
	d.durablePieces = 0
}

// heal follows a failure of step by running it again, on a new instance that has been given the
// spool's batches up to position end.
func (d *delivery) heal(ctx context.Context, err error, end int, step func() error) error {
	if d.onTrial {
		err = sink.OnTrial(err)
	}
	if sink.Healable(err) && d.spool.lost != nil && d.sink.Options.RetryTimeout > 0 {
		return fmt.Errorf("%w (the epoch cannot be written again, since %s)", err, d.spool.lost.Error())
	}
	return d.sink.Heal(ctx, err, func() error {
		d.disconnect()
		position := d.durablePieces
		err := d.spool.replay(&d.sink.Spec.Schema, d.durablePieces, end, func(rows *batch.Batch, numbers numbering) error {
			err := d.give(ctx, rows, numbers)
			if position++; err == nil && d.allDurable {
				d.durablePieces = position
			}
			return err
		})
		if err != nil {
			return err
		}
		return step()
	})
}

func (d *delivery) begin(ctx context.Context) error {
	if d.begun {
		return nil
	}
	if err := d.request(ctx, true); err != nil {
		return err
	}
	// Only now, since with no stage at all another writer could change the sink's staging format.
	if err := d.abandon(ctx); err != nil {
		return err
	}
	if err := d.reconnect(ctx); err != nil {
		return err
	}
	d.begun = true
	return d.instance.BeginEpoch(ctx, d.epoch)
}

func (d *delivery) give(ctx context.Context, rows *batch.Batch, numbers numbering) error {
	d.allDurable = false
	if err := d.begin(ctx); err != nil {
		return err
	}
	var durable bool
	err := d.rejecting(ctx, numbers, func(ctx context.Context) (err error) {
		durable, err = d.instance.Write(ctx, rows)
		return err
	})
	if err != nil {
		return err
	}
	faultpoint.Reach(faultpoint.AfterWrite)
	if durable && d.epoch.Mode == abi.Local {
		err = d.keepLetters(ctx)
		d.allDurable = err == nil
	}
	return err
}

func (d *delivery) seal(ctx context.Context, epoch uint64) error {
	if d.epoch.Alter != nil {
		if err := d.begin(ctx); err != nil {
			return err
		}
	} else if !d.begun {
		return nil // a new instance, after every row was already durable
	}
	stage, ending := abi.Stage{ID: d.epoch.Stage, Epoch: epoch}, d.epoch
	ending.Number = epoch
	err := d.rejecting(ctx, nil, func(ctx context.Context) (err error) {
		stage.Metadata, err = d.instance.Barrier(ctx, ending)
		return err
	})
	if err != nil {
		return err
	}
	faultpoint.Reach(faultpoint.AfterStaging)
	if d.epoch.Mode == abi.Local {
		return d.keepLetters(ctx)
	}
	if err := d.sink.Keep(ctx, append(d.letters, stage.Metadata)...); err != nil {
		return err
	}
	if err := d.sink.Timeline.HandOut(ctx, stage, d.rows-int64(len(d.letters)), d.letters); err != nil {
		return err
	}
	d.dropLetters()
	faultpoint.Reach(faultpoint.AfterHandOut)
	return nil
}

// rejecting runs a call in which the connector may reject rows. A row that may not be set aside
// fails the call even if the connector carries on without it.
func (d *delivery) rejecting(ctx context.Context, numbers numbering, call func(context.Context) error) error {
	var refused error
	err := call(badrow.WithHandler(ctx, func(row badrow.Row) error {
		if row.Number > 0 {
			row.Number = numbers.of(int(row.Number - 1))
		}
		letter, err := d.sink.SetAside(row, &d.tally)
		if err == nil {
			err = d.lettersHeld.Set(ctx, d.lettersHeld.Size()+int64(len(letter)))
		}
		if err == nil {
			d.letters = append(d.letters, letter)
		} else if refused == nil {
			refused = err
		}
		return err
	}))
	if refused != nil {
		return refused
	}
	return err
}

// keepLetters stores the rejected rows of batches that are visible already. A failure of the journal
// is healed here, since writing those batches again would double them.
func (d *delivery) keepLetters(ctx context.Context) error {
	if len(d.letters) == 0 {
		return nil
	}
	if err := d.sink.Keep(ctx, d.letters...); err != nil {
		return err
	}
	keep := func() error { return d.sink.Timeline.KeepLetters(ctx, d.epoch.Number, d.letters) }
	if err := d.sink.Heal(ctx, keep(), keep); err != nil {
		return abi.Errorf(abi.Fatal, "keeping rejected rows: %w", err)
	}
	d.dropLetters()
	d.kept = d.tally
	return nil
}

func (d *delivery) dropLetters() {
	d.letters = nil
	d.lettersHeld.Release()
}
