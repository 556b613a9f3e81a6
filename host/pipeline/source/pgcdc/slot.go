package pgcdc

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/pgconnect"
)

const (
	pollEvery = 50 * time.Millisecond
	// patience is how long a wait lasts before it is logged, or for a slot before it is given up.
	patience = 5 * time.Second
)

// checkServer also shows that the role may replicate.
func (c *cdc) checkServer(ctx context.Context, stream streamPosition) error {
	found, err := c.control.one(ctx, "looking at the server", `SELECT current_setting('server_version_num'), current_setting('wal_level'), pg_is_in_recovery(),
		'postgres:' || extract(epoch FROM pg_postmaster_start_time()) || '/' || oid || '/' FROM pg_database WHERE datname = current_database()`)
	switch c.place = found.text(3); {
	case err != nil:
		return err
	case found.number(0) < 130000:
		return mismatch("postgres-cdc needs Postgres 13 or later")
	case found.yes(2):
		return mismatch("the source is a standby, and postgres-cdc reads from a primary")
	case found.text(1) != "logical":
		return mismatch("the source's wal_level is %s; run ALTER SYSTEM SET wal_level = logical, and restart the server", found.text(1))
	}
	conn, err := connectForReplication(ctx, c.env)
	if err != nil {
		return err
	}
	defer pgconnect.Close(conn)
	identity, err := pglogrepl.IdentifySystem(ctx, conn)
	if c.system = identity.SystemID; err == nil && stream.LSN != 0 && stream.System != c.system {
		return mismatch("the source is another server than the one that the pipeline has read; %s", startOver)
	}
	return pgconnect.Explain("identifying the server", err)
}

type slot struct {
	// end is that of the log.
	confirmed, end lsn
	// holder is the process that uses it, if any, and ours says that this pipeline started that.
	holder     string
	ours       bool
	fits, lost bool
}

func (c *cdc) findSlot(ctx context.Context) (*slot, error) {
	found, err := c.control.one(ctx, "looking at slot "+c.slot, `
		SELECT confirmed_flush_lsn, active_pid, (SELECT application_name = $2 FROM pg_stat_activity WHERE pid = active_pid),
			plugin = 'pgoutput' AND database = current_database() AND NOT temporary, wal_status = 'lost', `+flushedLSN+`
		FROM pg_replication_slots WHERE slot_name = $1`, c.slot, pgconnect.ApplicationName(c.env))
	if found == nil {
		return nil, err
	}
	return &slot{found.lsn(0), found.lsn(5), found.text(1), found.yes(2), found.yes(3), found.yes(4)}, err
}

// checkSlot refuses a slot that cannot give every change from the position on. Trying again would not help.
func (c *cdc) checkSlot(ctx context.Context, stream streamPosition) error {
	s, err := c.findSlot(ctx)
	switch started := stream.LSN != 0; {
	case err != nil || s == nil && !started:
		return err
	case s == nil:
		return mismatch("slot %s is gone, and with it the changes since %s; %s", c.slot, stream.LSN, startOver)
	case !s.fits:
		return mismatch("slot %s is not a lasting slot of this database with the plugin pgoutput; name another in slot.name", c.slot)
	case s.lost:
		return mismatch("the server has removed log that slot %s needs, since max_slot_wal_keep_size was reached; drop it if you have named it, and %s", c.slot, startOver)
	case !started && s.holder != "" && !s.ours:
		return mismatch("slot %s is in use by process %s, and a pipeline needs one of its own", c.slot, s.holder)
	case stream.LSN > s.end:
		return mismatch("the source's log ends before the pipeline's position %s, as after a restore from a backup; %s", stream.LSN, startOver)
	case started && s.confirmed > stream.LSN:
		return mismatch("slot %s is ahead of the pipeline: it is at %s, and the last checkpoint at %s, so the changes between are lost to it; %s, or go on without them with reset-offsets stream=%[2]s",
			c.slot, s.confirmed, stream.LSN, startOver)
	}
	return nil
}

// freeSlot ends the session of an earlier run, which the server may not have noticed to be gone.
func (c *cdc) freeSlot(ctx context.Context) (*slot, error) {
	for deadline := time.Now().Add(patience); ; {
		s, err := c.findSlot(ctx)
		if err != nil || s == nil || s.holder == "" {
			return s, err
		} else if time.Now().After(deadline) {
			return nil, abi.Errorf(abi.Retryable, "slot %s is in use by process %s", c.slot, s.holder)
		}
		if s.ours {
			_, _ = c.control.query(ctx, "", `SELECT pg_terminate_backend($1)`, s.holder) // or else it times out
		}
		if err := quota.Wait(ctx, pollEvery); err != nil {
			return nil, err
		}
	}
}

// prepare makes whatever the positions do not know yet: the publication, then the slot, then the tables' layouts.
func (c *cdc) prepare(ctx context.Context, at *positions) error {
	statements, seen, err := c.checkPublication(ctx, at)
	for _, statement := range statements {
		if _, err = c.control.query(ctx, "publishing the tables", statement); err == nil {
			_, seen, err = c.checkPublication(ctx, at)
		}
	}
	if err == nil && len(seen) > 0 {
		err = c.env.Store.Initialize(ctx, seen)
	}
	for _, t := range c.tables {
		if err == nil && at.published[t.String()]+seen[publishedPrefix+t.String()] == "" {
			err = mismatch("table %s cannot be published beside a table that it is a partition of; name only one of them", t)
		}
	}
	if err == nil && at.stream.LSN == 0 {
		err = c.startStream(ctx, at)
	}
	if err != nil || !slices.ContainsFunc(c.tables, func(t *table) bool { return at.tables[t.String()] == nil }) {
		return err
	}
	if c.env.Sink.Snapshot {
		if err := c.outwait(ctx); err != nil {
			return err
		}
	}
	fresh := source.Positions{}
	for _, t := range c.tables {
		if at.tables[t.String()] == nil {
			at.tables[t.String()], fresh[layoutPrefix+t.String()] = &t.layout, encode(t.layout)
		}
	}
	return c.env.Store.Initialize(ctx, fresh)
}

func (c *cdc) startStream(ctx context.Context, at *positions) error {
	s, err := c.freeSlot(ctx)
	if err != nil {
		return err
	}
	at.stream = streamPosition{System: c.system, Slot: c.slot}
	switch {
	case s == nil:
		defer c.warnIfSlow()()
		created, err := c.control.one(ctx, "creating slot "+c.slot, `SELECT lsn FROM pg_create_logical_replication_slot($1, 'pgoutput')`, c.slot)
		if at.stream.LSN = created.lsn(0); err != nil {
			return err
		}
		c.env.Log.Info("created a replication slot", "slot", c.slot)
	case c.env.Sink.Snapshot:
		// The snapshot has what the slot holds, which may be from before there was a publication.
		if err = c.outwait(ctx); err == nil {
			at.stream.LSN, err = c.control.lsn(ctx, flushedLSN)
		}
	default:
		at.stream.LSN = s.confirmed
	}
	if err != nil {
		return err
	}
	c.confirmed.raise(at.stream.LSN)
	return c.env.Store.Initialize(ctx, source.Positions{streamName: encode(at.stream)})
}

// outwait returns once every transaction that is running now has ended. Such a one may be missing from
// the stream, in whole or in part, and so must be visible to each split.
func (c *cdc) outwait(ctx context.Context) error {
	const doing = "waiting for older transactions"
	defer c.warnIfSlow()()
	now, err := c.control.one(ctx, doing, `SELECT pg_current_xact_id()`)
	for err == nil {
		var passed row
		if passed, err = c.control.one(ctx, doing, `SELECT pg_snapshot_xmin(pg_current_snapshot()) > $1::xid8`, now.text(0)); err != nil || passed.yes(0) {
			break
		}
		err = quota.Wait(ctx, pollEvery)
	}
	return err
}

func (c *cdc) warnIfSlow() (done func() bool) {
	return time.AfterFunc(patience, func() {
		c.env.Log.Warn("waiting for the transactions that were open at the source when the pipeline began; pg_stat_activity lists them")
	}).Stop
}

// release drops the slot and the publication that have the pipeline's own name.
func release(ctx context.Context, env *source.Env, _ source.Positions) (err error) {
	c := &cdc{env: env, control: &session{env: env}}
	defer c.Close()
	if c.config, err = readConfig(env); err != nil {
		return err
	}
	if c.slot != c.own {
		env.Log.Warn("the slot is not the pipeline's own, and stays; the server keeps its log until it is read or dropped", "slot", c.slot)
	}
	c.slot = c.own
	s, err := c.freeSlot(ctx)
	if s != nil {
		_, err = c.control.query(ctx, "dropping slot "+c.slot, `SELECT pg_drop_replication_slot($1)`, c.slot)
	}
	if err == nil {
		_, err = c.control.query(ctx, "dropping publication "+c.own, "DROP PUBLICATION IF EXISTS "+pgconnect.Quote(c.own))
	}
	return err
}
