package journal

import (
	"context"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/randomid"
)

// Identity is what makes two streams belong to the same sink.
type Identity struct {
	Tenant   string `json:"tenant"`
	Database string `json:"database"`
	Name     string `json:"name"`
	ID       uint32 `json:"id"`
	// Feed marks the side timeline through which the sink's dead letters are fed back.
	Feed bool `json:"feed,omitempty"`
}

// Timeline is one stream's handle on a sink's part of the journal.
type Timeline struct {
	// ID is random, so that fresh state never mistakes old markers at a target for its own.
	ID      string
	journal *Journal
	// seen is what Coordination last read, when the journal's count of handovers was seenAt-1.
	seen   Coordination
	seenAt uint64
}

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Attached returns the sink's timeline if it has one and is defined so, or else nil.
func (j *Journal) Attached(ctx context.Context, sink Identity, definition []byte) (tl *Timeline, err error) {
	err = j.transact(ctx, func(t *txn) error {
		if id := ""; t.one(`SELECT timeline FROM sinkhost_sinks
			WHERE tenant = $1 AND db_name = $2 AND sink_name = $3 AND sink_id = $4 AND feed = $5 AND definition = $6`,
			args(sink.Tenant, sink.Database, sink.Name, int64(sink.ID), flag(sink.Feed), definition), &id) {
			tl = j.Timeline(id)
		}
		return nil
	})
	return tl, err
}

// Attach returns the sink's timeline, which it starts if need be, and records how the sink is
// defined now.
func (j *Journal) Attach(ctx context.Context, sink Identity, definition []byte) (*Timeline, error) {
	tl := &Timeline{journal: j}
	err := j.transact(ctx, func(t *txn) error {
		t.one(`INSERT INTO sinkhost_sinks (tenant, db_name, sink_name, sink_id, feed, definition, timeline)
			VALUES ($1, $2, $3, $4, $5, $6, $7)
			ON CONFLICT (tenant, db_name, sink_name, sink_id, feed) DO UPDATE SET definition = excluded.definition RETURNING timeline`,
			args(sink.Tenant, sink.Database, sink.Name, int64(sink.ID), flag(sink.Feed), definition, randomid.New()), &tl.ID)
		return nil
	})
	return tl, err
}

// Status is where a timeline stands.
type Status struct {
	// LastCommitted is nil before the first commit.
	LastCommitted *uint64
	Coordination
}

// Coordination says who coordinates a sink.
type Coordination struct {
	// Coordinated says that a living host has a coordinator stream open.
	Coordinated bool
	// Generation is 0 if the sink never had a coordinator.
	Generation uint64
}

var errForgotten = abi.Errorf(abi.Fenced, "an operator has made the journal forget this sink; open it again")

// Status reads where the timeline stands.
func (tl *Timeline) Status(ctx context.Context) (Status, error) {
	var status Status
	var last epochColumn
	err := tl.journal.transact(ctx, func(t *txn) error {
		if !t.one(`SELECT last_committed, generation, coalesce(coordinator IN `+tl.journal.liveHosts()+`, false)
			FROM sinkhost_sinks WHERE timeline = $1`, args(tl.ID), &last, &status.Generation, &status.Coordinated) {
			return errForgotten
		}
		return nil
	})
	status.LastCommitted = last.pointer()
	return status, err
}

// Coordination is asked at every checkpoint of every writer, idle ones too. Unless the journal is
// shared only this process can change the answer, and so it is read again only after a handover.
func (tl *Timeline) Coordination(ctx context.Context) (Coordination, error) {
	if now := tl.journal.handovers.Load() + 1; tl.journal.dialect.shared || tl.seenAt != now {
		status, err := tl.Status(ctx)
		if err != nil {
			return Coordination{}, err
		}
		tl.seen, tl.seenAt = status.Coordination, now
	}
	return tl.seen, nil
}

// Coordinate makes the caller the sink's coordinator, with a generation above all earlier ones.
func (tl *Timeline) Coordinate(ctx context.Context) (generation uint64, err error) {
	defer tl.journal.handovers.Add(1)
	err = tl.journal.transact(ctx, func(t *txn) error {
		if !t.one(`UPDATE sinkhost_sinks SET generation = generation + 1, coordinator = $2 WHERE timeline = $1
			RETURNING generation`, args(tl.ID, tl.journal.host), &generation) {
			return errForgotten
		}
		return nil
	})
	return generation, err
}

// Resign records that the generation's coordinator stream has ended.
func (tl *Timeline) Resign(ctx context.Context, generation uint64) error {
	defer tl.journal.handovers.Add(1)
	return tl.journal.exec(ctx, `UPDATE sinkhost_sinks SET coordinator = NULL WHERE timeline = $1 AND generation = $2`, tl.ID, int64(generation))
}

// head is a timeline's row, locked until the transaction ends. Whatever decides on a commit takes
// it first.
type head struct {
	generation uint64
	last       epochColumn
	commits    int64
}

func (tl *Timeline) lockHead(t *txn) (h head, err error) {
	if !t.one(`SELECT generation, last_committed, commits FROM sinkhost_sinks WHERE timeline = $1`+tl.journal.dialect.lockRow,
		args(tl.ID), &h.generation, &h.last, &h.commits) {
		return h, errForgotten
	}
	return h, nil
}

// passed reports whether the epoch is at or below the last committed one.
func (h head) passed(epoch uint64) bool { return h.last.set && epoch <= h.last.value }
