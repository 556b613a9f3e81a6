package journal

import (
	"errors"
	"testing"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/internal/randomid"
)

func TestUncommittedStagesAlwaysMix(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		_, tl := open(t, config)
		ask := func(stager Stager, mode abi.CommitMode, evict string) (abi.Stage, error) {
			stage := abi.Stage{ID: randomid.New(), Epoch: 2}
			return stage, tl.Request(ctx, Request{Epoch: abi.Epoch{Number: 2, Stage: stage.ID, Mode: mode}, Stager: stager, Evict: evict})
		}
		upgrade := Stager{Digest: "upgrade", Connector: "c", Writes: 2, Reads: []int{1, 2}}
		old := staged(t, tl, 1)
		for _, other := range []Stager{upgrade, {Digest: "other", Connector: "d", Writes: 1, Reads: []int{1}}} {
			_, err := ask(other, abi.Coordinated, first.Digest)
			blocked, _ := errors.AsType[*Blocked](err)
			want(t, "the refusal", blocked, &Blocked{By: first, Epoch: 1})
		}
		_, err := ask(upgrade, abi.Local, "")
		must(t, err)
		reader, err := ask(Stager{Digest: "reader", Connector: "c", Writes: 1, Reads: []int{1, 2}}, abi.Coordinated, "")
		must(t, errors.Join(err, tl.HandOut(ctx, reader, 1, nil)))
		commit(t, tl, coordinate(t, tl), 1, old.ID)
		unfinished, err := ask(upgrade, abi.Coordinated, "")
		must(t, errors.Join(err, tl.Abandon(ctx, reader.ID)))

		_, err = ask(first, abi.Coordinated, "")
		wantError(t, err, "format 2")
		_, err = ask(first, abi.Coordinated, upgrade.Digest)
		must(t, err)
		wantError(t, tl.HandOut(ctx, unfinished, 1, nil), "went back")
	})
}

func TestACommitOfFormatsThatDoNotMixGoesEpochByEpoch(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		_, tl := open(t, config)
		old, next := staged(t, tl, 1), abi.Stage{ID: randomid.New(), Epoch: 2}
		overtaking := Request{Epoch: abi.Epoch{Number: 1, Stage: next.ID, Mode: abi.Coordinated}, Overtake: true}
		overtaking.Stager = Stager{Digest: "second", Connector: "c", Writes: 2, Reads: []int{2}}
		wantError(t, tl.Request(ctx, overtaking), "format 1")
		overtaking.Epoch.Number = 2
		must(t, errors.Join(tl.Request(ctx, overtaking), tl.HandOut(ctx, next, 1, nil)))
		generation := coordinate(t, tl)
		for epoch, stager := range []Stager{first, overtaking.Stager} {
			part, own, err := tl.Prepare(ctx, generation, 2, []string{next.ID, old.ID})
			must(t, err)
			want(t, "the part", []any{part.Epoch, part.Stagers, len(part.Stages), own}, []any{uint64(1 + epoch), []Stager{stager}, 1, epoch == 1})
			_, err = tl.Finish(ctx, part, "attempt")
			must(t, err)
		}
	})
}

func TestARejectionOutranksAnAcceptance(t *testing.T) {
	onBoth(t, func(t *testing.T, config Config) {
		j, tl := open(t, config)
		choice := func() Choice {
			choice, err := tl.Choice(ctx)
			must(t, err)
			return choice
		}
		rejection := Rejection{Digest: "new", Position: 2, Reason: "a \x00 byte"}
		for _, first := range []bool{true, false} {
			news, err := tl.Reject(ctx, rejection, "old")
			must(t, errors.Join(err, tl.Accept(ctx, "new", 2)))
			want(t, "news", news, first)
		}
		want(t, "the choice", choice(), Choice{"old", rejection})
		must(t, tl.Accept(ctx, "new", 3))
		want(t, "after it arrived again", []string{choice().Module, choice().Rejection.Digest}, []string{"new", ""})
		staged(t, tl, 1)
		stored, err := j.Stored(ctx, "t")
		must(t, err)
		want(t, "stored", stored, 2*RowCost+int64(len("{}"))+3)
	})
}
