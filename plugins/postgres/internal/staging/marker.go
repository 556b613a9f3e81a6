package staging

import (
	"fmt"
	"strconv"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/postgres/internal/session"
)

// marker is a timeline's row in the commits table.
type marker struct {
	// committed is whether the timeline has a commit, which the rest describes.
	committed       bool
	epoch           uint64
	stages, attempt string
}

// sessionName, followed by a generation, is the application name of a coordinator's transaction.
func (a Area) sessionName() string { return "sinkhost " + a.Timeline + " " }

// claim locks the timeline's marker for a coordinator and raises its generation.
func (a Area) claim(tx *session.Tx, generation uint64) (marker, error) {
	own := strconv.FormatUint(generation, 10)
	tx.Queue("SELECT set_config('application_name', $1, true)", [][]byte{[]byte(a.sessionName() + own)}, nil)
	rows, err := tx.Query(`INSERT INTO `+a.commits()+` AS m (timeline, format, generation) VALUES ($1, $2, $3)
		ON CONFLICT (timeline) DO UPDATE SET generation = greatest(m.generation, EXCLUDED.generation)
		RETURNING format::text, generation::text, epoch::text, stages, attempt`, a.Timeline, strconv.Itoa(format), own)
	switch {
	case err != nil:
		return marker{}, err
	case len(rows) != 1 || rows[0][0] != strconv.Itoa(format):
		return marker{}, fmt.Errorf("the marker of timeline %s in %s is not of format %d; use the connector that wrote it", a.Timeline, a.commits(), format)
	case rows[0][1] != own:
		return marker{}, abi.Errorf(abi.Fenced, "a coordinator of generation %s has replaced this one of generation %s", rows[0][1], own)
	case rows[0][2] == "":
		return marker{}, nil
	}
	epoch, err := strconv.ParseUint(rows[0][2], 10, 64)
	return marker{committed: true, epoch: epoch, stages: rows[0][3], attempt: rows[0][4]}, err
}

func (a Area) move(tx *session.Tx, to marker) error {
	rows, err := tx.Query("UPDATE "+a.commits()+" SET epoch = $2, stages = $3, attempt = $4 WHERE timeline = $1 RETURNING 1",
		a.Timeline, strconv.FormatUint(to.epoch, 10), to.stages, to.attempt)
	if err == nil && len(rows) != 1 {
		return fmt.Errorf("the marker of timeline %s in %s cannot be updated", a.Timeline, a.commits())
	}
	return err
}

// Fence makes a coordinator the only one of its timeline that can commit.
//
// An older one that is in a transaction gets a moment to finish. Then its session is ended, because
// the server's idle timeout does not cover a client that was paused in the middle of a statement.
func (a Area) Fence(tx *session.Tx, generation uint64) error {
	const rounds = 30
	for round := 1; ; round++ {
		err := tx.Try(func() error {
			tx.Queue("SET LOCAL lock_timeout = '1s'", nil, nil)
			_, err := a.claim(tx, generation)
			if session.Code(err) == "55P03" {
				return abi.Errorf(abi.Fatal, "%w", err) // so that Try undoes it
			}
			return err
		})
		if session.Code(err) != "55P03" {
			return err
		}
		if round == rounds {
			return abi.Errorf(abi.Retryable, "another session keeps the marker of timeline %s in %s locked: %w", a.Timeline, a.commits(), err)
		}
		// One that waits for a standby to confirm its commit must be left to finish.
		err = tx.Try(func() error {
			tx.Queue("SELECT pg_stat_clear_snapshot()", nil, nil)
			_, err := tx.Query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
				WHERE datname = current_database() AND usename = session_user AND wait_event IS DISTINCT FROM 'SyncRep'
				AND starts_with(application_name, $1) AND substring(application_name FROM ' (\d+)$')::numeric < $2`,
				a.sessionName(), strconv.FormatUint(generation, 10))
			return err
		})
		if abi.KindOf(err) == abi.Retryable {
			return err
		}
	}
}

// Abort removes staged pieces. A generation of 0 neither fences nor is fenced.
func (a Area) Abort(tx *session.Tx, generation uint64, abort abi.Abort) error {
	rows, err := tx.Query(`SELECT count(*) FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
		WHERE nspname = $1::name AND relname = $2::name`, a.Schema, stagedTable)
	if err != nil || rows[0][0] == "0" {
		return err
	}
	if generation > 0 {
		if _, err := a.claim(tx, generation); err != nil {
			return err
		}
	}
	for _, stage := range abort.Stages {
		a.queueDelete(tx, stage)
	}
	if abort.Timeline {
		for _, table := range []string{a.commits(), a.staged()} {
			tx.Queue("DELETE FROM "+table+" WHERE timeline = $1", [][]byte{[]byte(a.Timeline)}, nil)
		}
	}
	return tx.Wait()
}
