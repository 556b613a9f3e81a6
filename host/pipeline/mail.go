package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/sinkhost/sinkhost/abi"
	"github.com/sinkhost/sinkhost/host/grant/quota"
	"github.com/sinkhost/sinkhost/host/sink"
)

// mailTimeout is how long an order waits for the host that holds its pipeline, which may have just died.
const mailTimeout = time.Minute

// send takes an order through the shared journal to another host, since hosts do not know each other.
func (s *Supervisor) send(ctx context.Context, pipeline string, order Order) error {
	j := s.Host.Journal
	id, err := j.Post(ctx, pipeline, []byte(jsonOf(order)))
	defer func() {
		ctx, cancel := sink.Detach(ctx)
		defer cancel()
		_ = j.Withdraw(ctx, id) // or else it expires
	}()
	for deadline := time.Now().Add(mailTimeout); err == nil && time.Now().Before(deadline); err = quota.Wait(ctx, lookEvery/5) {
		answer, err := j.Answered(ctx, id)
		if err != nil {
			return err
		} else if answer == nil {
			continue
		}
		var failure *abi.Error
		if err := json.Unmarshal(answer, &failure); err != nil || failure == nil {
			return err
		}
		return failure
	}
	if err == nil {
		err = abi.Errorf(abi.OutcomeUnknown, "the host that holds the pipeline has not answered within %s; its status shows whether the order was carried out", mailTimeout)
	}
	return err
}

// readOrder refuses what only a newer host knows. Otherwise part of the order would be left out, and
// the sender told that it was carried out.
func readOrder(body []byte) (order Order, err error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&order) != nil || !slices.Contains(Verbs, order.Verb) {
		return Order{}, abi.Errorf(abi.InvalidConfig, "the host that holds the pipeline runs an older sinkhost, which does not know this order; upgrade it")
	}
	return order, nil
}

// collect carries out the orders that other hosts have sent.
func (s *Supervisor) collect(ctx context.Context) error {
	mail, err := s.Host.Journal.Collect(ctx, mailTimeout)
	for _, m := range mail {
		s.working.Go(func() {
			order, err := readOrder(m.Body)
			if r := s.runnerOf(m.Pipeline); r == nil {
				err = abi.Errorf(abi.Retryable, "the pipeline has just left its host; try again")
			} else if err == nil {
				err = r.do(s.hard, order)
			}
			var failure *abi.Error
			if err != nil {
				failure = &abi.Error{Kind: abi.KindOf(err), Message: err.Error()}
			}
			_ = s.Host.Journal.Answer(s.hard, m.ID, []byte(jsonOf(failure))) // or else the sender gives up
		})
	}
	return err
}
