package journal

import (
	"cmp"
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

// obstacles has an entry for each module whose uncommitted stages do not mix with those of stager. It
// leaves out the stages that were handed out for epochs below from.
func (tl *Timeline) obstacles(t *txn, stager Stager, from uint64) (found []*Blocked) {
	// Nearly always there is one format, which an index shows by two ranges and not by <>.
	const unsettled = `SELECT 1 FROM sinkhost_stages WHERE timeline = $1 AND settled IS NULL AND formats `
	if !t.one(unsettled+`< $2 UNION ALL `+unsettled+`> $2 LIMIT 1`, args(tl.ID, stager.formats()), new(int)) {
		return nil
	}
	var other stagerColumns
	var epoch epochColumn
	t.each(`SELECT module, formats, max(epoch) FROM sinkhost_stages WHERE `+uncommittedStages+` AND formats <> $2
		AND (state = 'requested' OR epoch >= $3) GROUP BY module, formats`,
		args(tl.ID, stager.formats(), stored(from)), args(&other.digest, &other.formats, &epoch), func() {
			if !stager.Mixes(other.stager()) {
				found = append(found, &Blocked{other.stager(), epoch.value})
			}
		})
	return found
}

// Obstructed reports whether Request would refuse the module a coordinated stage now.
func (tl *Timeline) Obstructed(ctx context.Context, stager Stager) (obstructed bool, err error) {
	err = tl.journal.transact(ctx, func(t *txn) error {
		obstructed = len(tl.obstacles(t, stager, 0)) > 0
		return nil
	})
	return obstructed, err
}

// admit keeps stages that do not mix out of one epoch, and unless the request overtakes, out of the
// timeline. Those that are not handed out give way if their writer is dead or their module is evicted.
func (tl *Timeline) admit(t *txn, r Request) error {
	if _, err := tl.lockHead(t); err != nil {
		return err
	}
	from := uint64(0)
	if r.Overtake {
		from = r.Epoch.Number
	}
	obstacles := tl.obstacles(t, r.Stager, from)
	if len(obstacles) > 0 {
		tl.garbage(t)
		t.exec(`UPDATE sinkhost_stages SET state = 'rolled_back', changed_at = `+tl.journal.dialect.now+`
			WHERE timeline = $1 AND settled IS NULL AND mode = 'coordinated' AND state = 'requested' AND module = $2`, tl.ID, r.Evict)
		obstacles = tl.obstacles(t, r.Stager, from)
	}
	if len(obstacles) > 0 {
		return obstacles[0]
	}
	return nil
}

// freshStage is one that a commit would publish.
type freshStage struct {
	id    string
	epoch uint64
	by    stagerColumns
}

// mixedStart returns the stages of the first epochs, as many as one module can commit.
func mixedStart(stages []freshStage) []freshStage {
	slices.SortStableFunc(stages, func(a, b freshStage) int { return cmp.Compare(a.epoch, b.epoch) })
	seen := map[string]Stager{}
	for i, stage := range stages {
		if _, known := seen[stage.by.formats]; known {
			continue
		}
		for _, other := range seen {
			if !stage.by.stager().Mixes(other) {
				return stages[:slices.IndexFunc(stages, func(s freshStage) bool { return s.epoch == stages[i].epoch })]
			}
		}
		seen[stage.by.formats] = stage.by.stager()
	}
	return stages
}
