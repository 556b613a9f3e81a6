package risingwave

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/pipeline/source"
	"github.com/sinkhost/sinkhost/host/pipeline/source/pgconnect"
)

const (
	// An epoch counts milliseconds from 2021-04-01, above its lowest bits.
	epochZero  = 1_617_235_200_000
	epochShift = 16
	// statementTimeout ends the wait for a server that is connected and does not answer.
	statementTimeout = 5 * time.Minute
)

// errCursorAged says that the server has dropped a cursor that saw no change for a whole retention.
var errCursorAged = errors.New("the cursor is older than the subscription's retention")

// session is one connection, and with it one of the server's frontends.
type session struct {
	env                         *source.Env
	conn                        *pgconn.PgConn
	schema, table, subscription string
}

func connect(ctx context.Context, env *source.Env) (_ *session, err error) {
	p := env.Properties
	s := &session{env: env, schema: p["schema.name"], table: p["table.name"], subscription: cmp.Or(p["subscription.name"], ownSubscription(env))}
	if strings.ContainsRune(s.schema+s.table+s.subscription, 0) {
		return nil, abi.Errorf(abi.InvalidConfig, "the source's schema.name, table.name and subscription.name cannot have a zero byte")
	} else if s.conn, err = pgconnect.Connect(ctx, env, nil); err != nil {
		return nil, err
	}
	// Other zones have had offsets with seconds, which the server does not write. And only a snapshot
	// of durable rows lines up with the changes.
	for _, setting := range []string{"SET timezone = 'UTC'", "SET visibility_mode = 'checkpoint'"} {
		if _, err := s.query(ctx, "setting up the session", setting); err != nil {
			s.close()
			return nil, err
		}
	}
	return s, nil
}

func (s *session) close() { pgconnect.Close(s.conn) }

func literal(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

// query returns rows by the names of their columns, since the catalog's differ between releases.
func (s *session) query(ctx context.Context, doing, sql string) (rows []map[string]string, err error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	results, err := s.conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return nil, explain(doing, err)
	}
	for _, result := range results {
		for _, values := range result.Rows {
			row := map[string]string{}
			for i, field := range result.FieldDescriptions[:min(len(values), len(result.FieldDescriptions))] {
				row[field.Name] = string(values[i])
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// explain goes by an error's text, because RisingWave gives nearly all of them the same SQLSTATE,
// those of a cluster that is recovering too.
func explain(doing string, err error) error {
	failure, fromServer := errors.AsType[*pgconn.PgError](err)
	if !fromServer || failure.Code != "XX000" {
		return pgconnect.Explain(doing, err)
	}
	text := strings.Join(strings.Fields(failure.Message), " ")
	says := func(words string) bool { return strings.Contains(strings.ToLower(text), words) }
	switch {
	case says("rw_timestamp is too small") || says("may have been recycled"):
		return abi.Errorf(abi.TargetMismatch, "%s: the subscription's retention has passed, and changes that were not read may be gone. %s", doing, goOn)
	case says("exceeded its maximum lifetime"):
		return errCursorAged
	case says("permission denied") || says("catalog error") && !says("rw_timestamp is too large") || says("sql parser error") || says("not supported"):
		return abi.Errorf(abi.TargetMismatch, "%s: %s", doing, text)
	}
	return abi.Errorf(abi.Retryable, "%s: %s", doing, text)
}

// declare opens the cursor at a time, or at a snapshot if that is 0.
func (s *session) declare(ctx context.Context, since int64) error {
	doing, from := "starting the snapshot", "FULL"
	if since != 0 {
		doing, from = "reading the changes since "+time.UnixMilli(since).UTC().Format(time.RFC3339Nano), fmt.Sprint("SINCE ", since)
	}
	_, err := s.query(ctx, doing, "DECLARE changes SUBSCRIPTION CURSOR FOR "+pgconnect.Quote(s.schema, s.subscription)+" "+from)
	return err
}

// durable returns the time of the table's last durable epoch, as the cluster's meta node knows it. No
// snapshot that was begun is later, and no change that is still to come is as early.
func (s *session) durable(ctx context.Context, table int64) (int64, error) {
	const doing = "asking for the table's last epoch"
	rows, err := s.query(ctx, doing, fmt.Sprint("SELECT committed_epoch FROM rw_catalog.rw_hummock_snapshot WHERE table_id = ", table))
	if err != nil {
		return 0, err
	} else if len(rows) == 1 {
		if epoch, err := strconv.ParseInt(rows[0]["committed_epoch"], 10, 64); err == nil && epoch > 0 {
			return epochZero + epoch>>epochShift, nil
		}
	}
	return 0, abi.Errorf(abi.Retryable, "%s: it has none yet, or has been dropped", doing)
}

// flush returns once all earlier writes are durable, and this session's frontend knows every epoch
// that was durable before.
func (s *session) flush(ctx context.Context) error {
	_, err := s.query(ctx, "waiting for a checkpoint", "FLUSH")
	return err
}

// now returns the position after all that has been written.
func (s *session) now(ctx context.Context, table int64) (int64, error) {
	if err := s.flush(ctx); err != nil {
		return 0, err
	}
	last, err := s.durable(ctx, table)
	return last + 1, err
}
