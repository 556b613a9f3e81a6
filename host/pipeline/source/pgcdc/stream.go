package pgcdc

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/pgconnect"
)

const (
	// statusEvery is how often the server is told the committed position, and asked for its own. That is
	// what moves the slot while the tables are quiet.
	statusEvery = time.Second
	// silence is how long a server may leave those questions unanswered.
	silence = 2 * time.Minute
)

// confirmation is the position up to which the server may forget.
type confirmation struct {
	lsn     atomic.Uint64
	changed chan struct{}
}

func (c *confirmation) init(at lsn) {
	c.changed = make(chan struct{}, 1)
	c.lsn.Store(uint64(at))
}

func (c *confirmation) raise(to lsn) {
	c.lsn.Store(uint64(to))
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

// Confirm implements source.Confirmer.
func (c *cdc) Confirm(committed source.Positions) {
	var stream streamPosition
	if json.Unmarshal([]byte(committed[streamName]), &stream) == nil {
		c.confirmed.raise(stream.LSN)
	}
}

// follow reads the stream until ctx ends.
func (c *cdc) follow(ctx context.Context, at *positions, out source.Output) error {
	changes, err := c.newApplier(at, out)
	if err != nil {
		return err
	}
	conn, err := c.replicate(ctx, at.stream)
	if err != nil {
		return err
	}
	defer pgconnect.Close(conn)
	// One deadline for the connection costs less than a context for each message.
	reading, stop := context.WithCancel(ctx)
	var waitingSince atomic.Int64
	var reporter sync.WaitGroup
	defer reporter.Wait()
	defer stop()
	reporter.Go(func() {
		c.keepConfirming(reading, conn, &waitingSince)
		_ = conn.Conn().SetDeadline(time.Now())
	})
	for {
		if conn.Frontend().ReadBufferLen() == 0 {
			if err := changes.mark(ctx); err != nil {
				return err
			}
			waitingSince.Store(time.Now().UnixNano())
		}
		message, err := conn.Frontend().Receive()
		if waitingSince.Store(0); ctx.Err() != nil {
			return ctx.Err()
		}
		switch m := message.(type) {
		case *pgproto3.CopyData:
			if err := changes.take(ctx, m.Data); err != nil {
				return err
			}
		case *pgproto3.ErrorResponse:
			err = pgconn.ErrorResponseToPgError(m)
		case *pgproto3.CopyDone, *pgproto3.CommandComplete:
			err = errors.New("the server has ended the stream")
		}
		if err != nil {
			return pgconnect.Explain("reading slot "+c.slot, err)
		}
	}
}

func (c *cdc) replicate(ctx context.Context, from streamPosition) (*pgconn.PgConn, error) {
	if _, err := c.freeSlot(ctx); err != nil {
		return nil, err
	}
	conn, err := connectForReplication(ctx, c.env)
	if err != nil {
		return nil, err
	}
	publication := strings.ReplaceAll(pgconnect.Quote(c.publication), "'", "''")
	err = pglogrepl.StartReplication(ctx, conn, pgconnect.Quote(c.slot), pglogrepl.LSN(from.LSN), pglogrepl.StartReplicationOptions{
		Mode: pglogrepl.LogicalReplication, PluginArgs: []string{"proto_version '1'", "publication_names '" + publication + "'"},
	})
	// Only now can no one else move the slot. The server would start after it without a word.
	if refusal := c.checkSlot(ctx, from); refusal != nil || err != nil {
		pgconnect.Close(conn)
		if refusal != nil {
			return nil, refusal
		}
		return nil, pgconnect.Explain("starting to read slot "+c.slot, err)
	}
	return conn, nil
}

// keepConfirming is the connection's only writer, and goes on while the reader waits for a slow sink. It
// returns when the connection is to be given up.
func (c *cdc) keepConfirming(ctx context.Context, conn *pgconn.PgConn, waitingSince *atomic.Int64) {
	defer context.AfterFunc(ctx, func() { _ = conn.Conn().SetDeadline(time.Now()) })()
	for {
		status := pglogrepl.StandbyStatusUpdate{WALWritePosition: pglogrepl.LSN(c.confirmed.lsn.Load()), ReplyRequested: true}
		since := waitingSince.Load()
		if pglogrepl.SendStandbyStatusUpdate(ctx, conn, status) != nil || since != 0 && time.Since(time.Unix(0, since)) > silence {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-c.confirmed.changed:
		case <-time.After(statusEvery):
		}
	}
}

// take handles one message of the replication protocol.
func (a *applier) take(ctx context.Context, data []byte) error {
	switch {
	case len(data) > 0 && data[0] == pglogrepl.PrimaryKeepaliveMessageByteID:
		alive, err := pglogrepl.ParsePrimaryKeepaliveMessage(data[1:])
		if err == nil && !a.inTransaction { // every commit before it has been sent
			a.reached = max(a.reached, lsn(alive.ServerWALEnd))
		}
		return garbled(err)
	case len(data) > 0 && data[0] == pglogrepl.XLogDataByteID:
		message, err := parseMessage(data[1:])
		if err != nil {
			return garbled(err)
		}
		return a.handle(ctx, message, len(data))
	}
	return nil
}

func garbled(err error) error {
	if err == nil {
		return nil
	}
	return abi.Errorf(abi.BadData, "the server has sent a message that is not pgoutput: %w", err)
}
