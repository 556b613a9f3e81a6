package outlet

import (
	"context"
	"errors"
	"hash/maphash"
	"reflect"
	"sync"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/abi/batch"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/journal"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/sink"
	"github.com/sinkhost/sinkhost/host/sink/coordinator"
	"github.com/sinkhost/sinkhost/internal/badrow"
)

// Outlet is one table's open sink. Write and Reject may be called by many tasks at once, and Commit
// beside them; any other method needs the outlet to itself. After an error it can only be closed.
type Outlet struct {
	target  *Target
	table   source.Table
	several bool
	sink    *sink.Sink
	lanes   []*lane
	seed    maphash.Seed
	streams quota.Hold
	// coordinator is nil in local mode. It is stale once the columns are not those that it was opened with.
	coordinator *coordinator.Coordinator
	stale       bool

	// metadata, letters and tally are those of the open checkpoint.
	metadata [][]byte
	mu       sync.Mutex
	letters  [][]byte
	tally    sink.Tally
	held     quota.Hold
}

// Finish completes the prepared commit of a table's sink, if it has one.
func (t *Target) Finish(ctx context.Context, table source.Table, several bool) error {
	s, err := t.resolve(ctx, table, several)
	if err == nil {
		err = s.Attach(ctx)
	}
	if err != nil {
		return err
	}
	c, err := coordinator.Open(ctx, s)
	if err == nil {
		c.Close(ctx)
	}
	return err
}

// Open starts the writers and the coordinator of a table's sink, which has no prepared commit. What
// earlier runs have staged there is rolled back, since their rows are read again.
func (t *Target) Open(ctx context.Context, table source.Table, several bool) (_ *Outlet, err error) {
	account := t.Tenant.Account
	o := &Outlet{target: t, several: several, seed: maphash.MakeSeed(), streams: account.Hold(quota.Streams), held: account.Hold(quota.Memory)}
	defer func() {
		if err != nil {
			o.Close(ctx)
		}
	}()
	if err := o.streams.Set(ctx, int64(t.Writers+1)); err != nil {
		return nil, err
	}
	if err := o.attach(ctx, table); err != nil {
		return nil, err
	}
	if _, err := o.sink.Timeline.RollBackAll(ctx); err != nil {
		return nil, err
	}
	// The writers come first, so that a target that does not fit is refused before anything is made there.
	if err := o.openLanes(ctx); err != nil {
		return nil, err
	}
	return o, o.coordinate(ctx)
}

func (o *Outlet) attach(ctx context.Context, table source.Table) error {
	s, err := o.target.resolve(ctx, table, o.several)
	if err != nil {
		return err
	}
	o.table, o.sink = table, s
	return s.Attach(ctx)
}

// own returns the sink for one more stream, which needs its own handle on the timeline.
func (o *Outlet) own() *sink.Sink {
	s := *o.sink
	s.Timeline = s.Host.Journal.Timeline(s.Timeline.ID)
	return &s
}

func (o *Outlet) coordinate(ctx context.Context) (err error) {
	if o.coordinator != nil {
		o.coordinator.Close(ctx)
	}
	if o.coordinator, o.stale = nil, false; o.sink.Options.Mode == abi.Coordinated {
		o.coordinator, err = coordinator.Open(ctx, o.own())
	}
	return err
}

func (o *Outlet) openLanes(ctx context.Context) error {
	for range o.target.Writers {
		l, err := openLane(ctx, o.own(), o.target.compact)
		if err != nil {
			return err
		}
		o.lanes = append(o.lanes, l)
	}
	return nil
}

func (o *Outlet) closeLanes(ctx context.Context) {
	for _, l := range o.lanes {
		l.close(ctx)
	}
	o.lanes = nil
}

// Close rolls back the rows since the last Seal.
func (o *Outlet) Close(ctx context.Context) {
	if o.closeLanes(ctx); o.coordinator != nil {
		o.coordinator.Close(ctx)
	}
	o.streams.Release()
	o.held.Release()
}

// Table returns the table, with the columns that it has now.
func (o *Outlet) Table() source.Table { return o.table }

// Timeline returns the sink's.
func (o *Outlet) Timeline() *journal.Timeline { return o.sink.Timeline }

// recordSchema is that of a dead letter that never was a row.
var recordSchema = &batch.Schema{Columns: []batch.Field{batch.Col("record", batch.Bytea)}}

// Refusal returns the error with which a record that is no row stops the pipeline, or nil if it can be set aside.
func (o *Outlet) Refusal(reason error) error {
	if o.sink.Options.DeadLetters {
		return nil
	}
	return abi.Errorf(abi.BadData, "%w; to set such records aside, give the sink on_error = dead-letter", reason)
}

// Reject sets a record aside, with the next checkpoint.
func (o *Outlet) Reject(ctx context.Context, record []byte, reason error) error {
	rows := batch.NewBuilder(recordSchema)
	rows.AppendOp(batch.Insert)
	rows.Column(0).AppendBytes(record)
	o.mu.Lock()
	defer o.mu.Unlock()
	letter, err := o.sink.SetAside(badrow.Row{Row: rows.Batch().Row(0), Reason: reason.Error()}, &o.tally)
	if err == nil {
		err = errors.Join(o.held.Set(ctx, o.held.Size()+int64(len(letter))), o.sink.Keep(ctx, letter))
	}
	o.letters = append(o.letters, letter)
	return err
}

// Admit returns the part of an alteration that the sink is to get, or why it cannot take it.
func (o *Outlet) Admit(change abi.Alteration) (abi.Alteration, error) {
	change.Truncate = change.Truncate && !o.target.dropDeletes
	err := o.sink.Lacks(change.Needs()...)
	switch {
	case change.Truncate && err == nil && o.sink.Spec.Type == abi.AppendOnly:
		err = errors.New("it is append-only")
	case len(change.Add)+len(change.Drop) > 0 && !o.target.followColumns:
		err = errors.New("auto.schema.change is false")
	case err == nil:
		return change, nil
	}
	remedy := "make the target fit, and start over with a reset"
	if change.Truncate {
		remedy = "to go on without it, give the source on_truncate = ignore"
	}
	return change, abi.Errorf(abi.TargetMismatch, "the source had %s on %s, which the sink cannot follow: %w; %s", change, o.table, err, remedy)
}

// Alter ends the epoch for this table's writers, gives the next to an admitted alteration, and goes on
// with the new columns. The caller goes on with an epoch above those two, and commits them all together.
func (o *Outlet) Alter(ctx context.Context, epoch uint64, schema batch.Schema, change abi.Alteration) error {
	if err := o.endEpoch(ctx, epoch); err != nil {
		return err
	}
	if len(change.Needs()) > 0 {
		metadata, err := o.lanes[0].writer.Alter(ctx, epoch+1, change)
		if err != nil {
			return err
		}
		o.metadata = append(o.metadata, metadata)
		o.sink.Log.Info("following the source", "change", change.String())
	}
	if reflect.DeepEqual(schema, o.table.Schema) {
		return nil
	}
	table := o.table
	table.Schema, o.stale = schema, true
	o.closeLanes(ctx)
	if err := o.attach(ctx, table); err != nil {
		return err
	}
	return o.openLanes(ctx)
}

func (o *Outlet) endEpoch(ctx context.Context, epoch uint64) error {
	metadata, errs := make([][]byte, len(o.lanes)), make([]error, len(o.lanes))
	var sealing sync.WaitGroup
	for i, l := range o.lanes {
		sealing.Go(func() { metadata[i], errs[i] = l.checkpoint(ctx, epoch) })
	}
	sealing.Wait()
	o.metadata = append(o.metadata, metadata...)
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// Sealed is an outlet's part of a checkpoint.
type Sealed struct {
	outlet   *Outlet
	sink     *sink.Sink
	metadata [][]byte
	letters  [][]byte
}

// Seal has the writers stage their rows, or in local mode deliver them.
func (o *Outlet) Seal(ctx context.Context, epoch uint64) (*Sealed, error) {
	err := o.endEpoch(ctx, epoch)
	s := &Sealed{outlet: o, sink: o.sink, metadata: o.metadata, letters: o.letters}
	o.metadata, o.letters, o.tally = nil, nil, sink.Tally{}
	o.held.Release()
	return s, err
}

// Join adds the part to a checkpoint, once the one before is committed, and reports whether it needs a Commit.
func (s *Sealed) Join(ctx context.Context, c *journal.Checkpoint) (staged bool, err error) {
	o := s.outlet
	if len(s.letters) > 0 {
		c.Letters[o.sink.Timeline] = s.letters
	}
	if o.stale {
		err = o.coordinate(ctx)
	}
	if err != nil || o.coordinator == nil {
		return false, err
	}
	select {
	case <-o.coordinator.Changed():
		o.coordinator.Prepare(ctx)
	default:
	}
	decision, err := o.coordinator.Decide(s.metadata)
	if staged = len(decision.Stages) > 0; staged {
		c.Commits = append(c.Commits, decision)
	}
	return staged, err
}

// Commit publishes the part of a checkpoint that the journal has prepared.
func (s *Sealed) Commit(ctx context.Context, epoch uint64) error {
	return s.outlet.coordinator.Commit(ctx, epoch, s.metadata)
}

// Sweep removes a part that the journal has rolled back from the target. What it cannot, the next run does.
func (s *Sealed) Sweep(ctx context.Context) {
	if err := s.sink.Sweep(ctx); err != nil {
		s.sink.Log.Warn("cannot clean up staging yet", "error", err)
	}
}
