package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

// Stager is the module that stages something, with what its manifest says of staging.
type Stager struct {
	Digest    string `json:"sha256"`
	Connector string `json:"connector"`
	Writes    int    `json:"writes"`
	Reads     []int  `json:"reads"`
}

// CanRead reports whether the module could commit what another has staged.
func (s Stager) CanRead(other Stager) bool {
	return s.Connector == other.Connector && slices.Contains(s.Reads, other.Writes)
}

// Mixes reports whether two modules can share a commit, or take one over from each other.
func (s Stager) Mixes(other Stager) bool { return s.CanRead(other) && other.CanRead(s) }

// formats is the part of a Stager that a stage has beside its digest. Versions that have the same
// text surely mix.
func (s Stager) formats() string {
	s.Digest = ""
	text, _ := json.Marshal(s)
	return string(text)
}

// stagerColumns scans `module, formats`.
type stagerColumns struct{ digest, formats string }

func (c *stagerColumns) stager() (s Stager) {
	_ = json.Unmarshal([]byte(c.formats), &s) // if damaged, it mixes with nothing
	s.Digest = c.digest
	return s
}

// Blocked is the refusal to stage beside data that no one module could commit together with it.
type Blocked struct {
	By Stager
	// Epoch is the latest in which that module has staged.
	Epoch uint64
}

func (b *Blocked) Error() string {
	return fmt.Sprintf("the sink has uncommitted data in staging format %d of %s (sha256:%.12s), which does not mix with this version's",
		b.By.Writes, b.By.Connector, b.By.Digest)
}

const uncommittedStages = `timeline = $1 AND settled IS NULL AND mode = 'coordinated' AND state IN ('requested', 'inflight', 'prepared')`

// obstacles has an entry for each module whose uncommitted stages do not mix with those of stager.
func (tl *Timeline) obstacles(t *txn, stager Stager) (found []*Blocked) {
	var other stagerColumns
	var epoch epochColumn
	t.each(`SELECT module, formats, max(epoch) FROM sinkhost_stages WHERE `+uncommittedStages+` AND formats <> $2 GROUP BY module, formats`,
		args(tl.ID, stager.formats()), args(&other.digest, &other.formats, &epoch), func() {
			if !stager.Mixes(other.stager()) {
				found = append(found, &Blocked{other.stager(), epoch.value})
			}
		})
	return found
}

// Obstructed reports whether Request would refuse the module a coordinated stage now.
func (tl *Timeline) Obstructed(ctx context.Context, stager Stager) (obstructed bool, err error) {
	err = tl.journal.transact(ctx, func(t *txn) error {
		obstructed = len(tl.obstacles(t, stager)) > 0
		return nil
	})
	return obstructed, err
}

// admit keeps every two uncommitted stages such that their modules mix, since a client may put any of
// them into one commit. Stages that are not handed out give way if their writer is dead, or
// if they are of the module evict.
func (tl *Timeline) admit(t *txn, stager Stager, evict string) error {
	if _, err := tl.lockHead(t); err != nil {
		return err
	}
	obstacles := tl.obstacles(t, stager)
	if len(obstacles) > 0 {
		tl.garbage(t)
		t.exec(`UPDATE sinkhost_stages SET state = 'rolled_back', changed_at = `+tl.journal.dialect.now+`
			WHERE timeline = $1 AND settled IS NULL AND mode = 'coordinated' AND state = 'requested' AND module = $2`, tl.ID, evict)
		obstacles = tl.obstacles(t, stager)
	}
	if len(obstacles) > 0 {
		return obstacles[0]
	}
	return nil
}
