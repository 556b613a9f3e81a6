package session

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkhost/sinkhost/abi"
)

const (
	// flushSize is how many bytes of queued statements are sent without waiting for more.
	flushSize = 64 << 10
	// maxQueued bounds the replies that wait to be read.
	maxQueued = 1024
)

var binaryFormat = []int16{1}

// Tx is an open transaction, valid during one run of Transact's work. Its errors have a kind.
type Tx struct {
	session *Session
	ctx     context.Context

	pipeline *pgconn.Pipeline
	queued   []request
	unsent   int
	err      error
}

// request is a message whose reply has not been read.
type request struct {
	prepares string
	onRow    func(values [][]byte)
}

// Quote returns names as a dotted SQL identifier.
func Quote(names ...string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ".")
}

// Context returns the context of the call that the transaction serves.
func (tx *Tx) Context() context.Context { return tx.ctx }

// Queue sends a statement without waiting for it; Wait reports how it went. Parameters and results
// are in binary format. The parameters are copied. onRow may be nil, and must not keep the values.
func (tx *Tx) Queue(sql string, params [][]byte, onRow func(values [][]byte)) {
	tx.queue(sql, params, binaryFormat, onRow)
}

func (tx *Tx) queue(sql string, params [][]byte, format []int16, onRow func([][]byte)) {
	if !tx.start() {
		return
	}
	s := tx.session
	name, ok := s.prepared[sql]
	if !ok {
		s.names++
		name = "s" + strconv.Itoa(s.names)
		s.prepared[sql] = name
		tx.pipeline.SendPrepare(name, sql, nil)
		tx.queued = append(tx.queued, request{prepares: sql})
	}
	tx.pipeline.SendQueryPrepared(name, params, format, format)
	tx.queued = append(tx.queued, request{onRow: onRow})
	for _, p := range params {
		tx.unsent += len(p)
	}
	switch {
	case len(tx.queued) >= maxQueued:
		tx.err = tx.Wait()
	case tx.unsent >= flushSize:
		tx.unsent, tx.err = 0, s.classify(tx.pipeline.Flush())
	}
}

// QueueParse has a statement parsed but not run. That takes the locks which the statement would,
// until the transaction ends, and needs no privilege on its tables.
func (tx *Tx) QueueParse(sql string) {
	if tx.start() {
		tx.pipeline.SendPrepare("", sql, nil)
		tx.queued = append(tx.queued, request{})
	}
}

func (tx *Tx) start() bool {
	if tx.err == nil && tx.pipeline == nil {
		tx.pipeline = tx.session.conn.StartPipeline(tx.ctx)
	}
	return tx.err == nil
}

// Wait reads the replies to all queued statements and returns the first failure. The statements
// after that one did not run.
func (tx *Tx) Wait() error {
	failure, pipeline, queued := tx.err, tx.pipeline, tx.queued
	tx.err, tx.pipeline, tx.queued, tx.unsent = nil, nil, tx.queued[:0], 0
	if pipeline == nil {
		return failure
	}
	err := pipeline.Sync()
	for _, r := range queued {
		if err == nil {
			err = readReply(pipeline, r.onRow)
		}
		if err != nil && r.prepares != "" {
			delete(tx.session.prepared, r.prepares)
		}
	}
	if closing := pipeline.Close(); err == nil {
		err = closing
	}
	if failure != nil {
		return failure
	}
	return tx.session.classify(err)
}

func readReply(pipeline *pgconn.Pipeline, onRow func([][]byte)) error {
	reply, err := pipeline.GetResults()
	rows, ok := reply.(*pgconn.ResultReader)
	if err != nil || !ok {
		return err
	}
	for onRow != nil && rows.NextRow() {
		onRow(rows.Values())
	}
	_, err = rows.Close()
	return err
}

// Query runs a statement, after those that are queued, with parameters and results as text. NULL
// reads as "".
func (tx *Tx) Query(sql string, args ...string) ([][]string, error) {
	params := make([][]byte, len(args))
	for i, arg := range args {
		params[i] = append([]byte{}, arg...)
	}
	var rows [][]string
	tx.queue(sql, params, nil, func(values [][]byte) {
		row := make([]string, len(values))
		for i, v := range values {
			row[i] = string(v)
		}
		rows = append(rows, row)
	})
	err := tx.Wait()
	return rows, err
}

// Exec runs one or more statements, after those that are queued, and does not keep them prepared.
func (tx *Tx) Exec(sql string) error {
	if err := tx.Wait(); err != nil {
		return err
	}
	return tx.session.classify(tx.session.conn.Exec(tx.ctx, sql).Close())
}

// Try runs work and waits for what it queued. If that fails, it is undone and the transaction can
// go on, unless the error is Retryable.
func (tx *Tx) Try(work func() error) error {
	if err := tx.Wait(); err != nil {
		return abi.Errorf(abi.Retryable, "%w", err)
	}
	tx.Queue("SAVEPOINT try", nil, nil)
	err := work()
	if err == nil {
		tx.Queue("RELEASE try", nil, nil)
	}
	if unfinished := tx.Wait(); err == nil {
		err = unfinished
	}
	if err == nil || abi.KindOf(err) == abi.Retryable {
		return err
	}
	if undoing := tx.Exec("ROLLBACK TO try; RELEASE try"); undoing != nil {
		return abi.Errorf(abi.Retryable, "%w", errors.Join(err, undoing))
	}
	return err
}

// Grew notes that queued statements write some rows. Now and then it has the server plan anew,
// since a plan that reads a whole table because it was nearly empty would be kept as it grows.
func (tx *Tx) Grew(rows int) {
	s := tx.session
	if s.written += rows; s.written >= s.replanAt {
		s.replanAt = s.written + min(max(s.written, 256), 1<<20)
		tx.Queue("DISCARD PLANS", nil, nil)
	}
}
