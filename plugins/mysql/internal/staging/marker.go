package staging

import (
	"fmt"
	"strconv"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/plugins/mysql/internal/session"
)

// marker records a timeline's last commit. Without one, stages is empty.
type marker struct {
	epoch uint64
	// stages is a digest of the commit's stage ids.
	stages, attempt string
}

// label names a coordinator's transactions, within the 64 characters of a named lock.
func (a Area) label(generation uint64) string {
	return fmt.Sprint("sinkhost ", a.Timeline, " ", generation)
}

// claim locks the timeline's row until the transaction ends, and raises its generation. A commit whose
// reply was lost holds that lock until its outcome is settled.
func (a Area) claim(tx *session.Tx, generation uint64) (marker, error) {
	if err := tx.Label(a.label(generation)); err != nil {
		return marker{}, err
	}
	_, err := tx.Exec("INSERT INTO "+a.commits()+" (timeline, format, generation) VALUES (?, ?, ?)"+
		" ON DUPLICATE KEY UPDATE generation = GREATEST(generation, VALUES(generation))", a.Timeline, int64(format), generation)
	if err != nil {
		return marker{}, err
	}
	rows, err := tx.Query("SELECT format, generation, epoch, stages, attempt FROM "+a.commits()+" WHERE timeline = ? FOR UPDATE", a.Timeline)
	switch {
	case err != nil:
		return marker{}, err
	case len(rows) != 1 || rows[0][0] != strconv.Itoa(format):
		return marker{}, fmt.Errorf("the row of timeline %s in %s does not have format %d; use the connector that wrote it", a.Timeline, a.commits(), format)
	case rows[0][1] != strconv.FormatUint(generation, 10):
		return marker{}, abi.Errorf(abi.Fenced, "this coordinator has generation %d, and one of generation %s has taken over", generation, rows[0][1])
	}
	last := marker{stages: rows[0][3], attempt: rows[0][4]}
	if last.stages != "" {
		last.epoch, err = strconv.ParseUint(rows[0][2], 10, 64)
	}
	return last, err
}

func (a Area) record(tx *session.Tx, m marker) error {
	_, err := tx.Exec("UPDATE "+a.commits()+" SET epoch = ?, stages = ?, attempt = ? WHERE timeline = ?", m.epoch, m.stages, m.attempt, a.Timeline)
	return err
}

// Fence makes a coordinator the only one of its timeline that can commit.
//
// An older one that is in a transaction gets a second to finish, and then its session is ended. Where
// that is not allowed, the claim waits for the server to time the session out.
func (a Area) Fence(tx *session.Tx, generation uint64) error {
	rows, err := tx.Query("SELECT generation FROM "+a.commits()+" WHERE timeline = ? AND generation < ?", a.Timeline, generation)
	if err == nil && len(rows) > 0 {
		var older uint64
		if older, err = strconv.ParseUint(rows[0][0], 10, 64); err == nil {
			err = a.evict(tx, older)
		}
	}
	if err == nil {
		_, err = a.claim(tx, generation)
	}
	return err
}

func (a Area) evict(tx *session.Tx, generation uint64) error {
	const pause, patience = 50 * time.Millisecond, time.Second
	for waited := time.Duration(0); ; waited += pause {
		rows, err := tx.Query("SELECT IS_USED_LOCK(?)", a.label(generation))
		if err == nil {
			id, unused := strconv.ParseUint(rows[0][0], 10, 64)
			if unused == nil && waited < patience {
				time.Sleep(pause)
				continue
			} else if unused == nil {
				_, err = tx.Exec(fmt.Sprint("KILL ", id))
			}
		}
		if abi.KindOf(err) == abi.Retryable {
			return err
		}
		return nil // the session may have ended by itself, or belong to another user
	}
}
