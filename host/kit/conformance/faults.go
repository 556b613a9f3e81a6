package conformance

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/sandbox"
	"github.com/sinkhost/sinkhost/internal/change"
)

const (
	// idsEach is how many ids a round has to itself, by which a wrong row tells its round.
	idsEach = 10
	// quickRounds is the size of a sample of the steps, and maxRounds ends a connector's steps that never do.
	quickRounds, maxRounds = 4, 2000
)

// ordeal is a table whose every round, from opening the instances to tidying up, has a fault at another step.
// Nothing wrong ever leaves the target again, so it is read once, at the end.
type ordeal struct {
	*table
	fault sandbox.Fault
	other *writer
	// rounds has what happened in each, and due what each should have left.
	rounds []string
	due    []changes
}

func faults(t *trial, sinkType abi.SinkType, fault sandbox.Fault) {
	o := &ordeal{table: t.notesTable(sinkType), fault: fault}
	o.other = o.newWriter()
	fired, of := 0, ""
	if t.config.Quick {
		o.round(0) // the first may also set the target up
		steps, _ := o.round(0)
		random := rand.New(rand.NewPCG(t.config.Seed, uint64(len(t.check.String()))))
		for part, parts := 0, min(quickRounds, steps); part < parts; part++ {
			from, to := part*steps/parts, (part+1)*steps/parts
			if _, hit := o.round(1 + from + random.IntN(to-from)); hit {
				fired++
			}
		}
		of = fmt.Sprint(" of about ", steps)
	} else {
		for hit := true; hit; {
			if _, hit = o.round(fired + 1); hit {
				fired++
			}
			if fired == maxRounds {
				t.doubt("an epoch has more than %d steps", maxRounds)
				break
			}
		}
	}
	if o.judge(); fired == 0 {
		t.skip("the connector uses no connection")
	}
	t.note("%d steps%s", fired, of)
}

// round aims the fault at its nth step, and returns how many could have taken it and whether that one came.
func (o *ordeal) round(n int) (steps int, hit bool) {
	release(&o.writer.instance, nil)
	release(&o.coordinator, nil)
	own, others, due := o.rowsOf(len(o.rounds) * idsEach)
	if o.coordinated() {
		abandoned, err := o.other.stage(o.nextEpoch(), changes{change.Insert((len(o.rounds)+1)*idsEach-1, "aborted")})
		o.must(err)
		o.garbage = append(o.garbage, abandoned.ID)
	}
	o.meddler.arm(o.fault, n)
	err := o.epochOf(own, others)
	taken, fired := o.meddler.disarm()
	what := "without a fault"
	if fired != "" {
		what = fmt.Sprintf("when %s (step %d)", fired, n)
	}
	if err != nil {
		o.must(fmt.Errorf("%s, the sink did not recover; a host heals only retryable and outcome_unknown: %w", what, err))
	}
	o.rounds, o.due = append(o.rounds, what), append(o.due, due)
	return len(slices.DeleteFunc(taken, func(s step) bool { return !s.takes(o.fault) })), fired != ""
}

func (o *ordeal) epochOf(own []changes, others changes) error {
	first, err := o.writer.stage(o.nextEpoch(), own...)
	if err != nil {
		return err
	}
	second, err := o.other.stage(o.epoch, others)
	if err == nil {
		err = o.commit(first, second)
	}
	if err == nil {
		err = o.tidy()
	}
	return err
}

// rowsOf returns a round's batches for the writer that is meddled with, those for the other, and their outcome.
func (o *ordeal) rowsOf(id int) (own []changes, others, due changes) {
	first, second := change.Notes(id, id+2, "first"), change.Notes(id+2, id+4, "second")
	others = change.Notes(id+4, id+6, "other")
	due = slices.Concat(first, second, others)
	if o.sink.Type != abi.AppendOnly {
		second = append(second, change.From(id, "first"), change.To(id, "updated"), change.Delete(id+1, "first"))
		due = append(due[2:], change.Insert(id, "updated"))
	}
	return []changes{first, second}, others, due
}

// judge names the first round that went wrong. A local append may have come twice.
func (o *ordeal) judge() {
	rows, read := o.rows()
	if !read {
		return
	}
	found := make([][][]any, len(o.rounds))
	for _, row := range rows {
		id := -1
		if _, err := fmt.Sscan(fmt.Sprint(row[0]), &id); err != nil || id < 0 || id/idsEach >= len(found) {
			o.fail("the target has a row that was never sent: %.300s", spell(row))
		}
		found[id/idsEach] = append(found[id/idsEach], row)
	}
	var wrong []string
	for round, what := range o.rounds {
		got := change.Spell(found[round])
		if !o.coordinated() && o.sink.Type == abi.AppendOnly {
			got = slices.Compact(got)
		}
		if difference := change.Difference(got, change.Spell(change.Values(o.due[round]))); difference != "" {
			wrong = append(wrong, what+", of that epoch "+difference)
		}
	}
	if len(wrong) > 0 {
		o.fail("%d of %d epochs went wrong\n%s", len(wrong), len(o.rounds), strings.Join(wrong[:min(len(wrong), 2)], "\n"))
	}
}
