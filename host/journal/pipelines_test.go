package journal

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func claimed(t *testing.T, j *Journal) *Lease {
	t.Helper()
	p, err := j.Define(ctx, "t", "p", []byte("{}"), nil)
	must(t, err)
	lease, err := j.Claim(ctx, p.ID)
	must(t, err)
	return lease
}

func wantPositions(t *testing.T, lease *Lease, committed, pending map[string]string) {
	t.Helper()
	gotCommitted, gotPending, err := lease.journal.Positions(ctx, lease.pipeline)
	must(t, err)
	want(t, "the committed and pending positions", []map[string]string{gotCommitted, gotPending}, []map[string]string{committed, pending})
}

func TestPositionsAreInitializedOnceAndWhole(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		j, _ := open(t, config)
		lease, splits := claimed(t, j), map[string]string{}
		for i := range 3*positionsAtOnce + 7 {
			splits[fmt.Sprint("split/", i)] = fmt.Sprint(i)
		}
		must(t, lease.Initialize(ctx, splits))
		again := map[string]string{"split/999": "other"}
		for i := range 2 * positionsAtOnce {
			again[fmt.Sprint("before/", i)] = "new"
		}
		wantError(t, lease.Initialize(ctx, again), "initialized already")
		wantPositions(t, lease, splits, nil)

		for name := range splits {
			splits[name] = ""
		}
		splits["finished"] = "true"
		must(t, lease.Prepare(ctx, Checkpoint{Changes: splits}))
		wantPositions(t, lease, map[string]string{"finished": "true"}, nil)
	})
}

func TestAStaleGenerationChangesNothing(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		j, tl := open(t, config)
		stale := claimed(t, j)
		decision := Decision{tl, coordinate(t, tl), []string{staged(t, tl, 1).ID}}
		lease := claimed(t, j)
		progress := map[string]string{"split/0": "read"}
		for _, err := range []error{
			stale.Prepare(ctx, Checkpoint{Epoch: 1, Changes: progress, Commits: []Decision{decision}}),
			stale.Initialize(ctx, progress), stale.Suspend(ctx, true), stale.Release(ctx), stale.Remove(ctx),
		} {
			want(t, "whether it is refused", errors.Is(err, ErrLeaseLost), true)
		}
		pending, err := tl.Pending(ctx, decision.Generation)
		must(t, err)
		want(t, "the sink's prepared commit", pending, nil)
		wantPositions(t, lease, map[string]string{}, nil)
	})
}

func TestPositionsFollowTheirCommits(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		j, tl := open(t, config)
		other, err := j.Attach(ctx, Identity{Tenant: "t", Name: "other"}, []byte("{}"))
		must(t, err)
		lease, timelines := claimed(t, j), []*Timeline{tl, other}
		generations := []uint64{coordinate(t, tl), coordinate(t, other)}
		at := func(offset int) map[string]string { return map[string]string{"0": fmt.Sprint(offset)} }
		checkpoint := func(epoch int) Checkpoint {
			c := Checkpoint{Epoch: uint64(epoch), Changes: at(epoch), Letters: map[*Timeline][][]byte{tl: {{byte(epoch)}}}}
			for i, one := range timelines {
				c.Commits = append(c.Commits, Decision{one, generations[i], []string{staged(t, one, c.Epoch).ID}})
			}
			return c
		}
		pending := func(i int) *Commit {
			commit, err := timelines[i].Pending(ctx, generations[i])
			must(t, err)
			return commit
		}
		conclude := func(tookEffect bool, offset int) {
			t.Helper()
			got, err := lease.Conclude(ctx)
			must(t, err)
			want(t, "whether the checkpoint took effect", got, tookEffect)
			wantPositions(t, lease, at(offset), nil)
		}
		must(t, lease.Initialize(ctx, at(0)))

		refused := checkpoint(1)
		refused.Commits[1].Stages = []string{"unknown"}
		wantError(t, lease.Prepare(ctx, refused), "does not know stage")
		want(t, "the first sink's commit, when the second's is refused", pending(0), nil)
		wantPositions(t, lease, at(0), nil)

		must(t, lease.Prepare(ctx, checkpoint(2)))
		wantError(t, lease.Prepare(ctx, Checkpoint{Changes: at(9)}), "still prepared")
		for i, one := range timelines {
			_, err := lease.Conclude(ctx)
			wantError(t, err, "epoch 2 is still prepared")
			wantPositions(t, lease, at(0), at(2))
			_, err = one.Finish(ctx, pending(i), "attempt")
			must(t, err)
		}
		conclude(true, 2)

		must(t, lease.Prepare(ctx, checkpoint(3)))
		must(t, tl.Resign(ctx, generations[0]))
		wantError(t, tl.CheckUnused(ctx), `pipeline "p" has a checkpoint`)
		for _, force := range []bool{false, true} {
			done, err := lease.RollBack(ctx, force)
			must(t, err)
			want(t, "whether two commits are rolled back", done, force)
		}
		conclude(false, 2)
		garbage, err := tl.Garbage(ctx)
		must(t, err)
		want(t, "the stages to remove", len(garbage), 2)

		// Reading it again would double the part that is committed.
		must(t, lease.Prepare(ctx, checkpoint(4)))
		_, err = tl.Finish(ctx, pending(0), "attempt")
		must(t, err)
		_, err = other.Skip(ctx, 4, false)
		must(t, err)
		conclude(true, 4)

		letters, err := tl.Letters(ctx, Letter{})
		must(t, err)
		want(t, "the dead letters", [][]byte{letters[0].Body, letters[len(letters)-1].Body, {byte(len(letters))}}, [][]byte{{2}, {4}, {2}})
	})
}

func TestSecretsNeedMoreThanTheDatabase(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		j, _ := open(t, config)
		secret := []byte("open sesame")
		p, err := j.Define(ctx, "t", "p", []byte("{}"), secret)
		must(t, err)
		var sealed []byte
		must(t, j.db.QueryRowContext(ctx, `SELECT secrets FROM sinkhost_pipelines`).Scan(&sealed))
		want(t, "whether the journal shows it", bytes.Contains(sealed, secret), false)
		_, unseal, err := j.Definition(ctx, p)
		must(t, err)
		got, err := unseal()
		must(t, err)
		want(t, "the secret", got, secret)

		_, err = j.unseal(sealed, "other/p")
		wantError(t, err, "apply the pipeline again")
		j.dialect.password += "changed"
		must(t, os.WriteFile(filepath.Join(config.Dir, keyName), []byte("another"), 0o600))
		_, err = unseal()
		wantError(t, err, "apply the pipeline again")
	})
}
